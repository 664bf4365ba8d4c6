"""The variables of the default graph, and ops that initialize or check many at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stillflow.api.flow import grouping
from stillflow.api.variables import updates
from stillflow.core import dtypes, scopes
from stillflow.core.conversion import constant
from stillflow.core.graph import get_default_graph
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

if TYPE_CHECKING:
    from stillflow.api.variables.variable import Variable


def global_variables(scope: str | None = None) -> list[Any]:
    """The variables that a Saver stores by default. `scope` is a regular expression for the start of their names."""
    return scopes.get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Any]:
    """The variables that are not saved, such as metrics' totals.

    `scope` is a regular expression for the start of their names.
    """
    return scopes.get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Any]:
    """The variables that optimizers change by default. `scope` is a regular expression for the start of their names."""
    return scopes.get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def model_variables(scope: str | None = None) -> list[Any]:
    """The collection MODEL_VARIABLES, in which slim lists what inference needs.

    `scope` is a regular expression for the start of their names.
    """
    return scopes.get_collection(GraphKeys.MODEL_VARIABLES, scope)


def moving_average_variables(scope: str | None = None) -> list[Any]:
    """The variables of which an ExponentialMovingAverage keeps an average."""
    return scopes.get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, scope)


def all_variables() -> list[Any]:
    """The older name of `global_variables`."""
    return global_variables()


def variables_initializer(var_list: Sequence[Variable], name: str = "init") -> Operation:
    """An op that sets each of the variables to its initial value."""
    return grouping.group(*[variable.initializer for variable in var_list or ()], name=name)


def global_variables_initializer() -> Operation:
    """An op that sets the global variables to their initial values. It covers only those that exist now."""
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    """An op that sets the local variables to their initial values. It covers only those that exist now."""
    return variables_initializer(local_variables())


def is_variable_initialized(variable: Variable) -> Tensor:
    """A boolean scalar: whether the variable has a value in the session."""
    return updates.is_variable_initialized(variable)


def _every_variable() -> list[Any]:
    """An imported GraphDef has variable ops but no collections."""
    return global_variables() + local_variables() or [
        op.outputs[0] for op in get_default_graph().get_operations() if op.type in ("Variable", "VariableV2")
    ]


def assert_variables_initialized(var_list: Sequence[Variable] | None = None) -> Tensor | None:
    """A tensor whose run fails if one of the variables has no value."""
    ranks = [raw.Rank(variable) for variable in var_list or _every_variable()]
    return raw.Pack(ranks, name="stack") if len(ranks) > 1 else ranks[0] if ranks else None


def report_uninitialized_variables(
    var_list: Sequence[Variable] | None = None, name: str = "report_uninitialized_variables"
) -> Tensor:
    """A vector of the names of the variables that have no value yet. By default it checks the global and local ones."""
    from stillflow.api.array import gathering, packing

    var_list = _every_variable() if var_list is None else var_list
    with scopes.name_scope(name):
        if not var_list:
            return constant([], dtypes.string)
        lacking = raw.LogicalNot(packing.stack([updates.is_variable_initialized(each) for each in var_list]))
        return gathering.boolean_mask(constant([each.op.name for each in var_list]), lacking)
