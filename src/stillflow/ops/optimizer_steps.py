"""The optimizers' update ops. One rule, from old values to new, serves the dense, sparse, ref and resource forms."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors, roles
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, merge
from stillflow.ops.context import Context
from stillflow.ops.shape_rules import with_rank
from stillflow.ops.variables import check_same_shape, held_shape

# Takes `xp`, the variables' values and the other inputs, and gives the variables' new values.
Rule = Callable[..., tuple[Array, ...]]


def _with_attrs(step: Callable[..., Cell], rule: Rule) -> Callable[..., Cell]:
    """A kernel declares its attrs as keywords, so there is one for each set of attrs that these ops have."""

    def plain(xp: Arrays, *inputs: Any, ctx: Context, use_locking: bool = False) -> Cell:
        return step(xp, ctx.op, inputs)

    def with_nesterov(
        xp: Arrays, *inputs: Any, ctx: Context, use_locking: bool = False, use_nesterov: bool = False
    ) -> Cell:
        return step(xp, ctx.op, inputs, use_nesterov=use_nesterov)

    def with_slots(
        xp: Arrays, *inputs: Any, ctx: Context, use_locking: bool = False, update_slots: bool = True
    ) -> Cell:
        return step(xp, ctx.op, inputs, update_slots=update_slots)

    attrs = rule.__kwdefaults__ or {}
    return with_nesterov if "use_nesterov" in attrs else with_slots if "update_slots" in attrs else plain


def _dense_step(rule: Rule, count: int, grad_at: int) -> Callable[..., Cell]:
    def step(xp: Arrays, op: Operation, inputs: tuple[Any, ...], **attrs: bool) -> Cell:
        cells = inputs[:count]
        values = [xp.read(cell) for cell in cells]
        for cell, value in zip(cells, values):
            check_same_shape(cell, value.shape, inputs[grad_at].shape)
        for cell, value in zip(cells, rule(xp, *values, *inputs[count:], **attrs)):
            if value.shape != values[0].shape:
                raise errors.invalid("The learning rate and the other settings of an optimizer must be scalars.")
            xp.write(cell, value)
        return cells[0]

    return step


def _rounds(indices: np.ndarray) -> list[np.ndarray]:
    """The positions of each index's first occurrence, then those of the second ones, and so on."""
    order = np.argsort(indices, kind="stable")
    earlier = np.arange(len(order)) - np.searchsorted(indices[order], indices[order])
    return np.split(order[np.argsort(earlier, kind="stable")], np.cumsum(np.bincount(earlier))[:-1])


def _sparse_step(rule: Rule, count: int, grad_at: int) -> Callable[..., Cell]:
    """Costs only the rows it touches. Gradients with the same index are applied in turn."""

    def step(xp: Arrays, op: Operation, inputs: tuple[Any, ...], **attrs: bool) -> Cell:
        from stillflow.ops.variable_slices import combined_duplicates

        def rows_at(indices: Array) -> list[Array]:
            return [xp.take(xp.read(cell), indices, 0) for cell in cells]

        def apply(rows: list[Array], grad: Array, indices: Array) -> None:
            others = (*inputs[count:grad_at], grad, *inputs[grad_at + 2 :])
            for cell, changed in zip(cells, rule(xp, *rows, *others, **attrs)):
                xp.scatter_into(cell, indices, changed, "replace")

        cells, (grad, indices) = inputs[:count], inputs[grad_at : grad_at + 2]
        rows = rows_at(indices)
        if indices.ndim != 1 or any(each.shape != grad.shape for each in rows):
            raise errors.invalid(f"The gradient of {cells[0].name} needs one row for each item of a vector of indices.")
        source = op.inputs[grad_at + 1]
        if source.op.role is roles.UNIQUE and source.value_index == 0:
            # Repeats come only from a plan that has left out the Unique and the sum, to have the sum done here.
            apply(rows, combined_duplicates(xp, indices, grad, "add"), indices)
        elif len(rounds := _rounds(np.asarray(indices))) == 1:
            apply(rows, grad, indices)
        else:
            for positions in rounds:
                chosen = xp.take(indices, positions, 0)
                apply(rows_at(chosen), xp.take(grad, positions, 0), chosen)
        return cells[0]

    return step


