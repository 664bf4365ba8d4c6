"""Where an Estimator differs from 1.15's on purpose, or where 1.15's answer is not the same twice."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from test_recorded import assert_as_recorded

import stillflow as tf

X = np.arange(8, dtype=np.float32)[:, None]


def regressor(folder, **settings):
    columns = [tf.feature_column.numeric_column("x")]
    return tf.estimator.LinearRegressor(columns, config=tf.estimator.RunConfig(folder, 1, **settings))


def rows(**options):
    return tf.estimator.inputs.numpy_input_fn({"x": X}, 2 * X, **{"batch_size": 3, "shuffle": False, **options})


def receiver():
    x = tf.placeholder(tf.string, [None])
    return tf.estimator.export.ServingInputReceiver(tf.parse_example(x, {"x": tf.FixedLenFeature([1], tf.float32)}), x)


def batches_of(input_fn):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(1)
        tensors, found = input_fn(), []
        with pytest.raises(tf.errors.OutOfRangeError):
            while True:
                found.append(session.run(tensors))
    return found


@pytest.mark.parametrize(
    ("cluster", "wanted"),
    [({"chief": ["a:1"], "ps": ["b:1"]}, "parameter servers"), ({"chief": ["a:1"], "worker": ["b:1"]}, "workers that")],
)
def test_a_cluster_is_refused_with_the_way_to_train_in_parallel(monkeypatch, cluster, wanted):
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": "chief", "index": 0}}))
    with pytest.raises(NotImplementedError, match=f"asks for {wanted}.*stillflow run --workers N"):
        tf.estimator.RunConfig()


def test_a_chief_trains_and_an_evaluator_follows(monkeypatch, tmp_path):
    specs, results = (tf.estimator.TrainSpec(rows(), 2), tf.estimator.EvalSpec(rows(), start_delay_secs=0)), {}
    for task in ("chief", "evaluator"):
        monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": {"chief": ["a:1"]}, "task": {"type": task, "index": 0}}))
        results[task], _ = tf.estimator.train_and_evaluate(regressor(tmp_path), *specs)
    assert results["chief"] is None and results["evaluator"]["global_step"] == 2


def test_a_compiled_wide_and_deep_model_gives_the_recorded_results(monkeypatch):
    monkeypatch.setenv("STILLFLOW_ENGINE", "native")
    assert_as_recorded("canned_estimators", "wide_and_deep")


def test_real_tpus_are_refused():
    with pytest.raises(NotImplementedError, match="use_tpu=False"):
        tf.contrib.tpu.TPUEstimator(lambda features, params: None, config=tf.contrib.tpu.RunConfig())


def test_shuffled_arrays_give_each_row_once_an_epoch_in_a_seeded_order():
    first, again = (batches_of(rows(shuffle=True, num_epochs=2)) for _ in range(2))
    x, y = (np.concatenate(each)[:, 0] for each in zip(*((features["x"], labels) for features, labels in first)))
    assert sorted(x[:8]) == sorted(x[8:]) == list(range(8)) != list(x[:8]) != list(x[8:])
    np.testing.assert_array_equal(y, 2 * x)
    np.testing.assert_equal(first, again)


def test_data_frames():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"n": [1, 2, 3], "word": ["a", "é", ""]}, index=[7, 5, 6])
    found = batches_of(tf.estimator.inputs.pandas_input_fn(frame, frame["n"] * 0.5, 2, shuffle=False))
    np.testing.assert_equal(
        found, [({"n": [1, 2], "word": [b"a", "é".encode()]}, [0.5, 1]), ({"n": [3], "word": [b""]}, [1.5])]
    )
    with pytest.raises(TypeError, match="fill or drop missing values"):
        tf.estimator.inputs.pandas_input_fn(frame.assign(word=["a", None, "c"]), shuffle=False)()


def test_the_callers_graph_stays_the_default_between_predictions(tmp_path):
    own, predictions = tf.get_default_graph(), regressor(tmp_path).predict(rows())
    next(predictions)
    assert tf.constant(1).graph is own
    predictions.close()


def test_the_best_exporter_exports_the_first_model_and_remembers_earlier_runs(tmp_path):
    def exports(steps, compare_fn):
        exporters = [tf.estimator.BestExporter("best", receiver, compare_fn=compare_fn, exports_to_keep=2)]
        spec = tf.estimator.EvalSpec(rows(), exporters=exporters, throttle_secs=0)
        model = regressor(tmp_path, save_checkpoints_steps=1)
        tf.estimator.train_and_evaluate(model, tf.estimator.TrainSpec(rows(num_epochs=None), steps), spec)
        return sorted(os.listdir(tmp_path / "export" / "best"))

    def lower(best_eval_result, current_eval_result):
        return current_eval_result["loss"] < best_eval_result["loss"]

    (first,) = exports(1, lower)
    assert len(kept := exports(3, lower)) == 2 and first < kept[0]
    assert (
        exports(4, lambda best_eval_result, current_eval_result: lower(current_eval_result, best_eval_result)) == kept
    )


def test_the_loss_is_logged_with_its_step(tmp_path, caplog):
    with caplog.at_level("INFO", "tensorflow"):
        regressor(tmp_path, log_step_count_steps=2).train(rows())
    lines = [line for line in caplog.messages if line.startswith("loss = ")]
    assert lines[0] == "loss = 20.0, step = 1" and len(lines) == 2 and ", step = 3 (" in lines[1]


def test_a_failed_export_leaves_nothing(tmp_path):
    model = regressor(tmp_path / "model").train(rows())
    with pytest.raises(tf.errors.NotFoundError):
        model.export_saved_model(tmp_path / "export", receiver, {"notes.txt": str(tmp_path / "absent")})
    assert os.listdir(tmp_path / "export") == []


WORKER = """
import sys
import numpy as np, tensorflow as tf, horovod.tensorflow as hvd

hvd.init()
random, mine, fc = np.random.RandomState(0), slice(hvd.rank(), None, hvd.size()), tf.feature_column
x = {"n": random.rand(24)[mine], "word": random.choice(["a", "b", "c"], 24)[mine]}
columns = [fc.numeric_column("n"), fc.embedding_column(fc.categorical_column_with_hash_bucket("word", 5), 2)]
model = tf.estimator.DNNRegressor(
    [4], columns, None if hvd.rank() else sys.argv[1],
    optimizer=lambda: hvd.DistributedOptimizer(tf.train.AdagradOptimizer(0.1)),
    config=tf.estimator.RunConfig(tf_random_seed=1 + hvd.rank()),
    loss_reduction=tf.losses.Reduction.SUM_OVER_BATCH_SIZE,
)
rows = tf.estimator.inputs.numpy_input_fn(x, x["n"] * 2, 8 // hvd.size(), None, shuffle=False)
model.train(rows, [hvd.BroadcastGlobalVariablesHook(0)], steps=4)
"""


def test_two_workers_learn_what_one_does_from_both_halves(tmp_path):
    pytest.importorskip("jax")
    if os.name == "nt":
        pytest.skip("needs JAX's Gloo")
    (script := tmp_path / "train.py").write_text(WORKER)
    for name, options in (("one", []), ("two", ["--workers", "2"])):
        subprocess.run(
            [sys.executable, "-m", "stillflow", "run", *options, script, tmp_path / name], check=True, timeout=200
        )
    one, two = (tf.train.load_checkpoint(str(tmp_path / name)) for name in ("one", "two"))
    for name in one.get_variable_to_shape_map():
        np.testing.assert_allclose(two.get_tensor(name), one.get_tensor(name), atol=1e-5, err_msg=name)
