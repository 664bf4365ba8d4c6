"""Callbacks that keep, show or send the losses and metrics."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.api.keras.callbacks.base import Callback, Logs
from stillflow.api.keras.progress import Progbar
from stillflow.api.public import tf

if TYPE_CHECKING:
    from stillflow.api.keras.engine.model import Model


class History(Callback):
    """What `fit` returns. `history` has a list of values for each name in the logs, one for each of `epoch`."""

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self.epoch: list[int] = []
        self.history: dict[str, list[Any]] = {}

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        self.epoch.append(epoch)
        for name, value in (logs or {}).items():
            self.history.setdefault(name, []).append(value)


class BaseLogger(Callback):
    """Puts the means of an epoch's batches in its logs, or the last values of `stateful_metrics`."""

    def __init__(self, stateful_metrics: Iterable[str] | None = None) -> None:
        self.stateful_metrics = set(stateful_metrics or ())

    def set_model(self, model: Model) -> None:
        super().set_model(model)
        self.stateful_metrics |= set(getattr(model, "metrics_names", ())[1:])

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self.seen = 0
        self.totals: Logs = {}

    def on_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        size = (logs or {}).get("size", 0)
        self.seen += size
        for name, value in (logs or {}).items():
            self.totals[name] = value if name in self.stateful_metrics else self.totals.get(name, 0.0) + value * size

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        for name, total in self.totals.items():
            if logs is not None and name in self.params["metrics"]:
                logs[name] = total if name in self.stateful_metrics else total / self.seen


class ProgbarLogger(Callback):
    """Shows a progress bar for each epoch, which counts "samples" or "steps"."""

    def __init__(self, count_mode: str = "samples", stateful_metrics: Iterable[str] | None = None) -> None:
        if count_mode not in ("samples", "steps"):
            raise ValueError(f'count_mode is "samples" or "steps", not {count_mode!r}.')
        self.use_steps, self.stateful_metrics = count_mode == "steps", set(stateful_metrics or ())

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self.verbose, self.epochs = self.params["verbose"], self.params["epochs"]

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        if self.verbose and self.epochs > 1:
            print(f"Epoch {epoch + 1}/{self.epochs}")
        unit = "step" if self.use_steps else "sample"
        self.seen, self.target = 0, self.params[unit + "s"]
        self.progbar = Progbar(
            self.target, verbose=self.verbose, stateful_metrics=self.stateful_metrics, unit_name=unit
        )

    def _shown(self, logs: Logs) -> list[tuple[str, Any]]:
        return [(name, logs[name]) for name in self.params["metrics"] if name in logs]

    def on_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        logs = logs or {}
        if not self.seen:
            self.progbar.stateful_metrics.update(self.params["metrics"][1:])
        self.seen += 1 if self.use_steps else logs.get("size", 0)
        # The last line waits for the validation.
        if self.target is None or self.seen < self.target:
            self.progbar.update(self.seen, self._shown(logs))

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        self.progbar.stateful_metrics.update(self.params["metrics"])
        self.progbar.target = self.seen
        if self.seen:
            self.progbar.update(self.seen, self._shown(logs or {}))


def _cell(value: Any) -> Any:
    return f'"[{", ".join(map(str, value))}]"' if np.ndim(value) else value


class CSVLogger(Callback):
    """Writes a row for each epoch. The columns are those of the first epoch, and "NA" stands for a missing value."""

    def __init__(self, filename: str | os.PathLike[str], separator: str = ",", append: bool = False) -> None:
        self.filename, self.sep, self.append = filename, separator, append
        self.keys: list[str] | None = None

    def on_train_begin(self, logs: Logs | None = None) -> None:
        with open(self.filename, "ab" if self.append else "wb") as file:
            self.append_header = not file.tell()

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        import csv

        logs = logs or {}
        self.keys = self.keys or sorted(logs)
        rows = [["epoch", *self.keys]] * self.append_header
        rows.append([epoch, *(_cell(logs.get(name, "NA")) for name in self.keys)])  # type: ignore[list-item]
        with open(self.filename, "a", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=self.sep).writerows(rows)
        self.append_header = False


class RemoteMonitor(Callback):
    """Posts each epoch's logs as JSON to `root + path`: as the body, or as the form field `field`."""

    def __init__(
        self,
        root: str = "http://localhost:9000",
        path: str = "/publish/epoch/end/",
        field: str = "data",
        headers: Mapping[str, str] | None = None,
        send_as_json: bool = False,
    ) -> None:
        self.root, self.path, self.field, self.headers, self.send_as_json = root, path, field, headers, send_as_json

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        import json
        from urllib import parse, request

        body = json.dumps({"epoch": epoch} | {name: np.asarray(value).tolist() for name, value in (logs or {}).items()})
        kind = "application/json" if self.send_as_json else "application/x-www-form-urlencoded"
        body = body if self.send_as_json else parse.urlencode({self.field: body})
        post = request.Request(self.root + self.path, body.encode(), {"Content-Type": kind, **(self.headers or {})})
        try:
            request.urlopen(post, timeout=30).close()
        except OSError as error:
            tf.logging.warning("RemoteMonitor could not post to %s: %s", self.root, error)
