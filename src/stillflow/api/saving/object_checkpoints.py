"""`tf.train.Checkpoint` and `CheckpointManager`, for graphs."""

from __future__ import annotations

import os
import time
from typing import Any

import numpy as np

from stillflow.api.saving import management, object_graph
from stillflow.api.saving.restore_checks import OBJECT_GRAPH_KEY
from stillflow.api.saving.saver import Saver
from stillflow.api.variables.variable import Variable
from stillflow.core import defaults, dtypes, errors, scopes
from stillflow.formats import bundles, checkpoints, protos
from stillflow.formats.paths import local_path
from stillflow.formats.slices import Item


def _session(given: Any) -> Any:
    session = given or defaults.get_default_session()
    if session is None:
        raise ValueError("There is no default session; pass session=, or use `with sess.as_default():`.")
    return session


class LoadStatus:
    """What `Checkpoint.restore` gives. Variables are matched when it is used, so those made in between count too."""

    def __init__(self, root: Checkpoint, path: str | None) -> None:
        self._root, self._path = root, path
        self._graph: Any = None
        self._keys: set[str] = set()
        self._savers: dict[tuple[str, ...], Saver] = {}
        if path is not None:
            with checkpoints.open_checkpoint(path) as checkpoint:
                self._keys = set(checkpoint.tensors)
                if OBJECT_GRAPH_KEY in self._keys:
                    self._graph = self._read_graph(checkpoint.read(OBJECT_GRAPH_KEY).item())
                    self._keys = set(object_graph.stored_keys(self._graph).values())
            # The graph may be finalized before the restore is run.
            self._saver()

    def _read_graph(self, data: bytes) -> Any:
        graph = protos.TrackableObjectGraph.FromString(data)
        count = len(graph.nodes)
        if not count or any(not 0 <= edge.node_id < count for node in graph.nodes for edge in node.children):
            raise errors.DataLossError.of(f"The list of objects in the checkpoint {self._path} is damaged.")
        return graph

    def _variables(self) -> list[Variable]:
        return list(object_graph.describe(self._root)[1].values())

    def _matched(self) -> dict[str, Variable]:
        if self._graph is not None:
            return object_graph.match(self._root, self._graph)
        # A Saver wrote this one, so its keys are the variables' names.
        return {each.op.name: each for each in self._variables() if each.op.name in self._keys}

    def _unmatched(self) -> list[Variable]:
        matched = {id(each) for each in self._matched().values()}
        return [each for each in self._variables() if id(each) not in matched]

    def _saver(self) -> Saver | None:
        matched = self._matched()
        if matched and tuple(matched) not in self._savers:
            with next(iter(matched.values())).graph.as_default():
                self._savers[tuple(matched)] = Saver(matched)
        return self._savers.get(tuple(matched))

    def _check_has_path(self) -> None:
        if self._path is None:
            raise AssertionError("No checkpoint was given (save_path=None), so nothing is restored.")

    def assert_consumed(self) -> LoadStatus:
        self.assert_existing_objects_matched()
        if self._graph is not None and (unused := self._keys - self._matched().keys()):
            raise AssertionError(f"Nothing in this Checkpoint takes these saved values: {sorted(unused)}.")
        return self

    def assert_existing_objects_matched(self) -> LoadStatus:
        self._check_has_path()
        counter = vars(self._root).get("save_counter") if self._graph is None else None
        if names := [each.name for each in self._unmatched() if each is not counter]:
            raise AssertionError(f"The checkpoint {self._path} has no value for {names}.")
        return self

    def assert_nontrivial_match(self) -> LoadStatus:
        self._check_has_path()
        if not self._matched():
            raise AssertionError(f"Nothing in the checkpoint {self._path} matches; compare the attribute names.")
        return self

    def expect_partial(self) -> LoadStatus:
        """A partial match is never warned about."""
        return self

    def run_restore_ops(self, session: Any = None) -> None:
        self._check_has_path()
        if saver := self._saver():
            saver.restore(_session(session), self._path)

    def initialize_or_restore(self, session: Any = None) -> None:
        # Restoring goes first, since an initial value may be computed from another variable.
        if self._path is not None:
            self.run_restore_ops(session)
        if unmatched := self._unmatched():
            _session(session).run([each.initializer for each in unmatched])


