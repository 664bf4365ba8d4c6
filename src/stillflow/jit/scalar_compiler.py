"""Translates a scalar kernel's Python source to LLVM IR. A function that it calls is written out in place."""

from __future__ import annotations

import ast
import builtins
import ctypes
import inspect
import textwrap
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

import llvmlite.binding as llvm

from stillflow.jit import target
from stillflow.jit.compiler import Kernel, compiler_for
from stillflow.jit.llvm import BOOL, INDEX, Code, Pointer, Register, Source, Variable
from stillflow.jit.scalar import FAILED
from stillflow.jit.scalar_functions import FUNCTIONS
from stillflow.jit.scalar_values import FLOAT, Slot, Values

_PYTHON_SYMBOLS = ("PyBytes_Type", "PyBytes_FromStringAndSize", "Py_DecRef")
_NUMBERS = {int: (INDEX, ctypes.c_int64), bool: (INDEX, ctypes.c_int64), float: (FLOAT, ctypes.c_double)}


@cache
def _definition(function: Callable[..., Any]) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]


class _Call:
    """One call of a function. A method named after a class of `ast` writes such a node."""

    def __init__(self, values: Values, function: Any, arguments: Sequence[Any]) -> None:
        self._values, self._code, self._function = values, values.code, function
        self._definition = _definition(function)
        names = (each for each in ast.walk(self._definition) if type(each) is ast.Name)
        assigned = {each.id for each in names if type(each.ctx) is ast.Store}
        parameters, defaults = [each.arg for each in self._definition.args.args], function.__defaults__ or ()
        arguments = [*arguments, *defaults[len(defaults) - (len(parameters) - len(arguments)) :]]
        # A parameter that is never assigned stays what it was, which may be a constant.
        self._names = {x: Slot(values, v) if x in assigned else v for x, v in zip(parameters, arguments, strict=True)}
        self._result: Slot | None = None
        self._end = self._code.new_name()
        # For each loop around here, the labels of `continue` and `break`.
        self._loops: list[tuple[str, str]] = []

    def result(self) -> Any:
        self._block(self._definition.body)
        self._label(self._end)
        return self._result and self._result.get()

    def _write(self, node: Any) -> Any:
        method = getattr(self, f"_{type(node).__name__.lower()}", None)
        if method is None:
            raise TypeError(f"{type(node).__name__} is not compiled")
        return method(node)

    def _block(self, statements: list[ast.stmt]) -> None:
        for each in statements:
            try:
                self._write(each)
            except (TypeError, ValueError, KeyError, AttributeError) as error:
                error.add_note(f"in {self._function.__name__}: {ast.unparse(each).splitlines()[0]}")
                raise

    def _label(self, label: str) -> None:
        self._code.do(f"br label %{label}")
        self._code.start_block(label)

    def _branch(self, condition: Register, otherwise: str) -> None:
        following = self._code.new_name()
        self._code.do(f"br {condition}, label %{following}, label %{otherwise}")
        self._code.start_block(following)

    def _test(self, node: Any) -> Any:
        """A Python bool if it is a constant."""
        value = self._write(node)
        return bool(value) if type(value) in (bool, int) else self._values.truth(value)

    def _either(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        if type(condition) is bool:
            return then() if condition else otherwise()
        second, after = self._code.new_name(), self._code.new_name()
        self._branch(condition, second)
        slot = None if (first := then()) is None else Slot(self._values, first)
        self._code.do(f"br label %{after}")
        self._code.start_block(second)
        if (value := otherwise()) is not None and slot:
            slot.set(value)
        self._label(after)
        return slot and slot.get()

    def _bind(self, target: Any, value: Any) -> None:
        if type(target) is ast.Tuple:
            for each, part in zip(target.elts, value, strict=True):
                self._bind(each, part)
        elif type(target) is ast.Subscript:
            self._values.store(self._write(target.value), self._write(target.slice), value)
        elif target.id in self._names:
            self._names[target.id].set(value)
        elif target.id != "_":
            self._names[target.id] = Slot(self._values, value)

    def _assign(self, node: ast.Assign) -> None:
        value = self._write(node.value)
        for each in node.targets:
            self._bind(each, value)

    def _augassign(self, node: ast.AugAssign) -> None:
        self._bind(node.target, self._values.arithmetic(type(node.op), *map(self._write, (node.target, node.value))))

    def _expr(self, node: ast.Expr) -> None:
        self._write(node.value)

    def _pass(self, node: ast.Pass) -> None:
        pass

    def _if(self, node: ast.If) -> None:
        self._either(self._test(node.test), lambda: self._block(node.body), lambda: self._block(node.orelse))

    @contextmanager
    def _loop(self, node: ast.While | ast.For, goes_on: Callable[[], Any]) -> Iterator[None]:
        """The caller writes what comes between the test and the body."""
        if node.orelse:
            raise TypeError("a loop's else is not compiled")
        test, after = self._code.new_name(), self._code.new_name()
        self._label(test)
        self._branch(self._values.truth(goes_on()), after)
        yield
        self._loops.append((test, after))
        self._block(node.body)
        self._loops.pop()
        self._code.do(f"br label %{test}")
        self._code.start_block(after)

    def _while(self, node: ast.While) -> None:
        with self._loop(node, lambda: self._test(node.test)):
            pass

    def _for(self, node: ast.For) -> None:
        values, over, items = self._values, node.iter, None
        if type(over) is ast.Call and self._write(over.func) is range:
            bounds = [values.integer(self._write(each)) for each in over.args]
        else:
            items = values.view(self._write(over))
            bounds = [items.shape[0]]
        start, stop, step = [*[values.integer(0)] * (len(bounds) == 1), *bounds, values.integer(1)][:3]
        values.require(step.differs(0))
        counter = Variable(start)
        with self._loop(node, lambda: (step > 0).select(counter.get() < stop, counter.get() > stop)):
            current = counter.get()
            counter.set(current.derived(f"add nsw {current}, {step.name}"))
            self._bind(node.target, current if items is None else values.load(items, current))

    def _continue(self, node: ast.Continue) -> None:
        self._values.jump(self._loops[-1][0])

    def _break(self, node: ast.Break) -> None:
        self._values.jump(self._loops[-1][1])

    def _raise(self, node: ast.Raise) -> None:
        self._values.jump(self._values.failure)

    def _return(self, node: ast.Return) -> None:
        if (value := node.value and self._write(node.value)) is not None:
            self._result = self._result or Slot(self._values, value)
            self._result.set(value)
        self._values.jump(self._end)

    def _constant(self, node: ast.Constant) -> Any:
        return node.value

    def _name(self, node: ast.Name) -> Any:
        if node.id not in self._names:
            return ChainMap(self._function.__globals__, vars(builtins))[node.id]
        found = self._names[node.id]
        return found.get() if type(found) is Slot else found

    def _attribute(self, node: ast.Attribute) -> Any:
        owner = self._write(node.value)
        if type(owner) is not ModuleType and node.attr != "shape":
            raise TypeError(f".{node.attr} is not compiled")
        return getattr(owner, node.attr)

    def _tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(map(self._write, node.elts))

    def _slice(self, node: ast.Slice) -> slice:
        if node.step:
            raise TypeError("a slice's step is not compiled")
        return slice(*(each and self._write(each) for each in (node.lower, node.upper)))

    def _subscript(self, node: ast.Subscript) -> Any:
        return self._values.load(self._write(node.value), self._write(node.slice))

    def _binop(self, node: ast.BinOp) -> Any:
        return self._values.arithmetic(type(node.op), self._write(node.left), self._write(node.right))

    def _unaryop(self, node: ast.UnaryOp) -> Any:
        if type(node.op) is ast.Not:
            return not test if type(test := self._test(node.operand)) is bool else ~test
        x = self._write(node.operand)
        x = x if type(x) in (int, float) else self._values.number(x)
        return -x if type(node.op) is ast.USub else ~x if type(node.op) is ast.Invert else x

    def _ifexp(self, node: ast.IfExp) -> Any:
        return self._either(self._test(node.test), lambda: self._write(node.body), lambda: self._write(node.orelse))

    def _boolop(self, node: ast.BoolOp) -> Any:
        """Its operands must be bools, since Python would give one of them."""

        def rest(first: Any, *others: Any) -> Any:
            value = self._write(first)
            if self._values.register(value).dtype != BOOL:
                raise TypeError("`and` and `or` take bools")
            if not others:
                return value
            is_and = type(node.op) is ast.And
            return self._either(value, *(lambda: rest(*others), lambda: not is_and)[:: 1 if is_and else -1])

        return rest(*node.values)

    def _compare(self, node: ast.Compare) -> Register:
        def rest(left: Any, place: int) -> Register:
            right = self._write(node.comparators[place])
            holds = self._values.compare(type(node.ops[place]), left, right)
            is_last = place + 1 == len(node.ops)
            return holds if is_last else self._either(holds, lambda: rest(right, place + 1), lambda: False)

        return rest(self._write(node.left), 0)

    def _call(self, node: ast.Call) -> Any:
        function, arguments = self._write(node.func), [self._write(each) for each in node.args]
        if node.keywords or not (function in FUNCTIONS or type(function) is FunctionType):
            raise TypeError(f"this call of {ast.unparse(node.func)} is not compiled")
        if function in FUNCTIONS:
            return FUNCTIONS[function](self._values, *arguments)
        return _Call(self._values, function, arguments).result()


def kernel_source(function: Callable[..., Any], types: Any) -> tuple[Source, bool]:
    """Also says whether it makes Python objects. A type is int, float, bool, bytes, or an array's dtype and rank."""
    code = Code()
    values, parameters, arguments = Values(code), list[Any](), list[Any]()
    for place, kind in enumerate(types):
        if kind in _NUMBERS:
            parameters.append(Register(code, _NUMBERS[kind][0], 0, f"%given{place}"))
            arguments.append(values.truth(parameters[-1]) if kind is bool else parameters[-1])
        elif kind is bytes or (type(kind) is tuple and kind[0].char in "?bBhHiIlLqQfdO" and kind[0].isnative):
            parameters.append(given := Pointer(code, INDEX, f"%given{place}"))
            arguments.append(values.of_bytes(given) if kind is bytes else values.of_array(given, *types[place]))
        else:
            raise TypeError(f"{function.__name__} cannot take {kind}")
    result = _Call(values, function, arguments).result()
    code.do(f"ret {values.integer(0 if result is None else result)}")
    code.start_block(values.failure)
    return code.source(", ".join(map(str, parameters)), code.index(FAILED)), values.makes_objects


def compiled(function: Callable[..., Any], types: Sequence[Any]) -> tuple[Any, Any]:
    """Callables that keep the GIL, and that free it if they can."""
    source, makes_objects = kernel_source(function, types)
    for name in _PYTHON_SYMBOLS:
        llvm.add_symbol(name, ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, name)))
    kernel = Kernel(source)
    compiler_for(target.host()).load([kernel], 1, optimizes=True)
    signature: Any = ctypes.c_int64, *(_NUMBERS[each][1] if each in _NUMBERS else ctypes.py_object for each in types)
    keeping = ctypes.PYFUNCTYPE(*signature)(kernel.address)
    return keeping, keeping if makes_objects else ctypes.CFUNCTYPE(*signature)(kernel.address)
