"""`tf.while_loop`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.flow import context_protos, structures
from stillflow.api.flow.contexts import Loop, captured_in, local
from stillflow.core import nest, scopes
from stillflow.core.composites import IndexedSlices, SparseTensor
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import IntLike, Nest
from stillflow.core.shapes import Shape, TensorShape, format_shape, relax
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _fits(shape: Shape, invariant: Shape) -> bool:
    return relax(shape, invariant) == invariant


def _any_length(shape: Shape) -> Shape:
    return shape and (None, *shape[1:])


def _invariants_of(leaf: Any, parts: list[Tensor], given: Any) -> list[Shape]:
    """The shape that each part of a loop variable keeps."""
    shape = given if given is None or isinstance(given, TensorShape) else getattr(given, "shape", None)
    if given is not None and not isinstance(shape, TensorShape):
        raise TypeError(f"A shape invariant must be a tf.TensorShape, not {given!r}.")
    if isinstance(leaf, SparseTensor):
        rank = parts[2].extents if shape is None else shape.extents
        return [(None, rank[0] if rank else None), (None,), rank]
    if shape is None:
        return [part.extents for part in parts]
    if isinstance(leaf, IndexedSlices):
        return [_any_length(shape.extents), (None,), *(part.extents for part in parts[2:])]
    return [shape.extents]


def _check_iteration(initial: Tensor, merged: Tensor, following: Tensor) -> None:
    if following.dtype.base_dtype is not merged.dtype:
        raise ValueError(
            f"The loop variable {initial.name} enters the loop as {merged.dtype.name}, but is "
            f"{following.dtype.name} after one iteration. Convert it with tf.cast."
        )
    if not _fits(following.extents, merged.extents):
        raise ValueError(
            f"A loop's body changes the shape of '{initial.name}' from {format_shape(merged.extents)} to "
            f"{format_shape(following.extents)}. To let it vary, give tf.while_loop less specific "
            "shape_invariants; if it does not vary, say so with set_shape."
        )


def _build(loop: Loop, cond: Callable[..., Any], body: Callable[..., Any], loop_vars: Any, invariants: Any) -> Any:
    leaves = nest.flatten(loop_vars)
    given = [None] * len(leaves) if invariants is None else nest.flatten_up_to(loop_vars, invariants, check_types=False)
    parts = [[local(convert_to_tensor(part)) for part in structures.parts_of(leaf)] for leaf in leaves]
    initials = [part for each in parts for part in each]
    shapes = [shape for each in zip(leaves, parts, given) for shape in _invariants_of(*each)]
    for initial, shape in zip(initials, shapes):
        if not _fits(initial.extents, shape):
            raise ValueError(
                f"The shape invariant {format_shape(shape)} does not hold for {initial.name}, which enters the loop "
                f"with shape {format_shape(initial.extents)}."
            )
    with loop.opened():
        starts = [captured_in(loop.outer, initial) for initial in initials]
        merged = [loop.merge(each) for each in [loop.enter(*pair) for pair in zip(starts, shapes)]]
        loop.pivot = loop.header_pivot = merged[0]
        loop.predicate = raw.LoopCond(convert_to_tensor(cond(*structures.rebuilt(loop_vars, merged))))
        switches = [loop.switch(each) for each in merged]
        current = [loop.identity(true) for _, true in switches]
        loop.pivot = current[0]
        result = body(*structures.rebuilt(loop_vars, current))
        result = result if nest.is_nested(result) else [result]
        structures.assert_alike(list(loop_vars), list(result), "loop_vars and the result of the body")
        following = [convert_to_tensor(part) for part in structures.all_parts(result)]
        for initial, variable, tensor in zip(initials, merged, following):
            _check_iteration(initial, variable, tensor)
            loop.repeat(variable, tensor)
        finals = [loop.leave(false) for false, _ in switches]
    return structures.rebuilt(result, finals)


def _limited(limit: Tensor, cond: Any, body: Any, unpacks: bool) -> tuple[Any, Any]:
    """The loop's functions with a counter in front of the variables."""

    def goes_on(count: Tensor, state: Any) -> Tensor:
        return raw.LogicalAnd(count < limit, cond(*state) if unpacks else cond(state))

    return goes_on, lambda count, state: (count + 1, body(*state) if unpacks else body(state))


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Nest,
    shape_invariants: Nest = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: IntLike | None = None,
    return_same_structure: bool = False,
) -> Nest:
    """Repeats `loop_vars = body(*loop_vars)` in a run while `cond(*loop_vars)` is true, and gives the last values.

    Both functions are called once, now. Each variable keeps its type, and its static shape unless `shape_invariants`
    loosens that.
    """
    if not callable(cond) or not callable(body):
        raise TypeError("cond and body must be callable.")
    if parallel_iterations < 1:
        raise TypeError("parallel_iterations must be a positive integer.")
    if not nest.is_nested(loop_vars):
        raise TypeError(f"loop_vars must be a list or a tuple, such as [x], not {loop_vars!r}.")
    if not nest.flatten(loop_vars):
        raise ValueError("No loop variables provided")
    with scopes.name_scope(name, "while", nest.flatten(loop_vars)):
        limit = None
        if maximum_iterations is not None:
            limit = convert_to_tensor(maximum_iterations, name="maximum_iterations")
            if limit.extents != ():
                raise ValueError(f"maximum_iterations must be a scalar, but has the shape {limit.shape}.")
            single = len(loop_vars) == 1 and not return_same_structure
            cond, body = _limited(limit, cond, body, not single)
            loop_vars = (constant(0, limit.dtype, name="iteration_counter"), loop_vars[0] if single else loop_vars)
            if shape_invariants is not None:
                wrapped = single and not nest.is_nested(loop_vars[1]) and nest.is_nested(shape_invariants)
                shape_invariants = (TensorShape([]), shape_invariants[0] if wrapped else shape_invariants)
        graph = get_default_graph()
        loop = Loop(graph, graph.building.flow_context, graph.unique_name("while_context"), parallel_iterations)
        loop.back_prop, loop.swap_memory, loop.maximum_iterations = bool(back_prop), bool(swap_memory), limit
        result = _build(loop, cond, body, loop_vars, shape_invariants)
        context_protos.register(loop)
    if limit is not None:
        return result[1]
    return result[0] if len(loop.exits) == 1 and not return_same_structure else result
