"""`tf.train.Checkpoint` and `CheckpointManager`, for graphs."""

from __future__ import annotations

import os
import time
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.api.saving import management
from stillflow.api.saving.object_saver import LoadStatus, TrackableSaver, session_or_default
from stillflow.api.tracking.trackable import AutoTrackable, is_trackable
from stillflow.api.variables.variable import Variable
from stillflow.core import dtypes, scopes
from stillflow.core.kinds import PathLike
from stillflow.formats.paths import local_path

if TYPE_CHECKING:
    from stillflow.api.session.session import Session


class Checkpoint(AutoTrackable):
    """Saves and restores the objects that it is given, and all that they hold, by their attribute names."""

    def __init__(self, **kwargs: Any) -> None:
        for name, value in sorted(kwargs.items()):
            if not is_trackable(value):
                raise ValueError(
                    f"A Checkpoint holds variables, modules, layers, optimizers, tables, iterators, templates, other "
                    f"Checkpoints, and lists and dictionaries of them, but {name} is a {type(value).__name__}."
                )
            setattr(self, name, value)
        self._saver = TrackableSaver(self)
        self._counter: Variable | None = None

    @property
    def save_counter(self) -> Variable:
        """Numbers the checkpoints that `save` writes."""
        if self._counter is None:
            with scopes.control_dependencies(None):
                counter = Variable(0, False, name="save_counter", dtype=dtypes.int64, use_resource=True)
            vars(self)["_counter"] = self._track_trackable(counter, "save_counter")
        return vars(self)["_counter"]

    def _count_save(self, session: Any) -> int:
        is_new, counter = self._counter is None, self.save_counter
        number = 1 if is_new else int(session.run(counter)) + 1
        counter.load(number, session)
        return number

    def write(self, file_prefix: PathLike, session: Session | None = None) -> str:
        """Writes a checkpoint under exactly this name."""
        return self._saver.save(file_prefix, session=session)

    def save(self, file_prefix: PathLike, session: Session | None = None) -> str:
        """Writes a numbered checkpoint, and records it as the folder's latest."""
        session = session_or_default(session)
        path = self.write(f"{local_path(file_prefix)}-{self._count_save(session)}", session)
        _list_checkpoints(os.path.dirname(path), [path])
        return path

    def restore(self, save_path: PathLike) -> LoadStatus:
        """Reads a checkpoint. Variables get their values from the result's `run_restore_ops`."""
        _ = self.save_counter
        return self._saver.restore(save_path)


def _list_checkpoints(folder: str, paths: list[str], *times: Any) -> None:
    state = management.generate_checkpoint_state_proto(folder, paths[-1], paths, *times)
    management.write_state(folder, state, None, relative=True)


class CheckpointManager:
    """Saves a `Checkpoint` under numbered names in `directory`, and deletes all but the last `max_to_keep`."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: PathLike,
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
        """The prefixes of the checkpoints that are kept for now, oldest first."""
        return list(self._times)

    def save(self, checkpoint_number: Any = None) -> str:
        """Writes a checkpoint from the default session, and gives its prefix.

        Its number is `save_counter` by default.
        """
        session = session_or_default(None)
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
