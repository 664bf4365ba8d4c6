"""`tf.contrib.summary`: ops that write to the default writer's file when they run."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

from stillflow.api.array import creation, shaping
from stillflow.api.flow import conditionals, grouping
from stillflow.api.math import elementwise
from stillflow.api.summary import summaries
from stillflow.api.train import global_step as global_steps
from stillflow.core import defaults, dtypes, scopes
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.graph import Graph
from stillflow.core.kinds import FloatLike, IntLike, PathLike, Symbolic, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from stillflow.api.session.session import Session

_SUMMARIES = "_SUMMARY_V2"
_INITIALIZERS = "_SUMMARY_WRITER_V2"


class _Current(threading.local):
    writer: Any = None
    condition: Any = False


_current = _Current()


@contextmanager
def setting(name: str, value: Any) -> Iterator[Any]:
    """Gives this thread another "writer" or "condition" for a while."""
    before = getattr(_current, name)
    setattr(_current, name, value)
    try:
        yield value
    finally:
        setattr(_current, name, before)


class SummaryWriter:
    """What `create_file_writer` gives. With no folder it records nothing."""

    def __init__(self, shared_name: str | None = None, settings: tuple[Any, ...] = ()) -> None:
        self._settings = settings
        self._resource = None if shared_name is None else raw.SummaryWriter(shared_name=shared_name)
        if self._resource is not None:
            scopes.add_to_collection(_INITIALIZERS, self.init())

    def set_as_default(self) -> None:
        """Sends the summaries that this thread builds from now on to this writer."""
        if self._resource is not None:
            _current.writer = self

    @contextmanager
    def as_default(self) -> Iterator[SummaryWriter]:
        """A context in which the summaries that this thread builds go to this writer."""
        with setting("writer", _current.writer):
            self.set_as_default()
            yield self
            # TensorFlow leaves this op behind, and op seeds derive from the op count.
            self.flush()

    def init(self) -> Operation | None:
        """The op that opens the event file, or None if there is no folder."""
        return None if self._resource is None else raw.CreateSummaryFileWriter(self._resource, *self._settings)

    def flush(self) -> Operation | None:
        """The op that writes pending events out, or None if there is no folder."""
        return None if self._resource is None else raw.FlushSummaryWriter(self._resource)

    def close(self) -> Operation | None:
        """The op that flushes and closes the event file, or None if there is no folder."""
        if self._resource is None:
            return None
        with scopes.control_dependencies([self.flush()]):
            return raw.CloseSummaryWriter(self._resource)


def create_file_writer(
    logdir: PathLike | None,
    max_queue: IntLike | None = None,
    flush_millis: IntLike | None = None,
    filename_suffix: TensorLike | None = None,
    name: str | None = None,
) -> SummaryWriter:
    """A writer of event files in `logdir`, for use with `as_default`. Call `initialize` once there is a session."""
    if logdir is None:
        return SummaryWriter()
    pairs = ((max_queue, 10), (flush_millis, 120_000), (filename_suffix, ".v2"))
    settings = [constant(usual) if given is None else given for given, usual in pairs]
    return SummaryWriter(name or f"logdir:{logdir}", (str(logdir), *settings))


def create_summary_file_writer(*args: Any, **kwargs: Any) -> SummaryWriter:
    """The older name of `create_file_writer`."""
    return create_file_writer(*args, **kwargs)


def always_record_summaries() -> AbstractContextManager[Any]:
    """A context whose summaries are written in every run. Outside any such context, none is."""
    return setting("condition", True)


def never_record_summaries() -> AbstractContextManager[Any]:
    """A context whose summaries are never written."""
    return setting("condition", False)


def record_summaries_every_n_global_steps(
    n: IntLike, global_step: Symbolic | None = None
) -> AbstractContextManager[Any]:
    """A context whose summaries are written in runs in which the step is a multiple of `n`."""
    step = global_steps.get_or_create_global_step() if global_step is None else global_step
    return setting("condition", elementwise.equal(step % n, 0))


def should_record_summaries() -> Tensor:
    """A bool scalar: whether a summary that is built here would be written."""
    return raw.LogicalAnd(True, _current.condition)


def all_summary_ops() -> list[Tensor]:
    """Every `tf.contrib.summary` op built so far. Run them with the training step to record anything."""
    return scopes.get_collection(_SUMMARIES)


def summary_writer_initializer_op() -> list[Operation]:
    """The ops that open the files of all the writers built so far."""
    return scopes.get_collection(_INITIALIZERS)


def has_writer() -> bool:
    """Whether this thread has a default writer."""
    return _current.writer is not None


def _default_writer() -> Tensor:
    if _current.writer is None:
        raise RuntimeError("There is no default summary writer; use `with create_file_writer(logdir).as_default():`.")
    return _current.writer._resource


def initialize(graph: Graph | Message | None = None, session: Session | None = None) -> None:
    """Opens all writers' files in `session` or the default one, and records `graph` for TensorBoard if it is given."""
    _default_writer()
    session = session or defaults.get_default_session()
    if session is None:
        raise ValueError("There is no default session, so pass one as session=.")
    session.run(summary_writer_initializer_op())
    if graph is not None:
        message = graph.as_graph_def(add_shapes=True) if isinstance(graph, Graph) else graph
        data = creation.placeholder(dtypes.string)
        session.run(write_graph(data, 0), {data: message.SerializeToString()})


