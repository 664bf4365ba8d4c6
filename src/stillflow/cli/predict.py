"""`stillflow predict`: runs a model on files and literals."""

from __future__ import annotations

import argparse
import contextlib
import io
import math
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np

from stillflow.cli import feed_values, model_commands, numpy_files
from stillflow.cli.feed_values import Source
from stillflow.cli.model_commands import note
from stillflow.cli.pictures import RangeOption
from stillflow.core.origin import printable
from stillflow.core.tensor import Tensor
from stillflow.explore import roles
from stillflow.formats import staging
from stillflow.models.loading import Model, described

SECONDS_BETWEEN_REPORTS = 2.0


def _range(text: str) -> RangeOption:
    if text == "stored":
        return "stored"
    try:
        low, high = map(float, text.split(","))
        if low != high and math.isfinite(high - low):
            return low, high
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is neither two different numbers, such as 0,1, nor 'stored'")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model_commands.add_loading(parser)
    parser.add_argument(
        "--feed",
        action="append",
        default=[],
        metavar="[NAME=]VALUE",
        help="an .npy, .npz, CSV, JSON Lines or image file, or a literal; repeatable",
    )
    parser.add_argument("--output", "-o", metavar="OUT.npz", help="where to save the results (default: print them)")
    parser.add_argument("--batch-size", type=int, metavar="N", help="run N rows at a time")
    parser.add_argument(
        "--image-range",
        type=_range,
        metavar="LOW,HIGH",
        help="black and white: 0,1 or =-1,1 or 0,255, or 'stored' (default: what the graph shows)",
    )


def _named_sources(feeds: list[str]) -> Iterator[tuple[str | None, Source]]:
    for feed in feeds:
        name, equals, text = feed.partition("=")
        if equals and name[:1] not in "['\"" and not staging.locate(feed):
            yield name.strip(), Source(text)
        elif feed.lower().endswith(".npz"):
            try:
                arrays = numpy_files.arrays_in(feed)
            except ValueError as error:
                raise ValueError(f"Cannot read {feed}: {error}.") from None
            yield from ((None if key == "arr_0" else key, Source(feed, array)) for key, array in arrays.items())
        else:
            yield None, Source(feed)


def _sources_by_tensor(model: Model, sources: list[tuple[str | None, Source]]) -> dict[Tensor, list[Source]]:
    named = [model.input_named(name) for name, _ in sources if name is not None]
    open_inputs = [tensor for tensor in model.inputs if tensor not in named]
    if len(named) < len(sources) and len(open_inputs) != 1:
        inputs = ", ".join(map(described, model.inputs)) or "none"
        raise ValueError(f"Say which tensor each value is for, as in --feed NAME=FILE. The inputs are: {inputs}.")
    found: dict[Tensor, list[Source]] = {}
    for name, source in sources:
        found.setdefault(open_inputs[0] if name is None else model.input_named(name), []).append(source)
    if missing := roles.inputs_for(model.outputs, found):
        listed = ", ".join(map(described, missing))
        raise ValueError(
            f"The outputs need {listed}. Add --feed {missing[0].name}=FILE, or a literal in place of FILE."
        )
    return found


class _PlainText(io.TextIOBase):
    """Passes on what a model's ops print, less the means to drive a terminal."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write("\n".join(map(printable, text.split("\n"))))


class _Progress:
    """Reports from a thread, since one run may take long."""

    def __init__(self) -> None:
        self.state, self._ended, self._stream = "loading", threading.Event(), sys.stderr
        self._thread = threading.Thread(target=self._report, daemon=True)

    def _report(self) -> None:
        start, in_place = time.monotonic(), self._stream.isatty()
        while not self._ended.wait(SECONDS_BETWEEN_REPORTS):
            text = f"{self.state}, {time.monotonic() - start:.0f} s"
            print(f"\x1b[K{text}" if in_place else text, end="\r" if in_place else "\n", file=self._stream, flush=True)
        self._stream.write("\x1b[K" * in_place)

    def __enter__(self) -> _Progress:
        self._thread.start()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._ended.set()
        self._thread.join()


def _in_batches(model: Model, feeds: dict[Tensor, np.ndarray], size: int, progress: _Progress) -> list[Any]:
    lengths = {len(value) for value in feeds.values() if value.ndim}
    if size < 1 or len(lengths) != 1 or 0 in lengths:
        raise ValueError("--batch-size needs a size of at least 1, and feeds with the same number of rows.")
    rows, parts = lengths.pop(), []
    for start in range(0, rows, size):
        progress.state = f"running: {start:,} of {rows:,} rows"
        batch = {tensor: value[start : start + size] if value.ndim else value for tensor, value in feeds.items()}
        parts.append(model.run(model.outputs, batch))
        for tensor, result in zip(model.outputs, parts[-1]):
            if np.shape(result)[:1] != (min(size, rows - start),):
                raise ValueError(f"{tensor.name} has no row for each row fed, so it cannot be computed in batches.")
    return [np.concatenate(results) for results in zip(*parts)]


@model_commands.command("predict")
def execute(options: argparse.Namespace) -> None:
    sources = list(_named_sources(options.feed))
    if options.output:
        model_commands.check_output(options.output, options.model, *(source.text for _, source in sources))
    with (
        _Progress() as progress,
        contextlib.redirect_stdout(_PlainText(sys.stdout)),
        contextlib.redirect_stderr(_PlainText(sys.stderr)),
        model_commands.load(options, [name for name, _ in sources if name is not None] or None) as model,
    ):
        if opaque := [each.name for each in model.outputs if not each.dtype.is_numpy_compatible]:
            raise ValueError(f"{opaque[0]} is a handle and has no value to show; fetch what reads it.")
        batched = options.batch_size is not None
        feeds = {
            tensor: feed_values.value_of(each, tensor, options.image_range, batched)
            for tensor, each in _sources_by_tensor(model, sources).items()
        }
        progress.state = "running"
        values = _in_batches(model, feeds, options.batch_size, progress) if batched else model.run(model.outputs, feeds)
    results = {
        name: np.asarray(value, tensor.dtype.numpy)
        for (name, tensor), value in zip(model.signature.outputs.items(), values)
    }
    if options.output:
        numpy_files.save_arrays(options.output, results)
    for (name, array), tensor in zip(results.items(), model.outputs):
        print(printable(f"{name}  {tensor.dtype.base_dtype.name}  {array.shape}"))
        if not options.output:
            print(array)
    if options.output:
        note(f"Wrote {options.output}.")
