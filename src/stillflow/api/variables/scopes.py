"""`variable_scope` and `get_variable`: variables that are found by name, and so can be shared."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ContextDecorator, ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from stillflow.api.variables import settings, store
from stillflow.api.variables.settings import VariableAggregation, VariableSynchronization
from stillflow.api.variables.store import AUTO_REUSE
from stillflow.core import dtypes, scopes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import (
    CollectionKeys,
    DeviceLike,
    DTypeLike,
    InitializerLike,
    Reuse,
    ScopeLike,
    ShapeLike,
    TensorFunction,
)
from stillflow.core.scopes import GraphKeys

if TYPE_CHECKING:
    from stillflow.api.variables.variable import Variable

# What a scope supplies where `get_variable` is given None.
_DEFAULTS = (
    "initializer", "regularizer", "caching_device", "partitioner", "custom_getter", "dtype", "use_resource",
    "constraint", "reuse",
)  # fmt: skip


def _field(name: str, doc: str) -> Any:
    return property(lambda self: getattr(self, "_" + name), doc=doc)


class VariableScope:
    """A prefix for the names of variables, and defaults for `get_variable`."""

    def __init__(
        self,
        reuse: Reuse,
        name: str = "",
        initializer: InitializerLike | None = None,
        regularizer: TensorFunction | None = None,
        caching_device: DeviceLike | None = None,
        partitioner: Callable[..., Any] | None = None,
        custom_getter: Callable[..., Any] | None = None,
        name_scope: str = "",
        dtype: DTypeLike = dtypes.float32,
        use_resource: bool | None = None,
        constraint: TensorFunction | None = None,
    ) -> None:
        self._reuse, self._name, self._name_scope, self._dtype = reuse, name, name_scope, dtype
        self._initializer, self._regularizer, self._constraint = initializer, regularizer, constraint
        self._caching_device, self._partitioner = caching_device, partitioner
        self._custom_getter, self._use_resource = custom_getter, use_resource

    name = _field("name", "The prefix of the variables' names, without a final slash.")
    original_name_scope = _field("name_scope", "The name scope that was opened with it, with a final slash.")
    reuse = _field("reuse", "True if `get_variable` only finds variables, and AUTO_REUSE if it finds or makes them.")
    constraint = _field("constraint", "The function that optimizers apply to new variables after each update.")
    initializer = _field("initializer", "The initializer of variables that are made without one.")
    regularizer = _field("regularizer", "The regularizer of variables that are made without one.")
    caching_device = _field("caching_device", "The device on which reads of new variables are placed.")
    partitioner = _field("partitioner", "The function that cuts new variables into parts.")
    custom_getter = _field("custom_getter", "The function through which `get_variable` goes.")
    dtype = _field("dtype", "The type of variables that are made without one.")
    use_resource = _field("use_resource", "Whether new variables are resource variables, or None for the default.")

    def set_initializer(self, initializer: InitializerLike | None) -> None:
        """Sets the initializer of variables that are made here without one."""
        self._initializer = initializer

    def set_regularizer(self, regularizer: TensorFunction | None) -> None:
        """Sets the regularizer of variables that are made here without one."""
        self._regularizer = regularizer

    def set_caching_device(self, caching_device: DeviceLike | None) -> None:
        """Sets the device on which reads of new variables are placed."""
        self._caching_device = caching_device

    def set_partitioner(self, partitioner: Callable[..., Any] | None) -> None:
        """Sets the function that cuts new variables into parts."""
        self._partitioner = partitioner

    def set_custom_getter(self, custom_getter: Callable[..., Any] | None) -> None:
        """Sets the function that `get_variable` calls, with the plain getter as its first argument."""
        self._custom_getter = custom_getter

    def set_dtype(self, dtype: DTypeLike) -> None:
        """Sets the type of variables that are made here without one."""
        self._dtype = dtype

    def set_use_resource(self, use_resource: bool) -> None:
        """Sets whether new variables are resource variables."""
        self._use_resource = use_resource

    def reuse_variables(self) -> None:
        """Makes `get_variable` find existing variables, and refuse new ones, for the rest of this scope."""
        self._reuse = True

    def get_collection(self, name: str) -> list[Any]:
        """The items of the collection `name` that are named under this scope."""
        return scopes.get_collection(name, self._name and self._name + "/")

    def trainable_variables(self) -> list[Any]:
        """The trainable variables named under this scope."""
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)

    def global_variables(self) -> list[Any]:
        """The global variables named under this scope."""
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def local_variables(self) -> list[Any]:
        """The local variables named under this scope."""
        return self.get_collection(GraphKeys.LOCAL_VARIABLES)

    def full_name(self, name: str) -> str:
        """`name` behind this scope's prefix."""
        return f"{self._name}/{name}" if self._name else name

    def get_variable(
        self,
        var_store: store.VariableStore,
        name: str,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        initializer: InitializerLike | None = None,
        regularizer: TensorFunction | None = None,
        reuse: Reuse | None = None,
        trainable: bool | None = None,
        collections: CollectionKeys | None = None,
        caching_device: DeviceLike | None = None,
        partitioner: Callable[..., Any] | None = None,
        validate_shape: bool = True,
        use_resource: bool | None = None,
        custom_getter: Callable[..., Any] | None = None,
        constraint: TensorFunction | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
    ) -> Variable:
        """`tf.get_variable` in this scope, for the variables that `var_store` holds."""
        options = {key: value for key, value in locals().items() if key not in ("self", "var_store", "name")}
        with scopes.name_scope(None):
            is_typed_value = dtype is not None and initializer is not None and not callable(initializer)
            if is_typed_value and (given := convert_to_tensor(initializer).dtype.base_dtype) != dtype:
                raise ValueError(f"The initializer of {name} is {given.name}, which is not the dtype {dtype!r}.")
            options.update({key: getattr(self, key) for key in _DEFAULTS if options.get(key) is None})
            return var_store.get_variable(self.full_name(name), **options)


