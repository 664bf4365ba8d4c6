"""The variables of tracked objects that are not layers."""

from __future__ import annotations

from stillflow.api.keras.engine.weights import make_variable
from stillflow.api.saving.object_graph import list_objects
from stillflow.api.tracking.trackable import Trackable
from stillflow.api.variables import initializers
from stillflow.api.variables.variable import Variable
from stillflow.core import dtypes
from stillflow.core.kinds import DTypeLike, InitializerLike, ShapeLike
from stillflow.core.operation import Operation


def add_variable(
    trackable: Trackable,
    name: str,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = dtypes.float32,
    initializer: InitializerLike | None = None,
    trainable: bool = True,
) -> Variable:
    """Makes a resource variable, and tracks it as a child of the object. `initializer` may be the value itself."""
    if initializer is None:
        initializer = initializers.GlorotUniform() if dtypes.as_dtype(dtype).is_floating else initializers.Zeros()
    elif not callable(initializer) and shape is not None:
        raise ValueError(f"The initial value of {name} gives its shape, so leave `shape` out.")
    return trackable._add_variable_with_custom_getter(
        name, shape, dtype, initializer, make_variable, trainable=trainable
    )


def gather_initializers(root_trackable: Trackable) -> list[Operation]:
    """The initializers of all variables, tables and iterators that the object leads to."""
    found = (getattr(each, "initializer", None) for each in list_objects(root_trackable))
    return [each for each in found if isinstance(each, Operation)]
