"""From LLVM source to callable addresses. Equal kernels compile once."""

from __future__ import annotations

import ctypes
import hashlib
import os
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from stillflow.engines.native.codegen.launch import KERNEL_NAME, kernel_source
from stillflow.engines.native.runtime import object_cache
from stillflow.engines.native.target import Target
from stillflow.engines.untraceable import Untraceable

# Loaded code is never freed, so there is an end to it.
_MOST_KERNELS = 20_000


@cache
def _machine(target: Target) -> Any:
    llvm.initialize_all_targets()
    # The scheduler hoists a tile's loads until its sums spill. The processor reorders instructions by itself anyway.
    llvm.set_option("", "-enable-misched=false")
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(target.cpu, target.features, opt=2, jit=True)


def object_code(source: str, target: Target) -> bytes:
    machine, module = _machine(target), llvm.parse_assembly(source)
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    module.verify()
    # The source is already vectorised and tiled, so only cheap cleaning is worth its time.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1)))
    return machine.emit_object(module)


class Compiler:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._kernels: dict[Any, int] = {}
        self._loaded: set[str] = set()
        self._lock = threading.RLock()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(target))
        # Worker threads run this code until the process is gone, so it must outlive the interpreter.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._engine))
        self._engine.close = lambda: None
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._lock.acquire, after_in_parent=self._lock.release, after_in_child=self._lock.release
            )

    def functions(self, source: str, *names: str) -> list[int]:
        """The addresses of the named functions of a module."""
        key = hashlib.sha256(repr((source, self.target, llvmlite.__version__)).encode()).hexdigest()[:40]
        with self._lock:
            if key not in self._loaded:
                code = object_cache.load(key)
                if code is None:
                    for name in names:
                        source = source.replace(f"@{name}(", f"@{name}_{key}(")
                    code = object_code(source, self.target)
                    object_cache.store(key, code)
                self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
                self._engine.finalize_object()
                self._loaded.add(key)
            return [self._engine.get_function_address(f"{name}_{key}") for name in names]

    def has(self, write: Callable[..., None], template: Any) -> bool:
        return (write, template) in self._kernels

    def kernel(self, write: Callable[..., None], template: Any) -> int:
        address = self._kernels.get((write, template))
        if address is None:
            if len(self._kernels) >= _MOST_KERNELS:
                raise Untraceable(f"{_MOST_KERNELS} kernels are compiled already")
            address = self._kernels[write, template] = self.functions(kernel_source(write, template), KERNEL_NAME)[0]
        return address


compiler_for = cache(Compiler)
