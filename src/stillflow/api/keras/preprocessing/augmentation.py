"""`ImageDataGenerator`: the settings with which pictures are varied and standardized."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from stillflow.api.keras import backend as K
from stillflow.api.keras.preprocessing import iterators, pictures, transforms
from stillflow.api.keras.preprocessing.transforms import either_way
from stillflow.core.kinds import PathLike

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_AFFINE = {"theta": 0, "tx": 0, "ty": 0, "shear": 0, "zx": 1, "zy": 1}


def _shift(extent: Any, size: int) -> float:
    """A float is a range, and an integer or a list offers choices. Below 1, they are shares of the size."""
    if not np.any(extent):
        return 0
    is_range = isinstance(extent, float | np.floating)
    amount = either_way(extent) if is_range else np.random.choice(extent) * np.random.choice([-1, 1])
    return amount * size if np.max(extent) < 1 else amount


def _passed_on(arguments: dict[str, Any]) -> dict[str, Any]:
    generator = arguments["self"]
    own = {"image_data_generator": generator, "data_format": generator.data_format, "dtype": generator.dtype}
    return {name: value for name, value in arguments.items() if name not in ("self", "kwargs")} | own


class ImageDataGenerator:
    """Makes endless batches of pictures, each changed at random and then standardized."""

    def __init__(
        self,
        featurewise_center: bool = False,
        samplewise_center: bool = False,
        featurewise_std_normalization: bool = False,
        samplewise_std_normalization: bool = False,
        zca_whitening: bool = False,
        zca_epsilon: float = 1e-6,
        rotation_range: float = 0,
        width_shift_range: Any = 0.0,
        height_shift_range: Any = 0.0,
        brightness_range: Sequence[float] | None = None,
        shear_range: float = 0.0,
        zoom_range: Any = 0.0,
        channel_shift_range: float = 0.0,
        fill_mode: str = "nearest",
        cval: float = 0.0,
        horizontal_flip: bool = False,
        vertical_flip: bool = False,
        rescale: float | None = None,
        preprocessing_function: Callable[[np.ndarray], np.ndarray] | None = None,
        data_format: str | None = None,
        validation_split: float = 0.0,
        dtype: npt.DTypeLike | None = None,
    ) -> None:
        if validation_split and not 0 < validation_split < 1:
            raise ValueError(f"validation_split is a share between 0 and 1, not {validation_split}.")
        # Scaling implies centring, and whitening does the scaling itself.
        self.featurewise_center = featurewise_center or featurewise_std_normalization or zca_whitening
        self.featurewise_std_normalization = featurewise_std_normalization and not zca_whitening
        self.samplewise_center = samplewise_center or samplewise_std_normalization
        self.samplewise_std_normalization = samplewise_std_normalization
        self.zca_whitening, self.zca_epsilon = zca_whitening, zca_epsilon
        self.rotation_range, self.shear_range = rotation_range, shear_range
        self.width_shift_range, self.height_shift_range = width_shift_range, height_shift_range
        zoom = [1 - zoom_range, 1 + zoom_range] if np.ndim(zoom_range) == 0 else zoom_range
        self.zoom_range, self.channel_shift_range = transforms.bounds("zoom_range", zoom), channel_shift_range
        self.brightness_range: Any = brightness_range
        if brightness_range is not None:
            transforms.bounds("brightness_range", brightness_range)
        self.fill_mode, self.cval, self.interpolation_order = fill_mode, cval, 1
        self.horizontal_flip, self.vertical_flip = horizontal_flip, vertical_flip
        self.rescale, self.preprocessing_function = rescale, preprocessing_function
        self.data_format, self.dtype = pictures.layout(data_format), dtype or K.floatx()
        self.row_axis, self.col_axis, self.channel_axis = (
            (1, 2, 3) if self.data_format == "channels_last" else (2, 3, 1)
        )
        self._validation_split = validation_split
        self.mean: Any = None
        self.std: Any = None
        self.principal_components: Any = None

    def flow(
        self,
        x: ArrayLike,
        y: ArrayLike | None = None,
        batch_size: int = 32,
        shuffle: bool = True,
        sample_weight: Any = None,
        seed: int | None = None,
        save_to_dir: PathLike | None = None,
        save_prefix: str = "",
        save_format: str = "png",
        subset: str | None = None,
    ) -> iterators.NumpyArrayIterator:
        """Batches from arrays."""
        return iterators.NumpyArrayIterator(**_passed_on(locals()))

    def flow_from_directory(
        self,
        directory: PathLike,
        target_size: Sequence[int] = (256, 256),
        color_mode: str = "rgb",
        classes: Sequence[str] | None = None,
        class_mode: str | None = "categorical",
        batch_size: int = 32,
        shuffle: bool = True,
        seed: int | None = None,
        save_to_dir: PathLike | None = None,
        save_prefix: str = "",
        save_format: str = "png",
        follow_links: bool = False,
        subset: str | None = None,
        interpolation: str = "nearest",
    ) -> iterators.DirectoryIterator:
        """Batches from a folder that has a folder of pictures for each class."""
        return iterators.DirectoryIterator(**_passed_on(locals()))

    def flow_from_dataframe(
        self,
        dataframe: Any,
        directory: PathLike | None = None,
        x_col: str = "filename",
        y_col: Any = "class",
        weight_col: str | None = None,
        target_size: Sequence[int] = (256, 256),
        color_mode: str = "rgb",
        classes: Sequence[str] | None = None,
        class_mode: str | None = "categorical",
        batch_size: int = 32,
        shuffle: bool = True,
        seed: int | None = None,
        save_to_dir: PathLike | None = None,
        save_prefix: str = "",
        save_format: str = "png",
        subset: str | None = None,
        interpolation: str = "nearest",
        validate_filenames: bool = True,
        **kwargs: Any,
    ) -> iterators.DataFrameIterator:
        """Batches from a pandas table of file names and their classes or targets."""
        class_mode = "raw" if class_mode == "other" else class_mode
        if kwargs:
            # TensorFlow takes any keyword here, and programs rely on that.
            warnings.warn(f"flow_from_dataframe has no use for {', '.join(kwargs)}.", stacklevel=2)
        return iterators.DataFrameIterator(**_passed_on(locals()))

    def get_random_transform(self, img_shape: Sequence[int], seed: int | None = None) -> dict[str, Any]:
        """Draws the changes for one picture, for `apply_transform`."""
        if seed is not None:
            np.random.seed(seed)
        drawn: dict[str, Any] = {
            "theta": self.rotation_range and either_way(self.rotation_range),
            "tx": _shift(self.height_shift_range, img_shape[self.row_axis - 1]),
            "ty": _shift(self.width_shift_range, img_shape[self.col_axis - 1]),
            "shear": self.shear_range and either_way(self.shear_range),
        }
        drawn["zx"], drawn["zy"] = transforms.zoom_factors(self.zoom_range)
        return drawn | {
            "flip_horizontal": int(np.random.random() < 0.5 and bool(self.horizontal_flip)),
            "flip_vertical": int(np.random.random() < 0.5 and bool(self.vertical_flip)),
            "channel_shift_intensity": either_way(self.channel_shift_range) if self.channel_shift_range else None,
            "brightness": None if self.brightness_range is None else np.random.uniform(*self.brightness_range),
        }

    def apply_transform(self, x: np.ndarray, transform_parameters: dict[str, Any]) -> np.ndarray:
        """Changes one picture. Whatever the parameters leave out is not done."""
        chosen, (rows, columns, channels) = transform_parameters.get, (self.row_axis, self.col_axis, self.channel_axis)
        how = rows - 1, columns - 1, channels - 1, self.fill_mode, self.cval, self.interpolation_order
        theta, tx, ty, shear, zx, zy = (chosen(name) or usual for name, usual in _AFFINE.items())
        x = transforms.apply_affine_transform(x, theta, tx, ty, shear, zx, zy, *how)
        if (intensity := chosen("channel_shift_intensity")) is not None:
            x = transforms.apply_channel_shift(x, intensity)
        for name, axis in (("flip_horizontal", columns), ("flip_vertical", rows)):
            x = np.flip(x, axis - 1) if chosen(name) else x
        if (brightness := chosen("brightness")) is not None:
            brightened = transforms.apply_brightness_shift(np.moveaxis(x, channels - 1, 2), brightness)
            x = np.moveaxis(brightened, 2, channels - 1)
        return x

    def random_transform(self, x: np.ndarray, seed: int | None = None) -> np.ndarray:
        """Changes one picture at random."""
        return self.apply_transform(x, self.get_random_transform(x.shape, seed))

    def _has(self, wanted: bool, statistic: Any) -> bool:
        if wanted and statistic is None:
            warnings.warn("The generator lacks the statistics that it is to standardize with; call fit.", stacklevel=3)
        return wanted and statistic is not None

    def standardize(self, x: np.ndarray) -> np.ndarray:
        """Preprocesses, rescales and standardizes a picture, in place where it can."""
        x = self.preprocessing_function(x) if self.preprocessing_function else x
        if self.rescale:
            x *= self.rescale
        if self.samplewise_center:
            x -= x.mean()
        if self.samplewise_std_normalization:
            x /= x.std() + 1e-6
        if self._has(self.featurewise_center, self.mean):
            x -= self.mean
        if self._has(self.featurewise_std_normalization, self.std):
            x /= self.std + 1e-6
        if self._has(self.zca_whitening, self.principal_components):
            return (x.reshape(-1, len(self.principal_components)) @ self.principal_components).reshape(x.shape)
        return x

    def fit(self, x: npt.ArrayLike, augment: bool = False, rounds: int = 1, seed: int | None = None) -> None:
        """Learns the mean, the deviation or the whitening from a sample of pictures."""
        sample = np.array(x, self.dtype)
        iterators.check_pictures(sample, self.data_format)
        if seed is not None:
            np.random.seed(seed)
        if self.rescale:
            sample *= self.rescale
        if augment:
            sample = np.array([self.random_transform(each) for _ in range(rounds) for each in sample], self.dtype)
        axes = 0, self.row_axis, self.col_axis
        if self.featurewise_center:
            self.mean = sample.mean(axes, keepdims=True)[0]
            sample -= self.mean
        if self.featurewise_std_normalization:
            self.std = sample.std(axes, keepdims=True)[0]
        if self.zca_whitening:
            rows = sample.reshape(len(sample), -1)
            directions, variances, _ = np.linalg.svd(rows.T @ rows / len(rows), hermitian=True)
            self.principal_components = directions / np.sqrt(variances + self.zca_epsilon) @ directions.T
