"""Variables, constants and placeholders of the default float type, and the values of variables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from stillflow.api.keras.backend.settings import floatx
from stillflow.api.keras.backend.state import get_session, session_of, track_variable
from stillflow.api.public import tf
from stillflow.api.session import growth
from stillflow.api.variables.variable import ResourceVariable, Variable
from stillflow.core.composites import SparseTensor, is_tensor
from stillflow.core.kinds import DTypeLike, ShapeLike, TensorLike
from stillflow.core.tensor import Tensor


def float_unless(dtype: DTypeLike | None) -> DTypeLike:
    """`dtype`, or the default float type for None."""
    return floatx() if dtype is None else dtype


def variable(
    value: TensorLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    constraint: Callable[[Tensor], Tensor] | None = None,
) -> Any:
    """A resource variable that Keras initializes. A SciPy sparse matrix gives a `SparseTensor`."""
    if hasattr(value, "tocoo"):
        entries = value.tocoo()
        return SparseTensor(np.stack([entries.row, entries.col], 1), entries.data, entries.shape)
    made = tf.Variable(
        value, dtype=tf.as_dtype(float_unless(dtype)), name=name, constraint=constraint, use_resource=True
    )
    made._keras_shape = int_shape(made)
    track_variable(made)
    return made


def constant(
    value: TensorLike, dtype: DTypeLike | None = None, shape: ShapeLike | None = None, name: str | None = None
) -> Tensor:
    """A constant, of the default float type unless `dtype` is given."""
    return tf.constant(value, float_unless(dtype), shape, name)


def placeholder(
    shape: ShapeLike | None = None,
    ndim: int | None = None,
    dtype: DTypeLike | None = None,
    sparse: bool = False,
    name: str | None = None,
    ragged: bool = False,
) -> Any:
    """A dense or sparse placeholder with the given shape, or with `ndim` unknown sizes."""
    if ragged:
        raise (ValueError if sparse else NotImplementedError)("Keras takes no ragged input here; pad and mask it.")
    if ndim and not shape:
        shape = (None,) * ndim
    return (tf.sparse_placeholder if sparse else tf.placeholder)(float_unless(dtype), shape, name)


def is_placeholder(x: object) -> bool:
    """Whether `x`, or a part of a sparse `x`, has to be fed."""
    parts = (x.indices, x.values, x.dense_shape) if isinstance(x, SparseTensor) else (x,)
    return any(isinstance(part, Tensor) and part.op.type == "Placeholder" for part in parts)


def is_keras_tensor(x: object) -> bool:
    """Whether the tensor came from `Input` or a layer."""
    if not isinstance(x, Tensor | Variable | SparseTensor):
        raise ValueError(f"is_keras_tensor takes a tensor or a variable, not a {type(x).__name__}.")
    return hasattr(x, "_keras_history")


def is_sparse(tensor: object) -> bool:
    """Whether this is a `SparseTensor`."""
    return isinstance(tensor, SparseTensor)


def to_dense(tensor: Any) -> Tensor:
    """A sparse tensor filled out with zeros; anything else as it is."""
    return tf.sparse_tensor_to_dense(tensor) if is_sparse(tensor) else tensor


def shape(x: TensorLike) -> Tensor:
    """The shape at run time."""
    return tf.shape(x)


def int_shape(x: Any) -> Any:
    """The static shape as a tuple of integers and Nones, or None if even the rank is unknown."""
    if isinstance(x.shape, tuple):
        return x.shape
    return None if x.shape.ndims is None else tuple(x.shape.as_list())


def ndim(x: Any) -> Any:
    """The rank, or None if it is unknown."""
    return x.shape.ndims


def dtype(x: Tensor | Variable | SparseTensor) -> str:
    """The name of the element type."""
    return x.dtype.base_dtype.name


def count_params(x: Tensor | Variable) -> int:
    """The number of elements in a static shape."""
    return np.prod(x.shape.as_list())


def _filled(fill: Callable[..., Tensor], shape: TensorLike, dtype: DTypeLike | None, name: str | None) -> Any:
    with tf.init_scope():
        value = fill(shape, tf.as_dtype(float_unless(dtype)), name)
        return variable(value, dtype, name) if all(value.shape.as_list()) else value


def zeros(shape: TensorLike, dtype: DTypeLike | None = None, name: str | None = None) -> Any:
    """A variable of zeros, or a plain tensor if the shape is not static."""
    return _filled(tf.zeros, shape, dtype, name)


def ones(shape: TensorLike, dtype: DTypeLike | None = None, name: str | None = None) -> Any:
    """A variable of ones, or a plain tensor if the shape is not static."""
    return _filled(tf.ones, shape, dtype, name)


def eye(size: int, dtype: DTypeLike | None = None, name: str | None = None) -> ResourceVariable:
    """A variable that starts as an identity matrix."""
    return variable(tf.eye(size, dtype=tf.as_dtype(float_unless(dtype))), dtype, name)


def update(x: Variable, new_x: TensorLike) -> Tensor:
    """The op that sets a variable."""
    return tf.assign(x, new_x)


def update_add(x: Variable, increment: TensorLike) -> Tensor:
    """The op that adds to a variable."""
    return tf.assign_add(x, increment)


def update_sub(x: Variable, decrement: TensorLike) -> Tensor:
    """The op that subtracts from a variable."""
    return tf.assign_sub(x, decrement)


def moving_average_update(x: Variable, value: TensorLike, momentum: float) -> Tensor:
    """The op that moves `x` towards `value`, corrected for having started at zero."""
    return tf.python.training.moving_averages.assign_moving_average(x, value, momentum, zero_debias=True)


def get_value(x: Any) -> Any:
    """The value of a variable or tensor in Keras's session; anything else as it is."""
    return get_session([x]).run(x) if is_tensor(x) else x


def eval(x: Any) -> Any:
    """The value of a tensor as a dense array."""
    return get_value(to_dense(x))


def batch_get_value(tensors: Sequence[Tensor | Variable]) -> list[Any]:
    """The values of several tensors, from one run."""
    return get_session(tensors).run(tensors) if tensors else []


def _setter(x: Variable, rank: int) -> tuple[Tensor, Any]:
    """Built once for each variable, so that setting it at every step does not grow the graph."""
    held = vars(x)
    if "_assign_op" not in held:
        with x.graph.as_default():
            held["_assign_placeholder"] = tf.placeholder(x.dtype.base_dtype, [None] * rank)
            held["_assign_op"] = x.assign(held["_assign_placeholder"])
        growth.overlook(x.graph)
    return held["_assign_placeholder"], held["_assign_op"].op


def batch_set_value(tuples: Iterable[tuple[Variable, npt.ArrayLike]]) -> None:
    """Sets each variable to the value that it is paired with, in one run."""
    feeds, assignments = {}, []
    for target, value in tuples:
        array = np.asarray(value, target.dtype.as_numpy_dtype)
        fed, assignment = _setter(target, array.ndim)
        feeds[fed] = array
        assignments.append(assignment)
    if assignments:
        session_of(assignments[0].graph).run(assignments, feeds)


def set_value(x: Variable, value: npt.ArrayLike) -> None:
    """Sets a variable in Keras's session."""
    batch_set_value([(x, value)])
