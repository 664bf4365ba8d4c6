import numpy as np


def projecting(tf, t):
    t.skip_names()
    image, pictures = tf.contrib.image, t.uniform(2, 4, 5, 2, shape=[None, None, None, 2])
    tilted = [[0.9, 0.2, -0.4, 0.1, 1.1, 0.3, 0.02, -0.03], [1, 0, 0.5, 0, 1, -0.5, 0, 0]]
    both = image.compose_transforms(tilted, image.translations_to_projective_transforms([[1, 2], [0, -1.5]]))
    smooth = image.transform(pictures, tilted, "bilinear", [3, 6])
    return (
        image.rotate(pictures, [0.3, -2.0]),
        image.rotate(pictures[0, :, :, 0], 1.0, "BILINEAR"),
        image.translate(t.uniform(3, 3, 1, low=0, high=255, dtype=np.uint8), [0.3, -1], "BILINEAR"),
        image.transform(pictures, tilted),
        image.flat_transforms_to_matrices(both),
        image.angles_to_projective_transforms(0.5, 4, 5),
        smooth,
        t.gradients(smooth, pictures),
        t.raises(lambda: image.rotate(pictures[0, 0, 0], 1.0)),
        t.raises(lambda: t.run(image.transform(pictures, tilted * 2))),
    )


def flows_and_splines(tf, t):
    t.skip_names()
    image, kind = tf.contrib.image, np.float64
    pictures, flow = t.uniform(2, 3, 4, 2, dtype=kind), t.uniform(2, 3, 4, 2, low=-2, high=2, dtype=kind)
    points, values, queries = (t.uniform(2, n, 2, low=0, high=2, dtype=kind) for n in (5, 5, 3))
    warped = image.dense_image_warp(pictures, flow)
    splines = [image.interpolate_spline(points, values, queries, order, 0.01 * (order % 2)) for order in (1, 2, 3, 4)]
    pulled = [image.sparse_image_warp(pictures, values, points, num_boundary_points=count) for count in (0, 2)]
    return warped, splines, pulled, t.gradients(warped, [pictures, flow])


def regions_pairs_and_colours(tf, t):
    from importlib import import_module

    t.skip_names()
    image = tf.contrib.image
    colours = import_module(tf.__name__.split(".")[0] + ".contrib.image.python.ops.distort_image_ops")
    patches, distances = t.uniform(2, 5, 6, low=0, high=3, dtype=np.int32), t.uniform(4, 5)
    return (
        t.run([image.connected_components(patches), image.connected_components(patches[0] > 0)]),
        [image.bipartite_match(distances, rows, most) for rows, most in ((-1, -1), (3, -1), (4, 2))],
        colours.adjust_hsv_in_yiq(t.uniform(2, 2, 3, low=0), 0.7, 1.2, 0.9),
    )
