"""Values made of several tensors: SparseTensor and IndexedSlices."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

from stillflow.core import defaults, dtypes, late, shapes
from stillflow.core.conversion import convert_to_tensor, register_tensor_conversion_function
from stillflow.core.dtypes import DType
from stillflow.core.graph import Graph
from stillflow.core.kinds import DTypeLike, FeedDict, SparseLike, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import GraphValue, Operators, Tensor
from stillflow.core.type_specs import CompositeTensor

if TYPE_CHECKING:
    from stillflow.api.session.session import Session


class SparseTensorValue(NamedTuple):
    """A SparseTensor's parts as arrays, for feeds and fetches: [n, rank], [n] and [rank]."""

    indices: Any
    values: Any
    dense_shape: Any


class IndexedSlicesValue(NamedTuple):
    """What fetching an IndexedSlices gives: its parts as arrays."""

    values: Any
    indices: Any
    dense_shape: Any


class _Composite(GraphValue, CompositeTensor):
    values: Tensor

    @property
    def op(self) -> Operation:
        """The op that makes `values`."""
        return self.values.op

    @property
    def dtype(self) -> DType:
        """The type of `values`."""
        return self.values.dtype

    @property
    def graph(self) -> Graph:
        """The graph that the parts are in."""
        return self.values.graph

    def consumers(self) -> list[Operation]:
        """The ops that read `values`."""
        return self.values.consumers()


class SparseTensor(_Composite):
    """The non-zero values of a tensor, with their coordinates."""

    def __init__(self, indices: TensorLike, values: TensorLike, dense_shape: Any) -> None:
        with name_scope(None, "SparseTensor", [indices, values, dense_shape]):
            self.indices = convert_to_tensor(indices, dtypes.int64, "indices")
            self.values = convert_to_tensor(values, name="values")
            self.dense_shape = convert_to_tensor(dense_shape, dtypes.int64, "dense_shape")
        count, rank = self.indices.shape.with_rank(2)
        count.merge_with(self.values.shape.with_rank(1)[0])
        rank.merge_with(self.dense_shape.shape.with_rank(1)[0])

    @classmethod
    def from_value(cls, sparse_tensor_value: SparseLike) -> SparseTensor:
        """A SparseTensor with the parts of a SparseTensorValue, or of another SparseTensor."""
        if not is_sparse(sparse_tensor_value):
            raise TypeError(f"Neither a SparseTensor nor a SparseTensorValue: {sparse_tensor_value}.")
        return cls(sparse_tensor_value.indices, sparse_tensor_value.values, sparse_tensor_value.dense_shape)

    @property
    def shape(self) -> TensorShape:
        """What is known of `dense_shape` without a run."""
        return shapes.TensorShape(late.known_shape(self.dense_shape))

    def get_shape(self) -> TensorShape:
        """What is known of `dense_shape` without a run."""
        return self.shape

    def eval(self, feed_dict: FeedDict | None = None, session: Session | None = None) -> SparseTensorValue:
        """Runs the parts in `session` or the default one, and gives a SparseTensorValue."""
        return defaults.session_for(self.values, session).run(self, feed_dict)

    def __mul__(self, other: Any) -> SparseTensor:
        return late.apply_sparse_operator("mul", self, other)

    def __truediv__(self, other: Any) -> SparseTensor:
        return late.apply_sparse_operator("truediv", self, other)

    def __str__(self) -> str:
        return f"SparseTensor(indices={self.indices}, values={self.values}, dense_shape={self.dense_shape})"


class IndexedSlices(_Composite):
    """Some rows of a tensor, as the gradient of a lookup is. Rows with the same index add up."""

    def __init__(self, values: Any, indices: Any, dense_shape: Any = None) -> None:
        self.values, self.indices, self.dense_shape = values, indices, dense_shape

    @property
    def name(self) -> str:
        """The name of `values`."""
        return self.values.name

    @property
    def device(self) -> str:
        """The device of `values`."""
        return self.values.device

    def __neg__(self) -> IndexedSlices:
        return IndexedSlices(-self.values, self.indices, self.dense_shape)

    def __str__(self) -> str:
        shape = "" if self.dense_shape is None else f", dense_shape={self.dense_shape}"
        return f"IndexedSlices(indices={self.indices}, values={self.values}{shape})"


def is_sparse(x: object) -> TypeGuard[SparseTensor | SparseTensorValue]:
    """Whether this is a SparseTensor or a SparseTensorValue."""
    return isinstance(x, SparseTensor | SparseTensorValue)


_dense_types: list[type] = [Operators]


def register_dense_tensor_like_type(tensor_type: type) -> None:
    """Makes the instances of a library's class count as tensors."""
    if not all(isinstance(getattr(tensor_type, name, None), property) for name in ("name", "dtype")):
        raise TypeError(f"{tensor_type.__name__} needs the properties `name` and `dtype` to count as a tensor.")
    _dense_types.append(tensor_type)


def is_dense_tensor_like(t: object) -> bool:
    """Whether this is a tensor, a variable or of a type that was registered as such."""
    return isinstance(t, tuple(_dense_types))


def is_tensor(x: object) -> bool:
    """Whether this is a value in a graph, such as a tensor, a variable or a sparse tensor. An array is not."""
    return isinstance(x, (GraphValue, *_dense_types)) or getattr(x, "is_tensor_like", False) is True


def convert_to_tensor_or_indexed_slices(
    value: TensorLike | SparseLike | IndexedSlices, dtype: DTypeLike | None = None, name: str | None = None
) -> Any:
    """`convert_to_tensor`, except that IndexedSlices and sparse tensors stay as they are."""
    if not isinstance(value, _Composite):
        return convert_to_tensor(value, dtype, name)
    convert_to_tensor(value.values, dtype)
    return value


def convert_to_tensor_or_sparse_tensor(
    value: TensorLike | SparseLike | IndexedSlices, dtype: DTypeLike | None = None, name: str | None = None
) -> Any:
    """`convert_to_tensor`, except that a sparse tensor or its value gives a SparseTensor."""
    value = SparseTensor.from_value(value) if isinstance(value, SparseTensorValue) else value
    if not isinstance(value, SparseTensor):
        return convert_to_tensor(value, dtype, name)
    convert_to_tensor(value.values, dtype)
    return value


def _from_slices(value: IndexedSlices, dtype: DType | None, name: str | None, as_ref: bool) -> Tensor:
    convert_to_tensor(value.values, dtype)
    return late.densify(value, name)


register_tensor_conversion_function(IndexedSlices, _from_slices)
