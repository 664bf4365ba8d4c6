"""The loop of non-max suppression: boxes leave a heap by score, and each is compared with those chosen before it."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array
from stillflow.jit.scalar import scalar_kernel, single


def _precedes(scores: Any, a: int, b: int) -> bool:
    return scores[a] > scores[b] or (scores[a] == scores[b] and a < b)


def _sift_down(heap: Any, size: int, place: int, scores: Any) -> None:
    box = heap[place]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and _precedes(scores, heap[child + 1], heap[child])
        if not _precedes(scores, heap[child], box):
            break
        heap[place], place = heap[child], child
    heap[place] = box


@scalar_kernel(cost=10)
def _choose(
    boxes: Any, scores: Any, threshold: float, floor: float, spares_ties: bool, heap: Any, kept: Any, chosen: Any
) -> int:
    size = count = 0
    for box in range(len(scores)):
        heap[size] = box
        size += scores[box] > floor
    for place in range(size // 2 - 1, -1, -1):
        _sift_down(heap, size, place, scores)
    while size > 0 and count < len(chosen):
        box, size = heap[0], size - 1
        heap[0] = heap[size]
        _sift_down(heap, size, 0, scores)
        top, bottom = min(boxes[box, 0], boxes[box, 2]), max(boxes[box, 0], boxes[box, 2])
        left, right = min(boxes[box, 1], boxes[box, 3]), max(boxes[box, 1], boxes[box, 3])
        area, most = single(single(bottom - top) * single(right - left)), 0.0
        for other in range(count):
            height = single(min(bottom, kept[other, 2]) - max(top, kept[other, 0]))
            width = single(min(right, kept[other, 3]) - max(left, kept[other, 1]))
            if (height > 0) & (width > 0) and single(height * width) > 0:
                shared = single(height * width)
                most = max(most, single(shared / single(single(area + kept[other, 4]) - shared)))
                if most > threshold:
                    break
        if count == 0 or most < threshold or (spares_ties and most == threshold):
            kept[count, 0], kept[count, 1], kept[count, 2], kept[count, 3] = top, left, bottom, right
            kept[count, 4], chosen[count] = area, box
            count += 1
    return count


def chosen_boxes(boxes: Array, scores: Array, most: Any, threshold: Any, floor: Any, spares_ties: bool) -> Array:
    """Best first. A box goes if it overlaps a chosen one by the threshold, or with `spares_ties` by more."""
    chosen = np.empty(min(int(most), len(scores)), np.int32)
    scratch = np.empty(len(scores), np.int32), np.empty((len(chosen), 5), np.float32)
    boxes, scores = (np.asarray(each, np.float32) for each in (boxes, scores))
    return chosen[: _choose(boxes, scores, single(threshold), single(floor), spares_ties, *scratch, chosen)]
