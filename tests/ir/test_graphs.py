"""Graphs as text, their guards, and what the verifier refuses."""

import numpy as np
import pytest
from primitives import trace

from stillflow.engines.compiling import key_of
from stillflow.ir.printer import text_of
from stillflow.ir.verify import InvalidGraph, verify


def shifted(xp, x, weights):
    xp.exp(x)
    return [xp.tanh(xp.matmul(x[1:], weights)) + xp.tanh(xp.matmul(x[1:], weights))]


def arrays(rows=5, depth=3, other_depth=3):
    return [np.ones((rows, depth), np.float32), np.ones((other_depth, 1), np.float32)]


def test_the_text_of_a_cleaned_graph():
    assert text_of(trace(shifted, arrays(), is_symbolic=True)[0]).splitlines() == [
        "guard s0 - 1 >= 0",
        "guard s1 - 1 >= 0",
        "guard s0 - 2 >= 0",
        "%0: f32[s0, s1] = input(0)",
        "%1: f32[s1, 1] = input(1)",
        "%2: f32[s0 - 1, s1] = slice(%0, [1:+s0 - 1, 0:+s1])",
        "%3: f32[s0 - 1, 1] = matmul(%2, %1)",
        "%4: f32[s0 - 1, 1] = tanh(%3)",
        "%5: f32[s0 - 1, 1] = add(%4, %4)",
        "return %5",
    ]


@pytest.mark.parametrize(
    ("sizes", "symbols"), [((9, 4, 4), [9, 4]), ((2, 1, 1), [2, 1]), ((1, 3, 3), None), ((5, 3, 4), None)]
)
def test_a_signature_binds_the_symbols_of_the_calls_that_it_fits(sizes, symbols):
    given = arrays(*sizes)
    assert trace(shifted, arrays(), is_symbolic=True)[1].match(key_of(given), given) == symbols


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda graph: graph.nodes.reverse(), "does not come before"),
        (lambda graph: graph.nodes.pop(), "not among the nodes"),
        (lambda graph: setattr(graph.nodes[1], "shape", (4, 2)), "should give"),
        (lambda graph: setattr(graph.nodes[1], "args", graph.nodes[1].args[::-1]), "do not fit"),
        (lambda graph: setattr(graph.nodes[2], "primitive", "tan_h"), "not a primitive"),
    ],
)
def test_a_spoilt_graph_is_refused(spoil, message):
    graph = trace(shifted, arrays())[0]
    spoil(graph)
    with pytest.raises(InvalidGraph, match=message):
        verify(graph)
