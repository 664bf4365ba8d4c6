"""`Estimator` and what surrounds it, with a small model function of its own."""

import os

import numpy as np

# Each case builds and runs several graphs, which is too much to compile.
NUMPY_ONLY = True

_X = np.sin(np.arange(20, dtype=np.float32)).reshape(10, 2)
_Y = _X[:, :1] - 2 * _X[:, 1:]


def _estimator(tf, t, folder="model", warm_start_from=None, **settings):
    t.skip_names()

    def model_fn(features, labels, mode, params):
        hidden = tf.layers.dense(features["x"], params["width"], tf.tanh)
        guess = tf.layers.dense(tf.layers.dropout(hidden, 0.2, training=mode == "train"), 1, name="out")
        if mode == tf.estimator.ModeKeys.PREDICT:
            return tf.estimator.EstimatorSpec(mode, {"guess": guess, "hidden": hidden})
        loss = tf.losses.mean_squared_error(labels, guess)
        step = tf.train.MomentumOptimizer(0.1, 0.5).minimize(loss, tf.train.get_global_step())
        metrics = {"error": tf.metrics.mean_absolute_error(labels, guess)}
        return tf.estimator.EstimatorSpec(mode, {"guess": guess}, loss, step, metrics)

    config = tf.estimator.RunConfig(os.path.join(t.folder, folder), 3, **settings)
    return tf.estimator.Estimator(model_fn, None, config, {"width": 3}, warm_start_from)


def _rows(tf, epochs=1):
    return lambda: tf.data.Dataset.from_tensor_slices(({"x": _X}, _Y)).repeat(epochs).batch(4)


def _receiver(tf):
    return tf.estimator.export.build_raw_serving_input_receiver_fn({"x": tf.placeholder(tf.float32, [None, 2], "x")})


def _checkpoints(tf, model):
    return [
        os.path.basename(path) for path in tf.train.get_checkpoint_state(model.model_dir).all_model_checkpoint_paths
    ]


def resuming(tf, t):
    model = _estimator(tf, t, save_checkpoints_steps=2, keep_checkpoint_max=3)
    untrained = model.evaluate(_rows(tf), name="before")
    model.train(_rows(tf)).train(_rows(tf, None), steps=2).train(_rows(tf, None), max_steps=7)
    model.train(_rows(tf, None), max_steps=6)
    older = model.evaluate(_rows(tf), 2, checkpoint_path=os.path.join(model.model_dir, "model.ckpt-5"))
    batches = list(model.predict(_rows(tf), ["guess"], yield_single_examples=False))
    files = sorted({name.partition(".")[0] for name in os.listdir(model.model_dir)})
    return untrained, older, model.evaluate(_rows(tf)), batches, _checkpoints(tf, model), files


def summaries_of_training(tf, t):
    model = _estimator(tf, t, save_summary_steps=2).train(_rows(tf, 2))
    events = tf.train.summary_iterator(tf.gfile.Glob(os.path.join(model.model_dir, "events.*"))[0])
    return [[each.tag, each.simple_value] for event in events for each in event.summary.value]


def arrays_as_input(tf, t):
    model, inputs = _estimator(tf, t), tf.estimator.inputs
    model.train(inputs.numpy_input_fn({"x": _X}, _Y, 4, None, shuffle=False), steps=4)
    features, labels = inputs.numpy_input_fn({"word": np.array(["a", "bc", "d"])}, {"y": _Y[:3]}, 2, 3, False)()
    with tf.train.MonitoredSession() as session:
        batches = []
        while not session.should_stop():
            batches.append(session.run([features, labels]))
    return batches, model.evaluate(inputs.numpy_input_fn({"x": _X}, _Y, 3, 2, False)), str(labels["y"].shape)


def warm_starts(tf, t):
    first = _estimator(tf, t).train(_rows(tf))
    exported = first.export_saved_model(t.folder, _receiver(tf))
    sources = [first.model_dir, exported.decode(), tf.estimator.WarmStartSettings(first.model_dir, "out.*")]
    models = [_estimator(tf, t, str(place), source) for place, source in enumerate(sources)]
    return [model.train(_rows(tf), steps=1).evaluate(_rows(tf)) for model in models]


def evaluations_exports_and_early_stopping(tf, t):
    model, seen = _estimator(tf, t, save_checkpoints_steps=2), []

    class Watcher(tf.estimator.Exporter):
        name = "watcher"

        def export(self, estimator, export_path, checkpoint_path, eval_result, is_the_final_export):
            seen.append([os.path.relpath(export_path, t.folder), eval_result, bool(is_the_final_export)])

    def run(steps, hooks):
        exporters = [Watcher(), tf.estimator.FinalExporter("final", _receiver(tf))]
        spec = tf.estimator.EvalSpec(_rows(tf), None, exporters=exporters, throttle_secs=0)
        metrics, exports = tf.estimator.train_and_evaluate(
            model, tf.estimator.TrainSpec(_rows(tf, None), steps, hooks), spec
        )
        return metrics, [each is not None for each in exports]

    results = run(5, [])
    # TensorFlow cannot restore a checkpoint that was written without the hook's flag.
    model = _estimator(tf, t, "stopped", save_checkpoints_steps=4)
    stopper = tf.estimator.experimental.stop_if_lower_hook(model, "loss", 9, None, 7, None, 1)
    return results, seen[:3], int(run(50, [stopper])[0]["global_step"]) in (8, 9, 10), model.get_variable_names()