class Checkpoint(object_graph.Trackable):
    def __init__(self, **kwargs: Any) -> None:
        for name, value in sorted(kwargs.items()):
            if not object_graph.is_trackable(value):
                raise ValueError(
                    f"A Checkpoint holds variables, optimizers, layers, templates, other Checkpoints, and lists and "
                    f"dictionaries of them, but {name} is a {type(value).__name__}."
                )
            vars(self)[name] = value

    @property
    def save_counter(self) -> Variable:
        if "save_counter" not in vars(self):
            with scopes.control_dependencies(None):
                counter = Variable(0, False, name="save_counter", dtype=dtypes.int64, use_resource=True)
            vars(self)["save_counter"] = counter
        return vars(self)["save_counter"]

    def _count_save(self, session: Any) -> int:
        is_new, counter = "save_counter" not in vars(self), self.save_counter
        number = 1 if is_new else int(session.run(counter)) + 1
        counter.load(number, session)
        return number

    def write(self, file_prefix: Any, session: Any = None) -> str:
        prefix = local_path(file_prefix)
        graph, variables = object_graph.describe(self)
        values = _session(session).run(variables) if variables else {}
        items = [
            Item(key, np.asarray(values[key], each.dtype.numpy), each.dtype.base_dtype)
            for key, each in variables.items()
        ]
        items.append(Item(OBJECT_GRAPH_KEY, np.array(graph.SerializeToString(), object), dtypes.string))
        bundles.write_bundle(prefix, items)
        return prefix

    def save(self, file_prefix: Any, session: Any = None) -> str:
        session = _session(session)
        path = self.write(f"{local_path(file_prefix)}-{self._count_save(session)}", session)
        _list_checkpoints(os.path.dirname(path), [path])
        return path

    def restore(self, save_path: Any) -> LoadStatus:
        _ = self.save_counter
        return LoadStatus(self, None if save_path is None else local_path(save_path))


def _list_checkpoints(folder: str, paths: list[str], *times: Any) -> None:
    state = management.generate_checkpoint_state_proto(folder, paths[-1], paths, *times)
    management.write_state(folder, state, None, relative=True)


class CheckpointManager:
    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: Any,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
    ) -> None:
        if max_to_keep is not None and max_to_keep <= 0:
            raise ValueError(f"max_to_keep must be positive, or None to keep all; got {max_to_keep}.")
        self._checkpoint, self._folder, self._name = checkpoint, local_path(directory), checkpoint_name
        self._most, self._hours = max_to_keep, keep_checkpoint_every_n_hours
        state, now = management.get_checkpoint_state(directory), time.time()
        self.latest_checkpoint: str | None = state and state.model_checkpoint_path
        self._preserved_at = min(state.last_preserved_timestamp, now) if state else now - 1
        # Those that may yet be deleted, with their times. What a Saver wrote has no time, and stays.
        saved = zip(state.all_model_checkpoint_paths, state.all_model_checkpoint_timestamps) if state else ()
        self._times = {path: min(at, now) for path, at in saved if min(at, now) > self._preserved_at}

    @property
    def checkpoints(self) -> list[str]:
        return list(self._times)

    def save(self, checkpoint_number: Any = None) -> str:
        session = _session(None)
        number: Any = self._checkpoint._count_save(session)
        if checkpoint_number is not None:
            number = (
                checkpoint_number if isinstance(checkpoint_number, int | np.integer) else session.run(checkpoint_number)
            )
        path = self.latest_checkpoint = self._checkpoint.write(
            os.path.join(self._folder, f"{self._name}-{int(number)}")
        )
        self._times.pop(path, None)
        self._times[path] = time.time()
        expired = []
        for old in self.checkpoints[: -self._most] if self._most else ():
            at = self._times.pop(old)
            if self._hours and at - self._preserved_at >= self._hours * 3600:
                self._preserved_at = at
            else:
                expired.append(old)
        # The list is written first, so that it never names a deleted checkpoint.
        _list_checkpoints(self._folder, self.checkpoints, list(self._times.values()), self._preserved_at)
        for old in expired:
            management.remove_checkpoint(old)
        return path
