"""Keras's initializers and regularizers, which programs hand to tf.layers and tf.get_variable."""

from __future__ import annotations

from typing import Any

from stillflow.api.public import tf
from stillflow.api.variables import initializers
from stillflow.core import dtypes


class RandomUniform(initializers.RandomUniform):
    def __init__(self, minval: Any = -0.05, maxval: Any = 0.05, seed: Any = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(minval, maxval, seed, dtype)


class RandomNormal(initializers.RandomNormal):
    def __init__(self, mean: Any = 0.0, stddev: Any = 0.05, seed: Any = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(mean, stddev, seed, dtype)


class TruncatedNormal(initializers.TruncatedNormal):
    def __init__(self, mean: Any = 0.0, stddev: Any = 0.05, seed: Any = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(mean, stddev, seed, dtype)


class L1L2:
    def __init__(self, l1: float = 0.0, l2: float = 0.0) -> None:
        self.l1, self.l2 = float(l1), float(l2)

    def __call__(self, x: Any) -> Any:
        penalty: Any = 0.0 if self.l1 or self.l2 else tf.constant(0.0)
        for factor, measure in ((self.l1, tf.abs), (self.l2, tf.square)):
            if factor:
                penalty += factor * tf.reduce_sum(measure(x))
        return penalty


def l1(l: float = 0.01) -> L1L2:  # noqa: E741
    return L1L2(l1=l)


def l2(l: float = 0.01) -> L1L2:  # noqa: E741
    return L1L2(l2=l)


def l1_l2(l1: float = 0.01, l2: float = 0.01) -> L1L2:
    return L1L2(l1, l2)
