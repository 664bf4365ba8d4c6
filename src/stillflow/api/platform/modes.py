"""Version constants, and switches between TensorFlow 1 and 2 behaviour. Stillflow always builds graphs, as 1 does."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

from stillflow.api.public import tf

GIT_VERSION = COMPILER_VERSION = "stillflow"
GRAPH_DEF_VERSION_MIN_CONSUMER = GRAPH_DEF_VERSION_MIN_PRODUCER = 0


def already_off() -> None:
    """Switches off a TensorFlow 2 behaviour, which is never on."""


def never() -> bool:
    """False: Stillflow has only graph mode, with the behaviour of version 1."""
    return False


def never_in(graph: object) -> bool:
    """False for every graph: Stillflow builds only version 1's control flow."""
    return False


def disable_v2_behavior() -> None:
    """Makes ref variables the default again. In all else, Stillflow always behaves as version 1."""
    tf.disable_resource_variables()


def graph_mode() -> AbstractContextManager[None]:
    """A `with` block that does nothing, since graph mode is the only one."""
    return nullcontext()


class LearnModeKeys:
    """The modes of `contrib.learn`. It says "infer" for prediction."""

    TRAIN = "train"
    EVAL = "eval"
    INFER = "infer"

    @classmethod
    def validate(cls, key: str) -> None:
        """Raises ValueError unless `key` is one of the modes."""
        if key not in (cls.TRAIN, cls.EVAL, cls.INFER):
            raise ValueError(f"{key!r} is not a mode; use ModeKeys.TRAIN, EVAL or INFER.")
