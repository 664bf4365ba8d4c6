"""Functions that act on each element: arithmetic, comparisons, logic and casts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, overload

from stillflow.core import dtypes
from stillflow.core.composites import IndexedSlices, SparseTensor, convert_to_tensor_or_indexed_slices, is_tensor
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.dtypes import DType, as_dtype
from stillflow.core.kinds import DTypeLike, FloatLike, ShapeLike, Symbolic, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import as_shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

Builder = Callable[..., Any]


def named(function: Builder, name: str, docstring: str | None = None) -> Builder:
    """Gives a function that a factory made its public name, and a docstring of its own."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = docstring or function.__doc__
    return function


def _keeping_zeros(op_type: str, x: TensorLike | SparseTensor, name: str | None) -> Tensor | SparseTensor:
    build = getattr(raw, op_type)
    if isinstance(x, SparseTensor):
        return SparseTensor(x.indices, build(x.values, name=name), x.dense_shape)
    return build(x, name=name)


@overload
def negative(x: TensorLike, name: str | None = None) -> Tensor: ...
@overload
def negative(x: SparseTensor, name: str | None = None) -> SparseTensor: ...
def negative(x: TensorLike | SparseTensor, name: str | None = None) -> Tensor | SparseTensor:
    """`-x` for each element. A sparse tensor stays sparse."""
    return _keeping_zeros("Neg", x, name)


@overload
def sign(x: TensorLike, name: str | None = None) -> Tensor: ...
@overload
def sign(x: SparseTensor, name: str | None = None) -> SparseTensor: ...
def sign(x: TensorLike | SparseTensor, name: str | None = None) -> Tensor | SparseTensor:
    """-1, 0 or 1 for each element; `x / abs(x)` for a complex one. A sparse tensor stays sparse."""
    return _keeping_zeros("Sign", x, name)


@overload
def square(x: TensorLike, name: str | None = None) -> Tensor: ...
@overload
def square(x: SparseTensor, name: str | None = None) -> SparseTensor: ...
def square(x: TensorLike | SparseTensor, name: str | None = None) -> Tensor | SparseTensor:
    """`x * x` for each element. A sparse tensor stays sparse."""
    return _keeping_zeros("Square", x, name)


@overload
def sqrt(x: TensorLike, name: str | None = None) -> Tensor: ...
@overload
def sqrt(x: SparseTensor, name: str | None = None) -> SparseTensor: ...
def sqrt(x: TensorLike | SparseTensor, name: str | None = None) -> Tensor | SparseTensor:
    """Each element's square root: NaN for a negative real, and inf for inf. A sparse tensor stays sparse."""
    return _keeping_zeros("Sqrt", x, name)


@overload
def tanh(x: TensorLike, name: str | None = None) -> Tensor: ...
@overload
def tanh(x: SparseTensor, name: str | None = None) -> SparseTensor: ...
def tanh(x: TensorLike | SparseTensor, name: str | None = None) -> Tensor | SparseTensor:
    """Each element's hyperbolic tangent, between -1 and 1. A sparse tensor stays sparse."""
    return _keeping_zeros("Tanh", x, name)


@overload
def erf(x: TensorLike, name: str | None = None) -> Tensor: ...
@overload
def erf(x: SparseTensor, name: str | None = None) -> SparseTensor: ...
def erf(x: TensorLike | SparseTensor, name: str | None = None) -> Tensor | SparseTensor:
    """Gauss's error function of each element. A sparse tensor stays sparse."""
    return _keeping_zeros("Erf", x, name)


def rsqrt(x: TensorLike, name: str | None = None) -> Tensor:
    """`1 / sqrt(x)` for each element."""
    return raw.Rsqrt(x, name=name)


def reciprocal(x: TensorLike, name: str | None = None) -> Tensor:
    """`1 / x` for each element; `reciprocal_no_nan` gives 0 for 0."""
    return raw.Reciprocal(x, name=name)


def sigmoid(x: TensorLike, name: str | None = None) -> Tensor:
    """`1 / (1 + exp(-x))` for each element: the probability that a logit stands for."""
    return raw.Sigmoid(x, name=name)


def exp(x: TensorLike, name: str | None = None) -> Tensor:
    """e to the power of each element."""
    return raw.Exp(x, name=name)


def expm1(x: TensorLike, name: str | None = None) -> Tensor:
    """`exp(x) - 1` for each element, accurate near 0."""
    return raw.Expm1(x, name=name)


def log(x: TensorLike, name: str | None = None) -> Tensor:
    """Each element's natural logarithm: -inf for 0, and NaN for a negative real."""
    return raw.Log(x, name=name)


