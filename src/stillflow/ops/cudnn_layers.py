"""cuDNN's recurrent layers, on any device.

All parameters lie in one vector. First come the matrices, and then the biases, each by layer and then by direction. A
direction has one [units, inputs] matrix for each gate, one [units, units] for each, and a bias for each of those.
An LSTM's gates are input, forget, candidate and output; a GRU's are reset, update and candidate.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors

GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}
DIRECTIONS = {"unidirectional": 1, "bidirectional": 2}
# Takes the gradients of the new h and c. Gives those of the two sums, of the old h where it passes by them, and of c.
Backward = Callable[[Array, Array], tuple[Array, Array, Array, Array]]


class Layout(NamedTuple):
    """The sizes of a stack of layers."""

    gates: int
    directions: int
    layers: int
    units: int
    inputs: int

    @classmethod
    def of(cls, rnn_mode: str, input_mode: str, direction: str, *sizes: Any) -> Layout:
        """From an op's attrs, and the numbers of layers, units and inputs."""
        if rnn_mode not in GATES or direction not in DIRECTIONS:
            raise ValueError(
                f"Expected one of {list(GATES)} and one of {list(DIRECTIONS)}: {rnn_mode!r}, {direction!r}"
            )
        layout = cls(GATES[rnn_mode], DIRECTIONS[direction], *map(int, sizes))
        if input_mode != "linear_input" and (input_mode != "auto_select" or layout.units == layout.inputs):
            raise ValueError(f"Stillflow's cuDNN layers need input_mode='linear_input', not {input_mode!r}")
        return layout

    def matrices(self) -> list[tuple[int, int]]:
        """The shape of each gate's matrix, in order."""
        widths = [self.directions * self.units if layer else self.inputs for layer in range(self.layers)]
        pairs = ((width, self.units) for width in widths for _ in range(self.directions))
        return [(self.units, width) for pair in pairs for width in pair for _ in range(self.gates)]

    def size(self) -> int:
        """The length of the vector."""
        width = self.inputs + (self.layers - 1) * self.directions * self.units + self.layers * (self.units + 2)
        return self.directions * self.gates * self.units * width

    def pieces(self, xp: Arrays, params: Array, together: int) -> tuple[list[Array], list[Array]]:
        """The matrices and the biases, with so many gates in each."""
        if params.ndim != 1 or params.shape[0] < self.size():
            raise errors.invalid(f"These layers have {self.size()} parameters, not an array of shape {params.shape}.")
        matrices = [(together * rows, columns) for rows, columns in self.matrices()[::together]]
        found, start = [], 0
        for shape in [*matrices, *(each[:1] for each in matrices)]:
            found.append(xp.reshape(params[start : start + math.prod(shape)], shape))
            start += math.prod(shape)
        return found[: len(matrices)], found[len(matrices) :]


def _gates(sums: Array, count: int) -> list[Array]:
    units = sums.shape[1] // count
    return [sums[:, gate * units : (gate + 1) * units] for gate in range(count)]


def _step(xp: Arrays, mode: str, fed: Array, recurrent: Array, h: Array, c: Array) -> tuple[Array, Array, Backward]:
    """The new h and c, from the weighted sums of the input and of the old h."""
    if mode == "lstm":
        sums = _gates(fed + recurrent, 4)
        (admit, keep, show), candidate = map(xp.sigmoid, (*sums[:2], sums[3])), xp.tanh(sums[2])
        memory = keep * c + admit * candidate
        squashed = xp.tanh(memory)

        def backward(dh: Array, dc: Array) -> Any:
            dc = dc + dh * show * (1 - squashed * squashed)
            parts = (
                dc * candidate * admit * (1 - admit),
                dc * c * keep * (1 - keep),
                dc * admit * (1 - candidate * candidate),
            )
            both = xp.concatenate([*parts, dh * squashed * show * (1 - show)], 1)
            return both, both, 0.0, dc * keep

        return show * squashed, memory, backward
    if mode == "gru":
        (reset, keep, _), remembered = _gates(xp.sigmoid(fed + recurrent), 3), _gates(recurrent, 3)[2]
        candidate = xp.tanh(_gates(fed, 3)[2] + reset * remembered)

        def backward(dh: Array, dc: Array) -> Any:
            inner = dh * (1 - keep) * (1 - candidate * candidate)
            parts = inner * remembered * reset * (1 - reset), dh * (h - candidate) * keep * (1 - keep)
            return xp.concatenate([*parts, inner], 1), xp.concatenate([*parts, inner * reset], 1), dh * keep, dc

        return keep * h + (1 - keep) * candidate, c, backward
    new = xp.tanh(fed + recurrent) if mode == "rnn_tanh" else xp.maximum(fed + recurrent, 0)

    def through_activation(dh: Array, dc: Array) -> Any:
        both = dh * (1 - new * new) if mode == "rnn_tanh" else xp.where(new > 0, dh, 0.0)
        return both, both, 0.0, dc

    return new, c, through_activation


