"""Writes a graph, or one scope of it, with its collections as a MetaGraph."""

from __future__ import annotations

import itertools
import os
from collections.abc import Collection, Iterable
from typing import Any

from stillflow.api.io.gfile import local_path
from stillflow.api.platform import logs
from stillflow.api.public import tf
from stillflow.api.saving import importer, meta_graph_import
from stillflow.core import registry, scopes
from stillflow.core.attrs import to_bytes, to_text
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.kinds import Message, PathLike
from stillflow.core.scopes import GraphKeys
from stillflow.formats import graph_proto, protos, staging

_UNBOUND = "$unbound_inputs_"
_SAVER_OP_TYPES = ("SaveV2", "Save", "SaveSlices", "RestoreV2", "Restore", "RestoreSlice")
_PLAIN_FIELDS: tuple[tuple[Any, str], ...] = ((str | bytes, "bytes_list"), (int, "int64_list"), (float, "float_list"))


def _all_nodes(graph_def: Any) -> Iterable[Any]:
    return itertools.chain(graph_def.node, *(function.node_def for function in graph_def.library.function))


def stripped_op_list_for_graph(graph_def: Any) -> Any:
    definitions = map(registry.lookup, sorted({node.op for node in _all_nodes(graph_def)}))
    return protos.OpList(op=[graph_proto.op_def_to_proto(each) for each in definitions if each])


def strip_graph_default_valued_attrs(meta_graph_def: Message) -> None:
    """Removes from a MetaGraphDef's nodes, in place, each attribute that has its default value."""
    op_defs = stripped_op_list_for_graph(meta_graph_def.graph_def).op
    defaults = {each.name: [attr for attr in each.attr if attr.HasField("default_value")] for each in op_defs}
    for node in _all_nodes(meta_graph_def.graph_def):
        for attr in defaults.get(node.op, ()):
            if attr.name in node.attr and node.attr[attr.name] == attr.default_value:
                del node.attr[attr.name]
    meta_graph_def.meta_info_def.stripped_default_attrs = True


def _is_exported(name: str, scope: str | None, excluded: Collection[str]) -> bool:
    inside = not scope or name.startswith((scope.rstrip("/") + "/", _UNBOUND))
    return inside and name.partition(":")[0] not in excluded


def _fill_collection(collection: Any, key: str, values: list[Any], scope: str | None) -> None:
    _, to_proto, _ = meta_graph_import.proto_functions(key)
    if to_proto:
        messages = (to_proto(value, export_scope=scope) for value in values)
        collection.bytes_list.value.extend(each.SerializeToString() for each in messages if each is not None)
    elif field := next((field for kind, field in _PLAIN_FIELDS if isinstance(values[0], kind)), None):
        getattr(collection, field).value.extend(map(to_bytes, values) if field == "bytes_list" else values)
    elif protos.is_message(values[0], "Any"):
        for value in values:
            collection.any_list.value.add(type_url=value.type_url, value=value.value)
    else:
        collection.node_list.value.extend([scopes.strip_name_scope(value.name, scope) for value in values])


def add_collection_def(
    meta_graph_def: Message,
    key: Any,
    graph: Graph | None = None,
    export_scope: str | None = None,
    exclude_nodes: Collection[str] | None = None,
    override_contents: list[Any] | None = None,
) -> None:
    """Stores a collection of the graph in a MetaGraphDef, in place."""
    values = [
        value
        for value in override_contents or (graph or get_default_graph()).get_collection(key)
        if not isinstance(name := getattr(value, "name", value), str)
        or _is_exported(name, export_scope, exclude_nodes or ())
    ]
    if not values or not isinstance(key, str | bytes):
        return
    key = to_text(key)
    try:
        _fill_collection(meta_graph_def.collection_def[key], key, values, export_scope)
    except (AttributeError, TypeError, ValueError) as error:
        logs.warning("The MetaGraph leaves out the collection %r, whose items cannot be stored: %s", key, error)
        del meta_graph_def.collection_def[key]


def _other_savers_nodes(graph_def: Any, saver_def: Any) -> set[str]:
    def scope_of(name: str) -> str:
        return name.rpartition("/")[0] + "/"

    names = {node.name for node in graph_def.node if node.op in _SAVER_OP_TYPES}
    others = {scope_of(name) for name in names if scope_of(name)[:-1] not in names}
    if saver_def is not None:
        others -= {scope_of(saver_def.save_tensor_name), scope_of(saver_def.restore_op_name)}
    return {node.name for node in graph_def.node if node.name.startswith(tuple(others))}


def _leave_scope(node: Any, scope: str) -> list[str]:
    """Takes the scope off a node's names, and returns the inputs that come from outside it."""
    unbound = []
    node.name = scopes.strip_name_scope(node.name, scope)
    for index, text in enumerate(node.input):
        name = text.removeprefix("^")
        if _is_exported(name, scope, ()):
            node.input[index] = scopes.strip_name_scope(text, scope)
        else:
            node.input[index] = text.removesuffix(name) + _UNBOUND + name
            unbound.append(node.input[index])
    if "_class" in node.attr:
        groups = node.attr["_class"].list.s
        inside = [text for text in map(to_text, groups) if _is_exported(text.removeprefix("loc:@"), scope, ())]
        groups[:] = [to_bytes(scopes.strip_name_scope(text, scope)) for text in inside]
    if node.op in ("Enter", "RefEnter"):
        node.attr["frame_name"].s = to_bytes(scopes.strip_name_scope(to_text(node.attr["frame_name"].s), scope))
    return unbound


