"""What the public API accepts for a tensor, a shape, a type and so on, for annotations."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import os

    import numpy as np

    from stillflow.api.session.session import Session
    from stillflow.api.train.monitored_session import MonitoredSession
    from stillflow.api.variables.scopes import VariableScope
    from stillflow.api.variables.store import _ReuseMode
    from stillflow.api.variables.variable import Variable
    from stillflow.core.composites import SparseTensor, SparseTensorValue
    from stillflow.core.devices import DeviceSpec
    from stillflow.core.dtypes import DType
    from stillflow.core.operation import Operation
    from stillflow.core.shapes import Dimension, TensorShape
    from stillflow.core.tensor import Tensor

TensorLike: TypeAlias = (
    "Tensor | Variable | np.ndarray | np.generic | complex | str | bytes | Sequence[Any] | TensorShape | Dimension"
)
ShapeLike: TypeAlias = "TensorShape | Sequence[int | Dimension | None]"
DTypeLike: TypeAlias = "DType | np.dtype[Any] | type | str"
SparseLike: TypeAlias = "SparseTensor | SparseTensorValue"
PathLike: TypeAlias = "str | os.PathLike[str]"

# Where a Python or NumPy value will not do, because its `dtype` or its static `shape` is read.
Symbolic: TypeAlias = "Tensor | Variable"
# A scalar that may be known only in a run.
IntLike: TypeAlias = "int | Tensor | Variable"
FloatLike: TypeAlias = "float | Tensor | Variable"
AxesLike: TypeAlias = "IntLike | Sequence[int] | np.ndarray"
# One number for every axis, or one for each.
Ints: TypeAlias = "int | Sequence[int]"
# Lists, tuples and dicts, to any depth, of tensors or of facts about them. No checker can follow their form.
Nest: TypeAlias = Any
# A protobuf message. Their classes are made at run time, so no checker knows their fields.
Message: TypeAlias = Any

SessionLike: TypeAlias = "Session | MonitoredSession"
# Its keys are tensors, their names, or tuples of those.
FeedDict: TypeAlias = Mapping[Any, Any]
Runnable: TypeAlias = "Operation | Tensor"
DeviceLike: TypeAlias = "str | DeviceSpec | Callable[[Operation], str | DeviceSpec | None]"
CollectionKeys: TypeAlias = Collection[str]
# A flag, such as `training`, that may be known only in a run.
BoolLike: TypeAlias = "bool | int | Tensor | Variable"

ScopeLike: TypeAlias = "str | VariableScope"
Reuse: TypeAlias = "bool | _ReuseMode"
# A function of a shape and a type, or the first value itself.
InitializerLike: TypeAlias = "Callable[..., Any] | TensorLike"
# An activation, a regularizer or a constraint.
TensorFunction: TypeAlias = Callable[[Any], Any]
# How Keras takes an initializer, an activation, a loss and so on: by name, by config, or as the thing itself.
Identifier: TypeAlias = str | Mapping[str, Any] | Callable[..., Any]