def _step(step: Any) -> Any:
    if step is None:
        return global_steps.get_or_create_global_step()
    return step if isinstance(step, Tensor) else convert_to_tensor(step, dtypes.int64)


def _recorded(
    write: Callable[[Tensor, Any, str, Tensor, str], Any], name: str, tensor: Any, family: Any, step: Any
) -> Any:
    """Whether the summary was written. `write` takes the writer, the step, the tag, the tensor and the op's name."""
    if _current.writer is None:
        return grouping.no_op()
    outer = scopes.get_name_scope()

    def build(tag: str, scope: str) -> Tensor:
        written = write(_default_writer(), _step(step), tag, shaping.identity(tensor), scope)
        with scopes.control_dependencies([written]):
            return constant(True)

    def record() -> Tensor:
        with scopes.name_scope(outer and outer + "/"):
            return summaries.scoped_summary(build, name, tensor, (), family)

    result = conditionals.smart_cond(should_record_summaries(), record, lambda: constant(False), name="")
    scopes.add_to_collection(_SUMMARIES, result)
    return result


def scalar(name: str, tensor: TensorLike, family: str | None = None, step: IntLike | None = None) -> Tensor | Operation:
    """Records one number under the tag `name` when it runs, at `step` or else the global step."""
    return _recorded(lambda *inputs: raw.WriteScalarSummary(*inputs[:4], name=inputs[4]), name, tensor, family, step)


def histogram(
    name: str, tensor: TensorLike, family: str | None = None, step: IntLike | None = None
) -> Tensor | Operation:
    """Records the distribution of the tensor's values under the tag `name` when it runs."""
    return _recorded(lambda *inputs: raw.WriteHistogramSummary(*inputs[:4], name=inputs[4]), name, tensor, family, step)


def generic(
    name: str,
    tensor: TensorLike,
    metadata: Message | TensorLike | None = None,
    family: str | None = None,
    step: IntLike | None = None,
) -> Tensor | Operation:
    """Records a whole tensor when it runs, with a `SummaryMetadata` that names the plugin to show it."""

    def write(writer: Tensor, step: Any, tag: str, value: Tensor, scope: str) -> Any:
        data = constant("") if metadata is None else metadata
        data = constant(data.SerializeToString()) if hasattr(data, "SerializeToString") else data
        return raw.WriteSummary(writer, step, value, tag, data, name=scope)

    return _recorded(write, name, tensor, family, step)


def image(
    name: str,
    tensor: TensorLike,
    bad_color: TensorLike | None = None,
    max_images: int = 3,
    family: str | None = None,
    step: IntLike | None = None,
) -> Tensor | Operation:
    """Records the first `max_images` of [batch, height, width, 1, 3 or 4] when it runs. `bad_color` marks NaN."""

    def write(*inputs: Any) -> Any:
        colour = constant([255, 0, 0, 255], dtypes.uint8) if bad_color is None else bad_color
        return raw.WriteImageSummary(*inputs[:4], colour, max_images=max_images, name=inputs[4])

    return _recorded(write, name, tensor, family, step)


def audio(
    name: str,
    tensor: TensorLike,
    sample_rate: FloatLike,
    max_outputs: int,
    family: str | None = None,
    step: IntLike | None = None,
) -> Tensor | Operation:
    """Records the first `max_outputs` of float32 sounds [batch, samples] or [batch, samples, channels] when it runs."""

    def write(*inputs: Any) -> Any:
        return raw.WriteAudioSummary(*inputs[:4], sample_rate, max_outputs=max_outputs, name=inputs[4])

    return _recorded(write, name, tensor, family, step)


def write_graph(param: Tensor, step: IntLike | None = None, name: str | None = None) -> Operation:
    """An op that records the serialized GraphDef in the string tensor `param`."""
    if not isinstance(param, Tensor):
        raise TypeError(f"graph() takes a string tensor that holds a GraphDef, not a {type(param).__name__}.")
    if _current.writer is None:
        return grouping.no_op()
    data = shaping.identity(param)
    return raw.WriteGraphSummary(_default_writer(), _step(step), data, name=name)


def import_event(tensor: TensorLike, name: str | None = None) -> Operation:
    """An op that copies a serialized Event to the default writer's file."""
    return raw.ImportEvent(_default_writer(), tensor, name=name)


def flush(writer: SummaryWriter | Tensor | None = None, name: str | None = None) -> Operation:
    """An op that writes out the pending events of `writer`, or of the default one."""
    writer = _current.writer if writer is None else writer
    resource = writer._resource if isinstance(writer, SummaryWriter) else writer
    return grouping.no_op() if resource is None else raw.FlushSummaryWriter(resource, name=name)


def eval_dir(model_dir: str, name: str | None = None) -> str:
    """The folder for an evaluation's summaries: `eval` or `eval_<name>` inside `model_dir`."""
    return os.path.join(model_dir, f"eval_{name}" if name else "eval")
