"""`if training:` in a layer's `call`, where `training` is a tensor: the call is built once for each answer.

TensorFlow rewrites such a `call` with AutoGraph. Here the two versions become the branches of a cond.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from stillflow.api.flow.conditionals import merge
from stillflow.api.flow.contexts import Branch
from stillflow.api.keras.engine.calls import call_context
from stillflow.api.keras.engine.nodes import mask_of
from stillflow.api.public import tf
from stillflow.core import nest
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import TensorLike
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor


def undo_side_outputs(since: int) -> None:
    """Takes back the losses and updates of a call that failed halfway."""
    added = call_context().added
    for holder, item in added[since:]:
        if isinstance(holder, list):
            holder[:] = [each for each in holder if each is not item]
    del added[since:]


def _joined(branch: Branch, own: Callable[[], Tensor], other: Callable[[], Tensor]) -> Tensor:
    """A tensor outside the cond: what `own` builds if the branch is taken, and otherwise what `other` does."""
    sides = {}
    for side, build in ((branch, own), (branch.opposite, other)):
        with side.opened():
            sides[side.truth] = tf.identity(build())
    return merge([sides[False], sides[True]])[0]


def _lifted(branch: Branch, item: Any) -> Any:
    """A loss that is zero, or an update that does nothing, when its branch is not taken."""
    lifted: Operation | Tensor
    if isinstance(item, Operation):

        def done() -> Tensor:
            with tf.control_dependencies([item]):
                return tf.constant(True)

        lifted, mark = _joined(branch, done, lambda: tf.constant(False)).op, "_unconditional_update"
    else:
        shape = item.shape if item.shape.is_fully_defined() else ()
        lifted, mark = _joined(branch, lambda: item, lambda: tf.zeros(shape, item.dtype)), "_unconditional_loss"
    setattr(lifted, mark, getattr(item, mark, False))
    return lifted


def _lift_side_outputs(branch: Branch, entries: dict[bool, list[tuple[Any, Any]]]) -> list[tuple[Any, Any]]:
    lifted, results = [], dict[Any, dict[bool, Tensor]]()
    for side in (branch, branch.opposite):
        for holder, item in entries[side.truth]:
            if isinstance(holder, list):
                outside = _lifted(side, item)
                holder[:] = [outside if each is item else each for each in holder]
                lifted.append((holder, outside))
            else:
                results.setdefault(holder, {})[side.truth] = item
    for metric, found in results.items():
        true, false = (_result(metric, found.get(each)) for each in (True, False))
        metric._call_result = _joined(branch, true, false)
        lifted.append((metric, metric._call_result))
    return lifted


def _result(metric: Any, updated: Tensor | None) -> Callable[[], Tensor]:
    return metric.result if updated is None else lambda: updated


def in_both_phases(layer: Any, training: TensorLike, call: Callable[[bool], Any]) -> Any:
    """The outputs of `call(True)` while `training` holds, and otherwise those of `call(False)`."""
    added, graph = call_context().added, get_default_graph()
    start, known = len(added), len(tf.trainable_variables())
    branches, outputs, entries = {}, {}, {}

    def build(truth: bool) -> Any:
        branches[truth] = graph.building.flow_context
        outputs[truth] = call(truth)
        entries[truth] = added[start:]
        del added[start:]
        return outputs[truth]

    merged = tf.cond(tf.cast(training, tf.bool), lambda: build(True), lambda: build(False), strict=True)
    own = set(layer.weights)
    if strays := [each.name for each in tf.trainable_variables()[known:] if each not in own]:
        raise ValueError(
            f"{type(layer).__name__} tests `training` with `if`, so its `call` is built twice, and each time makes new "
            f"weights ({strays[0]}). Make its layers in __init__, and keep them as attributes."
        )
    for tensor, *sides in zip(*map(nest.flatten, (merged, outputs[True], outputs[False]))):
        true, false = map(mask_of, sides)
        if true is not None and false is not None:
            tensor._keras_mask = _joined(branches[True], partial(tf.identity, true), partial(tf.identity, false))
    added += _lift_side_outputs(branches[True], entries)
    return merged
