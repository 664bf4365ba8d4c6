"""Which function gives an op's gradient."""

from __future__ import annotations

from collections.abc import Callable, Iterator, MutableMapping
from typing import Any, TypeVar

from stillflow.core import registry
from stillflow.core.attrs import to_text
from stillflow.core.operation import Operation
from stillflow.ops import families

Function = TypeVar("Function", bound=Callable[..., Any] | None)

_CALLS = ("PartitionedCall", "StatefulPartitionedCall", "If", "StatelessIf", "While", "StatelessWhile", "Case")


def _register(op_type: str, function: Function) -> Function:
    # Loads the op's family, whose own gradient must not replace this one later.
    registry.lookup(op_type)
    if op_type in registry.GRADIENTS:
        raise KeyError(
            f"A gradient named '{op_type}' is already registered. Choose a new name, and use it through "
            "graph.gradient_override_map."
        )
    registry.GRADIENTS[op_type] = function
    return function


class RegisterGradient:
    """A decorator that registers `function(op, *output_gradients)` for an op type, or under a name of its own."""

    def __init__(self, op_type: str) -> None:
        if not isinstance(op_type, str):
            raise TypeError("op_type must be a string")
        self._op_type = op_type

    def __call__(self, f: Callable[..., Any]) -> Callable[..., Any]:
        return _register(self._op_type, f)


def NotDifferentiable(op_type: str) -> None:
    """Declares that gradients stop at ops of this type, without an error."""
    if not isinstance(op_type, str):
        raise TypeError("op_type must be a string")
    _register(op_type, None)


def _gradient_name(op: Operation) -> str:
    return to_text(op.attrs.get("_gradient_op_type", op.type))


def passes_no_gradient(op: Operation) -> bool:
    return registry.GRADIENTS.get(_gradient_name(op), True) is None


def get_gradient_function(op: Operation) -> Callable[..., Any] | None:
    """The function that builds an op's gradients, or None if they stop there. Raises LookupError if there is none."""
    if not op.inputs:
        return None
    name = _gradient_name(op)
    if name not in registry.GRADIENTS:
        registry.lookup(name)
    if name not in registry.GRADIENTS and (name in _CALLS or name in op.graph.functions):
        from stillflow.api.gradients.calls import call_gradient

        return call_gradient
    if name not in registry.GRADIENTS:
        raise LookupError(
            f"No gradient defined for operation '{op.name}' (op type: {name}). Put it behind tf.stop_gradient, or "
            "give it one with tf.custom_gradient or tf.RegisterGradient."
        )
    return registry.GRADIENTS[name]


class _Entries(MutableMapping[str, Any]):
    """The gradients in the form that TensorFlow keeps them in, in which programs replace or delete one."""

    def __getitem__(self, name: str) -> dict[str, Any]:
        registry.lookup(name)
        return _Entry(name, type=registry.GRADIENTS[name], location=None)

    def __setitem__(self, name: str, entry: dict[str, Any]) -> None:
        registry.lookup(name)
        registry.GRADIENTS[name] = entry["type"]

    def __delitem__(self, name: str) -> None:
        registry.lookup(name)
        del registry.GRADIENTS[name]

    def __iter__(self) -> Iterator[str]:
        families.load_all()
        return iter(list(registry.GRADIENTS))

    def __len__(self) -> int:
        return len(list(iter(self)))


class _Entry(dict[str, Any]):
    def __init__(self, name: str, **fields: Any) -> None:
        super().__init__(fields)
        self._name = name

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        registry.GRADIENTS[self._name] = self["type"]


class _Registry:
    """TensorFlow's `_gradient_registry`, which programs ask whether a name is taken."""

    _registry = _Entries()

    def register(self, candidate: Callable[..., Any] | None, name: str | None = None) -> None:
        _register(name or getattr(candidate, "__name__", ""), candidate)

    def list(self) -> Any:
        return self._registry.keys()

    def lookup(self, name: str) -> Callable[..., Any] | None:
        if name not in self._registry:
            raise LookupError(f"No gradient is registered under the name '{name}'.")
        return registry.GRADIENTS[name]


gradient_registry = _Registry()
