"""Changes to one picture, as an array."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from stillflow.api.keras.preprocessing.pictures import array_to_img, img_to_array

# Keras's random changes find the centre from these axes, wherever the rows and the columns are.
_CENTRED_BY = 0, 1


def apply_affine_transform(
    x: np.ndarray,
    theta: float = 0,
    tx: float = 0,
    ty: float = 0,
    shear: float = 0,
    zx: float = 1,
    zy: float = 1,
    row_axis: int = 0,
    col_axis: int = 1,
    channel_axis: int = 2,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    order: int = 1,
) -> np.ndarray:
    """Rotates, shifts, shears and zooms about the centre. Angles are in degrees; `tx` and `zx` are for the rows."""
    if not (theta or tx or ty or shear) and zx == zy == 1:
        return x
    from scipy import ndimage

    turn, slant = np.deg2rad(theta), np.deg2rad(shear)
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    matrix = rotation @ [[1, -np.sin(slant)], [0, np.cos(slant)]] * [zx, zy]
    # Keras's centre lies one pixel past the true one.
    centre = np.array([x.shape[row_axis], x.shape[col_axis]]) / 2 + 0.5
    offset = centre + rotation @ [tx, ty] - matrix @ centre
    planes = np.moveaxis(x, channel_axis, 0)
    moved = [ndimage.affine_transform(each, matrix, offset, order=order, mode=fill_mode, cval=cval) for each in planes]
    return np.stack(moved, channel_axis)


def apply_channel_shift(x: np.ndarray, intensity: float, channel_axis: int = 0) -> np.ndarray:
    """Adds to every channel alike, within the picture's own range of values."""
    return np.clip(x + float(intensity), x.min(), x.max())


def apply_brightness_shift(x: np.ndarray, brightness: float) -> np.ndarray:
    """Stretches a picture with its channels last over 0 to 255, and multiplies its brightness."""
    from PIL import ImageEnhance

    image = array_to_img(x, "channels_last", dtype=np.float32)
    return img_to_array(ImageEnhance.Brightness(image).enhance(brightness), "channels_last", np.float32)


def either_way(extent: float) -> float:
    """A draw from `-extent` to `extent`."""
    return np.random.uniform(-extent, extent)


def bounds(name: str, given: Sequence[float]) -> list[float]:
    """The lower and the upper end of a range."""
    if np.shape(given) != (2,):
        raise ValueError(f"{name} must be two numbers, the lowest and the highest, not {given!r}.")
    return list(given)


def zoom_factors(zoom_range: Sequence[float]) -> tuple[float, ...]:
    """A draw for the rows and one for the columns."""
    low, high = bounds("zoom_range", zoom_range)
    return (1, 1) if low == high == 1 else tuple(np.random.uniform(low, high, 2))


def random_rotation(
    x: np.ndarray,
    rg: float,
    row_axis: int = 1,
    col_axis: int = 2,
    channel_axis: int = 0,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    interpolation_order: int = 1,
) -> np.ndarray:
    """Rotates by up to `rg` degrees either way."""
    how = *_CENTRED_BY, channel_axis, fill_mode, cval, interpolation_order
    return apply_affine_transform(x, either_way(rg), 0, 0, 0, 1, 1, *how)


def random_shift(
    x: np.ndarray,
    wrg: float,
    hrg: float,
    row_axis: int = 1,
    col_axis: int = 2,
    channel_axis: int = 0,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    interpolation_order: int = 1,
) -> np.ndarray:
    """Shifts by up to these shares of the width and the height."""
    how = *_CENTRED_BY, channel_axis, fill_mode, cval, interpolation_order
    rows, columns = either_way(hrg) * x.shape[row_axis], either_way(wrg) * x.shape[col_axis]
    return apply_affine_transform(x, 0, rows, columns, 0, 1, 1, *how)


def random_shear(
    x: np.ndarray,
    intensity: float,
    row_axis: int = 1,
    col_axis: int = 2,
    channel_axis: int = 0,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    interpolation_order: int = 1,
) -> np.ndarray:
    """Shears by up to `intensity` degrees either way."""
    how = *_CENTRED_BY, channel_axis, fill_mode, cval, interpolation_order
    return apply_affine_transform(x, 0, 0, 0, either_way(intensity), 1, 1, *how)


def random_zoom(
    x: np.ndarray,
    zoom_range: Sequence[float],
    row_axis: int = 1,
    col_axis: int = 2,
    channel_axis: int = 0,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    interpolation_order: int = 1,
) -> np.ndarray:
    """Zooms the rows and the columns, each by a factor within the range."""
    how = *_CENTRED_BY, channel_axis, fill_mode, cval, interpolation_order
    rows, columns = zoom_factors(zoom_range)
    return apply_affine_transform(x, 0, 0, 0, 0, rows, columns, *how)


def random_channel_shift(x: np.ndarray, intensity_range: float, channel_axis: int = 0) -> np.ndarray:
    """`apply_channel_shift` by up to `intensity_range` either way."""
    return apply_channel_shift(x, either_way(intensity_range), channel_axis)


def random_brightness(x: np.ndarray, brightness_range: Sequence[float]) -> np.ndarray:
    """`apply_brightness_shift` by a factor within the range."""
    low, high = bounds("brightness_range", brightness_range)
    return apply_brightness_shift(x, np.random.uniform(low, high))
