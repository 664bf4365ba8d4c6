"""The parts of TensorFlow that Stillflow leaves out. Programs import them without using them, so only a call fails."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

_AREAS = {
    "most of contrib.learn": r"contrib\.learn",
    "TPUs": r"(python\.|contrib\.)?tpu|contrib\.cluster_resolver",
    "eager mode": r"(python\.|contrib\.)eager|enable_eager_execution|enable_v2_behavior|GradientTape|function",
    "parameter servers": r"train\.Server|test\.create_local_cluster|[\w.]*SyncReplicasOptimizer",
    "distribution strategies": r"(python\.|contrib\.)?distribute",
    "TensorFlow 2's API": r"compat\.v2",
    "TensorFlow's benchmark runner": r"test\.Benchmark|python\.platform\.(benchmark|(google)?test\.Benchmark)",
    "AutoGraph": r"(python\.|contrib\.)?autograph",
    "the debugger": r"python\.debug",
    "TensorFlow's compilers": r"(python|contrib)\.compiler|xla|(contrib\.)?lite",
}


def area_of(name: str) -> str | None:
    return next((area for area, pattern in _AREAS.items() if re.match(rf"({pattern})(\.|$)", name)), None)


def message(name: str) -> str:
    return f"tf.{name} is not supported: Stillflow leaves out {area_of(name)}."


class _Unsupported(type):
    """A class, so that programs can subclass it; so is each of its attributes."""

    path: str

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return stand_in(f"{cls.path}.{name}")

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(message(cls.path))


@cache
def stand_in(name: str) -> Any:
    return _Unsupported(name.rpartition(".")[2], (), {"path": name})
