"""Opens a session whose variables are restored from a checkpoint, or else initialized."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.api.saving import management
from stillflow.api.session.session import Session
from stillflow.core import errors
from stillflow.core.attrs import to_text
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.kinds import FeedDict, Message, PathLike, Runnable
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.saving.saver import Saver


def _why_not_ready(sess: Session, ready_op: Any) -> str | None:
    """A ready op lists what has no value, or else fails if something has none."""
    try:
        report = None if ready_op is None else sess.run(ready_op)
    except errors.FailedPreconditionError as error:
        if "uninitialized" not in error.message:
            raise
        return error.message
    if report is None or report.dtype == np.int32 or not report.size:
        return None
    return "Variables not initialized: " + ", ".join(map(to_text, report))


class SessionManager:
    """Makes sessions whose variables are ready: restored from a checkpoint, or else initialized."""

    def __init__(
        self,
        local_init_op: Runnable | None = None,
        ready_op: Tensor | None = None,
        ready_for_local_init_op: Tensor | None = None,
        graph: Graph | None = None,
        recovery_wait_secs: float = 30,
        local_init_run_options: Message | None = None,
    ) -> None:
        if ready_for_local_init_op is not None and local_init_op is None:
            raise ValueError("A ready_for_local_init_op needs a local_init_op.")
        self._local_init_op, self._local_init_run_options = local_init_op, local_init_run_options
        self._ready_op, self._ready_for_local_init_op = ready_op, ready_for_local_init_op
        self._graph, self._recovery_wait_secs = graph or get_default_graph(), recovery_wait_secs

    def _restore(self, sess: Session, saver: Any, folder: Any, path: Any, wait_secs: float) -> bool:
        if folder and path:
            raise ValueError("Give either checkpoint_dir or checkpoint_filename_with_path, not both.")
        if not saver or not (folder or path):
            return False
        if path:
            saver.restore(sess, path)
            return True
        deadline = time.monotonic() + wait_secs
        while not ((state := management.get_checkpoint_state(folder)) and state.model_checkpoint_path):
            if time.monotonic() >= deadline:
                return False
            time.sleep(self._recovery_wait_secs)
        saver.restore(sess, state.model_checkpoint_path)
        saver.recover_last_checkpoints(state.all_model_checkpoint_paths)
        return True

    def _finish(self, sess: Session) -> str | None:
        """Runs the local initializer if it can be run, and says what the model still lacks."""
        if self._local_init_op is not None:
            if problem := _why_not_ready(sess, self._ready_for_local_init_op):
                return problem
            sess.run(self._local_init_op, options=self._local_init_run_options)
        return _why_not_ready(sess, self._ready_op)

    def prepare_session(
        self,
        master: str,
        init_op: Runnable | None = None,
        saver: Saver | None = None,
        checkpoint_dir: PathLike | None = None,
        checkpoint_filename_with_path: PathLike | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Message | None = None,
        init_feed_dict: FeedDict | None = None,
        init_fn: Callable[[Session], Any] | None = None,
    ) -> Session:
        """A session restored from a checkpoint if there is one, or else set up by `init_op` and `init_fn`.

        Raises RuntimeError if the model is still not ready.
        """
        sess, wait_secs = Session(master, self._graph, config), max_wait_secs if wait_for_checkpoint else 0
        if not self._restore(sess, saver, checkpoint_dir, checkpoint_filename_with_path, wait_secs):
            if init_op is None and init_fn is None and self._local_init_op is None:
                raise RuntimeError("There is no checkpoint, and no init_op, init_fn or local_init_op was given.")
            if init_op is not None:
                sess.run(init_op, init_feed_dict)
            if init_fn:
                init_fn(sess)
        if problem := self._finish(sess):
            raise RuntimeError(f"Init operations did not make model ready. {problem}")
        return sess

    def recover_session(
        self,
        master: str,
        saver: Saver | None = None,
        checkpoint_dir: PathLike | None = None,
        checkpoint_filename_with_path: PathLike | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Message | None = None,
    ) -> tuple[Session, bool]:
        """The session, and whether a checkpoint made it ready."""
        sess, wait_secs = Session(master, self._graph, config), max_wait_secs if wait_for_checkpoint else 0
        restored = self._restore(sess, saver, checkpoint_dir, checkpoint_filename_with_path, wait_secs)
        return sess, self._finish(sess) is None and restored

    def wait_for_session(
        self, master: str, config: Message | None = None, max_wait_secs: float | None = math.inf
    ) -> Session:
        """Sessions share no state, so a model that is not ready at once never will be, and this does not wait."""
        sess = Session(master, self._graph, config)
        if problem := self._finish(sess):
            sess.close()
            raise errors.DeadlineExceededError.of(
                f"No chief can initialize this session, since sessions share no variables; use is_chief=True. {problem}"
            )
        return sess
