"""Resizing images, and boxes cut from them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from stillflow.api.array import packing
from stillflow.api.flow import grouping
from stillflow.api.image import geometry
from stillflow.api.image.arguments import as_batch, extents_of, image_checks, require
from stillflow.api.math import elementwise
from stillflow.api.renamed import renamed
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import IntLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import is_static
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import known_shape


class ResizeMethod:
    """The choices for the `method` of `resize_images`."""

    BILINEAR = 0
    NEAREST_NEIGHBOR = 1
    BICUBIC = 2
    AREA = 3


_OP_TYPES = ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea")
_METHODS: dict[Any, str] = dict(enumerate(_OP_TYPES)) | dict(zip(("bilinear", "nearest", "bicubic", "area"), _OP_TYPES))


def _resizer(op_type: str, called: str, method: str) -> Callable[..., Tensor]:
    def resize(
        images: TensorLike,
        size: TensorLike,
        align_corners: bool = False,
        name: str | None = None,
        half_pixel_centers: bool = False,
    ) -> Tensor:
        build = getattr(raw, op_type)
        return build(images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, name=name)

    docstring = f"""Scales NHWC images to `size`, [height, width], {method}.

    `align_corners` keeps the corner pixels in place; `half_pixel_centers` samples as most other libraries do.
    """
    return elementwise.named(resize, called, docstring)


resize_bilinear = _resizer("ResizeBilinear", "resize_bilinear", "by linear interpolation, in float32")
resize_nearest_neighbor = _resizer("ResizeNearestNeighbor", "resize_nearest_neighbor", "by copying pixels")
resize_bicubic = _resizer("ResizeBicubic", "resize_bicubic", "by cubic interpolation, in float32")


def _size_to_fit(batch: Tensor, bounds: Sequence[Any]) -> Tensor:
    def real(extent: Any) -> Tensor:
        return elementwise.cast(extent, dtypes.float32)

    size = extents_of(batch)[1:3]
    scale = raw.Minimum(*(real(bound) / real(extent) for bound, extent in zip(bounds, size)))
    scaled = [elementwise.cast(raw.Round(scale * real(extent)), dtypes.int32) for extent in size]
    return convert_to_tensor(scaled, dtypes.int32, "size")


def resize_images(
    images: TensorLike,
    size: TensorLike,
    method: int | str = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """Scales an image [height, width, channels], or a batch, to `size`, or to fit in it with `preserve_aspect_ratio`.

    The result is float32, unless the method is nearest neighbour or the size is known to be right already.
    """
    require(method in _METHODS, f"The method must be one of tf.image.ResizeMethod, not {method!r}.")
    with name_scope(name, "resize", [images, size]):
        images = convert_to_tensor(images, name="images")
        require(images.extents is not None, "'images' contains no shape; call images.set_shape([None, None, 3]) first.")
        batch, restore = as_batch(images)
        try:
            size = convert_to_tensor(size, dtypes.int32, "size")
            size.shape.assert_is_compatible_with([2])
        except (TypeError, ValueError):
            raise ValueError(f"'size' must be two int32 values, the new height and width, not {size!r}.") from None
        if preserve_aspect_ratio:
            bounds: Any = known_shape(size)
            size = _size_to_fit(batch, bounds if is_static(bounds) else packing.unstack(size, 2))
        elif is_static(known_shape(size)) and known_shape(size) == batch.shape[1:3].extents:
            return restore(batch)
        return restore(getattr(raw, _METHODS[method])(batch, size, align_corners=align_corners))


def resize_image_with_pad(
    image: TensorLike,
    target_height: IntLike,
    target_width: IntLike,
    method: int | str = ResizeMethod.BILINEAR,
    align_corners: bool = False,
) -> Tensor:
    """Scales an image or a batch to fit in the target size without distortion, and centres it on zeros."""

    def whole(value: Tensor) -> Tensor:
        return elementwise.cast(raw.Floor(value), dtypes.int32)

    with name_scope(None, "resize_image_with_pad", [image]):
        batch, restore = as_batch(image)
        batch = grouping.with_dependencies(
            image_checks(batch) + geometry.positive_target(target_height, target_width), batch
        )
        height, width, rows, columns = (
            elementwise.cast(each, dtypes.float64) for each in (*extents_of(batch)[1:3], target_height, target_width)
        )
        ratio = raw.Maximum(width / columns, height / rows)
        height, width = height / ratio, width / ratio
        resized = resize_images(batch, [whole(height), whole(width)], method, align_corners)
        top, left = (raw.Maximum(0, whole(spare / 2)) for spare in (rows - height, columns - width))
        return restore(geometry.pad_to_bounding_box(resized, top, left, target_height, target_width))


def crop_and_resize(
    image: TensorLike,
    boxes: TensorLike,
    box_ind: TensorLike | None = None,
    crop_size: TensorLike | None = None,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    name: str | None = None,
    box_indices: TensorLike | None = None,
) -> Tensor:
    """Cuts `boxes` [n, 4] out of NHWC images and scales them to float32 [n, *crop_size, channels].

    Each box is (y1, x1, y2, x2), from 0 to 1, and `box_ind` [n] says which image it is in.
    """
    require(method in ("bilinear", "nearest"), f"The method must be 'bilinear' or 'nearest', not {method!r}.")
    box_ind = renamed("box_indices", box_indices, "box_ind", box_ind)
    return raw.CropAndResize(
        image, boxes, box_ind, crop_size, method=method, extrapolation_value=extrapolation_value, name=name
    )


def extract_glimpse(
    input: TensorLike,
    size: TensorLike,
    offsets: TensorLike,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    name: str | None = None,
) -> Tensor:
    """A window of `size` from each NHWC image, centred at its row of `offsets` [batch, 2].

    What lies outside is noise. `centered` measures the offsets from the image's middle, and `normalized` relative to
    its size.
    """
    return raw.ExtractGlimpse(
        input, size, offsets, centered=centered, normalized=normalized, uniform_noise=uniform_noise, name=name
    )
