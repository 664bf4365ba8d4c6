"""Cells that put learned maps around another."""

from __future__ import annotations

import math
from typing import Any

from stillflow.api.public import tf
from stillflow.api.rnn.base import RNNCell, assert_like_rnncell
from stillflow.api.rnn.wrappers import Wrapper
from stillflow.core import nest
from stillflow.core.kinds import InitializerLike, Nest, Reuse, ScopeLike, TensorFunction
from stillflow.core.tensor import Tensor


def _kernel(args: Any, output_size: Any, initializer: Any) -> Any:
    if not args or any(each.shape.rank != 2 or each.shape[1].value is None for each in args):
        raise ValueError(f"A linear map takes matrices whose widths are known, not {args}.")
    shape = [sum(each.shape[1].value for each in args), output_size]
    return tf.get_variable("kernel", shape, args[0].dtype, initializer)


def _bias(scope: Any, output_size: Any, dtype: Any, initializer: Any) -> Any:
    with tf.variable_scope(scope) as whole:
        whole.set_partitioner(None)
        return tf.get_variable("bias", [output_size], dtype, initializer or tf.constant_initializer(0.0))


def linear(
    args: Nest,
    output_size: int,
    bias: bool,
    bias_initializer: InitializerLike | None = None,
    kernel_initializer: InitializerLike | None = None,
) -> Tensor:
    """The matrices in `args`, side by side, times a variable of the current scope."""
    args = nest.flatten(args)
    with tf.variable_scope(tf.get_variable_scope()) as scope:
        kernel = _kernel(args, output_size, kernel_initializer)
        result = tf.matmul(args[0] if len(args) == 1 else tf.concat(args, 1), kernel)
        return tf.nn.bias_add(result, _bias(scope, output_size, result.dtype, bias_initializer)) if bias else result


class Linear:
    """`linear` in two steps: the variables are made once, for arguments like `args`."""

    def __init__(
        self,
        args: Nest,
        output_size: int,
        build_bias: bool,
        bias_initializer: InitializerLike | None = None,
        kernel_initializer: InitializerLike | None = None,
    ) -> None:
        args = nest.flatten(args)
        with tf.variable_scope(tf.get_variable_scope()) as scope:
            self._weights = _kernel(args, output_size, kernel_initializer)
            self._biases = _bias(scope, output_size, args[0].dtype, bias_initializer) if build_bias else None

    def __call__(self, args: Nest) -> Tensor:
        args = nest.flatten(args)
        result = tf.matmul(args[0] if len(args) == 1 else tf.concat(args, tf.constant(1)), self._weights)
        return result if self._biases is None else tf.nn.bias_add(result, self._biases)


def project(cell: RNNCell, role: str, args: Any, size: Any, activation: Any = None) -> Tensor:
    """Applies the cell's linear map for a role, which is made on first use."""
    if role not in vars(cell):
        setattr(cell, role, Linear(args, size, True))
    result = getattr(cell, role)(args)
    return activation(result) if activation else result


class EmbeddingWrapper(Wrapper):
    """A cell that takes integer ids, and passes their learned vectors of `embedding_size` to `cell`."""

    def __init__(
        self,
        cell: RNNCell,
        embedding_classes: int,
        embedding_size: int,
        initializer: InitializerLike | None = None,
        reuse: Reuse | None = None,
    ) -> None:
        super().__init__(cell, _reuse=reuse)
        if min(embedding_classes, embedding_size) <= 0:
            raise ValueError(f"An embedding needs positive sizes, not {embedding_classes} by {embedding_size}.")
        self._shape, self._initializer = [embedding_classes, embedding_size], initializer

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        unit_variance = tf.random_uniform_initializer(-math.sqrt(3), math.sqrt(3))
        initializer = self._initializer or tf.get_variable_scope().initializer or unit_variance
        with tf.device("/cpu:0"):
            embedding = tf.get_variable("embedding", self._shape, nest.flatten(state)[0].dtype, initializer)
            return self._cell(tf.nn.embedding_lookup(embedding, tf.reshape(inputs, [-1])), state)


class InputProjectionWrapper(Wrapper):
    """`input_size` is a leftover: the inputs' own shape decides."""

    def __init__(
        self,
        cell: RNNCell,
        num_proj: int,
        activation: TensorFunction | None = None,
        input_size: object = None,
        reuse: Reuse | None = None,
    ) -> None:
        super().__init__(cell, _reuse=reuse)
        self._num_proj, self._activation = num_proj, activation

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        return self._cell(project(self, "_projection", inputs, self._num_proj, self._activation), state)


