"""Activations and initializers given as strings, such as `activation="relu"`."""

from __future__ import annotations

from typing import Any

from stillflow.api import catalogue

_ACTIVATIONS = {
    **{name: f"nn.{name}" for name in ("relu", "elu", "selu", "softmax", "softplus", "softsign", "tanh", "sigmoid")},
    "exponential": "exp",
}
_INITIALIZERS = (
    "zeros ones orthogonal identity glorot_uniform glorot_normal he_uniform he_normal lecun_uniform lecun_normal"
)


def _public(name: str) -> Any:
    found = catalogue.entry(name)
    assert found, name
    return catalogue.load(name, found)


def activation(given: Any) -> Any:
    """A function, or None for no activation."""
    if given is None or callable(given):
        return given
    if not isinstance(given, str):
        raise TypeError(f"An activation is a function, a name or None, not {given!r}.")
    if given == "linear":
        return None
    if given not in _ACTIVATIONS:
        raise ValueError(f"Unknown activation function {given!r}. Pass a function, or one of {sorted(_ACTIVATIONS)}.")
    return _public(_ACTIVATIONS[given])


def initializer(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    if given in ("uniform", "random_uniform"):
        return _public("initializers.random_uniform")(-0.05, 0.05)
    if given in ("normal", "random_normal", "truncated_normal"):
        return _public("initializers." + ("random_normal" if given == "normal" else given))(0.0, 0.05)
    if given not in _INITIALIZERS.split():
        raise ValueError(f"Unknown initializer {given!r}. Pass an initializer, or one of: {_INITIALIZERS}.")
    return _public(f"initializers.{given}")()
