"""Races Stillflow against TensorFlow on the whole jobs of `jobs.py`, whose shapes change from step to step.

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

JOBS = ["tagger", "encoder", "decoder", "graphs", "segmenter"]
STILLFLOW = [sys.executable, "-m", "stillflow", "run"]
# Training magnifies rounding: the two TensorFlows themselves can differ by 0.1%.
AGREEMENT = 5e-3


def measure(launcher, job, steps):
    command = [*launcher, str(Path(__file__).with_name("jobs.py")), job, *([] if steps is None else [str(steps)])]
    with tempfile.TemporaryDirectory() as cold_cache:
        done = subprocess.run(
            command, env={**os.environ, "STILLFLOW_CACHE": cold_cache}, capture_output=True, text=True
        )
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def print_row(cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(peers):
    names = [f"TensorFlow {peer['version']} s" for peer in peers]
    header = ["Job", "Stillflow s", *names, *["Speed-up"] * bool(peers), "Peak MB" + " (same order)" * bool(peers)]
    print_row(header)
    print("|---" * len(header) + "|")


def row(job, ours, peers):
    runs = [ours, *peers]
    speed_up = [f"{min(peer['seconds'] for peer in peers) / ours['seconds']:.2f}x"] if peers else []
    memory = " / ".join(f"{run['memory'] / 1e6:.0f}" for run in runs)
    return [job, *(f"{run['seconds']:.2f}" for run in runs), *speed_up, memory]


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
    launchers, disagreements = [STILLFLOW, *([python] for python in options.peer)], []
    for index, job in enumerate(options.names or JOBS):
        ours, *peers = (measure(launcher, job, options.steps) for launcher in launchers)
        if index == 0:
            print_header(peers)
        print_row(row(job, ours, peers))
        disagreements += [
            f"{job}: Stillflow computes {ours['answer']}, TensorFlow {peer['version']} {peer['answer']}"
            for peer in peers
            if not abs(peer["answer"] - ours["answer"]) <= AGREEMENT * abs(ours["answer"])
        ]
    sys.exit("\n".join(disagreements) or None)


if __name__ == "__main__":
    main()
