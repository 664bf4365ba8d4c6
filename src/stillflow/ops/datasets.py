"""A dataset at run time, and the way to define an op that makes one.

A stream must go on after an error, a timeout or Ctrl-C, which a generator cannot. So streams are made by `stream`
from a function that gives the next element, or raises StopIteration.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from stillflow.arrays.cell import keep
from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.registry import Argument
from stillflow.ops.context import Context
from stillflow.ops.elements import held
from stillflow.ops.shape_rules import scalars
from stillflow.ops.string_tensors import host_op, scalar

Element: TypeAlias = Sequence[Array]
Stream: TypeAlias = Iterator[Any]
INFINITE, UNKNOWN = -1, -2


class Reading:
    """One iterator's use of a dataset, from its initialization on and over all epochs. Seeded numbers start with it."""

    def __init__(self, fused: bool = False) -> None:
        self.fused = fused  # asks for the order of TensorFlow's optimized graph
        self._kept: dict[Any, Any] = {}

    def kept(self, key: Any, create: Callable[[], Any]) -> Any:
        return self._kept[key] if key in self._kept else self._kept.setdefault(key, create())

    def branch(self, *key: Any, fused: bool | None = None) -> Reading:
        """The reading of one input among several, which may all be the same dataset."""
        return self.kept(("branch", *key), lambda: Reading(self.fused if fused is None else fused))


class Dataset:
    """`start(reading)` gives a new stream of elements."""

    def __init__(self, start: Callable[[Reading], Stream], size: int = UNKNOWN) -> None:
        self.start, self.size = start, size
        # For a shuffled dataset: what starts its epochs if it is fused with a repeat.
        self.fused_epochs: Callable[[], Callable[[Reading], Stream]] | None = None

    def reordered(self, change: Callable[[Dataset], Dataset]) -> Dataset:
        """Applies a change that picks, repeats or moves elements without looking at them."""
        return change(self)


class Slices(Dataset):
    """Rows of arrays in memory. Only their numbers are shuffled and repeated, so that a batch is one gather."""

    def __init__(self, arrays: Sequence[Array], positions: Dataset) -> None:
        def row(position: int) -> Element:
            return [array[position, ...] for array in arrays]

        super().__init__(lambda reading: map(row, positions.start(reading)), positions.size)
        self.arrays, self.positions = arrays, positions

    def reordered(self, change: Callable[[Dataset], Dataset]) -> Dataset:
        return Slices(self.arrays, change(self.positions))


def listed(elements: Sequence[Any]) -> Dataset:
    return Dataset(lambda reading: iter(elements), len(elements))


def stream(step: Callable[[], Any]) -> Stream:
    return iter(step, None)


def flattened(ctx: Context, streams: Stream) -> Stream:
    """One stream after another."""
    current: Stream = iter(())

    def step() -> Any:
        nonlocal current
        while (element := next(current, None)) is None:
            ctx.resources.check_running()
            current = next(streams)
        return element

    return stream(step)


def at_least(least: int, **values: Any) -> None:
    for name, value in values.items():
        if np.ndim(value) or value < least:
            raise errors.invalid(f"{name} must be a scalar of at least {least}, not {value}.")


def bound(ctx: Context, attr: str, captured: list[Array], reading: Reading) -> Callable[[Element], list[Any]]:
    """The function that an attr names, with its captured arguments."""
    run = reading.kept((ctx.op, attr), lambda: ctx.function(ctx.op.attrs[attr], fresh_seeds=True))
    return lambda element: run(*element, *captured)


def _plain(argument: Argument, value: Any) -> Any:
    if argument.is_list:
        return [_plain(argument._replace(mixed=False, count_attr=None), each) for each in value]
    if argument.dtype is dtypes.variant:
        return held(value)
    if not isinstance(value, np.ndarray | np.generic):
        return scalar(value) if type(value) is bytes and not argument.dtype else value
    return value.item() if argument.dtype and not value.ndim else keep(value)


_STRUCTURE = {"output_types": "Sequence[DType]", "output_shapes": "Sequence[TensorShape]"}
_HINT_KINDS = {bool: "bool", int: "int", tuple: "Sequence[str]"}


def dataset_op(
    op_type: str,
    signature: str,
    functions: Sequence[str] = (),
    structure: Sequence[str] = tuple(_STRUCTURE),
    experimental: bool = False,
    differentiable: bool = True,
    **hints: Any,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Defines an op by `build(ctx, *inputs)`. Scalars of a fixed type arrive as Python values, variants as datasets.

    Args:
        signature: the inputs, with the outputs only if these are not one dataset.
        functions: the attrs that name functions.
        structure: which of the attrs that describe the elements the op has.
        experimental: whether TensorFlow also has it under its older name, with `Experimental` in front.
        differentiable: as for `op`.
        hints: the other attrs, with their defaults.
    """
    makes_dataset = "->" not in signature
    kinds = {name: _STRUCTURE[name] for name in structure} | dict.fromkeys(functions, "FunctionRef")
    kinds |= {name: _HINT_KINDS[type(default)] for name, default in hints.items()}

    def define(build: Callable[..., Any]) -> Callable[..., Any]:
        def kernel(xp: Arrays, *inputs: Any, ctx: Context, **attrs: Any) -> Any:
            result = build(ctx, *map(_plain, definition.inputs, inputs))
            return scalar(result) if makes_dataset else result

        # The registry reads attrs from a kernel's keywords; spelling them out would double every dataset op.
        kernel.__annotations__, kernel.__kwdefaults__ = kinds, hints
        shape = declared_shapes if "*output_types" in signature.partition("->")[2] else scalars
        for name in [op_type, f"Experimental{op_type}"][: 1 + experimental]:
            full_signature = signature + " -> handle: variant" * makes_dataset
            definition = host_op(
                name, full_signature, shape=shape, stateful=True, dataset=bool(functions), differentiable=differentiable
            )(kernel)
            definition.keywords = ("ctx", *kinds)
        return build

    return define


def declared_shapes(op: Any) -> list[Any]:
    return [shape.extents for shape in op.attrs["output_shapes"]]
