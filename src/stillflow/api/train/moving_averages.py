"""Exponential moving averages of variables and tensors."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, count
from typing import Any

from stillflow.api.flow import grouping
from stillflow.api.math import elementwise
from stillflow.api.train import slots
from stillflow.api.variables import initializers, listing, updates
from stillflow.api.variables.scopes import get_variable, variable_scope
from stillflow.api.variables.variable import Variable
from stillflow.core import dtypes, scopes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import CollectionKeys, FloatLike, IntLike, Nest, Symbolic, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys
from stillflow.core.tensor import Tensor


def assign_moving_average(
    variable: Variable, value: TensorLike, decay: FloatLike, zero_debias: bool = True, name: str | None = None
) -> Tensor:
    """With `zero_debias`, the average is corrected for having started at zero, as in Adam."""
    with scopes.name_scope(name, "AssignMovingAvg", [variable, value, decay]) as scope:
        weight = convert_to_tensor(1.0 - decay, name="decay")
        if weight.dtype != variable.dtype.base_dtype:
            weight = elementwise.cast(weight, variable.dtype.base_dtype)
        if zero_debias:
            return _assign_unbiased(variable, value, weight)
        with scopes.colocate_with(variable):
            return updates.assign_sub(variable, (variable - value) * weight, name=scope)


def _assign_unbiased(variable: Any, value: Any, weight: Any) -> Any:
    with variable_scope(variable.op.name, values=[variable, value, weight]) as scope, scopes.colocate_with(variable):
        taken = set() if scope.reuse else {each.op.name for each in scope.global_variables()}

        def zeros(name: str, shape: Any) -> Any:
            names = chain([name], (f"{name}_{number}" for number in count(1)))
            free = next(each for each in names if scope.full_name(each) not in taken)
            return get_variable(free, shape, variable.dtype, initializers.Zeros(), trainable=False)

        biased, steps = zeros("biased", variable.shape), zeros("local_step", [])
    with scopes.colocate_with(variable):
        biased, steps = updates.assign_sub(biased, (biased - value) * weight), steps.assign_add(1)
        filled = 1 - elementwise.pow(1.0 - weight, steps)
        return updates.assign(variable, biased / filled, name=scopes.get_name_scope() + "/")


def weighted_moving_average(
    value: Symbolic,
    decay: FloatLike,
    weight: Symbolic,
    truediv: bool = True,
    collections: CollectionKeys | None = None,
    name: str | None = None,
) -> Tensor:
    """The moving average of `value * weight` over that of `weight`. Each run of the result updates both."""
    with variable_scope(name, "WeightedMovingAvg", [value, weight, decay]) as scope:
        weighted, weights = (
            get_variable(key, like.shape, like.dtype, initializers.Zeros(), trainable=False, collections=collections)
            for key, like in (("value_x_weight", value), ("weight", weight))
        )
        numerator = assign_moving_average(weighted, value * weight, decay, zero_debias=False)
        denominator = assign_moving_average(weights, weight, decay, zero_debias=False)
        return (elementwise.truediv if truediv else elementwise.div)(numerator, denominator, name=scope.name)


class ExponentialMovingAverage:
    """Keeps a shadow variable for each variable or tensor that `apply` is given."""

    def __init__(
        self,
        decay: FloatLike,
        num_updates: IntLike | None = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self._decay, self._num_updates, self._zero_debias, self._name = decay, num_updates, zero_debias, name
        self._averages: dict[Any, Variable] = {}

    @property
    def name(self) -> str:
        """The last part of the names of the averages."""
        return self._name

    def _create_average(self, var: Any) -> Variable:
        if var.dtype.base_dtype not in dtypes.FLOATS:
            raise TypeError(f"Only floats can be averaged, and {var.name} is {var.dtype.base_dtype.name}.")
        with scopes.init_scope():
            if not isinstance(var, Variable):
                return slots.create_zeros_slot(var, self.name, colocate_with_primary=var.dtype.is_ref)
            scopes.add_to_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, var)
            return slots.create_slot(var, var.initialized_value(), self.name)

    def apply(self, var_list: Nest = None) -> Operation:
        """The op that moves each average one step."""
        var_list = listing.trainable_variables() if var_list is None else list(var_list)
        # As in TensorFlow, only the call that makes an average corrects its bias.
        unbiased = set()
        for var in var_list:
            if var not in self._averages:
                self._averages[var] = self._create_average(var)
                if self._zero_debias and not isinstance(var, Variable):
                    unbiased.add(var)
        with scopes.name_scope(self.name) as scope:
            decay = convert_to_tensor(self._decay, name="decay")
            if self._num_updates is not None:
                steps = elementwise.cast(self._num_updates, dtypes.float32, name="num_updates")
                decay = elementwise.minimum(decay, (1.0 + steps) / (10.0 + steps))
            moves = [assign_moving_average(self._averages[var], var, decay, var in unbiased) for var in var_list]
            return grouping.group(*moves, name=scope)

    def average(self, var: Variable) -> Variable | None:
        """The variable that holds the average of `var`, or None if `apply` was not given it."""
        return self._averages.get(var)

    def average_name(self, var: Variable) -> str:
        """The name that the average of `var` has in a checkpoint, even before `apply`."""
        if var in self._averages:
            return self._averages[var].op.name
        return get_default_graph().unique_name(f"{var.op.name}/{self.name}", mark_as_used=False)

    def variables_to_restore(self, moving_avg_variables: Sequence[Variable] | None = None) -> dict[str, Any]:
        """A Saver's `var_list` that loads the averages into the variables themselves."""
        if moving_avg_variables is None:
            moving_avg_variables = listing.trainable_variables() + listing.moving_average_variables()
        averaged = dict.fromkeys(moving_avg_variables)
        others = {var.op.name: var for var in listing.global_variables() if var not in averaged}
        return others | {self.average_name(var): var for var in averaged}
