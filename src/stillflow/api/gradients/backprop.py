"""`tf.gradients` and `tf.hessians`."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

from stillflow.api.gradients import sums
from stillflow.api.gradients.sweep import Sweep
from stillflow.core import dtypes, scopes
from stillflow.core.composites import IndexedSlices
from stillflow.core.conversion import constant, convert_to_tensor, to_tensor
from stillflow.core.garbage import collection_paused
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import Nest, Symbolic
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class AggregationMethod:
    """Hints on how to schedule a sum. Stillflow's engines decide that themselves."""

    ADD_N = DEFAULT = 0
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


class UnconnectedGradients(enum.Enum):
    """What `gradients` gives for a source that the targets do not depend on: None, or zeros."""

    NONE = "none"
    ZERO = "zero"


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple) else [values]


def differentiated_tensor(x: Any) -> Tensor:
    """The tensor that stands for a tensor or variable: for a variable, what all its reads come from."""
    handle = None if isinstance(x, Tensor) else getattr(x, "handle", None)
    tensor = handle if isinstance(handle, Tensor) else to_tensor(x, name="x", as_ref=True)
    return getattr(get_default_graph(), "captures", {}).get(tensor, tensor)


def _first_gradient(y: Tensor, given: Any, index: int) -> Any:
    if given is None:
        if y.dtype.is_complex:
            raise TypeError(f"The gradient of the complex tensor {y.name} needs grad_ys.")
        return sums.ones_for(y, f"grad_ys_{index}")
    if not isinstance(given, IndexedSlices):
        given = raw.Identity(convert_to_tensor(given, preferred_dtype=y.dtype.base_dtype), name=f"grad_ys_{index}")
        # TensorFlow's gradient functions reshape what they get, so [1.0] serves for a scalar.
        if y.extents == () and given.extents == (1,):
            given = raw.Reshape(given, constant([], dtypes.int32))
    if y.dtype.is_complex != given.dtype.is_complex or given.dtype in (dtypes.string, dtypes.bool, dtypes.resource):
        raise TypeError(f"grad_ys has the type {given.dtype.name} for {y.name}, whose type is {y.dtype.name}.")
    return given


def gradients(
    ys: Symbolic | Sequence[Symbolic],
    xs: Symbolic | Sequence[Symbolic],
    grad_ys: Nest = None,
    name: str | None = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
    stop_gradients: Symbolic | Sequence[Symbolic] | None = None,
    unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
) -> list[Any]:
    """The derivative of the sum of `ys` by each of `xs`: a tensor, IndexedSlices, or None if they are not connected."""
    zero_if_unconnected = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    if aggregation_method not in (None, 0, 1, 2):
        raise ValueError(f"Invalid aggregation_method {aggregation_method!r}; use one of tf.AggregationMethod.")
    ys, xs = _as_list(ys), _as_list(xs)
    stops = [] if stop_gradients is None else _as_list(stop_gradients)
    grad_ys = [None] * len(ys) if grad_ys is None else _as_list(grad_ys)
    if len(grad_ys) != len(ys):
        raise ValueError(f"Passed {len(grad_ys)} grad_ys for {len(ys)} ys.")
    with scopes.name_scope(name, "gradients", [*ys, *xs, *stops, *grad_ys]):
        ys = [convert_to_tensor(y, name="y") for y in ys]
        xs = [differentiated_tensor(x) for x in xs]
        stop_ops = {each.op for each in stops}
        sweep = Sweep(get_default_graph(), ys, xs, stop_ops, bool(gate_gradients), colocate_gradients_with_ops)
        for index, (y, given) in enumerate(zip(ys, grad_ys)):
            if given is not None or y.dtype.base_dtype not in (dtypes.bool, dtypes.string):
                with sweep.beside(y):
                    sweep.seed(y, _first_gradient(y, given, index))
        with collection_paused():
            sweep.run(ys)
        found = [sweep.total(x) for x in xs]
        return [sums.zeros_for(x) if grad is None and zero_if_unconnected else grad for x, grad in zip(xs, found)]


def hessians(
    ys: Symbolic | Sequence[Symbolic],
    xs: Symbolic | Sequence[Symbolic],
    name: str | None = "hessians",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
) -> list[Tensor]:
    """The second derivatives of `sum(ys)`: for each of `xs`, a tensor with its shape twice over."""
    xs = _as_list(xs)
    firsts = gradients(ys, xs, None, "gradients", colocate_gradients_with_ops, gate_gradients, aggregation_method)
    with scopes.name_scope(name, "hessians", xs):
        return [_hessian(first, x) for first, x in zip(firsts, xs)]


def _hessian(first: Any, x: Any) -> Tensor:
    from stillflow.api.flow import functional

    if first is None:
        raise ValueError(f"ys do not depend on {x.name}, so there is no Hessian.")
    flat = raw.Reshape(first, [-1])

    def row(index: Tensor) -> Tensor:
        (second,) = gradients(flat[index], x)
        if second is None:
            raise ValueError(f"The gradient does not depend on {x.name}, so there is no Hessian.")
        return convert_to_tensor(second)

    rows = functional.map_fn(row, raw.Range(0, raw.Size(x), 1), flat.dtype)
    shape = raw.Shape(x)
    return raw.Reshape(rows, raw.ConcatV2([shape, shape], 0))
