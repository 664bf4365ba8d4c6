"""A small writer of LLVM IR. Registers take Python's operators, and mix with Python numbers."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np

BOOL, INDEX = np.dtype(bool), np.dtype(np.int64)
# A number that is known when the kernel is written, or only when it runs.
Number: TypeAlias = Any


def type_name(dtype: np.dtype[Any], lanes: int = 0) -> str:
    scalar = {"f": "float" if dtype.itemsize == 4 else "double", "b": "i1"}.get(dtype.kind) or f"i{dtype.itemsize * 8}"
    return f"<{lanes} x {scalar}>" if lanes else scalar


def _arithmetic(on_floats: str, signed: str, unsigned: str = "", reflected: bool = False) -> Callable[..., Any]:
    def method(self: Register, other: Any) -> Any:
        if type(other) is int and self.dtype.kind != "f":
            if other == 0 and signed == "mul":
                return 0
            if (other, signed) in ((0, "add"), (1, "mul")) or ((other, signed) == (1, "udiv") and not reflected):
                return self
        a, b = (self.like(other), self) if reflected else (self, self.like(other))
        instruction = {"f": on_floats, "i": signed}.get(self.dtype.kind) or unsigned or signed
        return self.derived(f"{instruction} {a}, {b.name}")

    return method


def _comparison(relation: str) -> Callable[..., Any]:
    def method(self: Register, other: Any) -> Register:
        if self.dtype.kind == "f":
            test = "fcmp une" if relation == "ne" else f"fcmp o{relation}"
        else:
            test = "icmp " + ("" if relation in ("eq", "ne") else "s" if self.dtype.kind == "i" else "u") + relation
        return self.derived(f"{test} {self}, {self.like(other).name}", BOOL)

    return method


class Register:
    """A scalar if `lanes` is 0, else a vector. `//` and `%` are for indices, which are never negative."""

    __slots__ = ("code", "dtype", "lanes", "name")

    def __init__(self, code: Code, dtype: np.dtype[Any], lanes: int, name: str) -> None:
        self.code, self.dtype, self.lanes, self.name = code, dtype, lanes, name

    @property
    def type(self) -> str:
        return type_name(self.dtype, self.lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def derived(self, instruction: str, dtype: Any = None, lanes: int | None = None) -> Register:
        return Register(
            self.code,
            np.dtype(dtype or self.dtype),
            self.lanes if lanes is None else lanes,
            self.code.emit(instruction),
        )

    def like(self, value: Any) -> Register:
        return value if isinstance(value, Register) else self.code.constant(value, self.dtype, self.lanes)

    def convert(self, instruction: str, dtype: Any) -> Register:
        return self.derived(f"{instruction} {self} to {type_name(np.dtype(dtype), self.lanes)}", dtype)

    def select(self, chosen: Any, otherwise: Any) -> Register:
        model = chosen if isinstance(chosen, Register) else otherwise
        if not isinstance(model, Register):
            model = self.code.constant(0, INDEX, self.lanes)
        return model.derived(f"select {self}, {model.like(chosen)}, {model.like(otherwise)}")

    def intrinsic(self, name: str, *others: Any) -> Register:
        suffix = (
            f"v{self.lanes}" * (self.lanes > 0)
            + ("f" if self.dtype.kind == "f" else "i")
            + str(self.dtype.itemsize * 8)
        )
        operands = [str(self), *(str(self.like(each)) for each in others)]
        return Register(
            self.code, self.dtype, self.lanes, self.code.call(self.type, f"llvm.{name}.{suffix}", *operands)
        )

    def lane(self, index: int) -> Register:
        return self.derived(f"extractelement {self}, i32 {index}", lanes=0)

    def shuffled(self, lanes: Sequence[int], second: Any = 0) -> Register:
        """Lanes past this vector's own are taken from `second`."""
        mask = ", ".join(f"i32 {lane}" for lane in lanes)
        return self.derived(
            f"shufflevector {self}, {self.like(second)}, <{len(lanes)} x i32> <{mask}>", lanes=len(lanes)
        )

    def spread(self, lanes: int) -> Register:
        return self.code.vector([self]).shuffled([0] * lanes)

    def any(self) -> Register:
        return self.bits().differs(0)

    def bits(self) -> Register:
        """A vector of fewer than 64 bools as one number."""
        return self.derived(f"zext i{self.lanes} {self.code.emit(f'bitcast {self} to i{self.lanes}')} to i64", INDEX, 0)

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", "sdiv", "udiv"), _arithmetic("fdiv", "sdiv", "udiv", True)
    __floordiv__, __rfloordiv__ = _arithmetic("", "udiv"), _arithmetic("", "udiv", reflected=True)
    __mod__, __rmod__ = _arithmetic("", "urem"), _arithmetic("", "urem", reflected=True)
    __and__, __or__, __xor__ = _arithmetic("", "and"), _arithmetic("", "or"), _arithmetic("", "xor")
    __lshift__, _shifted_right = _arithmetic("", "shl"), _arithmetic("", "ashr", "lshr")
    __lt__, __le__, __gt__, __ge__ = (_comparison(relation) for relation in ("lt", "le", "gt", "ge"))
    equals, differs = _comparison("eq"), _comparison("ne")

    def __rshift__(self, other: Any) -> Register:
        if self.lanes == 1:  # LLVM 20 aborts on the high half of a product in a vector of one lane.
            return self.code.vector([self.lane(0) >> self.like(other).lane(0)])
        return self._shifted_right(other)

    def __neg__(self) -> Register:
        return self.derived(f"fneg {self}") if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> Register:
        return self ^ -1


