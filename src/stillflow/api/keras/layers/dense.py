"""The densely connected layer, and the lookup of embeddings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.activations import Activation
from stillflow.api.keras.engine.input_spec import InputSpec
from stillflow.api.keras.engine.layer import Layer
from stillflow.api.public import tf
from stillflow.core.composites import SparseTensor
from stillflow.core.dtypes import as_dtype, int32, int64
from stillflow.core.kinds import Identifier, Nest, ShapeLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class Weighted(Layer):
    """A layer with a kernel, which ends with a bias and an activation."""

    _config: tuple[str, ...] = (
        *("activation", "use_bias", "kernel_initializer", "bias_initializer", "kernel_regularizer"),
        *("bias_regularizer", "activity_regularizer", "kernel_constraint", "bias_constraint"),
    )
    activation: Activation
    use_bias: bool

    def _add_bias(self, *shape: int) -> None:
        self.bias = self._add_configured_weight("bias", shape) if self.use_bias else None
        self.built = True

    def _activate(self, outputs: Tensor) -> Tensor:
        return outputs if self.activation is None else self.activation(outputs)


class Dense(Weighted):
    """Multiplies the last axis by a matrix."""

    _config = ("units", *Weighted._config)

    def __init__(
        self,
        units: int,
        activation: Identifier | None = None,
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        kernel_regularizer: Identifier | None = None,
        bias_regularizer: Identifier | None = None,
        activity_regularizer: Identifier | None = None,
        kernel_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None,
        **kwargs: Any,
    ) -> None:
        if "input_dim" in kwargs:
            kwargs.setdefault("input_shape", (kwargs.pop("input_dim"),))
        super().__init__(**kwargs)
        self._keep(locals())
        self.units, self.use_bias = int(units), use_bias
        self.supports_masking = True
        self.input_spec = InputSpec(min_ndim=2)

    def _depth(self, input_shape: ShapeLike) -> int:
        depth = TensorShape(input_shape).with_rank_at_least(2)[-1].value
        if depth is None:
            raise ValueError(
                f"`Dense` needs to know how wide its inputs are, but their shape is {input_shape}. "
                "Fix it with set_shape or tf.reshape."
            )
        return depth

    def build(self, input_shape: ShapeLike) -> None:
        """Makes the kernel and the bias."""
        dtype = as_dtype(self.dtype or K.floatx())
        if not (dtype.is_floating or dtype.is_complex):
            raise TypeError(f"A dense layer needs floating-point inputs, not {dtype.name}; convert them with tf.cast.")
        depth = self._depth(input_shape)
        self.input_spec = InputSpec(min_ndim=2, axes={-1: depth})
        self.kernel = self._add_configured_weight("kernel", [depth, self.units])
        self._add_bias(self.units)

    def call(self, inputs: Nest) -> Tensor:
        """Takes a dense tensor of any rank from 2, or a sparse matrix."""
        rank = len(inputs.shape)
        if rank > 2:
            outputs = tf.tensordot(inputs, self.kernel, [[rank - 1], [0]])
            outputs.set_shape(inputs.shape[:-1].concatenate([self.units]))
        else:
            multiply = tf.sparse_tensor_dense_matmul if isinstance(inputs, SparseTensor) else raw.MatMul
            outputs = multiply(tf.cast(inputs, self._compute_dtype), self.kernel)
        return self._activate(tf.nn.bias_add(outputs, self.bias) if self.use_bias else outputs)

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        """The last extent becomes `units`."""
        self._depth(input_shape)
        return TensorShape(input_shape)[:-1].concatenate([self.units])


class Embedding(Layer):
    """Looks up a vector for each integer below `input_dim`. With `mask_zero`, the integer 0 is padding."""

    _config = (
        *("input_dim", "output_dim", "embeddings_initializer", "embeddings_regularizer", "activity_regularizer"),
        *("embeddings_constraint", "mask_zero", "input_length"),
    )

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        embeddings_initializer: Identifier = "uniform",
        embeddings_regularizer: Identifier | None = None,
        activity_regularizer: Identifier | None = None,
        embeddings_constraint: Identifier | None = None,
        mask_zero: bool = False,
        input_length: int | Sequence[int | None] | None = None,
        **kwargs: Any,
    ) -> None:
        lengths = tuple(input_length) if isinstance(input_length, Sequence) else (input_length or None,)
        super().__init__(**{"input_shape": lengths, "dtype": K.floatx(), **kwargs, "autocast": False})
        self._keep(locals())
        self.input_dim, self.output_dim, self.input_length = input_dim, output_dim, input_length
        self.supports_masking = self.mask_zero = mask_zero
        self._lengths = TensorShape(None if input_length is None else lengths)

    def build(self, input_shape: ShapeLike | None) -> None:
        """Makes the table."""
        self.embeddings = self._add_configured_weight("embeddings", (self.input_dim, self.output_dim))
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        """Floats are cast to integers first."""
        ids = inputs if inputs.dtype.base_dtype in (int32, int64) else tf.cast(inputs, int32)
        return tf.nn.embedding_lookup(self.embeddings, ids)

    def compute_mask(self, inputs: Tensor, mask: Nest = None) -> Tensor | None:
        """Where the input is not padding."""
        return tf.not_equal(inputs, 0) if self.mask_zero else None

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        """One more axis, of `output_dim`."""
        shape = TensorShape(input_shape)
        if not shape[1:].is_compatible_with(self._lengths):
            raise ValueError(f"input_length is {self.input_length}, which does not fit the input's shape {shape}.")
        return shape[:1].concatenate(shape[1:].merge_with(self._lengths)).concatenate([self.output_dim])
