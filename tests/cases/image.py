"""tf.image."""

from pathlib import Path

import numpy as np

_FILES = Path(__file__).parent.parent / "data" / "images"
_BOXES = [
    [0, 0, 1, 1],
    [0, 0.1, 1, 1.1],
    [1, 0.9, 0, -0.1],
    [0, 0, 1, 0.5],
    [0, 10, 1, 11],
    [0, 5, 2, 6],
    [0, 20, 1, 21],
]


def _file(t, name, length=None):
    contents = np.empty((), object)
    contents[()] = (_FILES / name).read_bytes()[:length]
    return t.feed(contents)


def _bytes(t, *extents, shape="static"):
    return t.uniform(*extents, low=0, high=256, dtype=np.uint8, shape=shape)


def resizing_ops(tf, t):
    x = t.uniform(1, 3, 5, 1, shape=[None, None, None, 1])
    methods = (tf.image.resize_bilinear, tf.image.resize_nearest_neighbor, tf.image.resize_bicubic)
    options = ({}, {"align_corners": True}, {"half_pixel_centers": True})
    ys = [method(x, size, **each) for method in methods for each in options for size in ([7, 2], [1, 9])]
    areas = [tf.image.resize_area(x, size, align) for size in ([2, 3], [4, 7]) for align in (False, True)]
    return ys, areas, [t.gradients(y, x) for y in ys]


def resize_images(tf, t):
    one, batch = _bytes(t, 2, 4, 1), t.uniform(2, 2, 3, 1, shape=[None, None, None, 1])
    kinds = tf.image.ResizeMethod
    return [
        [
            tf.image.resize_images(one, [3, 3], method)
            for method in (kinds.BILINEAR, kinds.NEAREST_NEIGHBOR, kinds.BICUBIC, kinds.AREA)
        ],
        tf.image.resize(one, [2, 4]),
        tf.image.resize(batch, t.feed([3, 2]), align_corners=True),
        tf.image.resize(batch, [t.feed(1), 2]),
        tf.image.resize(batch, [6, 4], preserve_aspect_ratio=True),
    ]


def _geometry(tf, t, x):
    image, two = tf.image, t.feed(2)
    return [
        image.flip_left_right(x),
        image.flip_up_down(x),
        image.transpose_image(x),
        image.pad_to_bounding_box(x, 1, 0, 4, 5),
        image.crop_to_bounding_box(x, 1, two, 2, 1),
        image.resize_image_with_crop_or_pad(x, 2, 7),
        image.resize_with_crop_or_pad(x, two, two),
        image.random_flip_left_right(x, 1),
        image.random_flip_up_down(x, 4),
        image.central_crop(x, 0.3),
        image.per_image_standardization(x),
        image.rot90(x),
        image.rot90(x, two),
        image.rot90(x, -1),
    ]


def geometry_of_one(tf, t):
    return _geometry(tf, t, t.uniform(3, 4, 1))


def geometry_of_a_batch(tf, t):
    return _geometry(tf, t, t.uniform(2, 3, 4, 1, shape=[None, None, None, 1]))


def resize_with_pad(tf, t):
    t.skip_names()
    x = t.uniform(2, 4, 1, shape=None)
    return tf.image.resize_image_with_pad(x, 4, 4), tf.image.resize_image_with_pad(x, 1, 5, 1), tf.image.flip_up_down(x)


def types(tf, t):
    convert, x, small = tf.image.convert_image_dtype, t.uniform(4, low=0), _bytes(t, 4)
    wide = convert(small, tf.int32)
    return [
        wide,
        convert(wide, tf.uint8),
        convert(-wide, tf.uint8, True),
        convert(small, tf.float32),
        convert(x, tf.uint8),
        convert(x * 3 - 1, tf.uint8, saturate=True),
        convert(x, tf.float64),
        convert(x, tf.float32),
    ]


def colours(tf, t):
    image = tf.image
    x = tf.concat([t.uniform(2, 3, 3, low=0), [[[0, 0, 0], [0.5, 0.5, 0.5], [1, 1, 0]]]], 0)
    spaces = (
        image.rgb_to_hsv,
        image.hsv_to_rgb,
        image.rgb_to_yiq,
        image.yiq_to_rgb,
        image.rgb_to_yuv,
        image.yuv_to_rgb,
    )
    return [
        [convert(x) for convert in spaces],
        image.grayscale_to_rgb(image.rgb_to_grayscale(x)),
        image.adjust_hue(x, -0.3),
        image.adjust_saturation(x, 1.5),
        image.adjust_contrast(x, 2),
        image.adjust_gamma(x, t.feed(0.5), 2),
        image.adjust_brightness(_bytes(t, 1, 2, 3), 0.5),
        image.adjust_saturation(x * 300 - 100, 0.5),
    ]


