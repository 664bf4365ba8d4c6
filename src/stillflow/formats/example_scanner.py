"""Takes the values of some features out of many serialized Examples or SequenceExamples at once.

It reads messages as protobuf writes them. `example_maps` brings any other into that form, or finds it damaged.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stillflow.core.attrs import to_bytes
from stillflow.jit.scalar import scalar_kernel, signed

# The tags of a message's first three fields, when they hold bytes.
FIRST, SECOND, THIRD = 0x0A, 0x12, 0x1A
_BYTES, _FLOATS, _INTS = FIRST, SECOND, THIRD
TAGS = {np.dtype(object): _BYTES, np.dtype(np.float32): _FLOATS, np.dtype(np.int64): _INTS}
ABSENT = -1
_IRREGULAR = -2
_STEPS_EXPECTED = 1 << 14


class Column(NamedTuple):
    """One key's values, and how many each of its features has, or ABSENT. A feature list has `steps` of them."""

    values: np.ndarray
    counts: np.ndarray
    # The count, if all features have the same.
    common_count: int | None
    # For each record, or ABSENT.
    steps: np.ndarray


def _field(data: bytes, at: int, end: int) -> tuple[int, int, int]:
    """Its tag, or zero if it does not fit, and where its content starts and stops."""
    size, shift, start = 0, 0, at + 1
    while start < end and shift < 35:
        byte = data[start]
        size, shift, start = size | (byte & 0x7F) << shift, shift + 7, start + 1
        if byte < 0x80:
            return (data[at], start, start + size) if size <= end - start else (0, end, end)
    return 0, end, end


def _first_slot(name: bytes, slots: Any) -> int:
    mixed = 0
    for byte in name:
        mixed = (mixed * 37 + byte) & 0xFFFFFF
    return mixed & len(slots) - 1


def _locate(data: bytes, sequences: bool, names: Any, tags: Any, slots: Any, spans: Any, row: int) -> bool:
    """Notes where each key's last value lies in one record."""
    at = 0
    while at < len(data):
        section, entry, at = _field(data, at, len(data))
        if section not in (FIRST, SECOND):
            return False
        while entry < at and (section == FIRST or sequences):
            entry_tag, start, entry = _field(data, entry, at)
            key_tag, start, stop = _field(data, start, entry)
            value_tag, begin, end = _field(data, stop, entry)
            if entry_tag != FIRST or key_tag != FIRST or value_tag != SECOND or end != entry:
                return False
            slot = _first_slot(data[start:stop], slots)
            while slots[slot] >= 0:
                key, slot = slots[slot], slot + 1 & len(slots) - 1
                if tags[key, 0] == section and data[start:stop] == names[key]:
                    spans[key, row, 0], spans[key, row, 1] = begin, end
    return True


def _measure(data: bytes, begin: int, end: int, kind: int) -> tuple[int, int]:
    """How many values a feature has, and where they start."""
    if begin >= end:
        return ABSENT, end
    tag, start, stop = _field(data, begin, end)
    if tag != kind or stop != end:
        return _IRREGULAR, end
    count, at, first = 0, start, start
    while at < end:
        tag, first, at = _field(data, at, end)
        count += 1
        if tag != FIRST or (kind != _BYTES and at != end):
            return _IRREGULAR, end
    if kind == _BYTES:
        return count, start
    if kind == _FLOATS:
        return _IRREGULAR if (end - first) & 3 else (end - first) >> 2, first
    count = run = longest = 0
    for byte in data[first:end]:
        run = run + 1 if byte >= 0x80 else 0
        count, longest = count + (run == 0), max(longest, run)
    return _IRREGULAR if run > 0 or longest > 9 else count, first


