"""Assertions and printing."""

from __future__ import annotations

import itertools
import sys
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors, roles
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.tensor import Tensor
from stillflow.ops.context import Context
from stillflow.ops.shape_rules import same_shape


def _is_computed(value: Array) -> bool:
    """False for a value that a compiling engine is only tracing."""
    return isinstance(value, np.ndarray | np.generic)


def _item_text(item: Any) -> str:
    if isinstance(item, bytes):
        return item.decode("utf-8", "backslashreplace")
    return str(int(item)) if isinstance(item, np.bool_) else str(item).removesuffix(".0")


def _first_items(value: Array, limit: int) -> str:
    """The first `limit` items, in brackets by row."""
    if not _is_computed(value):
        return "[a value of the compiled step; STILLFLOW_ENGINE=numpy shows it]"
    shown = value.size if limit < 0 else min(limit, value.size)
    row_sizes = list(itertools.accumulate(value.shape[:0:-1], lambda a, b: a * b))
    text = []
    for index, item in enumerate(value.flat[:shown]):
        starts = sum(index % size == 0 for size in row_sizes)
        text += ["]" * starts or " " if index else "", "[" * starts, _item_text(item)]
    if shown and row_sizes:
        text += ["..." * bool(shown % row_sizes[0]), "]" * len(row_sizes)]
    return f"[{''.join(text)}{'...' * (shown < value.size)}]"


@op("Assert", "condition: bool, data: *T ->", stateful=True, role=roles.ASSERTION, differentiable=False)
def assertion(xp: Arrays, condition: Array, data: list[Array], *, summarize: int = 3) -> None:
    if condition.size != 1:
        raise errors.invalid(f"The condition must be a scalar, not of shape {condition.shape}; use tf.reduce_all.")
    if not (_is_computed(condition) and condition):
        xp.check(condition, "assertion failed: " + " ".join(_first_items(each, summarize) for each in data))


@op("Print", "input: T, data: *U -> output: T", shape=same_shape, host=True, stateful=True)
def print_values(
    xp: Arrays,
    input: Array,
    data: list[Array],
    *,
    ctx: Context,
    message: str = "",
    first_n: int = -1,
    summarize: int = 3,
) -> Array:
    if first_n < 0 or next(ctx.state(itertools.count)) < first_n:
        print(message + "".join(_first_items(each, summarize) for each in data), file=sys.stderr)
    return input


@print_values.gradient
def _(op: Operation, grad: Tensor) -> list[Tensor | None]:
    return [grad] + [None] * (len(op.inputs) - 1)


@op("PrintV2", "input: string ->", host=True, stateful=True, differentiable=False)
def print_text(xp: Arrays, input: Array, *, ctx: Context, output_stream: str = "stderr", end: str = "\n") -> None:
    text = _item_text(input.item()) + end
    if output_stream.startswith("file://"):
        with open(output_stream.removeprefix("file://"), "a", encoding="utf-8", newline="") as file:
            file.write(text)
    elif output_stream in ("stdout", "stderr", "log(info)", "log(warning)", "log(error)"):
        print(text, end="", file=sys.stdout if output_stream == "stdout" else sys.stderr, flush=True)
    else:
        raise errors.invalid(f"Unknown output stream {output_stream!r}: use stdout, stderr or file://PATH.")


def _exact_text(item: Any) -> str:
    """A string as a C literal. A float has few digits if they give it back, and else as many as always do."""
    if isinstance(item, bytes):
        from google.protobuf.text_encoding import CEscape

        return f'"{CEscape(item, as_utf8=False)}"'
    if not isinstance(item, np.floating):
        return _item_text(item)
    kind, few, enough = (np.float64, 15, 17) if item.dtype == np.float64 else (np.float32, 6, 9)
    short = f"{float(item):.{few}g}"
    return short if kind(short) == item else f"{float(item):.{enough}g}"


def _ends(value: Array, count: int, depth: int = 0) -> str:
    """The first and last `count` entries of each axis, laid out as NumPy does."""
    if value.ndim == 0:
        return _exact_text(value[()])
    length = len(value)
    shown = range(length) if count < 0 or length <= 2 * count else [*range(count), None, *range(length - count, length)]
    gap = "\n" * (value.ndim - 1) + " " * (depth + 1) if value.ndim > 1 else " "
    return f"[{gap.join('...' if index is None else _ends(value[index, ...], count, depth + 1) for index in shown)}]"


@op("StringFormat", "inputs: *T -> output: string", shape=lambda op: (), host=True, differentiable=False)
def string_format(
    xp: Arrays, inputs: list[Array], *, template: str = "%s", placeholder: str = "%s", summarize: int = 3
) -> Array:
    first, *rest = template.split(placeholder)
    if len(rest) != len(inputs):
        raise errors.invalid(f"The template has {len(rest)} placeholders for {len(inputs)} tensors.")
    text = first + "".join(_ends(np.asarray(value), summarize) + after for value, after in zip(inputs, rest))
    return np.array(text.encode("utf-8", "surrogateescape"), object)
