"""How Stillflow scales: with the batch, varying lengths, many steps, a graph's size, and shared cores (Linux)."""

import multiprocessing
import os
import time
from pathlib import Path

import frameworks
import numpy as np
import workloads
from measure import times_of


def step_of(name, batch_factor=1):
    workload = workloads.ALL[name]()
    inputs = [np.concatenate([each] * batch_factor) for each in workload.inputs]
    step = frameworks.ALL["stillflow"]().step(workload._replace(inputs=inputs))
    step()
    return step


def ten_times_the_batch(name):
    """The two sizes take turns, so that both meet the same noise."""
    small, large = step_of(name), step_of(name, 10)
    return np.median([np.median(times_of(large, 0.2)) / np.median(times_of(small, 0.2)) for _ in range(3)])


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def memory_over_steps():
    random = np.random.RandomState(0)
    small = workloads.mlp()._replace(
        weights=workloads.stack(8, 16, 10), inputs=[random.rand(4, 8).astype("f"), np.arange(4)]
    )
    step, sizes = frameworks.ALL["stillflow"]().step(small), []
    for count in (1000, 100_000):
        for _ in range(count):
            step()
        sizes.append(resident_megabytes())
    return sizes


def mean_step(name, together=None):
    step = step_of(name)
    if together:
        together.wait()
    return np.mean(times_of(step, 3))


def share_of_solo_speed(name):
    with multiprocessing.Manager() as manager, multiprocessing.get_context("spawn").Pool(2) as pool:
        alone = pool.apply(mean_step, [name])
        return alone / max(pool.starmap(mean_step, [(name, manager.Barrier(2))] * 2, 1))


def recurrent_milliseconds(lengths):
    """A training step of 128 LSTM units on 32 sequences, once the engine has settled, averaged over the lengths."""
    import stillflow as tf

    tf.reset_default_graph()
    xs = tf.placeholder(tf.float32, [32, None, 64])
    outputs, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(128), xs, dtype=tf.float32)
    step, session = tf.train.AdamOptimizer().minimize(tf.reduce_mean(tf.square(outputs))), tf.Session()
    session.run(tf.global_variables_initializer())
    batches = [np.random.rand(32, length, 64).astype("f") for length in lengths]
    return 1e3 * min(times_of(lambda: [session.run(step, {xs: each}) for each in batches], 6)) / len(batches)


def chain_seconds(length):
    """To build, differentiate and run a chain of ops once."""
    import stillflow as tf

    start = time.perf_counter()
    x = y = tf.placeholder(tf.float32, [4])
    for _ in range(length // 2):
        y = tf.tanh(y) + x
    tf.Session().run([y, *tf.gradients(y, x)], {x: [1, 2, 3, 4]})
    return time.perf_counter() - start


def main():
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        short, long = pool.map(chain_seconds, [10_000, 100_000], 1)
    print(f"A chain of 10,000 ops takes {short:.1f} s, and one of 100,000 {long / short:.1f} times that.")
    fixed, varying = map(recurrent_milliseconds, ([50], range(20, 81, 3)))
    print(f"An LSTM step takes {fixed:.1f} ms at length 50, and {varying:.1f} ms at lengths from 20 to 80.")
    os.environ["STILLFLOW_ENGINE"] = "native"
    print("Memory after 1,000 and 101,000 steps: {:.1f} and {:.1f} MB.".format(*memory_over_steps()))
    for name in ("mlp", "pinn", "cifar"):
        print(f"{name}: ten times the batch takes {ten_times_the_batch(name):.1f} times as long;", end=" ")
        print(f"two processes each keep {share_of_solo_speed(name):.0%} of their solo speed.")


if __name__ == "__main__":
    main()
