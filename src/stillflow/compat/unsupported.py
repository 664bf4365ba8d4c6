"""The parts of TensorFlow that Stillflow leaves out. Programs import them without using them, so only a call fails."""

from __future__ import annotations

import functools
import re
import sys
from abc import ABCMeta
from types import FrameType, FunctionType
from typing import Any

_AREAS = {
    "most of contrib.learn": r"contrib\.learn",
    "TPUs": r"(python\.|contrib\.)?tpu|contrib\.cluster_resolver",
    "eager mode": r"(python\.|contrib\.)eager|enable_eager_execution|enable_v2_behavior",
    "parameter servers": r"train\.Server|test\.create_local_cluster|[\w.]*SyncReplicasOptimizer",
    "distribution strategies": r"(python\.|contrib\.)?distribute",
    "TensorFlow's benchmark runner": r"test\.Benchmark|python\.platform\.(benchmark|(google)?test\.Benchmark)",
    "AutoGraph": r"(python\.|contrib\.)?autograph",
    "the debugger": r"python\.debug",
    "TensorFlow's compilers": r"(python|contrib)\.compiler|xla|(contrib\.)?lite",
}


def area_of(name: str) -> str | None:
    """The part of TensorFlow, left out by design, that a name belongs to."""
    name = name.removeprefix("compat.v2.")
    return next((area for area, pattern in _AREAS.items() if re.match(rf"({pattern})(\.|$)", name)), None)


def message(name: str) -> str:
    """Says that a name of TensorFlow's does not work here."""
    if area := area_of(name):
        return f"tf.{name} is not supported: Stillflow leaves out {area}."
    return f"tf.{name} is in TensorFlow 1.15, but Stillflow does not have it."


def _is_at_decorator(frame: FrameType) -> bool:
    import linecache

    return linecache.getline(frame.f_code.co_filename, frame.f_lineno).lstrip().startswith("@")


def _failing_when_called(decorated: Any, name: str) -> Any:
    if isinstance(decorated, type):
        return stand_in(name)

    @functools.wraps(decorated)
    def fail(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(message(name))

    return fail


class _Unsupported(ABCMeta):
    """A class, so that programs can subclass it; so is each of its attributes. What it decorates fails in its turn."""

    _stands_for: str

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_") or not is_stand_in(cls):
            raise AttributeError(f"type object {cls.__name__!r} has no attribute {name!r}")
        return stand_in(f"{cls._stands_for}.{name}")

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if is_stand_in(cls):
            if len(args) == 1 and not kwargs and isinstance(args[0], FunctionType | type):
                return _failing_when_called(args[0], cls._stands_for)
            if _is_at_decorator(sys._getframe(1)):
                return functools.partial(_failing_when_called, name=cls._stands_for)
        raise NotImplementedError(message(cls._stands_for))

    def __repr__(cls) -> str:
        return f"<{message(cls._stands_for)}>" if is_stand_in(cls) else super().__repr__()


@functools.cache
def stand_in(name: str) -> Any:
    """What takes the place of a name that does not work."""
    return _Unsupported(name.rpartition(".")[2], (), {"_stands_for": name})


def is_stand_in(value: object) -> bool:
    """False for a program's subclass of one."""
    return isinstance(value, _Unsupported) and "_stands_for" in vars(value)