class OutputProjectionWrapper(Wrapper):
    """A cell that puts the output of `cell` through a dense layer of `output_size` units."""

    def __init__(
        self, cell: RNNCell, output_size: int, activation: TensorFunction | None = None, reuse: Reuse | None = None
    ) -> None:
        super().__init__(cell, _reuse=reuse)
        if output_size < 1:
            raise ValueError(f"output_size must be positive, not {output_size}.")
        self._output_size, self._activation = output_size, activation

    @property
    def output_size(self) -> Nest:
        return self._output_size

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        output, state = self._cell(inputs, state)
        return project(self, "_projection", output, self._output_size, self._activation), state


class HighwayWrapper(Wrapper):
    """A cell whose output is a gated mix of its input and the output of `cell`, which must be equally wide."""

    def __init__(self, cell: RNNCell, couple_carry_transform_gates: bool = True, carry_bias_init: float = 1.0) -> None:
        super().__init__(cell)
        self._coupled, self._carry_bias = couple_carry_transform_gates, carry_bias_init

    def _mix(self, x: Tensor, y: Tensor) -> Tensor:
        width = x.shape.with_rank(2).merge_with(y.shape)[1].value

        def gate(name: str, start: float) -> Tensor:
            weights = tf.get_variable(name + "_w", [width, width])
            biases = tf.get_variable(name + "_b", [width], initializer=tf.constant_initializer(start))
            return tf.sigmoid(tf.nn.xw_plus_b(x, weights, biases))

        carry = gate("carry", self._carry_bias)
        transform = 1 - carry if self._coupled else gate("transform", -self._carry_bias)
        return x * carry + y * transform

    def __call__(self, inputs: Nest, state: Nest, scope: ScopeLike | None = None) -> tuple[Nest, Nest]:
        outputs, state = self._cell(inputs, state, scope=scope)
        return nest.map_structure(self._mix, inputs, outputs), state


def additive_context(weights: Any, features: Tensor, query: Tensor, memory: Tensor, length: Any) -> Tensor:
    """The mean of `memory`, [batch, length, 1, depth], weighted by how its `features` suit a projected query."""
    scores = tf.reduce_sum(weights * tf.tanh(features + tf.reshape(query, [-1, 1, 1, query.shape[1].value])), [2, 3])
    shares = tf.reshape(tf.nn.softmax(scores), [-1, length, 1, 1])
    return tf.reshape(tf.reduce_sum(shares * memory, [1, 2]), [-1, memory.shape[3].value])


class AttentionCellWrapper(RNNCell):
    """Attends to the cell's own last `attn_length` outputs."""

    def __init__(
        self,
        cell: RNNCell,
        attn_length: int,
        attn_size: int | None = None,
        attn_vec_size: int | None = None,
        input_size: int | None = None,
        state_is_tuple: bool = True,
        reuse: Reuse | None = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        assert_like_rnncell("cell", cell)
        if attn_length <= 0 or (nest.is_nested(cell.state_size) and not state_is_tuple):
            raise ValueError("attn_length must be positive, and a cell with a tuple for a state needs state_is_tuple.")
        self._cell, self._state_is_tuple, self._input_size = cell, state_is_tuple, input_size
        self._attn_length, self._attn_size = attn_length, attn_size or cell.output_size
        self._attn_vec_size = attn_vec_size or self._attn_size
        self._sizes = (cell.state_size, self._attn_size, self._attn_size * attn_length)

    @property
    def state_size(self) -> Nest:
        return self._sizes if self._state_is_tuple else sum(self._sizes)

    @property
    def output_size(self) -> Nest:
        return self._attn_size

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        length, size = self._attn_length, self._attn_size
        if not self._state_is_tuple:
            state = [tf.slice(state, [0, sum(self._sizes[:i])], [-1, width]) for i, width in enumerate(self._sizes)]
        inner, context, history = state
        history = tf.reshape(history, [-1, length, size])
        inputs = project(self, "_to_input", [inputs, context], self._input_size or inputs.shape[1].value)
        output, inner = self._cell(inputs, inner)
        query = tf.concat(nest.flatten(inner), 1) if self._state_is_tuple else inner
        with tf.variable_scope("attention"):
            filters = tf.get_variable("attn_w", [1, 1, size, self._attn_vec_size])
            weights = tf.get_variable("attn_v", [self._attn_vec_size])
            memory = tf.reshape(history, [-1, length, 1, size])
            features = tf.nn.conv2d(memory, filters, 1, "SAME")
            context = additive_context(
                weights, features, project(self, "_to_query", query, self._attn_vec_size), memory, length
            )
            history = tf.slice(history, [0, 1, 0], [-1, -1, -1])
        with tf.variable_scope("attn_output_projection"):
            output = project(self, "_to_output", [output, context], size)
        state = inner, context, tf.reshape(tf.concat([history, tf.expand_dims(output, 1)], 1), [-1, length * size])
        return output, state if self._state_is_tuple else tf.concat(state, 1)
