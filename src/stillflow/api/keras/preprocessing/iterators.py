"""Endless batches of augmented pictures, from an array, a folder or a table."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterator as Stream
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from stillflow.api.keras import backend as K
from stillflow.api.keras.preprocessing import pictures
from stillflow.api.keras.preprocessing.pictures import one_of
from stillflow.api.public import tf
from stillflow.core.kinds import PathLike

_CLASS_MODES = ("categorical", "binary", "sparse")


class Iterator(tf.keras.utils.Sequence):
    """Batches of `n` samples, by index or one after another without end. Subclasses make a batch from indices."""

    white_list_formats = pictures.ENDINGS

    def __init__(self, n: int, batch_size: int, shuffle: bool, seed: int | None) -> None:
        self.n, self.batch_size, self.shuffle, self.seed = n, batch_size, shuffle, seed
        self.batch_index = self.total_batches_seen = 0
        self.index_array: Any = None
        self.lock, self.index_generator = threading.Lock(), self._flow_index()

    def __len__(self) -> int:
        return -(-self.n // self.batch_size)

    def _set_index_array(self) -> None:
        self.index_array = np.random.permutation(self.n) if self.shuffle else np.arange(self.n)

    def _indices(self, batch: int, reorders: bool) -> np.ndarray:
        if self.seed is not None:
            np.random.seed(self.seed + self.total_batches_seen)
        self.total_batches_seen += 1
        if reorders:
            self._set_index_array()
        return self.index_array[batch * self.batch_size : (batch + 1) * self.batch_size]

    def _flow_index(self) -> Stream[np.ndarray]:
        self.reset()
        while True:
            batch, self.batch_index = self.batch_index, (self.batch_index + 1) % max(len(self), 1)
            yield self._indices(batch, reorders=batch == 0)

    def __getitem__(self, idx: int) -> Any:
        if idx >= len(self):
            raise ValueError(f"There is no batch {idx}, since there are {len(self)}.")
        return self._get_batches_of_transformed_samples(self._indices(idx, reorders=self.index_array is None))

    def next(self) -> Any:
        """The next batch. After the last, a new pass begins."""
        with self.lock:
            indices = next(self.index_generator)
        return self._get_batches_of_transformed_samples(indices)

    def __next__(self) -> Any:
        return self.next()

    def __iter__(self) -> Iterator:
        return self

    def on_epoch_end(self) -> None:
        """Shuffles anew, if it shuffles."""
        self._set_index_array()

    def reset(self) -> None:
        """Makes the next batch the first of a pass."""
        self.batch_index = 0

    def _get_batches_of_transformed_samples(self, index_array: np.ndarray) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _get_batches_of_transformed_samples.")


class _Augmenting(Iterator):
    image_shape: tuple[int, ...]

    def _set_up(self, given: dict[str, Any]) -> None:
        self.image_data_generator, self.save_to_dir = given["image_data_generator"], given["save_to_dir"]
        self.save_prefix, self.save_format = given["save_prefix"], given["save_format"]
        self.data_format, self.dtype = pictures.layout(given["data_format"]), given["dtype"] or K.floatx()
        self.subset = one_of("subset", given["subset"], ("training", "validation", None))

    def _share(self, count: int) -> slice:
        """The first samples are for validation."""
        cut = int(count * self.image_data_generator._validation_split) if self.subset else 0
        return slice(cut) if self.subset == "validation" else slice(cut, None)

    def _picture(self, index: int) -> np.ndarray:
        raise NotImplementedError

    def _pictures(self, indices: np.ndarray, name_range: int) -> np.ndarray:
        batch, generator = np.empty((len(indices), *self.image_shape), self.dtype), self.image_data_generator
        for row, index in enumerate(indices):
            x = self._picture(index)
            if generator:
                x = generator.standardize(generator.apply_transform(x, generator.get_random_transform(x.shape)))
            batch[row] = x
        for x, index in zip(batch, indices) if self.save_to_dir else ():
            name = f"{self.save_prefix}_{index}_{np.random.randint(name_range)}.{self.save_format}"
            pictures.save_img(os.path.join(self.save_to_dir, name), x, self.data_format)
        return batch


def check_pictures(x: np.ndarray, data_format: str) -> None:
    """Refuses an array that is no batch of pictures, and warns if its channels seem to be elsewhere."""
    if x.ndim != 4:
        raise ValueError(f"A batch of pictures has 4 axes, one of them for channels, but this has the shape {x.shape}.")
    if (channels := x.shape[3 if data_format == "channels_last" else 1]) not in (1, 3, 4):
        warnings.warn(f"With {data_format}, pictures of the shape {x.shape} have {channels} channels.", stacklevel=3)


class NumpyArrayIterator(_Augmenting):
    """Batches from an array of pictures. `x` may be a pair of that and further arrays, which are left as they are."""

    def __init__(
        self,
        x: Any,
        y: Any,
        image_data_generator: Any,
        batch_size: int = 32,
        shuffle: bool = False,
        sample_weight: Any = None,
        seed: int | None = None,
        data_format: str | None = None,
        save_to_dir: PathLike | None = None,
        save_prefix: str = "",
        save_format: str = "png",
        subset: str | None = None,
        dtype: npt.DTypeLike | None = None,
    ) -> None:
        self._set_up(locals())
        x, others = (x[0], x[1] if isinstance(x[1], list) else [x[1]]) if isinstance(x, tuple | list) else (x, [])
        arrays = [None if each is None else np.asarray(each) for each in (y, sample_weight, *others)]
        if {len(each) for each in arrays if each is not None} - {len(x)}:
            lengths = [len(each) for each in arrays if each is not None]
            raise ValueError(f"There are {len(x)} pictures, but their labels, weights or inputs number {lengths}.")
        share = self._share(len(x))
        self.x = np.asarray(x[share], self.dtype)
        self.y, self.sample_weight, *self.x_misc = (None if each is None else each[share] for each in arrays)
        if subset and y is not None:
            rest = np.delete(np.asarray(y), share, 0)
            if not np.array_equal(np.unique(rest), np.unique(np.asarray(y)[share])):
                raise ValueError("The training and the validation part have different labels; shuffle the arrays.")
        check_pictures(self.x, self.data_format)
        self.image_shape = self.x.shape[1:]
        super().__init__(len(self.x), batch_size, shuffle, seed)

    def _picture(self, index: int) -> np.ndarray:
        return self.x[index].astype(self.dtype)

    def _get_batches_of_transformed_samples(self, index_array: np.ndarray) -> Any:
        inputs: Any = self._pictures(index_array, 10**4)
        if self.x_misc:
            inputs = [inputs, *(each[index_array] for each in self.x_misc if each is not None)]
        rest = [each[index_array] for each in (self.y, self.sample_weight) if each is not None]
        return inputs if self.y is None else (inputs, *rest)


class _FromFiles(_Augmenting):
    filenames: list[str]
    filepaths: list[str]
    class_indices: dict[str, int]
    classes: Any
    sample_weight: Any = None

    def _set_up(self, given: dict[str, Any]) -> None:
        super()._set_up(given)
        self.directory, self.interpolation = given["directory"] or "", given["interpolation"]
        self.color_mode = one_of("color_mode", given["color_mode"], pictures.COLOR_MODES)
        self.target_size, channels = tuple(given["target_size"]), pictures.COLOR_MODES[self.color_mode][0]
        is_last = self.data_format == "channels_last"
        self.image_shape = (*self.target_size, channels) if is_last else (channels, *self.target_size)
        self.class_mode = given["class_mode"]

    def _list(self, filenames: list[str]) -> int:
        self.filenames, self.samples = filenames, len(filenames)
        self.filepaths = [os.path.join(self.directory, name) for name in filenames]
        return self.samples

    @property
    def labels(self) -> Any:
        """Each picture's class, or its raw targets."""
        return self.classes

    def _picture(self, index: int) -> np.ndarray:
        image = pictures.load_img(self.filepaths[index], False, self.color_mode, self.target_size, self.interpolation)
        return pictures.img_to_array(image, self.data_format, np.float32)

    def _targets(self, indices: np.ndarray) -> Any:
        if self.class_mode == "raw":
            return self.labels[indices]
        if self.class_mode == "multi_output":
            return [column[indices] for column in self.labels]
        if self.class_mode != "categorical":
            return np.array([self.classes[index] for index in indices], self.dtype)
        marks = np.zeros((len(indices), len(self.class_indices)), self.dtype)
        for row, index in zip(marks, indices):
            row[self.classes[index]] = 1
        return marks

    def _get_batches_of_transformed_samples(self, index_array: np.ndarray) -> Any:
        batch = self._pictures(index_array, 10**7)
        if self.class_mode is None:
            return batch
        pair = batch, batch.copy() if self.class_mode == "input" else self._targets(index_array)
        return pair if self.sample_weight is None else (*pair, self.sample_weight[index_array])


