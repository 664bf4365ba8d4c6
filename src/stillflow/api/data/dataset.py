"""`tf.data.Dataset`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from stillflow.api.array import gathering, shaping
from stillflow.api.data import iterators, nesting, specs, tracing
from stillflow.api.data.options import Options
from stillflow.api.flow import assertions
from stillflow.api.random import seeds
from stillflow.api.text import strings
from stillflow.core import dtypes, registry
from stillflow.core.composites import SparseTensor
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import IntLike, Nest, TensorLike
from stillflow.core.scopes import control_dependencies, name_scope
from stillflow.core.shapes import TensorShape, as_shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import constant_value, constant_value_as_shape, known_value

AUTOTUNE = -1


def integers(**values: Any) -> list[Tensor]:
    return [convert_to_tensor(value, dtypes.int64, name) for name, value in values.items()]


def flag(**named: Any) -> Tensor:
    ((name, value),) = named.items()
    return convert_to_tensor(value, dtypes.bool, name)


def seed_tensors(seed: Any) -> list[Tensor]:
    graph_seed, op_seed = seeds.get_seed(seed)
    if graph_seed is None:
        return integers(seed=0, seed2=0)
    (first,) = integers(seed=graph_seed)
    with name_scope("seed2") as scope:
        second = convert_to_tensor(op_seed, dtypes.int64)
        unseeded = raw.LogicalAnd(raw.Equal(first, 0), raw.Equal(second, 0))
        return [first, gathering.where(unseeded, constant(2**31 - 1, dtypes.int64), second, name=scope)]


def built(op_type: str, spec: Any, *inputs: Any, parents: Sequence[Dataset] = (), **attrs: Any) -> Dataset:
    """The dataset that an op makes, with the options of its `parents`."""
    declared = registry.lookup(op_type).keywords  # type: ignore[union-attr]
    attrs |= {name: value for name, value in specs.flat_structure(spec).items() if name in declared}
    options = [each._options for each in parents if each._options]
    return DatasetV1Adapter(
        getattr(raw, op_type)(*inputs, **attrs), spec, reduce(Options.merge, options) if options else None
    )


def derived(source: Dataset, op_type: str, *inputs: Any, spec: Any = None, **attrs: Any) -> Dataset:
    spec = source.element_spec if spec is None else spec
    return built(op_type, spec, source._variant_tensor, *inputs, parents=[source], **attrs)


def batched_spec(spec: Any, size: Tensor, drop_remainder: Tensor) -> Any:
    known = constant_value(size) if constant_value(drop_remainder) else None
    return nesting.map_structure(lambda each: each.batched(known), spec)


def _unbatched_spec(spec: Any) -> Any:
    inner = nesting.map_structure(lambda each: each.unbatched(), spec)
    lengths = [getattr(each, "_dataset_shape", each.shape)[:1] for each in nesting.flatten(spec)]
    try:
        reduce(TensorShape.merge_with, lengths)
    except ValueError:
        raise ValueError(
            f"All components must have the same first dimension, not {', '.join(map(str, lengths))}."
        ) from None
    return inner


def _padded_shape(given: Any, spec: specs.TensorSpec) -> Tensor:
    try:
        given = [-1 if extent is None else extent for extent in as_shape(given).as_list()]
        tensor = convert_to_tensor(given, dtypes.int64)
    except (TypeError, ValueError):
        tensor = convert_to_tensor(given, preferred_dtype=dtypes.int64)
    if tensor.dtype is not dtypes.int64:
        raise TypeError(f"A padded shape must be int64, not {tensor.dtype.name}.")
    tensor.shape.assert_has_rank(1)
    padded, own = constant_value_as_shape(tensor), spec.shape
    too_small = any(None not in (a, b) and a < b for a, b in zip(padded.extents or (), own.extents or ()))  # type: ignore[operator]
    if too_small or len({padded.rank, own.rank} - {None}) > 1:
        raise ValueError(f"A component of shape {own} cannot be padded to {padded}.")
    if (known := known_value(tensor)) is not None and (known < -1).any():
        # As in TensorFlow, this is an error only once the dataset is used.
        refusal = raw.Assert(False, [convert_to_tensor(f"A padded extent is -1 or more, but the shape is {known}.")])
        with tensor.graph.control_dependencies([refusal]):
            return raw.Identity(tensor)
    return tensor


def _padding_value(given: Any, spec: specs.TensorSpec) -> Tensor:
    tensor = convert_to_tensor(given, name="padding_value")
    tensor.shape.assert_has_rank(0)
    if tensor.dtype is not spec.dtype:
        raise TypeError(f"The padding value is {tensor.dtype.name}, but its component is {spec.dtype.name}.")
    return tensor


class Dataset(specs.Structured):
    """A recipe for a sequence of elements, each a tensor or a tuple or dict of them.

    Each method gives a new dataset. Read it through `make_one_shot_iterator().get_next()`.
    """

    def __init__(self, variant_tensor: Tensor, element_spec: Nest, options: Options | None = None) -> None:
        self._variant_tensor, self.element_spec, self._options = variant_tensor, element_spec, options

    def __repr__(self) -> str:
        shapes, types = (
            str(nesting.map_structure(show, parts)).replace("'", "")
            for show, parts in ((str, self.output_shapes), (repr, self.output_types))
        )
        name = type(self).__name__
        return f"<{name}{'V1' * name.endswith('Dataset')} shapes: {shapes}, types: {types}>"

    def __iter__(self) -> Any:
        raise RuntimeError("A Dataset is not iterable in a graph; run make_one_shot_iterator().get_next() instead.")

    @staticmethod
    def from_tensors(tensors: Nest) -> Dataset:
        """A dataset whose only element is `tensors`, whole. Compare `from_tensor_slices`."""
        with name_scope("normalize_element"):
            element, spec = specs.normalized(tensors)
        return built("TensorDataset", spec, specs.packed(spec, element))

    @staticmethod
    def from_tensor_slices(tensors: Nest) -> Dataset:
        """One element for each row, along the first axis, of a tensor or of a tuple or dict of equally long ones.

        A list is one tensor. Arrays become constants of the graph.
        """
        with name_scope("normalize_element"):
            element, spec = specs.normalized(tensors)
        return built("TensorSliceDataset", _unbatched_spec(spec), specs.packed(spec, element, batched=True))

    @staticmethod
    def from_sparse_tensor_slices(sparse_tensor: SparseTensor) -> Dataset:
        """One element for each row of a sparse tensor: a tuple of that row's indices, values and dense shape."""
        if not isinstance(sparse_tensor, SparseTensor):
            raise TypeError(f"Expected a SparseTensor, not {type(sparse_tensor).__name__}.")
        parts = (sparse_tensor.indices, sparse_tensor.values, sparse_tensor.dense_shape)
        rank = parts[2].shape[0] - 1
        spec = tuple(specs.TensorSpec(shape, part.dtype) for shape, part in zip(([None, rank], [None], [rank]), parts))
        return built("SparseTensorSliceDataset", spec, *parts)

    @staticmethod
    def from_generator(
        generator: Callable[..., Any],
        output_types: Nest,
        output_shapes: Nest = None,
        args: Sequence[TensorLike] | None = None,
    ) -> Dataset:
        """The elements that `generator(*args)` yields, with the given types and shapes.

        It is called anew for each pass. The generator is Python, so it is not saved with the graph.
        """
        from stillflow.api.data.generators import GeneratorCalls

        if not callable(generator):
            raise TypeError("generator must be callable: pass the generator function, not its result.")
        spec = specs.from_legacy(output_types, output_shapes)
        tensors = [convert_to_tensor(each, name=f"args_{i}") for i, each in enumerate(() if args is None else args)]
        calls = GeneratorCalls(generator, spec, tensors)
        return Dataset.from_tensors(0).flat_map(lambda _: from_variant(calls.variant(), spec))

    @staticmethod
    def range(*args: IntLike) -> Dataset:
        """The int64 scalars that Python's `range` would give for the same one to three arguments."""
        if not 1 <= len(args) <= 3:
            raise ValueError(f"Dataset.range takes one to three arguments, not {len(args)}.")
        start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
        return built("RangeDataset", specs.TensorSpec((), dtypes.int64), *integers(start=start, stop=stop, step=step))

    @staticmethod
    def zip(datasets: Nest) -> Dataset:
        """Takes an element from each of a tuple or dict of datasets at a time, until the shortest ends."""
        parts = nesting.flatten(datasets)
        if not all(isinstance(each, Dataset) for each in parts):
            raise TypeError("Dataset.zip takes datasets in a tuple or a dict; a list will not do.")
        spec = nesting.pack_sequence_as(datasets, [each.element_spec for each in parts])
        return built("ZipDataset", spec, [each._variant_tensor for each in parts], parents=parts)

    @staticmethod
    def list_files(file_pattern: TensorLike, shuffle: bool | None = None, seed: IntLike | None = None) -> Dataset:
        """The names of the files that match one or more glob patterns, shuffled unless `shuffle=False`."""
        with name_scope("list_files"):
            pattern = convert_to_tensor(file_pattern, dtypes.string, "file_pattern")
            files = raw.MatchingFiles(pattern)
            found = raw.Greater(shaping.shape(files)[0], 0, name="match_not_empty")
            patterns = strings.reduce_join(pattern, separator=", ")
            message = raw.Add("No files matched pattern: ", patterns, name="message")
            with control_dependencies([assertions.Assert(found, [message], summarize=1, name="assert_not_empty")]):
                files = shaping.identity(files)
            dataset = Dataset.from_tensor_slices(files)
            if shuffle or shuffle is None:
                return dataset.shuffle(raw.Maximum(shaping.shape(files, out_type=dtypes.int64)[0], 1), seed)
            return dataset

    def concatenate(self, dataset: Dataset) -> Dataset:
        """These elements and then those of `dataset`, which must have the same structure and types."""
        spec, parts = specs.relaxed(self.element_spec, specs.get_structure(dataset)), [self, dataset]
        return built("ConcatenateDataset", spec, *(each._variant_tensor for each in parts), parents=parts)

    def prefetch(self, buffer_size: IntLike | None) -> Dataset:
        """Prepares up to `buffer_size` elements ahead of the reader, so that input overlaps with the step."""
        return derived(self, "PrefetchDataset", *integers(buffer_size=AUTOTUNE if buffer_size is None else buffer_size))

    def repeat(self, count: IntLike | None = None) -> Dataset:
        """All elements `count` times over, or for ever if that is None or -1."""
        return derived(self, "RepeatDataset", *integers(count=-1 if count is None else count))

    def enumerate(self, start: IntLike = 0) -> Dataset:
        """Pairs `(index, element)`, with an int64 index that counts from `start`."""
        return Dataset.zip((Dataset.range(start, dtypes.int64.max), self))

    def shuffle(
        self, buffer_size: IntLike, seed: IntLike | None = None, reshuffle_each_iteration: bool | None = None
    ) -> Dataset:
        """Draws each element at random from a buffer of the next `buffer_size`; a full shuffle needs room for all.

        Each pass has another order, unless `reshuffle_each_iteration` is False.
        """
        inputs = integers(buffer_size=buffer_size) + seed_tensors(seed)
        return derived(self, "ShuffleDataset", *inputs, reshuffle_each_iteration=reshuffle_each_iteration)

    def cache(self, filename: TensorLike = "") -> Dataset:
        """Keeps the elements of the first complete pass for later ones, in memory or on disk.

        The file is `<filename>.cache`, in a format that TensorFlow does not read.
        """
        return derived(self, "CacheDataset", convert_to_tensor(filename, dtypes.string, "filename"))

    def take(self, count: IntLike) -> Dataset:
        """At most the first `count` elements; -1 takes all."""
        return derived(self, "TakeDataset", *integers(count=count))

    def skip(self, count: IntLike) -> Dataset:
        """The elements after the first `count`; -1 skips all."""
        return derived(self, "SkipDataset", *integers(count=count))

    def shard(self, num_shards: IntLike, index: IntLike) -> Dataset:
        """Every `num_shards`-th element, starting at `index`: one worker's share."""
        return derived(self, "ShardDataset", *integers(num_shards=num_shards, index=index))

    def batch(self, batch_size: IntLike, drop_remainder: bool | Tensor = False) -> Dataset:
        """Stacks each `batch_size` elements, which must have equal shapes, along a new first axis.

        The last batch may be smaller. `drop_remainder` leaves it out, which makes the batch's extent static.
        """
        (size,), drop = integers(batch_size=batch_size), flag(drop_remainder=drop_remainder)
        return derived(self, "BatchDatasetV2", size, drop, spec=batched_spec(self.element_spec, size, drop))

    def padded_batch(
        self,
        batch_size: IntLike,
        padded_shapes: Nest,
        padding_values: Nest = None,
        drop_remainder: bool | Tensor = False,
    ) -> Dataset:
        """`batch`, after padding each component to its entry of `padded_shapes`, where None means the batch's longest.

        The padding is zeros or empty strings, unless `padding_values` has a scalar for each component.
        """
        spec, leaves = self.element_spec, nesting.flatten(self.element_spec)
        if not all(isinstance(each, specs.TensorSpec) for each in leaves):
            raise TypeError("padded_batch takes only dense tensors; batch() pads sparse ones by itself.")
        (size,) = integers(batch_size=batch_size)
        shapes = list(map(_padded_shape, nesting.flatten_up_to(spec, padded_shapes), leaves))
        zeros = ["" if each.dtype is dtypes.string else np.zeros((), each.dtype.numpy) for each in leaves]
        given = zeros if padding_values is None else nesting.flatten_up_to(spec, padding_values)
        paddings, drop = list(map(_padding_value, given, leaves)), flag(drop_remainder=drop_remainder)
        padded = [each.with_shape(constant_value_as_shape(shape)) for each, shape in zip(leaves, shapes)]
        spec = batched_spec(nesting.pack_sequence_as(spec, padded), size, drop)
        return derived(self, "PaddedBatchDatasetV2", size, shapes, paddings, drop, spec=spec)

    def unbatch(self) -> Dataset:
        """Undoes `batch`: each row along an element's first axis becomes an element."""
        spec = self.element_spec
        inner = _unbatched_spec(spec)
        in_rows = self.map(lambda *parts: specs.packed(spec, parts, batched=True))
        return derived(in_rows, "UnbatchDataset", spec=inner)

    def window(
        self, size: IntLike, shift: IntLike | None = None, stride: IntLike = 1, drop_remainder: bool | Tensor = False
    ) -> Dataset:
        """Windows of `size` elements `stride` apart, one every `shift`.

        Each component of a window is itself a dataset. To get tensors, follow it with `flat_map(lambda window:
        window.batch(size))`.
        """
        inputs = integers(size=size, shift=size if shift is None else shift, stride=stride)
        spec = nesting.map_structure(specs.DatasetSpec, self.element_spec)
        return derived(self, "WindowDataset", *inputs, flag(drop_remainder=drop_remainder), spec=spec)

    def map(self, map_func: Callable[..., Any], num_parallel_calls: IntLike | None = None) -> Dataset:
        """Transforms each element by `map_func`, which is called once, on tensors, with a tuple as several arguments.

        `num_parallel_calls` keeps the order, and uses at most one thread for each core. Unlike in 1.15, a function with
        seeded random ops, `py_func` or variables runs in order on one thread.
        """
        function, captured, spec = tracing.trace(map_func, self.element_spec, "map")
        if num_parallel_calls is None:
            return derived(self, "MapDataset", captured, spec=spec, f=function)
        calls = convert_to_tensor(num_parallel_calls, dtypes.int32, "num_parallel_calls")
        return derived(self, "ParallelMapDataset", captured, calls, spec=spec, f=function)

    def flat_map(self, map_func: Callable[..., Any]) -> Dataset:
        """Turns each element into a dataset by `map_func`, and gives those datasets' elements one after another."""
        traced = tracing.trace(map_func, self.element_spec, "flat_map")
        return derived(self, "FlatMapDataset", traced.captured, spec=traced.inner_spec(), f=traced.function)

    def interleave(
        self,
        map_func: Callable[..., Any],
        cycle_length: IntLike = AUTOTUNE,
        block_length: IntLike = 1,
        num_parallel_calls: IntLike | None = None,
    ) -> Dataset:
        """`flat_map` that keeps `cycle_length` datasets open, and takes `block_length` elements from each in turn."""
        traced = tracing.trace(map_func, self.element_spec, "interleave")
        calls = {} if num_parallel_calls is None else {"num_parallel_calls": num_parallel_calls}
        inputs = integers(cycle_length=cycle_length, block_length=block_length, **calls)
        op_type = "ParallelInterleaveDatasetV2" if calls else "InterleaveDataset"
        return derived(self, op_type, traced.captured, *inputs, spec=traced.inner_spec(), f=traced.function)

    def filter(self, predicate: Callable[..., Any]) -> Dataset:
        """Only the elements for which `predicate` gives a true bool scalar. It is called once, on tensors."""
        function, captured, _ = tracing.trace(predicate, self.element_spec, "filter").giving_scalar(dtypes.bool)
        return derived(self, "FilterDataset", captured, predicate=function)

    map_with_legacy_function, filter_with_legacy_function = map, filter

    def reduce(self, initial_state: Nest, reduce_func: Callable[..., Any]) -> Nest:
        """The final state, as tensors, after `state = reduce_func(state, element)` for every element."""
        with name_scope("initial_state"), name_scope("normalize_element"):
            state, spec = specs.normalized(initial_state)
        traced, spec = tracing.trace_fold(reduce_func, spec, self.element_spec, "reduce")
        inputs = (self._variant_tensor, specs.packed(spec, state), traced.captured)
        return specs.unpacked(spec, raw.ReduceDataset(*inputs, f=traced.function, **specs.flat_structure(spec)))

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """`transformation_func(self)`, so that the functions of `tf.data.experimental` fit in a chain of calls."""
        dataset = transformation_func(self)
        if not isinstance(dataset, Dataset):
            raise TypeError(f"The transformation must return a Dataset, not {type(dataset).__name__}.")
        return dataset

    def options(self) -> Options:
        """A copy of the options that were set on this dataset and on those that it comes from."""
        return Options().merge(self._options or Options())

    def with_options(self, options: Options) -> Dataset:
        """The same elements with `options` merged in. One that is already set to another value raises ValueError."""
        return DatasetV1Adapter(self._variant_tensor, self.element_spec, self.options().merge(options))

    def make_one_shot_iterator(self) -> iterators.Iterator:
        """An iterator that needs no initializing and makes one pass.

        No placeholder, variable or table may be behind it.
        """
        return iterators.make_one_shot_iterator(self)

    def make_initializable_iterator(self, shared_name: str | None = None) -> iterators.Iterator:
        """An iterator that starts a pass each time its `initializer` runs, which is when placeholders are fed."""
        return iterators.make_initializable_iterator(self, shared_name)


class DatasetV1Adapter(Dataset):
    """What TensorFlow calls a derived dataset when it prints one."""


def from_variant(variant: Tensor, structure: Nest) -> Dataset:
    """The dataset behind a variant tensor from `to_variant`, whose elements have the spec `structure`."""
    return DatasetV1Adapter(variant, structure)


def to_variant(dataset: Dataset) -> Tensor:
    """The scalar variant tensor that stands for a dataset in the graph."""
    return dataset._variant_tensor
