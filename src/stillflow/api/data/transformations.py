"""`tf.data.experimental` and `tf.contrib.data`: mostly functions that make an argument for `Dataset.apply`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

from stillflow.api.array import shaping
from stillflow.api.data import nesting, specs, tracing
from stillflow.api.data.dataset import Dataset, batched_spec, built, derived, flag, integers, seed_tensors
from stillflow.api.io import parsing
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import DTypeLike, IntLike, Nest, ShapeLike, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import TensorShape, as_shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

Transformation: TypeAlias = Callable[[Dataset], Dataset]
Function: TypeAlias = Callable[..., Any]
INFINITE_CARDINALITY, UNKNOWN_CARDINALITY = -1, -2


def map_and_batch(
    map_func: Function,
    batch_size: IntLike,
    num_parallel_batches: IntLike | None = None,
    drop_remainder: bool | Tensor = False,
    num_parallel_calls: IntLike | None = None,
) -> Transformation:
    """`map` and then `batch`, as one transformation for `Dataset.apply`."""
    if num_parallel_batches is not None and num_parallel_calls is not None:
        raise ValueError("Give num_parallel_batches or num_parallel_calls, not both.")
    if num_parallel_calls is None:
        num_parallel_calls = batch_size if num_parallel_batches is None else batch_size * num_parallel_batches

    def apply(dataset: Dataset) -> Dataset:
        function, captured, spec = tracing.trace(map_func, dataset.element_spec, "map_and_batch")
        size, calls = integers(batch_size=batch_size, num_parallel_calls=num_parallel_calls)
        spec = batched_spec(spec, size, drop := flag(drop_remainder=drop_remainder))
        inputs = (captured, size, calls, drop)
        return derived(dataset, "MapAndBatchDataset", *inputs, spec=spec, f=function, preserve_cardinality=True)

    return apply


def parallel_interleave(
    map_func: Function,
    cycle_length: IntLike,
    block_length: IntLike = 1,
    sloppy: bool | Tensor = False,
    buffer_output_elements: IntLike | None = None,
    prefetch_input_elements: IntLike | None = None,
) -> Transformation:
    """`Dataset.interleave` that reads its `cycle_length` datasets ahead. Unlike in 1.15, `sloppy` keeps the order."""

    def apply(dataset: Dataset) -> Dataset:
        traced = tracing.trace(map_func, dataset.element_spec, "parallel_interleave")
        inputs = [*integers(cycle_length=cycle_length, block_length=block_length), flag(sloppy=sloppy)]
        inputs += integers(
            buffer_output_elements=2 * block_length if buffer_output_elements is None else buffer_output_elements,
            prefetch_input_elements=2 * cycle_length if prefetch_input_elements is None else prefetch_input_elements,
        )
        spec = traced.inner_spec()
        return derived(dataset, "ParallelInterleaveDataset", traced.captured, *inputs, spec=spec, f=traced.function)

    return apply


def sloppy_interleave(map_func: Function, cycle_length: IntLike, block_length: IntLike = 1) -> Transformation:
    """The older name of `parallel_interleave(..., sloppy=True)`. Here the order is fixed all the same."""
    return parallel_interleave(map_func, cycle_length, block_length, sloppy=True)


def shuffle_and_repeat(
    buffer_size: IntLike, count: IntLike | None = None, seed: IntLike | None = None
) -> Transformation:
    """`shuffle` and then `repeat(count)`, as one transformation, with another order in each pass."""

    def apply(dataset: Dataset) -> Dataset:
        size, epochs = integers(buffer_size=buffer_size, count=-1 if count is None else count)
        return derived(dataset, "ShuffleAndRepeatDataset", size, *seed_tensors(seed), epochs)

    return apply


def scan(initial_state: Nest, scan_func: Function) -> Transformation:
    """A map with memory: `scan_func(state, element)` gives the next state and the element to put out."""

    def state_of(result: Any) -> Any:
        if not (isinstance(result, tuple) and len(result) == 2):
            raise TypeError("The scan function must return a pair: the new state and the output.")
        return result[0]

    def apply(dataset: Dataset) -> Dataset:
        with name_scope("normalize_element"):
            state, spec = specs.normalized(initial_state)
        traced, spec = tracing.trace_fold(scan_func, spec, dataset.element_spec, "scan", state_of)
        inputs = (specs.packed(spec, state), traced.captured)
        return derived(
            dataset, "ScanDataset", *inputs, spec=traced.spec[1], f=traced.function, preserve_cardinality=True
        )

    return apply


def take_while(predicate: Function) -> Transformation:
    """Ends the dataset at the first element for which `predicate` gives a false bool scalar."""

    def apply(dataset: Dataset) -> Dataset:
        function, captured, _ = tracing.trace(predicate, dataset.element_spec, "take_while").giving_scalar(dtypes.bool)
        return derived(dataset, "TakeWhileDataset", captured, predicate=function)

    return apply


def ignore_errors() -> Transformation:
    """Skips each element whose making raises an error, such as a damaged image, and goes on with the next."""
    return lambda dataset: derived(dataset, "IgnoreErrorsDataset")


def unique() -> Transformation:
    """Skips each element that has come before. Elements must be one int32, int64 or string tensor."""

    def apply(dataset: Dataset) -> Dataset:
        if str(dataset.output_types) not in map(str, (dtypes.int32, dtypes.int64, dtypes.string)):
            raise TypeError("unique() needs elements that are one int32, int64 or string tensor.")
        return derived(dataset, "UniqueDataset")

    return apply


def unbatch() -> Transformation:
    """`Dataset.unbatch` for `Dataset.apply`: each row along an element's first axis becomes an element."""
    return Dataset.unbatch


