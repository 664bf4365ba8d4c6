"""`tf.Assert` and the assertions on values, ranks and types. What is known while building is checked then."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from stillflow.api.array import shaping
from stillflow.api.flow import conditionals, grouping
from stillflow.api.math import elementwise, reductions
from stillflow.core import dtypes, errors, scopes
from stillflow.core.composites import SparseTensor
from stillflow.core.conversion import convert_n_to_tensor, convert_to_tensor
from stillflow.core.dtypes import DType
from stillflow.core.kinds import DTypeLike, FloatLike, IntLike, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import constant_value

_NUMERIC = ("float32", "float64", "int8", "int16", "int32", "int64", "uint8", "qint8", "qint32", "quint8", "complex64")


def Assert(
    condition: TensorLike, data: Sequence[Any], summarize: int | None = None, name: str | None = None
) -> Operation:
    """An op that raises InvalidArgumentError if the scalar `condition` is false.

    The message shows `summarize` elements of each tensor in `data`. Like any op, it runs only if a fetch depends on it.
    """
    with scopes.name_scope(name, "Assert", [condition]):
        if all(each.dtype in (dtypes.string, dtypes.int32) for each in convert_n_to_tensor(data)):
            return raw.Assert(condition, data, summarize=summarize)
        # TensorFlow guards the op, so that its data are not copied from a GPU while the condition holds.
        holds = convert_to_tensor(condition, name="Condition")
        return conditionals.cond(
            holds, grouping.no_op, lambda: raw.Assert(holds, data, summarize=summarize), name="AssertGuard"
        ).op


def _comparison(default_name: str, symbol: str, op_type: str, compare: Callable[[Any, Any], Any]) -> Any:
    def assertion(
        x: TensorLike,
        y: TensorLike,
        data: Sequence[TensorLike] | None = None,
        summarize: int | None = None,
        message: str | None = None,
        name: str | None = None,
    ) -> Operation:
        if op_type == "Equal":
            with scopes.name_scope(name, default_name, [x, y]):
                if x is y:
                    return grouping.no_op()
        with scopes.name_scope(name, default_name, [x, y]):
            x, y = convert_to_tensor(x, name="x"), convert_to_tensor(y, name="y")
            if data is None:
                failed = f"Some elements fail the check x {symbol} y:"
                data = [failed, f"x ({x.name}) = ", x, f"y ({y.name}) = ", y]
            data = list(data) if message is None else [message, *data]
            condition = reductions.reduce_all(getattr(raw, op_type)(x, y))
            known_x, known_y = constant_value(x), constant_value(y)
            if known_x is not None and known_y is not None and not np.all(compare(known_x, known_y)):
                shown = (each if constant_value(each) is None else constant_value(each) for each in data)
                raise errors.invalid("\n".join(map(str, shown)))
            return Assert(condition, data, summarize)

    assertion.__name__ = assertion.__qualname__ = default_name
    assertion.__doc__ = f"An op that fails unless `x {symbol} y` everywhere. Constants that fail raise at once."
    return assertion


assert_equal = _comparison("assert_equal", "==", "Equal", operator.eq)
assert_none_equal = _comparison("assert_none_equal", "!=", "NotEqual", operator.ne)
assert_less = _comparison("assert_less", "<", "Less", operator.lt)
assert_less_equal = _comparison("assert_less_equal", "<=", "LessEqual", operator.le)
assert_greater = _comparison("assert_greater", ">", "Greater", operator.gt)
assert_greater_equal = _comparison("assert_greater_equal", ">=", "GreaterEqual", operator.ge)


def _sign(default_name: str, symbol: str) -> Any:
    def assertion(
        x: TensorLike,
        data: Sequence[TensorLike] | None = None,
        summarize: int | None = None,
        message: str | None = None,
        name: str | None = None,
    ) -> Operation:
        with scopes.name_scope(name, default_name, [x]):
            x = convert_to_tensor(x, name="x")
            if data is None:
                texts = [f"Some elements fail the check x {symbol} 0:", f"x ({x.name}) = "]
                # TensorFlow has one constant here, and the names of later ops show it.
                data = [message or "", *(["".join(texts)] if symbol == "<=" else texts), x]
            zero = convert_to_tensor(0, x.dtype)
            compare = assert_less_equal if "=" in symbol else assert_less
            return compare(*((x, zero) if "<" in symbol else (zero, x)), data, summarize)

    assertion.__name__ = assertion.__qualname__ = default_name
    assertion.__doc__ = f"An op that fails unless `x {symbol} 0` everywhere. A constant that fails raises at once."
    return assertion


assert_negative = _sign("assert_negative", "<")
assert_positive = _sign("assert_positive", ">")
assert_non_negative = _sign("assert_non_negative", ">=")
assert_non_positive = _sign("assert_non_positive", "<=")


def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: FloatLike | None = None,
    atol: FloatLike | None = None,
    data: Sequence[TensorLike] | None = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """An op that fails unless `abs(x - y) < atol + rtol * abs(y)` everywhere.

    Both tolerances default to ten times the type's epsilon.
    """
    with scopes.name_scope(name, "assert_near", [x, y, rtol, atol]):
        x = convert_to_tensor(x, name="x")
        y = convert_to_tensor(y, x.dtype, "y")
        default, real = 10 * np.finfo(x.dtype.numpy).eps, x.dtype.base_dtype.real_dtype
        rtol = convert_to_tensor(default if rtol is None else rtol, real, "rtol")
        atol = convert_to_tensor(default if atol is None else atol, real, "atol")
        if data is None:
            failed = f"x and y differ by more than rtol = {constant_value(rtol)}, atol = {constant_value(atol)}"
            data = [message or "", failed, f"x ({x.name}) = ", x, f"y ({y.name}) = ", y]
        tolerance = atol + rtol * elementwise.abs(y)
        return Assert(reductions.reduce_all(raw.Less(elementwise.abs(x - y), tolerance)), data, summarize)


def _assert_ranks(
    x: Any, ranks: Iterable[Any], wording: str, data: Any, summarize: int | None, message: Any
) -> Operation:
    x, wanted = convert_to_tensor(x, name="x"), [convert_to_tensor(rank, name="rank") for rank in ranks]
    demand, at_least = f"Tensor {x.name} must have {wording}", wording == "rank at least"
    if data is None:
        data = [message or "", demand, *wanted, "Received shape: ", shaping.shape(x)]
    for rank in wanted:
        assert_type(rank, dtypes.int32)
    known = [constant_value(rank) for rank in wanted]
    if any(each is not None and each.ndim for each in known):
        raise ValueError("Rank must be a scalar.")
    if x.extents is not None and all(each is not None for each in known):
        if not (len(x.extents) >= known[0] if at_least else len(x.extents) in known):
            raise ValueError(
                f"{message or ''}.  {demand} {', '.join(map(str, known))}.  Received rank {len(x.extents)}, "
                f"shape {x.shape}"
            )
        return grouping.no_op("static_checks_determined_all_ok")
    found = shaping.rank(x)
    if wording == "rank in":
        condition = reduce(raw.LogicalOr, (raw.Equal(rank, found) for rank in wanted)) if wanted else False
    else:
        condition = (raw.GreaterEqual if at_least else raw.Equal)(found, wanted[0])
    for rank, value in zip(wanted, known):
        if value is None:
            is_scalar = assert_rank(rank, 0, ["Rank must be a scalar. Received rank: ", rank])
            condition = grouping.with_dependencies([is_scalar], condition)
    return Assert(condition, data, summarize)


def assert_rank(
    x: TensorLike,
    rank: IntLike,
    data: Sequence[TensorLike] | None = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """An op that fails unless `x` has `rank` axes. A mismatch that is already known raises ValueError at once."""
    with scopes.name_scope(name, "assert_rank", [x, rank]):
        return _assert_ranks(x, [rank], "rank", data, summarize, message)


def assert_rank_at_least(
    x: TensorLike,
    rank: IntLike,
    data: Sequence[TensorLike] | None = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """An op that fails if `x` has fewer than `rank` axes.

    A mismatch that is already known raises ValueError at once.
    """
    with scopes.name_scope(name, "assert_rank_at_least", [x, rank]):
        return _assert_ranks(x, [rank], "rank at least", data, summarize, message)


def assert_rank_in(
    x: TensorLike,
    ranks: Iterable[IntLike],
    data: Sequence[TensorLike] | None = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """An op that fails unless the rank of `x` is among `ranks`.

    A mismatch that is already known raises ValueError at once.
    """
    with scopes.name_scope(name, "assert_rank_in", [x, *ranks]):
        return _assert_ranks(x, ranks, "rank in", data, summarize, message)


def assert_shapes(
    shapes: Any,
    data: Sequence[TensorLike] | None = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """A spec has ints, symbols for one size each, None or "." for any, and first `...` or "*" for outer axes."""
    pairs = list(shapes.items() if isinstance(shapes, dict) else shapes)
    with scopes.name_scope(name, "assert_shapes", [x for x, _ in pairs]):
        checks: list[Operation] = []
        sizes: dict[Any, Any] = {}
        for x, spec in pairs:
            if spec is None:
                continue
            if not hasattr(spec, "__iter__"):
                raise ValueError(f"{message or ''}.  A shape must be a sequence of sizes and symbols, not {spec!r}.")
            x, symbols = convert_to_tensor(x), [getattr(each, "value", each) for each in spec]
            is_open = bool(symbols) and symbols[0] in (..., "*")
            symbols = symbols[is_open:]
            if any(each in (..., "*") for each in symbols):
                raise ValueError(f"{message or ''}.  Only the first entry of a shape can stand for outer dimensions.")
            if len(symbols) <= 1 and not is_open:
                checks.append(assert_rank_in(x, [0, 1], data, summarize, message))
                x, symbols = shaping.reshape(x, [-1]), symbols or [1]
            checks.append((assert_rank_at_least if is_open else assert_rank)(x, len(symbols), data, summarize, message))
            for axis, symbol in enumerate(symbols, -len(symbols)):
                if symbol in (None, "."):
                    continue
                with scopes.control_dependencies(checks):
                    size = x.extents[axis] if x.extents and x.extents[axis] is not None else shaping.shape(x)[axis]
                wanted = int(symbol) if str(symbol).isdecimal() else sizes.setdefault(symbol, size)
                failed = f"{message or ''}.  Dimension {axis} of {x.name} must have the size {symbol}."
                if isinstance(size, Tensor) or isinstance(wanted, Tensor):
                    checks.append(Assert(raw.Equal(size, wanted), data or [failed, wanted, size], summarize))
                elif size != wanted:
                    raise ValueError(f"{failed} That is {wanted}, but the shape is {x.shape}.")
        return grouping.group(checks)


def assert_integer(x: TensorLike, message: str | None = None, name: str | None = None) -> Operation:
    """Raises TypeError at once unless `x` has an integer type. The op that it gives does nothing."""
    with scopes.name_scope(name, "assert_integer", [x]):
        x = convert_to_tensor(x, name="x")
        if not x.dtype.is_integer:
            raise TypeError(f"{message or ''}  {x.name} must be of an integer type, not {x.dtype.name}.")
        return grouping.no_op("statically_determined_was_integer")


def assert_type(
    tensor: TensorLike, tf_type: DTypeLike, message: str | None = None, name: str | None = None
) -> Operation:
    """Raises TypeError at once unless `tensor` has the type `tf_type`. The op that it gives does nothing."""
    with scopes.name_scope(name, "assert_type", [tensor]):
        tensor = convert_to_tensor(tensor, name="tensor")
        if tensor.dtype != tf_type:
            raise TypeError(f"{message or ''}  {tensor.name} must be of type {tf_type}, not {tensor.dtype.name}.")
        return grouping.no_op("statically_determined_correct_type")


def assert_scalar(tensor: TensorLike, name: str | None = None, message: str | None = None) -> Tensor:
    """Gives the tensor back, or raises ValueError unless its static shape is []."""
    with scopes.name_scope(name, "assert_scalar", [tensor]) as scope:
        tensor = convert_to_tensor(tensor, name=scope)
    if tensor.extents != ():
        raise ValueError(f"{message or ''}Expected scalar shape for {tensor.name}, saw shape: {tensor.shape}.")
    return tensor


def assert_proper_iterable(values: object) -> None:
    """Raises TypeError unless `values` is a collection, which a tensor, an array and a string are not."""
    if isinstance(values, Tensor | SparseTensor | np.ndarray | str | bytes) or not hasattr(values, "__iter__"):
        raise TypeError(f"Expected a list or another proper iterable, not {type(values).__name__}.")


def assert_same_float_dtype(tensors: Any = None, dtype: DType | None = None) -> DType:
    """The floating type that `tensors` and `dtype` share, or float32 if there are none.

    Raises ValueError if they differ.
    """
    for each in tensors or ():
        if each is not None:
            dtype = dtype or each.dtype.base_dtype
            if each.dtype.base_dtype != dtype:
                raise ValueError(f"{getattr(each, 'name', each)} has the type {each.dtype.name}, not {dtype.name}.")
    if dtype is not None and not dtype.is_floating:
        raise ValueError(f"Expected floating point type, got {dtype.name}.")
    return dtype or dtypes.float32


def is_numeric_tensor(tensor: TensorLike) -> bool:
    """Whether this is a tensor of one of the usual number types. As in 1.15, float16 and complex128 do not count."""
    return isinstance(tensor, Tensor) and tensor.dtype.name in _NUMERIC
