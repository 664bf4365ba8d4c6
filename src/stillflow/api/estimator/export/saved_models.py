"""Writes an Estimator's graphs as a SavedModel, in a folder that appears only when it is whole."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from stillflow.api.estimator.export import outputs
from stillflow.api.estimator.spec import EstimatorSpec, ModeKeys
from stillflow.api.io import gfile
from stillflow.api.public import tf
from stillflow.api.saving import signatures
from stillflow.api.saving.saved_model_builder import SavedModelBuilder
from stillflow.api.session.session import Session
from stillflow.core import errors
from stillflow.core.kinds import PathLike
from stillflow.core.scopes import GraphKeys

# The graph with the most variables comes first, since only the first one's are saved.
EXPORT_TAG_MAP = {
    ModeKeys.TRAIN: [signatures.TRAINING],
    ModeKeys.EVAL: [signatures.EVAL],
    ModeKeys.PREDICT: [signatures.SERVING],
}
_SUPERVISED = {ModeKeys.TRAIN: outputs.TrainOutput, ModeKeys.EVAL: outputs.EvalOutput}


def versions_in(base: Any) -> list[str]:
    """The paths of the exports in a folder, oldest first."""
    base = gfile.local_path(base)
    names = os.listdir(base) if os.path.isdir(base) else []
    return [os.path.join(base, name) for name in sorted(names) if len(name) == 10 and name.isdigit()]


def get_timestamped_export_dir(export_dir_base: PathLike) -> bytes:
    """A path named by the second, or by the first later one that comes after all exports so far."""
    newest = max((int(os.path.basename(path)) for path in versions_in(export_dir_base)), default=0)
    return os.fsencode(os.path.join(gfile.local_path(export_dir_base), str(max(int(time.time()), newest + 1))))


def get_temp_export_dir(timestamped_export_dir: bytes) -> bytes:
    """A path beside an export's that servers do not take for a version."""
    parent, name = os.path.split(os.fsencode(timestamped_export_dir))
    return os.path.join(parent, b"temp-" + name)


def modes_of(receiver_fns: Mapping[str, Callable[[], Any]]) -> list[str]:
    """The modes to export, in order."""
    if not (modes := [mode for mode in EXPORT_TAG_MAP if receiver_fns.get(mode)]):
        raise ValueError(f"An export needs an input receiver function for one of the modes {list(EXPORT_TAG_MAP)}.")
    return modes


@contextmanager
def new_export(
    base: Any, assets_extra: Mapping[str, str] | None, as_text: bool
) -> Iterator[tuple[SavedModelBuilder, bytes]]:
    """A builder to fill, and the path that its SavedModel gets at the end of the block."""
    folder = get_timestamped_export_dir(base)
    draft = os.fsdecode(get_temp_export_dir(folder))
    builder = SavedModelBuilder(draft)
    try:
        yield builder, folder
        builder.save(as_text)
        for name, source in (assets_extra or {}).items():
            target = os.path.join(draft, "assets.extra", os.fsdecode(name))
            gfile.makedirs(os.path.dirname(target))
            gfile.copy(source, target)
        gfile.rename(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def add_graph(
    builder: SavedModelBuilder,
    session: Session,
    receiver: Any,
    spec: EstimatorSpec,
    checkpoint_path: str,
    strip_default_attrs: bool,
) -> None:
    """Adds the default graph, and with the first one the checkpoint's values."""
    serves, offered = spec.mode == ModeKeys.PREDICT, spec.export_outputs
    if not serves:
        offered = {spec.mode: _SUPERVISED[spec.mode](spec.loss, spec.predictions, spec.eval_metric_ops)}
    alternatives = getattr(receiver, "receiver_tensors_alternatives", None)
    signature_defs = outputs.build_all_signature_defs(receiver.receiver_tensors, offered, alternatives, serves)
    main_op = spec.scaffold.local_init_op or tf.train.Scaffold.default_local_init_op()
    saver = spec.scaffold.saver or tf.train.Saver(sharded=True)
    try:
        saver.restore(session, checkpoint_path)
    except errors.NotFoundError as error:
        raise ValueError(
            f"In the mode {spec.mode!r}, model_fn makes variables that {checkpoint_path} lacks. {error.message}"
        ) from None
    if spec.train_op is not None:
        tf.add_to_collection(signatures.TRAIN_OP_KEY, spec.train_op)
    graph = EXPORT_TAG_MAP[spec.mode], signature_defs, tf.get_collection(GraphKeys.ASSET_FILEPATHS)
    options = {"main_op": main_op, "saver": saver, "strip_default_attrs": strip_default_attrs}
    if builder._has_saved_variables:
        builder.add_meta_graph(*graph, **options)
    else:
        builder.add_meta_graph_and_variables(session, *graph, **options)
