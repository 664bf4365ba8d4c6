"""When a compiling engine leaves work to NumPy, and what it says about that."""

import sys

import numpy as np
import pytest

import stillflow as tf
from stillflow.arrays.fallback import Untraceable
from stillflow.engines import compiling, profiling
from stillflow.engines.native.runtime import pool
from stillflow.ir.tracer import Tracer
from stillflow.jit import availability


@pytest.fixture(autouse=True)
def profile(monkeypatch):
    monkeypatch.setenv("STILLFLOW_ENGINE", "native")
    monkeypatch.setattr(profiling, "active", profiling.Profile())
    return profiling.active


def run_with_planted(error, monkeypatch):
    def transpose(*_):
        raise error

    monkeypatch.setattr(Tracer, "transpose", transpose)
    x, session = tf.placeholder(tf.float32, [2, 1]), tf.Session()
    y = tf.transpose(x + 1) * 2
    return [session.run(y, {x: [[1], [2]]}).tolist() for _ in range(2)]


def test_the_declared_exception_moves_one_op_to_numpy(profile, monkeypatch):
    assert run_with_planted(Untraceable("it is planted"), monkeypatch) == [[[4, 6]]] * 2
    assert {op.type: reason for op, reason in profile.reasons.items()} == {"Transpose": "it is planted"}
    assert {op.type for op in profile.on_numpy} == {"Transpose"}


@pytest.mark.parametrize("error", [TypeError, AttributeError, ValueError, KeyError])
def test_any_other_exception_fails_the_tests(error, compiling_engine, monkeypatch):
    with pytest.raises(compiling.CompilerFault, match=error.__name__):
        run_with_planted(error("planted"), monkeypatch)


def test_in_use_it_is_named_by_the_profile(profile, monkeypatch):
    monkeypatch.setattr(compiling, "raises_faults", False)
    assert run_with_planted(TypeError("planted"), monkeypatch) == [[[4, 6]]] * 2
    assert list(profile.reasons.values()) == ["a fault in Stillflow's compiler (TypeError: planted)"]


def test_without_executable_memory_everything_runs_on_numpy(profile, monkeypatch):
    monkeypatch.setattr(availability, "can_compile", lambda: False)
    x = tf.placeholder(tf.float32, [2])
    assert tf.Session().run(x * 2, {x: [1, 2]}).tolist() == [2, 4]
    assert profile.on_numpy and not profile.compiled


def test_without_llvmlite_nothing_compiles(monkeypatch):
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    assert not availability.can_compile.__wrapped__()


def test_running_out_of_memory_is_tensorflows_error_and_changes_nothing(monkeypatch):
    x, total, session = tf.placeholder(tf.float32, [None]), tf.Variable(0.0), tf.Session()
    step = total.assign_add(tf.reduce_sum(tf.cumsum(x)))
    session.run(total.initializer)
    assert [session.run(step, {x: np.ones(size)}) for size in (2, 3, 4)] == [3, 9, 19]
    with monkeypatch.context() as patched, pytest.raises(tf.errors.ResourceExhaustedError):
        patched.setattr(pool.Arenas, "take", lambda *_: np.empty(1 << 60, np.uint8))
        session.run(step, {x: np.ones(5)})
    assert session.run(step, {x: np.ones(5)}) == 34
