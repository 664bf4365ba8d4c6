"""The variables that `get_variable` has made in a graph, by name."""

from __future__ import annotations

import enum
from functools import partial
from typing import Any

from stillflow.api.variables import initializers, partitions, settings
from stillflow.api.variables.partitions import PartitionedVariable, PartitionInfo, SaveSliceInfo
from stillflow.api.variables.settings import VariableAggregation, VariableSynchronization
from stillflow.api.variables.variable import Variable
from stillflow.core import dtypes, scopes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import DType, as_dtype
from stillflow.core.scopes import GraphKeys, name_scope
from stillflow.core.shapes import TensorShape, as_shape
from stillflow.core.suggestions import did_you_mean
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class _ReuseMode(enum.Enum):
    AUTO_REUSE = 1


AUTO_REUSE = _ReuseMode.AUTO_REUSE


def _takes_constraint(getter: Any) -> bool:
    import inspect

    parameters = inspect.signature(getter).parameters.values()
    return any(each.name == "constraint" or each.kind is each.VAR_KEYWORD for each in parameters)


def _needs_arguments(function: Any) -> bool:
    import inspect

    parameters = inspect.signature(function).parameters.values()
    return any(each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD for each in parameters)


def _default_initializer(name: str, dtype: DType) -> initializers.Initializer:
    if dtype.is_floating:
        return initializers.GlorotUniform()
    if dtype.is_integer or dtype.is_bool or dtype is dtypes.string:
        return initializers.Zeros()
    raise ValueError(f"The variable {name} needs an initializer: there is no default one for {dtype.name}.")


def _reused(found: Any, name: str, shape: TensorShape, dtype: DType, reuse: Any) -> Any:
    if reuse is False:
        origin = (found if isinstance(found, Variable) else next(iter(found))).op.origin
        raise ValueError(
            f"Variable {name} already exists, disallowed. To share it, open the variable scope with reuse=True or "
            "reuse=tf.AUTO_REUSE; to build the model anew, call tf.reset_default_graph() first."
            + (f" It was made at {origin}" if origin else "")
        )
    if not shape.is_compatible_with(found.shape):
        raise ValueError(
            f"The variable {name} has the shape {found.shape}, so it cannot be reused as {shape}. Use another name."
        )
    if dtype is not found.dtype.base_dtype:
        held = found.dtype.base_dtype.name
        raise ValueError(f"The variable {name} is {held}, so it cannot be reused as {dtype.name}. Pass its dtype.")
    return found


