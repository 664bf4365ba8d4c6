"""A scalar kernel's values while it is compiled, and the code for each operation on them.

A value is a register (an int, a float or a bool), a `View`, a tuple of values, or a Python constant.
"""

from __future__ import annotations

import ast
import hashlib
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stillflow.jit.llvm import BOOL, INDEX, Code, Pointer, Register, Variable, larger, pointer_at, smaller

FLOAT, BYTE, OBJECT = np.dtype(np.float64), np.dtype(np.uint8), np.dtype(object)
# In words: where an object has its type, and where an array has its data and its shape, or bytes their length.
_FIELDS = object.__basicsize__ // 8
_TYPE, _DATA, _SHAPE, _LENGTH = _FIELDS - 1, _FIELDS, _FIELDS + 2, _FIELDS
_FIRST_BYTE = bytes.__basicsize__ - 1

_PLAIN = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_BITWISE = {ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor}
_ON_CONSTANTS = {**_PLAIN, **_BITWISE, ast.LShift: operator.lshift, ast.FloorDiv: operator.floordiv}
_RELATIONS: dict[Any, Callable[[Register, Register], Register]] = {
    **{ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
    **{ast.Eq: Register.equals, ast.NotEq: Register.differs},
}


class View(NamedTuple):
    """A contiguous array. Bytes are a vector of uint8, and an array of objects holds addresses."""

    dtype: np.dtype[Any]
    start: Pointer
    shape: tuple[Register, ...]


class Values:
    """Code that would raise in Python jumps to the label `failure`."""

    def __init__(self, code: Code) -> None:
        self.code, self.failure = code, code.new_name()
        self.makes_objects = False

    def jump(self, label: str) -> None:
        """What follows, up to the next label, is never reached."""
        self.code.do(f"br label %{label}")
        self.code.start_block(self.code.new_name())

    def require(self, holds: Register) -> None:
        following = self.code.new_name()
        self.code.do(f"br {holds}, label %{following}, label %{self.failure}")
        self.code.start_block(following)

    def register(self, x: Any) -> Register:
        if type(x) in (bool, int, float):
            return self.code.constant(x, {bool: BOOL, int: INDEX, float: FLOAT}[type(x)])
        if type(x) is not Register:
            raise TypeError(f"a number is needed, not {type(x).__name__}")
        return x

    def number(self, x: Any) -> Register:
        x = self.register(x)
        return x.convert("zext", INDEX) if x.dtype == BOOL else x

    def integer(self, x: Any) -> Register:
        if (x := self.number(x)).dtype != INDEX:
            raise TypeError("an int is needed, not a float")
        return x

    def real(self, x: Any) -> Register:
        x = self.number(x)
        return x if x.dtype == FLOAT else x.convert("sitofp", FLOAT)

    def truth(self, x: Any) -> Register:
        x = self.view(x).shape[0] if type(x) in (View, bytes) else self.register(x)
        return x if x.dtype == BOOL else x.differs(0)

    def alike(self, a: Any, b: Any) -> tuple[Register, Register]:
        a, b = self.number(a), self.number(b)
        return (a, b) if a.dtype == b.dtype else (self.real(a), self.real(b))

    def truncated(self, x: Any) -> Register:
        if (x := self.number(x)).dtype == INDEX:
            return x
        self.require(x.intrinsic("fabs") < 2.0**63)
        return x.convert("fptosi", INDEX)

    def arithmetic(self, kind: Any, a: Any, b: Any) -> Any:
        if type(a) is type(b) is int and kind in _ON_CONSTANTS:
            return _ON_CONSTANTS[kind](a, b)
        if kind in _PLAIN:
            return _PLAIN[kind](*self.alike(a, b))
        if kind is ast.Div:
            self.require(self.real(b).differs(0))
            return self.real(a) / self.real(b)
        if kind in _BITWISE and self.register(a).dtype == self.register(b).dtype == BOOL:
            return _BITWISE[kind](self.register(a), self.register(b))
        a, b = self.integer(a), self.integer(b)
        if kind in _BITWISE:
            return _BITWISE[kind](a, b)
        if kind in (ast.LShift, ast.RShift):
            self.require(b >= 0)
            return (b < 64).select(a.derived(f"{'shl' if kind is ast.LShift else 'lshr'} {a}, {b.name}"), 0)
        if kind not in (ast.FloorDiv, ast.Mod):
            raise TypeError(f"{kind.__name__} is not compiled")
        # The processor traps on the least int over -1.
        self.require(b.differs(0) & b.differs(-1))
        remainder = a.derived(f"srem {a}, {b.name}")
        is_short = remainder.differs(0) & ((remainder ^ b) < 0)
        return a / b - self.number(is_short) if kind is ast.FloorDiv else is_short.select(remainder + b, remainder)

    def compare(self, kind: Any, a: Any, b: Any) -> Register:
        if kind in (ast.In, ast.NotIn):
            if type(b) not in (bytes, tuple):
                raise TypeError("`in` takes a tuple or constant bytes")
            found = self.register(False)
            for each in b:
                found |= self.compare(ast.Eq, a, each)
            return found if kind is ast.In else ~found
        if type(a) not in (View, bytes):
            return _RELATIONS[kind](*self.alike(a, b))
        a, b = self.view(a), self.view(b)
        if kind not in (ast.Eq, ast.NotEq) or (a.dtype, b.dtype) != (BYTE, BYTE):
            raise TypeError("only bytes are compared whole, and only for equality")
        is_equal = Variable(a.shape[0].equals(b.shape[0]))
        with self.code.when(is_equal.get()):
            order = self.code.call("i32", "memcmp", a.start, b.start, a.shape[0])
            is_equal.set(Register(self.code, np.dtype(np.int32), 0, order).equals(0))
        return is_equal.get() if kind is ast.Eq else ~is_equal.get()

    def view(self, x: Any) -> View:
        if type(x) is bytes:
            name = f"bytes_{hashlib.sha256(x).hexdigest()[:16]}"
            return View(BYTE, self.code.table(name, x), (self.integer(len(x)),))
        if type(x) is not View:
            raise TypeError(f"an array or bytes are needed, not {type(x).__name__}")
        return x

    def of_array(self, array: Pointer, dtype: np.dtype[Any], rank: int) -> View:
        start, shape = (self.code.emit(f"load ptr, {array + each}") for each in (_DATA, _SHAPE))
        extents = tuple((Pointer(self.code, INDEX, shape) + axis).load() for axis in range(rank))
        for each in extents:
            self.code.call("void", "llvm.assume", each >= 0)
        return View(dtype, Pointer(self.code, INDEX if dtype == OBJECT else dtype, start), extents)

    def of_bytes(self, item: Pointer) -> View:
        self.code.declarations["PyBytes_Type"] = "@PyBytes_Type = external global i8"
        self.require((item + _TYPE).load().equals(Pointer(self.code, BYTE, "@PyBytes_Type").address()))
        return View(BYTE, Pointer(self.code, BYTE, item.name) + _FIRST_BYTE, ((item + _LENGTH).load(),))

    def _place(self, view: View, key: Any) -> Pointer:
        offset: Any = 0
        for index, extent in zip(key if type(key) is tuple else (key,), view.shape, strict=True):
            index = self.integer(index)
            index = (index < 0).select(index + extent, index)
            self.require(index.derived(f"icmp ult {index}, {extent.name}", BOOL))
            offset = offset * extent + index
        return view.start + offset

    def sliced(self, view: View, key: slice) -> View:
        (extent,) = view.shape

        def bound(given: Any, default: Any) -> Register:
            at = self.integer(default if given is None else given)
            return (at < 0).select(larger(at + extent, 0), smaller(at, extent))

        start = bound(key.start, 0)
        return View(view.dtype, view.start + start, (larger(bound(key.stop, extent) - start, 0),))

    def load(self, whole: Any, key: Any) -> Any:
        if type(whole) is tuple:
            return whole[key]
        view = self.view(whole)
        if type(key) is slice:
            return self.sliced(view, key)
        value, kind = self._place(view, key).load(), view.dtype.kind
        if kind == "O":
            return self.of_bytes(pointer_at(value))
        if kind == "b" or view.dtype.itemsize == 8:
            return Register(self.code, {"b": BOOL, "f": FLOAT}.get(kind, INDEX), 0, value.name)
        return value.convert({"f": "fpext", "i": "sext", "u": "zext"}[kind], FLOAT if kind == "f" else INDEX)

    def store(self, view: View, key: Any, value: Any) -> None:
        code, dtype = self.code, view.dtype
        if type(key) is slice:
            piece, value = self.sliced(view, key), self.view(value)
            if value.dtype != dtype or dtype == OBJECT:
                raise TypeError("a slice takes numbers of its own type")
            self.require(piece.shape[0].equals(value.shape[0]))
            size = piece.shape[0] * dtype.itemsize
            code.call("void", "llvm.memmove.p0.p0.i64", piece.start, value.start, size, "i1 false")
        elif dtype == OBJECT:
            self.makes_objects, place, value = True, self._place(view, key), self.view(value)
            made = Pointer(code, BYTE, code.call("ptr", "PyBytes_FromStringAndSize", value.start, value.shape[0]))
            self.require(made.address().differs(0))
            code.call("void", "Py_DecRef", pointer_at(place.load()))
            place.store(made.address())
        else:
            self._place(view, key).store(self._narrowed(value, dtype))

    def _narrowed(self, value: Any, dtype: np.dtype[Any]) -> Register:
        if dtype == BOOL:
            return self.truth(value)
        value = self.real(value) if dtype.kind == "f" else self.integer(value)
        if dtype.itemsize == 8:
            return value
        if dtype.kind != "f":
            self.require((value >= int(np.iinfo(dtype).min)) & (value <= int(np.iinfo(dtype).max)))
        return value.convert("fptrunc" if dtype.kind == "f" else "trunc", dtype)


class Slot:
    """A variable of the kernel. It keeps the type of its first value."""

    def __init__(self, values: Values, first: Any) -> None:
        self._values, self._model = values, values.view(first) if type(first) is bytes else first
        self._parts: Any
        if type(self._model) is View:
            self._parts = values.code.allocate("ptr"), Slot(values, self._model.shape)
        elif type(first) is tuple:
            self._parts = [Slot(values, each) for each in first]
        else:
            self._parts = Variable(values.register(first))
        self.set(first)

    def get(self) -> Any:
        model, code = self._model, self._values.code
        if type(model) is View:
            start = Pointer(code, model.start.dtype, code.emit(f"load ptr, ptr {self._parts[0]}"))
            return View(model.dtype, start, self._parts[1].get())
        return tuple(each.get() for each in self._parts) if type(model) is tuple else self._parts.get()

    def set(self, value: Any) -> None:
        model, values = self._model, self._values
        if type(model) is View:
            if (value := values.view(value)).dtype != model.dtype:
                raise TypeError(f"a variable of {model.dtype} cannot take {value.dtype}")
            values.code.do(f"store {value.start}, ptr {self._parts[0]}")
            self._parts[1].set(value.shape)
        elif type(model) is tuple:
            for part, each in zip(self._parts, value, strict=True):
                part.set(each)
        elif (dtype := values.register(model).dtype) != BOOL:
            self._parts.set(values.real(value) if dtype == FLOAT else values.integer(value))
        elif values.register(value).dtype == BOOL:
            self._parts.set(values.register(value))
        else:
            raise TypeError("a variable of bools cannot take a number")
