"""`einsum`, as transposes and matrix products."""

from __future__ import annotations

import math
from typing import Any

from stillflow.api.array import shaping
from stillflow.api.math import elementwise, linalg, products, reductions
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops.einsum import resolve_equation


def _arranged(x: Tensor, labels: str, order: str) -> Tensor:
    return x if labels == order else shaping.transpose(x, [labels.index(label) for label in order])


def _reshaped(x: Tensor, extents: list[Any]) -> Tensor:
    return x if tuple(extents) == x.extents else shaping.reshape(x, extents)


def _extents_by_label(x: Tensor, labels: str) -> dict[str, Any]:
    known = x.shape.as_list()
    shape: Any = shaping.shape(x) if None in known else None
    return {label: shape[axis] if known[axis] is None else known[axis] for axis, label in enumerate(labels)}


def _multiply(a: Tensor, a_labels: str, b: Tensor, b_labels: str, needed: str) -> tuple[Tensor, str]:
    """The product and its labels. Shared labels that are not `needed` later are summed over."""
    shared = set(a_labels) & set(b_labels)
    groups = (shared & set(needed), shared - set(needed), set(a_labels) - shared, set(b_labels) - shared)
    batch, summed, rows, columns = ("".join(sorted(group)) for group in groups)
    a, b = _arranged(a, a_labels, batch + rows + summed), _arranged(b, b_labels, batch + summed + columns)
    if not summed:
        for _ in columns:
            a = shaping.expand_dims(a, -1)
        for _ in rows:
            b = shaping.expand_dims(b, len(batch))
        return elementwise.multiply(a, b), batch + rows + columns
    of_a = _extents_by_label(a, batch + rows + summed)
    height, depth = (math.prod(of_a[label] for label in group) for group in (rows, summed))
    a = _reshaped(a, [*(of_a[label] for label in batch), height, depth])
    of_b = _extents_by_label(b, batch + summed + columns)
    b = _reshaped(b, [*(of_b[label] for label in batch), depth, math.prod(of_b[label] for label in columns)])
    extents = [of_a[label] for label in batch + rows] + [of_b[label] for label in columns]
    return _reshaped(products.matmul(a, b), extents), batch + rows + columns


def einsum(equation: str, *inputs: TensorLike, **kwargs: str | None) -> Tensor:
    """Multiplies tensors and sums over the labelled axes that the output lacks, as in `"bij,bjk->bik"`.

    The inputs are contracted from left to right. A label may repeat within one input only in the trace, `"ii"`.
    """
    name = kwargs.pop("name", None)
    if kwargs:
        raise TypeError(f"einsum takes no keyword but name; got {', '.join(sorted(kwargs))}.")
    with name_scope(name, "einsum", inputs):
        # A variable is read where it is used.
        tensors: list[Any] = [each if hasattr(each, "get_shape") else convert_to_tensor(each) for each in inputs]
        terms, output = resolve_equation(equation, [each.shape.ndims for each in tensors])
        if any(len(set(term)) < len(term) for term in terms):
            if len(terms) == 1 and len(terms[0]) == 2 and "->" not in equation:
                return linalg.trace(tensors[0])
            raise ValueError(f"{equation!r} repeats a label within one input; use tf.matrix_diag_part for that.")
        result, labels = convert_to_tensor(tensors[0]), terms[0]
        for index in range(1, len(terms)):
            needed = output + "".join(terms[index + 1 :])
            result, labels = _multiply(result, labels, convert_to_tensor(tensors[index]), terms[index], needed)
        if unused := [axis for axis, label in enumerate(labels) if label not in output]:
            result = reductions.reduce_sum(result, unused)
        return _arranged(result, "".join(label for label in labels if label in output), output)
