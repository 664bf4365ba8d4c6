"""Writes and reads the checkpoint of an object graph."""

from __future__ import annotations

from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.api.saving import object_graph, saveables
from stillflow.api.saving.object_graph import Value
from stillflow.api.saving.restore_checks import OBJECT_GRAPH_KEY
from stillflow.api.saving.saver import Saver
from stillflow.api.tracking.python_state import PythonState
from stillflow.api.tracking.trackable import unfinished_restores
from stillflow.api.variables.partitions import PartitionedVariable
from stillflow.api.variables.variable import Variable
from stillflow.core import defaults, dtypes, errors, scopes
from stillflow.core.attrs import to_bytes
from stillflow.core.kinds import Message, PathLike
from stillflow.formats import bundles, checkpoints, protos
from stillflow.formats.paths import local_path
from stillflow.formats.slices import Item

if TYPE_CHECKING:
    from stillflow.api.session.session import Session

_restores = count()


def session_or_default(given: Any) -> Any:
    """The given session, or else the default one, or else Keras's."""
    from stillflow.api.keras.backend import get_session

    return given or defaults.get_default_session() or get_session()


def _text_item(key: str, text: str | bytes) -> Item:
    return Item(key, np.array(to_bytes(text), object), dtypes.string)


class TrackableSaver:
    """Saves and restores all that one object leads to, building each op only once."""

    def __init__(self, root: Any) -> None:
        self.root = root
        self._restorers: dict[tuple[Any, ...], Saver] = {}

    def save(self, file_prefix: Any, checkpoint_number: int | None = None, session: Any = None) -> str:
        """Writes a checkpoint, and gives its name."""
        prefix = local_path(file_prefix) + ("" if checkpoint_number is None else f"-{checkpoint_number}")
        graph, values = object_graph.describe(self.root)
        items = [_text_item(OBJECT_GRAPH_KEY, graph.SerializeToString())]
        fetches: dict[str, Any] = {}
        for key, value in values.items():
            source = value.saveable(key)
            if isinstance(source, PythonState):
                items.append(_text_item(key, source.serialize()))
            else:
                fetches |= {key: source} if isinstance(source, Variable) else {s.name: s.tensor for s in source.specs}
        fetched = session_or_default(session).run(fetches) if fetches else {}
        for key, tensor in fetches.items():
            # An iterator's position is a variant that holds a string.
            kind = dtypes.string if tensor.dtype is dtypes.variant else tensor.dtype.base_dtype
            items.append(Item(key, np.asarray(fetched[key], kind.numpy), kind))
        bundles.write_bundle(prefix, items)
        return prefix

    def restore(self, save_path: Any) -> LoadStatus:
        """Reads a checkpoint's structure. None stands for no checkpoint."""
        return LoadStatus(self, None if save_path is None else local_path(save_path))

    def restorer(self, values: dict[str, Value]) -> Saver | None:
        """A Saver for those of the values that live in a session."""
        # Two keys may lead to one object, which then takes the first.
        first = {(id(value.owner), value.name): key for key, value in reversed(values.items())}
        kept = {key: values[key] for key in reversed(first.values()) if not isinstance(values[key].owner, PythonState)}
        identity = tuple((key, id(value.owner)) for key, value in kept.items())
        if kept and identity not in self._restorers:
            graph = scopes.graph_of(value.owner for value in kept.values())
            with graph.as_default(), scopes.init_scope(), scopes.name_scope(""):
                self._restorers[identity] = Saver({key: value.saveable(key) for key, value in kept.items()})
        return self._restorers.get(identity)


