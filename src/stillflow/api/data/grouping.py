"""Transformations that sort a dataset's elements into groups by a key."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from stillflow.api.data import nesting, specs, tracing
from stillflow.api.data.dataset import Dataset, derived
from stillflow.api.data.transformations import Function, Transformation
from stillflow.api.flow import assertions
from stillflow.api.math import elementwise, reductions
from stillflow.core import dtypes
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import IntLike, Nest
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import as_shape
from stillflow.core.tensor import Tensor

_KEY = specs.TensorSpec((), dtypes.int64)


def _trace_integer(function: Function, spec: Any, label: str) -> tracing.Traced:
    traced = tracing.trace(lambda *args: convert_to_tensor(function(*args), dtypes.int64), spec, label)
    return traced.giving_scalar(dtypes.int64)


def _grouped(dataset: Dataset, op_type: str, spec: Any, **functions: tracing.Traced) -> Dataset:
    attrs = {name: each.function for name, each in functions.items()}
    return derived(dataset, op_type, *(each.captured for each in functions.values()), spec=spec, **attrs)


def group_by_window(
    key_func: Function,
    reduce_func: Function,
    window_size: IntLike | None = None,
    window_size_func: Function | None = None,
) -> Transformation:
    """Collects elements by their int64 `key_func`, and gives those of the dataset `reduce_func(key, window)`.

    A window is a dataset of `window_size` elements with one key, or of fewer at the end.
    """
    if (window_size is None) == (window_size_func is None):
        raise ValueError("Give either window_size or window_size_func.")

    def apply(dataset: Dataset) -> Dataset:
        key = _trace_integer(key_func, dataset.element_spec, "key")
        reduce = tracing.trace(reduce_func, (_KEY, specs.DatasetSpec(dataset.element_spec)), "window")
        size = _trace_integer(window_size_func or (lambda _: window_size), _KEY, "window_size")
        spec = reduce.inner_spec()
        return _grouped(dataset, "GroupByWindowDataset", spec, key_func=key, reduce_func=reduce, window_size_func=size)

    return apply


def bucket_by_sequence_length(
    element_length_func: Function,
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Nest = None,
    padding_values: Nest = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: bool = False,
) -> Transformation:
    """Batches elements of similar length together, so that little padding is needed.

    `bucket_boundaries` are the lengths at which a new bucket starts, and `bucket_batch_sizes` has one entry more.
    """
    if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
        raise ValueError("bucket_batch_sizes must have one more entry than bucket_boundaries.")
    with name_scope("bucket_by_seq_length"):
        sizes = constant(bucket_batch_sizes, dtypes.int64)

    def boundaries() -> Tensor:
        return constant(list(bucket_boundaries), dtypes.int64)

    def bucket_of(*element: Any) -> Tensor:
        length = elementwise.cast(element_length_func(*element), dtypes.int64)
        return reductions.reduce_sum(elementwise.cast(boundaries() <= length, dtypes.int64))

    def batch(bucket: Tensor, window: Dataset) -> Dataset:
        if no_padding:
            return window.batch(sizes[bucket], drop_remainder)
        longest = None
        if pad_to_bucket_boundary:
            complaint = "With pad_to_bucket_boundary, every element must be shorter than the last boundary."
            check = assertions.Assert(bucket < len(bucket_boundaries), [complaint])
            with bucket.graph.control_dependencies([check]):
                longest = boundaries()[bucket] - 1

        def filled(shape: Any) -> list[Any]:
            return [longest if extent is None else extent for extent in as_shape(shape).as_list()]

        shapes = nesting.map_structure_up_to(window.element_spec, filled, padded_shapes or window.output_shapes)
        return window.padded_batch(sizes[bucket], shapes, padding_values, drop_remainder)

    return group_by_window(bucket_of, batch, window_size_func=lambda bucket: sizes[bucket])


class Reducer(NamedTuple):
    """A fold: `init_func(key)` starts a state, `reduce_func(state, element)` advances it, `finalize_func` ends it."""

    init_func: Function
    reduce_func: Function
    finalize_func: Function


def group_by_reducer(key_func: Function, reducer: Reducer) -> Transformation:
    """Folds the elements that share an int64 `key_func` with `reducer`, and gives one result for each key."""

    def apply(dataset: Dataset) -> Dataset:
        key = _trace_integer(key_func, dataset.element_spec, "key")
        begin = tracing.trace(reducer.init_func, _KEY, "init")
        advance, state = tracing.trace_fold(reducer.reduce_func, begin.spec, dataset.element_spec, "reduce")
        end = tracing.trace(reducer.finalize_func, state, "finalize")
        functions = {"key_func": key, "init_func": begin, "reduce_func": advance, "finalize_func": end}
        return _grouped(dataset, "ExperimentalGroupByReducerDataset", end.spec, **functions)

    return apply


def reduce_dataset(dataset: Dataset, reducer: Reducer) -> Nest:
    """Folds a whole dataset with `reducer`, and gives the final state: as in 1.15, `finalize_func` is not applied."""
    return dataset.reduce(reducer.init_func(constant(0, dtypes.int64)), reducer.reduce_func)