class Pass:
    """A forward pass over time-major inputs, which remembers enough to go back."""

    def __init__(self, xp: Arrays, inputs: tuple[Array, ...], attrs: dict[str, Any]) -> None:
        x, h, c, params, *lengths = inputs
        self.xp, self.mode, self.time_major = xp, attrs["rnn_mode"], attrs.get("time_major", True)
        if x.ndim != 3 or h.ndim != 3 or attrs.get("num_proj"):
            raise errors.invalid(
                f"Expected 3-D inputs and state, and no num_proj; the shapes are {x.shape}, {h.shape}."
            )
        self.x, self.h = self.turned(x), self.turned(h)
        self.c = self.turned(c) if self.mode == "lstm" else self.h
        sizes = self.h.shape[0] // DIRECTIONS.get(attrs["direction"], 1), h.shape[2], x.shape[2]
        self.layout = layout = Layout.of(self.mode, attrs["input_mode"], attrs["direction"], *sizes)
        state = (layout.layers * layout.directions, self.x.shape[1], layout.units)
        if not (self.h.shape == self.c.shape == state and layout.layers and self.x.shape[0]):
            raise errors.invalid(f"A state of shape {h.shape} does not fit inputs of shape {x.shape}.")
        self.matrices, self.biases = layout.pieces(xp, params, layout.gates)
        self.lengths = lengths[0][:, None] if lengths else None
        self.masks_shape = (layout.layers - 1, *self.x.shape[:2], layout.directions * layout.units)
        self.tape: list[tuple[Array, list[tuple[int, Array, Backward]]]] = []

    def turned(self, x: Array) -> Array:
        return x if self.time_major else self.xp.transpose(x, (1, 0, 2))

    def stacked(self, rows: Any) -> Array:
        return self.xp.concatenate([each[None] for each in rows], 0)

    def _unless_ended(self, time: int, value: Array, otherwise: Any) -> Array:
        return value if self.lengths is None else self.xp.where(self.lengths > time, value, otherwise)

    def _direction(self, index: int, x: Array) -> tuple[Array, Array, Array]:
        xp, h, c, outputs, steps = self.xp, self.h[index], self.c[index], {}, []
        weights, recurrent = (xp.transpose(each, (1, 0)) for each in self.matrices[2 * index : 2 * index + 2])
        fed = xp.matmul(x, weights) + self.biases[2 * index]
        for time in range(x.shape[0])[:: -1 if index % self.layout.directions else 1]:
            new_h, new_c, backward = _step(
                xp, self.mode, fed[time], xp.matmul(h, recurrent) + self.biases[2 * index + 1], h, c
            )
            steps.append((time, h, backward))
            outputs[time] = self._unless_ended(time, new_h, 0.0)
            h, c = self._unless_ended(time, new_h, h), self._unless_ended(time, new_c, c)
        self.tape.append((x, steps))
        return self.stacked(outputs[time] for time in sorted(outputs)), h, c

    def _indices(self, layer: int) -> range:
        return range(layer * self.layout.directions, (layer + 1) * self.layout.directions)

    def forward(self, masks: Array) -> Iterator[Array]:
        x, results = self.x, []
        for layer in range(self.layout.layers):
            x = x * masks[layer - 1] if layer and masks.size else x
            results += [self._direction(index, x) for index in self._indices(layer)]
            x = self.xp.concatenate([results[index][0] for index in self._indices(layer)], 2)
        return map(self.turned, (x, *(self.stacked(each[part] for each in results) for part in (1, 2))))

    def _direction_back(self, index: int, dy: Array, dh: Array, dc: Array) -> tuple[Array, Array, Array, list[Array]]:
        xp, (x, steps), rows = self.xp, self.tape[index], {}
        for time, before, backward in reversed(steps):
            for_h, for_c = self._unless_ended(time, dh + dy[time], 0.0), self._unless_ended(time, dc, 0.0)
            for_fed, for_recurrent, direct, for_c = backward(for_h, for_c)
            rows[time] = for_fed, for_recurrent, before
            dh = self._unless_ended(time, xp.matmul(for_recurrent, self.matrices[2 * index + 1]) + direct, dh)
            dc = self._unless_ended(time, for_c, dc)
        *sums, before = (xp.concatenate([rows[time][part] for time in sorted(rows)], 0) for part in range(3))
        sources = xp.reshape(x, (-1, x.shape[2])), before
        found = [xp.reshape(xp.matmul(xp.transpose(a, (1, 0)), b), (-1,)) for a, b in zip(sums, sources)]
        dx = xp.reshape(xp.matmul(sums[0], self.matrices[2 * index]), x.shape)
        return dx, dh, dc, found + [xp.sum(each, (0,)) for each in sums]

    def backward(self, masks: Array, dy: Array, dh: Array, dc: Array) -> list[Array]:
        dy, dh, found = self.turned(dy), self.turned(dh), {}
        dc = self.turned(dc) if self.mode == "lstm" else dh
        for layer in reversed(range(self.layout.layers)):
            for side, index in enumerate(self._indices(layer)):
                own = dy[..., side * self.layout.units : (side + 1) * self.layout.units]
                found[index] = self._direction_back(index, own, dh[index], dc[index])
            first, *others = (found[index][0] for index in self._indices(layer))
            dy = sum(others, first) * masks[layer - 1] if layer and masks.size else sum(others, first)
        ordered = [found[index] for index in sorted(found)]
        params = [each for half in (slice(2), slice(2, 4)) for *_, parts in ordered for each in parts[half]]
        states = (self.turned(self.stacked(each[part] for each in ordered)) for part in (1, 2))
        return [self.turned(dy), *states, self.xp.concatenate(params, 0)]
