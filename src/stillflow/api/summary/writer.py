"""Event files: writing them for TensorBoard, and reading them back."""

from __future__ import annotations

import os
import threading
import time
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, SupportsInt

from google.protobuf.message import Message

from stillflow.api.io.gfile import local_path
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.kinds import PathLike
from stillflow.formats import event_files, protos, records

if TYPE_CHECKING:
    from stillflow.api.session.session import Session


class _SessionFile:
    """The event file that a session's summary ops write for a folder."""

    def __init__(self, session: Session, logdir: str, suffix: str) -> None:
        from stillflow.ops import summary_writers

        self._file = session.resources.get(("summary writer", "", f"logdir:{logdir}"), summary_writers.EventFile)
        self._place = local_path(logdir), suffix
        self._file.open(*self._place)

    def write(self, event: bytes) -> None:
        self._file.open(*self._place)
        self._file.write(event)

    def flush(self) -> None:
        """Each write is flushed."""

    def close(self) -> None:
        self._file.close()


class FileWriter:
    """Writes summaries, and `graph` if it is given, to a new event file in `logdir` for TensorBoard.

    Unlike in 1.15, each event reaches the file before its call returns, so `max_queue` and `flush_secs` are always met.
    With a `session`, it shares the file of that session's summary ops for the folder.
    """

    def __init__(
        self,
        logdir: PathLike,
        graph: Graph | Message | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Message | None = None,
        filename_suffix: str | None = None,
        session: Session | None = None,
    ) -> None:
        self._session = session
        self._logdir, self._suffix = os.fsdecode(logdir), filename_suffix or ""
        self._lock = threading.RLock()
        self._records: Any = None
        self._summary_tags: set[str] = set()
        self._run_tags: set[str] = set()
        self.reopen()
        if graph is not None or graph_def is not None:
            self.add_meta_graph(protos.MetaGraphDef(graph_def=self._add_graph(graph, None, graph_def)))

    def get_logdir(self) -> str:
        """The folder that holds this writer's files."""
        return self._logdir

    def reopen(self) -> None:
        """After `close`, starts a new file."""
        with self._lock:
            if self._records is None and self._session is not None:
                self._records = _SessionFile(self._session, self._logdir, self._suffix)
            elif self._records is None:
                self._records = records.RecordWriter(event_files.claim_file(local_path(self._logdir), self._suffix))
                self._add(None, file_version=event_files.VERSION)

    def add_event(self, event: Message) -> None:
        """Appends an Event message. A closed writer drops it with a warning."""
        with self._lock:
            if self._records is None:
                warnings.warn("This FileWriter is closed, so it drops the event. Call reopen() first.", stacklevel=2)
                return
            self._records.write(event.SerializeToString())
            self._records.flush()

    def _add(self, step: Any, **content: Any) -> None:
        self.add_event(protos.Event(wall_time=time.time(), step=None if step is None else int(step), **content))

    def add_summary(self, summary: bytes | Message, global_step: SupportsInt | None = None) -> None:
        """Appends a Summary message, or the bytes that running a summary op gave, at the number `global_step`."""
        if not isinstance(summary, bytes) and not protos.is_message(summary, "Summary"):
            raise TypeError(f"add_summary takes a Summary, or what running a summary op gives, not {summary!r}.")
        summary = protos.Summary.FromString(summary if isinstance(summary, bytes) else summary.SerializeToString())
        # Readers keep a tag's first metadata, so it is written only once.
        for value in summary.value:
            if value.tag in self._summary_tags:
                value.ClearField("metadata")
            self._summary_tags.add(value.tag)
        self._add(global_step, summary=summary)

    def add_session_log(self, session_log: Message, global_step: SupportsInt | None = None) -> None:
        """Appends a SessionLog. One that says START makes TensorBoard drop earlier events from later steps."""
        self._add(global_step, session_log=protos.adopt(session_log, protos.SessionLog))

    def _add_graph(self, graph: Any, step: Any, graph_def: Any) -> Any:
        if graph is not None and graph_def is not None:
            raise ValueError("Pass either graph or graph_def, not both.")
        given = graph_def if graph is None else graph
        if isinstance(given, Graph):
            given = given.as_graph_def(add_shapes=True)
        elif not protos.is_message(given, "GraphDef"):
            raise TypeError(f"The graph must be a Graph, such as sess.graph, or a GraphDef, not {given!r}.")
        self._add(step, graph_def=given.SerializeToString())
        return protos.adopt(given, protos.GraphDef)

    def add_graph(
        self, graph: Graph | Message | None, global_step: SupportsInt | None = None, graph_def: Message | None = None
    ) -> None:
        """Appends a Graph, with its static shapes, or a GraphDef, for TensorBoard's graph view."""
        self._add_graph(graph, global_step, graph_def)

    def add_meta_graph(self, meta_graph_def: Message, global_step: SupportsInt | None = None) -> None:
        """Appends a serialized copy of a MetaGraphDef."""
        if not protos.is_message(meta_graph_def, "MetaGraphDef"):
            raise TypeError(f"meta_graph_def must be a MetaGraphDef, not a {type(meta_graph_def).__name__}.")
        self._add(global_step, meta_graph_def=meta_graph_def.SerializeToString())

    def add_run_metadata(self, run_metadata: Message, tag: str, global_step: SupportsInt | None = None) -> None:
        """Appends the RunMetadata of one traced run, under a `tag` that no other run has had."""
        if tag in self._run_tags:
            raise ValueError(f"The tag {tag!r} has been used for another run; put the step in it.")
        self._run_tags.add(tag)
        self._add(global_step, tagged_run_metadata={"tag": tag, "run_metadata": run_metadata.SerializeToString()})

    def flush(self) -> None:
        """Does nothing, since each event is written out as it is added."""

    def close(self) -> None:
        """Closes the file. Later events are dropped with a warning, until `reopen`."""
        with self._lock:
            if self._records is not None:
                self._records.close()
            self._records = None

    def __enter__(self) -> FileWriter:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.close()


