"""`tf.train.Saver`, and `import_meta_graph`, which gives one."""

from __future__ import annotations

import contextlib
import math
import operator
import os
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from stillflow.api.io.gfile import local_path
from stillflow.api.platform import logs
from stillflow.api.saving import management, meta_graph_export, meta_graph_import, restore_checks, saveables
from stillflow.api.saving.saver_builders import V2, BulkSaverBuilder
from stillflow.core import errors, scopes
from stillflow.core.attrs import to_text
from stillflow.core.kinds import IntLike, Message, Nest, PathLike
from stillflow.core.scopes import GraphKeys
from stillflow.formats import checkpoints, damage, protos, staging

if TYPE_CHECKING:
    from stillflow.api.session.session import Session

_NAME_FIELDS = ("filename_tensor_name", "save_tensor_name", "restore_op_name")
_SECONDS_AN_HOUR = 3600


def _renamed(saver_def: Any, rename: Any, scope: str | None) -> Any:
    copy = protos.SaverDef.FromString(saver_def.SerializeToString())
    for field in _NAME_FIELDS:
        setattr(copy, field, rename(getattr(copy, field), scope))
    return copy


def _step_number(sess: Any, step: Any) -> int:
    if isinstance(step, float):
        raise TypeError(f"global_step must be an integer or a tensor, not {step!r}.")
    is_number = hasattr(step, "__index__") and not hasattr(step, "graph")
    return operator.index(step) if is_number else int(sess.run(step))


def _make_folder_of(prefix: str) -> None:
    """As in TensorFlow, only the last folder of the path is created."""
    folder = os.path.dirname(prefix) or "."
    if not os.path.isdir(os.path.dirname(os.path.abspath(folder))) or os.path.isfile(folder):
        raise ValueError(f"There is no folder in which to save {prefix}. Create it with os.makedirs.")
    with damage.os_errors(folder), contextlib.suppress(FileExistsError):
        os.mkdir(folder)


