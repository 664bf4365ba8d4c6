"""What `tf.distribute` tells code that runs under no strategy. Metrics and optimizers of libraries ask it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any


class ReplicaContext:
    """The context of the only replica."""

    num_replicas_in_sync = 1
    replica_id_in_sync_group = 0

    def merge_call(
        self, merge_fn: Callable[..., Any], args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        """Calls the function at once. Its first argument, the strategy, is None."""
        return merge_fn(None, *args, **kwargs or {})

    def all_reduce(self, reduce_op: object, value: Any) -> Any:
        """The sum or mean over one replica is its own value."""
        return value


_CONTEXT = ReplicaContext()


def get_replica_context() -> ReplicaContext:
    """Always the same."""
    return _CONTEXT


def has_strategy() -> bool:
    """Never, and so no code runs across replicas either."""
    return False
