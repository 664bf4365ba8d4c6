"""The `with` blocks and collection functions that act on the default graph."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ContextDecorator, contextmanager
from typing import TYPE_CHECKING, Any

from stillflow.core import defaults
from stillflow.core.building import Setting
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.kinds import DeviceLike, Symbolic

if TYPE_CHECKING:
    from stillflow.core.composites import IndexedSlices
    from stillflow.core.operation import Operation


def graph_of(values: Iterable[Any]) -> Graph:
    """The graph that the tensors, ops and variables among `values` share, or else the default graph."""
    default = get_default_graph()
    if default.building_function:
        return default
    first: Any = None
    for value in values:
        graph = getattr(value, "graph", None)
        if not isinstance(graph, Graph):
            continue
        if first is None:
            first = value
        elif graph is not first.graph:
            raise ValueError(f"{value!r} must be from the same graph as {first!r}.")
    return default if first is None else first.graph


class name_scope(ContextDecorator):
    """Prefixes the names of the ops made inside, in the graph that `values` come from."""

    def __init__(self, name: str | None, default_name: str | None = None, values: Iterable[Any] | None = None) -> None:
        if not (default_name is None or isinstance(default_name, str)):
            raise TypeError("default_name must be a string; pass a list of tensors as values=.")
        self.name = default_name if name is None else name
        self._values = values
        self._open: list[tuple[Graph, str]] = []

    def __enter__(self) -> str:
        if self.name is None and self._values is not None:
            raise ValueError("name_scope needs a name or a default_name.")
        graph = get_default_graph() if self._values is None else graph_of(self._values)
        building = graph.building
        scope = graph.scoped_name(self.name)
        self._open.append((graph, building.name_scope))
        defaults.stacks.graphs.append(graph)
        building.name_scope = scope
        return scope + "/" if self.name else ""

    def __exit__(self, *exception: Any) -> None:
        graph, outer_scope = self._open.pop()
        graph.building.name_scope = outer_scope
        graph.as_default().__exit__()


def op_scope(values: Iterable[Any], name: str | None, default_name: str | None = None) -> name_scope:
    """The older form of `name_scope`, with `values` first."""
    return name_scope(name, default_name, values)


def get_name_scope() -> str:
    """The default graph's open name scope, without a final slash."""
    return get_default_graph().get_name_scope()


def control_dependencies(control_inputs: Iterable[Any] | None) -> Setting:
    """A `with` block whose new ops run only after `control_inputs`.

    Ops that exist already are not affected, so wrap a result in `tf.identity`. None lifts the dependencies of outer
    blocks.
    """
    return get_default_graph().control_dependencies(control_inputs)


def device(device_name_or_function: DeviceLike | None) -> Setting:
    """A `with` block that marks new ops with a device: a name, a function of the op, or None for none.

    The mark is kept and saved, but the engine chooses where ops run.
    """
    return get_default_graph().device(device_name_or_function)


def colocate_with(op: Operation | Symbolic | IndexedSlices | None, ignore_existing: bool = False) -> Setting:
    """A `with` block that marks new ops as belonging on the device of `op`."""
    return get_default_graph().colocate_with(op, ignore_existing)


def container(container_name: str) -> Setting:
    """A `with` block whose new variables, queues and tables are in the named container."""
    return get_default_graph().container(container_name)


def outermost_graph() -> Graph:
    """The default graph, or the one around it if it is a function's body."""
    graph = get_default_graph()
    while graph.building_function:
        graph = graph.outer_graph  # type: ignore[attr-defined]
    return graph


@contextmanager
def init_scope() -> Iterator[None]:
    """Lifts ops out of conds, loops, functions and control dependencies, keeping the name scope."""
    scope, graph = get_name_scope(), outermost_graph()
    with graph.as_default(), Setting(graph.building, name_scope=scope, dependencies=(), flow_context=None):
        yield


def add_to_collection(name: Hashable, value: object) -> None:
    """Appends `value` to a collection of the default graph."""
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: Iterable[Hashable], value: object) -> None:
    """Appends `value` to each of the named collections of the default graph."""
    get_default_graph().add_to_collections(names, value)


