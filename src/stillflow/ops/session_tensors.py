"""Values that a session keeps between runs under a name."""

from __future__ import annotations

import uuid
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.ops.context import Context
from stillflow.ops.shape_rules import scalars
from stillflow.ops.string_tensors import host_op, only, scalar


class TensorHandle:
    """What fetching `tf.get_session_handle` gives. It can be fed, and the value is dropped with it."""

    def __init__(self, kept: dict[str, Array], value: Array) -> None:
        self.handle, self._kept, self._is_owner = f"{uuid.uuid4().hex};/device:CPU:0", kept, True
        kept[self.handle] = value

    def _owned(self) -> Array:
        if not self._is_owner:
            raise TypeError("This handle was deleted, or has given up its value through get_raw_handle.")
        return self._kept[self.handle]

    def eval(self) -> Any:
        """The value."""
        return self._owned().copy()[()]

    def delete(self) -> None:
        """Drops the value."""
        self._owned()
        del self._kept[self.get_raw_handle()]

    def get_raw_handle(self) -> str:
        """The value's name. The value then stays until `tf.delete_session_tensor` drops it."""
        self._is_owner = False
        return self.handle

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self._owned(), dtype)

    def __str__(self) -> str:
        return self.handle

    def __del__(self) -> None:
        if self._is_owner:
            self._kept.pop(self.handle, None)


def _kept(ctx: Context) -> dict[str, Array]:
    return ctx.resources.get(TensorHandle, dict)


def _known_name(ctx: Context, handle: Array) -> str:
    name = only(handle, "handle").decode(errors="replace")
    if name not in _kept(ctx):
        raise errors.invalid(f"The session keeps no value under the handle {name!r}.")
    return name


@host_op("GetSessionHandle", "value: T -> handle: string", shape=scalars, stateful=True, differentiable=False)
def store(xp: Arrays, value: Array, *, ctx: Context) -> Array:
    return scalar(TensorHandle(_kept(ctx), np.array(value, object if type(value) is bytes else None)))


@host_op("GetSessionTensor", "handle: string -> value: dtype", stateful=True, differentiable=False)
def load(xp: Arrays, handle: Array, *, ctx: Context) -> Array:
    value = _kept(ctx)[_known_name(ctx, handle)]
    if value.dtype != (wanted := ctx.op.outputs[0].dtype).numpy:
        raise errors.invalid(f"The handle stands for {value.dtype}, not {wanted.name}.")
    return value.copy()


@host_op("DeleteSessionTensor", "handle: string ->", stateful=True)
def delete(xp: Arrays, handle: Array, *, ctx: Context) -> None:
    del _kept(ctx)[_known_name(ctx, handle)]
