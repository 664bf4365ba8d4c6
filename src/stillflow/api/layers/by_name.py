"""Activations and initializers given as strings, such as `activation="relu"`."""

from __future__ import annotations

from typing import Any

from stillflow.api.public import tf

_ACTIVATIONS = ("linear", "relu", "elu", "selu", "softmax", "softplus", "softsign", "tanh", "sigmoid", "exponential")
_SCALED = tuple(f"{rule}_{kind}" for rule in ("glorot", "he", "lecun") for kind in ("uniform", "normal"))
_RANDOM = ("uniform", "normal", "random_uniform", "random_normal", "truncated_normal")
_INITIALIZERS = ("zeros", "ones", "orthogonal", "identity", *_RANDOM, *_SCALED)


def activation(given: Any) -> Any:
    """A function, or None for no activation."""
    if given is None or callable(given):
        return given
    if not isinstance(given, str):
        raise TypeError(f"An activation is a function, a name or None, not {given!r}.")
    if given not in _ACTIVATIONS:
        raise ValueError(f"Unknown activation function {given!r}. Pass a function, or one of {_ACTIVATIONS}.")
    return None if given == "linear" else tf.exp if given == "exponential" else getattr(tf.nn, given)


def initializer(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    if given not in _INITIALIZERS:
        raise ValueError(f"Unknown initializer {given!r}. Pass an initializer, or one of {_INITIALIZERS}.")
    return getattr(tf.keras.initializers, given)()