def log1p(x: TensorLike, name: str | None = None) -> Tensor:
    """`log(1 + x)` for each element, accurate near 0."""
    return raw.Log1p(x, name=name)


def sin(x: TensorLike, name: str | None = None) -> Tensor:
    """The sine of each angle, given in radians."""
    return raw.Sin(x, name=name)


def cos(x: TensorLike, name: str | None = None) -> Tensor:
    """The cosine of each angle, given in radians."""
    return raw.Cos(x, name=name)


def floor(x: TensorLike, name: str | None = None) -> Tensor:
    """Rounds floats down. They keep their type."""
    return raw.Floor(x, name=name)


def ceil(x: TensorLike, name: str | None = None) -> Tensor:
    """Rounds floats up. They keep their type."""
    return raw.Ceil(x, name=name)


def lgamma(x: TensorLike, name: str | None = None) -> Tensor:
    """`log(abs(gamma(x)))` for each element, which is `log((x - 1)!)` for a positive whole number."""
    return raw.Lgamma(x, name=name)


def digamma(x: TensorLike, name: str | None = None) -> Tensor:
    """The derivative of `lgamma` at each element."""
    return raw.Digamma(x, name=name)


def is_nan(x: TensorLike, name: str | None = None) -> Tensor:
    """A bool tensor that marks the NaNs among floats."""
    return raw.IsNan(x, name=name)


def is_inf(x: TensorLike, name: str | None = None) -> Tensor:
    """A bool tensor that marks the infinities of either sign among floats."""
    return raw.IsInf(x, name=name)


def is_finite(x: TensorLike, name: str | None = None) -> Tensor:
    """A bool tensor that marks the floats that are neither NaN nor infinite."""
    return raw.IsFinite(x, name=name)


def logical_not(x: TensorLike, name: str | None = None) -> Tensor:
    """`~x` for a bool tensor."""
    return raw.LogicalNot(x, name=name)


