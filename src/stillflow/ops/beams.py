"""Reading hypotheses off a beam search's back pointers."""

from __future__ import annotations

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.registry import op
from stillflow.core.shapes import merge
from stillflow.ops.shape_rules import with_rank


@op(
    "GatherTree",
    "step_ids: T, parent_ids: T, max_sequence_lengths: int32, end_token: T -> beams: T",
    shape=lambda op: merge(with_rank(op.inputs[0].extents, 3), op.inputs[1].extents),
    host=True,
)
def gather_tree(xp: Arrays, step_ids: Array, parent_ids: Array, max_sequence_lengths: Array, end_token: Array) -> Array:
    if step_ids.ndim != 3 or parent_ids.shape != step_ids.shape or max_sequence_lengths.shape != step_ids.shape[1:2]:
        raise errors.invalid("step_ids and parent_ids must be [time, batch, beam], and max_sequence_lengths [batch].")
    steps, batch, width = step_ids.shape
    beams, places = np.empty_like(step_ids), np.tile(np.arange(width), (batch, 1))
    for time in reversed(range(steps)):
        if ((places < 0) | (places >= width)).any():
            raise errors.invalid(f"A parent id at time {time + 1} is not in [0, {width}).")
        live = (time < max_sequence_lengths)[:, None]
        beams[time] = np.where(live, np.take_along_axis(step_ids[time], places, 1), end_token)
        places = np.where(live, np.take_along_axis(parent_ids[time], places, 1), places)
    return np.where(np.logical_or.accumulate(beams == end_token), end_token, beams)
