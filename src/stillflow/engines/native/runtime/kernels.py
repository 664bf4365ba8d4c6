"""The process's kernels. Equal ones are written and compiled once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.arrays.fallback import Untraceable
from stillflow.engines.native.codegen.launch import kernel_source
from stillflow.jit.compiler import Kernel
from stillflow.jit.target import Target

# Loaded code is never freed, so there is an end to it.
_MOST_KERNELS = 20_000
_kernels: dict[Any, Kernel] = {}


def kernel_for(target: Target, write: Callable[..., None], template: Any) -> Kernel:
    kernel = _kernels.get(key := (target, write, template))
    if kernel is None:
        if len(_kernels) >= _MOST_KERNELS:
            raise Untraceable(f"{_MOST_KERNELS} kernels are compiled already")
        kernel = _kernels.setdefault(key, Kernel(kernel_source(write, template)))
    return kernel
