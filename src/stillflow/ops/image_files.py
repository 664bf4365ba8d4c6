"""Decoding and encoding images. As in TensorFlow, each decoder takes any of the formats."""

from __future__ import annotations

import contextlib
import io
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.attrs import to_bytes
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape
from stillflow.formats import bmp, jpeg, pixels, png
from stillflow.ops.known_values import known_value
from stillflow.ops.shape_rules import (
    with_rank,
)
from stillflow.ops.string_tensors import host_op, only, scalar, shown

_DCT_METHODS = ("", "INTEGER_FAST", "INTEGER_ACCURATE")
_GIF_SIGNATURE = b"GIF8"


@contextlib.contextmanager
def _file(contents: Array) -> Iterator[bytes]:
    """The bytes of an image file. What its decoder finds wrong becomes an InvalidArgumentError."""
    data = only(contents, "contents")
    if not data.startswith((jpeg.SIGNATURE, png.SIGNATURE, _GIF_SIGNATURE, bmp.SIGNATURE)):
        raise errors.invalid(
            f"Expected image (JPEG, PNG, GIF or BMP), got {len(data)} bytes starting with {shown(data[:16])}. "
            "If that is a file's name, read the file with tf.read_file."
        )
    try:
        yield data
    except (OSError, ValueError, SyntaxError, EOFError, IndexError, struct.error) as error:
        raise errors.invalid(f"The image data, of {len(data)} bytes, is cut or corrupted: {error}") from None


def _gif_frames(data: bytes) -> Array:
    from PIL import GifImagePlugin, Image, ImageSequence

    try:
        picture = GifImagePlugin.GifImageFile(io.BytesIO(data))
        pixels.check_count(picture.width * picture.height * picture.n_frames)
        return np.stack([np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(picture)])
    except Image.DecompressionBombError:
        raise pixels.too_large() from None


def _jpeg_pixels(
    data: bytes,
    channels: int,
    window: Array = None,
    ratio: int = 1,
    fancy: bool = True,
    fast: bool = True,
    recovers: bool = False,
    acceptable_fraction: float = 1,
) -> Array:
    if channels not in (0, 1, 3):
        raise errors.invalid(f"channels must be 0, 1, or 3 for JPEG, got {channels}.")
    file = jpeg.parse(data)
    image = _cropped(jpeg.decode(file, channels, ratio, fancy, fast), window)
    if file.is_whole or recovers:
        return image
    top = 0 if window is None else int(window[0])
    held = min(max(jpeg.lines_held(file, ratio, fancy and image.shape[2] > 1) - top, 0), len(image))
    if held < len(image) * min(acceptable_fraction, 1):
        raise EOFError(f"it ends after {held} of {len(image)} lines; try_recover_truncated decodes what is there")
    image[held:] = 0
    return image


def _cropped(image: Array, window: Array) -> Array:
    if window is None:
        return image
    top, left, height, width = window.tolist()
    if min(top, left, height - 1, width - 1) < 0 or top + height > image.shape[0] or left + width > image.shape[1]:
        raise errors.invalid(f"The crop window {window} does not lie in the image, of shape {image.shape}.")
    return image[top : top + height, left : left + width]


def _still(data: bytes, channels: int, bits: int = 8) -> Array:
    if data.startswith(png.SIGNATURE):
        return png.decode(data, channels, bits)
    if data.startswith(jpeg.SIGNATURE):
        return pixels.with_bits(_jpeg_pixels(data, channels), bits)
    if data.startswith(bmp.SIGNATURE):
        return pixels.with_bits(bmp.decode(data, channels), bits)
    frames = _gif_frames(data)
    if len(frames) > 1:
        raise errors.invalid(f"The GIF has {len(frames)} frames; decode it with tf.image.decode_gif.")
    return pixels.with_bits(pixels.with_channels(frames[0], channels), bits)


def _image_shape(op: Operation) -> Shape:
    with_rank(op.inputs[0].extents, 0)
    if op.attrs["channels"] not in range(5):
        raise ValueError(f"channels must be from 0 to 4, not {op.attrs['channels']}")
    window = known_value(op.inputs[1]) if len(op.inputs) > 1 else None
    return (*((None, None) if window is None else window[2:].tolist()), op.attrs["channels"] or None)


@host_op(
    "DecodePng", "contents: string -> image: dtype", shape=_image_shape, types={"dtype": {dtypes.uint8, dtypes.uint16}}
)
def decode_png(xp: Arrays, contents: Array, *, channels: int = 0, dtype: DType = dtypes.uint8) -> Array:
    with _file(contents) as data:
        return _still(data, channels, 8 * dtype.size)


@host_op("DecodeBmp", "contents: string -> image: uint8", shape=_image_shape)
def decode_bmp(xp: Arrays, contents: Array, *, channels: int = 0) -> Array:
    return decode_png(xp, contents, channels=channels)


