"""Races Stillflow against TensorFlow on whole jobs: changing shapes, input from files, Keras and Estimator.

Each run has a process of its own and a cold cache. Its time runs from the first op built to the last step, compiling
included. The exit status is 1 if a peer's answer differs from Stillflow's.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FILES = {
    "jobs.py": ["tagger", "encoder", "decoder", "graphs", "segmenter"],
    "input_jobs.py": ["queues", "buckets", "sequences"],
    "fit_jobs.py": ["keras_convnet", "keras_lstm", "wide_and_deep", "bert"],
}
JOBS = {job: Path(__file__).resolve().with_name(file) for file, jobs in FILES.items() for job in jobs}
# TensorFlow 2 has no Estimator.
ONLY_ON_1_15 = ("wide_and_deep", "bert")
STILLFLOW = [sys.executable, "-m", "stillflow", "run"]
# Training magnifies rounding: the two TensorFlows themselves can differ by 0.1%.
AGREEMENT = 5e-3


def launch(command, folder):
    with tempfile.TemporaryDirectory() as cold_cache:
        environment = {**os.environ, "STILLFLOW_CACHE": cold_cache}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def measure(launchers, job, steps):
    arguments = [str(JOBS[job]), job, *([] if steps is None else [str(steps)])]
    with tempfile.TemporaryDirectory() as folder:
        launch([*STILLFLOW, *arguments, "--write-input"], folder)
        return [json.loads(launch([*launcher, *arguments], folder).splitlines()[-1]) for launcher in launchers]


def version_of(python):
    return launch([python, "-c", "import tensorflow; print(tensorflow.__version__)"], None).strip()


def print_row(cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(versions):
    names = [f"TensorFlow {version} s" for version in versions]
    header = ["Job", "Stillflow s", *names, *["Speed-up"] * bool(names), "Peak MB" + " (same order)" * bool(names)]
    print_row(header)
    print("|---" * len(header) + "|")


def row(job, ours, peers, versions):
    seconds = {peer["version"]: f"{peer['seconds']:.2f}" for peer in peers}
    speed_up = f"{min(peer['seconds'] for peer in peers) / ours['seconds']:.2f}x" if peers else ""
    memory = " / ".join(f"{run['memory'] / 1e6:.0f}" for run in (ours, *peers))
    return [
        job,
        f"{ours['seconds']:.2f}",
        *(seconds.get(each, "") for each in versions),
        *[speed_up] * bool(versions),
        memory,
    ]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="JOB", help=f"default: all of {', '.join(JOBS)}")
    parser.add_argument(
        "--peer",
        action="append",
        default=[],
        metavar="PYTHON",
        help="a Python with TensorFlow 1.15, or with TensorFlow 2 and tf_keras; the speed-up is over the fastest peer",
    )
    parser.add_argument("--steps", type=int, help="this many steps, instead of each job's own number")
    options = parser.parse_args()
    if unknown := set(options.names) - set(JOBS):
        parser.error(f"there is no job {', '.join(sorted(unknown))}")
    if missing := [python for python in options.peer if not shutil.which(python)]:
        parser.error(f"there is no Python at {', '.join(missing)}")
    if options.steps is not None and options.steps < 1:
        parser.error("a job takes at least one step")
    return options


def main():
    options = parse_arguments()
    pythons = {version_of(python): os.path.abspath(shutil.which(python)) for python in options.peer}
    print_header(pythons)
    disagreements = []
    for job in options.names or JOBS:
        able = [[python] for version, python in pythons.items() if version[0] == "1" or job not in ONLY_ON_1_15]
        ours, *peers = measure([STILLFLOW, *able], job, options.steps)
        print_row(row(job, ours, peers, pythons))
        disagreements += [
            f"{job}: Stillflow computes {ours['answer']}, TensorFlow {peer['version']} {peer['answer']}"
            for peer in peers
            if not abs(peer["answer"] - ours["answer"]) <= AGREEMENT * abs(ours["answer"])
        ]
    sys.exit("\n".join(disagreements) or None)


if __name__ == "__main__":
    main()
