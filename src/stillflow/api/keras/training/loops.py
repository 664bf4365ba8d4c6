"""Running a model over a source of batches, with callbacks and the progress bar."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from typing import Any

import numpy as np

from stillflow.api.keras.callbacks.base import Callback, CallbackList
from stillflow.api.keras.callbacks.logs import History, ProgbarLogger
from stillflow.api.keras.training.compiling import PREDICT, TEST, TRAIN
from stillflow.api.keras.training.sources import Arrays, Source
from stillflow.api.public import tf
from stillflow.core import errors
from stillflow.core.composites import SparseTensorValue


def single_or_list(values: list[Any]) -> Any:
    """The form in which Keras returns results."""
    return values[0] if len(values) == 1 else values


def _joined(pieces: list[Any]) -> Any:
    if not isinstance(pieces[0], SparseTensorValue):
        return pieces[0] if len(pieces) == 1 else np.concatenate([np.atleast_1d(each) for each in pieces])
    shapes = np.array([each.dense_shape for each in pieces])
    is_first_axis, starts = np.arange(shapes.shape[1]) == 0, np.cumsum(shapes[:, 0]) - shapes[:, 0]
    indices = np.concatenate([each.indices + start * is_first_axis for each, start in zip(pieces, starts)])
    whole = np.where(is_first_axis, shapes.sum(0), shapes.max(0))
    return SparseTensorValue(indices, np.concatenate([each.values for each in pieces]), whole)


class Run:
    """One call of `fit`, `evaluate` or `predict`."""

    def __init__(
        self,
        model: Any,
        source: Source,
        mode: str,
        callbacks: Sequence[Callback] | CallbackList | None,
        verbose: int,
        epochs: int = 1,
        validates: bool = False,
    ) -> None:
        self.model, self.source, self.mode, self._validates = model, source, mode, validates
        if source.is_weighted is not None:
            model._function_for(mode, source.is_weighted)
        self._params: dict[str, Any] = {
            "batch_size": source.batch_size,
            "epochs": epochs,
            "steps": source.steps,
            "samples": source.samples or source.steps,
            "verbose": verbose,
            "do_validation": validates,
        }
        self._name_results()
        self._bar = CallbackList([ProgbarLogger("samples" if source.samples else "steps")] if verbose else [])
        self._bar.set_params(self._params)
        self._bar.on_train_begin()
        if isinstance(callbacks, CallbackList):
            self.callbacks = callbacks
            return
        if mode == TRAIN:
            model.history = History()
        listed = [callbacks] if isinstance(callbacks, Callback) else callbacks or ()
        self.callbacks = CallbackList([*listed, model.history] if mode == TRAIN else listed)
        self.callbacks.set_model(getattr(model, "callback_model", None) or model)
        self.callbacks.set_params(self._params)
        self.callbacks.model.stop_training = False

    def _name_results(self) -> None:
        self._names = [] if self.mode == PREDICT else self.model.metrics_names
        self._params["metrics"] = self._names + [f"val_{name}" for name in self._names if self._validates]

    def _steps(self) -> Iterator[tuple[list[Any], int]]:
        """Runs one epoch, and gives each batch's results and size."""
        model, mode, source, watched = self.model, self.mode, self.source, self.callbacks.model
        before = self.callbacks.hooks(f"on_{mode}_batch_begin")
        after = self.callbacks.hooks(f"on_{mode}_batch_end") + self._bar.hooks("on_train_batch_end")
        for index, (batch, size) in enumerate(source.epoch()):
            function, inputs = model._prepared(mode, batch)
            if not index:
                self._name_results()  # A model may only now have been built.
            logs: dict[str, Any] = {"batch": index, "size": size}
            for hook in before:
                hook(index, logs)
            try:
                results = function(inputs)
            except errors.OutOfRangeError:  # The model reads an iterator or a queue itself.
                source.has_run_out = True
                break
            logs.update({"outputs": results} if mode == PREDICT else zip(self._names, results))
            for hook in after:
                hook(index, logs)
            self.last_size = size
            yield results, size
            if watched.stop_training:
                break
        if source.has_run_out:
            tf.logging.warning("The data ended before all steps were done, so Keras stops here. Make it repeat.")
            watched.stop_training = watched.stop_training or mode == TRAIN

    def _measured(self, by_size: bool) -> list[Any]:
        """The mean loss of one epoch and the last value of each metric, or nothing if it had no batch."""
        total, count, results = 0.0, 0, list[Any]()
        for results, size in self._steps():
            weight = size if by_size else 1
            total += np.float64(results[0]) * weight
            count += weight
        return [total / count, *results[1:]] if results else []

    def _end_bar(self, epoch: int, logs: dict[str, Any]) -> None:
        self._params["steps"] = self.source.steps
        self._bar.on_epoch_end(epoch, logs)

    def evaluate(self, by_size: bool) -> list[Any]:
        """The loss and the metrics. Unless `by_size`, the loss weighs all batches alike."""
        self.callbacks.on_test_begin()
        self.model.reset_metrics()
        self._bar.on_epoch_begin(0)
        try:
            results = self._measured(by_size)
        finally:
            self.source.close()
        if not results:
            raise ValueError("There is no data to evaluate: the arrays, the generator or the dataset are empty.")
        self._end_bar(0, dict(zip(self._names, results)))
        self.callbacks.on_test_end()
        return results

    def predict(self) -> list[Any]:
        """Each output for all the data."""
        self.callbacks.on_predict_begin()
        if self.model._compilation and self.model._compilation.has_totals:
            self.model.reset_metrics()
        self._bar.on_epoch_begin(0)
        samples, start = self.source.samples, 0
        gathered: list[Any] = []
        try:
            for results, size in self._steps():
                if not start:
                    fills = samples is not None and size < samples
                    gathered = [
                        np.empty((samples, *each.shape[1:]), each.dtype) if fills and type(each) is np.ndarray else []
                        for each in results
                    ]
                for whole, piece in zip(gathered, results):
                    if samples and type(piece) is np.ndarray and len(piece) != size:
                        raise ValueError(
                            f"A batch of {size} gave an output of shape {piece.shape}; use predict_on_batch."
                        )
                    if type(whole) is list:
                        whole.append(piece)
                    else:
                        whole[start : start + size] = piece
                start += size
        finally:
            self.source.close()
        self._end_bar(0, {})
        self.callbacks.on_predict_end()
        return [_joined(each) if type(each) is list else each[:start] for each in gathered]

    def _validated(self, source: Source) -> list[Any]:
        is_cut_here = isinstance(source, Arrays) and self.source.unit is None
        if is_cut_here:
            # Beside a generator, TensorFlow cuts arrays to the size of the last batch that it trained on.
            source.batch_size = self.last_size
        return Run(self.model, source, TEST, self.callbacks, 0).evaluate(source.unit is not None and not is_cut_here)

    def fit(self, epochs: range, validation: Source | None, validation_freq: int | Container[int]) -> History:
        """Trains for these epochs."""
        callbacks, history = self.callbacks, self.model.history
        callbacks.on_train_begin()
        try:
            for epoch in epochs:
                if callbacks.model.stop_training:
                    break
                self.model.reset_metrics()
                callbacks.on_epoch_begin(epoch, {})
                self._bar.on_epoch_begin(epoch)
                results = self._measured(by_size=True)
                if not results:
                    if epoch == epochs.start:
                        raise ValueError("There is no data to train on: the arrays, generator or dataset are empty.")
                    break
                logs = dict(zip(self._names, results))
                every = validation_freq
                is_due = (epoch + 1) % every == 0 if isinstance(every, int) else epoch + 1 in every
                if validation is not None and is_due and not callbacks.model.stop_training:
                    logs.update((f"val_{name}", value) for name, value in zip(self._names, self._validated(validation)))
                callbacks.on_epoch_end(epoch, logs)
                self._end_bar(epoch, logs)
        finally:
            self.source.close()
        callbacks.on_train_end()
        return history
