"""The planner knows ops by their traits, so an op of any name is planned as its `@op` declares."""

import ast
from pathlib import Path

import pytest

import stillflow as tf
from stillflow import plan
from stillflow.api.distributed import job  # noqa: F401 (defines the collectives)
from stillflow.core import registry, roles
from stillflow.ops import families, raw
from stillflow.plan.planner import make_plan


@pytest.fixture
def define():
    """Gives a builder for a new op type, which lasts for one test."""
    made = []

    def define(op_type, signature, kernel, **traits):
        definition = registry.op(op_type, signature, **traits)(kernel)
        made.append(op_type)
        return lambda *inputs: raw.build(definition, *inputs)

    yield define
    for op_type in made:
        del registry.DEFINITIONS[op_type]


def never_runs(xp, *inputs):
    raise AssertionError("The planner should have made no step for this op.")


def planned(*fetches):
    return [step.op for step in make_plan([], fetches, []).steps]


@pytest.mark.parametrize("path", sorted(Path(plan.__file__).parent.glob("*.py")), ids=lambda path: path.name)
def test_the_planner_never_asks_for_a_type(path):
    nodes = ast.walk(ast.parse(path.read_text()))
    assert not [node.lineno for node in nodes if isinstance(node, ast.Attribute) and node.attr == "type"]


def test_an_identity_makes_no_step(define):
    same = define("Same", "input: T -> output: T", never_runs, role=roles.IDENTITY)
    assert planned(same(tf.constant(3.0))) == []


def test_a_switch_and_a_merge_make_a_branch(define):
    fork = define("Fork", "data: T, pred: bool -> no: T, yes: T", never_runs, role=roles.SWITCH)
    join = define("Join", "inputs: N*T -> output: T, index: int32", never_runs, role=roles.MERGE)
    flag = tf.placeholder(tf.bool, [])
    no, yes = fork(tf.constant(3.0), flag)
    result = join([no - 1, yes * 2]).output
    assert [tf.Session().run(result, {flag: each}) for each in (False, True)] == [2, 6]


@pytest.mark.parametrize("op_type, role", [("Hole", roles.PLACEHOLDER), ("PlaceholderInNameOnly", None)])
def test_feeding_replaces_only_a_placeholder(define, op_type, role):
    hole = define(op_type, "-> output: float32", never_runs, role=role)()
    assert len(make_plan([hole], [], [hole.op]).steps) == (role is None)


@pytest.mark.parametrize("blocking", [False, True])
def test_a_blocking_op_follows_the_other_inputs(define, blocking):
    first = define("Take", "-> output: float32", never_runs, host=True, blocking=blocking)()
    second = define("Give", "-> output: float32", never_runs, host=True)()
    assert planned(first, second) == ([second.op, first.op] if blocking else [first.op, second.op])


def test_an_op_without_a_definition_has_no_role():
    unknown = tf.get_default_graph().add_op("PlaceholderOfAnotherLibrary", [], [tf.float32], "unknown", {})
    assert unknown.role is None
    assert planned(unknown.outputs[0]) == [unknown]


def test_the_traits_for_engines_are_on_the_right_ops():
    families.load_all()
    definitions = registry.DEFINITIONS

    def having(trait):
        return {op_type for op_type, definition in definitions.items() if getattr(definition, trait)}

    assert having("collective") == {"HorovodAllreduce", "HorovodAllgather", "HorovodBroadcast", "HorovodJoin"}
    assert having("checkpoint") == {"Save", "SaveSlices", "SaveV2", "Restore", "RestoreSlice", "RestoreV2"}
    callers = {
        op_type for op_type, each in definitions.items() if "FunctionRef" in each.kernel.__annotations__.values()
    }
    assert having("dataset") == {op_type for op_type in callers if "Dataset" in op_type}