def seeded_augmentation(tf, t):
    tf.set_random_seed(3)
    x = tf.image.random_flip_left_right(tf.random_crop(t.uniform(4, 4, 3, low=0), [2, 3, 3]))
    x = tf.image.random_contrast(tf.image.random_brightness(x, 0.2), 0.2, 1.8)
    x = tf.image.random_saturation(tf.image.random_hue(x, 0.2), 0.5, 1.5)
    return [t.run(x) for _ in range(3)]


def distorted_boxes(tf, t):
    sample, boxes = tf.image.sample_distorted_bounding_box, t.feed([[[0.1, 0.2, 0.5, 0.9], [0.6, 0.1, 0.9, 0.3]]])
    windows = [
        sample(t.feed([40, 50, 3]), boxes, seed=1, min_object_covered=0.7),
        sample([300, 64, 3], tf.zeros([1, 0, 4]), 2, 3, area_range=[0.1, 0.5], use_image_if_no_bounding_boxes=True),
        tf.raw_ops.SampleDistortedBoundingBox(
            image_size=[9, 9, 1], bounding_boxes=boxes, seed=5, min_object_covered=1.0, max_attempts=2
        ),
    ]
    return [t.run(windows) for _ in range(6)]


def crops(tf, t):
    x = t.uniform(2, 4, 5, 2)
    boxes, owners = t.feed([[0.1, 0.2, 0.8, 0.9], [0.9, -0.3, 0.2, 1.2]]), t.feed([1, 0])
    ys = [
        tf.image.crop_and_resize(x, boxes, owners, [2, 3], extrapolation_value=9),
        tf.image.crop_and_resize(x, boxes, box_indices=owners, crop_size=[1, 4]),
        tf.image.crop_and_resize(x, boxes, owners, t.feed([3, 1]), "nearest"),
    ]
    others = [
        tf.image.crop_and_resize(_bytes(t, 2, 2, 2, 1), boxes[:0], owners[:0], [2, 2]),
        tf.image.extract_glimpse(x, [2, 2], [[0.0, 0.1], [-0.4, 0.5]]),
        tf.raw_ops.ExtractGlimpse(
            input=x,
            size=[3, 2],
            offsets=[[0, 0], [4, 2]],
            centered=False,
            normalized=False,
            uniform_noise=False,
            noise="zero",
        ),
    ]
    return ys, others, [t.gradients(y, [x, boxes]) for y in ys]


def suppression(tf, t):
    image, boxes, scores = tf.image, t.feed(_BOXES), t.feed([0.9, 0.75, 0.6, 0.5, 0.95, 0.3, 0.2])
    given = {"boxes": boxes, "scores": scores, "max_output_size": 9}
    return [
        [image.non_max_suppression(boxes, scores, 9, threshold) for threshold in (0.0, 0.5, 0.6, 1.0)],
        image.non_max_suppression(boxes, scores, 2),
        image.non_max_suppression(boxes, scores, 9, score_threshold=0.3),
        image.non_max_suppression(boxes[:0], scores[:0], 2),
        image.non_max_suppression_with_scores(boxes, scores, 9, 0.9, 0.2, 0.5),
        image.non_max_suppression_padded(boxes, scores, 6, pad_to_max_output_size=True),
        image.non_max_suppression_overlaps(t.uniform(7, 7, low=0) + tf.eye(7), scores, 9, 0.6),
        tf.raw_ops.NonMaxSuppression(**given),
        tf.raw_ops.NonMaxSuppressionV2(iou_threshold=0.7, **given),
    ]


def combined_suppression(tf, t):
    combine, scores = tf.image.combined_non_max_suppression, t.uniform(2, 7, 2, low=0)
    shared = t.feed([_BOXES, _BOXES[::-1]])[:, :, None]
    return combine(shared, scores, 9, 11, clip_boxes=False), combine(
        t.uniform(2, 7, 2, 4), scores, 2, 5, 0.1, 0.5, True
    )


def drawing(tf, t):
    boxes = t.feed([[[0.2, 0.2, 0.8, 0.9], [-0.5, 0.5, 0.5, 1.5], [0.9, 0, 0.1, 1], [2, 2, 3, 3]]])
    draw = tf.image.draw_bounding_boxes
    return (
        draw(tf.zeros([1, 5, 5, 3]), boxes),
        draw(tf.zeros([1, 4, 6, 1]), boxes),
        draw(tf.zeros([1, 4, 4, 1]), boxes, colors=[[2.0], [3.0]]),
    )


def measures(tf, t):
    t.skip_names()
    image, a = tf.image, t.uniform(2, 7, 6, 1, low=0)
    b, small = a + t.uniform(2, 7, 6, 1) / 5, t.uniform(1, 2, 3, 2)
    ys = [
        image.psnr(a, b, 1),
        image.ssim(a, b, 1, 3),
        image.ssim_multiscale(a, b, 1, (0.4, 0.6), 3),
        image.total_variation(a),
    ]
    return [
        ys,
        image.ssim(_bytes(t, 11, 12, 3), _bytes(t, 11, 12, 3), 255),
        image.psnr(_bytes(t, 2, 2, 1), _bytes(t, 2, 2, 1), 255),
        image.total_variation(a[0]),
        image.image_gradients(small),
        image.sobel_edges(small),
        t.run(t.gradients(ys[2], b)),
    ]


