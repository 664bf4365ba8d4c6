"""Keyword arguments that have been renamed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def _renaming(function: Function, old: str, new: str) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **{new if name == old else name: value for name, value in kwargs.items()})

    return call


def taking_normed(function: Function) -> Function:
    """`density` was `normed`."""
    return _renaming(function, "normed", "density")


def taking_n_iter(function: Function) -> Function:
    """`max_iter` was `n_iter`."""
    return _renaming(function, "n_iter", "max_iter")


def taking_sparse(function: Function) -> Function:
    """`sparse_output` was `sparse`."""
    return _renaming(function, "sparse", "sparse_output")


def taking_reading_options(function: Function) -> Function:
    """It took `delim_whitespace`, `error_bad_lines` and `squeeze`."""

    def read(
        *args: Any, delim_whitespace: bool = False, error_bad_lines: bool = True, squeeze: bool = False, **kwargs: Any
    ) -> Any:
        if delim_whitespace:
            kwargs["sep"] = r"\s+"
        if not error_bad_lines:
            kwargs["on_bad_lines"] = "warn"
        table = function(*args, **kwargs)
        return table.squeeze("columns") if squeeze else table

    return read
