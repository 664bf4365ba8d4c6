"""`tf.RaggedTensor`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from stillflow.api.public import tf
from stillflow.api.ragged.partitions import as_partition, row_splits_to_segment_ids, segment_ids_to_row_splits
from stillflow.api.ragged.value import RaggedTensorValue, Rows, is_ragged
from stillflow.api.session.fetches import register_session_run_conversion_functions
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor
from stillflow.core.conversion import register_tensor_conversion_function
from stillflow.core.dtypes import DType
from stillflow.core.graph import Graph
from stillflow.core.kinds import DTypeLike, TensorLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import GraphValue, Tensor
from stillflow.core.type_specs import CompositeTensor
from stillflow.ops import raw

RaggedLike: TypeAlias = "RaggedTensor | RaggedTensorValue | TensorLike"


def convert_to_tensor_or_ragged_tensor(
    value: RaggedLike, dtype: DTypeLike | None = None, preferred_dtype: DTypeLike | None = None, name: str | None = None
) -> Any:
    """A RaggedTensor for what is ragged, and otherwise a tensor."""
    if not isinstance(value, Rows):
        return tf.convert_to_tensor(value, dtype, name, preferred_dtype)
    flat = tf.convert_to_tensor(value.flat_values, dtype, name, preferred_dtype)
    return (
        value
        if flat is value.flat_values
        else RaggedTensor.from_nested_row_splits(flat, value.nested_row_splits, None, False)
    )


def _row_count(values: Tensor | RaggedTensor, dtype: DType) -> Tensor:
    return values.nrows(dtype) if isinstance(values, RaggedTensor) else tf.shape(values, out_type=dtype)[0]


def _after_zero(vector: Tensor) -> Tensor:
    return tf.pad(vector, [[1, 0]])


def _checked(tensor: Tensor, holds: Tensor, message: str) -> Tensor:
    with tf.control_dependencies([tf.Assert(holds, [message, tensor])]):
        return tf.identity(tensor)


def value_by_value(function: Callable[..., Tensor], *operands: Any) -> RaggedTensor:
    """`map_flat_values`, where a dense operand is broadcast along the dense, inner axes."""
    ranks = [each.flat_values.shape.rank for each in operands if isinstance(each, RaggedTensor)]
    for each in operands:
        rank = 0 if is_ragged(each) else each.shape.rank if tf.is_tensor(each) else np.ndim(each)
        if rank and rank >= min(filter(None, ranks), default=1):
            raise NotImplementedError("A dense operand can meet only the dense, inner axes of a RaggedTensor.")
    return map_flat_values(function, *operands)


def _elementwise(function: Callable[..., Tensor], is_reflected: bool = False) -> Callable[..., RaggedTensor]:
    return lambda *operands: value_by_value(function, *operands[:: -1 if is_reflected else 1])


class RaggedTensor(Rows, GraphValue, CompositeTensor):
    """Build one with a `from_` method or `tf.ragged.constant`. `validate` checks the rows when the graph runs."""

    __array_priority__ = 100

    def __init__(self, values: Tensor | RaggedTensor, row_splits: Tensor, internal: bool = False) -> None:
        if not internal:
            raise ValueError("Build a RaggedTensor with a method such as RaggedTensor.from_row_splits.")
        values.shape.with_rank_at_least(1)
        if isinstance(values, RaggedTensor):
            values = values.with_row_splits_dtype(row_splits.dtype)
        self.values, self.row_splits = values, row_splits

    @classmethod
    def from_row_splits(
        cls, values: RaggedLike, row_splits: TensorLike, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """From where each row starts, and where the last ends."""
        with tf.name_scope(name, "RaggedFromRowSplits", [row_splits]):
            rows, splits = convert_to_tensor_or_ragged_tensor(values, name="values"), as_partition(row_splits)
            if splits.extents == (0,):
                raise ValueError("row_splits must hold at least its first 0.")
            if validate:
                ends = tf.equal(splits[0], 0) & tf.equal(splits[-1], _row_count(rows, splits.dtype))
                holds = ends & tf.reduce_all(splits[1:] >= splits[:-1])
                splits = _checked(splits, holds, "Row splits must rise from 0 to the number of values:")
            return cls(rows, splits, True)

    @classmethod
    def from_row_lengths(
        cls, values: RaggedLike, row_lengths: TensorLike, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """From each row's length."""
        return cls.from_row_limits(values, tf.cumsum(as_partition(row_lengths)), name, validate)

    @classmethod
    def from_row_limits(
        cls, values: RaggedLike, row_limits: TensorLike, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """From where each row ends."""
        return cls.from_row_splits(values, _after_zero(as_partition(row_limits)), name, validate)

    @classmethod
    def from_row_starts(
        cls, values: RaggedLike, row_starts: TensorLike, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """From where each row starts."""
        rows, starts = convert_to_tensor_or_ragged_tensor(values), as_partition(row_starts)
        return cls.from_row_splits(rows, tf.concat([starts, [_row_count(rows, starts.dtype)]], 0), name, validate)

    @classmethod
    def from_value_rowids(
        cls,
        values: RaggedLike,
        value_rowids: TensorLike,
        nrows: TensorLike | None = None,
        name: str | None = None,
        validate: bool = True,
    ) -> RaggedTensor:
        """From each value's row, in rising order."""
        ids = as_partition(value_rowids)
        if validate:
            ids = _checked(ids, tf.reduce_all(ids >= _after_zero(ids)[:-1]), "value_rowids must rise from 0 or more:")
        return cls.from_row_splits(values, segment_ids_to_row_splits(ids, nrows, ids.dtype), name, validate)

    @classmethod
    def _nested(cls, build: Callable[..., RaggedTensor], values: Any, *partitions: Any, **options: Any) -> Any:
        if any(isinstance(each, Tensor) for each in partitions):
            raise TypeError("Give a list with one tensor for each ragged axis.")
        values = convert_to_tensor_or_ragged_tensor(values)
        for level in reversed(list(zip(*partitions, strict=True))):
            values = build(values, *level, **options)
        return values

    @classmethod
    def from_nested_row_splits(
        cls,
        flat_values: RaggedLike,
        nested_row_splits: Sequence[TensorLike],
        name: str | None = None,
        validate: bool = True,
    ) -> RaggedTensor:
        """`from_row_splits` for several axes, the outermost first."""
        return cls._nested(cls.from_row_splits, flat_values, nested_row_splits, name=name, validate=validate)

    @classmethod
    def from_nested_row_lengths(
        cls,
        flat_values: RaggedLike,
        nested_row_lengths: Sequence[TensorLike],
        name: str | None = None,
        validate: bool = True,
    ) -> RaggedTensor:
        """`from_row_lengths` for several axes, the outermost first."""
        return cls._nested(cls.from_row_lengths, flat_values, nested_row_lengths, name=name, validate=validate)

    @classmethod
    def from_nested_value_rowids(
        cls,
        flat_values: RaggedLike,
        nested_value_rowids: Sequence[TensorLike],
        nested_nrows: Sequence[TensorLike] | None = None,
        name: str | None = None,
        validate: bool = True,
    ) -> RaggedTensor:
        """`from_value_rowids` for several axes, the outermost first."""
        counts = () if nested_nrows is None else (nested_nrows,)
        return cls._nested(
            cls.from_value_rowids, flat_values, nested_value_rowids, *counts, name=name, validate=validate
        )

    @classmethod
    def from_tensor(
        cls,
        tensor: TensorLike,
        lengths: TensorLike | None = None,
        padding: TensorLike | None = None,
        ragged_rank: int = 1,
        name: str | None = None,
        row_splits_dtype: DTypeLike = dtypes.int64,
    ) -> RaggedTensor:
        """From a dense tensor. The innermost ragged rows keep `lengths` values, or lose their trailing `padding`."""
        if ragged_rank < 1 or (lengths is not None and padding is not None):
            raise ValueError("ragged_rank must be positive, and only one of lengths and padding can be given.")
        with tf.name_scope(name, "RaggedFromTensor", [tensor]):
            dense = tf.convert_to_tensor(tensor)
            static, shape = dense.shape.with_rank_at_least(ragged_rank + 1), tf.shape(dense, out_type=row_splits_dtype)
            counts = [tf.reduce_prod(shape[: axis + 1]) for axis in range(ragged_rank + 1)]
            nested = [tf.range(counts[axis] + 1) * shape[axis + 1] for axis in range(ragged_rank)]
            values = tf.reshape(dense, tf.concat([counts[-1:], shape[ragged_rank + 1 :]], 0))
            values.set_shape(
                TensorShape([static[: ragged_rank + 1].num_elements()]).concatenate(static[ragged_rank + 1 :])
            )
            width = shape[ragged_rank]
            if padding is not None:
                is_used = tf.reduce_any(tf.not_equal(values, padding), tf.range(1, tf.rank(values)))
                ends = tf.reshape(tf.cast(is_used, width.dtype), [counts[-2], width]) * tf.range(1, width + 1)
                lengths = tf.reduce_max(ends, 1)
            if lengths is not None:
                kept = tf.clip_by_value(tf.cast(as_partition(lengths), width.dtype), 0, width)
                values = tf.gather(values, raw.RaggedRange(nested[-1][:-1], nested[-1][:-1] + kept, 1)[1])
                nested[-1] = _after_zero(tf.cumsum(kept))
            return cls.from_nested_row_splits(values, nested, validate=False)

    @classmethod
    def from_sparse(
        cls, st_input: SparseTensor, name: str | None = None, row_splits_dtype: DTypeLike = dtypes.int64
    ) -> RaggedTensor:
        """From a sparse matrix whose rows have no gaps."""
        with tf.name_scope(name, "RaggedFromSparse"):
            sparse = SparseTensor.from_value(st_input)
            sparse.shape.with_rank(2)
            splits = segment_ids_to_row_splits(sparse.indices[:, 0], sparse.dense_shape[0], row_splits_dtype)
            places = raw.RaggedRange(tf.constant(0, tf.int64), tf.cast(splits[1:] - splits[:-1], tf.int64), 1)[1]
            holds = tf.reduce_all(tf.equal(places, sparse.indices[:, 1]))
            return cls(
                sparse.values, _checked(splits, holds, "Each sparse row must start at column 0 and have no gap."), True
            )

    @property
    def shape(self) -> TensorShape:
        """A ragged axis has an unknown extent."""
        return TensorShape([self.row_splits.shape[0] - 1, None]).concatenate(self.values.shape[1:])

    @property
    def graph(self) -> Graph:
        """The graph that holds its parts."""
        return self.row_splits.graph

    def nrows(self, out_type: DTypeLike | None = None, name: str | None = None) -> Tensor:
        """The number of rows."""
        return tf.subtract(tf.size(self.row_splits, out_type=out_type or self.row_splits.dtype), 1, name)

    def row_starts(self, name: str | None = None) -> Tensor:
        """Where each row starts."""
        return tf.identity(self.row_splits[:-1], name)

    def row_limits(self, name: str | None = None) -> Tensor:
        """Where each row ends."""
        return tf.identity(self.row_splits[1:], name)

    def row_lengths(self, axis: int = 1, name: str | None = None) -> Tensor | RaggedTensor:
        """The lengths along an axis, in the shape of the axes before it."""
        axis = axis + len(self.shape) if axis < 0 else axis
        if axis < 2:
            return tf.subtract(self.row_splits[1:], self.row_splits[:-1], name) if axis else self.nrows(name=name)
        if isinstance(self.values, RaggedTensor):
            return self.with_values(self.values.row_lengths(axis - 1, name))
        shape = tf.shape(self.values, out_type=self.row_splits.dtype)
        return self.with_values(tf.fill(shape[: axis - 1], shape[axis - 1], name))

    def nested_row_lengths(self, name: str | None = None) -> tuple[Any, ...]:
        """The flat lengths of each ragged axis."""
        return tuple(each.row_lengths(name=name) for each in self._levels())

    def value_rowids(self, name: str | None = None) -> Tensor:
        """Each value's row."""
        return row_splits_to_segment_ids(self.row_splits, name)

    def nested_value_rowids(self, name: str | None = None) -> tuple[Tensor, ...]:
        """`value_rowids` for each ragged axis."""
        return tuple(each.value_rowids(name) for each in self._levels())

    def bounding_shape(
        self, axis: TensorLike | None = None, name: str | None = None, out_type: DTypeLike | None = None
    ) -> Tensor:
        """The shape of the least dense tensor that holds it."""
        longest = [tf.maximum(tf.reduce_max(each), 0) for each in self.nested_row_lengths()]
        shape = tf.concat([[self.nrows(), *longest], tf.shape(self.flat_values, out_type=self.row_splits.dtype)[1:]], 0)
        return tf.identity(tf.cast(shape if axis is None else tf.gather(shape, axis), out_type or shape.dtype), name)

    def with_values(self, new_values: RaggedLike) -> RaggedTensor:
        """The same rows of other values."""
        return RaggedTensor(convert_to_tensor_or_ragged_tensor(new_values), self.row_splits, True)

    def with_flat_values(self, new_values: RaggedLike) -> RaggedTensor:
        """The same rows, along all ragged axes, of other values."""
        return RaggedTensor.from_nested_row_splits(new_values, self.nested_row_splits, validate=False)

    def with_row_splits_dtype(self, dtype: DTypeLike) -> RaggedTensor:
        """With splits of int32 or of int64."""
        return (
            self
            if self.row_splits.dtype == dtype
            else RaggedTensor(self.values, as_partition(tf.cast(self.row_splits, dtype)), True)
        )

    def to_tensor(self, default_value: TensorLike | None = None, name: str | None = None) -> Tensor:
        """A dense tensor, with short rows padded."""
        flat, nested = self.flat_values, list(self.nested_row_splits)
        default = tf.zeros([], flat.dtype) if default_value is None else tf.convert_to_tensor(default_value, flat.dtype)
        kinds = ["ROW_SPLITS"] * len(nested)
        return raw.RaggedTensorToTensor(np.int64(-1), flat, default, nested, row_partition_types=kinds, name=name)

    def to_sparse(self, name: str | None = None) -> SparseTensor:
        """A SparseTensor of the same values."""
        return SparseTensor(*raw.RaggedTensorToSparse(list(self.nested_row_splits), self.flat_values, name=name))

    def to_list(self) -> list[Any]:
        """Only what a session gives has values."""
        raise ValueError("A RaggedTensor of a graph has no values; use session.run(ragged).to_list().")

    def consumers(self) -> list[Any]:
        """The ops that take its values."""
        return self.flat_values.consumers()

    @property
    def _type_spec(self) -> Any:
        from stillflow.api.ragged.spec import RaggedTensorSpec

        return RaggedTensorSpec.from_value(self)

    def as_input_of(self, op_type: str, build: Callable[..., Any], inputs: Sequence[Any], attrs: dict[str, Any]) -> Any:
        """Builds an op that has this tensor among its inputs. `raw.build` asks for that."""
        from stillflow.api.ragged.dispatch import applied

        return applied(op_type, build, inputs, attrs)

    def __getitem__(self, key: Any) -> Any:
        from stillflow.api.ragged.slicing import sliced

        return sliced(self, list(key) if isinstance(key, tuple | list) else [key])

    def __bool__(self) -> bool:
        raise TypeError("A RaggedTensor has no truth value; write `is not None` to test for one.")

    def __iter__(self) -> Any:
        raise TypeError("A RaggedTensor of a graph cannot be iterated; use session.run(ragged).to_list().")

    def __repr__(self) -> str:
        return f"tf.RaggedTensor(values={self.values}, row_splits={self.row_splits})"


for _name in ("neg", "abs", "invert", "lt", "le", "gt", "ge"):
    setattr(RaggedTensor, f"__{_name}__", _elementwise(getattr(operator, _name)))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    for _side in ("", "r"):
        setattr(RaggedTensor, f"__{_side}{_name}__", _elementwise(getattr(operator, f"__{_name}__"), bool(_side)))


def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls `op` with the flat values of its ragged arguments, which must have the same rows, and restores the rows."""
    found: list[RaggedTensor] = []

    def flat(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(flat, value))
        if type(value) is dict:
            return {key: flat(each) for key, each in value.items()}
        if is_ragged(value):
            found.append(convert_to_tensor_or_ragged_tensor(value))
        return found[-1].flat_values if is_ragged(value) else value

    args, kwargs = flat((args, kwargs))
    if len({each.ragged_rank for each in found}) > 1:
        raise ValueError("The ragged arguments must have the same rows, but their numbers of ragged axes differ.")
    pairs = [pair for each in found[1:] for pair in zip(found[0].nested_row_splits, each.nested_row_splits)]
    message = "The ragged arguments must have the same rows."
    with tf.control_dependencies(
        [tf.assert_equal(a, tf.cast(b, a.dtype), message=message) for a, b in pairs if a is not b]
    ):
        result = op(*args, **kwargs)
    return found[0].with_flat_values(result) if found else result


def _parts(ragged: Rows) -> list[Any]:
    return [ragged.flat_values, *ragged.nested_row_splits]


def _fetched(parts: Sequence[np.ndarray]) -> Any:
    value, *nested = parts
    for splits in reversed(nested):
        value = RaggedTensorValue(value, splits)  # type: ignore[assignment]
    return value


def _refuse_as_dense(value: RaggedTensor, *args: Any, **kwargs: Any) -> Tensor:
    raise TypeError(
        "This op takes no RaggedTensor. Use tf.ragged.map_flat_values for one that works value by value, or "
        "convert with .to_tensor() or .to_sparse()."
    )


register_session_run_conversion_functions(
    RaggedTensor,
    lambda ragged: (_parts(ragged), _fetched),
    lambda ragged, fed: zip(_parts(ragged), _parts(fed), strict=True),
)
register_tensor_conversion_function(RaggedTensor, _refuse_as_dense)
