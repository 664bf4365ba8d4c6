"""Datasets of the rows that a query gives."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from stillflow.api.data import nesting
from stillflow.api.data.dataset import Dataset
from stillflow.core import dtypes
from stillflow.core.attrs import to_bytes
from stillflow.core.dtypes import DType
from stillflow.core.kinds import Nest, TensorLike


def _cell(database: sqlite3.Connection, value: Any, dtype: DType) -> Any:
    """A value in the type asked for, by SQLite's own rules of conversion. NULL is zero or empty."""
    wanted, kind = (
        (bytes, "BLOB") if dtype is dtypes.string else (float, "REAL") if dtype.is_floating else (int, "INTEGER")
    )
    if type(value) is not wanted:
        value = database.execute(f"SELECT CAST(? AS {kind})", [value]).fetchone()[0] or wanted()
    return value if wanted is bytes else np.array(value).astype(dtype.numpy)


def _rows(types: Sequence[DType], driver: bytes, source: bytes, query: bytes) -> Iterator[list[Any]]:
    if driver != b"sqlite":
        raise ValueError(f"The only driver is 'sqlite', not {driver!r}.")
    address = Path(os.fsdecode(source)).absolute().as_uri() + "?mode=ro"
    with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
        database.text_factory = to_bytes
        rows = database.execute(query.decode())
        if len(rows.description or ()) != len(types):
            raise ValueError(f"The query gives {len(rows.description or ())} columns for {len(types)} output_types.")
        for row in rows:
            yield [_cell(database, value, dtype) for value, dtype in zip(row, types)]


class SqlDataset(Dataset):
    """The rows of a query to an SQLite file, which is opened for reading only."""

    def __init__(
        self, driver_name: TensorLike, data_source_name: TensorLike, query: TensorLike, output_types: Nest
    ) -> None:
        types = [dtypes.as_dtype(each) for each in nesting.flatten(output_types)]
        rows = Dataset.from_generator(
            lambda *given: (nesting.pack_sequence_as(output_types, row) for row in _rows(types, *given)),
            output_types,
            nesting.map_structure(lambda _: [], output_types),
            args=(driver_name, data_source_name, query),
        )
        vars(self).update(vars(rows))
