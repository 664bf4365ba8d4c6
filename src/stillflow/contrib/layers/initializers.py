"""Initializers that scale with a weight's fan-in and fan-out."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from stillflow.api.public import tf
from stillflow.core import dtypes
from stillflow.core.kinds import DTypeLike


def _require_floating(dtype: Any) -> None:
    if not dtypes.as_dtype(dtype).is_floating:
        raise TypeError(f"This initializer draws floating-point numbers, not {dtypes.as_dtype(dtype).name}.")


def variance_scaling_initializer(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: int | None = None,
    dtype: DTypeLike = dtypes.float32,
) -> Callable[..., Any]:
    """An initializer that draws around zero with a variance of about `factor / n`; He's by default.

    By `mode`, `n` is the weight's number of inputs, its number of outputs, or their mean.
    """
    _require_floating(dtype)
    if mode not in ("FAN_IN", "FAN_OUT", "FAN_AVG"):
        raise TypeError(f"mode must be FAN_IN, FAN_OUT or FAN_AVG, not {mode!r}.")

    def initialize(shape: Any, dtype: Any = dtype, partition_info: Any = None) -> Any:
        _require_floating(dtype)
        extents = [int(each) for each in shape] or [1]
        *window, inputs, outputs = extents * 2 if len(extents) == 1 else extents
        fan = math.prod(window) * {"FAN_IN": inputs, "FAN_OUT": outputs, "FAN_AVG": (inputs + outputs) / 2}[mode]
        if uniform:
            limit = math.sqrt(3.0 * factor / fan)
            return tf.random_uniform(shape, -limit, limit, dtype, seed=seed)
        # Truncation removes some variance, which 1.3 roughly gives back.
        return tf.truncated_normal(shape, 0.0, math.sqrt(1.3 * factor / fan), dtype, seed=seed)

    return initialize


def xavier_initializer(
    uniform: bool = True, seed: int | None = None, dtype: DTypeLike = dtypes.float32
) -> Callable[..., Any]:
    """Glorot's initializer: it draws around zero with a variance of about `2 / (fan_in + fan_out)`."""
    return variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)
