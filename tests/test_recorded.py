"""Every case, on each engine, against what TensorFlow 1.15.5 did."""

import difflib
import functools
import importlib
import json

import harness
import numpy as np
import pytest

import stillflow as tf

_ALL = [(area, name) for area in harness.areas() for name in harness.cases_of(area)]
NUMPY_CASES = [each for each in _ALL if hasattr(importlib.import_module("cases." + each[0]), "NUMPY_ONLY")]
CASES = [each for each in _ALL if each not in NUMPY_CASES]


@functools.cache
def answers(area):
    return json.loads(harness.answers_path(area).read_text())


def assert_same_floats(got, expected, tolerance, where):
    got, expected = np.array(got, float), np.array(expected, float)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0.01)
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * scale, err_msg=where)


def assert_same(got, expected, tolerance, where):
    if isinstance(expected, dict) and isinstance(got, dict):
        assert got.keys() == expected.keys(), where
        inexact = "values" in expected and any(kind in str(expected.get("dtype")) for kind in ("float", "complex"))
        for key in expected:
            if inexact and key == "values":
                assert_same_floats(got[key], expected[key], max(tolerance, 0.01 * ("16" in expected["dtype"])), where)
            else:
                assert_same(got[key], expected[key], tolerance, f"{where}.{key}")
    elif isinstance(expected, list) and isinstance(got, list) and len(got) == len(expected):
        for index, pair in enumerate(zip(got, expected)):
            assert_same(*pair, tolerance, f"{where}[{index}]")
    elif isinstance(expected, float) and isinstance(got, float):
        assert_same_floats(got, expected, tolerance, where)
    else:
        assert got == expected, where


@pytest.mark.parametrize(("area", "name"), CASES)
def test_case(area, name, engine):
    assert_as_recorded(area, name)


@pytest.mark.parametrize(("area", "name"), CASES)
def test_case_with_symbolic_sizes(area, name, symbolic):
    assert_as_recorded(area, name)


@pytest.mark.parametrize(("area", "name"), NUMPY_CASES)
def test_case_on_numpy_only(area, name, monkeypatch):
    monkeypatch.setenv("STILLFLOW_ENGINE", "numpy")
    assert_as_recorded(area, name)


def assert_as_recorded(area, name):
    seen, tolerance = harness.observe(harness.cases_of(area)[name], tf)
    expected = answers(area)[name]
    assert_same(seen["result"], expected["result"], tolerance, "result")
    for listing in ("variables", "ops"):
        names = [each.get(listing, "").split() for each in (expected, seen)]
        differences = list(difflib.unified_diff(*names, "TensorFlow", "Stillflow", n=1, lineterm=""))
        assert not differences, "\n".join(differences[:30])
