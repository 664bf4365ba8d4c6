"""Keeping a value in the session from one run to the next."""

from __future__ import annotations

from stillflow.api.array.creation import placeholder
from stillflow.core import dtypes
from stillflow.core.kinds import DTypeLike
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def get_session_handle(data: Tensor, name: str | None = None) -> Tensor:
    """Fetching this stores the value of `data`, and gives a handle to it."""
    if not isinstance(data, Tensor):
        raise TypeError(f"data must be a tensor, not {type(data).__name__}.")
    return raw.GetSessionHandle(data, name=name)


def get_session_tensor(handle: str, dtype: DTypeLike, name: str | None = None) -> tuple[Tensor, Tensor]:
    """A placeholder for a handle's name, and the value that it stands for. `handle` is only a hint for placement."""
    holder = placeholder(dtypes.string)
    return holder, raw.GetSessionTensor(holder, dtype=dtype, name=name)


def delete_session_tensor(handle: str, name: str | None = None) -> tuple[Tensor, Operation]:
    """A placeholder for a handle's name, and an op that drops its value. `handle` is only a hint for placement."""
    holder = placeholder(dtypes.string)
    return holder, raw.DeleteSessionTensor(holder, name=name)
