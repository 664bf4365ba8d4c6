"""Ops that describe a tensor as a serialized Summary message, for TensorBoard."""

from __future__ import annotations

import math
import operator
import sys
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.attrs import to_text
from stillflow.core.registry import op
from stillflow.formats import protos, tensor_proto
from stillflow.ops.context import Context
from stillflow.ops.shape_rules import scalars
from stillflow.ops.string_tensors import items, only, scalar

_SUMMARY: dict[str, Any] = {"shape": scalars, "host": True, "differentiable": False}
_RED = np.array([255, 0, 0, 255], np.uint8)
# An image whose values are all smaller than this is blank, not stretched.
_FAINTEST = 1e-6
# Up to this many values are counted sooner by Python than by a dozen calls to NumPy.
_FEW_VALUES = 128


def _summary(*values: dict[str, Any]) -> Array:
    return scalar(protos.Summary(value=values).SerializeToString())


def _tag(tag: Array) -> str:
    return to_text(only(tag, "tag"))


@op("ScalarSummary", "tags: string, values: T -> summary: string", types=dtypes.REALS, **_SUMMARY)
def scalar_summary(xp: Arrays, tags: Array, values: Array) -> Array:
    names = [to_text(each) for each in items(tags)]
    if np.shape(tags) != values.shape:
        raise errors.invalid(
            f"The summary {names} has tags of the shape {list(np.shape(tags))}, but values of {list(values.shape)}. "
            "A scalar summary takes one number; use tf.reduce_mean, or tf.summary.histogram."
        )
    numbers = values.astype(np.float32).ravel().tolist()
    return _summary(*({"tag": name, "simple_value": number} for name, number in zip(names, numbers)))


@cache
def _bucket_limits() -> np.ndarray:
    """TensorFlow's: steps of 10% from 1e-12 to 1e20, on both sides of zero."""
    limits = [1e-12]
    while limits[-1] < 1e20:
        limits.append(limits[-1] * 1.1)
    limits[-1] = sys.float_info.max
    return np.array([*(-limit for limit in reversed(limits)), 0, *limits])


@cache
def _listed_limits() -> list[float]:
    return _bucket_limits().tolist()


def _tally(values: np.ndarray) -> tuple[dict[int, int], float, float, float, float]:
    """Each bucket that is not empty, in order, with its count; then the least, the largest, the sum and the squares."""
    limits, last = _listed_limits(), len(_listed_limits()) - 1
    if values.size > _FEW_VALUES:
        values = np.sort(values, None).astype(np.float64)
        counts = np.diff(np.searchsorted(values, _bucket_limits()[:-1]), prepend=0, append=values.size)
        buckets = dict(zip(np.flatnonzero(counts).tolist(), counts[counts > 0].tolist()))
        return buckets, values[0], values[-1], values.sum(), np.einsum("i,i", values, values)
    numbers, buckets = sorted(values.ravel().tolist()), {}
    for number in numbers:
        bucket = bisect(limits, number, 0, last)
        buckets[bucket] = buckets.get(bucket, 0) + 1
    least, largest = (numbers[0], numbers[-1]) if numbers else (limits[-1], limits[0])
    return buckets, least, largest, sum(numbers), sum(map(operator.mul, numbers, numbers))


@op("HistogramSummary", "tag: string, values: T=float32 -> summary: string", types=dtypes.REALS, **_SUMMARY)
def histogram_summary(xp: Arrays, tag: Array, values: Array) -> Array:
    summary, limits = protos.Summary(), _listed_limits()
    histogram = summary.value.add(tag=_tag(tag)).histo
    buckets, histogram.min, histogram.max, histogram.sum, histogram.sum_squares = _tally(values)
    if not math.isfinite(histogram.sum) and not np.isfinite(values).all():
        raise errors.invalid(f"{'Nan' if np.isnan(values).any() else 'Infinity'} in summary histogram for: {_tag(tag)}")
    # A run of empty buckets is stored as its last one.
    kept = sorted({*buckets, *[bucket - 1 for bucket in buckets if bucket], len(limits) - 1})
    histogram.num = values.size
    histogram.bucket_limit.extend([limits[bucket] for bucket in kept])
    histogram.bucket.extend([buckets.get(bucket, 0) for bucket in kept])
    return scalar(summary.SerializeToString())


def _numbered(tag: Array, kind: str, batch: Array, most: int) -> Iterator[tuple[str, Array]]:
    for index, item in enumerate(batch[:most]):
        yield f"{_tag(tag)}/{kind}" + (f"/{index}" if most > 1 else ""), item


def _as_bytes(image: Array, bad_color: Array) -> np.ndarray:
    """Stretches floats over 0 to 255, with zero at black or, if some are negative, at grey."""
    if image.dtype == np.uint8:
        return image
    image = image.astype(np.float16 if image.dtype == np.float16 else np.float32)
    good = np.isfinite(image).all(-1, keepdims=True)
    finite = np.where(good, image, 0).astype(np.float32)
    top, zero = (127, 128) if finite.min() < 0 else (255, 0)
    largest = np.abs(finite).max()
    scale = image.dtype.type(top / largest if largest >= _FAINTEST else 0)
    return np.where(good, image * scale + zero, bad_color[: image.shape[-1]]).astype(np.uint8)


