"""Draws the speed-ups that `race.py --json FIGURES` measured: chart.py FIGURES OUT.svg. It needs matplotlib."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from race import NAMES

figures = json.loads(Path(sys.argv[1]).read_text())
plt.rcParams["svg.fonttype"] = "none"
figure, axes = plt.subplots(figsize=(8, 4.5), layout="constrained")
for (peer, label), marker in zip(NAMES.items(), "os^D"):
    ratios = {name: each[peer]["step"] / each["stillflow"]["step"] for name, each in figures.items() if each.get(peer)}
    axes.scatter(ratios.values(), [list(figures).index(name) for name in ratios], label=label, marker=marker, zorder=2)
axes.axvline(1, color="black", linewidth=1)
axes.set_xscale("log")
axes.set_xticks([0.5, 1, 2, 3, 5, 10, 20, 50], ["0.5x", "1x", "2x", "3x", "5x", "10x", "20x", "50x"])
axes.set_yticks(range(len(figures)), figures)
axes.invert_yaxis()
axes.set_xlabel("The peer's time over Stillflow's. Right of the line, Stillflow is faster.")
axes.grid(color="0.9")
axes.legend(loc="lower right")
figure.savefig(sys.argv[2], metadata={"Date": None})
