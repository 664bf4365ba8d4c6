"""Version 2's summaries: ops that write to the default writer's file when they run."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from stillflow.api.public import tf
from stillflow.api.summary import recording
from stillflow.core.kinds import BoolLike, IntLike, TensorLike
from stillflow.core.tensor import Tensor


class _Current(threading.local):
    condition: Any = True
    step: Any = None


_current = _Current()


@contextmanager
def record_if(condition: BoolLike | Callable[[], BoolLike]) -> Iterator[None]:
    """Summaries that are built inside are written only where this bool, tensor or function of no arguments holds."""
    before, _current.condition = _current.condition, condition
    try:
        yield
    finally:
        _current.condition = before


def set_step(step: IntLike) -> None:
    """Sets the step of the summaries that are given none."""
    _current.step = step


def get_step() -> Any:
    """What `set_step` was given."""
    return _current.step


def create_noop_writer() -> recording.SummaryWriter:
    """A writer that records nothing."""
    return recording.SummaryWriter()


def _written(
    write: Callable[..., Any], name: str, data: Any, step: Any, description: str | None, **more: Any
) -> Tensor:
    if not recording.has_writer():
        return tf.constant(False)
    step = _current.step if step is None else step
    if step is None:
        raise ValueError("A summary needs a step: pass step=, or call tf.summary.experimental.set_step first.")
    if description is not None:
        raise NotImplementedError("Stillflow writes no description with a summary; leave that argument out.")
    condition = _current.condition() if callable(_current.condition) else _current.condition
    with recording.setting("condition", condition):
        return write(name, data, step=tf.cast(step, tf.int64), **more)


def scalar(name: str, data: TensorLike, step: IntLike | None = None, description: str | None = None) -> Tensor:
    """Writes a number, and gives whether it did."""
    return _written(recording.scalar, name, tf.cast(data, tf.float32), step, description)


def histogram(
    name: str, data: TensorLike, step: IntLike | None = None, buckets: int | None = None, description: str | None = None
) -> Tensor:
    """Writes the distribution of some values, in version 1's buckets."""
    if buckets is not None:
        raise NotImplementedError("Stillflow's histograms have fixed buckets; leave that argument out.")
    return _written(recording.histogram, name, data, step, description)


def image(
    name: str, data: TensorLike, step: IntLike | None = None, max_outputs: int = 3, description: str | None = None
) -> Tensor:
    """Writes the first images of a batch, whose floats lie between 0 and 1."""
    pixels = tf.image.convert_image_dtype(data, tf.uint8, saturate=True)
    return _written(recording.image, name, pixels, step, description, max_images=max_outputs)


def text(name: str, data: TensorLike, step: IntLike | None = None, description: str | None = None) -> Tensor:
    """Writes strings."""
    metadata = tf.SummaryMetadata(plugin_data={"plugin_name": "text"})
    return _written(recording.generic, name, data, step, description, metadata=metadata)