class VariableStore:
    def __init__(self) -> None:
        self._vars: dict[str, Any] = {}
        self._partitioned_vars: dict[str, PartitionedVariable] = {}

    def get_variable(self, name: str, custom_getter: Any = None, **options: Any) -> Any:
        options["trainable"] = settings.is_trainable(options.get("trainable"), options.get("synchronization"))
        if isinstance(options.get("dtype"), DType):
            options["dtype"] = options["dtype"].base_dtype
        if custom_getter is None:
            return self._get(name, **options)
        if not callable(custom_getter):
            raise ValueError(f"custom_getter must be callable, not {custom_getter!r}.")
        if not _takes_constraint(custom_getter):
            options.pop("constraint", None)
        return custom_getter(getter=self._get, name=name, **options)

    def _get(
        self,
        name: str,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        initializer: Any = None,
        regularizer: Any = None,
        reuse: Any = None,
        trainable: bool | None = None,
        collections: Any = None,
        caching_device: Any = None,
        partitioner: Any = None,
        validate_shape: bool = True,
        use_resource: bool | None = None,
        constraint: Any = None,
        synchronization: Any = VariableSynchronization.AUTO,
        aggregation: Any = VariableAggregation.NONE,
    ) -> Any:
        """The getter that a custom getter is handed."""
        dtype = as_dtype(dtype).base_dtype
        single = partial(
            self._single,
            regularizer=regularizer,
            reuse=reuse,
            trainable=trainable,
            collections=collections,
            caching_device=caching_device,
            validate_shape=validate_shape,
            use_resource=settings.resource_variables_enabled() if use_resource is None else use_resource,
            constraint=constraint,
            synchronization=synchronization,
            aggregation=aggregation,
        )
        is_scalar = isinstance(shape, list | tuple) and not shape
        if name in self._partitioned_vars or (partitioner is not None and not is_scalar):
            with name_scope(None):
                return self._partitioned(name, as_shape(shape), dtype, initializer, reuse, partitioner, single)
        return single(name, shape, dtype, initializer)

    def _missing(self, name: str) -> ValueError:
        return ValueError(
            f"Variable {name} does not exist among those that tf.get_variable made. To make it on first use, "
            f"open the variable scope with reuse=tf.AUTO_REUSE.{did_you_mean(name, self._vars)}"
        )

    def _single(
        self,
        name: str,
        shape: Any,
        dtype: DType,
        initializer: Any,
        regularizer: Any,
        reuse: Any,
        partition_info: PartitionInfo | None = None,
        **options: Any,
    ) -> Any:
        is_value = initializer is not None and not callable(initializer)
        if is_value and shape is not None:
            raise ValueError(f"The initializer of {name} is a value, which sets the shape. Leave `shape` out.")
        shape = as_shape(shape)
        if name in self._vars:
            return _reused(self._vars[name], name, shape, dtype, reuse)
        if reuse is True:
            raise self._missing(name)
        if initializer is None:
            initializer = _default_initializer(name, dtype)
        elif isinstance(initializer, type):
            initializer = initializer()
        if not is_value and shape.is_fully_defined():
            initializer = partial(initializer, shape.as_list(), dtype=dtype, partition_info=partition_info)
            options["dtype"] = dtype
        elif not is_value and _needs_arguments(initializer):
            raise ValueError(f"The new variable {name} has the shape {shape}. Give every extent as a number.")
        variable = self._vars[name] = Variable(initializer, name=name, **options)
        if regularizer:
            with scopes.colocate_with(variable), name_scope(name + "/Regularizer/"), scopes.init_scope():
                if (loss := regularizer(variable)) is not None:
                    scopes.add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
        return variable

    def _partitioned(
        self, name: str, shape: TensorShape, dtype: DType, initializer: Any, reuse: Any, partitioner: Any, single: Any
    ) -> PartitionedVariable:
        if name in self._vars:
            raise ValueError(f"The variable {name} already exists, and is not partitioned.")
        if isinstance(initializer, Tensor):
            shape, dtype = shape.merge_with(initializer.shape), initializer.dtype.base_dtype
        counts = None if partitioner is None else _counts(partitioner, name, shape, dtype)
        if (found := self._partitioned_vars.get(name)) is not None:
            if counts not in (None, found._get_partitions()):
                raise ValueError(f"The variable {name} has the partitions {found._get_partitions()}, not {counts}.")
            return _reused(found, name, shape, dtype, reuse)
        if reuse is True or counts is None:
            raise self._missing(name)
        parts, extents = [], shape.as_list()
        for index, (offset, size) in enumerate(partitions.slices(extents, counts)):
            part_name, where = f"{name}/part_{index}", PartitionInfo(extents, offset)
            if initializer is None or callable(initializer):
                part = single(part_name, size, dtype, initializer, partition_info=where)
            else:
                with name_scope(part_name + "/PartitionedInitializer"):
                    value = raw.Slice(convert_to_tensor(initializer, dtype), offset, size)
                part = single(part_name, None, dtype, value)
            part._set_save_slice_info(SaveSliceInfo(name, extents, offset, size))
            parts.append(part)
        self._partitioned_vars[name] = PartitionedVariable(name, shape, dtype, parts, counts)
        return self._partitioned_vars[name]


def _counts(partitioner: Any, name: str, shape: TensorShape, dtype: DType) -> list[int]:
    if not callable(partitioner):
        raise ValueError(f"A partitioner must be callable, not {partitioner!r}.")
    if not shape.is_fully_defined() or not shape.rank:
        raise ValueError(f"The partitioned variable {name} needs a full shape of rank 1 or more, not {shape}.")
    counts = list(partitioner(shape=shape, dtype=dtype))
    if len(counts) != shape.rank:
        raise ValueError(f"The partitioner gave {counts} for the shape {shape}; it must give one count for each axis.")
    return counts


def default_store() -> VariableStore:
    """The variables that `get_variable` has made in the default graph."""
    attachments = scopes.outermost_graph().attachments
    return attachments.get(VariableStore) or attachments.setdefault(VariableStore, VariableStore())
