"""A forest's settings, and the graphs that train and consult it."""

from __future__ import annotations

import math
import random
from typing import Any, Self

import numpy as np

from stillflow.api.public import tf
from stillflow.contrib.forest import growth
from stillflow.core.kinds import TensorLike
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor

# TensorFlow's other ways to grow a tree, each with the one value that is built.
_FIXED = {
    "model_name": "all_dense",
    "split_finish_name": "basic",
    "split_pruning_name": "none",
    "split_name": "less_or_equal",
    "initialize_average_splits": False,
    "inference_tree_paths": False,
    "param_file": None,
}


class ForestHParams:
    """A forest's settings. Also give `num_classes` and `num_features`, and for real targets `regression=True`."""

    num_classes: int
    num_features: int

    def __init__(
        self,
        num_trees: int = 100,
        max_nodes: int = 10000,
        bagging_fraction: float = 1.0,
        num_splits_to_consider: int = 0,
        feature_bagging_fraction: float = 1.0,
        max_fertile_nodes: int = 0,
        split_after_samples: int = 250,
        **kwargs: Any,
    ) -> None:
        self.num_trees, self.max_nodes, self.max_fertile_nodes = num_trees, max_nodes, max_fertile_nodes
        self.bagging_fraction, self.feature_bagging_fraction = bagging_fraction, feature_bagging_fraction
        self.num_splits_to_consider, self.split_after_samples = num_splits_to_consider, float(split_after_samples)
        self.regression, self.base_random_seed = False, 0
        vars(self).update(_FIXED | kwargs)

    def values(self) -> dict[str, Any]:
        """The settings by name."""
        return vars(self)

    def fill(self) -> Self:
        """Works out the settings that follow from the others, and gives this object."""
        if changed := [name for name, value in _FIXED.items() if getattr(self, name) != value]:
            raise NotImplementedError(f"Stillflow's forests take only the default for {', '.join(changed)}.")
        count = self.bagged_num_features = int(self.feature_bagging_fraction * self.num_features)
        bags = [
            random.sample(range(self.num_features), count) for _ in range(self.num_trees) if count < self.num_features
        ]
        self.bagged_features = bags or None
        self.num_outputs, self.num_output_columns = self.num_classes if self.regression else 1, self.num_classes + 1
        self.num_splits_to_consider = self.num_splits_to_consider or min(max(10, math.isqrt(self.num_features)), 1000)
        return self


class RandomForestGraphs:
    """A forest of dense features, held in variables. Its checkpoints and random choices are not TensorFlow's."""

    def __init__(self, params: ForestHParams, *, training: bool = True) -> None:
        self.params = params
        tallies = np.zeros((params.num_trees, params.num_output_columns))
        roots = growth.leaves(np.arange(params.num_trees), tallies, params.num_splits_to_consider)
        with tf.variable_scope("forest", reuse=tf.AUTO_REUSE):
            options = {"trainable": False, "validate_shape": False, "use_resource": False}
            self._nodes = growth.Nodes(
                *(
                    tf.get_variable(
                        name, dtype=start.dtype, initializer=tf.placeholder_with_default(start, None), **options
                    )
                    for name, start in roots._asdict().items()
                )
            )

    def _rows(self, input_data: TensorLike | dict[str, TensorLike]) -> Tensor:
        given = [input_data[key] for key in sorted(input_data)] if isinstance(input_data, dict) else [input_data]
        columns = [tf.cast(tf.convert_to_tensor(each), tf.float32) for each in given]
        rows = tf.concat([each[:, None] if each.shape.rank == 1 else each for each in columns], 1)
        return tf.ensure_shape(rows, [None, self.params.num_features])

    def training_graph(
        self,
        input_data: TensorLike | dict[str, TensorLike],
        input_labels: TensorLike,
        *,
        input_weights: TensorLike | None = None,
    ) -> Operation:
        """An op that grows the trees by one batch. Labels are class numbers, or for regression the targets."""
        params, rows = self.params, self._rows(input_data)

        def step(rows: Any, labels: Any, weights: Any, *arrays: Any) -> growth.Nodes:
            if params.regression:
                targets = labels.reshape(len(rows), params.num_classes)
            elif np.isin(labels, range(params.num_classes)).all():
                targets = labels.reshape(len(rows), 1) == np.arange(params.num_classes)
            else:
                raise ValueError(f"The labels must be class numbers from 0 to {params.num_classes - 1}.")
            tallies = np.hstack([np.ones((len(rows), 1)), targets]) * np.reshape(weights, (-1, 1))
            nodes = growth.Nodes(*arrays)
            # The weight seen so far tells one step from the next.
            seed = [abs(params.base_random_seed), int(abs(nodes.tally[:, 0].sum(dtype=float)))]
            return growth.grown(params, nodes, rows, tallies, np.random.default_rng(seed if seed[0] else None))

        inputs = [rows, input_labels, 1.0 if input_weights is None else input_weights, *self._nodes]
        arrays = tf.py_func(step, inputs, [each.dtype.base_dtype for each in self._nodes])
        return tf.group(*(tf.assign(*pair, validate_shape=False) for pair in zip(self._nodes, arrays)), name="train")

    def inference_graph(self, input_data: TensorLike | dict[str, TensorLike]) -> tuple[Tensor, Tensor, Tensor]:
        """The trees' mean prediction [batch, num_classes], an empty tensor for paths, and the trees' variance."""
        nodes, rows, params = self._nodes, self._rows(input_data), self.params
        left, feature, threshold = (tf.reshape(each, [-1]) for each in (nodes.left, nodes.feature, nodes.threshold))

        def descended(at: Tensor) -> Tensor:
            is_right = tf.gather(rows, tf.gather(feature, at), batch_dims=1) > tf.gather(threshold, at)
            child = tf.gather(left, at)
            return tf.where(child > 0, child + tf.cast(is_right, tf.int32), at)

        roots = tf.tile(tf.range(params.num_trees)[None], [tf.shape(rows)[0], 1])
        reached = tf.while_loop(lambda at: tf.reduce_any(tf.gather(left, at) > 0), descended, [roots], back_prop=False)
        tallies = tf.gather(tf.reshape(nodes.tally, [-1, params.num_output_columns]), reached)
        mean, variance = tf.nn.moments(tf.div_no_nan(tallies[..., 1:], tallies[..., :1]), [1])
        return tf.identity(mean, "probabilities"), tf.zeros([0, params.num_trees], tf.string), variance

    def average_size(self) -> Tensor:
        """The mean number of nodes in a tree."""
        return tf.cast(tf.size(self._nodes.tree), tf.float32) / self.params.num_trees

    def training_loss(self, features: TensorLike, labels: TensorLike, name: str = "training_loss") -> Tensor:
        """`-average_size()`, whatever the examples: it falls for as long as the forest grows."""
        return tf.negative(self.average_size(), name)

    def validation_loss(self, features: TensorLike, labels: TensorLike) -> Tensor:
        """The same as `training_loss`."""
        return -self.average_size()

    def feature_importances(self) -> Tensor:
        """Each feature's share of all the splits."""
        is_split = tf.cast(self._nodes.left > 0, tf.float32)
        counts = tf.unsorted_segment_sum(is_split, self._nodes.feature, self.params.num_features)
        return tf.reshape(counts / tf.reduce_sum(counts), [self.params.num_features])
