"""Lists of ops and tensors from whatever a caller gives, and the placeholders that stand in for tensors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias, TypeVar

from stillflow.api.array import creation
from stillflow.core.graph import Graph
from stillflow.core.kinds import DTypeLike, ShapeLike
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor

Elements: TypeAlias = "Graph | Operation | Tensor | Iterable[Operation | Tensor]"
Item = TypeVar("Item")


def distinct(items: Iterable[Item]) -> list[Item]:
    """Each item once, in the order of first appearance."""
    return list(dict.fromkeys(items))


def listed(given: Any) -> list[Any]:
    """A list of one thing or of several. A graph stands for its ops."""
    if isinstance(given, Graph):
        return given.get_operations()
    return (
        list(given) if isinstance(given, Iterable) and not isinstance(given, Tensor) else [given] * (given is not None)
    )


def check_one_graph(items: Iterable[Any]) -> Graph | None:
    """The graph that all these belong to."""
    graphs = {each.graph for each in items} - {None}
    if len(graphs) > 1:
        raise ValueError("These belong to different graphs; use graph_editor.copy to bring them into one.")
    return graphs.pop() if graphs else None


def _of_kind(kind: type, given: Elements, checks: bool, allows_graph: bool, allows_others: bool) -> list[Any]:
    if isinstance(given, Graph) and not allows_graph:
        raise TypeError("Expected ops or tensors, not a whole graph.")
    items = get_tensors(given) if isinstance(given, Graph) and kind is Tensor else listed(given)
    if checks:
        for each in items:
            if not isinstance(each, Operation | Tensor if allows_others else kind):
                raise TypeError(f"Expected each to be a {kind.__name__}, not {each!r}.")
        check_one_graph(items)
    return [each for each in items if isinstance(each, kind)]


def make_list_of_op(
    ops: Elements, check_graph: bool = True, allow_graph: bool = True, ignore_ts: bool = False
) -> list[Operation]:
    """The given ops, or a graph's, as a list."""
    return _of_kind(Operation, ops, check_graph, allow_graph, ignore_ts)


def make_list_of_t(
    ts: Elements, check_graph: bool = True, allow_graph: bool = True, ignore_ops: bool = False
) -> list[Tensor]:
    """The given tensors, or a graph's, as a list."""
    return _of_kind(Tensor, ts, check_graph, allow_graph, ignore_ops)


def get_tensors(graph: Graph) -> list[Tensor]:
    """The outputs of all ops."""
    if not isinstance(graph, Graph):
        raise TypeError(f"Expected a graph, not {graph!r}.")
    return [each for op in graph.get_operations() for each in op.outputs]


def get_generating_ops(ts: Elements) -> list[Operation]:
    """The op of each tensor."""
    return [each.op for each in make_list_of_t(ts, allow_graph=False)]


def get_consuming_ops(ts: Elements) -> list[Operation]:
    """The ops that take any of the tensors."""
    return distinct(op for each in make_list_of_t(ts, allow_graph=False) for op in each.uses)


def with_slash(scope: str) -> str:
    """A scope as a prefix of names."""
    return scope and scope.removesuffix("/") + "/"


def placeholder_name(t: Tensor | None = None, scope: str | None = None, prefix: str = "geph") -> str:
    """The name for a placeholder that stands in for a tensor; by default it is in the tensor's own scope."""
    if t is None:
        return with_slash(scope or "") + prefix
    if not isinstance(t, Tensor):
        raise TypeError(f"Expected a tensor, not {t!r}.")
    home, _, leaf = t.op.name.rpartition("/")
    marked = leaf if leaf.startswith(f"{prefix}__") else f"{prefix}__{leaf}_{t.value_index}"
    return with_slash(home if scope is None else scope) + marked


def make_placeholder_from_tensor(t: Tensor, scope: str | None = None, prefix: str = "geph") -> Tensor:
    """A placeholder of a tensor's type and shape, in the default graph."""
    return creation.placeholder(t.dtype, t.shape, placeholder_name(t, scope, prefix))


def make_placeholder_from_dtype_and_shape(
    dtype: DTypeLike, shape: ShapeLike | None = None, scope: str | None = None, prefix: str = "geph"
) -> Tensor:
    """A placeholder with the editor's default name."""
    return creation.placeholder(dtype, shape, placeholder_name(None, scope, prefix))


class ControlOutputs:
    """For each op, the ops that have it as a control input."""

    def __init__(self, graph: Graph) -> None:
        if not isinstance(graph, Graph):
            raise TypeError(f"Expected a graph, not {graph!r}.")
        self.graph, self._version = graph, -1
        self._followers: dict[Operation, list[Operation]] = {}
        self.update()

    def update(self) -> ControlOutputs:
        """Looks again, if the graph has grown."""
        if self._version != self.graph.version:
            self._followers, self._version = {}, self.graph.version
            for op in self.graph.get_operations():
                for source in op.control_inputs:
                    self._followers.setdefault(source, []).append(op)
        return self

    def get_all(self) -> dict[Operation, list[Operation]]:
        """Only ops that have followers are keys."""
        return self._followers

    def get(self, op: Operation) -> list[Operation]:
        """The ops that wait for this one."""
        return self._followers.get(op, [])
