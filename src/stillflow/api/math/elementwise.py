"""Functions that act on each element: arithmetic, comparisons, logic and casts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.core import dtypes
from stillflow.core.composites import IndexedSlices, SparseTensor, convert_to_tensor_or_indexed_slices, is_tensor
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.dtypes import DType, as_dtype
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import as_shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

Builder = Callable[..., Any]


def named(function: Builder, name: str) -> Builder:
    """Programs read an activation's `__name__`."""
    function.__name__ = function.__qualname__ = name
    return function


def _unary(op_type: str, called: str = "", keeps_zero: bool = False) -> Builder:
    """A function that `keeps_zero` takes sparse tensors too."""

    def function(x: Any, name: str | None = None) -> Any:
        if keeps_zero and isinstance(x, SparseTensor):
            return SparseTensor(x.indices, function(x.values, name), x.dense_shape)
        return getattr(raw, op_type)(x, name=name)

    return named(function, called or op_type.lower())


def _binary(op_type: str, called: str = "") -> Builder:
    def function(x: Any, y: Any, name: str | None = None) -> Tensor:
        return getattr(raw, op_type)(x, y, name=name)

    return named(function, called or op_type.lower())


negative = _unary("Neg", "negative", keeps_zero=True)
sign = _unary("Sign", keeps_zero=True)
square = _unary("Square", keeps_zero=True)
sqrt = _unary("Sqrt", keeps_zero=True)
tanh = _unary("Tanh", keeps_zero=True)
erf = _unary("Erf", keeps_zero=True)
rsqrt = _unary("Rsqrt")
reciprocal = _unary("Reciprocal")
sigmoid = _unary("Sigmoid")
exp = _unary("Exp")
expm1 = _unary("Expm1")
log = _unary("Log")
log1p = _unary("Log1p")
sin = _unary("Sin")
cos = _unary("Cos")
floor = _unary("Floor")
ceil = _unary("Ceil")
lgamma = _unary("Lgamma")
digamma = _unary("Digamma")
is_nan = _unary("IsNan", "is_nan")
is_inf = _unary("IsInf", "is_inf")
is_finite = _unary("IsFinite", "is_finite")
logical_not = _unary("LogicalNot", "logical_not")

add = _binary("Add")
subtract = _binary("Sub", "subtract")
multiply = _binary("Mul", "multiply")
realdiv = _binary("RealDiv", "real_div")
floor_div = _binary("FloorDiv", "floor_div")
floormod = mod = _binary("FloorMod", "floor_mod")
pow = _binary("Pow")
maximum = _binary("Maximum")
minimum = _binary("Minimum")
squared_difference = _binary("SquaredDifference", "squared_difference")
equal = _binary("Equal")
not_equal = _binary("NotEqual", "not_equal")
less = _binary("Less")
less_equal = _binary("LessEqual", "less_equal")
greater = _binary("Greater")
greater_equal = _binary("GreaterEqual", "greater_equal")
logical_and = _binary("LogicalAnd", "logical_and")
logical_or = _binary("LogicalOr", "logical_or")


def logical_xor(x: Any, y: Any, name: str | None = "LogicalXor") -> Tensor:
    return logical_and(logical_or(x, y), logical_not(logical_and(x, y)), name=name)


def abs(x: Any, name: str | None = None) -> Any:
    if isinstance(x, SparseTensor):
        return SparseTensor(x.indices, abs(x.values, name), x.dense_shape)
    with name_scope(name, "Abs", [x]) as name:
        x = convert_to_tensor(x, name="x")
        return raw.ComplexAbs(x, Tout=x.dtype.real_dtype, name=name) if x.dtype.is_complex else raw.Abs(x, name=name)


def round(x: Any, name: str | None = None) -> Tensor:
    x = convert_to_tensor(x, name="x")
    return x if x.dtype.is_integer else raw.Round(x, name=name)


def log_sigmoid(x: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "LogSigmoid", [x]) as name:
        return negative(raw.Softplus(-convert_to_tensor(x, name="x")), name=name)


def conj(x: Any, name: str | None = None) -> Tensor:
    if isinstance(x, Tensor) and x.dtype.base_dtype in dtypes.REALS:
        return x
    with name_scope(name, "Conj", [x]) as name:
        x = convert_to_tensor(x, name="x")
        return x if x.dtype.base_dtype in dtypes.REALS else raw.Conj(x, name=name)


def check_numerics(tensor: Any, message: str, name: str | None = None) -> Tensor:
    return raw.CheckNumerics(tensor, message=message, name=name)