def _define(op_type: str, rule: Rule, names: list[str], count: int, has_ref_form: bool) -> None:
    sparse, grad_at = "indices" in names, names.index("grad" if "grad" in names else "delta")

    def shape(op: Operation) -> Shape:
        for name, tensor in zip(names[count:], op.inputs[count:]):
            if name != names[grad_at]:
                with_rank(tensor.extents, int(name == "indices"))
        variables = [held_shape(each) for each in op.inputs[:count]]
        return reduce(merge, variables, None if sparse else op.inputs[grad_at].extents)

    kernel = _with_attrs((_sparse_step if sparse else _dense_step)(rule, count, grad_at), rule)
    kinds = {"indices": "Tindices", "global_step": "int64"}
    others = [f"{name}: {kinds.get(name, 'T')}" for name in names[count:]]
    forms = [("Resource", "resource", "")] + [("", "ref T", "out: ref T")] * has_ref_form
    for prefix, kind, output in forms:
        signature = ", ".join([f"{name}: {kind}" for name in names[:count]] + others) + " -> " + output
        op(
            prefix + op_type,
            signature,
            shape=shape,
            types=dtypes.NUMBERS,
            writes=names[:count],
            role=roles.SPARSE_UPDATE if sparse else None,
        )(kernel)


def _rule(op_type: str, variables: int, sparse: bool = True, has_ref_form: bool = True) -> Callable[[Rule], Rule]:
    """Defines the op's forms. Their inputs are the rule's parameters, of which the first are `variables`."""

    def define(rule: Rule) -> Rule:
        names = list(rule.__code__.co_varnames[1 : rule.__code__.co_argcount])
        _define(op_type, rule, names, variables, has_ref_form)
        if sparse:
            at = names.index("grad" if "grad" in names else "delta")
            _define(
                "Sparse" + op_type, rule, [*names[:at], "grad", "indices", *names[at + 1 :]], variables, has_ref_form
            )
        return rule

    return define


@_rule("ApplyGradientDescent", 1, sparse=False)
def _descent(xp: Arrays, var: Array, alpha: Array, delta: Array) -> Any:
    return (var - delta * alpha,)


@_rule("ApplyProximalGradientDescent", 1)
def _proximal(xp: Arrays, var: Array, alpha: Array, l1: Array, l2: Array, delta: Array) -> Any:
    return (_shrunk(xp, var - delta * alpha, alpha * l1) / (l2 * alpha + 1),)


def _shrunk(xp: Arrays, x: Array, amount: Array) -> Array:
    return xp.sign(x) * xp.maximum(xp.abs(x) - amount, 0)


@_rule("ApplyMomentum", 2)
def _momentum(
    xp: Arrays, var: Array, accum: Array, lr: Array, grad: Array, momentum: Array, *, use_nesterov: bool = False
) -> Any:
    accum = accum * momentum + grad
    return var - (grad + accum * momentum if use_nesterov else accum) * lr, accum


@_rule("ApplyKerasMomentum", 2, has_ref_form=False)
def _velocity(
    xp: Arrays, var: Array, accum: Array, lr: Array, grad: Array, momentum: Array, *, use_nesterov: bool = False
) -> Any:
    accum = accum * momentum - grad * lr
    return var + (accum * momentum - grad * lr if use_nesterov else accum), accum


@_rule("ApplyAdagrad", 2)
def _adagrad(xp: Arrays, var: Array, accum: Array, lr: Array, grad: Array, *, update_slots: bool = True) -> Any:
    accum = accum + grad * grad if update_slots else accum
    return var - grad * lr / xp.sqrt(accum), accum


@_rule("ApplyAdagradV2", 2)
def _adagrad_with_epsilon(
    xp: Arrays, var: Array, accum: Array, lr: Array, epsilon: Array, grad: Array, *, update_slots: bool = True
) -> Any:
    accum = accum + grad * grad if update_slots else accum
    return var - grad * lr / (xp.sqrt(accum) + epsilon), accum


@_rule("ApplyProximalAdagrad", 2)
def _proximal_adagrad(xp: Arrays, var: Array, accum: Array, lr: Array, l1: Array, l2: Array, grad: Array) -> Any:
    accum = accum + grad * grad
    return *_proximal(xp, var, lr / xp.sqrt(accum), l1, l2, grad), accum