def graphs_of_an_export(tf, t):
    model = _estimator(tf, t).train(_rows(tf))
    supervised = tf.estimator.experimental.build_raw_supervised_input_receiver_fn(
        {"x": tf.constant(_X, name="features")}, tf.constant(_Y, name="labels")
    )
    note = os.path.join(model.model_dir, "checkpoint")
    modes = {"train": supervised, "eval": supervised, "infer": _receiver(tf)}
    exported = model.experimental_export_all_saved_models(t.folder, modes, {"notes/a.txt": note})
    described = {}
    for tag in ("train", "eval", "serve"):
        signatures = tf.saved_model.load(tf.Session(graph=tf.Graph()), [tag], exported).signature_def
        described[tag] = {key: [x.method_name, sorted(x.inputs), sorted(x.outputs)] for key, x in signatures.items()}
    predictors = (
        tf.contrib.predictor.from_saved_model(exported),
        tf.contrib.predictor.from_estimator(model, _receiver(tf)),
    )
    return described, sorted(os.listdir(exported.decode())), [each({"x": _X[:2]}) for each in predictors]


def more_metrics_and_forwarded_features(tf, t):
    def metric_fn(labels, predictions):
        return {"root": tf.metrics.root_mean_squared_error(labels, predictions["guess"])}

    model = tf.contrib.estimator.forward_features(tf.estimator.add_metrics(_estimator(tf, t), metric_fn), "x")
    return model.train(_rows(tf)).evaluate(_rows(tf)), list(model.predict(_rows(tf)))[-1]


def evaluating_in_memory(tf, t):
    model = _estimator(tf, t)
    model.train(_rows(tf, 2), [tf.estimator.experimental.InMemoryEvaluatorHook(model, _rows(tf), every_n_iter=2)])
    events = tf.train.summary_iterator(tf.gfile.Glob(os.path.join(model.eval_dir(), "events.*"))[0])
    return [
        [event.step, {x.tag: x.simple_value for x in event.summary.value}] for event in events if event.summary.value
    ]


def input_that_resumes(tf, t):
    model = _estimator(tf, t)
    for _ in range(2):
        model.train(_rows(tf, None), [tf.data.experimental.CheckpointInputPipelineHook(model)], steps=2)
    return model.evaluate(_rows(tf))


def tpu_estimator(tf, t):
    t.skip_names()
    tpu, seen = tf.contrib.tpu, []

    def model_fn(features, mode, params):
        seen.append([mode, sorted(params.items())])
        guess = tf.layers.dense(features["x"], 1)
        loss = tf.reduce_mean(guess**2)
        step = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_global_step())
        metrics = (lambda guess: {"mean": tf.metrics.mean(guess)}, {"guess": guess})
        return tpu.TPUEstimatorSpec(mode, {"guess": guess}, loss, step, metrics, scaffold_fn=tf.train.Scaffold)

    def input_fn(params):
        return tf.data.Dataset.from_tensor_slices({"x": _X}).batch(params["batch_size"])

    config = tpu.RunConfig(model_dir=t.folder, tf_random_seed=1, tpu_config=tpu.TPUConfig(num_shards=8))
    model = tpu.TPUEstimator(model_fn, None, config, {"a": 1}, False, 4, 5, 10, export_to_tpu=False)
    results = model.train(input_fn).evaluate(input_fn), list(model.predict(input_fn))[:2]
    model.export_saved_model(t.folder, _receiver(tf))
    return results, seen, list(config.tpu_config)


def mistakes(tf, t):
    estimator, model, one = tf.estimator, _estimator(tf, t), tf.constant(1.0)
    attempts = [
        lambda: estimator.Estimator(lambda inputs: None),
        lambda: estimator.Estimator(lambda features: None, params={"a": 1}),
        lambda: estimator.Estimator(lambda features: None, "here", model.config),
        lambda: estimator.Estimator(lambda features: None, t.folder).train(_rows(tf)),
        lambda: estimator.RunConfig(save_checkpoints_steps=1, save_checkpoints_secs=1),
        lambda: model.config.replace(master="a"),
        lambda: model.train(_rows(tf), steps=0),
        lambda: model.train(_rows(tf), hooks=[print]),
        lambda: model.get_variable_names(),
        lambda: model.export_saved_model(t.folder, _receiver(tf)),
        lambda: next(model.predict(_rows(tf), ["absent"])),
        lambda: estimator.EstimatorSpec("train", loss=one),
        lambda: estimator.EstimatorSpec("eval", loss=tf.stack([one, one])),
        lambda: estimator.EstimatorSpec("eval", loss=one, eval_metric_ops={"a": one}),
        lambda: estimator.TrainSpec(_rows(tf)()),
        lambda: estimator.inputs.numpy_input_fn({"x": _X}),
        lambda: estimator.inputs.numpy_input_fn({"x": _X}, _Y[:3], shuffle=False)(),
    ]
    return [t.raises(attempt) for attempt in attempts]
