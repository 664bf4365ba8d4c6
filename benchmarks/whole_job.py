"""Runs one whole job and prints its figures as JSON. `race_jobs.py` launches the files that use this.

    stillflow run benchmarks/jobs.py JOB [STEPS]

A job builds its graph and returns `step(session)`, which runs a batch and gives a number. One that trains by itself
takes the number of steps, and returns its answer. All this also runs on TensorFlow 1.15 with Python 3.7, and on
TensorFlow 2 with the package tf_keras.
"""

import argparse
import json
import os
import resource
import sys
import time

import numpy as np

# TensorFlow 2 has tf.layers and rnn_cell only through Keras 2, and reads this when it is imported.
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import tensorflow.compat.v1 as tf

random = np.random.RandomState(7)
ALL = {}


def job(steps, write_input=None, trains_itself=False):
    def register(build):
        ALL[build.__name__] = build, steps, write_input, trains_itself
        return build

    return register


def glorot(shape, dtype=tf.float32, partition_info=None):
    """Drawn by NumPy, since TensorFlow's versions derive different seeds for an initializer."""
    shape = [int(size) for size in shape]
    limit = np.sqrt(6 / (np.prod(shape[:-2]) * sum(shape[-2:])))
    return tf.constant(random.uniform(-limit, limit, shape).astype(np.float32))


def trainer(loss, placeholders=(), draw_batch=tuple, learning_rate=1e-3):
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        train = tf.train.AdamOptimizer(learning_rate).minimize(loss)
    return lambda session: session.run([loss, train], dict(zip(placeholders, draw_batch())))[0]


def run_steps(build, steps):
    tf.set_random_seed(7)
    tf.get_variable_scope().set_initializer(glorot)
    step = build()
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        coordinator = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(session, coordinator) if tf.get_collection("queue_runners") else []
        answers = [float(step(session)) for _ in range(steps)]
        coordinator.request_stop()
        coordinator.join(threads)
    # The later steps are the compiled ones, and depend on every update before them.
    return np.mean(answers[len(answers) // 2 :])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=ALL)
    parser.add_argument("steps", nargs="?", type=int, help="default: the job's own number")
    parser.add_argument("--write-input", action="store_true", help="only write the job's files, in the current folder")
    options = parser.parse_args()
    if options.steps is not None and options.steps < 1:
        parser.error("a job takes at least one step")
    build, steps, write_input, trains_itself = ALL[options.job]
    if options.write_input:
        return write_input and write_input()
    tf.disable_v2_behavior()
    # TensorFlow 2 imports Keras when these are first named, and the clock leaves imports out.
    _ = tf.layers.dense, tf.nn.rnn_cell.LSTMCell
    start, steps = time.perf_counter(), options.steps or steps
    answer = float(build(steps) if trains_itself else run_steps(build, steps))
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({"version": tf.__version__, "seconds": seconds, "memory": peak, "answer": answer}))
