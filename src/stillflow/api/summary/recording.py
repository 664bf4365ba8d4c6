"""`tf.contrib.summary`: ops that write to the default writer's file when they run."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from stillflow.api.array import creation, shaping
from stillflow.api.flow import conditionals, grouping
from stillflow.api.math import elementwise
from stillflow.api.summary import summaries
from stillflow.api.train import global_step as global_steps
from stillflow.core import defaults, dtypes, scopes
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.graph import Graph
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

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
        if self._resource is not None:
            _current.writer = self

    @contextmanager
    def as_default(self) -> Iterator[SummaryWriter]:
        with setting("writer", _current.writer):
            self.set_as_default()
            yield self
            # TensorFlow leaves this op behind, and op seeds derive from the op count.
            self.flush()

    def init(self) -> Any:
        return None if self._resource is None else raw.CreateSummaryFileWriter(self._resource, *self._settings)

    def flush(self) -> Any:
        return None if self._resource is None else raw.FlushSummaryWriter(self._resource)

    def close(self) -> Any:
        if self._resource is None:
            return None
        with scopes.control_dependencies([self.flush()]):
            return raw.CloseSummaryWriter(self._resource)


def create_file_writer(
    logdir: Any, max_queue: Any = None, flush_millis: Any = None, filename_suffix: Any = None, name: str | None = None
) -> SummaryWriter:
    if logdir is None:
        return SummaryWriter()
    pairs = ((max_queue, 10), (flush_millis, 120_000), (filename_suffix, ".v2"))
    settings = [constant(usual) if given is None else given for given, usual in pairs]
    return SummaryWriter(name or f"logdir:{logdir}", (str(logdir), *settings))


def create_summary_file_writer(*args: Any, **kwargs: Any) -> SummaryWriter:
    return create_file_writer(*args, **kwargs)


def always_record_summaries() -> AbstractContextManager[Any]:
    return setting("condition", True)


def never_record_summaries() -> AbstractContextManager[Any]:
    return setting("condition", False)


def record_summaries_every_n_global_steps(n: Any, global_step: Any = None) -> AbstractContextManager[Any]:
    step = global_steps.get_or_create_global_step() if global_step is None else global_step
    return setting("condition", elementwise.equal(step % n, 0))


def should_record_summaries() -> Tensor:
    return raw.LogicalAnd(True, _current.condition)


def all_summary_ops() -> list[Any]:
    return scopes.get_collection(_SUMMARIES)


def summary_writer_initializer_op() -> list[Any]:
    return scopes.get_collection(_INITIALIZERS)


def has_writer() -> bool:
    """Whether this thread has a default writer."""
    return _current.writer is not None


def _default_writer() -> Tensor:
    if _current.writer is None:
        raise RuntimeError("There is no default summary writer; use `with create_file_writer(logdir).as_default():`.")
    return _current.writer._resource


def initialize(graph: Any = None, session: Any = None) -> None:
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


def scalar(name: str, tensor: Any, family: str | None = None, step: Any = None) -> Any:
    return _recorded(lambda *inputs: raw.WriteScalarSummary(*inputs[:4], name=inputs[4]), name, tensor, family, step)


def histogram(name: str, tensor: Any, family: str | None = None, step: Any = None) -> Any:
    return _recorded(lambda *inputs: raw.WriteHistogramSummary(*inputs[:4], name=inputs[4]), name, tensor, family, step)


def generic(name: str, tensor: Any, metadata: Any = None, family: str | None = None, step: Any = None) -> Any:
    def write(writer: Tensor, step: Any, tag: str, value: Tensor, scope: str) -> Any:
        data = constant("") if metadata is None else metadata
        data = constant(data.SerializeToString()) if hasattr(data, "SerializeToString") else data
        return raw.WriteSummary(writer, step, value, tag, data, name=scope)

    return _recorded(write, name, tensor, family, step)


def image(
    name: str, tensor: Any, bad_color: Any = None, max_images: int = 3, family: str | None = None, step: Any = None
) -> Any:
    def write(*inputs: Any) -> Any:
        colour = constant([255, 0, 0, 255], dtypes.uint8) if bad_color is None else bad_color
        return raw.WriteImageSummary(*inputs[:4], colour, max_images=max_images, name=inputs[4])

    return _recorded(write, name, tensor, family, step)


def audio(
    name: str, tensor: Any, sample_rate: Any, max_outputs: int, family: str | None = None, step: Any = None
) -> Any:
    def write(*inputs: Any) -> Any:
        return raw.WriteAudioSummary(*inputs[:4], sample_rate, max_outputs=max_outputs, name=inputs[4])

    return _recorded(write, name, tensor, family, step)


def write_graph(param: Any, step: Any = None, name: str | None = None) -> Any:
    if not isinstance(param, Tensor):
        raise TypeError(f"graph() takes a string tensor that holds a GraphDef, not a {type(param).__name__}.")
    if _current.writer is None:
        return grouping.no_op()
    data = shaping.identity(param)
    return raw.WriteGraphSummary(_default_writer(), _step(step), data, name=name)


def import_event(tensor: Any, name: str | None = None) -> Any:
    return raw.ImportEvent(_default_writer(), tensor, name=name)


def flush(writer: Any = None, name: str | None = None) -> Any:
    writer = _current.writer if writer is None else writer
    resource = writer._resource if isinstance(writer, SummaryWriter) else writer
    return grouping.no_op() if resource is None else raw.FlushSummaryWriter(resource, name=name)


def eval_dir(model_dir: str, name: str | None = None) -> str:
    return os.path.join(model_dir, f"eval_{name}" if name else "eval")
