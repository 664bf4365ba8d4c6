"""The Einsum op of later exports. `tf.einsum` builds matrix products instead."""

from __future__ import annotations

import math
from collections.abc import Sequence

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.dtypes import NUMBERS
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.elementwise import conj
from stillflow.ops.shape_rules import broadcast

# An ellipsis's axes get the characters up to this one: no equation holds them, and they sort before letters.
_LAST_HIDDEN_LABEL = 0x2B
_MOST_LABELS = 52


def resolve_equation(equation: str, ranks: Sequence[int | None]) -> tuple[list[str], str]:
    """One label for each axis of each input, and of the output."""
    given, arrow, output = equation.replace(" ", "").partition("->")
    terms = given.split(",")
    letters = "".join(term.replace("...", "", 1) for term in (*terms, output))
    if len(terms) != len(ranks) or (letters and not (letters.isascii() and letters.isalpha())):
        raise ValueError(f"{equation!r} is not an einsum equation for {len(ranks)} inputs, such as 'ij,jk->ik'.")
    if not arrow:
        output = "..." + "".join(sorted(label for label in letters if letters.count(label) == 1))
    hidden = ""
    for index, (term, rank) in enumerate(zip(terms, ranks)):
        if "..." in term:
            if rank is None:
                raise ValueError(f"The ellipsis in {term!r} needs an input of known rank; give it one with set_shape.")
            if rank - len(term) + 3 + len(set(letters)) > _MOST_LABELS:
                raise ValueError(f"{equation!r} has more than {_MOST_LABELS} axes, with those of its ellipsis.")
            labels = "".join(chr(_LAST_HIDDEN_LABEL - i) for i in reversed(range(rank - len(term) + 3)))
            terms[index], hidden = term.replace("...", labels), max(hidden, labels, key=len)
        if rank is not None and len(terms[index]) != rank:
            raise ValueError(f"{term!r} does not fit input {index} of {equation!r}, which has rank {rank}.")
    if hidden and "..." not in output:
        raise ValueError(f"The output of {equation!r} needs an ellipsis for the axes that the inputs' stand for.")
    output = output.replace("...", hidden)
    if len(set(output)) != len(output) or not set(output) <= set("".join(terms)):
        raise ValueError(f"Each output label of {equation!r} must appear once, and in an input too.")
    return terms, output


def _einsum_shape(op: Operation) -> Shape:
    shapes = [each.extents for each in op.inputs if each.extents is not None]
    if len(shapes) < len(op.inputs):
        return None
    terms, output = resolve_equation(op.attrs["equation"], [len(shape) for shape in shapes])
    extents: dict[str, Shape] = {}
    for term, shape in zip(terms, shapes):
        for label, extent in zip(term, shape):
            extents[label] = broadcast(extents.get(label, ()), (extent,))
    return tuple(extent for label in output for extent in extents[label] or ())


def _grouped(xp: Arrays, x: Array, labels: str, groups: Sequence[str], extents: dict[str, int]) -> Array:
    """`x` with one axis for each group of labels. Labels in no group are summed over."""
    order = "".join(groups)
    if unused := tuple(axis for axis, label in enumerate(labels) if label not in order):
        x, labels = xp.sum(x, unused), "".join(label for label in labels if label in order)
    x = xp.transpose(x, [labels.index(label) for label in order])
    return xp.reshape(x, [math.prod(extents[label] for label in group) for group in groups])


def _plain_term(xp: Arrays, x: Array, labels: str, extents: dict[str, int]) -> tuple[Array, str]:
    """`x` without the axes that it is broadcast along, and with the diagonal in place of axes that share a label."""
    labels = "".join(label for label, extent in zip(labels, x.shape) if extent == extents[label])
    x = xp.reshape(x, [extents[label] for label in labels])
    while label := next((each for each in labels if labels.count(each) > 1), ""):
        pair = [labels.index(label), labels.rindex(label)]
        others = [axis for axis in range(x.ndim) if axis not in pair]
        x = xp.reshape(xp.transpose(x, pair + others), [extents[label] ** 2, *(x.shape[axis] for axis in others)])
        x, labels = x[:: extents[label] + 1], label + "".join(labels[axis] for axis in others)
    return x, labels


@op("Einsum", "inputs: N*T -> output: T", shape=_einsum_shape, types=NUMBERS)
def einsum(xp: Arrays, inputs: list[Array], *, equation: str) -> Array:
    extents: dict[str, int] = {}
    try:
        terms, output = resolve_equation(equation, [each.ndim for each in inputs])
    except ValueError as error:
        raise errors.invalid(str(error)) from None
    for label, extent in zip("".join(terms), (extent for each in inputs for extent in each.shape)):
        if extents.get(label, 1) == 1:
            extents[label] = extent
        elif extent not in (1, extents[label]):
            raise errors.invalid(f"The shapes {[list(each.shape) for each in inputs]} do not fit {equation!r}.")
    (x, labels), *rest = (_plain_term(xp, each, term, extents) for each, term in zip(inputs, terms))
    for index, (y, others) in enumerate(rest):
        needed, left, right = set(output).union(*(term for _, term in rest[index + 1 :])), set(labels), set(others)
        groups = (left & right & needed, (left - right) & needed, (left & right) - needed, (right - left) & needed)
        batch, rows, summed, columns = ("".join(sorted(group)) for group in groups)
        x = _grouped(xp, x, labels, (batch, rows, summed), extents)
        y = _grouped(xp, y, others, (batch, summed, columns), extents)
        labels = batch + rows + columns
        x = xp.reshape(xp.matmul(x, y), [extents[label] for label in labels])
    return _grouped(xp, x, labels, output, extents)


@einsum.gradient
def _einsum_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    given, _, output = op.attrs["equation"].partition("->")
    terms = given.split(",")
    gradients = []
    for index, term in enumerate(terms):
        others = [(terms[i], conj(each)) for i, each in enumerate(op.inputs) if i != index]
        sources, labels = ",".join([output, *(each for each, _ in others)]), term.replace("...", "")
        if len(set(labels)) != len(labels) or not set(term) <= set(sources) or ("." in output) != ("." in term):
            raise NotImplementedError(f"The Einsum op has no gradient for {op.attrs['equation']!r}; use tf.einsum.")
        gradients.append(raw.Einsum([grad, *(each for _, each in others)], equation=f"{sources}->{term}"))
    return gradients
