"""`tf.contrib.image`: projective transforms, warps along a flow, splines and colour turns."""

from __future__ import annotations

from functools import reduce

import numpy as np

from stillflow.api.public import tf
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor
from stillflow.ops import image_warps, raw

# Keeps the logarithm and the root of a distance finite, and their gradients too.
_LEAST_SQUARED_DISTANCE = 1e-10


def _ranked(
    value: TensorLike, ranks: tuple[int, ...], name: str, error: type = TypeError, dtype: object = None
) -> Tensor:
    tensor = tf.convert_to_tensor(value, dtype, name)
    if tensor.shape.rank not in ranks:
        raise error(f"The rank of {name} must be known and among {ranks}, but the shape is {tensor.shape}.")
    return tensor


def _as_batch(images: TensorLike) -> tuple[Tensor, tuple[int | slice, ...]]:
    """[count, height, width, channels], and the index that leads back to the given rank."""
    images, whole = _ranked(images, (2, 3, 4), "images"), slice(None)
    if images.shape.rank == 2:
        return images[None, :, :, None], (0, whole, whole, 0)
    return (images[None], (0,)) if images.shape.rank == 3 else (images, ())


def transform(
    images: TensorLike,
    transforms: TensorLike,
    interpolation: str = "NEAREST",
    output_shape: TensorLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Warps images. A transform is the first 8 entries of the matrix that leads from an output pixel to its source."""
    with tf.name_scope(name, "transform"):
        batch, back = _as_batch(images)
        rows = tf.reshape(_ranked(transforms, (1, 2), "transforms", dtype=tf.float32), [-1, 8])
        size = tf.convert_to_tensor(tf.shape(batch)[1:3] if output_shape is None else output_shape, tf.int32)
        if not size.shape.is_compatible_with([2]):
            raise ValueError(f"output_shape must hold a height and a width, but its shape is {size.shape}.")
        warped = raw.ImageProjectiveTransformV2(batch, rows, size, interpolation=interpolation.upper())
        return warped[back] if back else warped


def angles_to_projective_transforms(
    angles: TensorLike, image_height: TensorLike, image_width: TensorLike, name: str | None = None
) -> Tensor:
    """The transforms that turn an image counterclockwise about its centre, by angles in radians."""
    with tf.name_scope(name, "angles_to_projective_transforms"):
        angles = tf.reshape(_ranked(angles, (0, 1), "angles", dtype=tf.float32), [-1])
        bottom, right = (tf.cast(extent, tf.float32) - 1 for extent in (image_height, image_width))
        cos, sin, zero = tf.cos(angles), tf.sin(angles), tf.zeros_like(angles)
        shifts = (right - (cos * right - sin * bottom)) / 2, (bottom - (sin * right + cos * bottom)) / 2
        return tf.stack([cos, -sin, shifts[0], sin, cos, shifts[1], zero, zero], 1)


def translations_to_projective_transforms(translations: TensorLike, name: str | None = None) -> Tensor:
    """The transforms that move an image by [dx, dy]."""
    with tf.name_scope(name, "translations_to_projective_transforms"):
        moves = _ranked(translations, (1, 2), "translations", dtype=tf.float32)
        dx, dy = tf.unstack(tf.reshape(moves, [-1, 2]), axis=1)
        zero, one = tf.zeros_like(dx), tf.ones_like(dx)
        return tf.stack([one, zero, -dx, zero, one, -dy, zero, zero], 1)


def rotate(images: TensorLike, angles: TensorLike, interpolation: str = "NEAREST", name: str | None = None) -> Tensor:
    """Turns images counterclockwise, by one angle in radians or one for each."""
    with tf.name_scope(name, "rotate"):
        images = tf.convert_to_tensor(images)
        shape = tf.shape(_as_batch(images)[0])
        return transform(images, angles_to_projective_transforms(angles, shape[1], shape[2]), interpolation)


def translate(
    images: TensorLike, translations: TensorLike, interpolation: str = "NEAREST", name: str | None = None
) -> Tensor:
    """Moves images by [dx, dy], or by one such pair for each."""
    with tf.name_scope(name, "translate"):
        return transform(images, translations_to_projective_transforms(translations), interpolation)


def flat_transforms_to_matrices(transforms: TensorLike) -> Tensor:
    """[n, 3, 3] matrices from transforms of 8 numbers."""
    with tf.name_scope("flat_transforms_to_matrices"):
        return image_warps.as_matrices(_ranked(transforms, (1, 2), "transforms", ValueError))


def matrices_to_flat_transforms(transform_matrices: TensorLike) -> Tensor:
    """[n, 8] transforms from 3 by 3 matrices."""
    with tf.name_scope("matrices_to_flat_transforms"):
        return image_warps.as_rows(_ranked(transform_matrices, (2, 3), "transform_matrices", ValueError))


def compose_transforms(*transforms: TensorLike) -> Tensor:
    """The one transform that does what these do, one after the other."""
    if not transforms:
        raise AssertionError("Give at least one transform to compose.")
    with tf.name_scope("compose_transforms"):
        return matrices_to_flat_transforms(reduce(tf.matmul, map(flat_transforms_to_matrices, transforms)))


def bipartite_match(
    distance_mat: TensorLike, num_valid_rows: TensorLike, top_k: int = -1, name: str = "bipartite_match"
) -> tuple[Tensor, Tensor]:
    """Pairs rows and columns greedily. Gives each row's column and each column's row, or -1."""
    return raw.BipartiteMatch(distance_mat, num_valid_rows, top_k=top_k, name=name)


def connected_components(images: TensorLike) -> Tensor:
    """Numbers the regions of equal, non-zero pixels from 1, counting on through a batch."""
    with tf.name_scope("connected_components"):
        images = _ranked(images, (2, 3), "images")
        is_one = images.shape.rank == 2
        numbers = tf.cast(raw.ImageConnectedComponents(images[None] if is_one else images), tf.int32)
        return numbers[0] if is_one else numbers


def dense_image_warp(image: TensorLike, flow: TensorLike, name: str = "dense_image_warp") -> Tensor:
    """Pixel (y, x) is read at (y, x) - flow, bilinearly. A place outside the image reads its border."""
    with tf.name_scope(name):
        image, flow = _ranked(image, (4,), "image", ValueError), tf.convert_to_tensor(flow)
        count, height, width, channels = tf.unstack(tf.shape(image))
        is_large = tf.assert_greater_equal(tf.minimum(height, width), 2, message="The image must be 2 by 2 or larger.")
        with tf.control_dependencies([is_large]):
            pixels = tf.reshape(image, [-1, channels])

        def cell(places: Tensor, shifts: Tensor, extent: Tensor) -> tuple[Tensor, Tensor]:
            wanted = tf.cast(places, flow.dtype) - shifts
            start = tf.minimum(tf.maximum(tf.floor(wanted), 0), tf.cast(extent - 2, flow.dtype))
            share = tf.cast(wanted - start, image.dtype)
            return tf.cast(start, tf.int64), tf.minimum(tf.maximum(tf.zeros_like(share), share), 1)[..., None]

        top, down = cell(tf.range(height)[:, None], flow[..., 0], height)
        left, across = cell(tf.range(width), flow[..., 1], width)
        count, height, width = (tf.cast(each, tf.int64) for each in (count, height, width))
        corner = (tf.range(count)[:, None, None] * height + top) * width + left
        upper, lower = (
            _mixed(tf.gather(pixels, at), tf.gather(pixels, at + 1), across) for at in (corner, corner + width)
        )
        return tf.reshape(_mixed(upper, lower, down), tf.shape(image))


def _mixed(first: Tensor, second: Tensor, share: Tensor) -> Tensor:
    return first + share * (second - first)


def _radial_basis(points: Tensor, centres: Tensor, order: int) -> Tensor:
    """r^order for each pair, times log r if the order is even."""
    squared = tf.reduce_sum(tf.squared_difference(points[:, :, None], centres[:, None]), 3)
    positive = tf.maximum(squared, _LEAST_SQUARED_DISTANCE)
    return positive ** (order / 2) if order % 2 else squared ** (order // 2) * tf.log(positive) / 2


def _affine_basis(points: Tensor) -> Tensor:
    return tf.pad(points, [[0, 0], [0, 0], [0, 1]], constant_values=1)


def interpolate_spline(
    train_points: TensorLike,
    train_values: TensorLike,
    query_points: TensorLike,
    order: int,
    regularization_weight: float = 0.0,
    name: str = "interpolate_spline",
) -> Tensor:
    """Evaluates the polyharmonic spline through [batch, n, d] points; order 2 is the thin-plate spline."""
    with tf.name_scope(name):
        centres, values, queries = map(tf.convert_to_tensor, (train_points, train_values, query_points))
        dimensions = centres.shape[-1].value
        if dimensions is None or values.shape[-1].value is None:
            raise ValueError("The last extents of train_points and train_values must be known; use set_shape.")
        radial, affine = _radial_basis(centres, centres, order), _affine_basis(centres)
        if regularization_weight > 0:
            radial += regularization_weight * tf.eye(tf.shape(centres)[1], dtype=centres.dtype)
        # The last rows keep the radial weights orthogonal to every affine function.
        constraints = tf.pad(tf.matrix_transpose(affine), [[0, 0], [0, 0], [0, dimensions + 1]])
        system = tf.concat([tf.concat([radial, affine], 2), constraints], 1)
        weights = tf.matrix_solve(system, tf.pad(values, [[0, 0], [0, dimensions + 1], [0, 0]]))
        return tf.matmul(tf.concat([_radial_basis(queries, centres, order), _affine_basis(queries)], 2), weights)


def _lattice(height: int, width: int, rows: int, columns: int) -> np.ndarray:
    axes = np.linspace(0, height - 1, rows), np.linspace(0, width - 1, columns)
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1)


def sparse_image_warp(
    image: TensorLike,
    source_control_point_locations: TensorLike,
    dest_control_point_locations: TensorLike,
    interpolation_order: int = 2,
    regularization_weight: float = 0.0,
    num_boundary_points: int = 0,
    name: str = "sparse_image_warp",
) -> tuple[Tensor, Tensor]:
    """Warps so that each source point lands on its destination. Gives the images and the flow."""
    with tf.name_scope(name):
        image, targets = tf.convert_to_tensor(image), tf.convert_to_tensor(dest_control_point_locations)
        moves = targets - source_control_point_locations
        count, height, width, _ = image.shape.with_rank(4).as_list()
        if None in (count, height, width):
            raise ValueError(f"The batch size, height and width of the image must be known, not {image.shape}.")

        def for_each_image(points: np.ndarray) -> Tensor:
            return tf.tile(tf.constant(points.reshape(1, -1, 2), targets.dtype), [count, 1, 1])

        if num_boundary_points > 0:
            is_border = np.ones([num_boundary_points + 1] * 2, bool)
            is_border[1:-1, 1:-1] = False
            pinned = for_each_image(_lattice(height, width, *is_border.shape)[is_border])
            targets, moves = tf.concat([targets, pinned], 1), tf.concat([moves, tf.zeros_like(pinned)], 1)
        everywhere = for_each_image(_lattice(height, width, height, width))
        flow = interpolate_spline(targets, moves, everywhere, interpolation_order, regularization_weight)
        flow = tf.reshape(flow, [count, height, width, 2])
        return dense_image_warp(image, flow), flow


def adjust_hsv_in_yiq(
    image: TensorLike,
    delta_hue: TensorLike = 0,
    scale_saturation: TensorLike = 1,
    scale_value: TensorLike = 1,
    name: str | None = None,
) -> Tensor:
    """Turns the hue by an angle in radians, and scales saturation and value, as one linear map of RGB."""
    with tf.name_scope(name, "adjust_hsv_in_yiq", [image]):
        image = tf.convert_to_tensor(image, name="image")
        floats = tf.image.convert_image_dtype(image, tf.float32)
        changed = raw.AdjustHsvInYiq(floats, delta_hue, scale_saturation, scale_value)
        return tf.image.convert_image_dtype(changed, image.dtype)


def random_hsv_in_yiq(
    image: TensorLike,
    max_delta_hue: float = 0,
    lower_saturation: float = 1,
    upper_saturation: float = 1,
    lower_value: float = 1,
    upper_value: float = 1,
    seed: int | None = None,
) -> Tensor:
    """`adjust_hsv_in_yiq` by amounts that are drawn uniformly."""
    if not (max_delta_hue >= 0 and 0 <= lower_saturation <= upper_saturation and 0 <= lower_value <= upper_value):
        raise ValueError("No limit may be negative, and no lower limit may be above its upper one.")
    spans = (-max_delta_hue, max_delta_hue), (lower_saturation, upper_saturation), (lower_value, upper_value)
    hue, saturation, value = [
        low if low == high else tf.random_uniform([], low, high, seed=seed) for low, high in spans
    ]
    return adjust_hsv_in_yiq(image, hue, saturation, value)
