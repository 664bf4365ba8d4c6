"""Batch normalization, whose updates go to the graph's collection."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from stillflow.api.keras.layers import batch_normalization as keras
from stillflow.api.layers.base import Layer
from stillflow.api.layers.dense import ZEROS
from stillflow.api.public import tf
from stillflow.core.kinds import BoolLike, FloatLike, Identifier, Ints, Nest, Reuse, TensorLike
from stillflow.core.tensor import Tensor

ONES = tf.ones_initializer()


class BatchNormalization(keras.BatchNormalization, Layer):
    """Normalizes by the batch's statistics if it is called with `training`, and otherwise by their moving averages."""

    @contextmanager
    def _unpartitioned(self) -> Iterator[None]:
        partitioner = self._scope and self._scope.partitioner
        if partitioner:
            self._scope.set_partitioner(None)
        try:
            yield
        finally:
            if partitioner:
                self._scope.set_partitioner(partitioner)

    def build(self, input_shape: Nest) -> None:
        """Settles the scope first, since the moving statistics may be the only variables."""
        if not self._keras_style:
            self._set_scope()
        super().build(input_shape)

    def call(self, inputs: TensorLike, training: BoolLike | None = False) -> Nest:
        """Unlike Keras's layer, uses the moving averages by default."""
        return super().call(inputs, training)


def batch_normalization(
    inputs: TensorLike,
    axis: Ints = -1,
    momentum: FloatLike = 0.99,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
    beta_initializer: Identifier = ZEROS,
    gamma_initializer: Identifier = ONES,
    moving_mean_initializer: Identifier = ZEROS,
    moving_variance_initializer: Identifier = ONES,
    beta_regularizer: Identifier | None = None,
    gamma_regularizer: Identifier | None = None,
    beta_constraint: Identifier | None = None,
    gamma_constraint: Identifier | None = None,
    training: BoolLike = False,
    trainable: bool = True,
    name: str | None = None,
    reuse: Reuse | None = None,
    renorm: bool = False,
    renorm_clipping: dict[str, Any] | None = None,
    renorm_momentum: FloatLike = 0.99,
    fused: bool | None = None,
    virtual_batch_size: int | None = None,
    adjustment: Callable[[Any], Any] | None = None,
) -> Tensor:
    """Makes a `BatchNormalization` layer and applies it to `inputs`."""
    options = {key: value for key, value in locals().items() if key not in ("inputs", "training", "reuse")}
    return BatchNormalization(**options, _scope=name, _reuse=reuse)(inputs, training=training)
