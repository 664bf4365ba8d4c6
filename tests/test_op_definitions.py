"""Each op's signature and attrs are TensorFlow 1.15.5's, so that each can read the other's graphs."""

import json

import harness
import pytest

from stillflow.core import dtypes
from stillflow.core.registry import DEFINITIONS, GRADIENTS
from stillflow.formats import protos
from stillflow.formats.graph_proto import attr_from_proto
from stillflow.ops import families

families.load_all()
RECORDED = json.loads(harness.answers_path("op_definitions").read_text())
KINDS = {
    "str": "string",
    "bytes": "string",
    "DType": "type",
    "TensorShape": "shape",
    "Array": "tensor",
    "FunctionRef": "func",
}


def spelled(argument):
    count = (argument.count_attr or "") + "*" * argument.is_list
    return f"{argument.name}: {'ref ' * argument.is_ref}{count}{argument.type_attr or argument.dtype.name}"


def kind_of(annotation):
    inner = annotation.removeprefix("Sequence[").rstrip("]")
    return ("{}" if inner == annotation else "list({})").format(KINDS.get(inner, inner))


@pytest.mark.parametrize("op_type", sorted(DEFINITIONS.keys() & RECORDED.keys()))
def test_definition_is_tensorflows(op_type):
    definition, (inputs, outputs, attrs) = DEFINITIONS[op_type], RECORDED[op_type]
    assert [spelled(each) for each in definition.inputs] == inputs
    assert [spelled(each) for each in definition.outputs] == outputs
    assert sorted(definition.coercions) == sorted(attrs)
    inferred = {name for each in definition.inputs for name in (each.type_attr, each.count_attr)}
    for name, (kind, *default) in attrs.items():
        if name in definition.keywords:
            assert kind_of(definition.kernel.__annotations__[name]) == kind, name
        if default and name not in inferred:
            expected = definition.coercions[name](
                attr_from_proto(protos.AttrValue.FromString(bytes.fromhex(default[0])))
            )
            assert repr(definition.defaults.get(name)) == repr(expected), name


def test_the_same_ops_pass_no_gradient():
    """Stopping a gradient where TensorFlow refuses to differentiate would train with a part of it, silently."""

    def may_be_inexact(definition, arguments):
        return any(
            each.is_floating or each.is_complex
            for argument in arguments
            for each in (
                [argument.dtype] if argument.dtype else definition.types.get(argument.type_attr, dtypes.FLOATS)
            )
        )

    passes_none = json.loads(harness.answers_path("passing_no_gradient").read_text())
    # TensorFlow has a function for each of these, which gives None.
    passes_none |= dict.fromkeys(("Ceil", "Floor", "FloorDiv", "Rint", "Round", "TruncateDiv"), True)
    differing = [
        name
        for name, definition in DEFINITIONS.items()
        if name in RECORDED
        and may_be_inexact(definition, definition.inputs)
        and may_be_inexact(definition, definition.outputs)
        and (GRADIENTS.get(name, False) is None) != passes_none.get(name, False)
    ]
    assert differing == []