def _debug_info(graph: Graph, graph_def: Any, scope: str | None) -> Any:
    info = protos.GraphDebugInfo()
    files: dict[str, int] = {}
    for node in graph_def.node:
        for file, line, function, source in graph.ops[scopes.prepend_name_scope(node.name, scope)].traceback:
            index = files.setdefault(file, len(files))
            info.traces[f"{node.name}@"].file_line_cols.add(file_index=index, line=line, func=function, code=source)
    info.files.extend(files)
    return info


def export_scoped_meta_graph(
    filename: PathLike | None = None,
    graph_def: Message | None = None,
    graph: Graph | None = None,
    export_scope: str | None = None,
    as_text: bool = False,
    unbound_inputs_col_name: str | None = "unbound_inputs",
    clear_devices: bool = False,
    saver_def: Message | None = None,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
    meta_info_def: Message | None = None,
    collection_list: Iterable[str] | None = None,
) -> tuple[Any, dict[str, Any]]:
    """Returns the MetaGraphDef, and the exported variables by their names in it."""
    if not (graph is None or isinstance(graph, Graph)):
        raise TypeError(f"graph must be a Graph, not a {type(graph).__name__}.")
    graph, meta_graph = graph or get_default_graph(), protos.MetaGraphDef()
    exported, info = meta_graph.graph_def, meta_graph.meta_info_def
    for part, given in ((exported, graph_def), (info, meta_info_def), (meta_graph.saver_def, saver_def)):
        if given is not None:
            part.CopyFrom(protos.adopt(given, type(part)))
    if graph_def is None:
        graph_proto.graph_to_proto(graph, add_shapes=True, into=exported)
    excluded = _other_savers_nodes(exported, saver_def) if clear_extraneous_savers else set()
    if export_scope or excluded:
        kept = [node for node in exported.node if _is_exported(node.name, export_scope, excluded)]
        exported.CopyFrom(protos.GraphDef(node=kept, versions=exported.versions, library=exported.library))
    if export_scope:
        unbound = [name for node in exported.node for name in _leave_scope(node, export_scope)]
        if unbound and unbound_inputs_col_name:
            meta_graph.collection_def[unbound_inputs_col_name].bytes_list.value.extend(map(to_bytes, unbound))
    for node in exported.node if clear_devices else ():
        node.device = ""
    info.tensorflow_version, info.tensorflow_git_version = tf.__version__, "stillflow"
    if not info.stripped_op_list.op:
        info.stripped_op_list.CopyFrom(stripped_op_list_for_graph(exported))
    if strip_default_attrs:
        strip_graph_default_valued_attrs(meta_graph)
    for key in graph.get_all_collection_keys() if collection_list is None else collection_list:
        if not (clear_extraneous_savers and key == GraphKeys.SAVERS):
            add_collection_def(meta_graph, key, graph, export_scope, excluded)
        elif saver_def is not None:
            meta_graph.collection_def[key].bytes_list.value.append(saver_def.SerializeToString())
    if filename:
        path = local_path(filename)
        importer.write_graph(meta_graph, *os.path.split(path), as_text)
        if save_debug_info:
            folder, name = os.path.split(staging.split_suffix(path)[0] + ".debug")
            importer.write_graph(_debug_info(graph, exported, export_scope), folder, name, as_text)
    return meta_graph, meta_graph_import.variables_under(graph, export_scope)


def export_meta_graph(
    filename: PathLike | None = None,
    meta_info_def: Message | None = None,
    graph_def: Message | None = None,
    saver_def: Message | None = None,
    collection_list: Iterable[str] | None = None,
    as_text: bool = False,
    graph: Graph | None = None,
    export_scope: str | None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
    **kwargs: Any,
) -> Message:
    """A MetaGraphDef of a graph, its collections and a saver, also written to `filename` if that is given.

    It holds no values of variables.
    """
    return export_scoped_meta_graph(
        filename,
        graph_def,
        graph,
        export_scope,
        as_text,
        clear_devices=clear_devices,
        saver_def=saver_def,
        clear_extraneous_savers=clear_extraneous_savers,
        strip_default_attrs=strip_default_attrs,
        save_debug_info=save_debug_info,
        meta_info_def=meta_info_def,
        collection_list=collection_list,
        **kwargs,
    )[0]


def copy_scoped_meta_graph(
    from_scope: str, to_scope: str, from_graph: Graph | None = None, to_graph: Graph | None = None
) -> dict[str, Any]:
    """Copies the ops and collections under one name scope to another, and gives the new variables by name."""
    from_graph, to_graph = from_graph or get_default_graph(), to_graph or get_default_graph()
    if from_graph is to_graph and from_scope == to_scope:
        raise ValueError("Within one graph, 'from_scope' and 'to_scope' must differ.")
    meta_graph, _ = export_scoped_meta_graph(graph=from_graph, export_scope=from_scope)
    return meta_graph_import.import_scoped_meta_graph(meta_graph, graph=to_graph, import_scope=to_scope)
