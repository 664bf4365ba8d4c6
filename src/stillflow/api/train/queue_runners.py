"""The threads that keep queues filled."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Any

from stillflow.api.session.session import Session
from stillflow.api.train.coordinator import Coordinator
from stillflow.core import defaults, errors, scopes
from stillflow.core.cores import usable_cores
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import Message, Runnable, SessionLike
from stillflow.core.operation import Operation
from stillflow.core.private_names import also_private
from stillflow.core.scopes import GraphKeys
from stillflow.formats import protos

if TYPE_CHECKING:
    from stillflow.api.io.queues import QueueBase


def _run_unless_closed(sess: Any, op: Any) -> None:
    with suppress(RuntimeError, errors.OpError):
        sess.run(op)


@also_private("queue enqueue_ops close_op cancel_op")
class QueueRunner:
    """Runs each enqueue op over and over in a thread of its own, and closes the queue after the last has ended."""

    def __init__(
        self,
        queue: QueueBase | None = None,
        enqueue_ops: Sequence[Operation] | None = None,
        close_op: Runnable | None = None,
        cancel_op: Runnable | None = None,
        queue_closed_exception_types: Any = None,
        queue_runner_def: Message | None = None,
        import_scope: str | None = None,
    ) -> None:
        endings = queue_closed_exception_types
        if proto := queue_runner_def:
            if queue or enqueue_ops:
                raise ValueError("Give either a queue_runner_def, or a queue and its enqueue_ops.")
            queue, close_op, cancel_op, *enqueue_ops = (
                get_default_graph().as_graph_element(scopes.prepend_name_scope(name, import_scope))
                for name in (proto.queue_name, proto.close_op_name, proto.cancel_op_name, *proto.enqueue_op_name)
            )
            endings = tuple(map(errors.exception_type_from_error_code, proto.queue_closed_exception_types)) or None
        if queue is None or not enqueue_ops:
            raise ValueError("A QueueRunner needs a queue and enqueue_ops.")
        if endings is not None and not (
            isinstance(endings, tuple) and endings and all(issubclass(each, errors.OpError) for each in endings)
        ):
            raise TypeError(f"queue_closed_exception_types must be a tuple of tf.errors classes, not {endings!r}.")
        self.queue, self.enqueue_ops = queue, enqueue_ops
        self.close_op = queue.close() if close_op is None else close_op
        self.cancel_op = queue.close(cancel_pending_enqueues=True) if cancel_op is None else cancel_op
        self.queue_closed_exception_types = endings or (errors.OutOfRangeError,)
        self.exceptions_raised: list[Exception] = []
        self._lock = threading.Lock()
        self._fillers = weakref.WeakKeyDictionary[Any, dict[Any, Any]]()
        self._running: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()

    @property
    def name(self) -> str:
        """The name of the queue."""
        return self.queue.name

    def _fill(self, sess: Any, enqueue_op: Any, coord: Coordinator | None) -> None:
        from stillflow.ops.queue_filling import Filler

        with self._lock:
            shared = self._fillers.setdefault(sess, {})
            threads = min(list(self.enqueue_ops).count(enqueue_op), usable_cores())
            if enqueue_op not in shared:
                filler = Filler.of(enqueue_op, sess.resources) if isinstance(sess, Session) else None
                shared[enqueue_op] = filler, threading.Semaphore(threads)
            filler, turns = shared[enqueue_op]
        # More threads than cores would only make the runs shorter.
        with turns if filler else nullcontext():
            while not (coord and coord.should_stop()):
                if not (filler and filler.fill(threads)):
                    sess.run(enqueue_op)

    def _run(self, sess: Any, enqueue_op: Any, coord: Coordinator | None = None) -> None:
        exhausted = False
        try:
            self._fill(sess, enqueue_op, coord)
        except self.queue_closed_exception_types:
            exhausted = True
        except Exception as error:
            # Closing the session is an ordinary way to end its threads.
            closed = getattr(sess, "_closed", False)
            if coord:
                coord.request_stop(None if closed else error)
            elif not closed:
                self.exceptions_raised.append(error)
                # With no coordinator to close it, the queue's readers would wait for ever.
                exhausted = True
                raise
        finally:
            with self._lock:
                self._running[sess] -= 1
                if exhausted and not self._running[sess]:
                    _run_unless_closed(sess, self.close_op)

    def _close_on_stop(self, sess: Any, cancel_op: Any, coord: Coordinator) -> None:
        coord.wait_for_stop()
        _run_unless_closed(sess, cancel_op)

    def create_threads(
        self, sess: SessionLike, coord: Coordinator | None = None, daemon: bool = False, start: bool = False
    ) -> list[threading.Thread]:
        """A thread for each enqueue op, and with `coord` one that closes the queue when it stops.

        It gives none while the earlier ones still run in this session.
        """
        with self._lock:
            if self._running.get(sess):
                return []
            self._running[sess], self.exceptions_raised = len(self.enqueue_ops), []
        jobs: list[tuple[Any, Any, str]] = [(self._run, op, op.name) for op in self.enqueue_ops]
        if coord:
            jobs.append((self._close_on_stop, self.cancel_op, "close_on_stop"))
        threads = [
            threading.Thread(None, job, f"QueueRunnerThread-{self.name}-{label}", (sess, op, coord), daemon=daemon)
            for job, op, label in jobs
        ]
        for thread in threads:
            if coord:
                coord.register_thread(thread)
            if start:
                thread.start()
        return threads

    def to_proto(self, export_scope: str | None = None) -> Message:
        """The runner as a QueueRunnerDef, or None if its queue is outside `export_scope`."""
        if not self.name.startswith(export_scope or ""):
            return None
        queue, close, cancel, *enqueues = (
            scopes.strip_name_scope(each.name, export_scope)
            for each in (self.queue, self.close_op, self.cancel_op, *self.enqueue_ops)
        )
        return protos.QueueRunnerDef(
            queue_name=queue,
            enqueue_op_name=enqueues,
            close_op_name=close,
            cancel_op_name=cancel,
            queue_closed_exception_types=[each.code for each in self.queue_closed_exception_types],
        )

    @staticmethod
    def from_proto(queue_runner_def: Message, import_scope: str | None = None) -> QueueRunner:
        """The runner that a QueueRunnerDef describes, whose ops the graph already holds."""
        return QueueRunner(queue_runner_def=queue_runner_def, import_scope=import_scope)


def add_queue_runner(qr: QueueRunner, collection: str = GraphKeys.QUEUE_RUNNERS) -> None:
    """Lists a runner in the collection that `start_queue_runners` starts."""
    scopes.add_to_collection(collection, qr)


def start_queue_runners(
    sess: Any = None,
    coord: Coordinator | None = None,
    daemon: bool = True,
    start: bool = True,
    collection: str = GraphKeys.QUEUE_RUNNERS,
) -> list[threading.Thread]:
    """Starts the threads that fill the graph's queues, and gives a list of them.

    Pass a Coordinator as `coord` to stop them and to see their errors.
    """
    sess = defaults.get_default_session() if sess is None else sess
    if sess is None:
        raise ValueError("There is no default session. Pass sess=, or call this inside `with sess.as_default():`.")
    if type(sess).__name__ in ("MonitoredSession", "SingularMonitoredSession"):
        return []  # It has started them itself.
    if not (hasattr(sess, "run") and hasattr(sess, "graph")):
        raise TypeError(f"sess must be a tf.Session, not {type(sess).__name__}.")
    runners = sess.graph.get_collection(collection)
    return [thread for runner in runners for thread in runner.create_threads(sess, coord, daemon, start)]


scopes.register_proto_function(GraphKeys.QUEUE_RUNNERS, "QueueRunnerDef", QueueRunner.to_proto, QueueRunner.from_proto)
