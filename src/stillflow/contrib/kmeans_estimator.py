"""k-means clustering as an Estimator."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from stillflow.api.estimator.estimator import Estimator, Path
from stillflow.api.estimator.export.outputs import DEFAULT_KEY, PredictOutput
from stillflow.api.estimator.inputs import InputFn
from stillflow.api.estimator.run_config import RunConfig
from stillflow.api.estimator.spec import EstimatorSpec
from stillflow.api.feature_column.interfaces import Column
from stillflow.api.public import tf
from stillflow.api.train.hook_protocol import SessionRunArgs, SessionRunContext, SessionRunHook, SessionRunValues
from stillflow.contrib import kmeans
from stillflow.core.tensor import Tensor


class _ClusteringHook(SessionRunHook):
    """Chooses the first centres, and stops once the loss changes by less than the tolerance."""

    def __init__(self, has_centres: Any, add_centres: Any, loss: Tensor, tolerance: float | None) -> None:
        self._has_centres, self._add_centres, self._loss, self._tolerance = has_centres, add_centres, loss, tolerance
        self._last = 0.0

    def after_create_session(self, session: Any, coord: Any) -> None:
        while not session.run(self._has_centres):
            session.run(self._add_centres)

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._loss)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        before, self._last = self._last, run_values.results
        if before and abs(self._last - before) < (self._tolerance or 0) * (1 + abs(before)):
            run_context.request_stop()


class KMeansClustering(Estimator):
    """Finds `num_clusters` centres. The features are a matrix of points, or a dict of its parts."""

    SQUARED_EUCLIDEAN_DISTANCE, COSINE_DISTANCE = kmeans.SQUARED_EUCLIDEAN_DISTANCE, kmeans.COSINE_DISTANCE
    RANDOM_INIT, KMEANS_PLUS_PLUS_INIT = kmeans.RANDOM_INIT, kmeans.KMEANS_PLUS_PLUS_INIT
    SCORE, CLUSTER_INDEX, ALL_DISTANCES, CLUSTER_CENTERS_VAR_NAME = (
        "score",
        "cluster_index",
        "all_distances",
        "clusters",
    )

    def __init__(
        self,
        num_clusters: int,
        model_dir: Path | None = None,
        initial_clusters: Any = RANDOM_INIT,
        distance_metric: str = SQUARED_EUCLIDEAN_DISTANCE,
        random_seed: int = 0,
        use_mini_batch: bool = True,
        mini_batch_steps_per_iteration: int = 1,
        kmeans_plus_plus_num_retries: int = 2,
        relative_tolerance: float | None = None,
        config: RunConfig | None = None,
        feature_columns: Iterable[Column] | None = None,
    ) -> None:
        method = num_clusters, initial_clusters, distance_metric, use_mini_batch, mini_batch_steps_per_iteration

        def model_fn(features: Any, mode: str) -> EstimatorSpec:
            if isinstance(features, dict) and feature_columns:
                features = tf.feature_column.input_layer(features, feature_columns)
            elif isinstance(features, dict):
                features = tf.concat([features[key] for key in sorted(features)], 1)
            clustering = kmeans.KMeans(features, *method, random_seed, kmeans_plus_plus_num_retries)
            (distances,), (nearest,), (errors,), has_centres, add_centres, move = clustering.training_graph()
            loss = tf.reduce_sum(errors)
            predictions = {self.ALL_DISTANCES: distances, self.CLUSTER_INDEX: nearest}
            return EstimatorSpec(
                mode,
                predictions,
                loss,
                tf.group(move, tf.assign_add(tf.train.get_global_step(), 1)),
                {self.SCORE: tf.metrics.mean(loss)},
                {key: PredictOutput(each) for key, each in {**predictions, DEFAULT_KEY: nearest}.items()},
                training_hooks=[_ClusteringHook(has_centres, add_centres, loss, relative_tolerance)],
            )

        super().__init__(model_fn, model_dir, config)

    def predict_cluster_index(self, input_fn: InputFn) -> Iterator[int]:
        """The nearest centre of each point."""
        return (each[self.CLUSTER_INDEX] for each in self.predict(input_fn, [self.CLUSTER_INDEX]))

    def transform(self, input_fn: InputFn) -> Iterator[np.ndarray]:
        """The distances from each point to all centres."""
        return (each[self.ALL_DISTANCES] for each in self.predict(input_fn, [self.ALL_DISTANCES]))

    def score(self, input_fn: InputFn) -> float:
        """The sum of the distances from one batch of points to their nearest centres."""
        return self.evaluate(input_fn, steps=1)[self.SCORE]

    def cluster_centers(self) -> np.ndarray:
        """The centres, one in each row."""
        return self.get_variable_value(self.CLUSTER_CENTERS_VAR_NAME)
