"""Sends Python objects between workers. This adds no op, so it needs no session and works on a finalized graph."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.distributed import job


def _pickled(obj: Any) -> np.ndarray:
    import cloudpickle

    return np.frombuffer(cloudpickle.dumps(obj), np.uint8)


def broadcast_object(obj: Any, root_rank: int = 0, session: Any = None, name: str | None = None) -> Any:
    """The root's `obj`, on every worker."""
    job.check_root(root_rank)
    others, is_root = job.others(), job.rank() == root_rank
    if not others:
        return obj
    name, data = name or "broadcast_object", _pickled(obj if is_root else None)
    length = others.broadcast(name, np.array(len(data), np.int64), root_rank)
    data = others.broadcast(name, data if is_root else np.zeros(length, np.uint8), root_rank)
    return obj if is_root else pickle.loads(data.tobytes())


def broadcast_object_fn(root_rank: int = 0, session: Any = None, name: str | None = None) -> Callable[[Any], Any]:
    """`broadcast_object`, with all but the object given."""
    return lambda obj: broadcast_object(obj, root_rank, session, name)


def allgather_object(obj: Any, session: Any = None, name: str | None = None) -> list[Any]:
    """Every worker's `obj`, in the order of their ranks."""
    others = job.others()
    if not others:
        return [obj]
    name, data = name or "allgather_object", _pickled(obj)
    ends = np.cumsum(others.allgather(name, np.array([len(data)], np.int64)))
    return [pickle.loads(each.tobytes()) for each in np.split(others.allgather(name, data), ends[:-1])]