def smaller(a: Number, b: Number) -> Number:
    if isinstance(a, Register):
        return (a < b).select(a, b)
    return smaller(b, a) if isinstance(b, Register) else min(a, b)


def larger(a: Number, b: Number) -> Number:
    if isinstance(a, Register):
        return (a > b).select(a, b)
    return larger(b, a) if isinstance(b, Register) else max(a, b)


class Mask(NamedTuple):
    """Which lanes of a row's last vector are in the row: the first `count`, which may be more than there are."""

    lanes: Register
    count: Any


class Pointer:
    """To elements of one type. Bools take a byte."""

    __slots__ = ("code", "dtype", "name")

    def __init__(self, code: Code, dtype: np.dtype[Any], name: str) -> None:
        self.code, self.dtype, self.name = code, dtype, name

    def __str__(self) -> str:
        return f"ptr {self.name}"

    @property
    def _stored(self) -> np.dtype[Any]:
        return np.dtype(np.uint8) if self.dtype == BOOL else self.dtype

    def __add__(self, offset: Number) -> Pointer:
        if not isinstance(offset, Register) and offset == 0:
            return self
        moved = self.code.emit(f"getelementptr {type_name(self._stored)}, {self}, {self.code.index(offset)}")
        return Pointer(self.code, self.dtype, moved)

    def address(self) -> Register:
        return Register(self.code, INDEX, 0, self.code.emit(f"ptrtoint {self} to i64"))

    def _masked(self, verbs: tuple[str, str], lanes: int, stride: Number) -> tuple[str, str, str]:
        """The intrinsic that takes neighbouring elements, or the one for strided ones, and its operands for where."""
        # LLVM 20, which Intel Macs have, needs this as an operand. Later versions upgrade that spelling.
        alignment = f"i32 {self.dtype.itemsize}"
        kind = f"v{lanes}{'f' if self.dtype.kind == 'f' else 'i'}{self.dtype.itemsize * 8}"
        if stride == 1:
            return f"llvm.masked.{verbs[0]}.{kind}.p0", str(self), alignment
        offsets = self.code.counting(lanes, INDEX) * self.code.index(stride).spread(lanes)
        each = self.code.emit(f"getelementptr {type_name(self._stored)}, {self}, {offsets}")
        return f"llvm.masked.{verbs[1]}.{kind}.v{lanes}p0", f"<{lanes} x ptr> {each}", alignment

    def load(self, lanes: int = 0, stride: Number = 1) -> Register:
        code, kind = self.code, type_name(self._stored, lanes)
        if lanes and stride == 0:
            return self.load().spread(lanes)
        if lanes and code.mask:
            function, *where = self._masked(("load", "gather"), lanes, stride)
            name = code.call(kind, function, *where, code.mask.lanes, f"{kind} zeroinitializer")
        elif lanes and stride != 1:
            return code.vector([(self + lane * stride).load() for lane in range(lanes)])
        else:
            name = code.emit(f"load {kind}, {self}, align {self.dtype.itemsize}")
        loaded = Register(self.code, self._stored, lanes, name)
        return loaded.differs(0) if self.dtype == BOOL else loaded

    def store(self, value: Any, stride: Number = 1) -> None:
        value = value if isinstance(value, Register) else self.code.constant(value, self.dtype)
        if value.lanes and self.code.mask:
            stored = value.convert("zext", np.uint8) if self.dtype == BOOL else value
            function, *where = self._masked(("store", "scatter"), value.lanes, stride)
            self.code.call("void", function, stored, *where, self.code.mask.lanes)
        elif value.lanes and stride != 1:
            for lane in range(value.lanes):
                (self + lane * stride).store(value.lane(lane))
        else:
            stored = value.convert("zext", np.uint8) if self.dtype == BOOL else value
            self.code.do(f"store {stored}, {self}, align {self.dtype.itemsize}")


def pointer_at(address: Register) -> Pointer:
    """To words."""
    return Pointer(address.code, INDEX, address.code.emit(f"inttoptr {address} to ptr"))


def call_at(address: Register, *operands: Any) -> None:
    address.code.do(f"call void {pointer_at(address).name}({', '.join(map(str, operands))})")


class Variable:
    """A register that changes. LLVM turns the stack slot back into one."""

    def __init__(self, initial: Register) -> None:
        self._model = initial
        self._slot = initial.code.allocate(initial.type)
        self.set(initial)

    def get(self) -> Register:
        return self._model.derived(f"load {self._model.type}, ptr {self._slot}")

    def set(self, value: Any) -> None:
        self._model.code.do(f"store {self._model.like(value)}, ptr {self._slot}")


