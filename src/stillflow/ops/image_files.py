"""Decoding and encoding images. As in TensorFlow, each decoder takes any of the formats."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.attrs import to_bytes
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape
from stillflow.ops.known_values import known_value
from stillflow.ops.shape_rules import (
    with_rank,
)
from stillflow.ops.string_tensors import host_op, only, scalar, shown

MOST_PIXELS = 2**26  # of one file, in all its frames
_FORMATS = ("JPEG", "PNG", "GIF", "BMP")
_DCT_METHODS = ("", "INTEGER_FAST", "INTEGER_ACCURATE")
# libpng's weights for grey, in 15 bits.
_GREY_WEIGHTS = np.array([9797, 19234, 3737], np.uint32)


def _decoded(contents: Array, read: Callable[[Any, bytes], Array]) -> Array:
    """Calls `read(picture, data)` once the header has shown that the image is of a bearable size."""
    from PIL import Image

    data = only(contents, "contents")
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as picture:
            if picture.width * picture.height * getattr(picture, "n_frames", 1) > MOST_PIXELS:
                raise Image.DecompressionBombError
            return read(picture, data)
    except Image.DecompressionBombError:
        raise errors.invalid(f"The image has more than {MOST_PIXELS:,} pixels, which is the limit.") from None
    except Image.UnidentifiedImageError:
        raise errors.invalid(
            f"Expected image (JPEG, PNG, GIF or BMP), got {len(data)} bytes starting with {shown(data[:16])}. "
            "If that is a file's name, read the file with tf.read_file."
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError, IndexError) as error:
        raise errors.invalid(f"The image data, of {len(data)} bytes, is cut or corrupted: {error}") from None


def _with_channels(pixels: Array, channels: int) -> Array:
    """From grey or RGB, each with or without alpha, to another of these."""
    if channels in (0, pixels.shape[2]):
        return pixels
    colour, alpha = np.split(pixels, [1 if pixels.shape[2] < 3 else 3], 2)
    if channels > 2:
        colour = np.broadcast_to(colour, (*colour.shape[:2], 3))
    elif colour.shape[2] == 3:
        colour = (colour @ _GREY_WEIGHTS + (pixels.itemsize - 1 << 14) >> 15).astype(pixels.dtype)[..., None]
    if not alpha.size:
        alpha = np.full((*colour.shape[:2], 1), np.iinfo(pixels.dtype).max, pixels.dtype)
    return np.concatenate([colour] if channels % 2 else [colour, alpha], 2)


def _layout(picture: Any) -> str:
    """Pillow's name for how a PNG's pixels lie in the file."""
    return picture.tile[0].args if picture.format == "PNG" else ""


def _pixels(picture: Any, channels: int = 0) -> Array:
    is_grey = picture.mode in ("1", "L", "LA") or _layout(picture) == "LA;16B"
    has_alpha = (
        picture.format != "GIF" and picture.has_transparency_data and (not is_grey or "A" in picture.mode or channels)
    )
    mode = ("L" if is_grey and picture.format != "GIF" else "RGB") + "A" * bool(has_alpha)
    return np.atleast_3d(np.asarray(picture.convert(mode)))


def _deep_pixels(picture: Any, data: bytes, channels: int) -> Array:
    """With 16 bits a channel."""
    from PIL import Image

    if picture.mode.startswith("I"):
        return np.asarray(picture).astype(np.uint16)[..., None]
    layout = _layout(picture)
    if layout == "LA;16B":
        raise errors.UnimplementedError.of("A 16-bit PNG of grey with alpha can be decoded as uint8 only.")
    high = low = _pixels(picture, channels)
    if layout.endswith(";16B"):
        # Pillow keeps the high byte of a colour; told that the bytes are in the other order, it keeps the low one.
        again: Any = Image.open(io.BytesIO(data))
        again.tile = [again.tile[0]._replace(args=layout[:-1] + "L")]
        low = _pixels(again, channels)
    return high.astype(np.uint16) << 8 | low


def _jpeg_pixels(picture: Any, data: bytes, channels: int, ratio: int, fancy: bool, fast: bool, strict: bool) -> Array:
    # Pillow cannot combine the fast inverse DCT with smooth upsampling, which is what TensorFlow's pixels come from.
    import simplejpeg

    if channels not in (0, 1, 3):
        raise errors.invalid(f"channels must be 0, 1, or 3 for JPEG, got {channels}.")
    space = "CMYK" if picture.mode == "CMYK" else "GRAY" if (channels or picture.layers) == 1 else "RGB"
    height, width = (-(-extent // ratio) for extent in (picture.height, picture.width))
    smaller = {"min_height": height, "min_width": width} if ratio > 1 else {}
    if strict and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda"):
        raise EOFError("it has no end marker; try_recover_truncated decodes what is there")
    pixels = simplejpeg.decode_jpeg(data, space, fast, not fancy, strict=False, **smaller)
    if space != "CMYK":
        return pixels
    inks = pixels.astype(np.uint16) if "adobe" in picture.info else 255 - pixels.astype(np.uint16)
    return _with_channels((inks[..., :3] * inks[..., 3:] // 255).astype(np.uint8), channels)


def _still(picture: Any, data: bytes, channels: int, dtype: DType = dtypes.uint8) -> Array:
    if picture.format == "GIF" and picture.n_frames > 1:
        raise errors.invalid(f"The GIF has {picture.n_frames} frames; decode it with tf.image.decode_gif.")
    if picture.format in ("JPEG", "MPO"):
        pixels = _jpeg_pixels(picture, data, channels, 1, True, True, True)
        return pixels if dtype is dtypes.uint8 else pixels * np.uint16(257)
    if dtype is dtypes.uint8 and _layout(picture) not in ("I;16B", "RGB;16B", "RGBA;16B"):
        return _with_channels(_pixels(picture, channels), channels)
    pixels = _with_channels(_deep_pixels(picture, data, channels), channels)
    return pixels if dtype is dtypes.uint16 else (pixels >> 8).astype(np.uint8)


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
    return _decoded(contents, lambda picture, data: _still(picture, data, channels, dtype))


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

    def read(picture: Any, data: bytes) -> Array:
        if picture.format not in ("JPEG", "MPO"):
            return _still(picture, data, channels)
        strict = not try_recover_truncated and acceptable_fraction >= 1
        return _jpeg_pixels(picture, data, channels, ratio, fancy_upscaling, dct_method != "INTEGER_ACCURATE", strict)

    pixels = _decoded(contents, read)
    if crop_window is None:
        return pixels
    top, left, height, width = crop_window.tolist()
    if min(top, left, height - 1, width - 1) < 0 or top + height > pixels.shape[0] or left + width > pixels.shape[1]:
        raise errors.invalid(f"The crop window {crop_window} does not lie in the image, of shape {pixels.shape}.")
    return pixels[top : top + height, left : left + width]


host_op("DecodeJpeg", "contents: string -> image: uint8", shape=_image_shape)(decode_jpeg)
host_op("DecodeAndCropJpeg", "contents: string, crop_window: int32 -> image: uint8", shape=_image_shape)(decode_jpeg)


@host_op("DecodeGif", "contents: string -> image: uint8", shape=lambda op: (None, None, None, 3))
def decode_gif(xp: Arrays, contents: Array) -> Array:
    from PIL import ImageSequence

    def read(picture: Any, data: bytes) -> Array:
        if picture.format != "GIF":
            return _still(picture, data, 3)[None]
        return np.stack([_pixels(frame) for frame in ImageSequence.Iterator(picture)])

    return _decoded(contents, read)


@host_op("ExtractJpegShape", "contents: string -> image_shape: output_type", shape=lambda op: (3,))
def extract_jpeg_shape(xp: Arrays, contents: Array, *, output_type: DType = dtypes.int32) -> Array:
    return _decoded(
        contents, lambda picture, _: np.array([*picture.size[::-1], len(picture.getbands())], output_type.numpy)
    )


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
    if image.dtype == np.uint16 and image.shape[2:] != (1,):
        raise errors.UnimplementedError.of("Only a grey image can be encoded as a 16-bit PNG; convert it to uint8.")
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
