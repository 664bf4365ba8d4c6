"""What `horovod.tensorflow.keras.callbacks` has."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.distributed import horovod, job
from stillflow.api.keras import backend as K
from stillflow.api.keras.callbacks.base import Callback, Logs
from stillflow.api.public import tf

__all__ = ["BroadcastGlobalVariablesCallback", "MetricAverageCallback"]
__all__ += ["LearningRateScheduleCallback", "LearningRateWarmupCallback"]


class BroadcastGlobalVariablesCallback(Callback):
    """Starts every worker from the root's weights and optimizer state."""

    def __init__(self, root_rank: int, device: str = "") -> None:
        self.root_rank, self.device, self.broadcast_done = root_rank, device, False

    def on_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        # Only now does the optimizer have its variables.
        if not self.broadcast_done:
            with tf.device(self.device):
                K.get_session().run(horovod.broadcast_global_variables(self.root_rank))
            self.broadcast_done = True


class MetricAverageCallback(Callback):
    """Replaces each epoch's logs by their means over the workers. List it before callbacks that read them."""

    def __init__(self, device: str = "") -> None:
        self.device = device

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if logs and (others := job.others()):
            for name in sorted(logs):
                logs[name] = others.allgather(f"logs/{name}", np.array([logs[name]], np.float64)).mean(0)


class LearningRateScheduleCallback(Callback):
    """From `start_epoch` up to `end_epoch`, sets the rate to `initial_lr` times `multiplier` or `multiplier(epoch)`.

    Without `staircase`, that happens at every batch, with a fractional epoch. `momentum_correction` scales the
    momentum of that batch as the rate was scaled.
    """

    def __init__(
        self,
        initial_lr: float | None = None,
        multiplier: float | Callable[[float], float] = 1.0,
        start_epoch: int = 0,
        end_epoch: int | None = None,
        staircase: bool = True,
        momentum_correction: bool = True,
        steps_per_epoch: int | None = None,
    ) -> None:
        self.initial_lr: Any = initial_lr
        self.steps_per_epoch: Any = steps_per_epoch
        self.multiplier, self.staircase = multiplier, staircase or not callable(multiplier)
        self.start_epoch, self.end_epoch, self.momentum_correction = start_epoch, end_epoch, momentum_correction
        self.current_epoch, self._momentum = 0, None

    def on_train_begin(self, logs: Logs | None = None) -> None:
        if self.initial_lr is None:
            self.initial_lr = K.get_value(self.model.optimizer.lr)
        if not self.staircase and not self.steps_per_epoch:
            steps, samples, batch_size = (self.params.get(key) for key in ("steps", "samples", "batch_size"))
            if not steps and not (samples and batch_size):
                raise ValueError(f"The length of an epoch is not known, so give {type(self).__name__} steps_per_epoch.")
            self.steps_per_epoch = steps or max(samples // batch_size, 1)  # type: ignore[operator]

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self.current_epoch = epoch

    def on_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        end = math.inf if self.end_epoch is None else self.end_epoch
        if not self.start_epoch <= self.current_epoch < end or (self.staircase and batch):
            return
        optimizer, epoch = self.model.optimizer, self.current_epoch + (batch and batch / self.steps_per_epoch)
        before = K.get_value(optimizer.lr)
        rate = self.initial_lr * (self.multiplier(epoch) if callable(self.multiplier) else self.multiplier)
        K.set_value(optimizer.lr, rate)
        if self.momentum_correction and hasattr(optimizer, "momentum") and before:
            self._momentum = K.get_value(optimizer.momentum)
            K.set_value(optimizer.momentum, self._momentum * rate / before)

    def on_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        if self._momentum is not None:
            K.set_value(self.model.optimizer.momentum, self._momentum)
            self._momentum = None

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if logs is not None:
            logs["lr"] = K.get_value(self.model.optimizer.lr)


class LearningRateWarmupCallback(LearningRateScheduleCallback):
    """Raises the rate evenly from `initial_lr / size()` to `initial_lr` over the first epochs."""

    def __init__(
        self,
        initial_lr: float | None = None,
        warmup_epochs: int = 5,
        momentum_correction: bool = True,
        steps_per_epoch: int | None = None,
        verbose: int = 0,
    ) -> None:
        def share(epoch: float) -> float:
            done = (epoch + 1 / self.steps_per_epoch) / warmup_epochs
            return (1 + done * (job.size() - 1)) / job.size()

        super().__init__(initial_lr, share, 0, warmup_epochs, False, momentum_correction, steps_per_epoch)
        self.verbose = verbose

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        super().on_epoch_end(epoch, logs)
        if self.verbose > 0 and epoch + 1 == self.end_epoch and job.rank() == 0:
            print(f"\nEpoch {epoch + 1}: the learning rate has warmed up to {K.get_value(self.model.optimizer.lr):g}.")
