"""Normal samples between given bounds, by the inverse of their distribution function."""

from __future__ import annotations

import math

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.ops.context import Context
from stillflow.ops.elements import RandomBits
from stillflow.ops.known_values import known_shape
from stillflow.ops.string_tensors import host_op


@host_op(
    "ParameterizedTruncatedNormal",
    "shape: T, means: dtype, stdevs: dtype, minvals: dtype, maxvals: dtype -> output: dtype",
    shape=lambda op: known_shape(op.inputs[0]),
    types={"dtype": dtypes.FLOATS},
    stateful=True,
    differentiable=False,
)
def truncated_normal(
    xp: Arrays, shape: Array, *parameters: Array, ctx: Context, seed: int = 0, seed2: int = 0
) -> Array:
    """Each parameter is one number, or one for each index of the first axis."""
    from scipy.stats import truncnorm

    extents = shape.tolist()
    mean, deviation, low, high = (np.reshape(each, (-1, 1)).astype(float) for each in parameters)
    batch = max(map(len, (mean, deviation, low, high)))
    if not extents or batch not in (1, extents[0]) or not ((deviation > 0).all() and (low < high).all()):
        raise errors.invalid("Give one value of each parameter or one per row, with stdevs > 0 and minvals < maxvals.")
    bits = ctx.resources.get(ctx.op, lambda: RandomBits(seed, seed2)).draw(math.prod(extents))
    shares = (np.reshape(bits, (batch, -1)) + 0.5) / 2**32
    drawn = truncnorm.ppf(shares, (low - mean) / deviation, (high - mean) / deviation, mean, deviation)
    return drawn.reshape(extents).astype(parameters[0].dtype)
