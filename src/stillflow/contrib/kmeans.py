"""`tf.contrib.factorization.KMeans`: Lloyd's algorithm, and Sculley's mini-batch form of it."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import creation, gathering, packing, shaping
from stillflow.api.flow import assertions, grouping
from stillflow.api.flow.conditionals import cond
from stillflow.api.math.elementwise import add_n, cast, equal, maximum, square
from stillflow.api.math.products import matmul
from stillflow.api.math.reductions import argmin, reduce_min, reduce_sum
from stillflow.api.math.segments import unsorted_segment_sum
from stillflow.api.nn.normalization import l2_normalize
from stillflow.api.random import sampling
from stillflow.api.variables.updates import assign, assign_add, assign_sub
from stillflow.api.variables.variable import Variable
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.dtypes import float32, int64
from stillflow.core.kinds import IntLike, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.scopes import control_dependencies
from stillflow.core.tensor import Tensor

SQUARED_EUCLIDEAN_DISTANCE = "squared_euclidean"
COSINE_DISTANCE = "cosine"
RANDOM_INIT = "random"
KMEANS_PLUS_PLUS_INIT = "kmeans_plus_plus"
# Keeps an empty cluster's mean finite.
_TINY_COUNT = 1e-6


def _squared_distances(points: Tensor, centres: Any) -> Tensor:
    lengths = reduce_sum(square(points), 1, True) + reduce_sum(square(centres), 1)
    return lengths - 2 * matmul(points, centres, transpose_b=True)


class KMeans:
    """Builds k-means clustering of the rows of `inputs`, [points, features]; see `training_graph`.

    Unlike 1.15, the first centres can only be random points or given ones.
    """

    def __init__(
        self,
        inputs: TensorLike,
        num_clusters: IntLike,
        initial_clusters: Any = RANDOM_INIT,
        distance_metric: str = SQUARED_EUCLIDEAN_DISTANCE,
        use_mini_batch: bool = False,
        mini_batch_steps_per_iteration: int = 1,
        random_seed: int = 0,
        kmeans_plus_plus_num_retries: int = 2,
        kmc2_chain_length: int = 200,
    ) -> None:
        if isinstance(initial_clusters, str) and initial_clusters != RANDOM_INIT:
            kind = NotImplementedError if initial_clusters in (KMEANS_PLUS_PLUS_INIT, "kmc2") else ValueError
            raise kind(f"initial_clusters must be 'random', the centres or a function, not {initial_clusters!r}.")
        if distance_metric not in (SQUARED_EUCLIDEAN_DISTANCE, COSINE_DISTANCE):
            raise ValueError(f"distance_metric must be 'squared_euclidean' or 'cosine', not {distance_metric!r}.")
        self._inputs = [convert_to_tensor(each) for each in (inputs if isinstance(inputs, list) else [inputs])]
        self._num_clusters, self._initial, self._seed = num_clusters, initial_clusters, random_seed
        self._is_cosine, self._use_mini_batch = distance_metric == COSINE_DISTANCE, use_mini_batch
        self._steps_per_iteration = int(mini_batch_steps_per_iteration) if use_mini_batch else 1

    def _on_sphere(self, rows: Any) -> Tensor:
        return l2_normalize(rows, 1) if self._is_cosine else convert_to_tensor(rows)

    def training_graph(self) -> tuple[Any, ...]:
        """Distances to all centres, the nearest, the distance to it, whether centres are chosen, init op, train op."""
        is_given = not (isinstance(self._initial, str) or callable(self._initial))
        count = shaping.shape(self._initial)[0] if is_given else convert_to_tensor(self._num_clusters)
        centres = Variable(constant([], float32), name="clusters", validate_shape=False)
        initialized = Variable(False, name="initialized")
        stores = [centres]
        if self._steps_per_iteration > 1:
            stores.append(Variable(centres.initial_value, name="clusters_updated", validate_shape=False))
            countdown = Variable(self._steps_per_iteration, dtype=int64, name="update_in_steps")
            seen = Variable(creation.zeros([count], int64))
        elif self._use_mini_batch:
            seen = Variable(creation.ones([count], int64))
        init_op = self._init_op(count, stores, initialized)

        shards, placed = [self._on_sphere(each) for each in self._inputs], self._on_sphere(centres)
        distances = [_squared_distances(each, placed) for each in shards]
        if self._is_cosine:
            # Between unit vectors this is 1 less the cosine; a zero vector is at 1 from all, but its score is 0.5.
            all_scores = [1 - matmul(each, placed, transpose_b=True) for each in shards]
            distances = [each * 0.5 for each in distances]
        else:
            all_scores = distances
        nearest, scores = [argmin(each, 1) for each in distances], [reduce_min(each, 1) for each in distances]
        sums = add_n([unsorted_segment_sum(each, ids, count) for each, ids in zip(shards, nearest)])
        members = add_n([unsorted_segment_sum(creation.ones_like(ids), ids, count) for ids in nearest])
        weights = cast(members, float32)[:, None]

        train_op: Any
        if self._use_mini_batch:
            with control_dependencies([sums, members]):
                waits = [self._publish(countdown, stores, seen)] if len(stores) > 1 else []
            with control_dependencies(waits):
                total = cast(maximum(assign_add(seen, members), 1), float32)[:, None]
                train_op = grouping.group(assign_add(stores[-1], (sums - weights * stores[-1].read_value()) / total))
        else:
            train_op = assign(centres, self._on_sphere(sums / (weights + _TINY_COUNT)))
        return tuple(all_scores), tuple(nearest), tuple(scores), initialized, init_op, train_op

    def _publish(self, countdown: Variable, stores: list[Variable], seen: Variable) -> Any:
        """At the end of an iteration, the centres that were moved aside come into use."""

        def restart() -> Tensor:
            resets = [assign(stores[0], self._on_sphere(stores[1])), assign(seen, creation.zeros_like(seen))]
            with control_dependencies(resets):
                return assign(countdown, self._steps_per_iteration - 1)

        return cond(countdown <= 0, restart, lambda: assign_sub(countdown, 1))

    def _chosen(self, missing: Tensor) -> Any:
        if callable(self._initial):
            return self._initial(self._inputs, missing)
        if not isinstance(self._initial, str):
            return self._initial
        points = packing.concat(self._inputs, 0)
        available = shaping.shape(points)[0]

        def drawn() -> Tensor:
            rows = sampling.random_uniform([missing], 0, cast(available, int64), int64, self._seed)
            return gathering.gather(points, rows)

        return cond(available <= missing, lambda: points, drawn)

    def _init_op(self, count: Tensor, stores: list[Variable], initialized: Variable) -> Any:
        """Each run adds centres from the inputs, until there are `count`."""
        present = shaping.shape(stores[0])[0]

        def add_centres() -> Operation:
            with control_dependencies([assertions.assert_positive(count - present)]):
                new = self._on_sphere(self._chosen(count - present))
            grown = cond(equal(present, 0), lambda: new, lambda: packing.concat([stores[0], new], 0))
            stored = [assign(each, grown, validate_shape=False) for each in stores]
            return grouping.group(*stored, assign(initialized, equal(shaping.shape(grown)[0], count)))

        return cond(equal(present, count), grouping.no_op, add_centres)
