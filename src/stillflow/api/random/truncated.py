"""Normal samples between bounds of the caller's choice."""

from __future__ import annotations

from stillflow.api.random.seeds import seed_attrs
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import DTypeLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def parameterized_truncated_normal(
    shape: TensorLike,
    means: TensorLike = 0.0,
    stddevs: TensorLike = 1.0,
    minvals: TensorLike = -2.0,
    maxvals: TensorLike = 2.0,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Each parameter is one number, or one for each index of the first axis."""
    given = {"means": means, "stddevs": stddevs, "minvals": minvals, "maxvals": maxvals}
    with name_scope(name, "parameterized_truncated_normal", [shape, *given.values()]):
        extents = convert_to_tensor(shape, name="shape", preferred_dtype=dtypes.int32)
        parameters = [convert_to_tensor(value, dtype, called) for called, value in given.items()]
        return raw.ParameterizedTruncatedNormal(extents, *parameters, **seed_attrs(seed))
