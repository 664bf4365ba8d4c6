"""Callbacks that steer training: they stop it, save the model, or change the learning rate."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.callbacks.base import Callback, Logs
from stillflow.api.public import tf

if TYPE_CHECKING:
    from stillflow.api.keras.engine.model import Model


def _announce(verbose: int, epoch: int, text: str) -> None:
    if verbose > 0:
        print(f"\nEpoch {epoch + 1:05}: {text}")


class _Monitor(Callback):
    """Watches one value in the logs. In the mode "auto", only an accuracy is better when it is higher."""

    def __init__(self, monitor: str, mode: str, verbose: int) -> None:
        if mode not in ("auto", "min", "max"):
            tf.logging.warning(
                'The mode of %s is "min", "max" or "auto"; using "auto", not %r.', type(self).__name__, mode
            )
        self._rises = mode == "max" or (mode != "min" and ("acc" in monitor or monitor.startswith("fmeasure")))
        self.monitor, self.mode, self.verbose = monitor, mode, verbose
        self.monitor_op: Any = np.greater if self._rises else np.less
        self.best = self._worst = -np.inf if self._rises else np.inf

    def get_monitor_value(self, logs: Logs | None) -> Any:
        """The watched value, or None with a warning."""
        if (value := (logs or {}).get(self.monitor)) is None:
            tf.logging.warning(
                "%s watches %r, but the logs have only %s.", type(self).__name__, self.monitor, list(logs or ())
            )
        return value


class TerminateOnNaN(Callback):
    """Stops training at the first loss that is not finite."""

    def on_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        if not np.all(np.isfinite((logs or {}).get("loss", 0.0))):
            print(f"Batch {batch}: Invalid loss, terminating training")
            self.model.stop_training = True


class EarlyStopping(_Monitor):
    """Stops training after `patience` epochs in which the value has not improved by more than `min_delta`."""

    def __init__(
        self,
        monitor: str = "val_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
    ) -> None:
        super().__init__(monitor, mode, verbose)
        self.min_delta = abs(min_delta) if self._rises else -abs(min_delta)
        self.patience, self.baseline, self.restore_best_weights = patience, baseline, restore_best_weights
        self.wait = self.stopped_epoch = 0
        self.best_weights: list[np.ndarray] | None = None

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self.wait = self.stopped_epoch = 0
        self.best = self._worst if self.baseline is None else self.baseline

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if (value := self.get_monitor_value(logs)) is None:
            return
        if self.monitor_op(value - self.min_delta, self.best):
            self.best, self.wait = value, 0
            self.best_weights = self.model.get_weights() if self.restore_best_weights else None
            return
        self.wait += 1
        if self.wait >= self.patience:
            self.stopped_epoch, self.model.stop_training = epoch, True
            if self.best_weights is not None:
                if self.verbose > 0:
                    print("Going back to the weights of the best epoch.")
                self.model.set_weights(self.best_weights)

    def on_train_end(self, logs: Logs | None = None) -> None:
        if self.stopped_epoch and self.verbose > 0:
            print(f"Epoch {self.stopped_epoch + 1:05}: early stopping")


class ModelCheckpoint(_Monitor):
    """Saves the model every `period` epochs, or every `save_freq` samples.

    `filepath` is a format string, which may use `epoch` and the names in the logs.
    """

    def __init__(
        self,
        filepath: str | os.PathLike[str],
        monitor: str = "val_loss",
        verbose: int = 0,
        save_best_only: bool = False,
        save_weights_only: bool = False,
        mode: str = "auto",
        save_freq: str | int = "epoch",
        *,
        period: int = 1,
        load_weights_on_restart: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(monitor, mode, verbose)
        if save_freq != "epoch" and not isinstance(save_freq, int):
            raise ValueError(f'save_freq is "epoch" or a number of samples, not {save_freq!r}.')
        _warn_unused(self, kwargs)
        self.filepath, self.save_freq, self.period = os.fspath(filepath), save_freq, period
        self.save_best_only, self.save_weights_only = save_best_only, save_weights_only
        self.load_weights_on_restart = load_weights_on_restart
        self.epochs_since_last_save = self._samples_since_last_save = self._current_epoch = 0

    def set_model(self, model: Model) -> None:
        super().set_model(model)
        # A subclassed model has no config to save.
        self.save_weights_only |= not (model._is_graph_network or getattr(model, "_is_sequential", False))

    def _latest(self) -> str | None:
        folder, template = os.path.split(self.filepath)
        pattern = re.compile(".*".join(map(re.escape, re.split(r"\{[^}]*\}", template))))
        names = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
        found = {os.path.join(folder, name): name.removesuffix(".index") for name in names if ".data-" not in name}
        saved = [(os.path.getmtime(path), name) for path, name in found.items() if pattern.fullmatch(name)]
        return os.path.join(folder, max(saved)[1]) if saved else None

    def on_train_begin(self, logs: Logs | None = None) -> None:
        if self.load_weights_on_restart and (latest := self._latest()):
            self.model.load_weights(latest)

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._current_epoch = epoch

    def on_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        if isinstance(self.save_freq, int):
            self._samples_since_last_save += (logs or {}).get("size", 1)
            if self._samples_since_last_save >= self.save_freq:
                self._save_model(self._current_epoch, logs or {})

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        self.epochs_since_last_save += 1
        if self.save_freq == "epoch" and self.epochs_since_last_save >= self.period:
            self._save_model(epoch, logs or {})

    def _save_model(self, epoch: int, logs: Logs) -> None:
        self.epochs_since_last_save = self._samples_since_last_save = 0
        try:
            path = self.filepath.format(epoch=epoch + 1, **logs)
        except KeyError as error:
            raise KeyError(f"{self.filepath} names {error}, but the logs have only {list(logs)}.") from None
        reason = ""
        if self.save_best_only:
            if (value := self.get_monitor_value(logs)) is None:
                return
            if not self.monitor_op(value, self.best):
                _announce(self.verbose, epoch, f"{self.monitor} did not improve from {self.best:.5f}")
                return
            reason, self.best = f"{self.monitor} improved from {self.best:.5f} to {value:.5f}, ", value
        _announce(self.verbose, epoch, f"{reason}saving model to {path}")
        (self.model.save_weights if self.save_weights_only else self.model.save)(path, overwrite=True)


def _warn_unused(callback: Callback, arguments: dict[str, Any]) -> None:
    # TensorFlow takes any keyword here, so programs pass stray ones.
    if arguments:
        tf.logging.warning("%s has no arguments %s; they have no effect.", type(callback).__name__, sorted(arguments))


def _rate_variable(model: Any) -> Any:
    rate = getattr(model.optimizer, "lr", None)
    if not hasattr(rate, "assign"):
        raise ValueError("This callback sets optimizer.lr, so compile with a Keras optimizer whose rate is a number.")
    return rate


class LearningRateScheduler(Callback):
    """Sets the learning rate before each epoch, to `schedule(epoch, rate)` or `schedule(epoch)`."""

    def __init__(self, schedule: Callable[..., float], verbose: int = 0) -> None:
        self.schedule, self.verbose = schedule, verbose

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        variable = _rate_variable(self.model)
        arguments: tuple[float, ...] = epoch, float(K.get_value(variable))
        try:
            inspect.signature(self.schedule).bind(*arguments)
        except TypeError:
            arguments = (epoch,)
        rate = self.schedule(*arguments)
        if not isinstance(rate, float | np.floating):
            raise ValueError(f"The schedule must return a float, not {rate!r}.")
        K.set_value(variable, rate)
        _announce(self.verbose, epoch, f"LearningRateScheduler reducing learning rate to {rate}.")

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if logs is not None:
            logs["lr"] = K.get_value(_rate_variable(self.model))


class ReduceLROnPlateau(_Monitor):
    """Multiplies the learning rate by `factor` after `patience` epochs without improvement, then rests a `cooldown`."""

    def __init__(
        self,
        monitor: str = "val_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 0,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(monitor, mode, verbose)
        if factor >= 1:
            raise ValueError(f"factor must be below 1 to reduce the rate, but is {factor}.")
        self.min_delta = kwargs.pop("epsilon", min_delta)
        _warn_unused(self, kwargs)
        self.factor, self.patience, self.cooldown, self.min_lr = factor, patience, cooldown, min_lr
        self._reset()

    def _reset(self) -> None:
        self.best, self.wait, self.cooldown_counter = self._worst, 0, 0

    def in_cooldown(self) -> bool:
        """Whether the last reduction is too recent for epochs to count."""
        return self.cooldown_counter > 0

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self._reset()

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        logs, variable = {} if logs is None else logs, _rate_variable(self.model)
        logs["lr"] = rate = K.get_value(variable)
        if (value := self.get_monitor_value(logs)) is None:
            return
        if self.in_cooldown():
            self.cooldown_counter, self.wait = self.cooldown_counter - 1, 0
        if self.monitor_op(value, self.best + (self.min_delta if self._rises else -self.min_delta)):
            self.best, self.wait = value, 0
        elif not self.in_cooldown():
            self.wait += 1
            if self.wait >= self.patience and float(rate) > self.min_lr:
                lower = max(float(rate) * self.factor, self.min_lr)
                K.set_value(variable, lower)
                _announce(self.verbose, epoch, f"ReduceLROnPlateau reducing learning rate to {lower}.")
                self.cooldown_counter, self.wait = self.cooldown, 0