def add(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x + y`, broadcast; strings are joined. Both need the same dtype."""
    return raw.Add(x, y, name=name)


def subtract(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x - y`, broadcast. Both need the same dtype."""
    return raw.Sub(x, y, name=name)


def multiply(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x * y` element by element, broadcast. Both need the same dtype; `matmul` multiplies matrices."""
    return raw.Mul(x, y, name=name)


def real_div(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x / y` for floats or complex numbers of one dtype, broadcast."""
    return raw.RealDiv(x, y, name=name)


def floor_div(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x // y`, broadcast: the quotient rounded down, in the inputs' dtype."""
    return raw.FloorDiv(x, y, name=name)


def floor_mod(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x % y`, broadcast. As in Python, the remainder has the sign of `y`."""
    return raw.FloorMod(x, y, name=name)


def pow(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x ** y`, broadcast. Both need the same dtype."""
    return raw.Pow(x, y, name=name)


def maximum(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """The larger of each pair, broadcast. A NaN on either side gives NaN, where 1.15 mostly drops it."""
    return raw.Maximum(x, y, name=name)


def minimum(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """The smaller of each pair, broadcast. A NaN on either side gives NaN, where 1.15 mostly drops it."""
    return raw.Minimum(x, y, name=name)


def squared_difference(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`(x - y) ** 2` in one op, broadcast."""
    return raw.SquaredDifference(x, y, name=name)


def equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Marks where the elements are equal, broadcast. Python's `==` compares tensors by identity instead."""
    return raw.Equal(x, y, name=name)


def not_equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Marks where the elements differ, broadcast. Python's `!=` compares tensors by identity instead."""
    return raw.NotEqual(x, y, name=name)


def less(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x < y` as a bool tensor, broadcast."""
    return raw.Less(x, y, name=name)


def less_equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x <= y` as a bool tensor, broadcast."""
    return raw.LessEqual(x, y, name=name)


def greater(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x > y` as a bool tensor, broadcast."""
    return raw.Greater(x, y, name=name)


def greater_equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x >= y` as a bool tensor, broadcast."""
    return raw.GreaterEqual(x, y, name=name)


def logical_and(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x & y` for bool tensors, broadcast."""
    return raw.LogicalAnd(x, y, name=name)


def logical_or(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x | y` for bool tensors, broadcast."""
    return raw.LogicalOr(x, y, name=name)


realdiv = real_div
floormod = mod = floor_mod


def logical_xor(x: TensorLike, y: TensorLike, name: str | None = "LogicalXor") -> Tensor:
    """`x ^ y` for bool tensors, broadcast: true where exactly one of them is."""
    return logical_and(logical_or(x, y), logical_not(logical_and(x, y)), name=name)


@overload
def abs(x: TensorLike, name: str | None = None) -> Tensor: ...
@overload
def abs(x: SparseTensor, name: str | None = None) -> SparseTensor: ...
def abs(x: TensorLike | SparseTensor, name: str | None = None) -> Tensor | SparseTensor:
    """Each element's magnitude, which is real for a complex number. A sparse tensor stays sparse."""
    if isinstance(x, SparseTensor):
        return SparseTensor(x.indices, abs(x.values, name), x.dense_shape)
    with name_scope(name, "Abs", [x]) as name:
        x = convert_to_tensor(x, name="x")
        return raw.ComplexAbs(x, Tout=x.dtype.real_dtype, name=name) if x.dtype.is_complex else raw.Abs(x, name=name)


def round(x: TensorLike, name: str | None = None) -> Tensor:
    """Rounds to the nearest whole number, and a half to the even one. The dtype stays."""
    x = convert_to_tensor(x, name="x")
    return x if x.dtype.is_integer else raw.Round(x, name=name)


def log_sigmoid(x: TensorLike, name: str | None = None) -> Tensor:
    """`log(sigmoid(x))` for each element, accurate for very negative ones too."""
    with name_scope(name, "LogSigmoid", [x]) as name:
        return negative(raw.Softplus(-convert_to_tensor(x, name="x")), name=name)


def conj(x: TensorLike, name: str | None = None) -> Tensor:
    """Negates the imaginary part of each complex number. A real tensor comes back as it is."""
    if isinstance(x, Tensor) and x.dtype.base_dtype in dtypes.REALS:
        return x
    with name_scope(name, "Conj", [x]) as name:
        x = convert_to_tensor(x, name="x")
        return x if x.dtype.base_dtype in dtypes.REALS else raw.Conj(x, name=name)


def check_numerics(tensor: TensorLike, message: str, name: str | None = None) -> Tensor:
    """Passes floats through, but fails the run with InvalidArgumentError and `message` if one is NaN or infinite."""
    return raw.CheckNumerics(tensor, message=message, name=name)


def _operands(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    x = convert_to_tensor(x, name="x")
    return x, convert_to_tensor(y, x.dtype.base_dtype, "y")


def quotient_type(dtype: DType) -> DType:
    """The type in which `/` divides."""
    return dtype if not dtype.is_integer else dtypes.float32 if dtype.size <= 2 else dtypes.float64


def truediv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Python 3's `x / y`, broadcast. Integers of up to 16 bits give float32, and wider ones float64."""
    with name_scope(name, "truediv", [x, y]) as name:
        x, y = convert_to_tensor(x, name="x"), convert_to_tensor(y, name="y")
        dtype = x.dtype.base_dtype
        if dtype is not y.dtype.base_dtype:
            raise TypeError(f"x is {dtype.name}, but y is {y.dtype.base_dtype.name}. Make them agree with tf.cast.")
        if dtype.is_integer:
            x, y = cast(x, quotient_type(dtype)), cast(y, quotient_type(dtype))
        return raw.RealDiv(x, y, name=name)


def divide(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x / y`, with a name if one is given. Integers give floats."""
    return x / y if name is None else truediv(x, y, name)


def div(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Python 2's `x / y`, broadcast: integers stay integers, and are rounded down."""
    with name_scope(name, "div", [x, y]) as name:
        x, y = _operands(x, y)
        return (floor_div if x.dtype.is_integer else realdiv)(x, y, name)


def floordiv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x // y`, broadcast: the quotient rounded down, in the inputs' dtype."""
    return floor_div(x, y, "floordiv" if name is None else name)


def div_no_nan(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x / y`, broadcast, but 0 wherever `y` is 0."""
    with name_scope(name, "div_no_nan", [x, y]) as name:
        return raw.DivNoNan(*_operands(x, y), name=name)


def multiply_no_nan(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x * y`, broadcast, but 0 wherever `y` is 0, where a NaN or an infinity in `x` would give NaN."""
    with name_scope(name, "multiply_no_nan", [x, y]) as name:
        return raw.MulNoNan(*_operands(x, y), name=name)


def reciprocal_no_nan(x: TensorLike, name: str | None = None) -> Tensor:
    """`1 / x` for each element, but 0 for 0."""
    with name_scope(name, "reciprocal_no_nan", [x]) as name:
        x = convert_to_tensor(x, name="x")
        return raw.DivNoNan(constant(1, x.dtype, name="one"), x, name=name)


def scalar_mul(scalar: FloatLike, x: Symbolic | IndexedSlices, name: str | None = None) -> Tensor | IndexedSlices:
    """`scalar * x`, under which `IndexedSlices` stay sparse."""
    scalar = convert_to_tensor(scalar, x.dtype.base_dtype, "scalar")
    if scalar.extents != ():
        raise ValueError(f"scalar_mul needs a scalar, not shape {scalar.shape}; use tf.multiply.")
    if isinstance(x, IndexedSlices):
        return IndexedSlices(multiply(scalar, x.values, name), x.indices, x.dense_shape)
    return multiply(scalar, x, name)


def _summands(inputs: Any) -> list[Any]:
    if not isinstance(inputs, list | tuple) or not inputs:
        raise ValueError("There is nothing to add up: pass a list of tensors, all of one type and shape.")
    return [convert_to_tensor_or_indexed_slices(each) for each in inputs]


def add_n(inputs: Sequence[TensorLike | IndexedSlices], name: str | None = None) -> Tensor:
    """The sum of a list of tensors of one shape and dtype. Nothing is broadcast."""
    inputs = _summands(inputs)
    if len(inputs) > 1:
        return raw.AddN(inputs, name=name)
    only = convert_to_tensor(inputs[0])
    return raw.Identity(only, name=name) if name else only


def accumulate_n(
    inputs: Sequence[TensorLike],
    shape: ShapeLike | None = None,
    tensor_dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`add_n` for dense tensors, which also checks them against `shape` and `tensor_dtype`."""
    inputs, shape = _summands(inputs), as_shape(shape)
    for each in inputs:
        if not isinstance(each, Tensor) or each.dtype != inputs[0].dtype:
            raise ValueError("accumulate_n needs dense tensors of one dtype.")
        shape = shape.merge_with(each.shape)
    if tensor_dtype is not None and tensor_dtype != inputs[0].dtype:
        raise TypeError(f"tensor_dtype is {tensor_dtype}, but the inputs have {inputs[0].dtype}.")
    return add_n(inputs, name) if len(inputs) == 1 else raw.AccumulateNV2(inputs, shape=shape, name=name)


@overload
def cast(x: TensorLike, dtype: DTypeLike, name: str | None = None) -> Tensor: ...
@overload
def cast(x: SparseTensor, dtype: DTypeLike, name: str | None = None) -> SparseTensor: ...
@overload
def cast(x: IndexedSlices, dtype: DTypeLike, name: str | None = None) -> IndexedSlices: ...
def cast(
    x: TensorLike | SparseTensor | IndexedSlices, dtype: DTypeLike, name: str | None = None
) -> Tensor | SparseTensor | IndexedSlices:
    """Converts to `dtype`.

    Floats become integers by dropping the fraction; sparse values stay sparse. A tensor that has the dtype already
    comes back as it is, without `name`.
    """
    dtype = as_dtype(dtype).base_dtype
    given: Any = x  # A variable, or a registered kind of tensor, passes for the result.
    if is_tensor(given) and given.dtype is dtype:
        return given
    with name_scope(name, "Cast", [x]) as name:
        if isinstance(x, SparseTensor):
            return SparseTensor(x.indices, cast(x.values, dtype, name), x.dense_shape)
        if isinstance(x, IndexedSlices):
            return IndexedSlices(cast(x.values, dtype, name), x.indices, x.dense_shape)
        given = x if hasattr(x, "as_input_of") else convert_to_tensor(x, name="x")
        return given if given.dtype.base_dtype is dtype else raw.Cast(given, DstT=dtype, name=name)


def saturate_cast(value: TensorLike, dtype: DTypeLike, name: str | None = None) -> Tensor:
    """`cast`, after clipping the values to the range that `dtype` can hold."""
    with name_scope(name, "saturate_cast", [value]) as name:
        value, dtype = convert_to_tensor(value, name="value"), as_dtype(dtype)
        if float(value.dtype.min) < float(dtype.min):
            value = maximum(value, constant(dtype.min, value.dtype, name="min"))
        if float(value.dtype.max) > float(dtype.max):
            value = minimum(value, constant(dtype.max, value.dtype, name="max"))
        return cast(value, dtype, name)


def _cast_to(dtype: DType, default_name: str) -> Callable[..., Tensor]:
    def function(x: TensorLike, name: str | None = default_name) -> Tensor:
        return cast(x, dtype, name)

    return named(function, "to_" + default_name[2:].lower(), f"The older spelling of `cast(x, tf.{dtype.name})`.")


to_float = _cast_to(dtypes.float32, "ToFloat")
to_double = _cast_to(dtypes.float64, "ToDouble")
to_int32 = _cast_to(dtypes.int32, "ToInt32")
to_int64 = _cast_to(dtypes.int64, "ToInt64")
to_bfloat16 = _cast_to(dtypes.bfloat16, "ToBFloat16")
to_complex64 = _cast_to(dtypes.complex64, "ToComplex64")
to_complex128 = _cast_to(dtypes.complex128, "ToComplex128")
