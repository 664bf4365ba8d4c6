"""The processor that code is generated for."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

# What one core can keep near it while other data streams by: half of the smallest second-level cache in use.
CACHE_BYTES = 256 * 1024
CACHE_LINE = 64
# Less work than this is done sooner by one thread than shared.
CYCLES_WORTH_SHARING = 3000


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str
    vector_bytes: int
    registers: int

    @property
    def converts_float16(self) -> bool:
        return "+f16c" in self.features or self.triple.startswith(("aarch64", "arm64"))

    @property
    def has_masks(self) -> bool:
        return self.vector_bytes == 64


@cache
def host() -> Target:
    import llvmlite.binding as llvm

    triple, features = llvm.get_process_triple(), llvm.get_host_cpu_features()
    if features.get("avx512f") and features.get("avx512vl"):
        vectors = 64, 32
    elif features.get("avx"):
        vectors = 32, 16
    else:
        vectors = 16, 16 if triple.startswith("x86") else 32
    return Target(triple, llvm.get_host_cpu_name(), features.flatten(), *vectors)
