"""The types in which a layer computes and keeps its weights. By default, both are that of its first input."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.calls import call_context
from stillflow.api.public import tf
from stillflow.api.variables.variable import ResourceVariable
from stillflow.core import dtypes, nest
from stillflow.core.composites import SparseTensor
from stillflow.core.tensor import Tensor

_FLOAT32_WEIGHTS = "_with_float32_vars"
_SYNONYMS = {"infer_float32_vars": "infer" + _FLOAT32_WEIGHTS, "float32" + _FLOAT32_WEIGHTS: "float32"}

V2_DTYPE_BEHAVIOR = False
_chosen_policy: Policy | None = None


class Policy:
    """A type or "infer", perhaps followed by "_with_float32_vars"; "mixed_bfloat16" is short for such a name."""

    loss_scale = None

    def __init__(self, name: str, loss_scale: Any = "USE_DEFAULT") -> None:
        if not isinstance(name, str):
            raise TypeError(f"A policy's name is a string, not {name!r}.")
        if name == "mixed_float16" if loss_scale == "USE_DEFAULT" else loss_scale is not None:
            raise NotImplementedError("Stillflow's Keras does not scale losses; pass loss_scale=None, or use float32.")
        self.name = _SYNONYMS.get(name, name)
        stem = self.name.removeprefix("mixed_").removesuffix(_FLOAT32_WEIGHTS)
        try:
            self.compute_dtype = None if stem == "infer" else dtypes.as_dtype(stem).name
        except TypeError:
            raise ValueError(f"{name!r} is no policy. {Policy.__doc__}") from None
        self.variable_dtype = self.compute_dtype if stem == self.name else "float32"
        self.should_cast_variables = self.variable_dtype != self.compute_dtype

    def __repr__(self) -> str:
        return f'<Policy "{self.name}", loss_scale=None>'


def global_policy() -> Policy:
    """The policy of a layer that is given no `dtype`."""
    return _chosen_policy or Policy(K.floatx() if V2_DTYPE_BEHAVIOR else "infer")


def set_policy(policy: Policy | str | None) -> None:
    """Sets the global policy; None restores the default."""
    global _chosen_policy
    chosen = Policy(policy) if isinstance(policy, str) else policy
    if chosen and chosen.compute_dtype and not V2_DTYPE_BEHAVIOR:
        raise ValueError(
            f"Layers do not cast their inputs, so the global policy is an 'infer' one, not {chosen.name!r}."
        )
    _chosen_policy = chosen


@contextmanager
def policy_scope(policy: Policy | str | None) -> Iterator[None]:
    """Sets the global policy within a `with` block."""
    outer = _chosen_policy
    set_policy(policy)
    try:
        yield
    finally:
        set_policy(outer)


def policy_for(dtype: Any) -> Policy:
    """What a layer's `dtype` argument stands for."""
    return dtype if isinstance(dtype, Policy) else Policy(dtypes.as_dtype(dtype).name) if dtype else global_policy()


def enable_v2_dtype_behavior() -> None:
    """Layers made from now on default to `floatx`, and cast floating-point inputs to their type."""
    global V2_DTYPE_BEHAVIOR
    V2_DTYPE_BEHAVIOR = True


def disable_v2_dtype_behavior() -> None:
    """Layers made from now on take the type of their first input."""
    global V2_DTYPE_BEHAVIOR
    V2_DTYPE_BEHAVIOR = False


def v2_dtype_behavior_enabled() -> bool:
    """Which of the two holds."""
    return V2_DTYPE_BEHAVIOR


def cast_floats(inputs: Any, dtype: str | None) -> Any:
    """The inputs, with the floating-point tensors among them in a layer's floating-point type."""

    def convert(value: Any) -> Any:
        differs = isinstance(value, Tensor | SparseTensor) and value.dtype.is_floating and value.dtype != dtype
        return tf.cast(value, dtype) if differs else value

    return nest.map_structure(convert, inputs) if dtype and dtypes.as_dtype(dtype).is_floating else inputs


class AutoCastVariable(ResourceVariable):
    """While a layer is being called, this weight has the type in which that layer computes."""

    @property
    def true_dtype(self) -> dtypes.DType:
        """The type in which it is stored."""
        return super().dtype

    @property
    def dtype(self) -> dtypes.DType:
        """The type in which it is read."""
        wanted = dtypes.as_dtype(getattr(call_context().layer, "_compute_dtype", None) or self.true_dtype)
        return wanted if wanted.is_floating else self.true_dtype

    def _cast(self, value: Tensor) -> Tensor:
        return value if value.dtype is self.dtype else tf.cast(value, self.dtype)

    def value(self) -> Tensor:
        """A snapshot, in `dtype`."""
        return self._cast(super().value())

    def read_value(self) -> Tensor:
        """A snapshot that heeds the open control dependencies, in `dtype`."""
        return self._cast(super().read_value())

    def sparse_read(self, indices: Any, name: str | None = None) -> Tensor:
        """Some rows, in `dtype`."""
        return self._cast(
            tf.raw_ops.ResourceGather(resource=self.handle, indices=indices, dtype=self.true_dtype, name=name)
        )