class DirectoryIterator(_FromFiles):
    """Batches from a folder that has a folder of pictures for each class."""

    def __init__(
        self,
        directory: PathLike,
        image_data_generator: Any,
        target_size: Sequence[int] = (256, 256),
        color_mode: str = "rgb",
        classes: Sequence[str] | None = None,
        class_mode: str | None = "categorical",
        batch_size: int = 32,
        shuffle: bool = True,
        seed: int | None = None,
        data_format: str | None = None,
        save_to_dir: PathLike | None = None,
        save_prefix: str = "",
        save_format: str = "png",
        follow_links: bool = False,
        subset: str | None = None,
        interpolation: str = "nearest",
        dtype: npt.DTypeLike | None = None,
    ) -> None:
        self._set_up(locals())
        one_of("class_mode", class_mode, (*_CLASS_MODES, "input", None))
        names = classes or sorted(entry.name for entry in os.scandir(directory) if entry.is_dir())
        self.class_indices, self.num_classes = {name: index for index, name in enumerate(names)}, len(names)
        found = []
        for name in names:
            folder = os.path.join(directory, name)
            paths = pictures.pictures_under(folder, follow_links, self.white_list_formats)
            found.append([os.path.join(name, os.path.relpath(path, folder)) for path in paths[self._share(len(paths))]])
        self.classes = np.repeat(np.arange(len(names), dtype=np.int32), [len(each) for each in found])
        super().__init__(self._list([path for each in found for path in each]), batch_size, shuffle, seed)
        print(f"Found {self.samples} images belonging to {self.num_classes} classes.")


