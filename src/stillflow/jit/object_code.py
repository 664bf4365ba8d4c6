"""LLVM's part: from the text of modules to machine code."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import llvmlite.binding as llvm
from llvmlite.binding import ffi

from stillflow.jit.target import Target

# Each is a switch of LLVM's, its value while we compile, and its default.
OPTIONS = (
    # The scheduler hoists a tile's loads until its sums spill. The processor reorders instructions by itself anyway.
    ("enable-misched", "false", "true"),
    # Strength reduction takes a third of the time, and the loops that matter already step their offsets.
    ("disable-lsr", "true", "false"),
)


@cache
def _initialize() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


def target_machine(target: Target) -> Any:
    _initialize()
    return llvm.Target.from_triple(target.triple).create_target_machine(target.cpu, target.features, opt=1, jit=True)


@contextmanager
def _our_options() -> Iterator[None]:
    """They belong to the process, in which Numba may use LLVM too."""
    for name, value, _ in OPTIONS:
        llvm.set_option("", f"-{name}={value}")
    try:
        yield
    finally:
        for name, _, default in OPTIONS:
            llvm.set_option("", f"-{name}={default}")


def _emitted(machine: Any, module: Any) -> bytes:
    """As `machine.emit_object`, but outside llvmlite's one lock: LLVM needs none between contexts and machines."""
    locked = ffi.lib.LLVMPY_TargetMachineEmitToMemory
    with ffi.OutputString() as error:
        buffer = getattr(locked, "_cfn", locked)(machine, module, 1, error)
        if not buffer:
            raise RuntimeError(str(error))
    code = ctypes.string_at(ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer))
    ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)
    return code


def _object_code(target: Target, optimizes: bool, text: str) -> bytes:
    with (
        target_machine(target) as machine,
        llvm.create_context() as context,
        llvm.parse_assembly(text, context) as module,
    ):
        module.triple, module.data_layout = target.triple, str(machine.target_data)
        module.verify()
        options = llvm.create_pipeline_tuning_options(speed_level=2 if optimizes else 1)
        # Unrolling doubles the time, and gains little.
        options.loop_unrolling = False
        with (
            llvm.create_pass_builder(machine, options) as builder,
            builder.getModulePassManager() if optimizes else llvm.create_new_module_pass_manager() as passes,
        ):
            if not optimizes:
                passes.add_sroa_pass()
                passes.add_simplify_cfg_pass()
            passes.run(module, builder)
        return _emitted(machine, module)


def object_codes(texts: Sequence[str], target: Target, optimizes: bool = False) -> list[bytes]:
    """Each on a thread of its own."""
    if not texts:
        return []
    with _our_options(), ThreadPoolExecutor(len(texts)) as threads:
        return list(threads.map(partial(_object_code, target, optimizes), texts))
