"""Layers that stand for one of TensorFlow 2's functions."""

from __future__ import annotations

import contextlib
import operator
import re
from collections.abc import Callable
from typing import Any, ClassVar

from stillflow.api.keras.later.activations import gelu
from stillflow.api.keras.later.stored import Stored
from stillflow.api.keras.serialization import Config
from stillflow.api.public import tf
from stillflow.core.tensor import Tensor


def _index(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    return ... if part.get("class_name") == "__ellipsis__" else slice(*map(part.get, ("start", "stop", "step")))


def _getitem(tensor: Tensor, slice_spec: Any, var: None = None) -> Tensor:
    return tensor[tuple(map(_index, slice_spec)) if isinstance(slice_spec, list | tuple) else _index(slice_spec)]


_OWN_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "__operators__.getitem": _getitem,
    "__operators__.add": lambda x, y, name=None: x + y,
    "__operators__.eq": lambda x, other: tf.equal(x, other),
    "__operators__.ne": lambda x, other: tf.not_equal(x, other),
    "nn.gelu": gelu,
    "nn.silu": lambda x, beta=1.0: x * tf.sigmoid(beta * x),
}
# A file may name only functions that compute on tensors.
_COMPUTING = re.compile(
    r"(compat\.v1\.)?((math|nn|linalg|image|signal)\.[a-z]\w*|(broadcast_to|cast|clip_by_(value|norm)|concat|"
    r"convert_to_tensor|einsum|expand_dims|fill|gather(_nd)?|identity|norm|one_hot|ones(_like)?|pad|range|repeat|"
    r"reshape|reverse|roll|shape|size|slice|sort|argsort|split|squeeze|stack|stop_gradient|strided_slice|tensordot|"
    r"tile|transpose|unstack|where|zeros(_like)?|space_to_depth|depth_to_space)(_v2)?)"
)


class TFOpLambda(Stored):
    """One of TensorFlow 2's functions, which was called on Keras tensors."""

    _defaults: ClassVar[Config] = {"function": ""}

    def _function(self) -> Callable[..., Any]:
        if self.given.function in _OWN_FUNCTIONS:
            return _OWN_FUNCTIONS[self.given.function]
        if _COMPUTING.fullmatch(self.given.function):
            home = tf if self.given.function.startswith("compat.") else tf.compat.v2
            with contextlib.suppress(AttributeError):
                return operator.attrgetter(self.given.function)(home)
        raise ValueError(
            f"The layer {self.name!r} calls {self.given.function!r}, which Stillflow does not run from a file. "
            f"Pass custom_objects={{{self.name!r}: a_function}}."
        )

    def call(self, inputs: Any, **kwargs: Any) -> Any:
        for handed_down in ("training", "mask"):
            kwargs.pop(handed_down, None)
        return self._function()(kwargs.pop("first_argument", inputs), **kwargs)


class SlicingOpLambda(TFOpLambda):
    """A Keras tensor that was indexed."""
