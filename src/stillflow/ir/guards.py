"""Which sizes of a trace are symbols, and for which inputs its program is right.

A call is described by a key: for each input its shape, or the input itself if it is a variable. A source is where one
size comes from: (place in the key, axis), or (what was looked at, element).
"""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.fallback import NeedsValue
from stillflow.ir.dims import Dim, Size, Sizes, example, is_static, quotient
from stillflow.ir.formulas import Formulas
from stillflow.ir.nodes import Node
from stillflow.ir.previews import Preview

Key: TypeAlias = tuple[Any, ...]
Source: TypeAlias = tuple[Any, int]
# A source's size in terms of others: for each product of sources, its factor.
Formula: TypeAlias = dict[tuple[Source, ...], int]

_MOST_CALLS = 32
_MOST_PREVIEWS = 256
_MOST_NOTED_VALUES = 8


class Look(NamedTuple):
    """A preview, and the bytes that it must give; or, if it has a `name`, the sizes."""

    preview: Callable[[Sequence[Any], Sequence[int]], np.ndarray]
    name: Any
    expected: Any
    # The places of the inputs that it reads, and the variables.
    sources: Collection[Any]


class History:
    """The sizes of recent calls, which show what varies and what varies together."""

    def __init__(self) -> None:
        self._calls: deque[dict[Source, int]] = deque(maxlen=_MOST_CALLS)
        self._firsts: dict[Source, int] = {}
        self.varied: set[Source] = set()

    def add(self, key: Key, inputs: Sequence[Any]) -> None:
        self._calls.append({})
        for place, shape in enumerate(key):
            if type(shape) is tuple:
                self.note(place, shape)
        for place, value in enumerate(inputs):
            if isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "i":
                self.note(("input", place), value.ravel().tolist() if value.size <= _MOST_NOTED_VALUES else ())

    def note(self, name: Any, sizes: Sequence[int]) -> None:
        """Adds to the latest call."""
        for place, size in enumerate(sizes):
            self._calls[-1][name, place] = size
            if self._firsts.setdefault((name, place), size) != size:
                self.varied.add((name, place))

    def knows(self, source: Source) -> bool:
        return bool(self._calls) and source in self._calls[-1]

    def were_equal(self, a: Source, b: Source) -> bool:
        return all(call[a] == call[b] for call in self._calls if a in call and b in call)

    def typical(self, source: Source) -> int:
        """Leans to the larger sizes, which take most of the time."""
        sizes = [call[source] for call in self._calls if source in call]
        return max(round(math.sqrt(sum(each * each for each in sizes) / len(sizes))), 2)


class Guards:
    """Gathers one trace's assumptions. Without a history, no size is a symbol.

    A size that has not varied yet is a symbol too, if it is among `open_sizes`.
    """

    def __init__(
        self,
        key: Key,
        inputs: Sequence[Any],
        history: History | None = None,
        open_sizes: Collection[int] = (),
        formulas: Mapping[Source, Formula] | None = None,
    ) -> None:
        self.sizes, self.inputs, self._history = Sizes(), inputs, history
        self._formulas = formulas or {}
        self._is_dynamic = bool(open_sizes or (history and any(type(name) is int for name, _ in history.varied)))
        self._open_sizes = open_sizes
        self._by_source: dict[Source, Size] = {}
        # For each symbol, the source that binds it.
        self._binders: list[Source] = []
        self._looks: Counter[Any] = Counter()
        self.previews: list[Look] = []
        self.variables: dict[Cell, Any] = {}
        given = {(at, axis): n for at, each in enumerate(key) if type(each) is tuple for axis, n in enumerate(each)}
        for source in sorted(given, key=lambda source: source in self._formulas) if history else ():
            self._bind(source, given[source])
        self.key = [
            tuple(self._by_source[place, axis] for axis in range(len(each)))
            if history and type(each) is tuple
            else each
            for place, each in enumerate(key)
        ]

    def _derived(self, source: Source) -> Size | None:
        total = 0
        for sources, factor in self._formulas[source].items():
            parts = [self._derived(each) if each in self._formulas else self._by_source.get(each) for each in sources]
            if any(each is None for each in parts):
                return None
            total += factor * math.prod(parts)  # type: ignore[arg-type]
        return total

    def _bind(self, source: Source, size: int, is_open: bool = False) -> Size:
        assert self._history is not None
        derived = self._derived(source) if source in self._formulas else None
        if derived is not None and example(derived) == size:
            found = derived
        elif (
            size < 2
            or not self._history.knows(source)
            or not (is_open or source in self._history.varied or size in self._open_sizes)
        ):
            # Kernels treat 0 and 1 in their own ways.
            found = size
        else:
            alike = zip(self.sizes.symbols, self._binders)
            found = next((x for x, at in alike if x.example == size and self._history.were_equal(at, source)), None)
            if found is None:
                found = self.sizes.symbol(size, self._history.typical(source))
                self._binders.append(source)
        self._by_source[source] = found
        return found

    def new_input(self, size: int) -> Dim:
        """A symbol that one more entry of the key binds."""
        self._binders.append((len(self.key), 0))
        self.key.append((self.sizes.symbol(size, size),))
        return self.key[-1][0]

    def has_varied(self, size: Size) -> bool:
        varied = self._history.varied if self._history else ()
        return type(size) is Dim and any(self._binders[each] in varied for each in size.symbols)

    def variable(self, cell: Cell) -> Any:
        """Its shape."""
        return self.variables.setdefault(cell, getattr(cell.value, "shape", None))

    def look_at(self, node: Node, preview: Preview, may_vary: bool) -> np.ndarray:
        """The node's value, with symbols for elements that vary, if any may."""
        if len(self.previews) >= _MOST_PREVIEWS:
            raise NeedsValue("it looks at too many values")
        self._looks[node.origin] += 1
        name = ("input", *node.attrs) if node.primitive == "input" else (node.origin, self._looks[node.origin])
        sources = [each.attrs[0] for each in preview.nodes if each.primitive in ("input", "variable")]
        # What is computed from the inputs has no history before the first trace.
        return self.look(preview, name if may_vary else None, sources, self._is_dynamic and node.primitive != "input")

    def look(self, preview: Any, name: Any, sources: Collection[Any] = (), is_open: bool = False) -> np.ndarray:
        """What a preview gives. With a `name` for the history, that may hold symbols."""
        value = np.array(preview(self.inputs, [each.example for each in self.sizes.symbols]))
        if name and self._history:
            self._history.note(name, value.ravel().tolist())
            sizes = [self._bind((name, place), size, is_open) for place, size in enumerate(value.ravel().tolist())]
            if not is_static(*sizes):
                self.previews.append(Look(preview, name, sizes, sources))
                return np.array(sizes, object).reshape(value.shape)
        self.previews.append(Look(preview, None, value.tobytes(), sources))
        return value

    def fit(self, sizes: np.ndarray, dtype: np.dtype[Any]) -> bool:
        """Whether arithmetic on fed numbers stays within a type, where the kernels' own would wrap around."""
        limits = np.iinfo(dtype)
        fed = [x for x in sizes.flat if type(x) is Dim and any(type(self._binders[at][0]) is tuple for at in x.symbols)]
        return all(limits.min <= each <= limits.max for each in fed)

    def learnt_formulas(self) -> dict[Source, Formula]:
        """The formulas so far, and one for each symbol that the trace found to follow from the others."""
        formulas, solved = dict(self._formulas), set[int]()
        for zero in self.sizes.zeros:
            for symbol in self.sizes.symbols:
                zero = rest if type(rest := quotient(zero, symbol)) is Dim else zero
            atoms = [self.sizes.atoms[each] for monomial in zero.terms for each in monomial]
            if any(each.kind != "symbol" for each in atoms) or not solved.isdisjoint(zero.symbols):
                continue
            for (number,), factor in sorted((term for term in zero.terms.items() if len(term[0]) == 1), reverse=True):
                symbol = self.sizes.atoms[number].a
                value = quotient(self.sizes.symbols[symbol] * factor - zero, factor)
                if value is not None and (type(value) is not Dim or symbol not in value.symbols):
                    terms = value.terms if type(value) is Dim else {(): value}
                    formula = {tuple(self._binders[self.sizes.atoms[x].a] for x in m): n for m, n in terms.items()}
                    sharing = (at for at, size in self._by_source.items() if size is self.sizes.symbols[symbol])
                    formulas.update(dict.fromkeys(sharing, formula))
                    solved.add(symbol)
                    break
        return formulas

    def signature(self) -> Signature:
        return Signature(self.key, self.variables, self.previews, self._binders, self.sizes)


