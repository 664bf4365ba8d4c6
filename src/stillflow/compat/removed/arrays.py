"""NumPy 1.18's functions, written with today's."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Set, ValuesView
from functools import partial, wraps
from types import GeneratorType, ModuleType
from typing import Any

import numpy as np

from stillflow.compat.removed.runtime import number

Function = Callable[..., Any]

NINF, PZERO, NZERO = -np.inf, 0.0, -0.0
sctypes = {
    "int": [np.int8, np.int16, np.int32, np.int64],
    "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
    "float": [np.float16, np.float32, np.float64, np.longdouble],
    "complex": [np.complex64, np.complex128, np.clongdouble],
    "others": [bool, object, bytes, str, np.void],
}


def print_plain_scalars(numpy: ModuleType) -> None:
    """A list of scalars prints as `[0.5]`, not `[np.float32(0.5)]`."""
    numpy.set_printoptions(legacy="1.25")


class _Casts:
    def __getitem__(self, dtype: Any) -> Function:
        return lambda value: np.asarray(value).astype(dtype)


cast = _Casts()


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False, *, kind: Any = None) -> np.ndarray:
    """`isin`, flattened."""
    return np.isin(ar1, ar2, assume_unique, invert, kind=kind).ravel()


def asfarray(a: Any, dtype: Any = np.float64) -> np.ndarray:
    """An array of floats."""
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def asscalar(a: Any) -> Any:
    """The Python value of a scalar, or of an array of one element."""
    return a.item()


def recfromtxt(fname: Any, **kwargs: Any) -> np.recarray:
    """A text file's rows as records, each column of the type that it seems to have."""
    return np.genfromtxt(fname, **{"dtype": None, "encoding": "bytes", **kwargs}).view(np.recarray)


def msort(a: Any) -> np.ndarray:
    """Sorts along the first axis."""
    return np.sort(a, axis=0)


def find_common_type(array_types: Any, scalar_types: Any) -> np.dtype:
    """The type of a result, in which scalars count only by their kind."""
    scalars = [np.zeros((), each).item() for each in scalar_types] if len(array_types) else scalar_types
    return np.result_type(*array_types, *scalars)


def obj2sctype(rep: Any, default: Any = None) -> Any:
    """The scalar type of an array or of anything that names a type."""
    try:
        return np.dtype(rep.dtype if isinstance(rep, np.ndarray) else rep).type
    except (TypeError, ValueError):
        return default


def issubclass_(arg1: Any, arg2: Any) -> bool:
    """`issubclass`, which takes what is no class too."""
    return isinstance(arg1, type) and issubclass(arg1, arg2)


def issubsctype(arg1: Any, arg2: Any) -> bool:
    """`issubdtype`, which takes arrays too."""
    return np.issubdtype(*(each.dtype if isinstance(each, np.ndarray) else each for each in (arg1, arg2)))


def itemset(array: np.ndarray, *args: Any) -> None:
    """Sets one element, by a flat index or by one for each axis."""
    *place, value = args
    key = place[0] if len(place) == 1 else tuple(place) or 0
    (array if isinstance(key, tuple) else array.flat)[key] = value


def newbyteorder(array: np.ndarray, order: Any = "S") -> np.ndarray:
    """The same bytes, read in another order."""
    return array.view(array.dtype.newbyteorder(order))


def _as_objects(value: Any) -> Any:
    """An array of objects for a nesting of lists whose lengths differ, and anything else as it is."""
    if not isinstance(value, list | tuple):
        return value
    try:
        np.shape(value)
    except ValueError:
        return np.array(value, object)
    return value


def _is_about_ragged(error: Exception) -> bool:
    return "inhomogeneous" in str(error)


def taking_ragged(function: Function) -> Function:
    """Lists whose lengths differ made an array of objects."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except ValueError as error:
            if not _is_about_ragged(error):
                raise
        return function(*map(_as_objects, args), **{name: _as_objects(value) for name, value in kwargs.items()})

    return call


def converting(function: Function) -> Function:
    """`copy=False` copied where it had to, integers wrapped around, and ragged lists made arrays of objects."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if kwargs and not kwargs.get("copy", True):
            kwargs["copy"] = None
        dtype = args[1] if len(args) > 1 else kwargs.get("dtype")
        try:
            return function(*args, **kwargs)
        except OverflowError:
            if not args or np.asarray(args[0]).dtype.kind not in "iu":
                raise
            value = np.asarray(args[0]).astype(dtype)
        except ValueError as error:
            if not args or not _is_about_ragged(error):
                raise
            value = np.array(args[0], object)
        if value.dtype == object and dtype is not None:
            value = np.frompyfunc(lambda each: number(each)[()] if isinstance(each, np.ndarray) else each, 1, 1)(value)
        return function(value, *args[1:], **kwargs)

    return call


def joining(function: Function) -> Function:
    """The arrays could come from any iterable, and each could be ragged."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], Iterator | ValuesView | Set):
            args = (list(args[0]), *args[1:])
        try:
            return function(*args, **kwargs)
        except ValueError as error:
            if not args or not _is_about_ragged(error):
                raise
        return function([_as_objects(each) for each in args[0]], *args[1:], **kwargs)

    return call


def listing(function: Function) -> Function:
    """Several arrays came as a list, not a tuple."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        return list(result) if type(result) is tuple else result

    return call


def summing(function: Function) -> Function:
    """A generator was summed as Python does it."""
    usual = taking_ragged(function)
    return lambda a, *args, **kwargs: sum(a) if isinstance(a, GeneratorType) else usual(a, *args, **kwargs)


def reading_bytes(function: Function) -> Function:
    """With no separator, the string held the array's bytes."""

    def fromstring(string: Any, dtype: Any = float, count: int = -1, sep: str = "") -> np.ndarray:
        if sep:
            return function(string, dtype, count, sep=sep)
        return np.frombuffer(string.encode() if isinstance(string, str) else string, dtype, count).copy()

    return fromstring


def rounding_count(function: Function) -> Function:
    """The number of samples could be a float."""
    return lambda start, stop, num=50, *args, **kwargs: function(start, stop, int(number(num)), *args, **kwargs)


def reshaping(function: Function) -> Function:
    """The shape was called `newshape`."""
    usual = taking_ragged(function)

    def reshape(a: Any, newshape: Any = None, order: Any = "C", *, shape: Any = None, **kwargs: Any) -> Any:
        return usual(a, newshape if shape is None else shape, order, **kwargs)

    return reshape


def _renaming(old: str, new: str, function: Function) -> Function:
    return lambda *args, **kwargs: function(*args, **{new if key == old else key: kwargs[key] for key in kwargs})


interpolating = partial(_renaming, "interpolation", "method")
interpolating.__doc__ = "The method was called `interpolation`."
counting = partial(_renaming, "normed", "density")
counting.__doc__ = "`density` was called `normed`."


def comparing_kinds(function: Function) -> Function:
    """Python's `float` and `int` stood for every size of their kind."""
    kinds = {float: np.floating, int: np.signedinteger, complex: np.complexfloating}
    return lambda arg1, arg2: function(arg1, kinds.get(arg2, arg2) if isinstance(arg2, type) else arg2)
