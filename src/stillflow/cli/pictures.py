"""Reads an image file with all its levels, and fits it to an input."""

from __future__ import annotations

import io
import re
import sys
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from stillflow.cli.model_commands import note
from stillflow.cli.pixel_ranges import Range, range_shown_by
from stillflow.core import errors
from stillflow.core.tensor import Tensor
from stillflow.formats import pixels, png

RangeOption: TypeAlias = Range | Literal["stored"] | None

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_CHANNELS = (1, 3, 4)
_LUMA = np.array([0.299, 0.587, 0.114])
_ORIENTATION, _BITS_PER_SAMPLE = 0x112, 0x102
# For each EXIF orientation: whether rows and columns change places, and then the steps along each.
_UPRIGHT = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}


def _upright(image: np.ndarray, picture: Any) -> np.ndarray:
    swaps, down, across = _UPRIGHT.get(picture.getexif().get(_ORIENTATION), (0, 1, 1))
    return (image.swapaxes(0, 1) if swaps else image)[::down, ::across]


def _netpbm(picture: Any, data: bytes) -> tuple[np.ndarray, int]:
    """Pillow would stretch the samples, and cut those of colours to 8 bits."""
    start, shape = picture.tile[0].offset, (picture.height, picture.width, len(picture.getbands()))
    white, count = int(re.sub(rb"#.*", b"", data[:start]).split()[3]), np.prod(shape)
    if data[:2] in (b"P2", b"P3"):
        samples = np.array(re.sub(rb"#.*", b"", data[start:]).split()[:count], np.int64)
    else:
        samples = np.frombuffer(data, ">u2" if white > 255 else "u1", count, start)
    return samples.astype(np.uint16 if white > 255 else np.uint8).reshape(shape), white


def _deep_colour_tiff(picture: Any, data: bytes) -> np.ndarray:
    """Pillow keeps the high byte of a colour; told that the bytes are in the other order, it keeps the low one."""
    from PIL import Image

    again: Any = Image.open(io.BytesIO(data))
    layout = re.fullmatch(r"(RGB[AX]?;16)([BLN])", again.tile[0].args[0])
    if not layout or picture.tag_v2.get(0x11C, 1) != 1:  # The colours lie in separate planes.
        raise ValueError("its 16-bit colours lie in a way that cannot be read whole; save it as PNG or .npy")
    order = sys.byteorder[0].upper() if layout[2] == "N" else layout[2]
    again.tile = [tile._replace(args=(layout[1] + "BL"[order == "B"], *tile.args[1:])) for tile in again.tile]
    return np.asarray(picture).astype(np.uint16) << 8 | np.asarray(again)


def _samples(picture: Any, data: bytes) -> tuple[np.ndarray, float | None]:
    """[height, width, channels] as stored, and the value of white if the format has one."""
    bits = max(picture.tag_v2.get(_BITS_PER_SAMPLE, (1,))) if picture.format == "TIFF" else 8
    if picture.format == "PNG":
        channels = 0 if not picture.has_transparency_data else 2 if picture.mode[0] in "1LI" else 4
        image = png.decode(data, channels)
    elif data[:2] in (b"P2", b"P3", b"P5", b"P6"):
        return _netpbm(picture, data)
    elif picture.mode in ("I", "F"):
        image = np.atleast_3d(np.asarray(picture))
        if picture.format == "TIFF" and picture.mode == "I" and picture.tag_v2.get(0x153, (1,))[0] == 1:
            image = image.view(np.uint32)  # Pillow takes unsigned samples for signed ones.
        return image, 1 if picture.mode == "F" and ((image >= 0) & (image <= 1)).all() else None
    elif picture.mode.startswith("I;16"):
        return np.atleast_3d(np.asarray(picture).astype(np.uint16)), 2 ** (bits if bits > 8 else 16) - 1
    elif bits > 8:
        image = _deep_colour_tiff(picture, data)
    else:
        mode = ("L" if picture.mode in ("1", "L", "LA") else "RGB") + "A" * picture.has_transparency_data
        image = np.atleast_3d(np.asarray(picture.convert(mode)))
    return image, np.iinfo(image.dtype).max


def _read(path: str) -> tuple[np.ndarray, float | None]:
    from PIL import Image

    data = Path(path).read_bytes()
    try:
        with Image.open(io.BytesIO(data)) as picture:
            pixels.check_count(picture.width * picture.height)
            if picture.format != "MPO" and getattr(picture, "n_frames", 1) > 1:
                raise ValueError(f"it has {picture.n_frames} frames; save each as a file, or all as .npy")  # type: ignore[attr-defined]
            image, white = _samples(picture, data)
            # Pillow turns a TIFF itself.
            return image if picture.format == "TIFF" else _upright(image, picture), white
    except Image.UnidentifiedImageError:
        raise ValueError("it is damaged, or no image of a known kind; an array can be fed as .npy") from None
    except (Image.DecompressionBombError, errors.OpError, SyntaxError) as error:
        raise ValueError(str(error)) from None


