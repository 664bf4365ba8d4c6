"""Loads a SavedModel into a session."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from stillflow.api.io.gfile import local_path
from stillflow.api.saving import meta_graph_import, saver, signatures
from stillflow.core import scopes
from stillflow.core.attrs import to_text
from stillflow.core.graph import Graph
from stillflow.core.kinds import Message, PathLike
from stillflow.formats import message_files, model_files, protos

if TYPE_CHECKING:
    from stillflow.api.saving.saver import Saver
    from stillflow.api.session.session import Session


def variables_prefix(export_dir: Any) -> str:
    return os.path.join(local_path(export_dir), signatures.VARIABLES_DIRECTORY, signatures.VARIABLES_FILENAME)


def contains_saved_model(export_dir: PathLike | bytes) -> bool:
    """Whether the folder has a saved_model.pb or saved_model.pbtxt. The file is not read."""
    return model_files.saved_model_file(local_path(export_dir)) is not None


def parse_saved_model(export_dir: PathLike | bytes) -> Message:
    """The SavedModel message in a folder. Raises OSError if there is none."""
    folder = local_path(export_dir)
    if path := model_files.saved_model_file(folder):
        return message_files.read_message(path, "SavedModel")
    near = [os.path.join(folder, name) for name in os.listdir(folder)] if os.path.isdir(folder) else []
    meant = sorted(filter(contains_saved_model, [os.path.dirname(folder), *near]))
    advice = f" Did you mean the folder {meant[-1]}?" if meant else ""
    raise OSError(f"SavedModel file does not exist at: {folder}/{{saved_model.pbtxt|saved_model.pb}}.{advice}")


def get_asset_tensors(
    export_dir: PathLike | bytes, meta_graph_def_to_load: Message, import_scope: str | None = None
) -> dict[str, bytes]:
    """The feeds that point the graph at the model's own assets, wherever its author had them."""
    assets, collections = list(meta_graph_def_to_load.asset_file_def), meta_graph_def_to_load.collection_def
    if not assets and signatures.ASSETS_KEY in collections:
        assets = [
            protos.AssetFileDef.FromString(each.value) for each in collections[signatures.ASSETS_KEY].any_list.value
        ]
    folder = os.path.join(local_path(export_dir), signatures.ASSETS_DIRECTORY)
    return {
        scopes.prepend_name_scope(each.tensor_info.name, import_scope): os.fsencode(os.path.join(folder, each.filename))
        for each in assets
    }


def init_op_name(meta_graph: Any) -> str | None:
    key = signatures.INIT_OP_SIGNATURE_KEY
    if key in meta_graph.signature_def:
        return meta_graph.signature_def[key].outputs[key].name
    for key in (signatures.MAIN_OP_KEY, signatures.LEGACY_INIT_OP_KEY):
        if key in meta_graph.collection_def:
            names = meta_graph.collection_def[key].node_list.value
            if len(names) != 1:
                raise RuntimeError(f"A SavedModel must have one init op, but its {key} lists {list(names)}.")
            return names[0]
    return None


class SavedModelLoader:
    """Loads a SavedModel in separate steps: the graph, the variables, and the initializing ops."""

    def __init__(self, export_dir: PathLike | bytes) -> None:
        self.export_dir, self.variables_path = export_dir, variables_prefix(export_dir)
        self.saved_model = parse_saved_model(export_dir)

    def get_meta_graph_def_from_tags(self, tags: Iterable[str]) -> Message:
        """The MetaGraphDef with exactly these tags.

        Raises RuntimeError, naming the tags there are, if none has them.
        """
        wanted = {to_text(tag) for tag in ([tags] if isinstance(tags, str) else tags)}
        for meta_graph in self.saved_model.meta_graphs:
            if set(meta_graph.meta_info_def.tags) == wanted:
                return meta_graph
        held = " or ".join(str(list(each.meta_info_def.tags)) for each in self.saved_model.meta_graphs)
        raise RuntimeError(
            f"The SavedModel in {local_path(self.export_dir)} has no graph with the tags {sorted(wanted)}; use {held}."
        )

    def load_graph(
        self, graph: Graph, tags: Iterable[str], import_scope: str | None = None, **saver_kwargs: Any
    ) -> Any:
        """Imports the tagged graph into `graph`, and gives (its Saver or None, the `return_elements`)."""
        with graph.as_default(), meta_graph_import.naming_file(self.export_dir):
            return saver.import_with_saver(
                self.get_meta_graph_def_from_tags(tags), import_scope=import_scope, **saver_kwargs
            )

    def restore_variables(self, sess: Session, saver: Saver, import_scope: str | None = None) -> None:
        """Reads the model's variables into `sess`, with the saver that `load_graph` gave."""
        if saver is not None:
            saver.restore(sess, self.variables_path)
        elif sess.graph.get_collection(scopes.GraphKeys.GLOBAL_VARIABLES, import_scope):
            raise ValueError("The graph has variables, so restore_variables needs a Saver.")

    def run_init_ops(self, sess: Session, tags: Iterable[str], import_scope: str | None = None) -> None:
        """Runs the model's main op, if any, which fills its tables from the asset files."""
        meta_graph = self.get_meta_graph_def_from_tags(tags)
        if name := init_op_name(meta_graph):
            sess.run(
                scopes.prepend_name_scope(name, import_scope),
                get_asset_tensors(self.export_dir, meta_graph, import_scope),
            )

    def load(self, sess: Session, tags: Iterable[str], import_scope: str | None = None, **saver_kwargs: Any) -> Message:
        """Does all three steps in `sess`, and gives the MetaGraphDef."""
        meta_graph = self.get_meta_graph_def_from_tags(tags)
        scope = sess.graph.unique_name(import_scope or "", mark_as_used=False)
        restorer, _ = self.load_graph(sess.graph, tags, import_scope, **saver_kwargs)
        # A model without variables has no checkpoint, whatever else the graph holds.
        if meta_graph.HasField("saver_def") or scopes.GraphKeys.GLOBAL_VARIABLES in meta_graph.collection_def:
            self.restore_variables(sess, restorer, scope)
        self.run_init_ops(sess, tags, scope)
        return meta_graph


def load(
    sess: Session,
    tags: Iterable[str],
    export_dir: PathLike | bytes,
    import_scope: str | None = None,
    **saver_kwargs: Any,
) -> Message:
    """Loads the graph with these tags, its variables and its tables into `sess`.

    Gives the MetaGraphDef, whose `signature_def` names the inputs and outputs.
    """
    return SavedModelLoader(export_dir).load(sess, tags, import_scope, **saver_kwargs)


def get_meta_graph_def(saved_model_dir: PathLike, tag_set: str) -> Message:
    """The MetaGraphDef of a SavedModel whose tags are `tag_set`, separated by commas."""
    return SavedModelLoader(saved_model_dir).get_meta_graph_def_from_tags(filter(None, tag_set.split(",")))


def get_saved_model_tag_sets(saved_model_dir: PathLike) -> list[list[str]]:
    """The tags of each graph in a SavedModel."""
    return [list(each.meta_info_def.tags) for each in parse_saved_model(saved_model_dir).meta_graphs]
