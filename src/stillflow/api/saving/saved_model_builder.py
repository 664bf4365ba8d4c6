"""Writes a SavedModel."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from stillflow.api.flow import grouping
from stillflow.api.io import gfile
from stillflow.api.saving import importer, saved_model_loader, signatures
from stillflow.api.saving.saver import Saver
from stillflow.api.variables import listing
from stillflow.core import dtypes, scopes
from stillflow.core.kinds import PathLike, Runnable
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys
from stillflow.core.tensor import Tensor
from stillflow.formats import protos

if TYPE_CHECKING:
    from stillflow.api.session.session import Session


def _check_signatures(signature_def_map: Mapping[str, Any]) -> None:
    for key, signature in signature_def_map.items():
        if key in (signatures.INIT_OP_SIGNATURE_KEY, signatures.TRAIN_OP_SIGNATURE_KEY):
            raise KeyError(f"The signature key {key!r} is reserved; use another.")
        for name, info in (*signature.inputs.items(), *signature.outputs.items()):
            if not info.WhichOneof("encoding") or not info.dtype:
                raise AssertionError(
                    f"{name!r} of the signature {key!r} needs a name and a dtype; use build_tensor_info."
                )


def _add_main_op(op: Any) -> None:
    if not isinstance(op, Operation):
        raise TypeError(f"main_op must be an Operation, not {op!r}; wrap it in tf.group.")
    for key in (signatures.MAIN_OP_KEY, signatures.LEGACY_INIT_OP_KEY):
        if scopes.get_collection(key):
            raise ValueError(f"The graph already has a main op, in the collection {key!r}.")
    scopes.add_to_collection(signatures.MAIN_OP_KEY, op)


class SavedModelBuilder:
    """Writes a SavedModel to a new or empty folder: call `add_meta_graph_and_variables`, then `save`."""

    def __init__(self, export_dir: PathLike) -> None:
        self._export_dir = gfile.local_path(export_dir)
        if gfile.exists(export_dir) and gfile.listdir(export_dir):
            raise AssertionError(f"The folder {self._export_dir} already exists and holds files. Export to a new one.")
        gfile.makedirs(export_dir)
        self._saved_model = protos.SavedModel(saved_model_schema_version=signatures.SAVED_MODEL_SCHEMA_VERSION)
        self._has_saved_variables = False

    def _add_asset(self, tensor: Any) -> None:
        if not (isinstance(tensor, Tensor) and tensor.op.type == "Const" and tensor.dtype is dtypes.string):
            raise TypeError(f"An asset's path must be a string constant, not {tensor!r}.")
        if tensor.op.attrs["value"].size != 1:
            raise TypeError(f"An asset's path must be a scalar, not {tensor!r}.")
        source = os.fsdecode(tensor.op.attrs["value"].item())
        folder, base = os.path.join(self._export_dir, signatures.ASSETS_DIRECTORY), os.path.basename(source)
        gfile.makedirs(folder)
        for count in itertools.count():
            name = f"{base}_{count}" if count else base
            if not gfile.exists(target := os.path.join(folder, name)):
                gfile.copy(source, target)
                break
            if gfile.filecmp(source, target):
                break
        packed = protos.CollectionDef.AnyList().value.add()
        packed.Pack(protos.AssetFileDef(filename=name, tensor_info={"name": tensor.name}))
        scopes.add_to_collection(signatures.ASSETS_KEY, packed)

    def _add(
        self,
        sess: Any,
        tags: Iterable[str],
        signature_def_map: Mapping[str, Any] | None,
        assets: Iterable[Any] | None,
        main_op: Any,
        saver: Saver | None,
        **export_options: Any,
    ) -> None:
        if self._has_saved_variables == (sess is not None):
            raise AssertionError("Call add_meta_graph_and_variables() once, first, and add_meta_graph() after that.")
        _check_signatures(signature_def_map or {})
        for tensor in assets or ():
            self._add_asset(tensor)
        if main_op is not None:
            _add_main_op(main_op)
        saver = saver or Saver(sharded=True, allow_empty=True)
        if sess is not None:
            prefix = saved_model_loader.variables_prefix(self._export_dir)
            saver.save(sess, prefix, write_meta_graph=False, write_state=False)
        meta_graph = saver.export_meta_graph(**export_options)
        meta_graph.meta_info_def.tags.extend([tags] if isinstance(tags, str) else tags)
        for key, signature in (signature_def_map or {}).items():
            meta_graph.signature_def[key].CopyFrom(protos.adopt(signature, protos.SignatureDef))
        self._saved_model.meta_graphs.append(meta_graph)
        self._has_saved_variables = True

    def add_meta_graph(
        self,
        tags: Iterable[str],
        signature_def_map: Mapping[str, Any] | None = None,
        assets_collection: Iterable[Any] | None = None,
        legacy_init_op: Runnable | None = None,
        clear_devices: bool = False,
        main_op: Runnable | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Adds the default graph under `tags`. It shares the variables that `add_meta_graph_and_variables` wrote."""
        options = {"clear_devices": clear_devices, "strip_default_attrs": strip_default_attrs}
        self._add(None, tags, signature_def_map, assets_collection, main_op or legacy_init_op, saver, **options)

    def add_meta_graph_and_variables(
        self,
        sess: Session,
        tags: Iterable[str],
        signature_def_map: Mapping[str, Any] | None = None,
        assets_collection: Iterable[Any] | None = None,
        legacy_init_op: Runnable | None = None,
        clear_devices: bool = False,
        main_op: Runnable | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Adds the session's graph under `tags`, and writes its variables. Call it once, before `add_meta_graph`."""
        options = {"clear_devices": clear_devices, "strip_default_attrs": strip_default_attrs}
        with sess.graph.as_default():
            self._add(sess, tags, signature_def_map, assets_collection, main_op or legacy_init_op, saver, **options)

    def save(self, as_text: bool = False) -> bytes:
        """Writes saved_model.pb, or saved_model.pbtxt with `as_text`, and gives its path as bytes."""
        name = signatures.SAVED_MODEL_FILENAME_PBTXT if as_text else signatures.SAVED_MODEL_FILENAME_PB
        return os.fsencode(importer.write_graph(self._saved_model, self._export_dir, name, as_text))


def simple_save(
    session: Session,
    export_dir: PathLike,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    legacy_init_op: Runnable | None = None,
) -> None:
    """Writes a SavedModel with the tag "serve" and one default signature, from two dicts of tensors."""
    signature = signatures.predict_signature_def(inputs, outputs)
    builder = SavedModelBuilder(export_dir)
    builder.add_meta_graph_and_variables(
        session,
        [signatures.SERVING],
        {signatures.DEFAULT_SERVING_SIGNATURE_DEF_KEY: signature},
        session.graph.get_collection(GraphKeys.ASSET_FILEPATHS),
        clear_devices=True,
        main_op=legacy_init_op,
    )
    builder.save()


def main_op() -> Operation:
    """An op that initializes all global and local variables and all tables."""
    variables = listing.global_variables_initializer(), listing.local_variables_initializer()
    tables = grouping.group(*scopes.get_collection(GraphKeys.TABLE_INITIALIZERS), name="init_all_tables")
    return grouping.group(*variables, tables)


def main_op_with_restore(restore_op_name: str) -> Operation:
    """An op that waits for `main_op()` and for the given restore op."""
    with scopes.control_dependencies([main_op()]):
        return grouping.group(restore_op_name)
