# Written by `python tools/write_stubs.py`.
from logging import DEBUG as DEBUG, ERROR as ERROR, FATAL as FATAL, INFO as INFO, WARN as WARN
from stillflow.api.platform import logs as _api_platform_logs
from stillflow.api.platform.logs import (TaskLevelStatusMessage as TaskLevelStatusMessage, flush as flush,
    get_verbosity as get_verbosity, log_every_n as log_every_n, log_first_n as log_first_n, log_if as log_if,
    log as log, set_verbosity as set_verbosity)
from typing import Any
def debug(msg: object, *args: Any, **kwargs: Any) -> None:
    """Logs `msg % args` at the level DEBUG."""
def error(msg: object, *args: Any, **kwargs: Any) -> None:
    """Logs `msg % args` at the level ERROR."""
def fatal(msg: object, *args: Any, **kwargs: Any) -> None:
    """Logs `msg % args` at the level CRITICAL."""
def info(msg: object, *args: Any, **kwargs: Any) -> None:
    """Logs `msg % args` at the level INFO."""
vlog = _api_platform_logs.log
def warn(msg: object, *args: Any, **kwargs: Any) -> None:
    """Logs `msg % args` at the level WARNING."""
warning = warn