def _as_type_of(image: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.rint(values).astype(np.uint8) if image.dtype == np.uint8 else values


def _on_a_ground(image: np.ndarray, white: float, path: str) -> np.ndarray:
    """Without its alpha: as a viewer shows it on white, or on black if all of it is light."""
    colour, cover = image[..., :-1], image[..., -1:] / np.float32(white)
    if (cover == 1).all():
        return colour
    visible = colour[cover[..., 0] > 0]
    if not visible.size and np.ptp(colour, axis=(0, 1)).any():
        raise ValueError("it has colours but is wholly transparent; save it without alpha")
    is_light = bool(visible.size) and visible.mean(1).min() > white / 2
    note(f"Put the transparent parts of {path} on {'black' if is_light else 'white'}.")
    return _as_type_of(image, colour * cover + (0 if is_light else white) * (1 - cover))


def _with_channels(image: np.ndarray, channels: int, white: float | None, path: str) -> np.ndarray:
    alpha = image[..., -1:] if image.shape[2] % 2 == 0 else None
    if alpha is not None:
        image = image[..., :-1] if channels == 4 else _on_a_ground(image, white or 1, path)
    if channels == 1:
        return image if image.shape[2] == 1 else _as_type_of(image, image @ _LUMA)[..., None]
    image = np.broadcast_to(image, (*image.shape[:2], 3))
    if channels == 3:
        return image
    if white is None:
        raise ValueError("it has no value for opaque to fill a fourth channel with")
    return np.concatenate([image, np.full_like(image[..., :1], white) if alpha is None else alpha], 2)


def _resized(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    from PIL import Image

    def resize(array: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(array).resize(size, Image.Resampling.BILINEAR))

    if image.dtype == np.uint8 and image.shape[2] > 1:
        return resize(np.ascontiguousarray(image))
    planes = np.moveaxis(image if image.dtype == np.uint8 else image.astype(np.float32), 2, 0)
    return np.stack([resize(np.ascontiguousarray(plane)) for plane in planes], 2)


def _scaled(image: np.ndarray, white: float | None, tensor: Tensor, option: RangeOption, path: str) -> np.ndarray:
    if option == "stored":
        return image
    ends, is_float = option or range_shown_by(tensor), not tensor.dtype.is_integer
    if ends is None and not is_float and white != 1:
        return image
    if white is None:
        raise ValueError(
            f"its values run from {image.min():g} to {image.max():g}, and it does not say which is white. "
            "Pass --image-range stored to feed them as they are"
        )
    if ends is None:
        raise ValueError(
            "the graph does not show which values it takes for black and white. Pass --image-range 0,1 or "
            "--image-range=-1,1 or --image-range 0,255, as the model was trained"
        )
    if not option and is_float:
        note(f"Fed {path} from {ends[0]:g} to {ends[1]:g}, as the graph scales it; --image-range sets another range.")
    elif not option and white > ends[1] - ends[0]:
        note(f"Rounded the levels of {path} to those of {tensor.dtype.base_dtype.name}.")
    return ends[0] + image.astype(float) * (ends[1] - ends[0]) / white


def image_for(path: str, tensor: Tensor, option: RangeOption) -> np.ndarray:
    """One example for the tensor, in its layout, channels, size and range."""
    image, white = _read(path)
    own_height, own_width = image.shape[:2]
    shape: Any = tensor.extents if tensor.extents is not None else (None,) * 4
    channels_first = len(shape) == 4 and shape[1] in _CHANNELS and shape[3] not in _CHANNELS
    if len(shape) == 4 or (len(shape) == 3 and shape[2] in _CHANNELS):
        height, width, channels = (shape[2], shape[3], shape[1]) if channels_first else shape[-3:]
    elif len(shape) == 3:
        height, width, channels = shape[1], shape[2], 1
    else:
        height, width, channels = None, None, 3 if shape[-1:] == (3 * own_width * own_height,) else 1
    if (channels or 3) not in _CHANNELS:
        raise ValueError(f"an image has 1, 3 or 4 channels, not {channels}")
    fitted = _with_channels(image, channels or 3, white, path)
    if (size := (width or own_width, height or own_height)) != (own_width, own_height):
        note(f"Resized {path} from {own_width}x{own_height} to {size[0]}x{size[1]}.")
        fitted = _resized(fitted, size)
    fitted = _scaled(fitted, white, tensor, option, path)
    # Where rounding would wipe out the picture, the fractions stay, so that an integer input refuses them.
    is_narrow = image.dtype.kind == "f" if option == "stored" else option and abs(option[1] - option[0]) < 255
    if tensor.dtype.is_integer and fitted.dtype.kind == "f" and not is_narrow:
        fitted = np.rint(fitted)
    if len(shape) < 3:
        return fitted[..., 0] if fitted.shape == (*shape, 1) else fitted.ravel()
    if len(shape) == 3 and shape[2] not in _CHANNELS:
        return fitted[..., 0]
    return fitted.transpose(2, 0, 1) if channels_first else fitted
