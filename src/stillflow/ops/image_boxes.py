"""Bounding boxes, as [top, left, bottom, right]: non-max suppression, and drawing them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape, merge
from stillflow.ops.greedy_suppression import chosen_boxes
from stillflow.ops.known_values import known_int
from stillflow.ops.shape_rules import (
    merge_extents,
    with_rank,
)
from stillflow.ops.string_tensors import host_op

# For a chosen box and the numbers of the others, how much each overlaps it.
Overlaps = Callable[[int, Array], Array]

_COLOURS = (
    (1, 1, 0, 1), (0, 0, 1, 1), (1, 0, 0, 1), (0, 1, 0, 1), (0.5, 0, 0.5, 1),
    (0.5, 0.5, 0, 1), (0.5, 0, 0, 1), (0, 0, 0.5, 1), (0, 1, 1, 1), (1, 0, 1, 1),
)  # fmt: skip


def _check(boxes: Array, scores: Array, threshold: Any) -> None:
    if scores.ndim != 1 or boxes.shape != (len(scores), 4):
        raise errors.invalid(f"boxes must be [N, 4] and scores [N], not {boxes.shape} and {scores.shape}.")
    if not 0 <= threshold <= 1:
        raise errors.invalid(f"iou_threshold must be in [0, 1], not {threshold}.")


def _intersection_over_union(boxes: Array) -> Overlaps:
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    areas = (high - low).prod(1)

    def overlaps(chosen: int, others: Array) -> Array:
        sides = np.maximum(np.minimum(high[others], high[chosen]) - np.maximum(low[others], low[chosen]), 0)
        shared = sides[:, 0] * sides[:, 1]
        return np.divide(shared, areas[others] + areas[chosen] - shared, out=np.zeros_like(shared), where=shared > 0)

    return overlaps


def _select(
    overlaps: Overlaps, scores: Array, most: Any, threshold: Any, floor: Any, sigma: Any = 0
) -> tuple[Array, Array]:
    """The chosen boxes and their scores, best first. With a `sigma`, an overlap lowers a score (Soft-NMS)."""
    left, scores = np.flatnonzero(scores > floor), scores.copy()
    chosen: list[int] = []
    while len(left) and len(chosen) < most:
        best = left[scores[left].argmax()]
        chosen.append(best)
        left = left[left != best]
        overlap = overlaps(best, left)
        if sigma > 0:
            scores[left] *= np.exp(-0.5 / sigma * overlap * overlap)
        left = left[(overlap < threshold) & (scores[left] > floor)]
    return np.array(chosen, np.int32), scores[chosen]


def _selection_shapes(op: Operation) -> list[Shape]:
    merge_extents(with_rank(op.inputs[0].extents, 2)[0], with_rank(op.inputs[1].extents, 1)[0])
    if not op.type.endswith("Overlaps"):
        merge(op.inputs[0].extents, (None, 4))
    length = known_int(op.inputs[2]) if op.attrs.get("pad_to_max_output_size") else None
    return [(length,)] * max(len(op.outputs) - 1, 1) + [()]


def _suppression(op_type: str, more_inputs: str, more_outputs: str = "") -> Any:
    inputs = f"boxes: T=float32, scores: T, max_output_size: int32, {more_inputs}"
    return host_op(op_type, f"{inputs} -> selected_indices: int32{more_outputs}", shape=_selection_shapes)


_THRESHOLDS = "iou_threshold: T_threshold=float32, score_threshold: T_threshold"


@_suppression(
    "NonMaxSuppressionV5",
    "iou_threshold: T, score_threshold: T, soft_nms_sigma: T",
    ", selected_scores: T, valid_outputs: int32",
)
def soft_suppression(
    xp: Arrays,
    boxes: Array,
    scores: Array,
    most: Array,
    threshold: Array,
    floor: Array,
    sigma: Array,
    *,
    pad_to_max_output_size: bool = False,
) -> Any:
    if sigma < 0 or most < 0:
        raise errors.invalid(f"soft_nms_sigma and max_output_size cannot be negative, but are {sigma} and {most}.")
    _check(boxes, scores, threshold)
    if sigma > 0:
        found = _select(_intersection_over_union(boxes), scores, most, threshold, floor, sigma)
    else:
        found = (chosen := chosen_boxes(boxes, scores, most, threshold, floor, False)), scores[chosen]
    count = np.array(len(found[0]), np.int32)
    return *(np.pad(each, (0, most - count)) if pad_to_max_output_size else each for each in found), count


@_suppression("NonMaxSuppressionV4", _THRESHOLDS, ", valid_outputs: int32")
def padded_suppression(xp: Arrays, *inputs: Array, pad_to_max_output_size: bool = False) -> Any:
    return soft_suppression(xp, *inputs, 0, pad_to_max_output_size=pad_to_max_output_size)[::2]


_suppression("NonMaxSuppressionV3", _THRESHOLDS)(lambda xp, *inputs: soft_suppression(xp, *inputs, 0)[0])
_suppression("NonMaxSuppressionV2", "iou_threshold: T_threshold=float32")(
    lambda xp, *inputs: soft_suppression(xp, *inputs, -np.inf, 0)[0]
)


@host_op(
    "NonMaxSuppression",
    "boxes: float32, scores: float32, max_output_size: int32 -> selected_indices: int32",
    shape=_selection_shapes,
)
def legacy_suppression(xp: Arrays, *inputs: Array, iou_threshold: float = 0.5) -> Array:
    return soft_suppression(xp, *inputs, iou_threshold, -np.inf, 0)[0]


@host_op(
    "NonMaxSuppressionWithOverlaps",
    "overlaps: float32, scores: float32, max_output_size: int32, overlap_threshold: float32, score_threshold: float32 "
    "-> selected_indices: int32",
    shape=_selection_shapes,
)
def suppression_by_overlaps(xp: Arrays, overlaps: Array, scores: Array, *limits: Array) -> Array:
    merge(overlaps.shape, scores.shape * 2)
    return _select(lambda chosen, others: overlaps[others, chosen], scores, *limits)[0]


def _detections_shapes(op: Operation) -> list[Shape]:
    batch, classes = with_rank(op.inputs[0].extents, 4)[0], with_rank(op.inputs[1].extents, 3)[2]
    per_class, length = known_int(op.inputs[2]), known_int(op.inputs[3])
    if op.attrs["pad_per_class"]:
        length = length and per_class and classes and min(length, per_class * classes)
    return [(batch, length, 4), (batch, length), (batch, length), (batch,)]


@host_op(
    "CombinedNonMaxSuppression",
    "boxes: float32, scores: float32, max_output_size_per_class: int32, max_total_size: int32, iou_threshold: float32, "
    "score_threshold: float32 -> nmsed_boxes: float32, nmsed_scores: float32, nmsed_classes: float32, "
    "valid_detections: int32",
    shape=_detections_shapes,
)
def combined_suppression(
    xp: Arrays,
    boxes: Array,
    scores: Array,
    per_class: Array,
    total: Array,
    threshold: Array,
    floor: Array,
    *,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> Any:
    batch, _, classes = scores.shape
    boxes = np.broadcast_to(boxes, (*scores.shape, 4))
    length = int(min(total, per_class * classes) if pad_per_class else total)
    table, counts = np.zeros((batch, length, 6), np.float32), np.zeros(batch, np.int32)
    for image in range(batch):
        rows = []
        for label in range(classes):
            own, merits = boxes[image, :, label], scores[image, :, label]
            _check(own, merits, threshold)
            chosen = chosen_boxes(own, merits, max(per_class, 0), threshold, floor, True)
            rows.append(np.column_stack([own[chosen], merits[chosen], np.full(len(chosen), label)]))
        found = np.concatenate(rows)
        counts[image] = min(len(found), length)
        table[image, : counts[image]] = found[np.argsort(-found[:, 4], kind="stable")[:length]]
    return table[..., :4].clip(0, 1) if clip_boxes else table[..., :4], table[..., 4], table[..., 5], counts


def _canvas_shape(op: Operation) -> Shape:
    merge(op.inputs[1].extents, (None, None, 4))
    return with_rank(op.inputs[0].extents, 4)


@host_op("DrawBoundingBoxesV2", "images: T=float32, boxes: float32, colors: float32 -> output: T", shape=_canvas_shape)
def draw_boxes(xp: Arrays, images: Array, boxes: Array, colors: Array) -> Array:
    batch, height, width, channels = images.shape
    merge(boxes.shape, (batch, None, 4))
    if channels not in (1, 3, 4) or (colors.size and colors.shape[-1] < channels):
        raise errors.invalid(f"Images need 1, 3 or 4 channels and colours as many, not {channels} and {colors.shape}.")
    if not colors.size:
        colors = np.ones((1, 1)) if channels == 1 else np.array(_COLOURS)
    drawn, edges = images.copy(), (boxes * np.array([height - 1, width - 1] * 2, np.float32)).astype(np.int64)
    for image, number in np.ndindex(boxes.shape[:2]):
        (top, left, bottom, right), colour = edges[image, number], colors[number % len(colors), :channels]
        if max(top, 0) <= bottom and max(left, 0) <= right:
            drawn[image, [row for row in (top, bottom) if 0 <= row < height], max(left, 0) : right + 1] = colour
            drawn[image, max(top, 0) : bottom + 1, [column for column in (left, right) if 0 <= column < width]] = colour
    return drawn


@host_op(
    "DrawBoundingBoxes", "images: T=float32, boxes: float32 -> output: T", shape=_canvas_shape, differentiable=False
)
def draw_boxes_in_default_colours(xp: Arrays, images: Array, boxes: Array) -> Array:
    return draw_boxes(xp, images, boxes, np.empty(0))
