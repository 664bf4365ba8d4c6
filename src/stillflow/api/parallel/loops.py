"""`pfor`, `vectorized_map` and the Jacobians that are built on them."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from stillflow.api.parallel.converting import Body, Reduction
from stillflow.api.public import tf
from stillflow.core import nest
from stillflow.core.kinds import Nest, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops.known_values import known_int


class PForConfig:
    """Given to a loop function that has a parameter `pfor_config`. Its methods see all iterations at once."""

    def __init__(self, iters: Tensor) -> None:
        self._count = known_int(iters)
        self.reductions: dict[Tensor, Reduction] = {}

    def _stand_in(self, x: Tensor, shape: TensorShape, reduce: Callable[[Tensor], Tensor]) -> Tensor:
        result = tf.placeholder(x.dtype, shape)
        self.reductions[result] = x, reduce
        return result

    def reduce_concat(self, x: Tensor) -> Tensor:
        """The stack of `x` over all iterations."""
        return self._stand_in(x, TensorShape([self._count]).concatenate(x.shape), tf.identity)

    def reduce_sum(self, x: Tensor) -> Tensor:
        """The sum of `x` over all iterations."""
        return self._stand_in(x, x.shape, lambda stack: tf.reduce_sum(stack, 0))

    def reduce_mean(self, x: Tensor) -> Tensor:
        """The mean of `x` over all iterations."""
        return self._stand_in(x, x.shape, lambda stack: tf.reduce_mean(stack, 0))


def _leaves(results: Any) -> list[Any]:
    return [x if x is None or isinstance(x, Operation) else tf.convert_to_tensor(x) for x in nest.flatten(results)]


def _with_gaps(like: list[Any], values: list[Any]) -> list[Any]:
    remaining = iter(values)
    return [None if each is None else next(remaining) for each in like]


def _gathered(count: TensorLike, kinds: list[Any], pieces_at: Callable[[Tensor], list[Any]]) -> list[Tensor | None]:
    """Joins, along their first axis, the pieces that a loop makes. A piece that is None stays so."""
    pieces: list[Any] = []

    def step(index: Tensor, arrays: list[Any]) -> Any:
        pieces[:] = pieces_at(index)
        if len(pieces) != len(kinds):
            raise ValueError(f"The loop function gives {len(pieces)} results, but {len(kinds)} types were named.")
        with tf.control_dependencies([each for each in pieces if isinstance(each, Operation)]):
            return index + 1, [a.write(index, x) if isinstance(x, Tensor) else a for a, x in zip(arrays, pieces)]

    empty = [tf.TensorArray(tf.as_dtype(kind).base_dtype, count, infer_shape=False) for kind in kinds]
    end, arrays = tf.while_loop(lambda index, _: index < count, step, (0, empty))
    joined: list[Any] = []
    for array, piece in zip(arrays, pieces):
        joined.append(array.concat() if isinstance(piece, Tensor) else piece and tf.group(end))
        if isinstance(piece, Tensor):
            joined[-1].set_shape(TensorShape([None]).concatenate(piece.shape[1:]))
    return joined


def for_loop(
    loop_fn: Callable[[Tensor], Any], loop_fn_dtypes: Nest, iters: TensorLike, parallel_iterations: int | None = None
) -> Nest:
    """Stacks `loop_fn(i)` for each i below `iters`, with a while loop."""

    def rows(index: Tensor) -> list[Any]:
        return [each[None] if isinstance(each, Tensor) else each for each in _leaves(loop_fn(index))]

    stacks = _gathered(iters, nest.flatten(loop_fn_dtypes), rows)
    return nest.pack_sequence_as(loop_fn_dtypes, stacks) if stacks else None


def _without_rules(loop_fn: Callable[[Tensor], Any], body: Body, first: list[Any], iters: Tensor) -> list[Any]:
    """For a function with loops or branches, which is built again inside a loop."""
    count = known_int(iters)
    body.keep_outer_arrays()
    if not body.differentiates_an_outer_loop():
        kinds = [each.dtype if isinstance(each, Tensor) else tf.float32 for each in first]
        return for_loop(lambda index: nest.flatten(loop_fn(index)), kinds, iters)
    # What a loop saves for its gradient can be taken only once, so each iteration needs a gradient of its own.
    if not count:
        raise ValueError("To differentiate a while loop in each iteration, their number must be known and positive.")
    columns = zip(*(_leaves(loop_fn(tf.constant(index))) for index in range(count)))
    return [tf.stack(each) if isinstance(each[0], Tensor) else each[0] and tf.group(each) for each in columns]


def pfor(loop_fn: Callable[..., Any], iters: TensorLike, parallel_iterations: int | None = None) -> Nest:
    """Stacks `loop_fn(i)` for each i below `iters`, with ops on whole stacks, or on `parallel_iterations` at a time."""
    if parallel_iterations is not None and parallel_iterations < 2:
        raise ValueError(f"parallel_iterations must be None or at least 2, not {parallel_iterations}; see for_loop.")
    total = tf.cast(tf.convert_to_tensor(iters), tf.int32)
    config, parameter = PForConfig(total), inspect.signature(loop_fn).parameters.get("pfor_config")
    is_wanted = parameter and "pfor_config" not in getattr(loop_fn, "keywords", ())

    def call(index: Tensor) -> Any:
        return loop_fn(index, pfor_config=config) if is_wanted else loop_fn(index)

    with tf.name_scope("loop_body"):
        index = tf.placeholder_with_default(0, [])
        results = call(index)
        first = _leaves(results)
    present = [each for each in first if each is not None]
    body = Body(index, present, config.reductions)
    if config.reductions and (parallel_iterations or not body.is_plain_dataflow()):
        raise ValueError("pfor_config's reductions work neither with parallel_iterations nor with loops and conds.")
    with tf.name_scope("pfor"):
        if not body.is_plain_dataflow():
            stacks = _without_rules(call, body, first, total)
        elif parallel_iterations is None or not present:
            stacks = _with_gaps(first, body.for_all(tf.range(total)))
        else:
            size, kinds = parallel_iterations, [getattr(each, "dtype", tf.float32) for each in present]
            stacks = _gathered(
                (total + size - 1) // size,
                kinds,
                lambda at: body.for_all(tf.range(at * size, tf.minimum(at * size + size, total))),
            )
            stacks = _with_gaps(first, stacks)
    for stack, row in zip(stacks, first):
        if isinstance(stack, Tensor):
            stack.set_shape(TensorShape([known_int(total)]).concatenate(row.shape))
    return nest.pack_sequence_as(results, stacks)


def vectorized_map(fn: Callable[[Any], Any], elems: Nest) -> Nest:
    """Like `map_fn`, but with ops on whole stacks instead of a loop."""
    elems = nest.map_structure(tf.convert_to_tensor, elems)
    count = tf.shape(nest.flatten(elems)[0])[0]
    return pfor(lambda index: fn(nest.map_structure(lambda each: tf.gather(each, index), elems)), count)


def _extent(tensor: Tensor, axis: int) -> Any:
    known = tensor.shape[axis].value
    return tf.shape(tensor)[axis] if known is None else known


def _gradients_of_columns(matrix: Tensor, inputs: list[Any], use_pfor: bool, parallel_iterations: int | None) -> Any:
    """For each input, the stacked gradients of each column's sum."""
    count = _extent(matrix, 1)

    def gradients(index: Tensor) -> list[Any]:
        return tf.gradients(matrix, inputs, tf.one_hot(index, count, dtype=matrix.dtype) + tf.zeros_like(matrix))

    if use_pfor:
        return pfor(gradients, count, parallel_iterations)
    return for_loop(gradients, [each.dtype for each in inputs], count)


