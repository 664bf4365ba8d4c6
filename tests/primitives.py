"""Traces a function of the array primitives, with no graph or session around it."""

from stillflow.engines.compiling import key_of
from stillflow.ir.guards import Guards, History
from stillflow.ir.passes import run_passes
from stillflow.ir.tracer import Tracer


def trace(function, arrays, is_symbolic=False):
    """The graph, and its signature. If `is_symbolic`, so are the arrays' sizes, other than 0 and 1."""
    key, history = key_of(arrays), History()
    history.add(key, arrays)
    guards = Guards(key, arrays, history if is_symbolic else None, {n for each in arrays for n in each.shape})
    tracer = Tracer(guards, lambda dtype: True)
    inputs = [tracer.source("input", place, each.dtype, guards.key[place]) for place, each in enumerate(arrays)]
    graph = tracer.finish(function(tracer, *inputs))
    return run_passes(graph), guards.signature()
