"""Tells from a statement's form whether the code in it is sure to run, and whether the program can do without it."""

from __future__ import annotations

import ast

# A test that mentions one of these asks what the machine has.
_ENVIRONMENT_TESTS = {
    *("hasattr", "getattr", "dir", "find_spec", "TYPE_CHECKING", "platform", "PY2", "PY3"),
    *("__version__", "VERSION", "version_info", "version", "hexversion", "LooseVersion", "StrictVersion"),
}
_LOOKUP_ERRORS = {
    *("BaseException", "Exception", "ImportError", "ModuleNotFoundError"),
    *("AttributeError", "NameError", "TypeError", "NotImplementedError"),
}


def last_word(node: ast.AST) -> str:
    """`b` for both `b` and `a.b`."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def tests_environment(test: ast.expr) -> bool:
    """Whether a condition chooses by version, by platform or by what exists."""
    return any(
        last_word(each) in _ENVIRONMENT_TESTS or (isinstance(each, ast.Constant) and each.value in ("nt", "posix"))
        for each in ast.walk(test)
    )


def tests_for_script(test: ast.expr) -> bool:
    """Whether a condition is `__name__ == "__main__"`."""
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
    return False


def _gives_up(handler: ast.ExceptHandler) -> bool:
    match handler.body[-1]:
        case ast.Raise():
            return True
        case ast.Expr(ast.Call(function)):
            return last_word(function) == "exit"
    return False


def recovers(statement: ast.Try | ast.TryStar) -> bool:
    """Whether the program goes on if a name in the `try` is absent."""
    return any(
        not _gives_up(handler)
        and (handler.type is None or any(last_word(each) in _LOOKUP_ERRORS for each in ast.walk(handler.type)))
        for handler in statement.handlers
    )


def may_return(statement: ast.If | ast.Try | ast.TryStar) -> bool:
    """Whether the statements after this one may be skipped."""
    inner = [*statement.body, *statement.orelse]
    while inner:
        each = inner.pop()
        if isinstance(each, ast.Return | ast.Continue):
            return True
        if isinstance(each, ast.If):
            inner += each.body + each.orelse
        elif isinstance(each, ast.With):
            inner += each.body
    return False
