"""Adds a MetaGraph's nodes and collections to a graph."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from stillflow.api.io.gfile import local_path
from stillflow.api.saving import importer
from stillflow.core import scopes
from stillflow.core.attrs import to_text
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.kinds import Message, PathLike
from stillflow.core.scopes import PROTO_FUNCTIONS, GraphKeys
from stillflow.formats import message_files, protos, staging

# The modules that register how the objects of these collections are stored.
_OWNERS = {
    **dict.fromkeys((*GraphKeys._VARIABLE_COLLECTIONS, GraphKeys.GLOBAL_STEP), "stillflow.api.variables.variable"),
    GraphKeys.COND_CONTEXT: "stillflow.api.flow.context_protos",
    GraphKeys.WHILE_CONTEXT: "stillflow.api.flow.context_protos",
    GraphKeys.QUEUE_RUNNERS: "stillflow.api.train.queue_runners",
    GraphKeys.SAVERS: "stillflow.api.saving.saver",
}
# Before this version a VariableDef did not say whether it is trainable.
_FIRST_WITH_TRAINABLE = (1, 9)


class Imported(NamedTuple):
    graph: Graph
    scope: str
    elements: list[Any] | None


def proto_functions(key: str) -> tuple[Any, Any, Any]:
    """A collection's message class, `to_proto` and `from_proto`, or three Nones if it holds plain values."""
    if key in _OWNERS:
        importlib.import_module(_OWNERS[key])
    kind, to_proto, from_proto = PROTO_FUNCTIONS.get(key, (None, None, None))
    return getattr(protos, kind) if isinstance(kind, str) else kind, to_proto, from_proto


def read_meta_graph_file(filename: PathLike | bytes) -> Message:
    """The MetaGraphDef in a binary or text file."""
    path = local_path(filename)
    if not staging.locate(*staging.split_suffix(path)):
        advice = f" Did you mean {path}.meta?" if os.path.isfile(path + ".meta") else ""
        raise OSError(f"File {path} does not exist.{advice}")
    return message_files.read_message(path, "MetaGraphDef")


def as_meta_graph(meta_graph_or_file: Any) -> Any:
    if isinstance(meta_graph_or_file, str | bytes | os.PathLike):
        return read_meta_graph_file(meta_graph_or_file)
    return protos.adopt(meta_graph_or_file, protos.MetaGraphDef)


@contextlib.contextmanager
def naming_file(source: Any) -> Iterator[None]:
    """Adds the path of the file being imported, if there is one, to what goes wrong."""
    try:
        yield
    except (KeyError, ValueError) as error:
        if isinstance(source, str | bytes | os.PathLike):
            error.args = (f"Cannot import {local_path(source)}: {error.args[0]}",)
        raise


class _CollectionReader:
    def __init__(self, meta_graph: Any, graph: Graph, scope: str) -> None:
        self._graph, self._scope = graph, scope
        version = tuple(map(int, re.findall(r"\d{1,9}", meta_graph.meta_info_def.tensorflow_version)))
        self._lacks_trainable = bool(version) and version < _FIRST_WITH_TRAINABLE
        # A variable is one object in every collection that lists it.
        self._variables: dict[str, Any] = {}

    def read(self, key: str, collection: Any) -> Iterator[Any]:
        field = collection.WhichOneof("kind")
        values = getattr(collection, field).value if field else ()
        kind, _, from_proto = proto_functions(GraphKeys.GLOBAL_VARIABLES if key == GraphKeys.METRIC_VARIABLES else key)
        for value in values:
            if field == "node_list":
                yield self._graph.as_graph_element(scopes.prepend_name_scope(value, self._scope))
            elif field == "bytes_list" and from_proto:
                yield self._object(key, kind.FromString(value), from_proto)
            elif field == "bytes_list" and self._scope:
                yield scopes.prepend_name_scope(to_text(value), self._scope)
            else:
                yield value

    def _object(self, key: str, proto: Any, from_proto: Callable[..., Any]) -> Any:
        if not protos.is_message(proto, "VariableDef"):
            return from_proto(proto, import_scope=self._scope)
        if proto.variable_name not in self._variables:
            if self._lacks_trainable:
                proto.trainable = key == GraphKeys.TRAINABLE_VARIABLES
            self._variables[proto.variable_name] = from_proto(proto, import_scope=self._scope)
        return self._variables[proto.variable_name]


def import_into_scope(
    meta_graph_or_file: Any,
    clear_devices: bool = False,
    graph: Graph | None = None,
    import_scope: str | None = None,
    input_map: Mapping[str, Any] | None = None,
    unbound_inputs_col_name: str | None = "unbound_inputs",
    restore_collections_predicate: Callable[[str], bool] = lambda key: True,
    return_elements: Any = None,
) -> Imported:
    from google.protobuf.message import DecodeError

    meta_graph, graph = as_meta_graph(meta_graph_or_file), graph or get_default_graph()
    collections = dict(meta_graph.collection_def.items())
    unbound = collections.pop(unbound_inputs_col_name, protos.CollectionDef()).bytes_list.value
    if lacking := [name for name in map(to_text, unbound) if name not in (input_map or ())]:
        raise ValueError(f"Graph contains unbound inputs: {', '.join(lacking)}. Give them in input_map.")
    if clear_devices:
        for node in meta_graph.graph_def.node:
            node.device = ""
    with graph.as_default():
        whole = import_scope and import_scope.endswith("/")
        scope = import_scope if import_scope and whole else graph.unique_name(import_scope or "", mark_as_used=False)
        elements = importer.import_graph_def(
            meta_graph.graph_def,
            input_map,
            return_elements,
            import_scope or scope,
            producer_op_list=meta_graph.meta_info_def.stripped_op_list,
        )
        reader = _CollectionReader(meta_graph, graph, scope)
        for key in sorted(collections, key=lambda key: (key != GraphKeys.TRAINABLE_VARIABLES, key)):
            if restore_collections_predicate(key):
                try:
                    values = list(reader.read(key, collections[key]))
                except (DecodeError, TypeError, AttributeError) as error:
                    raise ValueError(f"The collection {key!r} is corrupted: {error}") from error
                for value in values:
                    graph.add_to_collection(key, value)
    return Imported(graph, scope, elements)


def variables_under(graph: Graph, scope: str | None) -> dict[str, Any]:
    found = graph.get_collection(GraphKeys.GLOBAL_VARIABLES, scope and re.escape(scope.rstrip("/") + "/"))
    return {scopes.strip_name_scope(variable.name, scope): variable for variable in found}


def import_scoped_meta_graph(
    meta_graph_or_file: Message | PathLike,
    clear_devices: bool = False,
    graph: Graph | None = None,
    import_scope: str | None = None,
    input_map: Mapping[str, Any] | None = None,
    unbound_inputs_col_name: str | None = "unbound_inputs",
    restore_collections_predicate: Callable[[str], bool] = lambda key: True,
) -> dict[str, Any]:
    """Returns the imported variables by their names in the file."""
    imported = import_into_scope(
        meta_graph_or_file,
        clear_devices,
        graph,
        import_scope,
        input_map,
        unbound_inputs_col_name,
        restore_collections_predicate,
    )
    return variables_under(imported.graph, imported.scope)