def jpeg_files(tf, t):
    decode, colour = tf.image.decode_jpeg, _file(t, "colour.jpg")
    images = [decode(_file(t, name + ".jpg")) for name in ("colour", "grey", "cmyk", "progressive")]
    options = (
        {"channels": 1},
        {"ratio": 2},
        {"ratio": 8},
        {"fancy_upscaling": False},
        {"dct_method": "INTEGER_ACCURATE"},
    )
    images += [decode(colour, **each) for each in options] + [
        decode(_file(t, "grey.jpg"), 3),
        decode(_file(t, "rgb.png")),
    ]
    return [
        [(str(each.shape), tf.shape(each), each[::4, ::3]) for each in images],
        tf.image.extract_jpeg_shape(colour),
        tf.image.decode_and_crop_jpeg(colour, [0, 0, 2, 3]),
        tf.image.is_jpeg(colour),
        tf.io.is_jpeg("other"),
    ]


def png_files(tf, t):
    names = ("rgb", "rgba", "grey", "grey_alpha", "bits", "palette", "palette_alpha", "grey16", "rgb16")
    files = [_file(t, name + ".png") for name in names]
    shallow = [[tf.image.decode_png(file, channels)[:2, :3] for channels in (0, 1, 3)] for file in files]
    shallow += [tf.image.decode_png(file, 4)[:1] for file in files[:4]]
    return shallow, [tf.image.decode_png(file, dtype=tf.uint16)[:2, :3] for file in (files[0], *files[-2:])]


def any_file(tf, t):
    t.skip_names()
    files = [_file(t, name) for name in ("grey.jpg", "rgba.png", "moving.gif", "rgb.bmp")]
    images = [tf.image.decode_image(file) for file in files] + [
        tf.image.decode_image(files[1], 3, tf.float32),
        tf.image.decode_image(files[2], expand_animations=False),
        tf.image.decode_gif(files[2]),
        tf.image.decode_bmp(files[3]),
        tf.image.decode_png(_file(t, "still.gif")),
    ]
    return [(str(each.shape), tf.shape(each), t.run(each).ravel()[::5]) for each in images]


def encoding(tf, t):
    image, x, deep = tf.image, _bytes(t, 3, 4, 3), t.uniform(2, 2, 1, low=0, high=65536, dtype=np.uint16)
    files = [
        image.encode_jpeg(x),
        image.encode_jpeg(x, quality=50, chroma_downsampling=False, progressive=True),
        image.encode_jpeg(x[..., :1]),
    ]
    return [
        [image.decode_jpeg(file) for file in files],
        image.decode_png(image.encode_png(x)),
        image.decode_png(image.encode_png(deep, 9), dtype=tf.uint16),
        image.adjust_jpeg_quality(x, 30),
        image.random_jpeg_quality(x, 20, 80, seed=1),
    ]


def mistakes(tf, t):
    t.skip_names()
    image, x, unknown = tf.image, t.uniform(3, 4, 1), t.uniform(3, 4, 1, shape=[None] * 3)
    wrong = [
        lambda: image.decode_jpeg("photo.jpg"),
        lambda: image.decode_png(""),
        lambda: image.decode_image("plain text"),
        lambda: image.decode_jpeg(_file(t, "colour.jpg", -100)),
        lambda: image.decode_png(_file(t, "rgb.png", 80)),
        lambda: image.decode_jpeg(_file(t, "moving.gif")),
        lambda: image.decode_jpeg(["a", "b"]),
        lambda: image.decode_jpeg(_file(t, "colour.jpg", -100), try_recover_truncated=True, acceptable_fraction=0.0),
        lambda: image.resize(x, [2.0, 2.0]),
        lambda: image.resize(x, [0, 2]),
        lambda: image.resize(x[0], [2, 2]),
        lambda: image.resize(x, [2, 2], 7),
        lambda: image.crop_to_bounding_box(x, 1, 1, 3, 3),
        lambda: image.crop_to_bounding_box(unknown, 1, 1, 3, 3),
        lambda: image.pad_to_bounding_box(unknown, 0, 0, 2, 9),
        lambda: image.central_crop(x, 0),
        lambda: image.random_hue(x, 0.6),
        lambda: image.adjust_hue(x, 0.1),
        lambda: image.ssim(x, x, 1.0),
        lambda: image.non_max_suppression(_BOXES, [1.0] * 7, 1, 1.5),
        lambda: image.encode_jpeg(_bytes(t, 2, 2, 4)),
    ]
    return [t.raises(lambda each=each: t.run(each())) for each in wrong]