def enumerate_dataset(start: IntLike = 0) -> Transformation:
    """`Dataset.enumerate` for `Dataset.apply`: pairs `(index, element)`, counting from `start`."""
    return lambda dataset: dataset.enumerate(start)


def batch_and_drop_remainder(batch_size: IntLike) -> Transformation:
    """The older form of `batch(batch_size, drop_remainder=True)`, whose batches have a static size."""
    return lambda dataset: dataset.batch(batch_size, drop_remainder=True)


def padded_batch_and_drop_remainder(
    batch_size: IntLike, padded_shapes: Nest, padding_values: Nest = None
) -> Transformation:
    """The older form of `padded_batch(..., drop_remainder=True)`, whose batches have a static size."""
    return lambda dataset: dataset.padded_batch(batch_size, padded_shapes, padding_values, drop_remainder=True)


def dense_to_sparse_batch(batch_size: IntLike, row_shape: ShapeLike) -> Transformation:
    """Batches dense tensors of differing shapes as a SparseTensor [batch, *row_shape]; None or -1 is the longest."""

    def apply(dataset: Dataset) -> Dataset:
        if not isinstance(dataset.element_spec, specs.TensorSpec):
            raise TypeError("dense_to_sparse_batch needs elements that are one dense tensor.")
        extents = [None if extent == -1 else extent for extent in row_shape]
        spec = specs.SparseTensorSpec(extents, dataset.output_types).batched(None)
        shape = convert_to_tensor([-1 if each is None else each for each in as_shape(extents).as_list()], dtypes.int64)
        return derived(dataset, "DenseToSparseBatchDataset", batch_size, shape, spec=spec)

    return apply


def sliding_window_batch(
    window_size: IntLike, stride: IntLike | None = None, window_shift: IntLike | None = None, window_stride: IntLike = 1
) -> Transformation:
    """Stacked windows of `window_size` elements `window_stride` apart, one every `window_shift`, by default 1."""
    if stride is not None and window_shift is not None:
        raise ValueError("Give stride or window_shift, not both.")
    shift = next(each for each in (stride, window_shift, 1) if each is not None)

    def apply(dataset: Dataset) -> Dataset:
        # TensorFlow gives the size this name too.
        size, apart, step = integers(window_stride=window_size) + integers(
            window_stride=window_stride, window_shift=shift
        )
        spec = nesting.map_structure(lambda each: each.batched(None), dataset.element_spec)
        return derived(dataset, "SlidingWindowDataset", size, step, apart, spec=spec)

    return apply


def assert_element_shape(expected_shapes: Nest) -> Transformation:
    """Checks each element against `expected_shapes` as it passes, and makes those its static shapes."""

    def apply(dataset: Dataset) -> Dataset:
        spec = dataset.element_spec
        shapes = list(map(TensorShape, nesting.flatten_up_to(spec, expected_shapes)))

        def check(*element: Any) -> Any:
            pairs = zip(nesting.flatten(element), shapes)
            return nesting.pack_sequence_as(spec, [raw.EnsureShape(value, shape=shape) for value, shape in pairs])

        return dataset.map(check)

    return apply


def parse_example_dataset(features: parsing.Features, num_parallel_calls: IntLike = 1) -> Transformation:
    """Maps `parse_example` over a dataset whose elements are vectors of serialized Examples."""
    return lambda dataset: dataset.map(lambda records: parsing.parse_example(records, features), num_parallel_calls)


