"""Ops that sort strings and numbers into buckets, as feature columns do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape
from stillflow.formats import hashes
from stillflow.jit.scalar import ScalarKernel
from stillflow.ops.shape_rules import same_shape
from stillflow.ops.string_tensors import host_op, only, shape_of, strings, vector


def fingerprints(texts: Array) -> Array:
    """Of a vector of strings, as uint64."""
    bits = np.empty(len(texts), np.int64)
    hashes.fingerprint64(texts, 0, bits)
    return bits.view(np.uint64)


def _buckets(tensor: Array, hash: ScalarKernel, count: int, *key: int) -> Array:
    if count < 1:
        raise errors.invalid(f"num_buckets must be at least 1, not {count}.")
    buckets = np.empty(shape_of(tensor), np.int64)
    hash(vector(tensor), count, buckets.ravel(), *key)
    return buckets


@host_op("StringToHashBucketFast", "input: string -> output: int64", shape=same_shape)
def string_to_hash_bucket_fast(xp: Arrays, input: Array, *, num_buckets: int) -> Array:
    return _buckets(input, hashes.fingerprint64, num_buckets)


@host_op("StringToHashBucket", "string_tensor: string -> output: int64", shape=same_shape)
def string_to_hash_bucket(xp: Arrays, string_tensor: Array, *, num_buckets: int) -> Array:
    return _buckets(string_tensor, hashes.murmur64, num_buckets)


@host_op("StringToHashBucketStrong", "input: string -> output: int64", shape=same_shape)
def string_to_hash_bucket_strong(xp: Arrays, input: Array, *, num_buckets: int, key: Sequence[int]) -> Array:
    if len(key) != 2:
        raise errors.invalid(f"The key must be two integers, not {len(key)}.")
    return _buckets(input, hashes.siphash, num_buckets, *key)


@host_op(
    "Fingerprint",
    "data: T, method: string -> fingerprint: uint8",
    shape=lambda op: ((op.inputs[0].extents or (None,))[0], 8),
)
def fingerprint(xp: Arrays, data: Array, method: Array) -> Array:
    if only(method, "method") != b"farmhash64" or not np.ndim(data):
        raise errors.invalid("Fingerprints need the method 'farmhash64', and data with at least one dimension.")
    rows = data
    if data.dtype == object:
        rows = fingerprints(data.ravel()).reshape(data.shape)
    if data.dtype != object or data.size != len(data):
        rows = fingerprints(strings([row.tobytes() for row in rows]))
    return rows.ravel().view(np.uint8).reshape(-1, 8)


def _per_feature(op: Operation) -> list[Shape]:
    return [tensor.extents for tensor in op.inputs[: len(op.outputs)]]


@host_op(
    "BoostedTreesBucketize",
    "float_values: num_features*float32, bucket_boundaries: num_features*float32 -> buckets: num_features*int32",
    shape=_per_feature,
)
def boosted_trees_bucketize(xp: Arrays, float_values: list[Array], bucket_boundaries: list[Array]) -> Any:
    return [
        np.minimum(np.searchsorted(boundaries, values), max(len(boundaries) - 1, 0)).astype(np.int32)
        for values, boundaries in zip(float_values, bucket_boundaries)
    ]


@host_op("BucketizeWithInputBoundaries", "input: T, boundaries: float32 -> output: int32", shape=same_shape)
def bucketize_with_input_boundaries(xp: Arrays, input: Array, boundaries: Array) -> Array:
    edges = np.ravel(boundaries)
    if np.any(edges[1:] < edges[:-1]):
        raise errors.invalid("The bucket boundaries must be sorted.")
    return np.searchsorted(edges, input, side="right").astype(np.int32)
