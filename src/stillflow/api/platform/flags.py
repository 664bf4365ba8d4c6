"""tf.flags and tf.app: absl's, with flags that parse themselves on first use."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from absl import app, flags

# Flags belong to the module that calls a DEFINE function, not to this one.
flags.disclaim_key_flags()
# Programs older than absl's logging define a flag of this name themselves.
flags.FLAGS["log_dir"].allow_override = True

_NEW_KEYWORDS = {"flag_name": "name", "default_value": "default", "docstring": "help"}


def _with_old_keywords(define: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(define)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return define(*args, **{_NEW_KEYWORDS.get(key, key): value for key, value in kwargs.items()})

    return wrapper


DEFINE_string = _with_old_keywords(flags.DEFINE_string)
DEFINE_boolean = _with_old_keywords(flags.DEFINE_boolean)
DEFINE_float = _with_old_keywords(flags.DEFINE_float)
DEFINE_integer = _with_old_keywords(flags.DEFINE_integer)


class _SelfParsingFlags(flags.FlagValues):
    """A second face of absl's global flags: the two share all their state."""

    def __init__(self) -> None:
        object.__setattr__(self, "__dict__", flags.FLAGS.__dict__)

    def __getattr__(self, name: str) -> Any:
        # Tools probe objects for special attributes, which must not consume the command line.
        if not self.is_parsed() and not name.startswith("_"):
            self(sys.argv)
        return super().__getattr__(name)


FLAGS = _SelfParsingFlags()


def run(main: Callable[[list[str]], Any] | None = None, argv: list[str] | None = None) -> None:
    """Parses the known flags, and exits with what `main` returns for the remaining arguments."""
    app.run(main or sys.modules["__main__"].main, argv, flags_parser=lambda words: FLAGS(words, known_only=True))