def prefetch_to_device(device: str, buffer_size: IntLike | None = None) -> Transformation:
    """`Dataset.prefetch`. Datasets run on the host here, and the engine moves what it needs to the device."""
    return lambda dataset: dataset.prefetch(buffer_size)


def copy_to_device(target_device: str, source_device: str = "/cpu:0") -> Transformation:
    """Datasets run on the host, and an engine moves what it needs."""
    return lambda dataset: dataset


def Counter(start: IntLike = 0, step: IntLike = 1, dtype: DTypeLike = dtypes.int64) -> Dataset:
    """The endless scalars `start`, `start + step` and so on."""
    with name_scope("counter"):
        start, step = convert_to_tensor(start, dtype, "start"), convert_to_tensor(step, dtype, "step")
        return Dataset.from_tensors(0).repeat().apply(scan(start, lambda state, _: (state + step, state)))


class RandomDataset(Dataset):
    """Endless random int64 scalars, which repeat from pass to pass if there is a seed."""

    def __init__(self, seed: IntLike | None = None) -> None:
        vars(self).update(vars(built("RandomDataset", specs.TensorSpec((), dtypes.int64), *seed_tensors(seed))))


def choose_from_datasets(datasets: Sequence[Dataset], choice_dataset: Dataset) -> Dataset:
    """Takes each next element from the one of `datasets` that the next int64 of `choice_dataset` names."""
    if not specs.TensorSpec((), dtypes.int64).is_compatible_with(choice_dataset.element_spec):
        raise TypeError(f"choice_dataset must give int64 scalars, not {choice_dataset.element_spec}.")
    spec = reduce(specs.relaxed, [each.element_spec for each in datasets])
    variants = [each._variant_tensor for each in datasets]
    return built("DirectedInterleaveDataset", spec, choice_dataset._variant_tensor, variants, parents=datasets)


def sample_from_datasets(
    datasets: Sequence[Dataset], weights: TensorLike | Dataset | None = None, seed: IntLike | None = None
) -> Dataset:
    """Takes each next element from one of `datasets` at random: evenly, or by a vector or dataset of `weights`."""

    def draw(logits: Any, seeds: Tensor) -> Tensor:
        return shaping.reshape(raw.StatelessMultinomial(logits, 1, seeds), [])

    if isinstance(weights, Dataset):
        rows = weights.map(lambda *row: raw.Log(row))
        return choose_from_datasets(datasets, Dataset.zip((rows, RandomDataset(seed).batch(2))).map(draw))
    logits: Any = [[1.0] * len(datasets)]
    if weights is not None:
        weights = convert_to_tensor(weights, name="weights")
        weights.shape.assert_is_compatible_with([len(datasets)])
        logits = shaping.expand_dims(raw.Log(weights, name="logits"), 0)
    if len(datasets) == 1:
        return datasets[0]
    return choose_from_datasets(datasets, RandomDataset(seed).batch(2).map(lambda seeds: draw(logits, seeds)))


def cardinality(dataset: Dataset) -> Tensor:
    """The number of elements as an int64 scalar, or `INFINITE_CARDINALITY` (-1), or `UNKNOWN_CARDINALITY` (-2)."""
    return raw.DatasetCardinality(dataset._variant_tensor)


def get_single_element(dataset: Dataset) -> Nest:
    """The only element of a dataset, as tensors and without an iterator. Any other count fails the run."""
    spec = specs.get_structure(dataset)
    return specs.unpacked(spec, raw.DatasetToSingleElement(dataset._variant_tensor, **specs.flat_structure(spec)))


class TFRecordWriter:
    """Writes a dataset of scalar strings to a TFRecord file, inside the graph."""

    def __init__(self, filename: str | Tensor, compression_type: str | Tensor | None = None) -> None:
        self._filename = convert_to_tensor(filename, dtypes.string, "filename")
        compression_type = "" if compression_type is None else compression_type
        self._compression = convert_to_tensor(compression_type, dtypes.string, "compression_type")

    def write(self, dataset: Dataset) -> Operation:
        """The op that writes every element of `dataset` as one record."""
        if not specs.TensorSpec((), dtypes.string).is_compatible_with(specs.get_structure(dataset)):
            raise TypeError(f"A record file holds scalar strings, not {dataset.element_spec}.")
        return raw.DatasetToTFRecord(dataset._variant_tensor, self._filename, self._compression)