@scalar_kernel(cost=10, byte_cost=0.02)
def _survey(
    records: Any, sequences: bool, names: Any, tags: Any, slots: Any, spans: Any, features: Any, totals: Any
) -> int:
    """Returns the number of features, which `features` may have no room for.

    `spans[key, record]` gets a start, a stop and the steps; `features[:, feature]` a count, a record, a start and a
    stop; and `totals[key]` the numbers of features and of values, and the count that all share, or ABSENT.
    """
    for row in range(len(records)):
        for key in range(len(names)):
            spans[key, row, 0] = spans[key, row, 1] = ABSENT
        if not _locate(records[row], sequences, names, tags, slots, spans, row):
            return _IRREGULAR
    found = 0
    for key in range(len(names)):
        first, values, common, is_list = found, 0, ABSENT, tags[key, 0] == SECOND
        for row in range(len(records)):
            data, at, end, steps = records[row], spans[key, row, 0], spans[key, row, 1], 0
            while at < end if is_list else steps == 0:
                tag, begin, at = _field(data, at, end) if is_list else (FIRST, at, end)
                count, start = _measure(data, begin, at, tags[key, 1])
                if tag != FIRST or count == _IRREGULAR:
                    return _IRREGULAR
                if found < features.shape[1]:
                    features[0, found], features[1, found] = count, row
                    features[2, found], features[3, found] = start, at
                common = count if found == first or count == common else ABSENT
                found, steps, values = found + 1, steps + 1, values + max(count, 0)
            spans[key, row, 2] = ABSENT if end == ABSENT else steps
        totals[key, 0], totals[key, 1], totals[key, 2] = found - first, values, common
    return found


@scalar_kernel(cost=0.5)
def _extract(records: Any, tags: Any, features: Any, totals: Any, texts: Any, floats: Any, ints: Any) -> None:
    """`floats` is a vector of their bytes."""
    first = texts_done = floats_done = ints_done = 0
    for key in range(len(tags)):
        for feature in range(first, first + totals[key, 0]):
            data = records[features[1, feature]][features[2, feature] : features[3, feature]]
            if tags[key, 1] == _FLOATS:
                floats[floats_done : floats_done + len(data)] = data
                floats_done += len(data)
            elif tags[key, 1] == _INTS:
                value = shift = 0
                for byte in data:
                    value, shift = value | (byte & 0x7F) << shift, shift + 7
                    if byte < 0x80:
                        ints[ints_done] = signed(value)
                        value, shift, ints_done = 0, 0, ints_done + 1
            else:
                at = 0
                while at < len(data):
                    _, start, at = _field(data, at, len(data))
                    texts[texts_done] = data[start:at]
                    texts_done += 1
        first += totals[key, 0]


class Scanner:
    """For the keys and types of some features, and with `lists` those of a SequenceExample's feature lists."""

    def __init__(self, features: Sequence[tuple[str, Any]], lists: Sequence[tuple[str, Any]] | None) -> None:
        wanted = [(FIRST, *each) for each in features] + [(SECOND, *each) for each in lists or ()]
        self._sequences, self._kinds = lists is not None, [TAGS[dtype] for _, _, dtype in wanted]
        self._names = np.array([to_bytes(key) for _, key, _ in wanted], object)
        self._tags = np.array([(section, TAGS[dtype]) for section, _, dtype in wanted], np.int64).reshape(-1, 2)
        self._slots = slots = np.full(4 << len(wanted).bit_length(), -1, np.int64)
        for key, name in enumerate(self._names):
            slot = _first_slot(name, slots)
            while slots[slot] >= 0:
                slot = (slot + 1) % len(slots)
            slots[slot] = key

    def columns(self, records: np.ndarray) -> list[Column] | None:
        """None if a record is written in another way, is damaged, or has a feature of another type."""
        keys = len(self._kinds)
        spans, totals = np.empty((keys, len(records), 3), np.int64), np.empty((keys, 3), np.int64)
        room, found = -1, keys * len(records) + _STEPS_EXPECTED * self._sequences
        while found > room:
            room, features = found, np.empty((4, found), np.int64)
            plan = self._sequences, self._names, self._tags, self._slots
            if (found := _survey(records, *plan, spans, features, totals, size=keys * len(records))) == _IRREGULAR:
                return None
        sizes, places, first = {_BYTES: 0, _FLOATS: 0, _INTS: 0}, [], 0
        for kind, (count, values, common) in zip(self._kinds, totals.tolist()):
            places.append((kind, sizes[kind], sizes[kind] + values, features[0, first : first + count], common))
            sizes[kind] += values
            first += count
        outputs = {kind: np.empty(sizes[kind], dtype) for dtype, kind in TAGS.items()}
        buffers = outputs[_BYTES], outputs[_FLOATS].view(np.uint8), outputs[_INTS]
        _extract(records, self._tags, features, totals, *buffers, size=sizes[_INTS] + 4 * (sizes[_BYTES] + found))
        return [
            Column(outputs[kind][start:stop], counts, None if common == ABSENT else common, spans[key, :, 2])
            for key, (kind, start, stop, counts, common) in enumerate(places)
        ]
