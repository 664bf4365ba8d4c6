"""`tf.strings`. The functions that only build one op come from the generated wrappers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.api.array import creation, shaping
from stillflow.api.renamed import renamed
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor, is_tensor
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import AxesLike, DTypeLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

if TYPE_CHECKING:
    from stillflow.api.ragged.tensor import RaggedTensor


def regex_full_match(input: TensorLike, pattern: TensorLike, name: str | None = None) -> Tensor:
    """Whether each whole string matches `pattern`, which is in RE2's syntax."""
    build = raw.StaticRegexFullMatch if isinstance(pattern, str | bytes) else raw.RegexFullMatch
    return build(input, pattern=pattern, name=name)


def regex_replace(
    input: TensorLike, pattern: TensorLike, rewrite: TensorLike, replace_global: bool = True, name: str | None = None
) -> Tensor:
    """Replaces every match of an RE2 `pattern` in each string, or only the first. `rewrite` can refer to groups."""
    static = isinstance(pattern, str | bytes) and isinstance(rewrite, str | bytes)
    build = raw.StaticRegexReplace if static else raw.RegexReplace
    return build(input, pattern=pattern, rewrite=rewrite, replace_global=replace_global, name=name)


def string_format(
    template: str,
    inputs: Tensor | Sequence[TensorLike],
    placeholder: str = "{}",
    summarize: int = 3,
    name: str | None = None,
) -> Tensor:
    """A scalar string: `template` with each `placeholder` replaced by a tensor, printed.

    Only the first and the last `summarize` entries of each axis are shown; -1 shows all.
    """
    inputs = [inputs] if is_tensor(inputs) else inputs
    if template.count(placeholder) != len(inputs):
        raise ValueError(f"The template has {template.count(placeholder)} placeholders for {len(inputs)} tensors.")
    return raw.StringFormat(inputs, template=template, placeholder=placeholder, summarize=summarize, name=name)


def _wants_rows(result_type: str) -> bool:
    if result_type not in ("SparseTensor", "RaggedTensor"):
        raise ValueError(f"result_type must be 'SparseTensor' or 'RaggedTensor', not {result_type!r}.")
    return result_type == "RaggedTensor"


def string_split(
    source: TensorLike,
    sep: TensorLike | None = None,
    skip_empty: bool = True,
    delimiter: TensorLike | None = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> SparseTensor | RaggedTensor:
    """Cuts a vector of strings at every byte that is in `sep`, by default a space, into sparse or ragged rows.

    An empty `sep` gives single bytes. `strings.split` takes a separator of several bytes.
    """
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
    input: TensorLike | RaggedTensor | None = None,
    sep: TensorLike | None = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: TensorLike | RaggedTensor | None = None,
    name: str | None = None,
) -> SparseTensor | RaggedTensor:
    """Cuts each string as Python's `str.split` does: at the whole of `sep`, or by default at runs of white space."""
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
    inputs: TensorLike,
    axis: AxesLike | None = None,
    keep_dims: bool | None = None,
    separator: str = "",
    name: str | None = None,
    reduction_indices: AxesLike | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    """Joins the strings along `axis`, or all of them, with `separator` between them."""
    keepdims = renamed("keepdims", keepdims, "keep_dims", keep_dims)
    axis = renamed("axis", axis, "reduction_indices", reduction_indices)
    with name_scope(None, "ReduceJoin", [inputs, axis]):
        texts: Any = inputs if hasattr(inputs, "as_input_of") else convert_to_tensor(inputs)
        if axis is None and texts.shape.rank is None:
            axis = creation.range(shaping.rank(texts) - 1, -1, -1)
        elif axis is None:
            axis = constant(np.arange(len(texts.shape))[::-1], dtypes.int32)
        return raw.ReduceJoin(texts, axis, keep_dims=keepdims, separator=separator, name=name)


def fingerprint(data: TensorLike, method: TensorLike = "farmhash64", name: str | None = None) -> Tensor:
    """A stable 64-bit hash of each row along the first axis, as uint8 [rows, 8]. It is not cryptographic."""
    return raw.Fingerprint(data, method, name=name)


def length(input: TensorLike, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """Each string's length as int32, in bytes, or in characters with `unit="UTF8_CHAR"`."""
    return raw.StringLength(input, unit=unit, name=name)


def substr(input: TensorLike, pos: TensorLike, len: TensorLike, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """Up to `len` bytes of each string, or characters by `unit`, from `pos`; a negative one counts from the end."""
    return raw.Substr(input, pos, len, unit=unit, name=name)


def to_number(
    string_tensor: TensorLike | None = None,
    out_type: DTypeLike = dtypes.float32,
    name: str | None = None,
    input: TensorLike | None = None,
) -> Tensor:
    """Parses each string as an `out_type`. One that is no such number fails the run."""
    return raw.StringToNumber(renamed("input", input, "string_tensor", string_tensor), out_type=out_type, name=name)


def to_hash_bucket(
    string_tensor: TensorLike | None = None,
    num_buckets: int | None = None,
    name: str | None = None,
    input: TensorLike | None = None,
) -> Tensor:
    """Each string's hash modulo `num_buckets`, as int64. The buckets differ from those of `to_hash_bucket_fast`."""
    input = renamed("input", input, "string_tensor", string_tensor)
    return raw.StringToHashBucket(input, num_buckets=num_buckets, name=name)
