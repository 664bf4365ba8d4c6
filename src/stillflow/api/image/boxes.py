"""Bounding boxes: choosing among them, sampling one, and drawing them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import FloatLike, IntLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

_ANY_SCORE = -math.inf


def _named(**values: Any) -> list[Tensor]:
    return [convert_to_tensor(value, name=role) for role, value in values.items()]


def non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: IntLike,
    iou_threshold: FloatLike = 0.5,
    score_threshold: FloatLike = _ANY_SCORE,
    name: str | None = None,
) -> Tensor:
    """The indices of the best boxes, by falling score, without those that overlap a better one by over `iou_threshold`.

    `boxes` is [n, 4], as (y1, x1, y2, x2), and `scores` [n]. Unlike in 1.15, ties go to the lower index and no box
    repeats.
    """
    with name_scope(name, "non_max_suppression"):
        limits = _named(iou_threshold=iou_threshold, score_threshold=score_threshold)
        return raw.NonMaxSuppressionV3(boxes, scores, max_output_size, *limits)


def non_max_suppression_with_scores(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: IntLike,
    iou_threshold: FloatLike = 0.5,
    score_threshold: FloatLike = _ANY_SCORE,
    soft_nms_sigma: FloatLike = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The indices that `non_max_suppression` picks, and their scores.

    A positive `soft_nms_sigma` gives Soft-NMS, in which an overlap lowers a box's score.
    """
    with name_scope(name, "non_max_suppression_with_scores"):
        limits = _named(iou_threshold=iou_threshold, score_threshold=score_threshold, soft_nms_sigma=soft_nms_sigma)
        return raw.NonMaxSuppressionV5(boxes, scores, max_output_size, *limits)[:2]


def non_max_suppression_padded(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: IntLike,
    iou_threshold: FloatLike = 0.5,
    score_threshold: FloatLike = _ANY_SCORE,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The indices that `non_max_suppression` picks, padded with zeros if asked, and how many are real."""
    with name_scope(name, "non_max_suppression_padded"):
        limits = _named(iou_threshold=iou_threshold, score_threshold=score_threshold)
        return raw.NonMaxSuppressionV4(
            boxes, scores, max_output_size, *limits, pad_to_max_output_size=pad_to_max_output_size
        )


def non_max_suppression_overlaps(
    overlaps: TensorLike,
    scores: TensorLike,
    max_output_size: IntLike,
    overlap_threshold: FloatLike = 0.5,
    score_threshold: FloatLike = _ANY_SCORE,
    name: str | None = None,
) -> Tensor:
    """`non_max_suppression` by any measure of overlap, given as an [n, n] matrix in place of the boxes."""
    with name_scope(name, "non_max_suppression_overlaps"):
        (limit,) = _named(overlap_threshold=overlap_threshold)
        return raw.NonMaxSuppressionWithOverlaps(overlaps, scores, max_output_size, limit, score_threshold)


def combined_non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size_per_class: IntLike,
    max_total_size: IntLike,
    iou_threshold: FloatLike = 0.5,
    score_threshold: FloatLike = _ANY_SCORE,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Suppression for each image and class, of boxes [batch, n, 1 or classes, 4] with scores [batch, n, classes].

    Gives each image's best boxes, their scores and their classes, all padded with zeros, and how many are real.
    """
    with name_scope(name, "combined_non_max_suppression"):
        iou_threshold = convert_to_tensor(iou_threshold, dtypes.float32, "iou_threshold")
        score_threshold = convert_to_tensor(score_threshold, dtypes.float32, "score_threshold")
        limits = (max_output_size_per_class, max_total_size, iou_threshold, score_threshold)
        return raw.CombinedNonMaxSuppression(boxes, scores, *limits, pad_per_class=pad_per_class, clip_boxes=clip_boxes)


def sample_distorted_bounding_box(
    image_size: TensorLike,
    bounding_boxes: TensorLike,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: FloatLike = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """A random crop that holds at least `min_object_covered` of one of the boxes, or the whole image if none is found.

    Gives `begin` and `size` for `tf.slice`, and the crop as a [1, 1, 4] box. Boxes are (y1, x1, y2, x2), from 0 to 1.
    """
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


def draw_bounding_boxes(
    images: TensorLike, boxes: TensorLike, name: str | None = None, colors: TensorLike | None = None
) -> Tensor:
    """Float NHWC images with the outlines of `boxes` [batch, n, 4], each (y1, x1, y2, x2) from 0 to 1."""
    if colors is None:
        return raw.DrawBoundingBoxes(images, boxes, name=name)
    return raw.DrawBoundingBoxesV2(images, boxes, colors, name=name)