def get_variable_scope() -> VariableScope:
    """The innermost open variable scope, or else the graph's root scope."""
    state = settings.open_scopes()
    if state.current_scope is None:
        state.current_scope = VariableScope(False)
    return state.current_scope


def unique_scope_name(prefix: str) -> str:
    """`prefix`, numbered if the current scope has had a scope of that name."""
    counts, scope = settings.open_scopes().counts, get_variable_scope()
    name, number = prefix, 0
    while counts.get(scope.full_name(name)):
        number += 1
        name = f"{prefix}_{number}"
    return name


def _chained(inner: Callable[..., Any], outer: Callable[..., Any]) -> Callable[..., Any]:
    return lambda getter, *args, **kwargs: inner(partial(outer, getter), *args, **kwargs)


@contextmanager
def pure_variable_scope(
    name_or_scope: Any, reuse: Reuse | None = None, old_name_scope: str | None = None, **options: Any
) -> Iterator[VariableScope]:
    """A variable scope that opens no name scope."""
    state, outer = settings.open_scopes(), get_variable_scope()
    reopened = isinstance(name_or_scope, VariableScope)
    scope = copy.copy(name_or_scope if reopened else outer)
    if not reopened:
        scope._name = outer.full_name(name_or_scope)
        scope._name_scope = name_or_scope if old_name_scope is None else old_name_scope
    # Unlike the other options, a constraint is not inherited.
    scope._reuse, scope._constraint = reuse or scope.reuse, None
    if options.get("custom_getter") is not None and scope.custom_getter is not None:
        options["custom_getter"] = _chained(options["custom_getter"], scope.custom_getter)
    vars(scope).update({"_" + key: value for key, value in options.items() if value is not None})
    state.counts[scope.name] = state.counts.get(scope.name, 0) + 1
    before = dict(state.counts) if reopened else None
    state.current_scope = scope
    try:
        yield scope
    finally:
        prefix = scope.name + "/"
        state.counts = before or {name: count for name, count in state.counts.items() if not name.startswith(prefix)}
        state.current_scope = outer


