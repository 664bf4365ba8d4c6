"""`tf.function` in graph mode. The body is built into the caller's graph at each call, without AutoGraph."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.api.array import creation
from stillflow.api.data.specs import TensorSpec
from stillflow.api.flow import grouping, structures
from stillflow.core import dtypes, nest, scopes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.operation import Operation
from stillflow.ops import raw

_EFFECTS = frozenset({"Print", "PyFunc", "EagerPyFunc", "ReduceDataset"})


def _has_effect(op: Operation) -> bool:
    definition = op.definition
    return op.type in _EFFECTS or bool(definition and (definition.writes or (definition.stateful and not op.outputs)))


def _made_since(graph: Graph, version: int) -> list[Operation]:
    """The ops of a call, less those that initialize the variables that it made."""
    made = list(itertools.takewhile(lambda op: op.id > version, reversed(graph.ops.values())))[::-1]
    keys = scopes.GraphKeys.GLOBAL_VARIABLES, scopes.GraphKeys.LOCAL_VARIABLES
    initializers = {each.initializer for key in keys for each in graph.get_collection(key)}
    return [op for op in made if op not in initializers]


def _in_program_order(made: list[Operation], context: Any) -> list[Operation]:
    """Makes effects, and the uses of each resource, happen in the order in which they were built. Gives the effects."""
    effects: list[Operation] = []
    last_use: dict[Any, Operation] = {}
    for op in made:
        if op.flow_context is context:
            handles: list[Any] = [each for each in op.inputs if each.dtype is dtypes.resource]
            if _has_effect(op):
                effects.append(op)
            for key in [*handles, *["effect"] * _has_effect(op)]:
                if key in last_use:
                    op.add_control_inputs([last_use[key]])
                last_use[key] = op
    return effects


def _refuse_lost_effects(made: list[Operation], ends: list[Operation]) -> None:
    needed, pending, inside = set(ends), list(ends), set(made)
    while pending:
        op = pending.pop()
        sources = {*(each.op for each in op.inputs), *op.control_inputs} & inside - needed
        needed |= sources
        pending += sources
    for op in made:
        if _has_effect(op) and op not in needed:
            raise NotImplementedError(
                f"'{op.name}' is in a cond or a loop of a tf.function, and no result depends on it, so it would "
                "never run. Make a result depend on it with tf.control_dependencies."
            )


def _call(func: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    graph = get_default_graph()
    version = graph.version
    result = func(*args, **kwargs)
    made = _made_since(graph, version)
    effects = _in_program_order(made, graph.building.flow_context)
    with scopes.control_dependencies(effects[-1:]):
        if result is None:
            ends = [grouping.no_op()] if effects else []
            result = ends[0] if ends else None
        else:
            leaves = [each if each is None else _returned(each) for each in nest.flatten(result)]
            ends = [part.op for each in leaves if each is not None for part in structures.all_parts(each)]
            result = nest.pack_sequence_as(result, leaves)
    _refuse_lost_effects(made, [*ends, *effects])
    return result


def _returned(value: Any) -> Any:
    if isinstance(value, Operation):
        return grouping.with_dependencies([value], convert_to_tensor(True))
    return structures.rebuilt(value, [raw.Identity(part) for part in structures.all_parts(value)])


def _as_given(value: Any) -> Any:
    return convert_to_tensor(value) if isinstance(value, np.ndarray) else value


def _as_specified(spec: Any, value: Any) -> Any:
    tensor = convert_to_tensor(value, preferred_dtype=spec.dtype)
    if not spec.is_compatible_with(tensor):
        raise ValueError(f"The argument {tensor!r} does not fit {spec} of the input_signature.")
    return tensor


class ConcreteFunction:
    """A function with the types and shapes of its results, which one call that never runs has shown."""

    def __init__(self, call: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        def example(value: Any) -> Any:
            return creation.placeholder(value.dtype, value.shape) if isinstance(value, TensorSpec) else value

        self._call = call
        self.structured_outputs = results = call(
            *nest.map_structure(example, args), **nest.map_structure(example, kwargs)
        )
        self.output_shapes = nest.map_structure(lambda each: getattr(each, "shape", None), results)
        self.output_dtypes = nest.map_structure(lambda each: getattr(each, "dtype", None), results)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    experimental_autograph_options: Any = None,
    experimental_relax_shapes: bool = False,
    experimental_compile: bool | None = None,
) -> Any:
    """Decorates a function so that its effects all happen, in order, before its results are ready.

    A Python `if` or `for` on a tensor fails, whatever `autograph` says: write tf.cond or tf.while_loop.
    """
    if func is None:
        return functools.partial(function, input_signature=input_signature)

    def call(*args: Any, **kwargs: Any) -> Any:
        if input_signature is None:
            return _call(func, [_as_given(each) for each in args], {key: _as_given(kwargs[key]) for key in kwargs})
        given = inspect.signature(func).bind(*args, **kwargs).args
        # A method's `self` comes before what the signature describes.
        skipped = max(len(given) - len(input_signature), 0)
        described = nest.map_structure_up_to(
            list(input_signature), _as_specified, list(input_signature), list(given[skipped:])
        )
        return _call(func, [*given[:skipped], *described], {})

    def concrete(*args: Any, **kwargs: Any) -> ConcreteFunction:
        return ConcreteFunction(call, *(args if args or kwargs else input_signature or ()), **kwargs)

    functools.update_wrapper(call, func, updated=())
    vars(call).update(python_function=func, input_signature=input_signature, get_concrete_function=concrete)
    return call
