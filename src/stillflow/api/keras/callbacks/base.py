"""`Callback`, and the list that passes each event on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stillflow.api.keras.engine.model import Model

Logs = dict[str, Any]


class Callback:
    """The base of callbacks. `self.model` and `self.params` are set before the first event."""

    model: Any = None
    params: dict[str, Any]
    validation_data: Any = None

    def __init__(self) -> None:
        """A subclass need not call this."""

    def set_params(self, params: dict[str, Any]) -> None:
        """Takes the settings of the run, such as "epochs", "steps" and "metrics"."""
        self.params = params

    def set_model(self, model: Model) -> None:
        """Takes the model. Setting its `stop_training` ends the run."""
        self.model = model

    def on_train_begin(self, logs: Logs | None = None) -> None:
        """Before `fit`."""

    def on_train_end(self, logs: Logs | None = None) -> None:
        """After `fit`."""

    def on_test_begin(self, logs: Logs | None = None) -> None:
        """Before `evaluate` or a validation."""

    def on_test_end(self, logs: Logs | None = None) -> None:
        """After `evaluate` or a validation."""

    def on_predict_begin(self, logs: Logs | None = None) -> None:
        """Before `predict`."""

    def on_predict_end(self, logs: Logs | None = None) -> None:
        """After `predict`."""

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        """Before each epoch of training."""

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        """After each epoch. What is added to `logs` reaches later callbacks and the history."""

    def on_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        """The older name of `on_train_batch_begin`."""

    def on_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        """The older name of `on_train_batch_end`."""

    def on_train_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        """Before each batch of training."""
        self.on_batch_begin(batch, logs)

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        """After each batch of training."""
        self.on_batch_end(batch, logs)

    def on_test_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        """Before each batch of evaluation."""

    def on_test_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        """After each batch of evaluation."""

    def on_predict_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        """Before each batch of prediction."""

    def on_predict_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        """After each batch of prediction."""


def _own(callback: Any, event: str) -> Any:
    """The callback's method, unless it is the one of `Callback`."""
    method = getattr(callback, event, None)
    return None if getattr(method, "__func__", method) is getattr(Callback, event) else method


class CallbackList:
    """Has the methods of `Callback`, and passes each call on to all its callbacks."""

    def __init__(self, callbacks: Iterable[Callback] | None = None, queue_length: int = 10) -> None:
        self.callbacks, self.queue_length = list(callbacks or ()), queue_length
        self.params: dict[str, Any] = {}
        self.model: Any = None

    def __iter__(self) -> Iterator[Callback]:
        return iter(self.callbacks)

    def append(self, callback: Callback) -> None:
        """Adds a callback at the end."""
        self.callbacks.append(callback)

    def set_params(self, params: dict[str, Any]) -> None:
        """Gives all callbacks the settings of the run."""
        self.params = params
        for callback in self.callbacks:
            callback.set_params(params)

    def set_model(self, model: Model) -> None:
        """Gives all callbacks the model."""
        self.model = model
        for callback in self.callbacks:
            callback.set_model(model)

    def hooks(self, event: str) -> list[Callable[..., Any]]:
        """The methods that do something at this event, so that a loop calls no empty ones."""
        newer = event.replace("on_batch", "on_train_batch")
        older = newer.replace("on_train_batch", "on_batch")
        return [hook for each in self.callbacks if (hook := _own(each, newer) or _own(each, older))]

    def __getattr__(self, event: str) -> Callable[..., None]:
        if not event.startswith("on_") or not hasattr(Callback, event):
            raise AttributeError(f"'CallbackList' object has no attribute {event!r}")

        def of_run(logs: Logs | None = None) -> None:
            for hook in self.hooks(event):
                hook(logs)

        def of_step(index: int, logs: Logs | None = None) -> None:
            shared = {} if logs is None else logs
            for hook in self.hooks(event):
                hook(index, shared)

        return of_step if "batch" in event or "epoch" in event else of_run


class LambdaCallback(Callback):
    """A callback made of functions, which take what the methods of the same names do."""

    def __init__(
        self,
        on_epoch_begin: Callable[..., object] | None = None,
        on_epoch_end: Callable[..., object] | None = None,
        on_batch_begin: Callable[..., object] | None = None,
        on_batch_end: Callable[..., object] | None = None,
        on_train_begin: Callable[..., object] | None = None,
        on_train_end: Callable[..., object] | None = None,
        **kwargs: Any,
    ) -> None:
        given = {name: value for name, value in locals().items() if name.startswith("on_") and value is not None}
        vars(self).update(kwargs, **given)