def _operands(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    x = convert_to_tensor(x, name="x")
    return x, convert_to_tensor(y, x.dtype.base_dtype, "y")


def quotient_type(dtype: DType) -> DType:
    """The type in which `/` divides."""
    return dtype if not dtype.is_integer else dtypes.float32 if dtype.size <= 2 else dtypes.float64


def truediv(x: Any, y: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "truediv", [x, y]) as name:
        x, y = convert_to_tensor(x, name="x"), convert_to_tensor(y, name="y")
        dtype = x.dtype.base_dtype
        if dtype is not y.dtype.base_dtype:
            raise TypeError(f"x and y must have the same dtype, got {dtype!r} != {y.dtype.base_dtype!r}; use tf.cast.")
        if dtype.is_integer:
            x, y = cast(x, quotient_type(dtype)), cast(y, quotient_type(dtype))
        return raw.RealDiv(x, y, name=name)


def divide(x: Any, y: Any, name: str | None = None) -> Any:
    return x / y if name is None else truediv(x, y, name)


def div(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Python 2's `/`: integers stay integers."""
    with name_scope(name, "div", [x, y]) as name:
        x, y = _operands(x, y)
        return (floor_div if x.dtype.is_integer else realdiv)(x, y, name)


def floordiv(x: Any, y: Any, name: str | None = None) -> Tensor:
    return floor_div(x, y, "floordiv" if name is None else name)


def div_no_nan(x: Any, y: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "div_no_nan", [x, y]) as name:
        return raw.DivNoNan(*_operands(x, y), name=name)


def multiply_no_nan(x: Any, y: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "multiply_no_nan", [x, y]) as name:
        return raw.MulNoNan(*_operands(x, y), name=name)


def reciprocal_no_nan(x: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "reciprocal_no_nan", [x]) as name:
        x = convert_to_tensor(x, name="x")
        return raw.DivNoNan(constant(1, x.dtype, name="one"), x, name=name)


def scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Any:
    scalar = convert_to_tensor(scalar, x.dtype.base_dtype, "scalar")
    if scalar.extents != ():
        raise ValueError(f"scalar_mul needs a scalar, not shape {scalar.shape}; use tf.multiply.")
    if isinstance(x, IndexedSlices):
        return IndexedSlices(multiply(scalar, x.values, name), x.indices, x.dense_shape)
    return multiply(scalar, x, name)


def _summands(inputs: Any) -> list[Any]:
    if not isinstance(inputs, list | tuple) or not inputs:
        raise ValueError("inputs must be a list of at least one tensor, all with the same dtype and shape.")
    return [convert_to_tensor_or_indexed_slices(each) for each in inputs]


def add_n(inputs: Any, name: str | None = None) -> Tensor:
    inputs = _summands(inputs)
    if len(inputs) > 1:
        return raw.AddN(inputs, name=name)
    only = convert_to_tensor(inputs[0])
    return raw.Identity(only, name=name) if name else only


def accumulate_n(inputs: Any, shape: Any = None, tensor_dtype: Any = None, name: str | None = None) -> Tensor:
    inputs, shape = _summands(inputs), as_shape(shape)
    for each in inputs:
        if not isinstance(each, Tensor) or each.dtype != inputs[0].dtype:
            raise ValueError("accumulate_n needs dense tensors of one dtype.")
        shape = shape.merge_with(each.shape)
    if tensor_dtype is not None and tensor_dtype != inputs[0].dtype:
        raise TypeError(f"tensor_dtype is {tensor_dtype}, but the inputs have {inputs[0].dtype}.")
    return add_n(inputs, name) if len(inputs) == 1 else raw.AccumulateNV2(inputs, shape=shape, name=name)


def cast(x: Any, dtype: Any, name: str | None = None) -> Any:
    dtype = as_dtype(dtype).base_dtype
    if is_tensor(x) and x.dtype is dtype:
        return x
    with name_scope(name, "Cast", [x]) as name:
        if isinstance(x, SparseTensor):
            return SparseTensor(x.indices, cast(x.values, dtype, name), x.dense_shape)
        if isinstance(x, IndexedSlices):
            return IndexedSlices(cast(x.values, dtype, name), x.indices, x.dense_shape)
        x = x if hasattr(x, "as_input_of") else convert_to_tensor(x, name="x")
        return x if x.dtype.base_dtype is dtype else raw.Cast(x, DstT=dtype, name=name)


def saturate_cast(value: Any, dtype: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "saturate_cast", [value]) as name:
        value, dtype = convert_to_tensor(value, name="value"), as_dtype(dtype)
        if float(value.dtype.min) < float(dtype.min):
            value = maximum(value, constant(dtype.min, value.dtype, name="min"))
        if float(value.dtype.max) > float(dtype.max):
            value = minimum(value, constant(dtype.max, value.dtype, name="max"))
        return cast(value, dtype, name)


def _cast_to(dtype: DType, default_name: str) -> Builder:
    def function(x: Any, name: str | None = default_name) -> Any:
        return cast(x, dtype, name)

    return named(function, "to_" + default_name[2:].lower())


to_float = _cast_to(dtypes.float32, "ToFloat")
to_double = _cast_to(dtypes.float64, "ToDouble")
to_int32 = _cast_to(dtypes.int32, "ToInt32")
to_int64 = _cast_to(dtypes.int64, "ToInt64")
to_bfloat16 = _cast_to(dtypes.bfloat16, "ToBFloat16")
to_complex64 = _cast_to(dtypes.complex64, "ToComplex64")
to_complex128 = _cast_to(dtypes.complex128, "ToComplex128")
