"""Checkpoints hold a tensor whole or as slices. This is what both formats share."""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Iterable
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np

from stillflow.core import dtypes, errors
from stillflow.core.attrs import to_bytes, to_text
from stillflow.core.dtypes import DType
from stillflow.core.origin import printable
from stillflow.core.suggestions import near_names
from stillflow.formats import protos
from stillflow.formats.tensor_proto import static_shape

# A start and a length in each dimension.
Slice: TypeAlias = tuple[tuple[int, int], ...]
WHOLE = (0, -1)


class Spec(NamedTuple):
    """A slice, and the shape of the tensor that it is part of."""

    shape: tuple[int, ...]
    part: Slice


class Item(NamedTuple):
    """One tensor, or one slice of it, to be saved."""

    name: str
    value: np.ndarray
    dtype: DType
    spec: Spec | None = None


class Stored(NamedTuple):
    """What a checkpoint lists for a tensor."""

    dtype: DType
    shape: tuple[int, ...]
    parts: list[Slice]


def whole(rank: int) -> Slice:
    return (WHOLE,) * rank


def ranges(part: Slice, shape: tuple[int, ...]) -> list[range]:
    found = [range(extent) if cut == WHOLE else range(cut[0], sum(cut)) for cut, extent in zip(part, shape)]
    if len(part) != len(shape) or any(not 0 <= r.start <= r.stop <= extent for r, extent in zip(found, shape)):
        raise ValueError(f"the slice {list(part)} does not fit the shape {list(shape)}")
    return found


def part_shape(part: Slice, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(len, ranges(part, shape)))


def parse_spec(text: str | bytes) -> Spec | None:
    """Reads "4 5 0,2:-": rows 0 and 1, and all columns, of a 4 by 5 tensor. An empty text means the whole."""
    if not text:
        return None
    try:
        *extents, cuts = to_text(text).split()
        pairs = (WHOLE if cut == "-" else map(int, cut.split(",")) for cut in cuts.split(":"))
        spec = Spec(tuple(map(int, extents)), tuple((start, length) for start, length in pairs))
        ranges(spec.part, spec.shape)
    except ValueError as error:
        raise errors.invalid(f"{to_text(text)!r} is not a shape and a slice such as '4 5 0,2:-': {error}.") from None
    return spec


def slice_from_proto(proto: Any) -> Slice:
    return tuple((cut.start, cut.length) if cut.HasField("length") else WHOLE for cut in proto.extent)


def write_slice(proto: Any, part: Slice) -> None:
    proto.SetInParent()
    for cut in part:
        proto.extent.add(**({} if cut == WHOLE else {"start": cut[0], "length": cut[1]}))


def _ordered_unsigned(number: int) -> bytes:
    size = (number.bit_length() + 7) // 8
    return bytes([size]) + number.to_bytes(size, "big")


def _ordered_signed(number: int) -> bytes:
    size = max(number, ~number).bit_length() // 7 + 1
    return (number % 256**size ^ (2**size - 1) << 7 * size).to_bytes(size, "big")


def slice_key(name: str, part: Slice) -> bytes:
    """The table key of a slice: zero, the name, the rank and the cuts, in a code that sorts as they do."""
    escaped = b"\0\xff".join(piece.replace(b"\xff", b"\xff\0") for piece in to_bytes(name).split(b"\0"))
    cuts = b"".join(_ordered_signed(number) for cut in part for number in cut)
    return b"\0" + escaped + b"\0\1" + _ordered_unsigned(len(part)) + cuts


def type_name(number: int) -> str:
    return protos.DataType.Name(number) if number in protos.DataType.values() else f"DT_TYPE_{number}"


def stored_from_protos(dtype: int, shape: Any, parts: Iterable[Any]) -> Stored:
    """Checks what a file lists for one tensor. No slices means that it is whole."""
    try:
        kind = dtypes.as_dtype(dtype).base_dtype
    except TypeError:
        kind = dtypes.later_type(type_name(dtype).removeprefix("DT_").lower(), dtype)
    extents = static_shape(shape)
    cuts = [slice_from_proto(part) for part in parts] or [whole(len(extents))]
    for part in cuts:
        ranges(part, extents)
    return Stored(kind, extents, cuts)


def _close_all(files: Iterable[BinaryIO]) -> None:
    for file in files:
        file.close()


class Checkpoint:
    """An open checkpoint. It keeps its files open, so it reads the same data after the checkpoint is replaced."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.tensors: dict[str, Stored] = {}
        self._files: list[BinaryIO] = []
        self._reading = threading.Lock()
        self.close = weakref.finalize(self, _close_all, self._files)

    def __enter__(self) -> Checkpoint:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read_part(self, name: str, part: Slice) -> np.ndarray:
        raise NotImplementedError

    def describe(self, name: str) -> Stored:
        if name not in self.tensors:
            raise errors.NotFoundError.of(f"Key {name} not found in checkpoint {self.path}. {self.near(name)}")
        return self.tensors[name]

    def near(self, name: str) -> str:
        """A sentence that offers the keys most like `name`, those in other scopes first."""
        import difflib

        keys = near_names(name, self.tensors) or difflib.get_close_matches(name, self.tensors, cutoff=0)
        return printable(f"The nearest keys are: {', '.join(keys)}.") if keys else "It holds no tensors."

    def check(self, name: str, dtype: DType, spec: Spec | None) -> tuple[int, ...]:
        """Makes sure that the tensor is there as expected, and gives the shape that reading it will have."""
        stored = self.describe(name)
        # An iterator's position is a variant in the graph, and a string here.
        if stored.dtype is not (dtypes.string if dtype is dtypes.variant else dtype):
            raise errors.invalid(
                f"{name} is {stored.dtype.name} in the checkpoint {self.path}, but {dtype.name} in the graph."
            )
        if spec and spec.shape != stored.shape:
            raise errors.invalid(
                f"{name} has the shape {list(stored.shape)} in the checkpoint {self.path}, "
                f"but {list(spec.shape)} in the graph."
            )
        return part_shape(spec.part, spec.shape) if spec else stored.shape

    def read(self, name: str, part: Slice | None = None) -> np.ndarray:
        """A new array with the tensor or a slice of it, however the checkpoint has it cut."""
        stored = self.describe(name)
        if not stored.dtype.is_numpy_compatible:
            raise errors.UnimplementedError.of(f"{name} in {self.path} is a {stored.dtype.name}, which cannot be read.")
        wanted = ranges(part or whole(len(stored.shape)), stored.shape)
        shape = tuple(map(len, wanted))
        overlaps = []
        with self._reading:
            for held in stored.parts:
                covered = ranges(held, stored.shape)
                if covered == wanted:
                    return self._read_part(name, held)
                both = [range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(wanted, covered)]
                if all(both):
                    overlaps.append((held, covered, both))
            if sum(math.prod(map(len, both)) for *_, both in overlaps) != math.prod(shape):
                raise errors.NotFoundError.of(f"The checkpoint {self.path} lacks some slices of {name}.")
            result = np.empty(shape, stored.dtype.numpy)
            for held, covered, both in overlaps:
                result[_within(both, wanted)] = self._read_part(name, held)[_within(both, covered)]
        return result


def _within(inner: list[range], outer: list[range]) -> tuple[slice, ...]:
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer))
