"""The base of every optimizer, with the private hooks that subclasses written for TensorFlow 1 override."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from stillflow.api.array import shaping
from stillflow.api.flow import grouping
from stillflow.api.gradients import backprop
from stillflow.api.tracking.trackable import Trackable
from stillflow.api.train import slots
from stillflow.api.variables import listing, updates
from stillflow.api.variables.variable import Variable
from stillflow.core import dtypes, nest, scopes
from stillflow.core.composites import IndexedSlices, convert_to_tensor_or_indexed_slices
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import Nest
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def var_key(var: Variable) -> tuple[Any, str]:
    """What a variable's slots are filed under: its graph and its name."""
    return var.op.graph, var.op.name


def deduplicate_indexed_slices(values: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    """The sum of the rows for each distinct index, and those indices."""
    distinct, positions = raw.Unique(indices)
    return raw.UnsortedSegmentSum(values, positions, shaping.shape(distinct)[0]), distinct


def _differentiated(var: Any) -> Tensor:
    if not isinstance(var, Variable | Tensor):
        raise TypeError(f"Only a variable can be optimized, not {var!r}.")
    return var._ref() if isinstance(var, Variable) else var


def _no_gradients(variables: Iterable[Any]) -> ValueError:
    return ValueError(
        f"No gradients provided for any variable: {[each.name for each in variables]}. The loss does not depend on "
        "them, or only through ops without a gradient, such as argmax, round, a comparison or a cast to integers."
    )


class Optimizer(Trackable):
    """The base of the optimizers.

    `minimize` builds a training step; to change the gradients on the way, use `compute_gradients` and
    `apply_gradients`.
    """

    GATE_NONE, GATE_OP, GATE_GRAPH = range(3)

    def __init__(self, use_locking: bool, name: str) -> None:
        if not name:
            raise ValueError("An optimizer needs a name.")
        self._use_locking, self._name = use_locking, name
        self._slots: dict[str, dict[Any, Variable]] = {}
        self._non_slot_dict: dict[Any, Variable] = {}

    def get_name(self) -> str:
        """The name that the optimizer's ops and slots are given."""
        return self._name

    def minimize(
        self,
        loss: Tensor | Callable[[], Tensor],
        global_step: Variable | None = None,
        var_list: Nest = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: int | None = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Tensor | None = None,
    ) -> Operation:
        """An op that takes one step down `loss`, and adds 1 to `global_step` if that is given.

        It changes `var_list`, by default all trainable variables. Slots are new variables, so build the initializer
        afterwards.
        """
        pairs = self.compute_gradients(
            loss,
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        if all(grad is None for grad, _ in pairs):
            raise _no_gradients(var for _, var in pairs)
        return self.apply_gradients(pairs, global_step=global_step, name=name)

    def compute_gradients(
        self,
        loss: Tensor | Callable[[], Tensor],
        var_list: Nest = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: int | None = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Tensor | None = None,
    ) -> list[tuple[Any, Any]]:
        """A list of (gradient, variable) for `var_list`, by default all trainable variables.

        A gradient is a tensor, an IndexedSlices, or None if `loss` does not depend on the variable.
        """
        if gate_gradients not in (self.GATE_NONE, self.GATE_OP, self.GATE_GRAPH):
            raise ValueError(f"gate_gradients is Optimizer.GATE_NONE, GATE_OP or GATE_GRAPH, not {gate_gradients!r}.")
        loss = self._call_if_callable(loss)
        self._assert_valid_dtypes([loss] if grad_loss is None else [loss, grad_loss])
        if var_list is None:
            var_list = listing.trainable_variables() + scopes.get_collection(GraphKeys.TRAINABLE_RESOURCE_VARIABLES)
        if not (var_list := nest.flatten(var_list)):
            raise ValueError("No variables to optimize: var_list is empty, or the graph has no trainable variable.")
        grads = backprop.gradients(
            loss,
            [_differentiated(var) for var in var_list],
            grad_ys=grad_loss,
            gate_gradients=gate_gradients == self.GATE_OP,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
        )
        pairs = list(zip(grouping.tuple(grads) if gate_gradients == self.GATE_GRAPH else grads, var_list))
        self._assert_valid_dtypes([var for grad, var in pairs if grad is not None and var.dtype != dtypes.resource])
        return pairs

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Variable]],
        global_step: Variable | None = None,
        name: str | None = None,
    ) -> Operation:
        """An op that updates each variable from its gradient, then adds 1 to `global_step` if that is given.

        Pairs whose gradient is None are skipped.
        """
        given = list(grads_and_vars)
        if not given:
            raise ValueError("No variables provided: grads_and_vars is empty. (A zip can be used only once.)")
        pairs = [(convert_to_tensor_or_indexed_slices(grad), var) for grad, var in given if grad is not None]
        if not pairs:
            raise _no_gradients(var for _, var in given)
        for _, var in pairs:
            if not isinstance(var, Variable):
                raise NotImplementedError(f"Only a variable can be updated, not {var!r}.")
        with scopes.init_scope():
            self._create_slots([var for _, var in pairs])
        with scopes.name_scope(name, self._name) as scope:
            self._prepare()
            steps = []
            for grad, var in pairs:
                with scopes.name_scope("update_" + var.op.name), scopes.colocate_with(var):
                    steps.append(self._update(grad, var))
            if global_step is None:
                done = self._finish(steps, scope)
            else:
                with scopes.control_dependencies([self._finish(steps, "update")]), scopes.colocate_with(global_step):
                    done = self._count_step(global_step, scope)
        done = done.op if isinstance(done, Tensor) else done
        if done not in (train_ops := scopes.get_collection_ref(GraphKeys.TRAIN_OP)):
            train_ops.append(done)
        return done

    def _count_step(self, global_step: Any, name: str) -> Any:
        if updates.is_resource_variable(global_step):
            return global_step.assign_add(1, name=name, read_value=False)
        return updates.assign_add(global_step, 1, name=name)

    def _update(self, grad: Any, var: Variable) -> Any:
        is_resource = updates.is_resource_variable(var)
        if isinstance(grad, IndexedSlices):
            if var.constraint is not None:
                raise RuntimeError(f"{var.name} has a constraint, so it cannot take a sparse gradient.")
            if is_resource:
                return self._resource_apply_sparse_duplicate_indices(grad.values, var, grad.indices)
            return self._apply_sparse_duplicate_indices(grad, var)
        step = self._resource_apply_dense(grad, var) if is_resource else self._apply_dense(grad, var)
        if var.constraint is None:
            return step
        with scopes.control_dependencies([step]):
            return var.assign(var.constraint(var))

    def get_slot(self, var: Variable, name: str) -> Any:
        """The variable in which the optimizer keeps the state `name` for `var`, such as Adam's "m", or None."""
        return self._slots.get(name, {}).get(var_key(var))

    def get_slot_names(self) -> list[str]:
        """The names of the slots that have been made, sorted."""
        return sorted(self._slots)

    def variables(self) -> list[Variable]:
        """The optimizer's own variables in the default graph, by name."""
        owned = [*self._non_slot_variables(), *(slot for named in self._slots.values() for slot in named.values())]
        return sorted((each for each in owned if each.graph is get_default_graph()), key=lambda each: each.name)

    def _create_slots(self, var_list: list[Variable]) -> None:
        """Makes the variables that the steps need."""

    def _prepare(self) -> None:
        """Makes the tensors that all steps share."""

    def _lacks(self, hook: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} must define {hook} to update this variable.")

    def _apply_dense(self, grad: Tensor, var: Any) -> Any:
        raise self._lacks("_apply_dense")

    def _resource_apply_dense(self, grad: Tensor, handle: Any) -> Any:
        raise self._lacks("_resource_apply_dense")

    def _apply_sparse(self, grad: IndexedSlices, var: Any) -> Any:
        raise self._lacks("_apply_sparse")

    def _resource_apply_sparse(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        raise self._lacks("_resource_apply_sparse")

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Any) -> Any:
        values, indices = self._without_duplicates(grad.values, grad.indices)
        return self._apply_sparse(IndexedSlices(values, indices, grad.dense_shape), var)

    def _resource_apply_sparse_duplicate_indices(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        values, indices = self._without_duplicates(grad, indices)
        return self._resource_apply_sparse(values, handle, indices)

    def _without_duplicates(self, values: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        return deduplicate_indexed_slices(values, indices)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        return grouping.group(*update_ops, name=name_scope)

    def _valid_dtypes(self) -> set[dtypes.DType]:
        return set(dtypes.FLOATS)

    def _assert_valid_dtypes(self, tensors: Iterable[Any]) -> None:
        for tensor in tensors:
            if tensor.dtype.base_dtype not in self._valid_dtypes():
                valid = ", ".join(sorted(each.name for each in self._valid_dtypes()))
                raise ValueError(f"Invalid type {tensor.dtype.base_dtype.name} for {tensor.name}, expected: {valid}.")

    def _slot_dict(self, slot_name: str) -> dict[Any, Variable]:
        return self._slots.setdefault(slot_name, {})

    def _slot(self, var: Any, slot_name: str, create: Callable[..., Variable], *arguments: Any) -> Variable:
        named = self._slot_dict(slot_name)
        if var_key(var) not in named:
            named[var_key(var)] = create(var, *arguments)
        return named[var_key(var)]

    def _get_or_make_slot(self, var: Any, val: Any, slot_name: str, op_name: str) -> Variable:
        return self._slot(var, slot_name, slots.create_slot, val, op_name)

    def _get_or_make_slot_with_initializer(
        self, var: Any, initializer: Any, shape: Any, dtype: Any, slot_name: str, op_name: str
    ) -> Variable:
        return self._slot(var, slot_name, slots.create_slot_with_initializer, initializer, shape, dtype, op_name)

    def _zeros_slot(self, var: Any, slot_name: str, op_name: str) -> Variable:
        return self._slot(var, slot_name, slots.create_zeros_slot, op_name)

    def _create_non_slot_variable(self, initial_value: Any, name: str, colocate_with: Any) -> Variable:
        key, is_resource = (name, colocate_with.graph), updates.is_resource_variable(colocate_with)
        if key not in self._non_slot_dict:
            with scopes.colocate_with(colocate_with):
                self._non_slot_dict[key] = Variable(initial_value, False, name=name, use_resource=is_resource)
        return self._non_slot_dict[key]

    def _get_non_slot_variable(self, name: str, graph: Any = None) -> Any:
        return self._non_slot_dict.get((name, graph))

    def _non_slot_variables(self) -> Iterable[Variable]:
        return self._non_slot_dict.values()

    def _checkpoint_children(self) -> dict[str, Any]:
        by_name = {name: variable for (name, _), variable in self._non_slot_dict.items()}
        here = {name: each for (name, graph), each in self._non_slot_dict.items() if graph is get_default_graph()}
        return super()._checkpoint_children() | dict(sorted((by_name | here).items()))

    def _call_if_callable(self, param: Any) -> Any:
        return param() if callable(param) else param