class Saver:
    """Saves and restores variables. A save replaces its files all at once, and a failed restore changes nothing."""

    def __init__(
        self,
        var_list: Nest = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: Any = None,
        builder: Any = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        if defer_build and var_list:
            raise ValueError("With a var_list the build cannot be deferred; drop one of the two.")
        self.saver_def = saver_def
        # Programs read and set some of these under TensorFlow's private names.
        self._var_list, self._reshape, self._sharded, self._name = var_list, reshape, sharded, name
        self._max_to_keep, self._keep_checkpoint_every_n_hours = max_to_keep, keep_checkpoint_every_n_hours
        self._restore_sequentially, self._builder, self._filename = restore_sequentially, builder, filename
        self._allow_empty, self._write_version = allow_empty, write_version
        self._pad_step_number, self._save_relative_paths = pad_step_number, save_relative_paths
        self._is_built = self._is_empty = False
        self._last_checkpoints: list[tuple[str, float]] = []
        if not defer_build:
            self.build()

    def build(self) -> None:
        """Adds the ops that save and restore, if `defer_build` put that off."""
        if self._is_built:
            return
        if self.saver_def is None:
            self._build_ops()
        elif not protos.is_message(self.saver_def, "SaverDef"):
            raise ValueError(f"saver_def must be a SaverDef, not {self.saver_def!r}.")
        elif not (self.saver_def.save_tensor_name and self.saver_def.restore_op_name):
            raise ValueError(f"saver_def must give save_tensor_name and restore_op_name: {self.saver_def}")
        else:
            self.saver_def = _renamed(self.saver_def, scopes.prepend_name_scope, self._name)
        self._is_built = True
        if not self._is_empty:
            self._next_checkpoint_time = time.time() + self.saver_def.keep_checkpoint_every_n_hours * _SECONDS_AN_HOUR

    def _build_ops(self) -> None:
        if self._var_list is None:
            self._var_list = saveables.all_saveable_objects()
        self._is_empty = isinstance(self._var_list, list | tuple | set | dict) and not self._var_list
        if self._is_empty and not self._allow_empty:
            raise ValueError("No variables to save: make the Saver after the variables, and in their graph.")
        if not self._is_empty:
            self.saver_def = (self._builder or BulkSaverBuilder(self._write_version)).build(
                self._var_list,
                reshape=self._reshape,
                sharded=self._sharded,
                max_to_keep=self._max_to_keep,
                keep_checkpoint_every_n_hours=self._keep_checkpoint_every_n_hours,
                name=self._name,
                restore_sequentially=self._restore_sequentially,
                filename=self._filename,
            )

    def _check_usable(self, sess: Any) -> None:
        if not self._is_built:
            raise RuntimeError("This Saver was made with defer_build=True; call build() first.")
        if not (hasattr(sess, "run") and hasattr(sess, "graph")):
            raise TypeError(f"'sess' must be a Session, not {sess!r}.")
        if not self._is_empty and self.saver_def.filename_tensor_name.partition(":")[0] not in sess.graph.ops:
            raise TypeError("This Saver's ops are not in the session's graph; make the Saver in the same graph.")

    def as_saver_def(self) -> Message:
        """The SaverDef that names the saver's ops."""
        return self.saver_def

    def to_proto(self, export_scope: str | None = None) -> Message:
        """The SaverDef with `export_scope` taken off its names, or None if the saver is outside that scope."""
        if export_scope is None or self.saver_def is None:
            return self.saver_def
        if not all(getattr(self.saver_def, field).startswith(export_scope) for field in _NAME_FIELDS):
            return None
        return _renamed(self.saver_def, scopes.strip_name_scope, export_scope)

    @staticmethod
    def from_proto(saver_def: Message, import_scope: str | None = None) -> Saver:
        """A saver for the ops that a SaverDef names, which the graph already holds."""
        return Saver(saver_def=saver_def, name=import_scope)

    @property
    def last_checkpoints(self) -> list[str]:
        """The prefixes of the checkpoints that count towards `max_to_keep`, oldest first."""
        return [path for path, _ in self._last_checkpoints]

    def set_last_checkpoints(self, last_checkpoints: Iterable[str]) -> None:
        """Replaces the list of checkpoints that count towards `max_to_keep`."""
        self._last_checkpoints = [(path, math.inf) for path in last_checkpoints]

    def set_last_checkpoints_with_time(self, last_checkpoints_with_time: Iterable[tuple[str, float]]) -> None:
        """Replaces the list of checkpoints that count towards `max_to_keep`, given (prefix, time) pairs."""
        self._last_checkpoints = list(last_checkpoints_with_time)

    def recover_last_checkpoints(self, checkpoint_paths: Iterable[str]) -> None:
        """Makes those of an earlier run's checkpoints that still exist count towards `max_to_keep`."""
        found = ((path, when) for path in checkpoint_paths for when in management.get_checkpoint_mtimes([path]))
        self.set_last_checkpoints_with_time(found)

    def save(
        self,
        sess: Session,
        save_path: PathLike,
        global_step: IntLike | None = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str | None:
        """Writes the variables as a checkpoint, and gives the prefix that `restore` takes.

        That is `save_path`, with "-" and `global_step` if there is one. By default it also writes the MetaGraph and the
        file "checkpoint", and deletes checkpoints beyond `max_to_keep`.
        """
        self._check_usable(sess)
        prefix, state_file = local_path(save_path), latest_filename or management.STATE_FILE
        if os.path.dirname(state_file):
            raise ValueError("'latest_filename' must be a file's name, without a folder.")
        if global_step is not None:
            prefix += f"-{_step_number(sess, global_step):{'08' if self._pad_step_number else ''}d}"
        elif os.path.basename(prefix) == state_file and not self._sharded:
            raise ValueError(f"The name of {prefix} is that of the file which lists the checkpoints. Use another.")
        _make_folder_of(prefix)
        saved = oversized = None
        with staging.replacing(prefix, is_checkpoint=True) as staged:
            if not self._is_empty:
                feeds = {self.saver_def.filename_tensor_name: staged}
                saved = to_text(sess.run(self.saver_def.save_tensor_name, feeds)).replace(staged, prefix)
            if write_meta_graph:
                try:
                    with sess.graph.as_default():
                        self.export_meta_graph(
                            management.meta_graph_filename(staged, meta_graph_suffix),
                            strip_default_attrs=strip_default_attrs,
                            save_debug_info=save_debug_info,
                        )
                except ValueError as error:  # A graph too large to export must not cost the weights.
                    oversized = error
        if saved is not None and write_state:
            self._record(saved, state_file, meta_graph_suffix)
        if oversized:
            raise oversized
        return saved

    def _record(self, saved: str, state_file: str, meta_graph_suffix: str) -> None:
        """Lists the new checkpoint, and only then removes one that it displaces."""
        keep, folder, displaced = self.saver_def.max_to_keep, os.path.dirname(saved), []
        if keep:
            # Two spellings of one path must not make a checkpoint displace itself.
            place = os.path.realpath(saved + ".")
            self._last_checkpoints = [
                each for each in self._last_checkpoints if os.path.realpath(each[0] + ".") != place
            ]
            self._last_checkpoints.append((saved, time.time()))
            displaced = self._last_checkpoints[:1] if len(self._last_checkpoints) > keep else []
        state = management.generate_checkpoint_state_proto(folder, saved, self.last_checkpoints[len(displaced) :])
        management.write_state(folder, state, state_file, self._save_relative_paths)
        for path, when in displaced:
            del self._last_checkpoints[0]
            if when > self._next_checkpoint_time:
                self._next_checkpoint_time += self.saver_def.keep_checkpoint_every_n_hours * _SECONDS_AN_HOUR
            elif checkpoints.base_prefix(path) != checkpoints.base_prefix(saved):
                try:
                    management.remove_checkpoint(path, self.saver_def.version, meta_graph_suffix)
                except errors.OpError as error:
                    logs.warning("Could not remove the old checkpoint %s: %s", path, error)

    def export_meta_graph(
        self,
        filename: PathLike | None = None,
        collection_list: Iterable[str] | None = None,
        as_text: bool = False,
        export_scope: str | None = None,
        clear_devices: bool = False,
        clear_extraneous_savers: bool = False,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> Message:
        """The default graph and this saver as a MetaGraphDef, also written to `filename` if that is given."""
        return meta_graph_export.export_meta_graph(
            filename,
            saver_def=self.saver_def,
            collection_list=collection_list,
            as_text=as_text,
            export_scope=export_scope,
            clear_devices=clear_devices,
            clear_extraneous_savers=clear_extraneous_savers,
            strip_default_attrs=strip_default_attrs,
            save_debug_info=save_debug_info,
        )

    def restore(self, sess: Session, save_path: PathLike | None) -> None:
        """Sets the variables from the checkpoint with the prefix `save_path`. They need not be initialized first."""
        if self._is_empty:
            return
        if save_path is None:
            raise ValueError("save_path is None, as latest_checkpoint gives if it finds nothing. Check the folder.")
        path = local_path(save_path)
        if not management.checkpoint_exists(path):
            raise ValueError(f"{path} is not a valid checkpoint. {checkpoints.explain_absence(path)}")
        self._check_usable(sess)
        logs.info("Restoring parameters from %s", path)
        target, filename = (
            sess.graph.as_graph_element(name)
            for name in (self.saver_def.restore_op_name, self.saver_def.filename_tensor_name)
        )
        feeds = restore_checks.check_restore(getattr(target, "op", target), filename, path)
        sess.run(target, {filename: path, **feeds})


scopes.register_proto_function(GraphKeys.SAVERS, "SaverDef", Saver.to_proto, Saver.from_proto)


def default_saver() -> Saver:
    """The one Saver in the graph's collection, which is made if there is none."""
    savers = scopes.get_collection_ref(GraphKeys.SAVERS)
    if len(savers) > 1:
        raise RuntimeError(f"The collection '{GraphKeys.SAVERS}' holds several savers; pass the one to use.")
    if not savers:
        scopes.add_to_collection(GraphKeys.SAVERS, Saver(sharded=True, allow_empty=True))
    return savers[0]


def import_with_saver(
    meta_graph_or_file: Any, clear_devices: bool = False, import_scope: str | None = None, **kwargs: Any
) -> tuple[Saver | None, list[Any] | None]:
    """The imported graph's Saver, and the elements that `return_elements` asks for."""
    meta_graph = meta_graph_import.as_meta_graph(meta_graph_or_file)
    with meta_graph_import.naming_file(meta_graph_or_file):
        imported = meta_graph_import.import_into_scope(meta_graph, clear_devices, import_scope=import_scope, **kwargs)
        if meta_graph.HasField("saver_def"):
            return Saver(saver_def=meta_graph.saver_def, name=imported.scope), imported.elements
    with imported.graph.as_default():
        return Saver() if saveables.all_saveable_objects(import_scope) else None, imported.elements


def import_meta_graph(
    meta_graph_or_file: Message | PathLike, clear_devices: bool = False, import_scope: str | None = None, **kwargs: Any
) -> Saver | None:
    """Adds a MetaGraph's ops and collections to the default graph.

    Gives a Saver with which to restore its variables, or None if it has none.
    """
    return import_with_saver(meta_graph_or_file, clear_devices, import_scope, **kwargs)[0]
