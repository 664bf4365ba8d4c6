"""Symbolic sizes against Python's integers."""

import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stillflow.arrays.spans import span_of
from stillflow.ir.dims import Dim, Sizes, common_divisor, maximum, minimum, quotient
from stillflow.ir.formulas import Formulas

FUNCTIONS = [operator.add, operator.sub, operator.mul, maximum, minimum]
LEAVES = st.sampled_from(["a", "b", "c"]) | st.integers(-3, 9)
EXPRESSIONS = st.recursive(
    LEAVES,
    lambda parts: (
        st.tuples(st.sampled_from(FUNCTIONS), parts, parts)
        | st.tuples(st.sampled_from([operator.floordiv, operator.mod]), parts, st.sampled_from(["a", 2, 3, 8, -2]))
    ),
    max_leaves=8,
)
VALUES = st.tuples(*[st.integers(1, 12)] * 3)


def evaluated(expression, values):
    if type(expression) is tuple:
        return expression[0](*(evaluated(each, values) for each in expression[1:]))
    return values["abc".index(expression)] if type(expression) is str else expression


def symbols(examples):
    sizes = Sizes()
    return sizes, [sizes.symbol(each, each) for each in examples]


def at(size, values):
    return size.at(values) if type(size) is Dim else size


@settings(max_examples=300)
@given(EXPRESSIONS, VALUES, VALUES)
def test_an_expression_has_its_value_at_any_size(expression, examples, others):
    size = evaluated(expression, symbols(examples)[1])
    assert getattr(size, "example", size) == evaluated(expression, examples)
    assert at(size, others) == Formulas([size], 3)(list(others))[0] == evaluated(expression, others)


@settings(max_examples=300)
@given(EXPRESSIONS, st.sampled_from([operator.lt, operator.ge, operator.eq, operator.ne]), VALUES, VALUES)
def test_a_comparison_holds_wherever_its_guards_do(expression, compare, examples, others):
    sizes, (a, b, c) = symbols(examples)
    answer = compare(evaluated(expression, (a, b, c)), b + 1)
    assert all(each.at(examples) >= 0 for each in sizes.guards)
    if all(each.at(others) >= 0 for each in sizes.guards):
        assert answer == compare(evaluated(expression, others), others[1] + 1)


@settings(max_examples=200)
@given(*[st.none() | LEAVES] * 2, st.sampled_from([1, 2, -1, -3]), VALUES, VALUES)
def test_a_span_is_pythons_slice(start, stop, step, examples, others):
    sizes, known = symbols(examples)
    span = span_of(known[0], slice(evaluated(start, known), evaluated(stop, known), step))
    for values in (examples, others):
        if all(each.at(values) >= 0 for each in sizes.guards):
            expected = range(values[0])[evaluated(start, values) : evaluated(stop, values) : step]
            assert [at(span.start, values) + n * step for n in range(at(span.count, values))] == list(expected)


def test_equal_polynomials_are_one_object_and_leave_no_guard():
    sizes, (a, b, _) = symbols((4, 6, 9))
    before = set(sizes.guards)
    assert (a + 1) * (b + 2) - 2 is a * b + b + 2 * a
    assert a * b * 128 // (a * 4) is 32 * b
    assert a * b - b * a == 0
    assert a + b > 1
    assert set(sizes.guards) == before


def test_division_that_is_exact_at_every_size():
    _, (a, b, c) = symbols((4, 6, 12))
    assert quotient((a + 1) * b * 6, 2 * a + 2) is 3 * b
    assert quotient(c, a) is None
    assert common_divisor(4 * a * (b + 1), 6 * (b + 1) * c) is 2 * b + 2


def test_a_closed_trace_takes_no_more_decisions():
    sizes, (a, b, _) = symbols((4, 4, 9))
    sizes.is_closed = True
    assert a != b
    with pytest.raises(TypeError, match="closed"):
        _ = a < b
    with pytest.raises(TypeError, match="closed"):
        int(a)