@_rule("ApplyAdagradDA", 3)
def _dual_averaging(
    xp: Arrays,
    var: Array,
    gradient_accumulator: Array,
    gradient_squared_accumulator: Array,
    grad: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    global_step: Array,
) -> Any:
    total, squares = gradient_accumulator + grad, gradient_squared_accumulator + grad * grad
    steps = xp.cast(global_step, var.dtype)
    return _shrunk(xp, -total, steps * l1) * lr / (l2 * steps * lr + xp.sqrt(squares)), total, squares


@_rule("ApplyAdadelta", 3)
def _adadelta(
    xp: Arrays, var: Array, accum: Array, accum_update: Array, lr: Array, rho: Array, epsilon: Array, grad: Array
) -> Any:
    accum = accum * rho + grad * grad * (1 - rho)
    update = xp.sqrt(accum_update + epsilon) / xp.sqrt(accum + epsilon) * grad
    return var - update * lr, accum, accum_update * rho + update * update * (1 - rho)


def _average(old: Array, new: Array, decay: Array) -> Array:
    return old + (new - old) * (1 - decay)


@_rule("ApplyRMSProp", 3)
def _rms_prop(
    xp: Arrays, var: Array, ms: Array, mom: Array, lr: Array, rho: Array, momentum: Array, epsilon: Array, grad: Array
) -> Any:
    ms = _average(ms, grad * grad, rho)
    mom = mom * momentum + grad * lr / xp.sqrt(ms + epsilon)
    return var - mom, ms, mom


@_rule("ApplyCenteredRMSProp", 4)
def _centered_rms_prop(
    xp: Arrays,
    var: Array,
    mg: Array,
    ms: Array,
    mom: Array,
    lr: Array,
    rho: Array,
    momentum: Array,
    epsilon: Array,
    grad: Array,
) -> Any:
    mg, ms = _average(mg, grad, rho), _average(ms, grad * grad, rho)
    mom = mom * momentum + grad * lr / xp.sqrt(ms - mg * mg + epsilon)
    return var - mom, mg, ms, mom


@_rule("ApplyAdam", 3, sparse=False)
def _adam(
    xp: Arrays,
    var: Array,
    m: Array,
    v: Array,
    beta1_power: Array,
    beta2_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    grad: Array,
    *,
    use_nesterov: bool = False,
) -> Any:
    rate = lr * xp.sqrt(1 - beta2_power) / (1 - beta1_power)
    m, v = _average(m, grad, beta1), _average(v, grad * grad, beta2)
    direction = grad * (1 - beta1) + m * beta1 if use_nesterov else m
    return var - direction * rate / (xp.sqrt(v) + epsilon), m, v


@_rule("ApplyAdaMax", 3, sparse=False)
def _ada_max(
    xp: Arrays,
    var: Array,
    m: Array,
    v: Array,
    beta1_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    grad: Array,
) -> Any:
    m, v = _average(m, grad, beta1), xp.maximum(v * beta2, xp.abs(grad))
    return var - m / (v + epsilon) * (lr / (1 - beta1_power)), m, v


@_rule("ApplyFtrlV2", 3)
def _ftrl_with_shrinkage(
    xp: Arrays,
    var: Array,
    accum: Array,
    linear: Array,
    grad: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    l2_shrinkage: Array,
    lr_power: Array,
) -> Any:
    before, accum = xp.power(accum, -lr_power), accum + grad * grad
    after = xp.power(accum, -lr_power)
    linear = linear + (grad + var * (l2_shrinkage * 2) - (after - before) / lr * var)
    return xp.where(xp.abs(linear) > l1, _shrunk(xp, -linear, l1) / (after / lr + l2 * 2), 0), accum, linear


@_rule("ApplyFtrl", 3)
def _ftrl(
    xp: Arrays, var: Array, accum: Array, linear: Array, grad: Array, lr: Array, l1: Array, l2: Array, lr_power: Array
) -> Any:
    return _ftrl_with_shrinkage(xp, var, accum, linear, grad, lr, l1, l2, xp.full((), 0, var.dtype), lr_power)
