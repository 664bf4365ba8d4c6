"""What Matplotlib has removed, and programs still draw with."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any

import numpy as np


def _axes_of(figure: Any, options: dict[str, Any]) -> Any:
    is_there = figure.axes and figure.gca().name == options.get("projection", figure.gca().name)
    return figure.gca() if is_there else figure.add_subplot(**options)


def take_axes_options(module: ModuleType) -> None:
    """`Figure.gca(projection="3d")` makes such axes."""
    usual = module.FigureBase.gca
    module.FigureBase.gca = wraps(usual)(lambda self, **options: _axes_of(self, options) if options else usual(self))


def taking_axes_options(gca: Callable[[], Any]) -> Callable[..., Any]:
    """It took options for new axes, such as `projection`."""
    from matplotlib import pyplot

    return lambda **options: pyplot.gcf().gca(**options)


def name_seaborn_styles(module: ModuleType) -> None:
    """The styles `seaborn`, `seaborn-whitegrid` and so on are there."""
    module.library.update({name.replace("-v0_8", ""): style for name, style in module.library.items()})


def tostring_rgb(canvas: Any) -> bytes:
    """The pixels that were drawn."""
    return np.asarray(canvas.buffer_rgba())[..., :3].tobytes()


def set_window_title(canvas: Any, title: str) -> None:
    """Names the figure's window, if it has one."""
    if canvas.manager is not None:
        canvas.manager.set_window_title(title)