def _image(xp: Arrays, pixels: np.ndarray) -> dict[str, Any]:
    from stillflow.ops.image_files import encode_png

    sizes = dict(zip(("height", "width", "colorspace"), pixels.shape))
    return {**sizes, "encoded_image_string": encode_png(xp, pixels).item()}


@op(
    "ImageSummary",
    "tag: string, tensor: T=float32 -> summary: string",
    types={dtypes.uint8, dtypes.float16, dtypes.float32, dtypes.float64},
    **_SUMMARY,
)
def image_summary(xp: Arrays, tag: Array, tensor: Array, *, max_images: int = 3, bad_color: Array = _RED) -> Array:
    if tensor.ndim != 4 or tensor.shape[3] not in (1, 3, 4) or 0 in tensor.shape[1:3]:
        raise errors.invalid(f"Images must have the shape [batch, height, width, 1 or 3 or 4], not {tensor.shape}.")
    images = _numbered(tag, "image", tensor, max_images)
    return _summary(*({"tag": name, "image": _image(xp, _as_bytes(image, bad_color))} for name, image in images))


def _audio(xp: Arrays, samples: np.ndarray, rate: float) -> dict[str, Any]:
    from stillflow.ops.audio import encode_wav

    samples = samples if samples.ndim == 2 else samples[:, None]
    sizes = {"sample_rate": rate, "num_channels": samples.shape[1], "length_frames": len(samples)}
    contents = encode_wav(xp, samples, max(round(rate), 1)).item()
    return {**sizes, "content_type": "audio/wav", "encoded_audio_string": contents}


@op("AudioSummary", "tag: string, tensor: float32 -> summary: string", **_SUMMARY)
def legacy_audio_summary(xp: Arrays, tag: Array, tensor: Array, *, sample_rate: float, max_outputs: int = 3) -> Array:
    if tensor.ndim not in (2, 3) or 0 in tensor.shape[2:] or not sample_rate > 0:
        raise errors.invalid(
            "Audio needs the shape [batch, frames] or [batch, frames, channels] and a positive rate, "
            f"not {tensor.shape} and {sample_rate}."
        )
    sounds = _numbered(tag, "audio", tensor, max_outputs)
    return _summary(*({"tag": name, "audio": _audio(xp, sound, sample_rate)} for name, sound in sounds))


@op("AudioSummaryV2", "tag: string, tensor: float32, sample_rate: float32 -> summary: string", **_SUMMARY)
def audio_summary(xp: Arrays, tag: Array, tensor: Array, sample_rate: Array, *, max_outputs: int = 3) -> Array:
    return legacy_audio_summary(xp, tag, tensor, sample_rate=only(sample_rate, "sample_rate"), max_outputs=max_outputs)


def _tensor(ctx: Context, tensor: Array) -> Any:
    dtype = ctx.op.attrs["T"]
    return tensor_proto.array_to_proto(np.asarray(tensor, dtype.numpy), dtype)


@op("TensorSummaryV2", "tag: string, tensor: T, serialized_summary_metadata: string -> summary: string", **_SUMMARY)
def tensor_summary(xp: Arrays, tag: Array, tensor: Array, serialized_summary_metadata: Array, *, ctx: Context) -> Array:
    metadata = parsed(protos.SummaryMetadata, only(serialized_summary_metadata, "serialized_summary_metadata"))
    return _summary({"tag": _tag(tag), "tensor": _tensor(ctx, tensor), "metadata": metadata})


@op("TensorSummary", "tensor: T -> summary: string", **_SUMMARY)
def legacy_tensor_summary(
    xp: Arrays,
    tensor: Array,
    *,
    ctx: Context,
    description: str = "",
    labels: Sequence[str] = (),
    display_name: str = "",
) -> Array:
    return _summary({"node_name": ctx.op.name, "tensor": _tensor(ctx, tensor)})


def parsed(kind: Any, data: bytes) -> Any:
    from google.protobuf.message import DecodeError

    try:
        return kind.FromString(data)
    except DecodeError:
        raise errors.invalid(f"An input is not a serialized {kind.DESCRIPTOR.name}.") from None


@op("MergeSummary", "inputs: N*string -> summary: string", **_SUMMARY)
def merge_summaries(xp: Arrays, inputs: list[Array]) -> Array:
    # Messages that are laid end to end read as their merge.
    merged = b"".join(each for tensor in inputs for each in items(tensor))
    tags = Counter(value.tag for value in parsed(protos.Summary, merged).value if value.tag)
    if repeated := [tag for tag, count in tags.items() if count > 1]:
        raise errors.invalid(f"Duplicate tag {repeated[0]!r} found in summary inputs; list each summary once.")
    return scalar(merged)
