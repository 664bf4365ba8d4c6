"""From LLVM source to callable addresses. Kernels that are loaded together compile on all cores at once."""

from __future__ import annotations

import ctypes
import hashlib
import os
import re
import threading
from collections.abc import Iterable

import llvmlite
import llvmlite.binding as llvm

from stillflow.core import forks
from stillflow.jit import object_cache
from stillflow.jit.llvm import Source
from stillflow.jit.object_code import OPTIONS, object_codes, target_machine
from stillflow.jit.target import Target

# Each module has a fixed cost, of about this many characters of source.
_SHORTEST_MODULE = 10_000
_CALLED = re.compile(r"@(\w+)\(")


class Kernel:
    """One function. Its address is known once it is loaded."""

    __slots__ = ("address", "source")

    def __init__(self, source: Source) -> None:
        self.source, self.address = source, 0


def _dealt(kernels: list[Kernel], threads: int) -> list[list[Kernel]]:
    """In about equal shares."""
    count = min(threads, len(kernels), sum(len(each.source.body) for each in kernels) // _SHORTEST_MODULE + 1)
    shares, lengths = [list[Kernel]() for _ in range(count)], [0] * count
    for kernel in sorted(kernels, key=lambda each: -len(each.source.body)):
        shortest = lengths.index(min(lengths))
        shares[shortest].append(kernel)
        lengths[shortest] += len(kernel.source.body)
    return shares


def module_text(sources: list[Source], name: str) -> str:
    """Its functions are called NAME_0, NAME_1 and so on."""
    declarations = {line: None for each in sources for line in each.declarations}
    return "\n".join([*(each.named(f"{name}_{number}") for number, each in enumerate(sources)), *declarations])


def _bind_to_pythons_libm(kernels: list[Kernel]) -> None:
    """On Windows LLVM would take a function from whichever C runtime it finds first, such as the old msvcrt."""
    runtime = ctypes.CDLL("ucrtbase")
    for name in {name for each in kernels for name in _CALLED.findall("".join(each.source.declarations))}:
        if function := getattr(runtime, name, None):
            llvm.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)


class Compiler:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.lock = threading.RLock()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine(target))
        # Worker threads run this code until the process is gone, so it must outlive the interpreter.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._engine))
        self._engine.close = lambda: None
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self.lock.acquire, after_in_parent=self.lock.release, after_in_child=self.lock.release
            )
            # A run that is compiling must end before a fork takes this lock, or each would wait for the other.
            forks.go_first()

    def _key(self, kernels: list[Kernel], place: int) -> str:
        made_from = [each.source for each in kernels], place, self.target, OPTIONS, llvmlite.__version__
        return hashlib.sha256(repr(made_from).encode()).hexdigest()[:40]

    def load(self, kernels: Iterable[Kernel], threads: int, optimizes: bool = False) -> None:
        """Source that is not vectorised and tiled already needs LLVM to optimize it."""
        with self.lock:
            new = [each for each in dict.fromkeys(kernels) if not each.address]
            if os.name == "nt":
                _bind_to_pythons_libm(new)
            shares = {self._key(share, place): share for place, share in enumerate(_dealt(new, threads))}
            codes = {key: object_cache.load(key) for key in shares}
            missing = [key for key, code in codes.items() if code is None]
            texts = [module_text([each.source for each in shares[key]], f"k{key}") for key in missing]
            for key, code in zip(missing, object_codes(texts, self.target, optimizes)):
                object_cache.store(key, code)
                codes[key] = code
            for key, share in shares.items():
                if not self._engine.get_function_address(f"k{key}_0"):
                    self._engine.add_object_file(llvm.ObjectFileRef.from_data(codes[key]))
                    self._engine.finalize_object()
                for number, kernel in enumerate(share):
                    kernel.address = self._engine.get_function_address(f"k{key}_{number}")
                    kernel.source = kernel.source._replace(body="")


_compilers: dict[Target, Compiler] = {}


def compiler_for(target: Target) -> Compiler:
    """One for all threads, since its lock guards the kernels that they share."""
    return _compilers.get(target) or _compilers.setdefault(target, Compiler(target))
