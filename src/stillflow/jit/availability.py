"""Whether this process can generate code, and the system lets it run that."""

from __future__ import annotations

import ctypes
import mmap
import sys
from functools import cache
from importlib.util import find_spec

_COMMIT_AND_RESERVE, _PAGE_EXECUTE_READ = 0x3000, 0x20


@cache
def can_compile() -> bool:
    """llvmlite is not installed on the few platforms that it has no wheel for."""
    return find_spec("llvmlite") is not None and _can_execute_memory()


def _can_execute_memory() -> bool:
    """Asks for an executable page as LLVM's loader will, since that goes on after a refusal and then crashes."""
    size = ctypes.c_size_t(mmap.PAGESIZE)
    if sys.platform == "win32":
        return bool(ctypes.WinDLL("kernel32").VirtualAlloc(None, size, _COMMIT_AND_RESERVE, _PAGE_EXECUTE_READ))
    with mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE) as page:
        address = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(page)))
        return ctypes.CDLL(None).mprotect(address, size, mmap.PROT_READ | mmap.PROT_EXEC) == 0
