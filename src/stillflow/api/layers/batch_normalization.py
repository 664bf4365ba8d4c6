"""Batch normalization, whose updates go to the graph's collection."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from stillflow.api.keras.layers import batch_normalization as keras
from stillflow.api.layers.base import Layer
from stillflow.api.layers.dense import ZEROS
from stillflow.api.public import tf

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

    def build(self, input_shape: Any) -> None:
        """Settles the scope first, since the moving statistics may be the only variables."""
        if not self._keras_style:
            self._set_scope()
        super().build(input_shape)

    def call(self, inputs: Any, training: Any = False) -> Any:
        """Unlike Keras's layer, uses the moving averages by default."""
        return super().call(inputs, training)


def batch_normalization(
    inputs: Any,
    axis: Any = -1,
    momentum: Any = 0.99,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
    beta_initializer: Any = ZEROS,
    gamma_initializer: Any = ONES,
    moving_mean_initializer: Any = ZEROS,
    moving_variance_initializer: Any = ONES,
    beta_regularizer: Any = None,
    gamma_regularizer: Any = None,
    beta_constraint: Any = None,
    gamma_constraint: Any = None,
    training: Any = False,
    trainable: bool = True,
    name: Any = None,
    reuse: Any = None,
    renorm: bool = False,
    renorm_clipping: dict[str, Any] | None = None,
    renorm_momentum: Any = 0.99,
    fused: bool | None = None,
    virtual_batch_size: int | None = None,
    adjustment: Callable[[Any], Any] | None = None,
) -> Any:
    """Makes a `BatchNormalization` layer and applies it to `inputs`."""
    options = {key: value for key, value in locals().items() if key not in ("inputs", "training", "reuse")}
    return BatchNormalization(**options, _scope=name, _reuse=reuse)(inputs, training=training)
