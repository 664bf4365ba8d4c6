"""Element types. Each exists once, so `is` compares them."""

from __future__ import annotations

import builtins
from functools import cache, cached_property
from typing import Any

import numpy as np

from stillflow.core.kinds import DTypeLike

_REF_OFFSET = 100
_BY_KEY: dict[Any, DType] = {}


class DType:
    """An element type, or the reference to one that a variable has."""

    name: str
    as_datatype_enum: int
    base_dtype: DType
    is_ref: builtins.bool
    as_ref: DType
    _storage: str

    def __new__(cls, type_enum: int) -> DType:
        return as_dtype(int(type_enum))

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """How values are held at run time. Strings are object arrays of bytes."""
        if self._storage == "bfloat16":
            import ml_dtypes

            return np.dtype(ml_dtypes.bfloat16)
        return np.dtype(self._storage)

    @property
    def as_numpy_dtype(self) -> Any:
        """NumPy's scalar type for the elements: `object` for strings, and a one-field record for quantized types."""
        if self.is_quantized:
            # A record of one field keeps the name, so that an array says which type it is.
            return np.dtype([(self.base_dtype.name, self.numpy)])
        return object if self._storage == "object" else self.numpy.type

    @property
    def is_numpy_compatible(self) -> builtins.bool:
        """Whether arrays can hold this type, as they can all but `resource` and `variant`."""
        return self._storage != "object" or self.base_dtype is string

    @property
    def is_bool(self) -> builtins.bool:
        """Whether this is `bool`."""
        return self.base_dtype is bool

    @property
    def is_integer(self) -> builtins.bool:
        """Whether this is a signed or unsigned integer type. Quantized types are not."""
        return self.name.startswith(("int", "uint"))

    @property
    def is_floating(self) -> builtins.bool:
        """Whether this is a real floating-point type."""
        return "float" in self.name

    @property
    def is_complex(self) -> builtins.bool:
        """Whether this is complex64 or complex128."""
        return self.name.startswith("complex")

    @property
    def is_quantized(self) -> builtins.bool:
        """Whether this is one of the `qint` and `quint` types."""
        return self.name.startswith("q")

    @property
    def is_unsigned(self) -> builtins.bool:
        """Whether this is one of the `uint` types."""
        return self.name.startswith("uint")

    @property
    def real_dtype(self) -> DType:
        """The type of a complex number's parts. Any other type gives itself."""
        return {complex64: float32, complex128: float64}.get(self.base_dtype, self)

    @property
    def size(self) -> int:
        """The bytes that one element takes."""
        return self.numpy.itemsize if self.is_numpy_compatible else 1

    def _range(self) -> Any:
        if self.base_dtype is bfloat16:
            import ml_dtypes

            return ml_dtypes.finfo(self.numpy)
        if self.is_floating:
            return np.finfo(self.numpy)
        if self.is_integer:
            return np.iinfo(self.numpy)
        raise TypeError(f"{self.name} has no minimum or maximum value.")

    @property
    def min(self) -> Any:
        """The most negative finite value, or 0 for an unsigned type."""
        return self._range().min

    @property
    def max(self) -> Any:
        """The largest finite value."""
        return self._range().max

    @property
    def limits(self) -> tuple[Any, Any]:
        """The range of image intensities."""
        return (0, self.max) if self.is_integer else (False, True) if self.is_bool else (0, 1)

    def is_compatible_with(self, other: DTypeLike | int) -> builtins.bool:
        """Whether `other` is this type, or a reference to it."""
        other = as_dtype(other)
        return self is other or self is other.base_dtype

    def __eq__(self, other: object) -> builtins.bool:
        if isinstance(other, DType):
            return self is other
        try:
            return other is not None and self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return self.as_datatype_enum

    def __int__(self) -> int:
        return self.as_datatype_enum

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"

    def __repr__(self) -> str:
        return f"tf.{self.name}"


def _create(name: str, number: int, storage: str | None) -> DType:
    base, ref = object.__new__(DType), object.__new__(DType)
    for made, suffix, offset in ((base, "", 0), (ref, "_ref", _REF_OFFSET)):
        made.name, made.as_datatype_enum, made._storage = name + suffix, number + offset, storage or name
        made.base_dtype, made.as_ref, made.is_ref = base, ref, made is ref
    return base


def _define(name: str, number: int, storage: str | None = None) -> DType:
    base = _create(name, number, storage)
    for made in (base, base.as_ref):
        _BY_KEY[made.name] = _BY_KEY[made.as_datatype_enum] = made
    return base


@cache
def later_type(name: str, number: int) -> DType:
    """A type of a later TensorFlow, such as float8. A file may list it, but it has no values here."""
    return _create(name, number, "object")


float32 = _define("float32", 1)
float64 = double = _define("float64", 2)
int32 = _define("int32", 3)
uint8 = _define("uint8", 4)
int16 = _define("int16", 5)
int8 = _define("int8", 6)
string = _define("string", 7, "object")
complex64 = _define("complex64", 8)
int64 = _define("int64", 9)
bool = _define("bool", 10)
qint8 = _define("qint8", 11, "int8")
quint8 = _define("quint8", 12, "uint8")
qint32 = _define("qint32", 13, "int32")
bfloat16 = _define("bfloat16", 14)
qint16 = _define("qint16", 15, "int16")
quint16 = _define("quint16", 16, "uint16")
uint16 = _define("uint16", 17)
complex128 = _define("complex128", 18)
float16 = half = _define("float16", 19)
resource = _define("resource", 20, "object")
variant = _define("variant", 21, "object")
uint32 = _define("uint32", 22)
uint64 = _define("uint64", 23)

_BY_KEY.update({"float": float32, "double": float64, "half": float16, float: float32, builtins.bool: bool})

FLOATS = frozenset({float16, bfloat16, float32, float64})
COMPLEX = frozenset({complex64, complex128})
INEXACT = FLOATS | COMPLEX
INDICES = frozenset({int32, int64})
INTEGERS = INDICES | {int8, int16, uint8, uint16, uint32, uint64}
REALS = FLOATS | INTEGERS
NUMBERS = REALS | COMPLEX
QUANTIZED_DTYPES = frozenset({qint8, quint8, qint16, quint16, qint32})

_BY_NUMPY = {kind.numpy: kind for kind in (NUMBERS - {bfloat16}) | {bool}}


def as_dtype(type_value: Any) -> DType:
    """The DType that a name, an enum number, a NumPy type or a DType stands for."""
    if isinstance(type_value, DType):
        return type_value
    if isinstance(type_value, np.dtype):
        found = _BY_NUMPY.get(type_value)
        if type_value.names:
            found = next((each for each in QUANTIZED_DTYPES if each.as_numpy_dtype == type_value), None)
        elif found is None:
            found = string if type_value.kind in "SUOT" else _BY_KEY.get(type_value.name)
    elif isinstance(type_value, type) and type_value not in _BY_KEY:
        known = issubclass(type_value, np.generic) or type_value in (object, int, str, bytes)
        found = as_dtype(np.dtype(type_value)) if known else None
    else:
        found = _BY_KEY.get(type_value) if isinstance(type_value, str | int | type | np.integer) else None
    if found is None:
        raise TypeError(f"Cannot convert value {type_value!r} to a TensorFlow DType.")
    return found
