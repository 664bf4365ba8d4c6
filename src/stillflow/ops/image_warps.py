"""The ops of `tf.contrib.image`."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.jit.scalar import scalar_kernel
from stillflow.ops import raw
from stillflow.ops.known_values import known_shape
from stillflow.ops.quantized_ranges import nearest
from stillflow.ops.shape_rules import same_shape, with_rank
from stillflow.ops.string_tensors import host_op, only

_PIXELS = {"dtype": {dtypes.uint8, dtypes.int32, dtypes.int64, dtypes.float16, dtypes.float32, dtypes.float64}}
_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]], np.float32)
_TO_RGB = np.array([[1, 0.95617069, 0.62143257], [1, -0.2726886, -0.64681324], [1, -1.103744, 1.70062309]], np.float32)


def _pixels_at(xp: Arrays, images: Array, y: Array, x: Array) -> Array:
    """For whole coordinates, held as floats. Outside the image, the pixels are 0."""
    count, height, width, channels = images.shape
    inside = (y >= 0) & (x >= 0) & (y < xp.sizes(height, np.float32)) & (x < xp.sizes(width, np.float32))
    row, column = (xp.cast(xp.where(inside, each, 0.0), np.int64) for each in (y, x))
    places = (xp.arange(count, np.int64)[:, None, None] * xp.sizes(height, np.int64) + row) * xp.sizes(width, np.int64)
    found = xp.take(xp.reshape(images, (count * height * width, channels)), places + column, 0)
    return xp.where(inside[..., None], found, 0)


def _projected_shape(op: Operation) -> Shape:
    count, *size, channels = with_rank(op.inputs[0].extents, 4)
    if op.attrs["interpolation"] not in ("NEAREST", "BILINEAR"):
        raise ValueError(f"interpolation must be NEAREST or BILINEAR, not {op.attrs['interpolation']!r}")
    return count, *(with_rank(known_shape(op.inputs[2]), 2) if op.inputs[2:] else size), channels


def project(xp: Arrays, images: Array, transforms: Array, output_shape: Array = None, *, interpolation: str) -> Array:
    """Each transform says where in its image an output pixel comes from."""
    if images.ndim != 4 or transforms.shape[1:] != (8,) or transforms.shape[0] not in (1, images.shape[0]):
        raise errors.invalid(
            f"Expected 4-D images, and 8 numbers for one or for each; got shapes {images.shape} and {transforms.shape}."
        )
    size = images.shape[1:3] if output_shape is None else output_shape.tolist()
    if len(size) != 2 or min(size) < 1:
        raise errors.invalid(f"output_shape must be a positive height and width, not {size}.")
    if not images.size:
        return xp.full((images.shape[0], *size, images.shape[3]), 0, images.dtype)
    down, across = xp.arange(size[0], np.float32)[:, None], xp.arange(size[1], np.float32)
    terms = [transforms[:, index, None, None] for index in range(8)]
    depth = terms[6] * across + terms[7] * down + 1.0
    x, y = ((a * across + b * down + c) / depth for a, b, c in (terms[:3], terms[3:6]))
    # A point at infinity is outside every image.
    x, y = (xp.where(xp.isfinite(x) & xp.isfinite(y), each, -2.0) for each in (x, y))
    if interpolation == "NEAREST":
        return _pixels_at(xp, images, nearest(xp, y), nearest(xp, x))
    top, left = xp.floor(y), xp.floor(x)

    def along(row: Array) -> Array:
        before, after = (xp.cast(_pixels_at(xp, images, row, each), np.float32) for each in (left, left + 1.0))
        return (left + 1.0 - x)[..., None] * before + (x - left)[..., None] * after

    return xp.cast((top + 1.0 - y)[..., None] * along(top) + (y - top)[..., None] * along(top + 1.0), images.dtype)


_IMAGES, _RESULT = "images: dtype, transforms: float32", "-> transformed_images: dtype"
op("ImageProjectiveTransform", f"{_IMAGES} {_RESULT}", shape=_projected_shape, types=_PIXELS)(project)
_project = op(
    "ImageProjectiveTransformV2", f"{_IMAGES}, output_shape#: int32 {_RESULT}", shape=_projected_shape, types=_PIXELS
)(project)


def as_matrices(transforms: Tensor) -> Tensor:
    """[n, 3, 3] from rows of 8 numbers; the ninth is 1."""
    return raw.Reshape(raw.PadV2(raw.Reshape(transforms, [-1, 8]), [[0, 0], [0, 1]], 1), [-1, 3, 3])


def as_rows(matrices: Tensor) -> Tensor:
    """Undoes `as_matrices`."""
    rows = raw.Reshape(matrices, [-1, 9])
    return rows[:, :8] / rows[:, 8:]


@_project.gradient
def _projection_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    """TensorFlow's estimate: the gradient, warped back."""
    images, transforms, _ = op.inputs
    back = as_rows(raw.MatrixInverse(as_matrices(transforms)))
    return [
        raw.build(_project, grad, back, raw.Shape(images)[1:3], interpolation=op.attrs["interpolation"]),
        None,
        None,
    ]


