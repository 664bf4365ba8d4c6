"""Makes and finds model variables: those that a checkpoint must hold for inference."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from stillflow.api.public import tf
from stillflow.contrib.framework.arg_scopes import add_arg_scope
from stillflow.core import dtypes
from stillflow.core.devices import DeviceSpec
from stillflow.core.graph import Graph
from stillflow.core.kinds import (
    CollectionKeys,
    DeviceLike,
    DTypeLike,
    InitializerLike,
    Nest,
    ScopeLike,
    ShapeLike,
    Symbolic,
    TensorFunction,
)
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys

if TYPE_CHECKING:
    from stillflow.api.variables.settings import VariableAggregation, VariableSynchronization
    from stillflow.api.variables.variable import Variable


def local_variable(
    initial_value: InitializerLike,
    validate_shape: bool = True,
    name: str | None = None,
    use_resource: bool | None = None,
) -> Variable:
    """An untrainable variable that is not saved, and that the local initializer sets."""
    keys = [GraphKeys.LOCAL_VARIABLES]
    return tf.Variable(initial_value, False, keys, validate_shape, name=name, use_resource=use_resource)


def global_variable(
    initial_value: InitializerLike,
    validate_shape: bool = True,
    name: str | None = None,
    use_resource: bool | None = None,
) -> Variable:
    """An untrainable variable that is saved."""
    return tf.Variable(initial_value, False, None, validate_shape, name=name, use_resource=use_resource)


@add_arg_scope
def variable(
    name: str,
    shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    initializer: InitializerLike | None = None,
    regularizer: TensorFunction | None = None,
    trainable: bool = True,
    collections: CollectionKeys | None = None,
    caching_device: DeviceLike | None = None,
    device: DeviceLike | None = None,
    partitioner: Callable[..., Any] | None = None,
    custom_getter: Callable[..., Any] | None = None,
    use_resource: bool | None = None,
    synchronization: VariableSynchronization = tf.VariableSynchronization.AUTO,
    aggregation: VariableAggregation = tf.VariableAggregation.NONE,
) -> Variable:
    """`custom_getter` stands in for `tf.get_variable`; it does not wrap it."""
    options = {key: value for key, value in locals().items() if key not in ("name", "device", "custom_getter")}
    options["collections"] = list(dict.fromkeys([GraphKeys.GLOBAL_VARIABLES] if collections is None else collections))
    get = functools.partial(custom_getter, reuse=tf.get_variable_scope().reuse) if custom_getter else tf.get_variable
    with tf.device(device or ""):
        return get(name, **options)


@add_arg_scope
def model_variable(
    name: str,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = dtypes.float32,
    initializer: InitializerLike | None = None,
    regularizer: TensorFunction | None = None,
    trainable: bool = True,
    collections: CollectionKeys | None = None,
    caching_device: DeviceLike | None = None,
    device: DeviceLike | None = None,
    partitioner: Callable[..., Any] | None = None,
    custom_getter: Callable[..., Any] | None = None,
    use_resource: bool | None = None,
    synchronization: VariableSynchronization = tf.VariableSynchronization.AUTO,
    aggregation: VariableAggregation = tf.VariableAggregation.NONE,
) -> Variable:
    """`variable` that is also listed in MODEL_VARIABLES, as part of what inference needs."""
    collections = [*(collections or ()), GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]
    return variable(**locals())


def add_model_variable(var: Variable) -> None:
    """Lists a variable in MODEL_VARIABLES, unless it is there."""
    if var not in tf.get_collection_ref(GraphKeys.MODEL_VARIABLES):
        tf.add_to_collection(GraphKeys.MODEL_VARIABLES, var)


def get_variables(
    scope: ScopeLike | None = None, suffix: str | None = None, collection: str = GraphKeys.GLOBAL_VARIABLES
) -> list[Variable]:
    """The variables whose names start with `scope` and end with `suffix`. Both are regular expressions."""
    pattern = getattr(scope, "name", scope)
    if suffix is not None:
        pattern = f"{pattern or ''}.*{suffix}{'' if ':' in suffix else ':'}"
    return tf.get_collection(collection, pattern)


def get_model_variables(scope: ScopeLike | None = None, suffix: str | None = None) -> list[Any]:
    """`get_variables` among the model variables."""
    return get_variables(scope, suffix, GraphKeys.MODEL_VARIABLES)


def get_local_variables(scope: ScopeLike | None = None, suffix: str | None = None) -> list[Any]:
    """`get_variables` among the local variables."""
    return get_variables(scope, suffix, GraphKeys.LOCAL_VARIABLES)


def get_trainable_variables(scope: ScopeLike | None = None, suffix: str | None = None) -> list[Any]:
    """`get_variables` among the trainable variables."""
    return get_variables(scope, suffix, GraphKeys.TRAINABLE_VARIABLES)


def get_variables_by_suffix(suffix: str, scope: ScopeLike | None = None) -> list[Any]:
    """The global variables whose names end with `suffix`, before the ":0"."""
    return get_variables(scope, suffix)


def get_variables_by_name(given_name: str, scope: ScopeLike | None = None) -> list[Any]:
    """The global variables whose names have `given_name` as their last part, such as "weights"."""
    return get_variables(scope, f"/{given_name}:|^{given_name}:")


def get_variables_to_restore(include: Sequence[str] | None = None, exclude: Sequence[str] | None = None) -> list[Any]:
    """The global variables under any scope in `include` (by default, all) and under none in `exclude`."""
    if not all(isinstance(scopes, list | tuple | None) for scopes in (include, exclude)):
        raise TypeError("include and exclude are lists of scopes; put a single scope in brackets.")
    excluded = {each for scope in exclude or () for each in get_variables(scope)}
    scopes = [None] if include is None else include
    return [each for scope in scopes for each in get_variables(scope) if each not in excluded]


def get_unique_variable(var_op_name: str) -> Variable:
    """The global variable whose op has exactly this name. Raises ValueError if there is none."""
    for candidate in get_variables():
        if candidate.op.name == var_op_name:
            return candidate
    raise ValueError(f"No variable is called {var_op_name!r}; give its whole name, without ':0'.")


def get_variable_full_name(var: Variable) -> str:
    """The name in a checkpoint, which the parts of a partitioned variable share."""
    return var._save_slice_info.full_name if var._save_slice_info else var.op.name


def filter_variables(
    var_list: Nest,
    include_patterns: Sequence[str] | None = None,
    exclude_patterns: Sequence[str] | None = None,
    reg_search: bool = True,
) -> list[Any]:
    """The variables whose names fit any of `include_patterns` and none of `exclude_patterns`.

    Without `reg_search`, a pattern must fit from the start of the name.
    """
    find = re.search if reg_search else re.match

    def matches(var: Any, patterns: Any) -> bool:
        return any(find(pattern, var.name) for pattern in patterns)

    included = [each for each in var_list if include_patterns is None or matches(each, include_patterns)]
    return [each for each in included if not matches(each, exclude_patterns or ())]


def assert_or_get_global_step(graph: Graph | None = None, global_step_tensor: Symbolic | None = None) -> Any:
    """The given global step, once checked, or else the graph's, which may be None."""
    if global_step_tensor is None:
        return tf.train.get_global_step(graph)
    tf.train.assert_global_step(global_step_tensor)
    return global_step_tensor


class VariableDeviceChooser:
    """A device function that deals variables out to tasks in turn."""

    def __init__(
        self,
        num_tasks: int = 0,
        job_name: str = "ps",
        device_type: str = "CPU",
        device_index: int = 0,
        replica: Any = None,
    ) -> None:
        places: list[Any] = [(job_name, task) for task in range(num_tasks)] or [(None, None)]
        self._devices = itertools.cycle(
            DeviceSpec(job, replica, task, device_type, device_index) for job, task in places
        )

    def __call__(self, op: Operation) -> str:
        return next(self._devices).to_string()
