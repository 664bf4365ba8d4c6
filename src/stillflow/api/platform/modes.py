"""Version constants, and switches between TensorFlow 1 and 2 behaviour. Stillflow always builds graphs, as 1 does."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

from stillflow.api.public import tf

GIT_VERSION = COMPILER_VERSION = "stillflow"
GRAPH_DEF_VERSION_MIN_CONSUMER = GRAPH_DEF_VERSION_MIN_PRODUCER = 0


def already_off() -> None:
    """Switches off a TensorFlow 2 behaviour, which is never on."""


def never() -> bool:
    return False


def never_in(graph: object) -> bool:
    return False


def disable_v2_behavior() -> None:
    tf.disable_resource_variables()


def graph_mode() -> AbstractContextManager[None]:
    return nullcontext()


class LearnModeKeys:
    TRAIN = "train"
    EVAL = "eval"
    INFER = "infer"

    @classmethod
    def validate(cls, key: str) -> None:
        if key not in (cls.TRAIN, cls.EVAL, cls.INFER):
            raise ValueError(f"{key!r} is not a mode; use ModeKeys.TRAIN, EVAL or INFER.")
