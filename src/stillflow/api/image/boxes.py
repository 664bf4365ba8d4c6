"""Bounding boxes: choosing among them, sampling one, and drawing them."""

from __future__ import annotations

import math
from typing import Any

from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

_ANY_SCORE = -math.inf


def _named(**values: Any) -> list[Tensor]:
    return [convert_to_tensor(value, name=role) for role, value in values.items()]


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = _ANY_SCORE,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "non_max_suppression"):
        limits = _named(iou_threshold=iou_threshold, score_threshold=score_threshold)
        return raw.NonMaxSuppressionV3(boxes, scores, max_output_size, *limits)


def non_max_suppression_with_scores(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = _ANY_SCORE,
    soft_nms_sigma: Any = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    with name_scope(name, "non_max_suppression_with_scores"):
        limits = _named(iou_threshold=iou_threshold, score_threshold=score_threshold, soft_nms_sigma=soft_nms_sigma)
        return raw.NonMaxSuppressionV5(boxes, scores, max_output_size, *limits)[:2]


def non_max_suppression_padded(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = _ANY_SCORE,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
) -> Any:
    with name_scope(name, "non_max_suppression_padded"):
        limits = _named(iou_threshold=iou_threshold, score_threshold=score_threshold)
        return raw.NonMaxSuppressionV4(
            boxes, scores, max_output_size, *limits, pad_to_max_output_size=pad_to_max_output_size
        )


def non_max_suppression_overlaps(
    overlaps: Any,
    scores: Any,
    max_output_size: Any,
    overlap_threshold: Any = 0.5,
    score_threshold: Any = _ANY_SCORE,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "non_max_suppression_overlaps"):
        (limit,) = _named(overlap_threshold=overlap_threshold)
        return raw.NonMaxSuppressionWithOverlaps(overlaps, scores, max_output_size, limit, score_threshold)


def combined_non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size_per_class: Any,
    max_total_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = _ANY_SCORE,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> Any:
    with name_scope(name, "combined_non_max_suppression"):
        iou_threshold = convert_to_tensor(iou_threshold, dtypes.float32, "iou_threshold")
        score_threshold = convert_to_tensor(score_threshold, dtypes.float32, "score_threshold")
        limits = (max_output_size_per_class, max_total_size, iou_threshold, score_threshold)
        return raw.CombinedNonMaxSuppression(boxes, scores, *limits, pad_per_class=pad_per_class, clip_boxes=clip_boxes)


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Any:
    with name_scope(name, "sample_distorted_bounding_box"):
        return raw.SampleDistortedBoundingBoxV2(
            image_size,
            bounding_boxes,
            min_object_covered,
            seed=seed,
            seed2=seed2,
            aspect_ratio_range=aspect_ratio_range,
            area_range=area_range,
            max_attempts=max_attempts,
            use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
            name=name,
        )


def draw_bounding_boxes(images: Any, boxes: Any, name: str | None = None, colors: Any = None) -> Tensor:
    if colors is None:
        return raw.DrawBoundingBoxes(images, boxes, name=name)
    return raw.DrawBoundingBoxesV2(images, boxes, colors, name=name)
