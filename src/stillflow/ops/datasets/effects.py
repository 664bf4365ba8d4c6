"""Whether a function's calls may be made early, together, twice, or on several threads."""

from __future__ import annotations

from stillflow.core.attrs import FunctionRef
from stillflow.core.operation import Operation
from stillflow.ops.context import Context, reached_ops

# Stateful, but they change nothing, and what they read stays as it is while a pipeline runs.
READ_ONLY = ("Assert", "LookupTableFind", "LookupTableFindV2", "LookupTableSize", "LookupTableSizeV2", "ReadFile")
_OTHER_SAMPLERS = ("TruncatedNormal", "Multinomial")


def calls_functions(op: Operation) -> bool:
    values = (each for value in op.attrs.values() for each in (value if type(value) is tuple else [value]))
    return op.definition is None or any(type(each) is FunctionRef for each in values)


def is_sampler(op: Operation) -> bool:
    """Its only state is its place in a stream of random numbers."""
    return (
        "seed2" in op.attrs
        and (op.type.startswith(("Random", "Sample")) or op.type in _OTHER_SAMPLERS)
        and not (op.type.endswith(("Dataset", "Queue", "QueueV2")))
    )


def is_ordered(op: Operation) -> bool:
    if op.definition is None:
        return op.type not in op.graph.functions
    if op.type.startswith(("PyFunc", "EagerPyFunc")) or op.type == "GeneratorDataset":
        return True
    if op.type in READ_ONLY or op.type.removesuffix("V2").endswith("Dataset"):
        return False
    if "seed2" in op.attrs:
        return bool(op.attrs.get("seed") or op.attrs["seed2"])
    return op.definition.stateful


def ordered_op(ctx: Context, reference: FunctionRef) -> str | None:
    """The type of an op in the function whose results or effects depend on the order of the calls, if there is one."""
    function = ctx.library_function(reference)
    return ctx.resources.get(
        ("ordered op", function), lambda: next((op.type for op in reached_ops(function) if is_ordered(op)), None)
    )
