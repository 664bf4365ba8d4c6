"""The image functions of SciPy 1.1's `scipy.misc`, and Pillow's old ways to measure text."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

_RESAMPLING = {
    "nearest": "NEAREST",
    "lanczos": "LANCZOS",
    "bilinear": "BILINEAR",
    "bicubic": "BICUBIC",
    "cubic": "BICUBIC",
}
_CHANNELS = {"RGB": 3, "YCbCr": 3, "RGBA": 4, "CMYK": 4}


def bytescale(data: Any, cmin: Any = None, cmax: Any = None, high: int = 255, low: int = 0) -> np.ndarray:
    """Stretches values from `cmin`..`cmax`, by default their own range, to `low`..`high`. Bytes stay as they are."""
    if data.dtype == np.uint8:
        return data
    if not 0 <= low <= high <= 255:
        raise ValueError(f"Expected 0 <= low <= high <= 255, not low={low} and high={high}.")
    least, most = data.min() if cmin is None else cmin, data.max() if cmax is None else cmax
    if most < least:
        raise ValueError(f"cmax ({most}) is below cmin ({least}).")
    stretched = (data - least) * (float(high - low) / float(most - least or 1)) + low
    return (stretched.clip(low, high) + 0.5).astype(np.uint8)


def _of_one_channel(data: np.ndarray, mode: str | None, palette: Any, bounds: tuple[Any, ...]) -> Image.Image:
    size, (cmin, cmax, high, low) = data.shape[::-1], bounds
    if mode == "F":
        return Image.frombytes("F", size, data.astype(np.float32).tobytes())
    if mode == "1":
        return Image.frombytes("1", size, (data > high).tobytes())
    if mode == "I":
        least, most = data.min() if cmin is None else cmin, data.max() if cmax is None else cmax
        stretched = (data * 1.0 - least) * (high - low) / (most - least) + low
        return Image.frombytes("I", size, stretched.astype(np.uint32).tobytes())
    if mode not in (None, "L", "P"):
        raise ValueError(f"An array of two axes cannot make an image of mode {mode!r}.")
    image = Image.frombytes("L", size, bytescale(data, *bounds).tobytes())
    if palette is not None or mode == "P":
        image.putpalette(np.uint8(np.arange(256).repeat(3) if palette is None else palette).tobytes())
    return image


def toimage(
    arr: Any,
    high: int = 255,
    low: int = 0,
    cmin: Any = None,
    cmax: Any = None,
    pal: Any = None,
    mode: str | None = None,
    channel_axis: int | None = None,
) -> Image.Image:
    """An image of an array, scaled by `bytescale`. The channels are the first axis of size 3, or else of size 4."""
    data = np.asarray(arr)
    if np.iscomplexobj(data) or not (data.ndim == 2 or (data.ndim == 3 and {3, 4} & set(data.shape))):
        raise ValueError(f"An image has two axes, or a third of 3 or 4 real channels, not {data.dtype}{data.shape}.")
    if data.ndim == 2:
        return _of_one_channel(data, mode, pal, (cmin, cmax, high, low))
    axis = data.shape.index(3 if 3 in data.shape else 4) if channel_axis is None else channel_axis
    pixels = np.moveaxis(bytescale(data, cmin, cmax, high, low), axis, -1)
    mode = mode or ("RGB" if pixels.shape[2] == 3 else "RGBA")
    if _CHANNELS.get(mode) != pixels.shape[2]:
        raise ValueError(f"{pixels.shape[2]} channels cannot make an image of mode {mode!r}.")
    return Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes())


def fromimage(im: Image.Image, flatten: bool = False, mode: str | None = None) -> np.ndarray:
    """An image's pixels; with `flatten`, its grey values as floats."""
    if not isinstance(im, Image.Image):
        raise TypeError(f"Expected one of Pillow's images, not a {type(im).__name__}.")
    if mode is None and im.mode == "P":
        mode = "RGBA" if "transparency" in im.info else "RGB"
    if mode not in (None, im.mode):
        im = im.convert(mode)
    return np.array(im.convert("F") if flatten else im.convert("L") if im.mode == "1" else im)


def imread(name: Any = None, flatten: bool = False, mode: str | None = None, *, fname: Any = None) -> np.ndarray:
    """The pixels of an image file. `scipy.ndimage` called it `fname`."""
    with Image.open(fname if name is None else name) as image:
        return fromimage(image, flatten, mode)


def imsave(name: Any, arr: Any, format: str | None = None) -> None:
    """Writes an array, scaled by `bytescale`, to an image file."""
    toimage(arr, channel_axis=2).save(name, format)


def imresize(arr: Any, size: Any, interp: str = "bilinear", mode: str | None = None) -> np.ndarray:
    """Resizes to (height, width), by a percentage if `size` is an integer, or by a factor if it is a float."""
    image = toimage(arr, mode=mode)
    if isinstance(size, Real):
        factor = float(size) / (100 if isinstance(size, Integral) else 1)
        width, height = (int(extent * factor) for extent in image.size)
    else:
        height, width = int(size[0]), int(size[1])
    return fromimage(image.resize((width, height), Image.Resampling[_RESAMPLING[interp]]))


def imrotate(arr: Any, angle: float, interp: str = "bilinear") -> np.ndarray:
    """Turns an image anticlockwise by so many degrees."""
    return fromimage(toimage(arr).rotate(angle, Image.Resampling[_RESAMPLING[interp]]))


def imfilter(arr: Any, ftype: str) -> np.ndarray:
    """Applies one of Pillow's fixed filters, such as "blur"."""
    kind = getattr(ImageFilter, ftype.upper(), None)
    if kind is None:
        raise ValueError(f"Pillow has no filter called {ftype!r}.")
    return fromimage(toimage(arr).filter(kind))


def font_size(font: Any, text: str, *args: Any, **kwargs: Any) -> tuple[int, int]:
    """The width and height of a line of text."""
    return font.getbbox(text, *args, **kwargs)[2:]


def text_size(draw: Any, text: str, font: Any = None, **kwargs: Any) -> tuple[int, int]:
    """The width and height of a text."""
    return draw.textbbox((0, 0), text, font, **kwargs)[2:]
