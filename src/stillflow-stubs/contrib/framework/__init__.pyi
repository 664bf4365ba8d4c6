# Written by `python tools/write_stubs.py`.
from collections.abc import Callable
from stillflow.api import public as _api_public
from stillflow.api.data.specs import TensorSpec as TensorSpec
from stillflow.api.flow.assertions import (assert_same_float_dtype as assert_same_float_dtype,
    assert_scalar as assert_scalar)
from stillflow.api.flow.conditionals import (smart_case as smart_case, smart_cond as smart_cond,
    smart_constant_value as smart_constant_value)
from stillflow.api.math.sorting import argsort as argsort, sort as sort
from stillflow.api.platform.decorators import (deprecated_arg_values as deprecated_arg_values,
    deprecated_args as deprecated_args, deprecated as deprecated)
from stillflow.compat.internals.bounded_specs import BoundedTensorSpec as BoundedTensorSpec
from stillflow.contrib.framework import nest as nest
from stillflow.contrib.framework.arg_scopes import (add_arg_scope as add_arg_scope,
    arg_scoped_arguments as arg_scoped_arguments, current_arg_scope as current_arg_scope,
    has_arg_scope as has_arg_scope)
from stillflow.contrib.framework.checks import (assert_scalar_int as assert_scalar_int,
    get_graph_from_inputs as get_graph_from_inputs, with_same_shape as with_same_shape, with_shape as with_shape)
from stillflow.contrib.framework.model_variables import (VariableDeviceChooser as VariableDeviceChooser,
    add_model_variable as add_model_variable, assert_or_get_global_step as assert_or_get_global_step,
    filter_variables as filter_variables, get_local_variables as get_local_variables,
    get_model_variables as get_model_variables, get_trainable_variables as get_trainable_variables,
    get_unique_variable as get_unique_variable, get_variable_full_name as get_variable_full_name,
    get_variables_by_name as get_variables_by_name, get_variables_by_suffix as get_variables_by_suffix,
    get_variables_to_restore as get_variables_to_restore, get_variables as get_variables,
    global_variable as global_variable, local_variable as local_variable)
from stillflow.contrib.framework.restoring import (assign_from_checkpoint_fn as assign_from_checkpoint_fn,
    assign_from_checkpoint as assign_from_checkpoint, assign_from_values_fn as assign_from_values_fn,
    assign_from_values as assign_from_values, init_from_checkpoint as init_from_checkpoint,
    list_variables as list_variables, load_checkpoint as load_checkpoint, load_variable as load_variable)
from stillflow.core.composites import (convert_to_tensor_or_sparse_tensor as convert_to_tensor_or_sparse_tensor,
    is_tensor as is_tensor)
from stillflow.core.kinds import CollectionKeys, DTypeLike, DeviceLike, InitializerLike, ShapeLike, TensorFunction
from stillflow.core.scopes import prepend_name_scope as prepend_name_scope, strip_name_scope as strip_name_scope
from typing import Any
def __getattr__(name: str) -> Any: ...
def arg_scope(list_ops_or_scope: Any, **kwargs: Any) -> Any:
    """Takes functions with their new defaults, or a scope that an earlier block gave, which replaces the open one."""
assert_global_step = _api_public.tf.train.assert_global_step
create_global_step = _api_public.tf.train.create_global_step
get_global_step = _api_public.tf.train.get_global_step
get_name_scope = _api_public.tf.python.framework.ops.get_name_scope
get_or_create_global_step = _api_public.tf.train.get_or_create_global_step
def model_variable(name: str, shape: ShapeLike | None = None, dtype: DTypeLike = ...,
        initializer: InitializerLike | None = None, regularizer: TensorFunction | None = None, trainable: bool = True,
        collections: CollectionKeys | None = None, caching_device: DeviceLike | None = None,
        device: DeviceLike | None = None, partitioner: Callable[..., Any] | None = None,
        custom_getter: Callable[..., Any] | None = None, use_resource: bool | None = None, synchronization: Any = ...,
        aggregation: Any = ...) -> Any:
    """`variable` that is also listed in MODEL_VARIABLES, as part of what inference needs."""
def variable(name: str, shape: ShapeLike | None = None, dtype: DTypeLike | None = None,
        initializer: InitializerLike | None = None, regularizer: TensorFunction | None = None, trainable: bool = True,
        collections: CollectionKeys | None = None, caching_device: DeviceLike | None = None,
        device: DeviceLike | None = None, partitioner: Callable[..., Any] | None = None,
        custom_getter: Callable[..., Any] | None = None, use_resource: bool | None = None, synchronization: Any = ...,
        aggregation: Any = ...) -> Any:
    """`custom_getter` stands in for `tf.get_variable`; it does not wrap it."""
