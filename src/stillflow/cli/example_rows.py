"""Builds serialized Examples from the rows of a CSV or JSON Lines file, by the names of the features."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from stillflow.cli import csv_tables
from stillflow.cli.model_commands import note
from stillflow.core import dtypes
from stillflow.core.shapes import is_static
from stillflow.explore.listing import counted
from stillflow.formats import protos, records
from stillflow.formats.message_files import decode_text
from stillflow.models.example_features import Feature

_TABLES, _JSON, _RECORDS = (".csv", ".tsv", ".txt"), (".jsonl", ".ndjson", ".json"), (".tfrecord", ".tfrecords")
SUFFIXES = (*_TABLES, *_JSON, *_RECORDS)

# A line's number, and the values of each feature that it has.
Record = tuple[int, dict[Feature, list[Any]]]


def _matches(names: Iterable[str], features: list[Feature]) -> dict[str, Feature]:
    """The feature for each name that has one. Case and outer spaces count only where they tell features apart."""
    loose: dict[str, list[Feature]] = {}
    for feature in features:
        loose.setdefault(feature.name.strip().casefold(), []).append(feature)
    exact, names = {feature.name: feature for feature in features}, list(names)
    near = {name: loose.get(name.strip().casefold(), []) for name in names}
    guessed = {name: each[0] for name, each in near.items() if len(each) == 1 and each[0].name not in names}
    return guessed | {name: exact[name] for name in names if name in exact}


def _report_names(path: str, names: Iterable[str], matched: dict[str, Feature], features: list[Feature]) -> None:
    if unused := [name for name in dict.fromkeys(names) if name.strip() and name not in matched]:
        note(f"The model has no use for {', '.join(unused)} in {path}.")
    if absent := [each.name for each in features if each not in matched.values() and not each.required]:
        note(f"{path} has no {', '.join(absent)}; the model takes that as missing values.")


def _flat(value: Any) -> list[Any]:
    return [] if value is None else np.array(value, object).ravel().tolist()


def _words_of(cell: str, feature: Feature) -> list[Any]:
    """A cell holds one string, numbers with spaces between, or a JSON list."""
    if re.fullmatch(r"(?s)\s*\[.*\]\s*", cell) and feature.shape not in ((), (1,)):
        if feature.dtype is not dtypes.string:
            return re.findall(r"[^\s,\[\]]+", cell)
        try:
            return _flat(json.loads(cell))
        except ValueError:
            pass
    return cell.split() if feature.dtype is not dtypes.string else [cell] if cell else []


def _table_records(path: str, text: str, features: list[Feature]) -> Iterator[Record]:
    rows = csv_tables.rows_under_heading(text, lambda cells: len(_matches(cells, features)))
    if not rows:
        raise ValueError(f"no row names the model's features, which are {', '.join(each.name for each in features)}")
    (_, heading), body = rows[0], rows[1:]
    _report_names(path, heading, matched := _matches(heading, features), features)
    columns = [(place, matched[name]) for place, name in enumerate(heading) if name in matched]
    table: list[Record] = []
    for line, cells in body:
        if len(cells) < len(heading) or any(cells[len(heading) :]):
            raise ValueError(f"line {line} has {counted(len(cells), 'cell')}, but the heading has {len(heading)}")
        values: dict[Feature, list[Any]] = {}
        table.append((line, values))
        for place, feature in columns:
            values.setdefault(feature, []).extend(_words_of(cells[place], feature))
    numeric = {feature for _, feature in columns if feature.dtype is not dtypes.string}
    comma = csv_tables.has_decimal_commas([word for _, values in table for each in numeric for word in values[each]])
    for line, values in table:
        yield line, values | {each: [csv_tables.number(x, line, comma) for x in values[each]] for each in numeric}


def _json_objects(text: str) -> Iterator[tuple[int, Any]]:
    """One object on each line, or one list of them, whose items count as its lines."""
    is_list, line = text.lstrip().startswith("["), 1
    try:
        if is_list:
            yield from enumerate(json.loads(text), 1)
        for line, source in enumerate(re.split(r"\r\n?|\n", "" if is_list else text), 1):
            if source.strip():
                yield line, json.loads(source)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {line + error.lineno - 1} is not JSON ({error.msg}); write one object a line") from None
    except RecursionError:
        raise ValueError(f"line {line} is nested too deeply") from None


def _json_records(path: str, text: str, features: list[Feature]) -> Iterator[Record]:
    objects = list(_json_objects(text))
    for line, each in objects:
        if not isinstance(each, dict):
            raise ValueError(f"line {line} must be an object from the names of features to their values")
    names = dict.fromkeys(name for _, each in objects for name in each)
    if not (matched := _matches(names, features)):
        raise ValueError(f"it has none of the model's features, which are {', '.join(x.name for x in features)}")
    _report_names(path, names, matched, features)
    return ((line, {matched[key]: _flat(x) for key, x in each.items() if key in matched}) for line, each in objects)


def _fill(target: Any, feature: Feature, values: list[Any]) -> None:
    for value in values:
        is_number = isinstance(value, int | float)
        if feature.dtype is dtypes.string and (isinstance(value, str) or type(value) is int):
            target.bytes_list.value.append(str(value).encode())
        elif feature.dtype.is_floating and (isinstance(value, float) or (is_number and abs(value) < 2**128)):
            target.float_list.value.append(value)
        elif is_number and feature.dtype.is_integer and abs(value) < 2**63 and value == int(value):
            target.int64_list.value.append(int(value))
        else:
            raise ValueError(f"{value!r:.60} is no {feature.dtype.name} value")


def _serialized(line: int, given: dict[Feature, list[Any]], features: list[Feature]) -> bytes:
    example = protos.Example()
    for feature in features:
        values = given.get(feature, [])
        size = math.prod(feature.shape) if is_static(feature.shape) else None  # type: ignore[arg-type]
        if not values and feature.required and feature in given and feature.dtype is dtypes.string:
            values = [""]
        try:
            if size is not None and len(values) != size and (values or feature.required):
                raise ValueError(f"it needs {counted(size, 'value')}, and has {len(values) or 'none'}")
            if values:
                _fill(example.features.feature[feature.name], feature, values)
        except ValueError as error:
            raise ValueError(f"line {line}, feature {feature.name}: {error}") from None
    return example.SerializeToString()


def examples_in(path: str, features: list[Feature]) -> np.ndarray:
    """One serialized Example for each row. A file of records holds them already."""
    if path.lower().endswith(_RECORDS):
        examples = list(records.read_records(path))
    else:
        read = _json_records if path.lower().endswith(_JSON) else _table_records
        examples = [_serialized(*row, features) for row in read(path, decode_text(Path(path).read_bytes()), features)]
    if not examples:
        raise ValueError("it has no rows")
    return np.array(examples, object)
