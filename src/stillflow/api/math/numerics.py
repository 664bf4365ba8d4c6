"""Stopping a run at the first NaN or infinity."""

from __future__ import annotations

from stillflow.api.flow import grouping
from stillflow.api.math import elementwise
from stillflow.api.renamed import renamed
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import TensorLike
from stillflow.core.operation import Operation
from stillflow.core.scopes import control_dependencies, name_scope
from stillflow.core.tensor import Tensor


def verify_tensor_all_finite(
    t: TensorLike | None = None,
    msg: str | None = None,
    name: str | None = None,
    x: TensorLike | None = None,
    message: str | None = None,
) -> Tensor:
    """Passes a float tensor through, but fails the run with the message if it holds a NaN or an infinity."""
    x, text = renamed("x", x, "t", t), renamed("message", message, "msg", msg)
    with name_scope(name, "VerifyFinite", [x]):
        x = convert_to_tensor(x, name="x")
        return grouping.with_dependencies([elementwise.check_numerics(x, text)], x)


def add_check_numerics_ops() -> Operation:
    """An op that checks every float tensor now in the graph for NaN and infinity.

    Conds and loops are refused. Each check waits for the one before, so the error names the earliest tensor at fault.
    """
    ops = get_default_graph().get_operations()
    if any(op.type in ("Switch", "RefSwitch") for op in ops):
        raise ValueError("add_check_numerics_ops cannot see into tf.cond or tf.while_loop; use tf.check_numerics.")
    last: list[Tensor] = []
    for tensor in (each for op in ops for each in op.outputs if each.dtype.is_floating and not each.dtype.is_ref):
        with control_dependencies(last):
            last = [elementwise.check_numerics(tensor, tensor.name)]
    return grouping.group(*last)