class LoadStatus:
    """What `Checkpoint.restore` gives. Objects are matched when it is used, so those made in between count too."""

    def __init__(self, saver: TrackableSaver, path: str | None) -> None:
        self._saver, self._path = saver, path
        self._number = next(_restores)
        self._graph: Any = None
        self._keys: set[str] = set()
        if path is not None:
            with checkpoints.open_checkpoint(path) as checkpoint:
                self._keys = set(checkpoint.tensors)
                if OBJECT_GRAPH_KEY in self._keys:
                    self._graph = self._read_graph(checkpoint.read(OBJECT_GRAPH_KEY).item())
                    self._keys = object_graph.required_keys(self._graph)
                matched = self._matched()
                for key, (owner, _) in matched.items():
                    if isinstance(owner, PythonState):
                        owner.deserialize(checkpoint.read(key).item())
            # The graph may be finalized before the restore is run.
            saver.restorer(self._claim(matched))

    def _claim(self, values: dict[str, Value]) -> dict[str, Value]:
        """Notes on each object the latest restore that has a value for it, so that no earlier one initializes it."""
        for owner, _ in values.values():
            vars(owner)["_latest_restore"] = max(self._number, vars(owner).get("_latest_restore", -1))
        return values

    def _read_graph(self, data: bytes) -> Any:
        graph = protos.TrackableObjectGraph.FromString(data)
        numbers = [edge.node_id for node in graph.nodes for edge in node.children]
        numbers += [edge.slot_variable_node_id for node in graph.nodes for edge in node.slot_variables]
        if not all(0 <= number < len(graph.nodes) for number in [0, *numbers]):
            raise errors.DataLossError.of(f"The list of objects in the checkpoint {self._path} is damaged.")
        return graph

    def _matched(self) -> dict[str, Value]:
        if self._graph is not None:
            return object_graph.match(self._saver.root, self._graph)
        # A Saver wrote this one, so its keys are the variables' names.
        objects = object_graph.list_objects(self._saver.root)
        named = {
            saveables.key_of(each): each for each in objects[::-1] if isinstance(each, Variable | PartitionedVariable)
        }
        return {key: Value(each, "VARIABLE_VALUE") for key, each in named.items() if key in self._keys}

    def _unmatched(self) -> dict[str, Any]:
        """The objects that have something to restore, and get nothing."""
        owners = [value.owner for value in self._matched().values()]
        served = {id(part) for each in owners for part in (each if isinstance(each, PartitionedVariable) else [each])}
        values = object_graph.describe(self._saver.root)[1]
        return {key: value.owner for key, value in values.items() if id(value.owner) not in served}

    def _check_has_path(self) -> None:
        if self._path is None:
            raise AssertionError("No checkpoint was given (save_path=None), so nothing is restored.")

    def assert_consumed(self) -> LoadStatus:
        """Raises an AssertionError unless the objects and the checkpoint match in full."""
        self.assert_existing_objects_matched()
        if self._graph is not None and (unused := self._keys - self._matched().keys()):
            raise AssertionError(f"Nothing in this Checkpoint takes these saved values: {sorted(unused)}.")
        return self

    def assert_existing_objects_matched(self) -> LoadStatus:
        """Raises an AssertionError if the checkpoint lacks a value for an object that exists."""
        self._check_has_path()
        unmatched = self._unmatched()
        if self._graph is None:
            unmatched.pop("save_counter/.ATTRIBUTES/VARIABLE_VALUE", None)
        if names := [getattr(each, "name", key) for key, each in unmatched.items()]:
            raise AssertionError(f"The checkpoint {self._path} has no value for {names}.")
        return self

    def assert_nontrivial_match(self) -> LoadStatus:
        """Raises an AssertionError if none of the objects' values is in the checkpoint."""
        self._check_has_path()
        # A model whose variables do not exist yet matches by its layers.
        if not self._matched() and self._unmatched():
            raise AssertionError(f"Nothing in the checkpoint {self._path} matches; compare the attribute names.")
        return self

    def expect_partial(self) -> LoadStatus:
        """A partial match is never warned about."""
        return self

    def _restore(self, values: dict[str, Value], session: Any) -> None:
        if restorer := self._saver.restorer(self._claim(values)):
            restorer.restore(session_or_default(session), self._path)

    def run_restore_ops(self, session: Any = None) -> None:
        """Gives the matched objects their values."""
        self._check_has_path()
        self._restore(self._matched(), session)

    def initialize_or_restore(self, session: Any = None) -> None:
        """Restores what the checkpoint has, and initializes the other variables."""
        # Restoring goes first, since an initial value may be computed from another variable.
        if self._path is not None:
            self.run_restore_ops(session)
        variables = (each for each in self._unmatched().values() if isinstance(each, Variable))
        if unmatched := [each for each in variables if vars(each).get("_latest_restore", -1) < self._number]:
            session_or_default(session).run([each.initializer for each in unmatched])

    def _stream(self, session: Any) -> None:
        restored: set[str] = set()
        waiting, slot = unfinished_restores(session.graph), id(self._saver.root)

        def catch_up() -> None:
            waiting.pop(slot, None)
            new = {key: value for key, value in self._matched().items() if key not in restored}
            self._restore(new, session)
            restored.update(new)
            if self._graph is not None and self._keys - restored:
                waiting[slot] = catch_up

        catch_up()


def streaming_restore(status: LoadStatus, session: Session | None = None) -> None:
    """Restores now, and goes on to restore the variables that layers and Keras's optimizers make later."""
    status._check_has_path()
    status._stream(session_or_default(session))


def object_metadata(save_path: PathLike) -> Message:
    """The TrackableObjectGraph that a checkpoint holds."""
    with checkpoints.open_checkpoint(local_path(save_path)) as checkpoint:
        if OBJECT_GRAPH_KEY not in checkpoint.tensors:
            raise ValueError(f"{save_path} was written by a tf.train.Saver, so it has no graph of objects.")
        return protos.TrackableObjectGraph.FromString(checkpoint.read(OBJECT_GRAPH_KEY).item())