@op("AdjustHsvInYiq", "images: T, delta_h: float32, scale_s: float32, scale_v: float32 -> output: T", shape=same_shape)
def adjust_in_yiq(xp: Arrays, images: Array, delta_h: Array, scale_s: Array, scale_v: Array) -> Array:
    """Turns and scales the two chroma axes."""
    if images.ndim < 3 or images.shape[-1] != 3 or delta_h.ndim or scale_s.ndim or scale_v.ndim:
        raise errors.invalid(f"Expected RGB images and three scalars, but the images have shape {images.shape}.")
    luma, chroma = _TO_RGB[:, :1] @ _TO_YIQ[:1], _TO_RGB[:, 1:] @ _TO_YIQ[1:]
    turned = _TO_RGB[:, 2:] @ _TO_YIQ[1:2] - _TO_RGB[:, 1:2] @ _TO_YIQ[2:]
    mixing = scale_v * (scale_s * (xp.cos(delta_h) * chroma.T + xp.sin(delta_h) * turned.T) + luma.T)
    return xp.matmul(images, xp.cast(mixing, images.dtype))


def _root(parents: Any, at: int) -> int:
    while parents[at] != at:
        parents[at] = parents[parents[at]]
        at = parents[at]
    return at


def _join(parents: Any, a: int, b: int) -> int:
    first, second = _root(parents, a), _root(parents, b)
    parents[max(first, second)] = min(first, second)
    return 0


@scalar_kernel(cost=1.5)
def _find_roots(like_left: Any, like_above: Any, width: int, parents: Any) -> None:
    for at in range(len(parents)):
        parents[at] = at
        if like_left[at]:
            _join(parents, at, at - 1)
        if like_above[at]:
            _join(parents, at, at - width)
    for at in range(len(parents)):
        parents[at] = _root(parents, at)


@host_op("ImageConnectedComponents", "image: dtype -> components: int64", shape=same_shape, differentiable=False)
def connected_components(xp: Arrays, image: Array) -> Array:
    """Equal neighbours that are not zero share a number. The numbers count up from 1, row by row."""
    if image.ndim != 3:
        raise errors.invalid(f"The images must be [count, height, width], not of shape {image.shape}.")
    like_left, like_above = np.zeros((2, *image.shape), bool)
    like_left[:, :, 1:], like_above[:, 1:] = image[:, :, 1:] == image[:, :, :-1], image[:, 1:] == image[:, :-1]
    roots, is_set = np.empty(image.size, np.int64), image.ravel() != (b"" if image.dtype.hasobject else 0)
    _find_roots(like_left.ravel(), like_above.ravel(), image.shape[2], roots)
    numbers = np.cumsum(is_set & (roots == np.arange(image.size)), dtype=np.int64)
    return (numbers[roots] * is_set).reshape(image.shape)


@scalar_kernel(cost=0.4)
def _pair_greedily(order: Any, most: int, column_of: Any, row_of: Any) -> None:
    for at in order:
        row, column = at // len(row_of), at % len(row_of)
        if most > 0 and column_of[row] < 0 and row_of[column] < 0:
            column_of[row], row_of[column] = column, row
            most -= 1


@host_op(
    "BipartiteMatch",
    "distance_mat: float32, num_valid_rows: float32"
    " -> row_to_col_match_indices: int32, col_to_row_match_indices: int32",
    shape=lambda op: [(each,) for each in with_rank(op.inputs[0].extents, 2)],
    differentiable=False,
)
def bipartite_match(xp: Arrays, distances: Array, num_valid_rows: Array, *, top_k: int = -1) -> Any:
    """Pairs rows with columns, the nearest first."""
    wanted = only(num_valid_rows.squeeze(), "num_valid_rows")
    if distances.ndim != 2 or int(wanted + 0.1) > len(distances):
        raise errors.invalid(
            f"distance_mat must be a matrix of {wanted:g} rows or more, not of shape {distances.shape}."
        )
    order = np.argsort(distances if wanted < 0 else distances[: int(wanted + 0.1)], axis=None, kind="stable")
    partners = [np.full(extent, -1, np.int32) for extent in distances.shape]
    _pair_greedily(order, top_k if top_k > 0 else order.size, *partners)
    return partners
