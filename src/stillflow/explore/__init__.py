"""Questions about graphs. Each takes tensors, operations, variables or names."""

import importlib
from typing import Any

# Loaded on first use, so that a question costs only its own imports.
_HOMES = {
    **dict.fromkeys(("downstream", "find", "path", "required_feeds", "upstream", "variables_of"), "walking"),
    "why_no_gradient": "gradient_paths",
    "view": "viewing",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"stillflow.explore has no {name!r}; it has {', '.join(__all__)}.")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
