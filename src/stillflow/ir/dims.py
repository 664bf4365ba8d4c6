"""Symbolic sizes: polynomials with integer coefficients over symbols, quotients, minima and maxima.

A `Dim` works like an int. While a trace is open, a comparison is decided by the example and leaves a guard. Once it is
closed, `==` asks only what is known of all sizes, and a choice that affects speed alone goes by `hint`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

# An int or a Dim.
Size: TypeAlias = Any
# The numbers of its atoms, in order, with repeats.
Monomial: TypeAlias = tuple[int, ...]
Terms: TypeAlias = dict[Monomial, int]

FUNCTIONS: dict[str, Callable[[int, int], int]] = {"//": lambda a, b: a // max(b, 1), "min": min, "max": max}


class Atom(NamedTuple):
    """One of `FUNCTIONS` of `a` and `b`, or the "symbol" whose number is `a`."""

    kind: str
    a: Size
    b: Size
    example: int
    hint: int
    symbols: frozenset[int]


def example(size: Size) -> int:
    """Its value in the run that is being traced."""
    return size.example if type(size) is Dim else size


def hint(size: Size) -> int:
    """A typical value, for choices that are right at any size."""
    return size.hint if type(size) is Dim else size


def is_static(*sizes: Size) -> bool:
    return Dim not in map(type, sizes)


def holds_symbols(tree: Any) -> bool:
    """Quicker than `symbols_in`, since it stops at the first."""
    return any(map(holds_symbols, tree)) if isinstance(tree, tuple) else type(tree) is Dim


def symbols_in(tree: Any) -> frozenset[int]:
    """The numbers of those that a size, or nested tuples of sizes, depend on."""
    if isinstance(tree, tuple):
        return frozenset().union(*map(symbols_in, tree))
    return tree.symbols if type(tree) is Dim else frozenset()


def terms_of(size: Size) -> Terms:
    return size.terms if type(size) is Dim else {(): size} if size else {}


def _comparison(sign: int, margin: int) -> Callable[..., Any]:
    def method(self: Dim, other: Any) -> Any:
        if not isinstance(other, _SIZES):
            return self.with_array("less" if sign < 0 else "greater", other, "_equal" * (not margin))
        return self.sizes.decide((self - other) * sign - margin)

    return method


def _arithmetic(primitive: str, function: Callable[[Any, Any, Any], Size], reflected: bool = False) -> Any:
    def method(self: Dim, other: Any) -> Any:
        if not isinstance(other, _SIZES):
            return self.with_array(primitive, other, reflected=reflected)
        other = other if type(other) is Dim else int(other)
        key = (function, other, self) if reflected else (function, self, other)
        found = self.sizes.results.get(key)
        if found is None:
            found = self.sizes.results[key] = function(self.sizes, *key[1:])
        return found

    return method


def _sum(sizes: Sizes, a: Size, b: Size, sign: int = 1) -> Size:
    terms = dict(terms_of(a))
    for monomial, factor in terms_of(b).items():
        terms[monomial] = terms.get(monomial, 0) + sign * factor
    return sizes.polynomial(terms)


def _difference(sizes: Sizes, a: Size, b: Size) -> Size:
    return _sum(sizes, a, b, -1)


def _product(sizes: Sizes, a: Size, b: Size) -> Size:
    terms: Terms = {}
    for left, x in terms_of(a).items():
        for right, y in terms_of(b).items():
            monomial = tuple(sorted(left + right))
            terms[monomial] = terms.get(monomial, 0) + x * y
    result = sizes.polynomial(terms)
    if type(result) is Dim and len(factors := _factors(a) + _factors(b)) > len(_factors(result)):
        result.factors = factors
    return result


def _floor_quotient(sizes: Sizes, a: Size, b: Size) -> Size:
    if example(b) < 0:
        return -a // -b
    if type(b) is Dim:
        if not sizes.is_closed and not b > 0:
            raise ZeroDivisionError("a size is divided by zero")
        exact = quotient(a, b)
        return sizes.atom("//", a, b) if exact is None else exact
    whole = {monomial: factor // b for monomial, factor in a.terms.items() if not monomial or not factor % b}
    rest = a - sizes.polynomial(whole) * b
    if type(rest) is not Dim:
        return sizes.polynomial(whole)
    if rest.terms[max(rest.terms)] < 0:
        return sizes.polynomial(whole) - (b - 1 - rest) // b
    common = math.gcd(b, *rest.terms.values())
    return sizes.polynomial(whole) + sizes.atom("//", quotient(rest, common), b // common)


def _remainder(sizes: Sizes, a: Size, b: Size) -> Size:
    return a - a // b * b


class Dim:
    """Never a constant. Equal polynomials of one `Sizes` are one object."""

    __slots__ = ("example", "factors", "hint", "sizes", "terms")
    __array_ufunc__ = None

    def __init__(self, sizes: Sizes, terms: Terms) -> None:
        self.sizes, self.terms, atoms = sizes, terms, sizes.atoms
        self.example = self.hint = 0
        for monomial, factor in terms.items():
            self.example += factor * math.prod([atoms[each].example for each in monomial])
            self.hint += factor * math.prod([atoms[each].hint for each in monomial])
        self.factors: tuple[Dim, ...] = ()

    @property
    def symbols(self) -> frozenset[int]:
        return frozenset().union(*(self.sizes.atoms[each].symbols for monomial in self.terms for each in monomial))

    def at(self, values: Sequence[int]) -> int:
        """Its value when the symbols have these."""
        total, atoms = 0, self.sizes.atoms
        for monomial, factor in self.terms.items():
            for each in monomial:
                kind, a, b = atoms[each][:3]
                if kind == "symbol":
                    factor *= values[a]
                else:
                    factor *= FUNCTIONS[kind](*(x.at(values) if type(x) is Dim else x for x in (a, b)))
            total += factor
        return total

    def with_array(self, primitive: str, other: Any, suffix: str = "", reflected: bool = False) -> Any:
        if isinstance(other, float) and not isinstance(other, np.generic):
            function = getattr(np, primitive + suffix)
            return function(*(other, int(self))[:: 1 if reflected else -1]).item()
        if not hasattr(other, "dtype"):
            return NotImplemented
        return getattr(self.sizes.xp, primitive + suffix)(*(other, self)[:: 1 if reflected else -1])

    __add__ = __radd__ = _arithmetic("add", _sum)
    __mul__ = __rmul__ = _arithmetic("multiply", _product)
    __sub__, __rsub__ = (_arithmetic("subtract", _difference, each) for each in (False, True))
    __floordiv__, __rfloordiv__ = (_arithmetic("floor_divide", _floor_quotient, each) for each in (False, True))
    __mod__, __rmod__ = (_arithmetic("mod", _remainder, each) for each in (False, True))
    __lt__, __le__, __gt__, __ge__ = (_comparison(sign, margin) for sign in (-1, 1) for margin in (1, 0))

    def __truediv__(self, other: Any) -> Any:
        return int(self) / int(other) if isinstance(other, _SIZES) else self.with_array("divide", other)

    def __rtruediv__(self, other: Any) -> Any:
        return other / int(self) if isinstance(other, _SIZES) else self.with_array("divide", other, reflected=True)

    def __divmod__(self, other: Size) -> tuple[Size, Size]:
        return self // other, self % other

    def __rdivmod__(self, other: Size) -> tuple[Size, Size]:
        return other // self, other % self

    def __pow__(self, exponent: int) -> Size:
        return math.prod([self] * exponent)

    def __neg__(self) -> Dim:
        return self * -1

    def __abs__(self) -> Dim:
        return self if self >= 0 else -self

    def __eq__(self, other: Any) -> Any:
        if self is other or self.sizes.is_closed:
            return self is other
        return self.sizes.decide_zero(self - other) if isinstance(other, _SIZES) else self.with_array("equal", other)

    def __ne__(self, other: Any) -> Any:
        equal = self == other
        return equal if equal is NotImplemented else not equal if type(equal) is bool else ~equal

    def __bool__(self) -> bool:
        return self != 0

    def __index__(self) -> int:
        return self.sizes.specialize(self)

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        def spelled(atom: Atom) -> str:
            if atom.kind == "//":
                return "({} // {})".format(*(f"({x})" if " " in str(x) else x for x in atom[1:3]))
            return f"s{atom.a}" if atom.kind == "symbol" else f"{atom.kind}({atom.a}, {atom.b})"

        parts = []
        for monomial in sorted(self.terms, key=lambda each: (-len(each), each)):
            factor, names = self.terms[monomial], [spelled(self.sizes.atoms[each]) for each in monomial]
            parts += ["-" if factor < 0 else "+", "*".join([str(abs(factor))] * (abs(factor) > 1 or not names) + names)]
        return "-" * (parts[0] == "-") + " ".join(parts[1:])


_SIZES = (int, Dim, np.integer)


class Sizes:
    """The symbols of one trace, and what it assumed of them: each of `guards` is at least 0."""

    def __init__(self) -> None:
        self.atoms: list[Atom] = []
        self.symbols: list[Dim] = []
        self.guards: dict[Dim, None] = {}
        # The guards that say a Dim is 0, and the Dims that a kernel took as plain numbers.
        self.zeros: list[Dim] = []
        self.specialized: list[Dim] = []
        self.is_closed = False
        # The primitives, for arithmetic between a Dim and an array.
        self.xp: Any = None
        self.results: dict[Any, Any] = {}
        self._dims: dict[Any, Dim] = {}
        self._lows: list[int | None] = []

    def polynomial(self, terms: Terms) -> Size:
        terms = {monomial: factor for monomial, factor in terms.items() if factor}
        if not any(terms):
            return terms.get((), 0)
        key = frozenset(terms.items())
        if key not in self._dims:
            self._dims[key] = Dim(self, terms)
        return self._dims[key]

    def _new_atom(self, atom: Atom, low: int | None) -> Dim:
        self.atoms.append(atom)
        self._lows.append(low)
        return self.polynomial({(len(self.atoms) - 1,): 1})

    def symbol(self, example: int, hint: int) -> Dim:
        """A new size, which is at least 1."""
        number = len(self.symbols)
        self.symbols.append(self._new_atom(Atom("symbol", number, 0, example, hint, frozenset([number])), 1))
        self.guards[self.symbols[-1] - 1] = None
        return self.symbols[-1]

    def atom(self, kind: str, a: Size, b: Size) -> Dim:
        if (kind, a, b) not in self.results:
            function, lows = FUNCTIONS[kind], [self.low(a), self.low(b)]
            known = [each for each in lows if each is not None]
            if kind == "//":
                low = None if lows[0] is None or lows[0] < 0 else 0 if type(b) is Dim else lows[0] // b
            else:
                low = max(known, default=None) if kind == "max" else min(known) if len(known) == 2 else None
            symbols = frozenset().union(*(each.symbols for each in (a, b) if type(each) is Dim))
            atom = Atom(kind, a, b, function(example(a), example(b)), function(hint(a), hint(b)), symbols)
            self.results[kind, a, b] = self._new_atom(atom, low)
        return self.results[kind, a, b]

    def low(self, size: Size) -> int | None:
        """A lower bound, if its atoms' bounds give one."""
        total = 0
        for monomial, factor in terms_of(size).items():
            for each in monomial:
                low = self._lows[each]
                if low is None or low < 0 or factor < 0:
                    return None
                factor *= low
            total += factor
        return total

    def is_nonnegative(self, size: Size) -> bool:
        """For all sizes that pass the guards, as far as is known."""
        low = self.low(size)
        return (low is not None and low >= 0) or (type(size) is Dim and size in self.guards)

    def require(self, size: Size) -> None:
        """Adds the guard that it is at least 0."""
        if not self.is_nonnegative(size):
            self.guards[size] = None
            monomial, *others = (each for each in size.terms if each)
            if not others and len(monomial) == 1 and size.terms[monomial] > 0:
                self._lows[monomial[0]] = -(size.terms.get((), 0) // size.terms[monomial])

    def decide(self, size: Size) -> bool:
        """Whether it is at least 0."""
        holds = example(size) >= 0
        fact = size if holds else -1 - size
        if self.is_closed and not self.is_nonnegative(fact):
            raise TypeError(f"{size} >= 0 is not known, and the trace is closed: compare hints, or add a guard")
        self.require(fact)
        return holds

    def decide_zero(self, size: Size) -> bool:
        if type(size) is not Dim:
            return size == 0
        if ("zero", size) not in self.results:
            self.results["zero", size] = True
            if not size.example:
                self.zeros.append(size)
                self.require(size)
                self.require(-size)
            elif self.is_nonnegative(magnitude := size if size.example > 0 else -size):
                self.require(magnitude - 1)
            else:
                self.require(self.atom("max", size, -size) - 1)
        return not size.example

    def specialize(self, size: Dim) -> int:
        if self.is_closed:
            raise TypeError(f"{size} is not a number, and the trace is closed")
        self.specialized.append(size)
        self.decide_zero(size - size.example)
        return size.example


def _sizes_of(*sizes: Size) -> Sizes:
    return next(each.sizes for each in sizes if type(each) is Dim)


def same(a: Size, b: Size) -> bool:
    """Whether they are equal at every size that passes the guards, given that the trace has compared them."""
    return a is b or (a == b if is_static(a, b) or not _sizes_of(a, b).is_closed else example(a) == example(b))


def assume_nonnegative(size: Size) -> bool:
    """Whether it may be taken to be, with a guard if need be. False says nothing."""
    if type(size) is Dim and size.example >= 0:
        size.sizes.require(size)
    return example(size) >= 0


def _extreme(kind: str, a: Size, b: Size) -> Size:
    if is_static(a, b):
        return FUNCTIONS[kind](a, b)
    sizes = _sizes_of(a, b)
    for larger, smaller in ((a, b), (b, a)):
        if sizes.is_nonnegative(larger - smaller):
            return larger if kind == "max" else smaller
    return sizes.atom(kind, a, b)


def maximum(a: Size, b: Size) -> Size:
    """Unlike `max`, it leaves no guard."""
    return _extreme("max", a, b)


def minimum(a: Size, b: Size) -> Size:
    return _extreme("min", a, b)


def ceil_divide(a: Size, b: Size) -> Size:
    return (a + b - 1) // b


def quotient(a: Size, b: Size) -> Size | None:
    """a / b, if that leaves no remainder whatever the symbols are."""
    if is_static(a, b):
        return None if not b or a % b else a // b
    sizes = _sizes_of(a, b)
    if ("/", a, b) not in sizes.results:
        sizes.results["/", a, b] = _long_division(sizes, a, b)
    return sizes.results["/", a, b]


def _leading(size: Size) -> tuple[Monomial, int]:
    return max(terms_of(size).items(), key=lambda term: (len(term[0]), term[0][::-1]))


def _long_division(sizes: Sizes, a: Size, b: Size) -> Size | None:
    if not terms_of(b):
        return None
    (divisor, scale), result, rest = _leading(b), 0, a
    while terms_of(rest):
        monomial, factor = _leading(rest)
        left = _without(monomial, divisor)
        if left is None or factor % scale:
            return None
        step = sizes.polynomial({tuple(left): factor // scale})
        result, rest = result + step, rest - step * b
    factors = _without(_factors(a), _factors(b))
    if factors and type(result) is Dim and len(factors) > len(_factors(result)):
        result.factors = tuple(factors)
    return result


def _without(items: Iterable[Any], taken: Iterable[Any]) -> list[Any] | None:
    left = list(items)
    for each in taken:
        place = next((at for at, item in enumerate(left) if hash(item) == hash(each)), None)
        if place is None:
            return None
        del left[place]
    return left


def content(size: Size) -> int:
    """The largest integer that is known to divide it."""
    return math.gcd(*terms_of(size).values())


def _factors(size: Size) -> tuple[Dim, ...]:
    """Its factors other than a number: those that it was multiplied from, or else the atoms in all its terms."""
    if type(size) is not Dim:
        return ()
    if not size.factors:
        sizes, terms, scale = size.sizes, size.terms, content(size) * (1 if size.example >= 0 else -1)
        shared = [each for each in set(min(terms)) for _ in range(min(term.count(each) for term in terms))]
        rest = sizes.polynomial({tuple(_without(term, shared) or ()): x // scale for term, x in terms.items()})
        size.factors = (*(sizes.polynomial({(each,): 1}) for each in shared), *[rest] * (type(rest) is Dim))
    return size.factors


def common_divisor(a: Size, b: Size) -> Size:
    """The greatest that is known."""
    if is_static(a, b) or not terms_of(a) or not terms_of(b):
        return math.gcd(a, b) if is_static(a, b) else a if terms_of(a) else b
    found = math.gcd(content(a), content(b))
    for factor in _factors(a) + _factors(b):
        if quotient(a, found * factor) is not None and quotient(b, found * factor) is not None:
            found = found * factor
    return found


def by_divisibility(size: Size) -> tuple[int, int]:
    """A key that sorts a size after its divisors."""
    return max(map(len, terms_of(size)), default=0), content(size)


def substituted(tree: Any, value: Callable[[Dim], int] = operator.attrgetter("example")) -> Any:
    """Nested tuples, with a number for each Dim."""
    if isinstance(tree, tuple):
        return tuple.__new__(type(tree), [substituted(each, value) for each in tree])
    return value(tree) if type(tree) is Dim else tree
