"""A function as marshalled bytecode, its defaults and its closure."""

from __future__ import annotations

import base64
import binascii
import marshal
import types
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import MAGIC_NUMBER
from typing import Any

from stillflow.api.keras.bytecode.translation import translate

# Follows the bytecode, where `marshal` does not look. Another Python's bytecode would crash this one.
_STAMP = b"python" + MAGIC_NUMBER


def func_dump(func: types.FunctionType) -> tuple[str, tuple[Any, ...] | None, tuple[Any, ...] | None]:
    """The function's code as text, its default arguments, and the values in its closure."""
    closure = func.__closure__ and tuple(cell.cell_contents for cell in func.__closure__)
    return base64.encodebytes(marshal.dumps(func.__code__) + _STAMP).decode(), func.__defaults__, closure


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except (binascii.Error, ValueError):
        # Keras before 2.1 wrote each byte as a character.
        return text.encode("raw_unicode_escape")


def func_load(
    code: Any,
    defaults: Sequence[Any] | None = None,
    closure: Sequence[Any] | None = None,
    globs: dict[str, Any] | None = None,
) -> Callable[..., Any]:
    """Undoes `func_dump`. Calling the result runs the stored code, with `globs` as its globals."""
    if isinstance(code, list | tuple):
        code, defaults, closure = code
    data = _decoded(code)
    if data.endswith(_STAMP):
        compiled = marshal.loads(data)
        names = compiled.co_freevars
    else:
        try:
            compiled, names = translate(data)
        except ValueError as error:
            raise NotImplementedError(f"it is the bytecode of another version of Python, and {error}.") from error
    values = dict(zip(names, closure or (), strict=True))
    cells = (values[name] for name in compiled.co_freevars)
    closed = tuple(each if isinstance(each, types.CellType) else types.CellType(each) for each in cells)
    globs = globs or {}
    if b"__stillflow__" in data:
        # The function is from code that `stillflow run` rewrote.
        globs.setdefault("__stillflow__", import_module("stillflow.compat.removed.runtime"))
    return types.FunctionType(compiled, globs, None, tuple(defaults) if defaults else None, closed)