class Source(NamedTuple):
    """A function that has no name yet."""

    result: str
    parameters: str
    body: str
    declarations: tuple[str, ...]

    def named(self, name: str) -> str:
        attributes = 'nounwind "prefer-vector-width"="512" "min-legal-vector-width"="512"'
        return f"define {self.result} @{name}({self.parameters}) {attributes} {{\n{self.body}\n}}"


class Code:
    """The body of one function."""

    def __init__(self) -> None:
        self.declarations: dict[str, str] = {}
        self._stack_slots: list[str] = []
        self._lines: list[str] = []
        self._names = 0
        # While it is set, vectors are loaded and stored in these lanes only.
        self.mask: Mask | None = None

    def new_name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def emit(self, instruction: str) -> str:
        name = "%" + self.new_name()
        self._lines.append(f"{name} = {instruction}")
        return name

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def allocate(self, type: str) -> str:
        name = "%" + self.new_name()
        self._stack_slots.append(f"{name} = alloca {type}, align 64")
        return name

    def array(self, dtype: np.dtype[Any], length: int) -> Pointer:
        return Pointer(self, dtype, self.allocate(f"[{length * dtype.itemsize} x i8]"))

    def table(self, name: str, content: bytes) -> Pointer:
        text = "".join(f"\\{byte:02x}" for byte in content)
        self.declarations[name] = f'@{name} = private constant [{len(content)} x i8] c"{text}", align 64'
        return Pointer(self, np.dtype(np.uint8), f"@{name}")

    def call(self, result: str, function: str, *operands: Any) -> str:
        """Each operand spells its type and then its value."""
        types = (
            text[: text.index(">") + 1] if text[0] == "<" else text.partition(" ")[0] for text in map(str, operands)
        )
        self.declarations[function] = f"declare {result} @{function}({', '.join(types)})"
        instruction = f"call {result} @{function}({', '.join(map(str, operands))})"
        if result != "void":
            return self.emit(instruction)
        self.do(instruction)
        return ""

    def constant(self, value: Any, dtype: Any, lanes: int = 0) -> Register:
        dtype = np.dtype(dtype)
        if dtype.kind == "f":
            text = "0x" + struct.pack(">d", float(dtype.type(value))).hex()
        elif dtype.kind == "b":
            text = "true" if value else "false"
        else:
            bits = dtype.itemsize * 8
            text = str((int(value) + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1))
        return Register(self, dtype, lanes, f"splat ({type_name(dtype)} {text})" if lanes else text)

    def index(self, value: Number) -> Register:
        return value if isinstance(value, Register) else self.constant(value, INDEX)

    def vector(self, scalars: Sequence[Register]) -> Register:
        result = Register(self, scalars[0].dtype, len(scalars), "poison")
        for lane, scalar in enumerate(scalars):
            result = result.derived(f"insertelement {result}, {scalar}, i32 {lane}")
        return result

    def counting(self, lanes: int, dtype: Any) -> Register:
        kind = type_name(np.dtype(dtype))
        return Register(self, np.dtype(dtype), lanes, f"<{', '.join(f'{kind} {lane}' for lane in range(lanes))}>")

    @contextmanager
    def masked(self, count: Register, lanes: int) -> Iterator[None]:
        limit = smaller(count, lanes).convert("trunc", np.int32).spread(lanes)
        self.mask = Mask(self.counting(lanes, np.int32) < limit, count)
        yield
        self.mask = None

    def start_block(self, label: str) -> None:
        self.do(f"{label}:")

    @contextmanager
    def when(self, condition: Register) -> Iterator[None]:
        then, after = self.new_name(), self.new_name()
        self.do(f"br {condition}, label %{then}, label %{after}")
        self.start_block(then)
        yield
        self.do(f"br label %{after}")
        self.start_block(after)

    @contextmanager
    def repeat_while(self, condition: Callable[[], Register]) -> Iterator[None]:
        """The test is written twice, before the loop and at its end, which is the form that runs fastest."""
        body, after = self.new_name(), self.new_name()
        self.do(f"br {condition()}, label %{body}, label %{after}")
        self.start_block(body)
        yield
        self.do(f"br {condition()}, label %{body}, label %{after}")
        self.start_block(after)

    @contextmanager
    def loop(self, start: Number, stop: Number, step: Number = 1) -> Iterator[Number]:
        if type(start) is type(stop) is type(step) is int and start < stop <= start + step:
            yield start
            return
        counter = Variable(self.index(start))
        with self.repeat_while(lambda: counter.get() < stop):
            current = counter.get()
            yield current
            counter.set(current.derived(f"add nsw {current}, {self.index(step).name}"))

    def source(self, parameters: str, result: Register | None = None) -> Source:
        body = "\n".join([*self._stack_slots, *self._lines, f"ret {result or 'void'}"])
        return Source(result.type if result else "void", parameters, body, tuple(self.declarations.values()))
