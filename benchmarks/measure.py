"""Measures one workload on one framework, in this process, and prints the figures as JSON. `race.py` launches it."""

import json
import math
import os
import resource
import sys
import time

import frameworks
import numpy as np
import workloads


def times_of(step, seconds):
    times, end = [], time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return times


def build(framework, workload):
    if isinstance(workload, str):
        return frameworks.ALL[framework]().step(workloads.ALL[workload]())
    return frameworks.ALL[framework]().frozen_step(**workload) if framework in ("stillflow", "tensorflow") else None


def timings(framework, workload, seconds):
    step = build(framework, workload)
    if step is None:
        return None
    warm_up = times_of(step, 2 * seconds)
    steady = float(np.percentile(times_of(step, seconds), 25))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    # The answer comes from compiled code too: the third step from fresh weights.
    os.environ["STILLFLOW_ENGINE"] = "native"
    workloads.random.seed(1)
    if isinstance(workload, str):
        step = build(framework, workload)
    answer = float(np.abs([step() for _ in range(3)][-1]).mean())
    return {"step": steady, "pause": max(warm_up), "memory": peak, "answer": answer}


def arithmetic(workload):
    """The floating-point operations in one step's products and convolutions, counted as NumPy's engine runs them."""
    from stillflow.arrays.numpy_arrays import NUMPY

    os.environ["STILLFLOW_ENGINE"] = "numpy"
    step, counts = build("stillflow", workload), []
    rules = {
        "matmul": lambda result, a, b: result.size * a.shape[-1],
        "conv": lambda result, x, filters, window: result.size * math.prod(filters.shape[:-1]),
        "conv_input_grad": lambda result, grad, filters, *_: grad.size * math.prod(filters.shape[:-1]),
        "conv_filter_grad": lambda result, x, grad, window: grad.size * math.prod(result.shape[:-1]),
        "depthwise": lambda result, x, filters, window: result.size * math.prod(window.size),
    }

    def counting(primitive, rule):
        def run(*args):
            result = primitive(*args)
            counts.append(2 * rule(result, *args))
            return result

        return run

    for name, rule in rules.items():
        setattr(NUMPY, name, counting(getattr(NUMPY, name), rule))
    step()
    return sum(counts)


def matrix_product_peak():
    """Operations a second in the faster of NumPy's and Stillflow's large matrix products."""
    square = np.ones((1536, 1536), np.float32)
    product = workloads.Workload({"b": square}, [square], lambda f, w, a: f.matmul(a, w["b"]), None)
    steps = frameworks.ALL["stillflow"]().step(product), lambda: square @ square
    return 2 * len(square) ** 3 / min(min(times_of(step, 2)) for step in steps)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