class Signature:
    """Says whether a program is right for a call, and with which values of its symbols."""

    def __init__(
        self,
        key: Sequence[Any],
        variables: Mapping[Cell, Any],
        previews: Sequence[Look],
        binders: Sequence[Source],
        sizes: Sizes,
    ) -> None:
        self.is_exact, self.has_previews, self._key = not binders, bool(previews), tuple(key)
        self.variables = list(variables.items())
        self._previews_variables = any(type(each) is Cell for look in previews for each in look.sources)
        is_open = [type(each) is tuple and not is_static(*each) for each in key]
        self._fixed = [(place, each) for place, each in enumerate(key) if not is_open[place]]
        self._open = [(place, len(each)) for place, each in enumerate(key) if is_open[place]]
        patterns = [(place, key[place]) for place, _ in self._open] + [(x.name, x.expected) for x in previews if x.name]
        sources = [(name, place) for name, pattern in patterns for place in range(len(pattern))]
        self._binders = [sources.index(each) for each in binders]
        self._previews = [(preview, len(expected) if name else expected) for preview, name, expected, _ in previews]
        self._formulas = Formulas([*(size for _, each in patterns for size in each), *sizes.guards], len(binders))

    def _variables_fit(self) -> bool:
        for cell, shape in self.variables:  # noqa: SIM110
            if (None if cell.value is None else cell.value.shape) != shape:
                return False
        return True

    def surely_still_matches(self) -> bool:
        """The inputs that last matched, whatever other threads have done to the variables since."""
        return not self._previews_variables and self._variables_fit()

    def match(self, key: Sequence[Any], inputs: Sequence[Any]) -> list[int] | None:
        if not self._variables_fit():
            return None
        if self.is_exact:
            return [] if tuple(key) == self._key and self._previewed([], inputs) else None
        for place, expected in self._fixed:
            if key[place] != expected:
                return None
        found: list[int] = []
        for place, rank in self._open:
            if type(key[place]) is not tuple or len(key[place]) != rank:
                return None
            found += key[place]
        if not self._previewed(found, inputs):
            return None
        symbols = [found[place] for place in self._binders]
        results = self._formulas(symbols)
        return symbols if results[: len(found)] == found and min(results[len(found) :]) >= 0 else None

    def _previewed(self, found: list[int], inputs: Sequence[Any]) -> bool:
        """Adds the values that hold symbols to `found`."""
        for preview, expected in self._previews:
            try:
                value = preview(inputs, [found[place] if place < len(found) else 1 for place in self._binders])
            except (ValueError, IndexError, MemoryError):
                # The sizes fail a guard that is checked later.
                return False
            if type(expected) is int and value.size == expected:
                found += value.ravel().tolist()
            elif value.tobytes() != expected:
                return False
        return True
