"""One pass of evaluation, and its results in event files."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from stillflow.api.estimator.spec import LOSS_METRIC_KEY, EstimatorSpec
from stillflow.api.platform import logs
from stillflow.api.public import tf
from stillflow.api.train.hook_protocol import SessionRunHook
from stillflow.api.train.scaffold import Scaffold
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys
from stillflow.formats import protos

Metrics = dict[str, Any]


class Evaluation(NamedTuple):
    """The parts of a graph that evaluating it runs."""

    scaffold: Scaffold
    update: Operation
    values: Metrics
    hooks: list[SessionRunHook]

    @classmethod
    def of(cls, spec: EstimatorSpec, hooks: list[SessionRunHook]) -> Evaluation:
        """Adds the mean loss and the global step to a model's own metrics."""
        for reserved in (LOSS_METRIC_KEY, GraphKeys.GLOBAL_STEP):
            if reserved in spec.eval_metric_ops:
                raise ValueError(f"An Estimator reports {reserved!r} itself; give that metric another name.")
        pairs = dict(sorted({**spec.eval_metric_ops, LOSS_METRIC_KEY: tf.metrics.mean(spec.loss)}.items()))
        values = {name: value for name, (value, _) in pairs.items()}
        values[GraphKeys.GLOBAL_STEP] = tf.train.get_global_step()
        update = tf.group(*(update for _, update in pairs.values()))
        scaffold = spec.scaffold
        if scaffold.local_init_op is not None:
            # The metrics' totals are local variables, which the model's own op knows nothing of.
            both = tf.group(scaffold.local_init_op, Scaffold.default_local_init_op())
            scaffold = Scaffold(local_init_op=both, copy_from_scaffold=scaffold)
        return cls(scaffold, update, values, [*hooks, *spec.evaluation_hooks])

    def run(self, steps: int | None, checkpoint_path: str | None, master: str, session_config: Any) -> Metrics:
        """The metrics after so many batches, or after all of them."""
        logs.info("Starting evaluation at %s", time.strftime("%Y-%m-%dT%H:%M:%SZ"))
        last = tf.train.FinalOpsHook(self.values)
        creator = tf.train.ChiefSessionCreator(self.scaffold, master, session_config, None, checkpoint_path)
        with tf.train.MonitoredSession(creator, [*self.hooks, last]) as session:
            done = 0
            while done != steps and not session.should_stop():
                session.run(self.update)
                done += 1
                if steps and (steps < 20 or done == steps or not done % (steps // 10)):
                    logs.info("Evaluation [%d/%d]", done, steps)
        logs.info("Finished evaluation at %s", time.strftime("%Y-%m-%d-%H:%M:%S"))
        return last.final_ops_values


def _add_to_summary(summary: Any, name: str, value: Any) -> None:
    from google.protobuf.message import DecodeError

    if isinstance(value, int | float | np.integer | np.floating):
        summary.value.add(tag=name, simple_value=float(value))
    elif isinstance(value, np.ndarray):
        summary.value.add(tag=name, node_name=name, tensor=tf.make_tensor_proto(value))
    elif isinstance(value, bytes):
        # A string metric is shown if it is a serialized summary.
        with suppress(DecodeError):
            for index, each in enumerate(protos.Summary.FromString(value).value):
                each.tag = f"{name}/{index}"
                summary.value.append(each)


def record(folder: str, metrics: Mapping[str, Any], checkpoint_path: str | None) -> None:
    """Logs the metrics, and leaves them for TensorBoard, exporters and early stopping."""
    step = metrics[GraphKeys.GLOBAL_STEP]
    shown = (f"{name} = {value!s}" for name, value in sorted(metrics.items()) if not isinstance(value, bytes))
    logs.info("Saving dict for global step %d: %s", step, ", ".join(shown))
    summary, writer = protos.Summary(), tf.summary.FileWriterCache.get(folder)
    for name, value in metrics.items():
        if name != GraphKeys.GLOBAL_STEP:
            _add_to_summary(summary, name, value)
    writer.add_summary(summary, step)
    if checkpoint_path:
        source = {"tag": "checkpoint_path", "tensor": tf.make_tensor_proto(os.fsencode(checkpoint_path), tf.string)}
        writer.add_summary(protos.Summary(value=[source]), step)
    writer.flush()


def recorded_scalars(pattern: str) -> Iterator[tuple[int, dict[str, float]]]:
    """The step and the scalars of each summary in the event files that match."""
    for path in sorted(tf.gfile.Glob(pattern)):
        for event in tf.train.summary_iterator(path):
            if scalars := {
                each.tag: each.simple_value for each in event.summary.value if each.HasField("simple_value")
            }:
                yield event.step, scalars


def read_eval_metrics(eval_dir: str) -> dict[int, dict[str, float]]:
    """The scalar metrics recorded in a folder, in order of their steps."""
    by_step: dict[int, dict[str, float]] = {}
    for step, scalars in recorded_scalars(os.path.join(eval_dir, "events.out.tfevents.*")):
        by_step.setdefault(step, {}).update(scalars)
    return dict(sorted(by_step.items()))
