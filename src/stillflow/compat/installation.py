"""Makes `import tensorflow` give Stillflow, in this process and in those that multiprocessing spawns."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from stillflow.api.distributed.finder import HorovodFinder
from stillflow.compat.namespaces import Finder, Namespace, is_installed


class _Repeated:
    """Calls a function in the process that unpickles it."""

    def __init__(self, function: Callable[..., None], arguments: tuple[Any, ...]) -> None:
        self.function, self.arguments = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


def repeat_in_spawned_children(function: Callable[..., None], arguments: Callable[[], tuple[Any, ...]] = tuple) -> None:
    """Has each spawned child call `function(*arguments())`, as it unpickles its preparation data before the script."""
    from multiprocessing import spawn

    original = spawn.get_preparation_data

    def preparation_data(name: str) -> dict[str, Any]:
        # A fork server gets none of this, so it must leave all importing to its children.
        if server := sys.modules.get("multiprocessing.forkserver"):
            server.set_forkserver_preload([])
        return original(name) | {function.__name__: _Repeated(function, arguments())}

    spawn.get_preparation_data = preparation_data


def install() -> None:
    """Makes `tensorflow` and its submodules resolve to Stillflow. Call it before anything imports TensorFlow."""
    if is_installed():
        return
    if not isinstance(sys.modules.get("tensorflow"), Namespace | None):
        raise RuntimeError("TensorFlow is already imported. Restart Python and call stillflow.install() first.")
    sys.meta_path.insert(0, Finder("tensorflow"))
    sys.meta_path.insert(1, HorovodFinder())
    repeat_in_spawned_children(install)
