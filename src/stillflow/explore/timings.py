"""The file in which `stillflow run --profile` records each op's time, together with the graphs that ran."""

from __future__ import annotations

import base64
import json
import os
from pathlib import Path
from typing import NamedTuple

from stillflow.core.graph import Graph
from stillflow.engines.profiling import Profile
from stillflow.formats import graph_reader, staging

DEFAULT_FILE = "stillflow-profile.json"
# Marks a constant whose values the file does not hold.
LEFT_OUT = "_value_left_out"

_FORMAT = "stillflow profile 1"
_ADVICE = "`stillflow run --profile SCRIPT` records one. To name a model, put it before --profile."
_MOST_GRAPHS = 8
_LARGEST_CONSTANT = 1024


class Seconds(NamedTuple):
    """How long something took, and how much all threads worked meanwhile."""

    wall: float
    processor: float


class Timings(NamedTuple):
    """One graph of a recorded run, as a serialized GraphDef, with the time of each op that ran."""

    graph_def: bytes
    ops: dict[str, Seconds]

    def graph(self) -> Graph:
        """The graph, less the values of its large constants."""
        from google.protobuf.message import DecodeError

        graph = Graph()
        try:
            graph_reader.read_graph(graph, type(graph.as_graph_def()).FromString(self.graph_def))
        except DecodeError:
            raise ValueError("The graph in the profile is damaged; record it again.") from None
        for op in graph.get_operations():
            op.origin = None
        return graph


def _outline(graph: Graph) -> str:
    graph_def = graph.as_graph_def()
    for node in graph_def.node:
        if node.op == "Const" and (tensor := node.attr["value"].tensor).ByteSize() > _LARGEST_CONSTANT:
            for field, _ in tensor.ListFields():
                if field.name not in ("dtype", "tensor_shape"):
                    tensor.ClearField(field.name)
            node.attr[LEFT_OUT].b = True
    return base64.b64encode(graph_def.SerializeToString()).decode()


def write_timings(path: str, profile: Profile) -> None:
    """Records the graphs in which sessions spent the most time, the busiest first."""
    by_graph: dict[Graph, dict[str, Seconds]] = {}
    for op, processor in profile.processor.copy().items():
        wall = profile.on_numpy.get(op, 0) + profile.compiled.get(op, 0)
        by_graph.setdefault(op.graph, {})[op.name] = Seconds(wall, processor)
    # The others are the bodies of functions, whose time also counts towards the ops that call them.
    fetched = {label.partition(",")[0].partition(":")[0] for label in profile.steps.copy()}
    graphs = [graph for graph in by_graph if not fetched.isdisjoint(graph.ops)]
    graphs.sort(key=lambda graph: -sum(each.wall for each in by_graph[graph].values()))
    listed = [{"graph_def": _outline(graph), "seconds": by_graph[graph]} for graph in graphs[:_MOST_GRAPHS]]
    staging.write_file(path, json.dumps({"format": _FORMAT, "graphs": listed}).encode())


def _seconds(wall: float, processor: float) -> Seconds:
    if not (0 <= wall < 1e12 and 0 <= processor < 1e12):
        raise ValueError("not a time")
    return Seconds(wall, processor)


def read_timings(path: str | os.PathLike[str], graph: Graph | None = None) -> Timings:
    """The recorded graph that spent the most time in ops of `graph`; without one, the busiest."""
    if not os.path.isfile(path):
        raise FileNotFoundError(f"There is no profile {path}. {_ADVICE}")
    try:
        stored = json.loads(Path(path).read_bytes())
        if stored["format"] != _FORMAT:
            raise ValueError("another format")
        found = [
            Timings(
                base64.b64decode(each["graph_def"]), {name: _seconds(*pair) for name, pair in each["seconds"].items()}
            )
            for each in stored["graphs"]
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise ValueError(f"{path} is not a profile. {_ADVICE}") from None
    if not found:
        raise ValueError(f"The program that {path} profiles ran no op.")
    if graph is None:
        return found[0]
    shared = [each._replace(ops={name: each.ops[name] for name in each.ops if name in graph.ops}) for each in found]
    best = max(shared, key=lambda each: (sum(seconds.wall for seconds in each.ops.values()), len(each.ops)))
    if not best.ops:
        raise ValueError(f"No op in {path} has the name of an op of this model. Leave the model out to see what ran.")
    return best
