"""`stillflow run --seed N`."""

from __future__ import annotations

import itertools
import os
import random

import numpy as np

from stillflow.compat.installation import repeat_in_spawned_children
from stillflow.core.graph import Graph


def _derived(seed: int, *place: int) -> int:
    return int(np.random.SeedSequence([seed, *place]).generate_state(1)[0])


def seed_everything(seed: int, rank: int = 0) -> None:
    """Seeds Python, NumPy and each graph. Other workers and children get seeds of their own, which follow from it."""
    seed = _derived(seed, 0, rank) if rank else seed
    random.seed(seed)
    np.random.seed(seed)
    Graph.first_seed = seed
    children = itertools.count(1)
    repeat_in_spawned_children(seed_everything, lambda: (_derived(seed, next(children)),))
    if hasattr(os, "register_at_fork"):
        # Python seeds a forked child anew from the system.
        os.register_at_fork(
            after_in_parent=lambda: next(children), after_in_child=lambda: random.seed(_derived(seed, next(children)))
        )