class variable_scope(ContextDecorator):
    """Opens a variable scope and, unless told otherwise, a name scope of the same name."""

    def __init__(
        self,
        name_or_scope: ScopeLike | None,
        default_name: str | None = None,
        values: Sequence[Any] | None = None,
        initializer: InitializerLike | None = None,
        regularizer: TensorFunction | None = None,
        caching_device: DeviceLike | None = None,
        partitioner: Callable[..., Any] | None = None,
        custom_getter: Callable[..., Any] | None = None,
        reuse: Reuse | None = None,
        dtype: DTypeLike | None = None,
        use_resource: bool | None = None,
        constraint: TensorFunction | None = None,
        auxiliary_name_scope: bool = True,
    ) -> None:
        if name_or_scope is None and default_name is None:
            raise TypeError("variable_scope needs a name_or_scope or a default_name.")
        if not any(reuse is each for each in (None, False, True, AUTO_REUSE)):
            raise ValueError(f"reuse must be True, False, None or tf.AUTO_REUSE, not {reuse!r}.")
        if not isinstance(auxiliary_name_scope, bool):
            raise TypeError(f"auxiliary_name_scope must be True or False, not {auxiliary_name_scope!r}.")
        self._target, self._default_name, self._reuse = name_or_scope, default_name, reuse
        self._values, self._opens_name_scope = [] if values is None else values, auxiliary_name_scope
        self._options = {
            "initializer": initializer,
            "regularizer": regularizer,
            "caching_device": caching_device,
            "partitioner": partitioner,
            "custom_getter": custom_getter,
            "dtype": dtype,
            "use_resource": use_resource,
            "constraint": constraint,
        }
        self._open: list[tuple[VariableScope, ExitStack]] = []

    def __enter__(self) -> VariableScope:
        target = self._target
        if not isinstance(target, VariableScope | str | None):
            raise TypeError(f"name_or_scope must be a string or a VariableScope, not {target!r}.")
        if target is None and self._reuse:
            raise ValueError("A default name is always new, so there is nothing to reuse. Name the scope.")
        leaf = target.name.rpartition("/")[2] if isinstance(target, VariableScope) else target
        leaf = self._default_name if leaf is None else leaf
        with ExitStack() as stack:
            stack.enter_context(scopes.graph_of(self._values).as_default())
            name_scope = None
            if not self._opens_name_scope:
                name_scope = scopes.get_name_scope() and scopes.get_name_scope() + "/"
            elif leaf or target is None:
                name_scope = stack.enter_context(scopes.name_scope(leaf))
            if target is None:
                # Entering this object again finds the same variables.
                target = self._target = unique_scope_name(leaf or "")
            scope = stack.enter_context(pure_variable_scope(target, self._reuse, name_scope, **self._options))
            self._open.append((scope, stack.pop_all()))
        return scope

    def __exit__(self, *exception: Any) -> None:
        if exception[:1] in ((), (None,)) and get_variable_scope() is not self._open[-1][0]:
            raise RuntimeError("A variable scope is left while one inside it is open. Nest them with `with`.")
        self._open.pop()[1].close()


def variable_op_scope(
    values: Sequence[Any],
    name_or_scope: ScopeLike | None,
    default_name: str | None = None,
    initializer: InitializerLike | None = None,
    regularizer: TensorFunction | None = None,
    caching_device: DeviceLike | None = None,
    partitioner: Callable[..., Any] | None = None,
    custom_getter: Callable[..., Any] | None = None,
    reuse: Reuse | None = None,
    dtype: DTypeLike | None = None,
    use_resource: bool | None = None,
    constraint: TensorFunction | None = None,
) -> variable_scope:
    """The older form of `variable_scope`, with `values` first."""
    return variable_scope(**locals())


def get_variable(
    name: str,
    shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    initializer: InitializerLike | None = None,
    regularizer: TensorFunction | None = None,
    trainable: bool | None = None,
    collections: CollectionKeys | None = None,
    caching_device: DeviceLike | None = None,
    partitioner: Callable[..., Any] | None = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Callable[..., Any] | None = None,
    constraint: TensorFunction | None = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Variable:
    """Makes the variable of this name in the current scope or, if the scope reuses, finds it."""
    return get_variable_scope().get_variable(store.default_store(), **locals())


def get_local_variable(
    name: str,
    shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    initializer: InitializerLike | None = None,
    regularizer: TensorFunction | None = None,
    trainable: bool = False,
    collections: CollectionKeys | None = None,
    caching_device: DeviceLike | None = None,
    partitioner: Callable[..., Any] | None = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Callable[..., Any] | None = None,
    constraint: TensorFunction | None = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Variable:
    """A local variable is never trainable."""
    trainable, collections = False, [*(collections or ()), GraphKeys.LOCAL_VARIABLES]
    return get_variable(**locals())


def no_regularizer(_: object) -> None:
    """Switches a scope's regularizer off for one variable."""


def create_partitioned_variables(
    shape: ShapeLike,
    slicing: Sequence[int],
    initializer: InitializerLike,
    dtype: DTypeLike = dtypes.float32,
    trainable: bool = True,
    collections: CollectionKeys | None = None,
    name: str | None = None,
    reuse: Reuse | None = None,
) -> list[Any]:
    """A list of variables that together have `shape`. `slicing` gives the number of parts along each axis."""
    with variable_scope(name, "PartitionedVariable", reuse=reuse) as scope, scopes.name_scope(None):
        options = {key: getattr(scope, key) for key in _DEFAULTS}
        options.update(dtype=dtype, trainable=trainable, collections=collections, partitioner=lambda **_: slicing)
        if initializer is not None:
            options["initializer"] = initializer
        return list(store.default_store().get_variable(scope.name, shape=shape, **options))
