"""`tf.strings`. The functions that only build one op come from the generated wrappers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.api.array import creation, shaping
from stillflow.api.renamed import renamed
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor, is_tensor
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

if TYPE_CHECKING:
    from stillflow.api.ragged.tensor import RaggedTensor


def regex_full_match(input: Any, pattern: Any, name: str | None = None) -> Tensor:
    build = raw.StaticRegexFullMatch if isinstance(pattern, str | bytes) else raw.RegexFullMatch
    return build(input, pattern=pattern, name=name)


def regex_replace(
    input: Any, pattern: Any, rewrite: Any, replace_global: bool = True, name: str | None = None
) -> Tensor:
    static = isinstance(pattern, str | bytes) and isinstance(rewrite, str | bytes)
    build = raw.StaticRegexReplace if static else raw.RegexReplace
    return build(input, pattern=pattern, rewrite=rewrite, replace_global=replace_global, name=name)


def string_format(
    template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: str | None = None
) -> Tensor:
    inputs = [inputs] if is_tensor(inputs) else inputs
    if template.count(placeholder) != len(inputs):
        raise ValueError(f"The template has {template.count(placeholder)} placeholders for {len(inputs)} tensors.")
    return raw.StringFormat(inputs, template=template, placeholder=placeholder, summarize=summarize, name=name)


def _wants_rows(result_type: str) -> bool:
    if result_type not in ("SparseTensor", "RaggedTensor"):
        raise ValueError(f"result_type must be 'SparseTensor' or 'RaggedTensor', not {result_type!r}.")
    return result_type == "RaggedTensor"


def string_split(
    source: Any,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> SparseTensor | RaggedTensor:
    wants_rows = _wants_rows(result_type)
    sep = renamed("sep", sep, "delimiter", delimiter)
    with name_scope(name, "StringSplit", [source]):
        sep = convert_to_tensor(" " if sep is None else sep, dtypes.string)
        parts = raw.StringSplit(convert_to_tensor(source, dtypes.string), sep, skip_empty=skip_empty)
        if not wants_rows:
            return SparseTensor(*parts)
        from stillflow.api.ragged.text import rows_of

        return rows_of(*parts)


def split(
    input: Any = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Any = None,
    name: str | None = None,
) -> SparseTensor | RaggedTensor:
    wants_rows = _wants_rows(result_type)
    input = renamed("input", input, "source", source)
    with name_scope(name, "StringSplit", [input]):
        is_ragged = hasattr(input, "row_splits")
        with name_scope("input"):
            input = input if is_ragged else convert_to_tensor(input, dtypes.string, "input")
        if wants_rows or is_ragged or input.shape.rank not in (1, None):
            from stillflow.api.ragged import text

            rows = text.split(input, sep, maxsplit)
            if not wants_rows and isinstance(rows, Tensor):
                raise ValueError("One string has no sparse rows; put it in a list, or use result_type='RaggedTensor'.")
            return rows if wants_rows else rows.to_sparse()
        sep = convert_to_tensor("" if sep is None else sep, dtypes.string)
        return SparseTensor(*raw.StringSplitV2(input, sep, maxsplit=maxsplit))


def reduce_join(
    inputs: Any,
    axis: Any = None,
    keep_dims: bool | None = None,
    separator: str = "",
    name: str | None = None,
    reduction_indices: Any = None,
    keepdims: bool | None = None,
) -> Tensor:
    keepdims = renamed("keepdims", keepdims, "keep_dims", keep_dims)
    axis = renamed("axis", axis, "reduction_indices", reduction_indices)
    with name_scope(None, "ReduceJoin", [inputs, axis]):
        inputs = inputs if hasattr(inputs, "as_input_of") else convert_to_tensor(inputs)
        if axis is None and inputs.shape.rank is None:
            axis = creation.range(shaping.rank(inputs) - 1, -1, -1)
        elif axis is None:
            axis = constant(np.arange(len(inputs.shape))[::-1], dtypes.int32)
        return raw.ReduceJoin(inputs, axis, keep_dims=keepdims, separator=separator, name=name)


def fingerprint(data: Any, method: Any = "farmhash64", name: str | None = None) -> Tensor:
    return raw.Fingerprint(data, method, name=name)


def length(input: Any, name: str | None = None, unit: str = "BYTE") -> Tensor:
    return raw.StringLength(input, unit=unit, name=name)


def substr(input: Any, pos: Any, len: Any, name: str | None = None, unit: str = "BYTE") -> Tensor:
    return raw.Substr(input, pos, len, unit=unit, name=name)


def to_number(
    string_tensor: Any = None, out_type: Any = dtypes.float32, name: str | None = None, input: Any = None
) -> Tensor:
    return raw.StringToNumber(renamed("input", input, "string_tensor", string_tensor), out_type=out_type, name=name)


def to_hash_bucket(
    string_tensor: Any = None, num_buckets: int | None = None, name: str | None = None, input: Any = None
) -> Tensor:
    input = renamed("input", input, "string_tensor", string_tensor)
    return raw.StringToHashBucket(input, num_buckets=num_buckets, name=name)
