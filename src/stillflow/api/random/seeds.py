"""The pair of seeds that a random op gets from the graph's seed and its own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stillflow.core.graph import Graph, get_default_graph

DEFAULT_GRAPH_SEED = 87654321
_MODULUS = 2**31 - 1
_UNCOUNTED = "ops that seeds do not count"


def get_seed(op_seed: int | None) -> tuple[int, int] | tuple[None, None]:
    """The two seeds for a random op, from the graph's and `op_seed`; both are None if neither is set.

    With only a graph seed, an op is seeded by the number of ops made before it.
    """
    graph = get_default_graph()
    if graph.seed is None and op_seed is None:
        return None, None
    first = (DEFAULT_GRAPH_SEED if graph.seed is None else graph.seed) % _MODULUS
    second = (counted_ops(graph) if op_seed is None else op_seed) % _MODULUS
    # To a kernel, two zeros mean no seed at all.
    return (0, _MODULUS) if (first, second) == (0, 0) else (first, second)


def counted_ops(graph: Graph) -> int:
    """The number of ops that TensorFlow's graph would have by now."""
    return graph.version - graph.attachments.get(_UNCOUNTED, 0)


def recount(graph: Graph, count: int) -> None:
    """Sets that number, after ops that TensorFlow builds differently."""
    graph.attachments[_UNCOUNTED] = graph.version - count


def count_unbuilt(count: int) -> None:
    """Moves later ops' seeds as if this many more ops had been built, as TensorFlow does here."""
    graph = get_default_graph()
    recount(graph, counted_ops(graph) + count)


@contextmanager
def uncounted() -> Iterator[None]:
    """A block of ops that TensorFlow does not build, and that therefore must not move later ops' seeds."""
    graph = get_default_graph()
    counted = counted_ops(graph)
    yield
    recount(graph, counted)


def seed_attrs(op_seed: Any) -> dict[str, Any]:
    return dict(zip(("seed", "seed2"), get_seed(op_seed)))


def set_random_seed(seed: int | None) -> None:
    """Seeds the random ops that are built in the default graph from now on, so that each session repeats their numbers.

    An op without a seed of its own takes one from the number of ops before it. After some composite functions that
    count, and so the numbers, differ from 1.15's.
    """
    get_default_graph().seed = seed
