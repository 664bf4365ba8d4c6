"""Finds where an optimizer sums the gradient rows of equal indices just before a sparse update.

An update op that follows a Unique can do the sum itself. Leaving it out spares the step the Unique, whose shape depends
on the data and so cannot be compiled.
"""

from __future__ import annotations

from collections.abc import Collection

from stillflow.core import roles
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor


def needless_deduplication(needed: Collection[Operation], exposed: Collection[Tensor]) -> set[Operation]:
    """The ops that may give their first input as their first output. `exposed` tensors are fed or fetched."""

    def users(tensor: Tensor) -> set[Operation]:
        return set() if tensor in exposed else {op for op in tensor.uses if op in needed}

    found = set()
    for update in needed:
        if update.role is not roles.SPARSE_UPDATE or update.definition is None:
            continue
        inputs = {argument.name: tensor for argument, tensor in zip(update.definition.inputs, update.inputs)}
        total, unique = inputs["grad"].op, inputs["indices"].op
        if (total.role, unique.role) != (roles.SEGMENT_SUM, roles.UNIQUE) or total.inputs[1] is not unique.outputs[1]:
            continue
        count = total.inputs[2].op
        if count.role is not roles.SLICE or (shape := count.inputs[0].op).role is not roles.SHAPE:
            continue
        expected = {
            unique.outputs[0]: {shape, update},
            unique.outputs[1]: {total},
            shape.outputs[0]: {count},
            count.outputs[0]: {total},
            total.outputs[0]: {update},
        }
        if all(users(tensor) == ops for tensor, ops in expected.items()):
            found |= {unique, total}
    return found
