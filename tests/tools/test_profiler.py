import json

import numpy as np
import pytest

import stillflow as tf

Builder = tf.profiler.ProfileOptionBuilder


@pytest.fixture
def profiler():
    x = tf.placeholder(tf.float32, [None, 300])
    y, found = tf.layers.dense(x, 5), tf.profiler.Profiler()
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for step, rows in enumerate((2, 4)):
            metadata = tf.RunMetadata()
            session.run(y, {x: np.ones((rows, 300))}, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), metadata)
            found.add_step(step, metadata)
    return found


def test_the_report_lists_parameters(profiler, capsys):
    tf.profiler.profile()
    assert capsys.readouterr().out.splitlines()[2:] == [
        "  dense (--/1.50k params)",
        "    dense/bias (5, 5/5 params)",
        "    dense/kernel (300x5, 1.50k/1.50k params)",
    ]


def test_memory_is_one_steps_or_the_mean(profiler):
    builder = Builder(Builder.time_and_memory(0)).with_accounted_types(["MatMul"]).with_empty_output()
    sizes = [profiler.profile_operations(builder.with_step(step).build()).total_requested_bytes for step in (0, 1, -1)]
    assert sizes == [40, 80, 60]
    assert "test_profiler.py" in profiler.profile_python(builder.build()).children[0].name


def test_timelines_and_advice(profiler, tmp_path):
    profiler.profile_graph(Builder().with_step(1).with_timeline_output(tmp_path / "trace").build())
    assert "MatMul" in [each["name"] for each in json.loads((tmp_path / "trace_1").read_text())["traceEvents"]]
    assert (
        "MatMul" in profiler.advise({"ExpensiveOperationChecker": {}}).checkers["ExpensiveOperationChecker"].reports[0]
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match="pprof"):
        profiler.profile_python(Builder().with_pprof_output(tmp_path / "out").build())


def test_a_context_traces_the_chosen_runs(tmp_path):
    x, plain = tf.placeholder(tf.float32), tf.Session.run
    y, options = tf.exp(x), Builder().with_accounted_types(["Exp"]).with_empty_output().build()
    with tf.contrib.tfprof.ProfileContext(str(tmp_path / "out"), [], [2]) as context, tf.Session() as session:
        context.add_auto_profiling("op", options, [1])
        assert [len(session.run(y, {x: np.zeros(size)})) for size in (1, 5, 9)] == [1, 5, 9]
    assert context.get_profiles("op")[1].total_requested_bytes == 20
    assert "Exp (20B/20B" in (tmp_path / "out/profile_2").read_text()
    assert tf.Session.run is plain
