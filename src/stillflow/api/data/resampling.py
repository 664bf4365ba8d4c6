"""Changing how often each class comes up in a dataset."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.array import creation, gathering
from stillflow.api.data import transformations
from stillflow.api.data.dataset import Dataset
from stillflow.api.math import elementwise, reductions
from stillflow.api.random import sampling
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

# An estimate starts as if each class had been seen this often.
_PRIOR_COUNT = 10.0


def rejection_resample(
    class_func: Callable[..., Tensor],
    target_dist: TensorLike,
    initial_dist: TensorLike | None = None,
    seed: int | None = None,
) -> Callable[[Dataset], Dataset]:
    """Drops elements at random until the classes have the shares `target_dist`, and gives (class, element) pairs.

    Without `initial_dist`, the input's shares are estimated from what has been read so far.
    """

    def apply(dataset: Dataset) -> Dataset:
        target = elementwise.cast(convert_to_tensor(target_dist, name="target_dist"), dtypes.float64)

        def with_class(*parts: Any) -> tuple[Tensor, Any]:
            return class_func(*parts), parts if type(dataset.element_spec) is tuple else parts[0]

        def with_chance(counts: Tensor, pair: tuple[Tensor, Any]) -> tuple[Tensor, Any]:
            if initial_dist is None:
                counts += creation.one_hot(pair[0], raw.Size(counts), dtype=dtypes.float64)
            ratios = raw.DivNoNan(target, counts)
            return counts, (gathering.gather(ratios, pair[0]) / reductions.reduce_max(ratios), pair)

        first = raw.OnesLike(target) * _PRIOR_COUNT if initial_dist is None else convert_to_tensor(initial_dist)
        chances = dataset.map(with_class).apply(
            transformations.scan(elementwise.cast(first, dtypes.float64), with_chance)
        )
        kept = chances.filter(lambda chance, _: sampling.random_uniform([], dtype=dtypes.float64, seed=seed) < chance)
        return kept.map(lambda _, pair: pair)

    return apply
