"""Between picture files, Pillow's images and arrays."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
from PIL import Image

from stillflow.api.keras import backend as K

ENDINGS = ("png", "jpg", "jpeg", "bmp", "ppm", "tif", "tiff")
# For each colour mode, the number of channels and Pillow's modes, of which the first is converted to.
COLOR_MODES = {"grayscale": (1, ("L", "I;16", "I")), "rgb": (3, ("RGB",)), "rgba": (4, ("RGBA",))}
_INTERPOLATIONS = ("nearest", "bilinear", "bicubic", "hamming", "box", "lanczos")


def one_of(name: str, value: Any, choices: Any) -> Any:
    """The value of an argument, once it is known to be among the choices."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}, not {value!r}.")
    return value


def layout(data_format: str | None) -> str:
    """The given place of the channels, or Keras's default one."""
    return one_of("data_format", data_format or K.image_data_format(), ("channels_last", "channels_first"))


def load_img(
    path: Any,
    grayscale: bool = False,
    color_mode: str = "rgb",
    target_size: Sequence[int] | None = None,
    interpolation: str = "nearest",
) -> Image.Image:
    """A picture file as an image, resized to `target_size`, which is (height, width)."""
    modes = COLOR_MODES["grayscale" if grayscale is True else one_of("color_mode", color_mode, COLOR_MODES)][1]
    with Image.open(path) as opened:
        opened.load()
        image = opened.copy() if opened.mode in modes else opened.convert(modes[0])
    if target_size is None or image.size == (size := (target_size[1], target_size[0])):
        return image
    return image.resize(size, Image.Resampling[one_of("interpolation", interpolation, _INTERPOLATIONS).upper()])


def img_to_array(img: Any, data_format: str | None = None, dtype: npt.DTypeLike | None = None) -> np.ndarray:
    """An image's pixels, with an axis for the channels even if there is one."""
    pixels = np.asarray(img, dtype or K.floatx())
    if pixels.ndim not in (2, 3):
        raise ValueError(f"An image has 2 or 3 axes, unlike one of the shape {pixels.shape}.")
    pixels = np.atleast_3d(pixels)
    return pixels if layout(data_format) == "channels_last" else pixels.transpose(2, 0, 1)


def array_to_img(
    x: npt.ArrayLike, data_format: str | None = None, scale: bool = True, dtype: npt.DTypeLike | None = None
) -> Image.Image:
    """An array as an image. With `scale`, its values are stretched over 0 to 255."""
    pixels = np.asarray(x, dtype or K.floatx())
    if pixels.ndim == 3 and layout(data_format) == "channels_first":
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4):
        raise ValueError(f"An image has 3 axes, and 1, 3 or 4 channels, unlike an array of the shape {np.shape(x)}.")
    if scale:
        pixels = pixels - pixels.min()
        pixels = pixels / (pixels.max() or 1) * 255
    if pixels.shape[2] == 1:
        return Image.fromarray(pixels[..., 0].astype(np.int32 if pixels.max() > 255 else np.uint8))
    return Image.fromarray(pixels.astype(np.uint8))


def save_img(
    path: Any,
    x: npt.ArrayLike,
    data_format: str | None = None,
    file_format: str | None = None,
    scale: bool = True,
    **kwargs: Any,
) -> None:
    """Writes an array as a picture file. The keywords go to Pillow."""
    image, kind = array_to_img(x, data_format, scale), file_format and file_format.lower().replace("jpg", "jpeg")
    (image.convert("RGB") if kind == "jpeg" and image.mode == "RGBA" else image).save(path, kind, **kwargs)


def pictures_under(folder: str, follow_links: bool = False, endings: tuple[str, ...] = ENDINGS) -> list[str]:
    """The paths of the picture files at any depth, sorted by folder and then by name."""
    listed = sorted((root, name) for root, _, names in os.walk(folder, followlinks=follow_links) for name in names)
    return [os.path.join(root, name) for root, name in listed if name.lower().endswith(endings)]
