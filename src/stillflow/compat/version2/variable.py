"""Version 2's variables, which are always resources."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.variables import variable
from stillflow.api.variables.settings import VariableAggregation, VariableSynchronization
from stillflow.core.kinds import DeviceLike, DTypeLike, InitializerLike, Message, ShapeLike


class _MakesResources(type(variable.Variable)):  # type: ignore[misc]
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is not Variable:
            return super().__call__(*args, **kwargs)
        names = Variable.__init__.__code__.co_varnames[1 : Variable.__init__.__code__.co_argcount]
        if len(args) > len(names) or not set(kwargs) <= set(names[len(args) :]):
            raise TypeError(f"Variable takes each of these arguments at most once: {', '.join(names)}.")
        return variable.Variable(**dict(zip(names, args)), **kwargs, use_resource=True)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, variable.Variable) if cls is Variable else super().__instancecheck__(instance)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return issubclass(subclass, variable.Variable) if cls is Variable else super().__subclasscheck__(subclass)


class Variable(variable.Variable, metaclass=_MakesResources):
    """Makes a resource variable. Every variable counts as an instance."""

    def __init__(
        self,
        initial_value: InitializerLike | None = None,
        trainable: bool | None = None,
        validate_shape: bool = True,
        caching_device: DeviceLike | None = None,
        name: str | None = None,
        variable_def: Message | None = None,
        dtype: DTypeLike | None = None,
        import_scope: str | None = None,
        constraint: Callable[..., Any] | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        shape: ShapeLike | None = None,
    ) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define __init__.")
