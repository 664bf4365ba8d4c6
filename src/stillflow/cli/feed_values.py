"""Turns what follows `--feed NAME=` into an array for the tensor."""

from __future__ import annotations

import ast
import math
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stillflow.cli import example_rows, pictures
from stillflow.cli.csv_tables import read_table
from stillflow.cli.model_commands import note
from stillflow.cli.numpy_files import arrays_in
from stillflow.cli.pictures import RangeOption
from stillflow.core import dtypes, shapes
from stillflow.core.tensor import Tensor
from stillflow.core.values import byte_strings
from stillflow.explore.listing import counted
from stillflow.models.example_features import features_of
from stillflow.models.loading import described

_TABLES = (".csv", ".tsv")
_FILE_SUFFIXES = (*pictures.SUFFIXES, *example_rows.SUFFIXES, ".npy", ".npz", ".wav")
_WORDS = {"true": True, "false": False, "nan": math.nan, "inf": math.inf, "infinity": math.inf}


class Source(NamedTuple):
    text: str
    loaded: np.ndarray | None = None


class _Words(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_WORDS[node.id.lower()]) if node.id.lower() in _WORDS else node


def _literal(text: str, is_text: bool) -> Any:
    if text.lower().endswith(_FILE_SUFFIXES) and not (is_text and " " in text):
        raise ValueError("there is no such file")
    if is_text and not re.fullmatch(r"""(?s)\[.*\]|b?".*"|b?'.*'""", text):
        return os.fsencode(text)
    try:
        return ast.literal_eval(_Words().visit(ast.parse(text.strip(), mode="eval")))
    except (SyntaxError, ValueError, RecursionError):
        raise ValueError("it is neither a file nor a literal such as 0.5, true or [[1, 2], [3, 4]]") from None


def _table(path: str, tensor: Tensor, is_text: bool) -> np.ndarray:
    rows, headings, has_index = read_table(path, not is_text)
    if headings:
        skipped = f"{counted(headings, 'row')} of headings" + " and the column of row numbers" * has_index
        note(f"Skipped {skipped} in {path}. Columns are fed in order, not by name.")
    table, shape = np.array(rows, object if is_text else None), tensor.extents
    if shape is None or shapes.compatible(table.shape, shape):
        return table
    if len(shape) < 2:
        return table.reshape(-1 if shape else ()) if (1 in table.shape if shape else table.size == 1) else table
    # A row holds one example, flattened.
    example: Any = shape[1:]
    return table.reshape(-1, *example) if shapes.is_static(example) and math.prod(example) == table.shape[1] else table


def _read(source: str, tensor: Tensor, image_range: RangeOption) -> Any:
    is_text, suffix = tensor.dtype.base_dtype is dtypes.string, os.path.splitext(source)[1].lower()
    if os.path.isdir(source) and not is_text:
        raise ValueError("it is a folder; repeat --feed for each file")
    if not os.path.exists(source) or os.path.isdir(source):
        return _literal(source, is_text)
    if suffix in (".npy", ".npz"):
        arrays = arrays_in(source)
        if len(arrays) != 1:
            raise ValueError(f"it holds the arrays {list(arrays)}; without NAME=, each feeds the tensor of its name")
        return next(iter(arrays.values()))
    if suffix in example_rows.SUFFIXES and (features := features_of(tensor)):
        examples = example_rows.examples_in(source, features)
        return examples[0] if tensor.extents == () and len(examples) == 1 else examples
    if is_text and suffix not in _TABLES:
        return Path(source).read_bytes()
    return (
        pictures.image_for(source, tensor, image_range)
        if suffix in pictures.SUFFIXES
        else _table(source, tensor, is_text)
    )


def _converted(value: Any, tensor: Tensor) -> np.ndarray:
    if tensor.dtype.base_dtype is dtypes.string:
        return byte_strings(value)
    array, dtype = np.asarray(value), tensor.dtype.numpy
    if array.dtype.kind not in "biuf" + "c" * (dtype.kind == "c"):
        raise ValueError(f"it holds {'text' if array.dtype.kind in 'SU' else array.dtype} and not real numbers")
    with np.errstate(all="ignore"):
        converted = array.astype(dtype, copy=False)
    if dtype.kind in "biu" and (changed := converted != array).any():
        raise ValueError(f"{array[changed].flat[0]} is no {dtype} value")
    return converted


def _fitted(value: Any, tensor: Tensor, shape: shapes.Shape, is_example: bool = False) -> np.ndarray:
    """The value in the tensor's type, as a batch of one if it is a single example."""
    array = _converted(value, tensor)
    if shapes.compatible(array.shape, shape) and not (is_example and shape is None):
        return array
    if shapes.compatible((1, *array.shape), shape):
        return array[None]
    raise ValueError(f"its shape is {array.shape}")


def value_of(sources: list[Source], tensor: Tensor, image_range: RangeOption, batched: bool) -> np.ndarray:
    """Several sources are joined into one batch. If the run is `batched`, it may be longer than the tensor's."""
    shape, parts = tensor.extents, []
    if shape and (batched or len(sources) > 1):
        shape = (None, *shape[1:])
    for source, loaded in sources:
        try:
            value = _read(source, tensor, image_range) if loaded is None else loaded
            is_image = source.lower().endswith(pictures.SUFFIXES) and isinstance(value, np.ndarray)
            parts.append(_fitted(value, tensor, shape, is_image))
        except (ValueError, TypeError, OSError) as error:
            shown = source if len(source) < 200 else source[:40] + "..."
            raise ValueError(f"Cannot feed {shown} to {described(tensor)}: {str(error).rstrip('.')}.") from None
    if len({part.shape[1:] for part in parts}) > 1:
        raise ValueError(f"The values for {tensor.name} make no batch: their shapes are {[p.shape for p in parts]}.")
    return parts[0] if len(parts) == 1 else np.concatenate([np.atleast_1d(part) for part in parts])