def decode_jpeg(
    xp: Arrays,
    contents: Array,
    crop_window: Array = None,
    *,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1.0,
    dct_method: str = "",
) -> Array:
    if ratio not in (1, 2, 4, 8) or dct_method not in _DCT_METHODS:
        raise errors.invalid(
            f"ratio must be 1, 2, 4 or 8 and dct_method in {_DCT_METHODS}, not {ratio}, {dct_method!r}."
        )
    with _file(contents) as data:
        if not data.startswith(jpeg.SIGNATURE):
            return _cropped(_still(data, channels), crop_window)
        fast = dct_method != "INTEGER_ACCURATE"
        return _jpeg_pixels(
            data, channels, crop_window, ratio, fancy_upscaling, fast, try_recover_truncated, acceptable_fraction
        )


host_op("DecodeJpeg", "contents: string -> image: uint8", shape=_image_shape)(decode_jpeg)
host_op("DecodeAndCropJpeg", "contents: string, crop_window: int32 -> image: uint8", shape=_image_shape)(decode_jpeg)


@host_op("DecodeGif", "contents: string -> image: uint8", shape=lambda op: (None, None, None, 3))
def decode_gif(xp: Arrays, contents: Array) -> Array:
    with _file(contents) as data:
        return _gif_frames(data) if data.startswith(_GIF_SIGNATURE) else _still(data, 3)[None]


@host_op("ExtractJpegShape", "contents: string -> image_shape: output_type", shape=lambda op: (3,))
def extract_jpeg_shape(xp: Arrays, contents: Array, *, output_type: DType = dtypes.int32) -> Array:
    with _file(contents) as data:
        if not data.startswith(jpeg.SIGNATURE):
            return np.array(_still(data, 0).shape, output_type.numpy)
        file = jpeg.parse(data)
        return np.array([file.height, file.width, file.components], output_type.numpy)


def _encoded(image: Array, kind: str, channels: Sequence[int], **options: Any) -> Array:
    from PIL import Image

    if image.ndim != 3 or image.shape[2] not in channels or not image.size:
        raise errors.invalid(f"A {kind} image is [height, width, channels in {list(channels)}], not {image.shape}.")
    file = io.BytesIO()
    Image.fromarray(image[..., 0] if image.shape[2] == 1 else image).save(file, kind, **options)
    return scalar(file.getvalue())


def _file_shape(op: Operation) -> Shape:
    with_rank(op.inputs[0].extents, 3)
    return ()


@host_op("EncodePng", "image: T=uint8 -> contents: string", shape=_file_shape, types={dtypes.uint8, dtypes.uint16})
def encode_png(xp: Arrays, image: Array, *, compression: int = -1) -> Array:
    if image.dtype == np.uint16 and image.size and image.shape[2:] in ((2,), (3,), (4,)):
        return scalar(png.encode_16_bits(np.ascontiguousarray(image), compression))
    return _encoded(image, "PNG", (1, 2, 3, 4), compress_level=compression)


@host_op("EncodeJpeg", "image: uint8 -> contents: string", shape=_file_shape)
def encode_jpeg(
    xp: Arrays,
    image: Array,
    *,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
) -> Array:
    channels, per_inch = (
        {"": (1, 3), "grayscale": (1,), "rgb": (3,)}.get(format),
        {"in": 1, "cm": 2.54}.get(density_unit),
    )
    if channels is None or per_inch is None or not 0 <= quality <= 100:
        raise errors.invalid(
            "format must be '', 'grayscale' or 'rgb', density_unit 'in' or 'cm', and quality 0 to 100."
        )
    return _encoded(
        image,
        "JPEG",
        channels,
        quality=quality,
        progressive=progressive,
        optimize=optimize_size,
        xmp=to_bytes(xmp_metadata),
        subsampling=-1 if chroma_downsampling else "4:4:4",
        dpi=(x_density * per_inch, y_density * per_inch),
    )


@host_op("EncodeJpegVariableQuality", "images: uint8, quality: int32 -> contents: string", shape=_file_shape)
def encode_jpeg_at_quality(xp: Arrays, images: Array, quality: Array) -> Array:
    return encode_jpeg(xp, images, quality=only(quality, "quality"))


def _any_image_shape(op: Operation) -> Shape:
    still = _image_shape(op)
    return None if op.attrs["expand_animations"] else still


@host_op(
    "DecodeImage",
    "contents: string -> image: dtype",
    shape=_any_image_shape,
    types={"dtype": {dtypes.uint8, dtypes.uint16, dtypes.float32}},
    differentiable=False,
)
def decode_any_image(
    xp: Arrays, contents: Array, *, channels: int = 0, dtype: DType = dtypes.uint8, expand_animations: bool = True
) -> Array:
    """TensorFlow 2 writes this op for `decode_image`. Floats run from 0 to 1."""
    with _file(contents) as data:
        if data.startswith(_GIF_SIGNATURE):
            if channels not in (0, 3):
                raise errors.invalid(f"channels must be 0 or 3 for GIF, got {channels}.")
            image = _gif_frames(data) if expand_animations else _gif_frames(data)[0]
        else:
            is_deep = data.startswith(png.SIGNATURE) and dtype is not dtypes.uint8
            image = _still(data, channels, 16 if is_deep else 8)
    if dtype is dtypes.float32:
        return image * np.float32(1 / np.iinfo(image.dtype).max)
    return image if image.dtype == dtype.numpy else image.astype(np.uint16) << 8
