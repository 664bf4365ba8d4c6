"""The parts of TensorFlow that Stillflow leaves out. Programs import them without using them, so only a call fails."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

_AREAS = {
    "Estimator": r"(python\.|contrib\.)?(estimator|feature_column)|contrib\.learn",
    "Keras": r"(python\.|contrib\.)?keras",
    "TPUs": r"(python\.|contrib\.)?tpu|contrib\.cluster_resolver",
    "eager mode": r"(python\.|contrib\.)eager|enable_eager_execution|enable_v2_behavior|GradientTape|function",
    "parameter servers and distribution strategies": r"train\.Server|(python\.|contrib\.)?distribute|test\.create_local_cluster",
}


def area_of(name: str) -> str | None:
    return next((area for area, pattern in _AREAS.items() if re.match(rf"({pattern})(\.|$)", name)), None)


class _Unsupported(type):
    """A class, so that programs can subclass it; so is each of its attributes."""

    path: str

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return stand_in(f"{cls.path}.{name}")

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"tf.{cls.path} is not supported: Stillflow leaves out {area_of(cls.path)}.")


@cache
def stand_in(name: str) -> Any:
    return _Unsupported(name.rpartition(".")[2], (), {"path": name})
