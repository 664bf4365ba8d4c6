"""Many sizes as one straight-line program over a list of integers, so that a call works them all out at once."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence

from stillflow.ir.dims import FUNCTIONS, Atom, Dim, Monomial, Size

OPERATIONS: dict[str, Callable[[int, int], int]] = {"+": operator.add, "*": operator.mul, **FUNCTIONS}


class Formulas:
    """`values` starts with the symbols. A step is (operation, result, left, right), the last three places in it."""

    def __init__(self, sizes: Iterable[Size], symbol_count: int) -> None:
        self.values = [0] * symbol_count
        self.steps: list[tuple[str, int, int, int]] = []
        self._places: dict[object, int] = {}
        sizes = list(sizes)
        for number, atom in _needed_atoms(sizes):
            is_symbol = atom.kind == "symbol"
            self._places[number,] = atom.a if is_symbol else self._step(atom.kind, *map(self._place, atom[1:3]))
        self.results = [self._place(each) for each in sizes]
        self._steps = [(OPERATIONS[kind], at, left, right) for kind, at, left, right in self.steps]

    def _step(self, kind: str, left: int, right: int) -> int:
        if (kind, left, right) not in self._places:
            self._places[kind, left, right] = len(self.values)
            self.steps.append((kind, len(self.values), left, right))
            self.values.append(0)
        return self._places[kind, left, right]

    def _term(self, monomial: Monomial, factor: int) -> int:
        places = [self._places[each,] for each in monomial] + [self._place(factor)] * (factor != 1 or not monomial)
        return self._folded("*", places)

    def _folded(self, kind: str, places: list[int]) -> int:
        result = places[0]
        for place in places[1:]:
            result = self._step(kind, result, place)
        return result

    def _place(self, size: Size) -> int:
        if size not in self._places:
            if type(size) is Dim:
                self._places[size] = self._folded("+", [self._term(*term) for term in sorted(size.terms.items())])
            else:
                self._places[size] = len(self.values)
                self.values.append(size)
        return self._places[size]

    def __call__(self, symbols: Sequence[int]) -> list[int]:
        values = [*symbols, *self.values[len(symbols) :]]
        for function, result, left, right in self._steps:
            values[result] = function(values[left], values[right])
        return [values[place] for place in self.results]


def _needed_atoms(sizes: Sequence[Size]) -> list[tuple[int, Atom]]:
    """In the order of making, which puts each after its operands'."""
    found: dict[int, Atom] = {}
    pending = list(dict.fromkeys(each for each in sizes if type(each) is Dim))
    while pending:
        size = pending.pop()
        for number in {each for monomial in size.terms for each in monomial} - found.keys():
            atom = found[number] = size.sizes.atoms[number]
            pending += (each for each in atom[1:3] if type(each) is Dim)
    return [(number, found[number]) for number in sorted(found)]
