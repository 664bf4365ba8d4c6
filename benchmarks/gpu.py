"""Checks the xla engine on a GPU: its answers, then its step times beside JAX's and eager PyTorch's, TF32 off.

The exit status is 1 if a test fails, an answer differs, or a step takes over 1.1 times as long as JAX's.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import frameworks
import measure
import numpy as np
import race
import workloads

SLOWEST = 1.1


def timings(framework, name, seconds):
    workload = workloads.ALL[name]()
    if framework == "torch":
        import torch

        device, forward = "cuda" if torch.cuda.is_available() else "cpu", workload.forward
        torch.set_default_device(device)
        torch.backends.cudnn.allow_tf32 = False
        workload = workload._replace(forward=lambda f, w, *inputs: forward(f, w, *(x.to(device) for x in inputs)))
    step = frameworks.ALL[framework]().step(workload)
    answer = float(np.abs([step() for _ in range(3)][-1]).mean())
    measure.times_of(step, seconds)
    return {"step": float(np.percentile(measure.times_of(step, seconds), 25)), "answer": answer}


def in_own_process(python, expression, **settings):
    """So that no framework meets GPU memory that another holds."""
    source = f"import gpu, json; print(json.dumps({expression}))"
    environment = {**os.environ, "JAX_DEFAULT_MATMUL_PRECISION": "highest", **settings}
    done = subprocess.run([python, "-c", source], cwd=Path(__file__).parent, env=environment, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(f"{expression} failed.")
    return json.loads(done.stdout.splitlines()[-1])


def gpu_names():
    import stillflow as tf

    return [each.physical_device_desc for each in tf.Session().list_devices() if each.device_type == "GPU"]


def race_on_device(options):
    pythons = {"stillflow": sys.executable, "jax": sys.executable}
    if race.is_installed(options.torch_python, "torch"):
        pythons["torch"] = options.torch_python
    print("| Workload | Stillflow, ms | JAX, ms | PyTorch, ms | Stillflow / JAX |\n" + "|---" * 5 + "|")
    for name in options.names:
        results = {
            each: in_own_process(python, f"gpu.timings{each, name, options.seconds}", STILLFLOW_ENGINE="xla")
            for each, python in pythons.items()
        }
        ours = results["stillflow"]
        ratio = ours["step"] / results["jax"]["step"]
        times = [race.milliseconds(results[each]["step"]) if each in results else "" for each in (*pythons, "")][:3]
        print(f"| {name} | {' | '.join(times)} | {ratio:.2f} |", flush=True)
        if ratio > SLOWEST:
            yield f"{name}: {ratio:.2f} times as long as JAX"
        for peer, theirs in results.items():
            if not abs(theirs["answer"] - ours["answer"]) <= race.AGREEMENT * abs(ours["answer"]):
                yield f"{name}: Stillflow computes {ours['answer']}, {race.NAMES[peer]} {theirs['answer']}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", default=["cifar", "lstm", "transformer"])
    parser.add_argument("--also", action="append", default=[], metavar="COMMAND", help="your own check, run on xla")
    parser.add_argument("--no-tests", action="store_true", help="only measure")
    parser.add_argument("--on-cpu", action="store_true", help="go on without a GPU")
    parser.add_argument("--seconds", type=float, default=2, help="how long to warm up, and to measure")
    parser.add_argument("--torch-python", default=sys.executable, help="the Python that has PyTorch")
    options = parser.parse_args()
    gpus = in_own_process(sys.executable, "gpu.gpu_names()", STILLFLOW_ENGINE="auto")
    if not gpus and not options.on_cpu:
        sys.exit("Stillflow finds no GPU. Install JAX's CUDA build, as in: pip install 'jax[cuda12]'")
    print(*gpus[:1] or ["On the CPU"], flush=True)
    failures = []
    if not options.no_tests:
        tests, environment = (
            [sys.executable, "-m", "pytest", "-k", "xla"],
            {**os.environ, "STILLFLOW_ALL_XLA_TESTS": "1"},
        )
        if subprocess.run(tests, cwd=Path(__file__).parents[1], env=environment).returncode:
            failures.append("The tests failed.")
    for command in options.also:
        if subprocess.run(command, shell=True, env={**os.environ, "STILLFLOW_ENGINE": "xla"}).returncode:
            failures.append(f"{command} failed.")
    sys.exit("\n".join([*failures, *race_on_device(options)]) or None)


if __name__ == "__main__":
    main()
