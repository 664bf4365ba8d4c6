"""What rewritten code calls. Each function leaves alone whatever works today."""

from __future__ import annotations

import builtins
import sys
from functools import partial
from typing import Any

import numpy as np

from stillflow.compat.removed import promotion as promotion
from stillflow.compat.removed import table
from stillflow.compat.removed.table import Row

REFUSALS = (ValueError, TypeError)

# By the id of today's object, which is kept alive beside its row.
_changes: dict[int, tuple[Any, Row]] = {}
_changed: dict[int, Any] = {}


def note_change(current: Any, row: Row) -> None:
    """Makes `changed` answer for an object."""
    _changes[id(current)] = current, row


def changed(current: Any) -> Any:
    """The old form of a function, or whatever else the program has under its name."""
    key = id(current)
    if key not in _changed and key in _changes:
        _changed[key] = _changes[key][1].load()(current)
    return _changed.get(key, current)


def method(owner: Any, name: str) -> Any:
    """`owner.name`, also if the method is one of the table's."""
    try:
        return getattr(owner, name)
    except AttributeError:
        for row in table.rows():
            kind, _, leaf = row.name.partition(".")
            is_listed = row.action == "method" and leaf == name
            if is_listed and isinstance(owner, getattr(sys.modules.get(row.module), kind, ())):
                return partial(row.load(), owner)
        raise


def number(value: Any) -> Any:
    """Until NumPy 2.4, an array of one element was a number whatever its rank."""
    if isinstance(value, np.ndarray) and value.size == 1 and value.ndim:
        return np.asarray(value).reshape(())
    return value


def numbers(template: Any, values: Any) -> Any:
    """The right side of `template % values`, with such arrays as numbers where the template wants numbers."""
    row = values if type(values) is tuple else (values,)
    if not isinstance(template, str) or not any(isinstance(each, np.ndarray) for each in row):
        return values
    import re

    fields = [each for each in re.findall(r"%[-+ #0-9.]*[hlL]?(.)", template) if each != "%"]
    if len(fields) != len(row):
        return values
    return tuple(number(value) if field in "diueEfFgG" else value for field, value in zip(fields, row))


def formatted(template: Any, values: Any) -> Any:
    """`template % values`."""
    try:
        return template % values
    except TypeError:
        return template % numbers(template, values)


def stored(array: Any, index: Any, value: Any) -> bool:
    """Tries `array[index] = value` again, with an array of one element as a number."""
    single = number(value)
    if single is value or not isinstance(array, np.ndarray):
        return False
    array[index] = single
    return True


def truth(value: Any) -> Any:
    """An empty array was false."""
    return False if type(value) is np.ndarray and not value.size else value


def equals_empty_list(value: Any, wanted: bool) -> Any:
    """`value == []`, or `!=` if not `wanted`. An array whose shape did not fit was simply different."""
    try:
        return truth(value == [] if wanted else value != [])
    except ValueError:
        if not isinstance(value, np.ndarray):
            raise
        return not wanted


def index(key: Any) -> Any:
    """A list that holds slices meant what the tuple does."""
    is_old = type(key) is list and any(each is None or each is ... or type(each) is slice for each in key)
    return tuple(key) if is_old else key


def import_all(module: str, names: dict[str, Any], before: dict[str, Any]) -> None:
    """Completes `from module import *`, which has just changed `before` into `names`."""
    for row in table.by_module().get(module, ()):
        if row.action == "add" and row.name.isidentifier() and not hasattr(builtins, row.name) and ":" in row.source:
            names[row.name] = getattr(sys.modules[module], row.name)
    # NumPy 2 began to export these, which hide Python's own.
    for name in ("abs", "bool", "max", "min", "pow", "round") if module == "numpy" else ():
        if name in before:
            names[name] = before[name]
        else:
            names.pop(name, None)