def get_collection(key: Hashable, scope: str | None = None) -> list[Any]:
    """A copy of a collection of the default graph.

    `scope` is a regular expression for the start of the items' names.
    """
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: Hashable) -> list[Any]:
    """The default graph's own list for a collection. Changing it changes the collection."""
    return get_default_graph().get_collection_ref(key)


def get_all_collection_keys() -> list[str]:
    """The keys of the default graph's collections that are named by strings."""
    return get_default_graph().get_all_collection_keys()


def strip_name_scope(name: str, export_scope: str | None) -> str:
    """`name` without the prefix `export_scope`, if it has it. A leading "^" or "loc:@" stays."""
    if not export_scope:
        return name
    marker, rest = _split_marker(name)
    prefix = export_scope.rstrip("/") + "/"
    return marker + rest[len(prefix) :].lstrip("/") if rest.startswith(prefix) else name


def prepend_name_scope(name: str, import_scope: str | None) -> str:
    """`name` under `import_scope`. A leading "^" or "loc:@" stays in front."""
    if not import_scope:
        return name
    marker, rest = _split_marker(name)
    return f"{marker}{import_scope.rstrip('/')}/{rest}"


def _split_marker(name: str) -> tuple[str, str]:
    marker = "^" if name.startswith("^") else "loc:@" if name.startswith("loc:@") else ""
    return marker, name[len(marker) :]


# For each collection of objects: its protobuf type, `to_proto(value, export_scope)`, `from_proto(proto, import_scope)`.
PROTO_FUNCTIONS: dict[str, tuple[Any, Callable[..., Any] | None, Callable[..., Any] | None]] = {}


def register_proto_function(
    collection_name: str,
    proto_type: Any = None,
    to_proto: Callable[..., Any] | None = None,
    from_proto: Callable[..., Any] | None = None,
) -> None:
    """`proto_type` may be the name of one of Stillflow's messages, which spares loading protobuf."""
    PROTO_FUNCTIONS[collection_name] = (proto_type, to_proto, from_proto)


class GraphKeys:
    """The standard collections' names."""

    GLOBAL_VARIABLES = VARIABLES = "variables"
    LOCAL_VARIABLES = "local_variables"
    METRIC_VARIABLES = "metric_variables"
    MODEL_VARIABLES = "model_variables"
    TRAINABLE_VARIABLES = "trainable_variables"
    MOVING_AVERAGE_VARIABLES = "moving_average_variables"
    CONCATENATED_VARIABLES = "concatenated_variables"
    TRAINABLE_RESOURCE_VARIABLES = "trainable_resource_variables"
    SUMMARIES = "summaries"
    QUEUE_RUNNERS = "queue_runners"
    TABLE_INITIALIZERS = "table_initializer"
    ASSET_FILEPATHS = "asset_filepaths"
    REGULARIZATION_LOSSES = "regularization_losses"
    SAVERS = "savers"
    WEIGHTS = "weights"
    BIASES = "biases"
    ACTIVATIONS = "activations"
    UPDATE_OPS = "update_ops"
    LOSSES = "losses"
    SAVEABLE_OBJECTS = "saveable_objects"
    RESOURCES = "resources"
    LOCAL_RESOURCES = "local_resources"
    INIT_OP = "init_op"
    LOCAL_INIT_OP = "local_init_op"
    READY_OP = "ready_op"
    READY_FOR_LOCAL_INIT_OP = "ready_for_local_init_op"
    SUMMARY_OP = "summary_op"
    GLOBAL_STEP = "global_step"
    EVAL_STEP = "eval_step"
    TRAIN_OP = "train_op"
    COND_CONTEXT = "cond_context"
    WHILE_CONTEXT = "while_context"

    _VARIABLE_COLLECTIONS = (
        GLOBAL_VARIABLES,
        LOCAL_VARIABLES,
        METRIC_VARIABLES,
        MODEL_VARIABLES,
        TRAINABLE_VARIABLES,
        MOVING_AVERAGE_VARIABLES,
        CONCATENATED_VARIABLES,
        TRAINABLE_RESOURCE_VARIABLES,
    )
