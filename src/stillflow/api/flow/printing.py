"""`tf.Print` and `tf.print`."""

from __future__ import annotations

import logging
import os
import pprint
import sys
from collections.abc import Sequence
from typing import Any

from stillflow.core import dtypes, nest
from stillflow.core.composites import SparseTensor, is_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

_LOG_STREAMS = {
    **dict.fromkeys((logging.INFO, "info"), "log(info)"),
    **dict.fromkeys((logging.WARNING, "warn", "warning"), "log(warning)"),
    **dict.fromkeys((logging.ERROR, "error"), "log(error)"),
}


def Print(
    input_: TensorLike,
    data: Sequence[TensorLike],
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Tensor:
    """A copy of `input_` that writes `message` and `data` to standard error when it is computed.

    It shows `summarize` elements of each tensor, and only the `first_n` times.
    """
    return raw.Print(input_, data, message=message, first_n=first_n, summarize=summarize, name=name)


def _stream_name(stream: Any) -> str:
    if stream is sys.stdout or stream is sys.stderr:
        return "stdout" if stream is sys.stdout else "stderr"
    if isinstance(stream, str) and stream.startswith("file://"):
        return stream
    found = None if isinstance(stream, str) else _LOG_STREAMS.get(getattr(stream, "__name__", stream))
    if found is None:
        raise ValueError(f"output_stream must be sys.stdout, sys.stderr, a logging level or 'file://PATH': {stream!r}")
    return found


def _formatted(inputs: tuple[Any, ...], sep: str, summarize: int, name: str | None) -> Tensor:
    plain = repr([leaf for leaf in nest.flatten(inputs) if not is_tensor(leaf)]) + sep
    marker = "{}"
    while marker in plain:
        marker = f"{{{marker}}}"
    tensors: list[Any] = []

    def marked(leaf: Any) -> Any:
        if isinstance(leaf, SparseTensor):
            tensors.extend([leaf.indices, leaf.values, leaf.dense_shape])
            return f"SparseTensor(indices={marker}, values={marker}, shape={marker})"
        tensors.extend([leaf] if is_tensor(leaf) else [])
        return marker if is_tensor(leaf) else leaf

    texts = [each if isinstance(each, str) else pprint.pformat(nest.map_structure(marked, each)) for each in inputs]
    template = sep.join(texts).replace(f"'{marker}'", marker)
    return raw.StringFormat(tensors, template=template, placeholder=marker, summarize=summarize, name=name)


def print_v2(*inputs: Any, **kwargs: Any) -> Operation:
    """An op that prints tensors and Python values when it runs.

    The keywords are `output_stream` (standard error), `summarize` (3 elements at each end of an axis, or -1 for all),
    `sep`, `end` and `name`.
    """
    defaults = {"output_stream": sys.stderr, "name": None, "summarize": 3, "sep": " ", "end": os.linesep}
    if unknown := kwargs.keys() - defaults.keys():
        raise ValueError(f"Unrecognized keyword arguments for tf.print: {', '.join(sorted(unknown))}")
    options: dict[str, Any] = defaults | kwargs
    stream, name = _stream_name(options["output_stream"]), options["name"]
    text = inputs[0] if len(inputs) == 1 else None
    if not (isinstance(text, Tensor) and text.extents == () and text.dtype is dtypes.string):
        text = _formatted(inputs, options["sep"], options["summarize"], name and f"{name}_format")
    return raw.PrintV2(text, output_stream=stream, end=options["end"], name=name)
