"""`freeze_graph` and `inspect_checkpoint` of `tensorflow.python.tools`."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable
from typing import Any

from stillflow.api.saving import graph_util, importer, management, readers, saved_model_loader, saver
from stillflow.api.saving.saver_builders import V2
from stillflow.api.session.session import Session
from stillflow.core import errors
from stillflow.core.graph import Graph
from stillflow.core.kinds import Message, PathLike
from stillflow.core.origin import printable
from stillflow.formats import message_files


def _names(listing: str | None) -> list[str]:
    return [name for name in (listing or "").replace(" ", "").split(",") if name]


def _saver_by_names(graph: Graph, checkpoint: str) -> saver.Saver:
    """Restores the variables whose names are keys of the checkpoint."""
    keys = readers.NewCheckpointReader(checkpoint).get_variable_to_shape_map()
    found = (graph.ops[key] for key in keys if key in graph.ops)
    variables = {op.name: op.outputs[0] for op in found if op.type in ("Variable", "VariableV2", "VarHandleOp")}
    if not variables:
        raise ValueError("No variable of this graph is in the checkpoint. Is the graph frozen already?")
    return saver.Saver(variables)


def freeze_graph_with_def_protos(
    input_graph_def: Message,
    input_saver_def: Message,
    input_checkpoint: str,
    output_node_names: str,
    restore_op_name: str,
    filename_tensor_name: str,
    output_graph: PathLike,
    clear_devices: bool,
    initializer_nodes: str | None,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph_def: Message | None = None,
    input_saved_model_dir: PathLike | None = None,
    saved_model_tags: Iterable[str] | None = None,
    checkpoint_version: int = V2,
) -> Message:
    """As in TensorFlow, the names of the restore op and the filename tensor are unused; either format is read."""
    if not input_saved_model_dir and not management.checkpoint_exists(input_checkpoint):
        raise ValueError(f"Input checkpoint '{input_checkpoint}' doesn't exist!")
    if not output_node_names:
        raise ValueError("output_node_names must name at least one node.")
    graph_def = input_meta_graph_def.graph_def if input_meta_graph_def else input_graph_def
    with Graph().as_default() as graph, Session() as sess:
        if input_saved_model_dir:
            graph_def = saved_model_loader.load(sess, saved_model_tags or (), input_saved_model_dir).graph_def
        else:
            importer.import_graph_def(graph_def, name="")
            saver_def = input_saver_def or (input_meta_graph_def and input_meta_graph_def.saver_def)
            has_saver = saver_def and saver_def.restore_op_name
            restorer = saver.Saver(saver_def=saver_def) if has_saver else _saver_by_names(graph, input_checkpoint)
            restorer.restore(sess, input_checkpoint)
        sess.run(_names(initializer_nodes))
        frozen = graph_util.convert_variables_to_constants(
            sess,
            graph_def,
            _names(output_node_names),
            _names(variable_names_whitelist) or None,
            _names(variable_names_blacklist),
        )
    for node in frozen.node if clear_devices else ():
        node.device = ""
    if output_graph:
        importer.write_graph(frozen, *os.path.split(output_graph), as_text=False)
    return frozen


def freeze_graph(
    input_graph: PathLike,
    input_saver: PathLike,
    input_binary: bool,
    input_checkpoint: str,
    output_node_names: str,
    restore_op_name: str,
    filename_tensor_name: str,
    output_graph: PathLike,
    clear_devices: bool,
    initializer_nodes: str | None,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph: PathLike | None = None,
    input_saved_model_dir: PathLike | None = None,
    saved_model_tags: str = "serve",
    checkpoint_version: int = V2,
) -> Message:
    """Whether a file is binary or text is seen from its content, so `input_binary` cannot be wrong."""

    def read(path: Any, kind: str) -> Any:
        return message_files.read_message(os.fsdecode(path), kind) if path and not input_saved_model_dir else None

    return freeze_graph_with_def_protos(
        read(input_graph, "GraphDef"),
        read(input_saver, "SaverDef"),
        input_checkpoint,
        output_node_names,
        restore_op_name,
        filename_tensor_name,
        output_graph,
        clear_devices,
        initializer_nodes,
        variable_names_whitelist,
        variable_names_blacklist,
        read(input_meta_graph, "MetaGraphDef"),
        input_saved_model_dir,
        _names(saved_model_tags),
        checkpoint_version,
    )


def print_tensors_in_checkpoint_file(
    file_name: PathLike,
    tensor_name: str | None,
    all_tensors: bool,
    all_tensor_names: bool = False,
    count_exclude_pattern: str = "",
) -> None:
    """Prints a failure instead of raising it, as TensorFlow does."""
    try:
        reader = readers.NewCheckpointReader(file_name)
        sizes = {key: math.prod(shape) for key, shape in reader.get_variable_to_shape_map().items()}
        everything = all_tensors or all_tensor_names
        if not everything and not tensor_name:
            print("\n".join(map(printable, reader.debug_string().decode(errors="replace").split("\n"))))
        for key in sorted(sizes) if everything else filter(None, [tensor_name]):
            print("tensor_name: ", printable(key))
            if all_tensors or not everything:
                print(reader.get_tensor(key))
    except errors.OpError as error:
        print(error)
        return
    left_out = [size for key, size in sizes.items() if count_exclude_pattern and re.search(count_exclude_pattern, key)]
    if count_exclude_pattern:
        print(
            f"# Excluding {len(left_out)} tensors ({sum(left_out)} params) "
            f"that match {count_exclude_pattern} when counting."
        )
    print(f"# Total number of params: {sum(sizes.values()) - sum(left_out)}")
