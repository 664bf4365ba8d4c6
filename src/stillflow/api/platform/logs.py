"""tf.logging: Python's logger called "tensorflow"."""

from __future__ import annotations

import logging
import sys
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

_calls: Counter[tuple[str, int]] = Counter()


@cache
def get_logger() -> logging.Logger:
    logger = logging.getLogger("tensorflow")
    if not logging.getLogger().handlers:
        interactive = hasattr(sys, "ps1") or sys.flags.interactive
        handler = logging.StreamHandler(sys.stdout if interactive else sys.stderr)
        handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
        logger.addHandler(handler)
        if interactive:
            logger.setLevel(logging.INFO)
    return logger


def get_verbosity() -> int:
    """The lowest level that is logged, such as `logging.WARN`."""
    return get_logger().getEffectiveLevel()


def set_verbosity(v: int | str) -> None:
    """Sets the lowest level that is logged. `logging.INFO` shows the progress of training."""
    get_logger().setLevel(v)


def log(level: int, msg: object, *args: Any, **kwargs: Any) -> None:
    """Logs `msg % args` at `level`."""
    get_logger().log(level, msg, *args, **{"stacklevel": 2, **kwargs})


def _at(level: int) -> Callable[..., None]:
    def write(msg: object, *args: Any, **kwargs: Any) -> None:
        log(level, msg, *args, **{"stacklevel": 3, **kwargs})

    write.__doc__ = f"Logs `msg % args` at the level {logging.getLevelName(level)}."
    return write


debug, info, warning, error, fatal = map(
    _at, (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.FATAL)
)


def TaskLevelStatusMessage(msg: object) -> None:
    """Logs `msg` as an error."""
    error(msg, stacklevel=4)


def flush() -> None:
    """Writes out what the logger's handlers hold."""
    for handler in get_logger().handlers:
        handler.flush()


def _earlier_calls() -> int:
    """How often the line that called the caller has done so before."""
    frame = sys._getframe(2)
    line = frame.f_code.co_filename, frame.f_lineno
    _calls[line] += 1
    return _calls[line] - 1


def log_if(level: int, msg: object, condition: object, *args: Any) -> None:
    """Logs `msg % args` at `level` if `condition` is true."""
    if condition:
        log(level, msg, *args, stacklevel=3)


def log_every_n(level: int, msg: object, n: int, *args: Any) -> None:
    """Logs on the first call from a line of the program, and on every `n`th after it."""
    if _earlier_calls() % n == 0:
        log(level, msg, *args, stacklevel=3)


def log_first_n(level: int, msg: object, n: int, *args: Any) -> None:
    """Logs on the first `n` calls from a line of the program."""
    if _earlier_calls() < n:
        log(level, msg, *args, stacklevel=3)
