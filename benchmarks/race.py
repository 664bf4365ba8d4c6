"""Races Stillflow against TensorFlow, PyTorch, JAX and ONNX Runtime, where they are installed.

Each measurement has a process of its own. A step's time is the lower quartile after a warm-up. The exit status is 1
if a peer's answer differs from Stillflow's.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import frameworks
import workloads

NAMES = {"tensorflow": "TensorFlow", "torch": "PyTorch", "jax": "JAX", "onnxruntime": "ONNX Runtime"}
AGREEMENT = 2e-3


def measure(python, function, *arguments):
    with tempfile.TemporaryDirectory() as cold_cache:
        command = [python, str(Path(__file__).with_name("measure.py")), function, json.dumps(arguments)]
        done = subprocess.run(
            command, env={**os.environ, "STILLFLOW_CACHE": cold_cache}, capture_output=True, text=True
        )
    if done.returncode:
        sys.exit(f"{function} {arguments} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def is_installed(python, package):
    test = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({package!r}))"
    return subprocess.run([python, "-c", test]).returncode == 0


def milliseconds(seconds):
    return f"{seconds * 1e3:.3g}" if seconds < 0.1 else f"{seconds * 1e3:.0f}"


def row(name, results, peers, operations, peak):
    ours = results["stillflow"]
    cells = [name, milliseconds(ours["step"])]
    for peer in peers:
        theirs = results[peer]
        cells.append(f"{milliseconds(theirs['step'])} ({theirs['step'] / ours['step']:.1f}x)" if theirs else "")
    memory = " / ".join(
        f"{results[each]['memory'] / 1e6:.0f}" for each in ("stillflow", "tensorflow") if each in results
    )
    return [*cells, f"{operations / ours['step'] / peak:.0%}", f"{ours['pause']:.2f}", memory]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=f"default: all of {', '.join(workloads.ALL)}")
    parser.add_argument("--peers-python", default=sys.executable, help="the Python that has the other frameworks")
    parser.add_argument("--peers", nargs="*", choices=list(frameworks.ALL)[1:], default=list(frameworks.ALL)[1:])
    parser.add_argument("--seconds", type=float, default=2, help="how long to measure; the warm-up is twice that")
    parser.add_argument("--graph", type=Path, help="also race this frozen GraphDef, on random float32 feeds")
    parser.add_argument("--feed", action="append", default=[], metavar="TENSOR=1,224,224,3")
    parser.add_argument("--fetch", action="append", default=[], metavar="TENSOR")
    parser.add_argument("--json", type=Path, help="write the figures here too, for chart.py")
    options = parser.parse_args()
    if unknown := set(options.names) - set(workloads.ALL):
        parser.error(f"there is no workload {', '.join(sorted(unknown))}")
    if bool(options.graph) != bool(options.fetch):
        parser.error("--graph and --fetch go together")
    return options


def main():
    options = parse_arguments()
    chosen = {name: name for name in options.names or ([] if options.graph else workloads.ALL)}
    if options.graph:
        shapes = {name: json.loads(f"[{shape}]") for name, _, shape in (each.partition("=") for each in options.feed)}
        chosen[options.graph.stem] = {"path": str(options.graph), "shapes": shapes, "fetches": options.fetch}
    peers = [peer for peer in options.peers if is_installed(options.peers_python, peer)]
    peak = measure(sys.executable, "matrix_product_peak")
    print(f"Matrix-product peak: {peak / 1e9:.0f} GFLOP/s. Times are ms a step; in brackets, Stillflow's speed-up.\n")
    memory = "Peak MB" + " (ours / TF)" * ("tensorflow" in peers)
    header = ["Workload", "Stillflow", *map(NAMES.get, peers), "Share of peak", "Compile s", memory]
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    figures, disagreements = {}, []
    for name, workload in chosen.items():
        pythons = {"stillflow": sys.executable, **dict.fromkeys(peers, options.peers_python)}
        results = figures[name] = {
            each: measure(pythons[each], "timings", each, workload, options.seconds) for each in pythons
        }
        print(
            "| " + " | ".join(row(name, results, peers, measure(sys.executable, "arithmetic", workload), peak)) + " |",
            flush=True,
        )
        ours = results["stillflow"]["answer"]
        for peer in filter(results.get, peers):
            if not abs(results[peer]["answer"] - ours) <= AGREEMENT * abs(ours):
                disagreements.append(f"{name}: Stillflow computes {ours}, {NAMES[peer]} {results[peer]['answer']}")
    if options.json:
        options.json.write_text(json.dumps(figures, indent=1))
    sys.exit("\n".join(disagreements) or None)


if __name__ == "__main__":
    main()
