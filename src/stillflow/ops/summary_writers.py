"""Ops that write summaries straight to an event file."""

from __future__ import annotations

import os
import threading
import time
from typing import Any

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.registry import op
from stillflow.formats import event_files, paths, protos, records
from stillflow.ops import summaries
from stillflow.ops.context import Context
from stillflow.ops.shape_rules import scalars
from stillflow.ops.string_tensors import items, only

_EFFECT: dict[str, Any] = {"host": True, "stateful": True, "differentiable": False}


class EventFile:
    """Each event reaches the file at once, so there is never anything to flush."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._records: records.RecordWriter | None = None

    def open(self, folder: str, suffix: str) -> None:
        with self._lock:
            if self._records is None:
                self._records = records.RecordWriter(event_files.claim_file(folder, suffix))
                self.add(0, file_version=event_files.VERSION)

    def opened(self) -> records.RecordWriter:
        if self._records is None:
            raise errors.NotFoundError.of("The summary writer is not open; run tf.contrib.summary.initialize() first.")
        return self._records

    def write(self, event: bytes) -> None:
        with self._lock:
            self.opened().write(event)
            self.opened().flush()

    def add(self, step: Array, **content: Any) -> None:
        self.write(protos.Event(wall_time=time.time(), step=int(step), **content).SerializeToString())

    def add_summary(self, step: Array, summary: Array) -> None:
        self.add(step, summary=protos.Summary.FromString(only(summary, "summary")))

    def close(self) -> None:
        with self._lock:
            if self._records is not None:
                self._records.close()
            self._records = None


@op("SummaryWriter", "-> writer: resource", shape=scalars, handle=True, differentiable=False)
def summary_writer(xp: Arrays, *, ctx: Context, shared_name: str = "", container: str = "") -> Any:
    return ctx.shared("summary writer", EventFile)


@op(
    "CreateSummaryFileWriter",
    "writer: resource, logdir: string, max_queue: int32, flush_millis: int32, filename_suffix: string ->",
    **_EFFECT,
)
def open_file(xp: Arrays, writer: Any, logdir: Array, max_queue: Array, flush_millis: Array, suffix: Array) -> None:
    writer.open(paths.local_path(only(logdir, "logdir")), os.fsdecode(only(suffix, "filename_suffix")))


@op("FlushSummaryWriter", "writer: resource ->", **_EFFECT)
def flush(xp: Arrays, writer: Any) -> None:
    writer.opened()


@op("CloseSummaryWriter", "writer: resource ->", **_EFFECT)
def close(xp: Arrays, writer: Any) -> None:
    writer.opened()
    writer.close()


@op("ImportEvent", "writer: resource, event: string ->", **_EFFECT)
def import_event(xp: Arrays, writer: Any, event: Array) -> None:
    writer.write(summaries.parsed(protos.Event, only(event, "event")).SerializeToString())


@op("WriteGraphSummary", "writer: resource, step: int64, tensor: string ->", **_EFFECT)
def write_graph(xp: Arrays, writer: Any, step: Array, tensor: Array) -> None:
    writer.add(step, graph_def=only(tensor, "graph"))


@op("WriteRawProtoSummary", "writer: resource, step: int64, tensor: string ->", **_EFFECT)
def write_messages(xp: Arrays, writer: Any, step: Array, tensor: Array) -> None:
    writer.add(step, summary=summaries.parsed(protos.Summary, b"".join(items(tensor))))


@op("WriteSummary", "writer: resource, step: int64, tensor: T, tag: string, summary_metadata: string ->", **_EFFECT)
def write_tensor(
    xp: Arrays, writer: Any, step: Array, tensor: Array, tag: Array, metadata: Array, *, ctx: Context
) -> None:
    writer.add_summary(step, summaries.tensor_summary(xp, tag, tensor, metadata, ctx=ctx))


@op("WriteScalarSummary", "writer: resource, step: int64, tag: string, value: T ->", **_EFFECT)
def write_scalar(xp: Arrays, writer: Any, step: Array, tag: Array, value: Array) -> None:
    writer.add_summary(step, summaries.scalar_summary(xp, tag, value.reshape(()) if value.size == 1 else value))


@op("WriteHistogramSummary", "writer: resource, step: int64, tag: string, values: T=float32 ->", **_EFFECT)
def write_histogram(xp: Arrays, writer: Any, step: Array, tag: Array, values: Array) -> None:
    writer.add_summary(step, summaries.histogram_summary(xp, tag, values))


@op(
    "WriteImageSummary", "writer: resource, step: int64, tag: string, tensor: T=float32, bad_color: uint8 ->", **_EFFECT
)
def write_image(
    xp: Arrays, writer: Any, step: Array, tag: Array, tensor: Array, bad_color: Array, *, max_images: int = 3
) -> None:
    writer.add_summary(step, summaries.image_summary(xp, tag, tensor, max_images=max_images, bad_color=bad_color))


@op(
    "WriteAudioSummary",
    "writer: resource, step: int64, tag: string, tensor: float32, sample_rate: float32 ->",
    **_EFFECT,
)
def write_audio(
    xp: Arrays, writer: Any, step: Array, tag: Array, tensor: Array, sample_rate: Array, *, max_outputs: int = 3
) -> None:
    writer.add_summary(step, summaries.audio_summary(xp, tag, tensor, sample_rate, max_outputs=max_outputs))