def _shaped(stack: Tensor | None, output: Tensor, source: Any, skipped: int) -> Tensor | None:
    if stack is not None:
        stack = tf.reshape(stack, tf.concat([tf.shape(output), tf.shape(source)[skipped:]], 0))
        stack.set_shape(output.shape.concatenate(source.shape[skipped:]))
    return stack


def jacobian(output: Tensor, inputs: Nest, use_pfor: bool = True, parallel_iterations: int | None = None) -> Nest:
    """The derivative of each element of `output` by each of an input, of shape `output.shape + input.shape`."""
    sources, output = nest.flatten(inputs), tf.convert_to_tensor(output)
    stacks = _gradients_of_columns(tf.reshape(output, [1, -1]), sources, use_pfor, parallel_iterations)
    return nest.pack_sequence_as(inputs, [_shaped(stack, output, source, 0) for stack, source in zip(stacks, sources)])


def batch_jacobian(output: Tensor, inp: Tensor, use_pfor: bool = True, parallel_iterations: int | None = None) -> Any:
    """The Jacobian of each row of `output` by the same row of `inp`, on which alone it must depend."""
    if not output.shape[0].is_compatible_with(inp.shape[0]):
        raise ValueError(
            f"output and inp must have the same number of rows, not shapes {output.shape} and {inp.shape}."
        )
    rows, width = _extent(output, 0), output.shape[1:].num_elements()
    with tf.control_dependencies([tf.assert_equal(rows, tf.shape(inp)[0])]):
        matrix = tf.reshape(output, [rows, tf.reduce_prod(tf.shape(output)[1:]) if width is None else width])
    (stack,) = _gradients_of_columns(matrix, [inp], use_pfor, parallel_iterations)
    if stack is not None:
        stack = tf.transpose(stack, tf.concat([[1, 0], tf.range(2, tf.rank(stack))], 0))
    return _shaped(stack, output, inp, 1)