class EventsWriter:
    """The low-level writer, whose file's name starts with `file_prefix`. Its methods have C++'s spelling."""

    def __init__(self, file_prefix: PathLike) -> None:
        self._folder, self._stem = os.path.split(local_path(file_prefix))
        self._path = ""
        self._records: records.RecordWriter | None = None

    def _opened(self, suffix: str = "") -> records.RecordWriter:
        if self._records is None:
            self._path = event_files.claim_file(self._folder, suffix, self._stem)
            self._records = records.RecordWriter(self._path)
            self.WriteEvent(protos.Event(wall_time=time.time(), file_version=event_files.VERSION))
        return self._records

    def InitWithSuffix(self, suffix: PathLike) -> None:
        """Opens the file now, with `suffix` at the end of its name, unless one is open already."""
        self._opened(os.fsdecode(suffix))

    def FileName(self) -> bytes:
        """The file's path, as bytes. This opens the file if need be."""
        self._opened()
        return os.fsencode(self._path)

    def WriteEvent(self, event: Message) -> None:
        """Appends an Event message, and flushes it."""
        if not protos.is_message(event, "Event"):
            raise TypeError(f"WriteEvent takes a tf.Event, not a {type(event).__name__}.")
        self._opened().write(event.SerializeToString())
        self.Flush()

    def Flush(self) -> None:
        """Hands buffered bytes to the operating system."""
        if self._records is not None:
            self._records.flush()

    def Close(self) -> None:
        """Closes the file. A later event starts a new one."""
        if self._records is not None:
            self._records.close()
        self._records = None


class FileWriterCache:
    """One writer for each folder, shared by the hooks."""

    _cache: ClassVar[dict[Any, FileWriter]] = {}
    _lock = threading.RLock()

    @staticmethod
    def get(logdir: PathLike) -> FileWriter:
        """The writer for `logdir`, which the first call makes, with the default graph in its file."""
        with FileWriterCache._lock:
            if logdir not in FileWriterCache._cache:
                FileWriterCache._cache[logdir] = FileWriter(logdir, get_default_graph())
            return FileWriterCache._cache[logdir]

    @staticmethod
    def clear() -> None:
        """Closes all cached writers and forgets them."""
        with FileWriterCache._lock:
            while FileWriterCache._cache:
                FileWriterCache._cache.popitem()[1].close()


def summary_iterator(path: PathLike) -> Iterator[Any]:
    """The Event messages in one event file, in the order of writing."""
    return map(protos.Event.FromString, records.read_records(local_path(path)))
