"""What h5py 2 did, for old code alone."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any

import numpy as np

from stillflow.compat.removed.old_code import is_called_by_old_code

_INTERMEDIARIES = ("h5py", "collections", "_collections_abc")

value_property = property(lambda dataset: dataset[()])


def appending(file_class: type) -> Callable[..., Any]:
    """With no mode, a file was opened for writing if it could be, and made if it was not there."""

    def open_file(name: Any, mode: str | None = None, *args: Any, **kwargs: Any) -> Any:
        if mode is None and isinstance(name, str | bytes | os.PathLike):
            mode = "a" if os.access(name, os.W_OK) or not os.path.exists(name) else "r"
        return file_class(name, mode or "r", *args, **kwargs)

    return open_file


def read_strings_as_written(h5py: ModuleType) -> None:
    """Strings are read as `bytes` or `str`, as they were written. A list of `bytes` is stored with a fixed width."""

    def as_written(value: Any, dtype: np.dtype) -> Any:
        kind = h5py.check_string_dtype(dtype)
        if kind is None or kind.length is not None:
            return value

        def convert(text: str | bytes) -> str | bytes:
            data = text.encode("utf-8", "surrogateescape") if isinstance(text, str) else text
            return data if kind.encoding == "ascii" else data.decode("utf-8", "surrogateescape")

        if isinstance(value, np.ndarray):
            return np.array([convert(each) for each in value.flat], dtype).reshape(value.shape)
        return convert(value)

    def patch(owner: Any, dtype_of: Callable[[Any, Any], np.dtype]) -> None:
        read = owner.__getitem__

        @wraps(read)
        def __getitem__(self: Any, key: Any, **kwargs: Any) -> Any:
            value = read(self, key, **kwargs)
            is_text = type(value) in (str, bytes) or (isinstance(value, np.ndarray) and value.dtype == object)
            if is_text and not kwargs and is_called_by_old_code(_INTERMEDIARIES):
                return as_written(value, dtype_of(self, key))
            return value

        owner.__getitem__ = __getitem__

    write = h5py.AttributeManager.create

    @wraps(write)
    def create(self: Any, name: str, data: Any, shape: Any = None, dtype: Any = None) -> None:
        is_bytes = isinstance(data, list | tuple) and data and all(type(each) is bytes for each in data)
        fixed = is_bytes and dtype is None and is_called_by_old_code(_INTERMEDIARIES)
        write(self, name, np.array(data) if fixed else data, shape, dtype)

    h5py.AttributeManager.create = create
    patch(h5py.AttributeManager, lambda attributes, name: attributes.get_id(name).dtype)
    patch(h5py.Dataset, lambda dataset, key: dataset.dtype)
