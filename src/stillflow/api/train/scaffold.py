"""The ops that a managed session needs, found in the graph's collections or else built."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from stillflow.api.array import packing
from stillflow.api.flow import grouping
from stillflow.api.saving.saver import Saver, default_saver
from stillflow.api.summary import summaries
from stillflow.api.text import table_initializers
from stillflow.api.train import resources
from stillflow.api.variables import listing
from stillflow.core import scopes
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import FeedDict, Runnable
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor


def _default_init_op() -> Operation:
    shared = resources.shared_resources()
    return grouping.group(listing.global_variables_initializer(), resources.initialize_resources(shared))


def _report(variables: Any = None, others: Any = None) -> Tensor:
    reports = [listing.report_uninitialized_variables(variables), resources.report_uninitialized_resources(others)]
    return packing.concat(reports, 0)


class Scaffold:
    """The ops that initialize, check, summarize and save a model. `finalize` builds those that are not given."""

    def __init__(
        self,
        init_op: Runnable | None = None,
        init_feed_dict: FeedDict | None = None,
        init_fn: Callable[[Scaffold, Any], None] | None = None,
        ready_op: Tensor | None = None,
        ready_for_local_init_op: Tensor | None = None,
        local_init_op: Runnable | None = None,
        summary_op: Any = None,
        saver: Saver | None = None,
        copy_from_scaffold: Scaffold | None = None,
    ) -> None:
        if not isinstance(copy_from_scaffold, Scaffold | None):
            raise TypeError(f"copy_from_scaffold must be a Scaffold, not {copy_from_scaffold!r}.")
        self.init_op, self.init_feed_dict, self._user_init_fn = init_op, init_feed_dict, init_fn
        self.ready_op, self.ready_for_local_init_op = ready_op, ready_for_local_init_op
        self.local_init_op, self.summary_op, self.saver = local_init_op, summary_op, saver
        if copy_from_scaffold is not None:
            vars(self).update({key: getattr(copy_from_scaffold, key) for key, own in vars(self).items() if own is None})

    @property
    def init_fn(self) -> Callable[[Any], None] | None:
        """The given `init_fn` as a function of the session alone, or None."""
        return partial(self._user_init_fn, self) if self._user_init_fn else None

    def finalize(self) -> Scaffold:
        """Builds whatever was not given, and closes the graph."""
        # Each part's collection has the part's name.
        defaults: dict[str, Callable[[], Any]] = {
            "init_op": _default_init_op,
            "ready_op": _report,
            "ready_for_local_init_op": lambda: _report(listing.global_variables(), resources.shared_resources()),
            "local_init_op": self.default_local_init_op,
            "summary_op": summaries.merge_all,
        }
        for name, build in defaults.items():
            if getattr(self, name) is None:
                setattr(self, name, self.get_or_default(name, name, build))
        self.saver = self.saver or default_saver()
        self.saver.build()
        get_default_graph().finalize()
        return self

    @staticmethod
    def get_or_default(arg_name: str, collection_key: str, default_constructor: Callable[[], Any]) -> Any:
        """The one item of a collection. If it is empty, `default_constructor()` is put there first."""
        found = scopes.get_collection(collection_key)
        if len(found) > 1:
            raise RuntimeError(
                f"The collection {collection_key!r} has several items; pass one as Scaffold({arg_name}=)."
            )
        if found:
            return found[0]
        if (built := default_constructor()) is not None:
            scopes.add_to_collection(collection_key, built)
        return built

    @staticmethod
    def default_local_init_op() -> Operation:
        """An op that initializes the local variables, the tables and the local resources."""
        return grouping.group(
            listing.local_variables_initializer(),
            table_initializers.tables_initializer(),
            resources.initialize_resources(resources.local_resources()),
        )
