"""float16 and bfloat16. Their bits are kept as uint16, and each primitive computes in float32 and rounds its result."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.arrays.fallback import Untraceable
from stillflow.engines.native.lower.views import View
from stillflow.ir.nodes import Node

BITS, SINGLE = np.dtype(np.uint16), np.dtype(np.float32)
# These only move elements, or look at none.
_MOVES = frozenset(
    "reshape transpose broadcast_to slice concatenate take where load put append embed scatter".split()  # noqa: SIM905
)


def is_half(dtype: np.dtype[Any]) -> bool:
    return dtype.itemsize == 2 and dtype.name in ("float16", "bfloat16")


def stored_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return BITS if is_half(dtype) else dtype


def stored(array: Any) -> Any:
    return array.view(BITS) if is_half(array.dtype) else array


def _widened(xp: Any, node: Node, x: View) -> View:
    if not is_half(node.dtype):
        return x
    if node.primitive == "constant" and x.stage.size == 1:
        return xp.lift(node.known.flat[0].astype(SINGLE)).stretched(x.shape)
    return xp.map(f"from_{node.dtype.name}", [x], SINGLE)


def arguments(xp: Any, node: Node, operands: list[View]) -> tuple[list[View], tuple[Any, ...]]:
    """The operands and attributes that a node which involves halves is lowered with."""
    if node.primitive == "sample" or (node.primitive == "scatter" and node.attrs != ("replace",)):
        raise Untraceable(f"{node.dtype.name} samples and sparse sums are not compiled")
    if node.primitive == "embed":
        return operands, (*node.attrs[:-1], stored(np.array(node.attrs[-1], node.dtype)).item())
    moves = node.primitive in _MOVES
    attrs = (x if not (isinstance(x, np.dtype) and is_half(x)) else BITS if moves else SINGLE for x in node.attrs)
    return operands if moves else [_widened(xp, *each) for each in zip(node.args, operands)], tuple(attrs)


def rounded(xp: Any, node: Node, x: View) -> View:
    return xp.map(f"to_{node.dtype.name}", [x], BITS) if is_half(node.dtype) and node.primitive not in _MOVES else x
