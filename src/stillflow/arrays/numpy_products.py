"""Matrix products in NumPy. BLAS runs on one thread, and a large product is cut into pieces for threads that sleep.

The pieces follow from the shapes and the number of threads alone, so the bits do not depend on the machine's load.
"""

from __future__ import annotations

import math
from functools import partial
from itertools import pairwise

import numpy as np

from stillflow.arrays import blas_threads

# Sizes are in multiply-adds. Up to these, OpenBLAS keeps to one thread by itself.
_TINY, _TINY_IN_FLOAT32 = 1 << 12, 1 << 17
# A smaller piece is over before a thread has woken.
_SMALLEST_PIECE = 1 << 23
# Python notices Ctrl-C only between calls to NumPy.
_LARGEST_PIECE = 10**10
# An element that is used only once still has to come from memory.
_PER_ELEMENT = 8
_WITHOUT_BLAS = 50
# Cuts fall between BLAS's register tiles, and between cache lines.
_TILE = 16
_FLOAT32 = np.dtype(np.float32)


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b` for matrices, or stacks of them, of one type."""
    size, tiny = a.size * b.shape[-1], _TINY_IN_FLOAT32 if a.dtype is _FLOAT32 else _TINY
    if size <= tiny and b.size <= tiny:
        return np.matmul(a, b)
    size = max(size, b.size * a.shape[-2])
    cost = size + _PER_ELEMENT * (a.size + b.size) if a.dtype.char in "fdFD" else size * _WITHOUT_BLAS
    if cost < 2 * _SMALLEST_PIECE:
        return blas_threads.limited(1, np.matmul, a, b)
    return blas_threads.limited(1, _in_pieces, a, b, cost)


def _in_pieces(a: np.ndarray, b: np.ndarray, cost: int) -> np.ndarray:
    from stillflow.arrays.sleeping_workers import share

    threads = min(blas_threads.allowed(), cost // _SMALLEST_PIECE)
    count = threads * -(-cost // (threads * _LARGEST_PIECE))
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    if count == 1 or depth != b.shape[-2]:
        return np.matmul(a, b)
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) if a.ndim + b.ndim > 4 else ()
    result = np.empty((*batch, rows, columns), np.result_type(a, b))
    terms = None
    if max(batch, default=0) >= count:
        a, b = np.broadcast_to(a, batch + a.shape[-2:]), np.broadcast_to(b, batch + b.shape[-2:])
        axis = batch.index(max(batch))
        keys = [(*[slice(None)] * axis, some) for some in _cuts(batch[axis], count)]
        pieces = [(a[key], b[key], result[key]) for key in keys]
    elif depth >= 4 * count * max(rows, columns) * math.prod(batch):
        # As in a weight's gradient. Any other cut would have each thread read all of one long operand.
        cuts = _cuts(depth, count)
        terms = np.empty((len(cuts), *result.shape), result.dtype)
        pieces = [(a[..., some], b[..., some, :], term) for some, term in zip(cuts, terms)]
    elif rows >= columns:
        pieces = [(a[..., some, :], b, result[..., some, :]) for some in _cuts(rows, count)]
    else:
        pieces = [(a, b[..., some], result[..., some]) for some in _cuts(columns, count)]
    share([partial(_multiply, *piece) for piece in pieces], threads)
    return result if terms is None else np.add.reduce(terms, 0, result.dtype, out=result)


def _cuts(extent: int, count: int) -> list[slice]:
    unit = _TILE if extent >= 4 * _TILE * count else 1
    borders = [extent * index // count // unit * unit for index in range(count)]
    return [slice(start, stop) for start, stop in pairwise([*borders, extent]) if start < stop]


def _multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    # NumPy's error state belongs to a thread, and so does the limit of a BLAS that is built on OpenMP.
    with np.errstate(all="ignore"):
        blas_threads.limited(1, np.matmul, a, b, out)