def _class_names(label: Any) -> Sequence[str]:
    return label if isinstance(label, list | tuple) else [label]


class DataFrameIterator(_FromFiles):
    """Batches from a pandas table with a column of file names, and columns of classes or targets."""

    def __init__(
        self,
        dataframe: Any,
        directory: Any = None,
        image_data_generator: Any = None,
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
        data_format: str | None = None,
        save_to_dir: Any = None,
        save_prefix: str = "",
        save_format: str = "png",
        subset: str | None = None,
        interpolation: str = "nearest",
        dtype: npt.DTypeLike | None = None,
        validate_filenames: bool = True,
    ) -> None:
        self._set_up(locals())
        one_of("class_mode", class_mode, (*_CLASS_MODES, "input", "raw", "multi_output", None))
        self._check_columns(dataframe, x_col, y_col, weight_col, classes)
        table = self._with_files(dataframe, x_col) if validate_filenames else dataframe
        if class_mode in _CLASS_MODES:
            names = set(classes or (name for label in table[y_col] for name in _class_names(label)))
            self.class_indices = {name: index for index, name in enumerate(sorted(names))}
            table = table[np.array([not names.isdisjoint(_class_names(label)) for label in table[y_col]], bool)]
        table = table.iloc[self._share(len(table))]
        self._raw = None
        if class_mode in _CLASS_MODES:
            self.classes = list(map(self._class_of, table[y_col]))
        elif class_mode == "raw":
            self._raw = np.asarray(table[y_col])
        elif class_mode == "multi_output":
            self._raw = [np.array(table[column].tolist()) for column in y_col]  # type: ignore[assignment]
        self.sample_weight = np.asarray(table[weight_col]) if weight_col else None
        super().__init__(self._list(table[x_col].tolist()), batch_size, shuffle, seed)
        belonging = f" belonging to {len(self.class_indices)} classes" if class_mode in _CLASS_MODES else ""
        print(f"Found {self.samples} {'' if validate_filenames else 'non-'}validated image filenames{belonging}.")

    def _check_columns(self, table: Any, x_col: str, y_col: Any, weight_col: str | None, classes: Any) -> None:
        if self.class_mode == "multi_output" and not isinstance(y_col, list):
            raise TypeError(f'With class_mode="multi_output", y_col is a list of columns, not {y_col!r}.')
        kinds: dict[str, Any] = {x_col: str}
        if self.class_mode in _CLASS_MODES:
            kinds[y_col] = str | list | tuple if self.class_mode == "categorical" else str
        elif classes:
            warnings.warn(f"classes has no effect with class_mode={self.class_mode!r}.", stacklevel=3)
        for column, kind in kinds.items():
            if not all(isinstance(each, kind) for each in table[column]):
                raise TypeError(f"The column {column!r} must hold strings; convert it with astype(str).")
        if self.class_mode == "binary" and (count := len(set(classes or table[y_col]))) != 2:
            raise ValueError(f'class_mode="binary" needs 2 classes, but there are {count}.')
        if weight_col and table[weight_col].dtype.kind not in "iuf":
            raise TypeError(f"The column {weight_col!r} must hold numbers.")

    def _with_files(self, table: Any, x_col: str) -> Any:
        paths = (os.path.join(self.directory, name) for name in table[x_col])
        found = [path.lower().endswith(self.white_list_formats) and os.path.isfile(path) for path in paths]
        if not all(found):
            warnings.warn(
                f"{found.count(False)} names in {x_col!r} are no picture files, and are left out.", stacklevel=3
            )
        return table[np.array(found, bool)]

    def _class_of(self, label: Any) -> int | list[int]:
        found = [self.class_indices[name] for name in _class_names(label) if name in self.class_indices]
        return found[0] if isinstance(label, str) else found

    @property
    def labels(self) -> Any:
        """Each picture's class, or its raw targets."""
        return self.classes if self._raw is None else self._raw
