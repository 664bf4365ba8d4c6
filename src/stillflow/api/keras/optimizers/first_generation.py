"""`tensorflow.python.keras.optimizers`: Keras's older optimizers, which make new state for each step they build."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

from stillflow.api.keras import backend as K
from stillflow.api.keras.optimizers.shared import CLIPPING, KerasOptimizer
from stillflow.api.public import tf
from stillflow.api.tracking.trackable import Trackable
from stillflow.api.variables.variable import Variable
from stillflow.core.tensor import Tensor

# From a gradient and the slots to how far the variable falls, and the slots' new values.
Step = Callable[..., tuple[Any, ...]]
_NO_CONFIG = "Keras cannot describe a tf.train optimizer; use one of tf.keras.optimizers."


class Optimizer(KerasOptimizer):
    """The older base of optimizers. A subclass writes `get_updates`."""

    def __init__(self, **kwargs: Any) -> None:
        self._take_options(kwargs, CLIPPING)
        self.updates: list[Any] = []
        self.weights: list[Variable] = []

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """The optimizer that `get_config` described."""
        return cls(**config)


class TFOptimizer(Optimizer, Trackable):
    """A `tf.train` optimizer as `compile` needs it."""

    def __init__(self, optimizer: Any, iterations: Variable | None = None) -> None:
        self.optimizer = optimizer
        if iterations is None:
            with K.name_scope(type(self).__name__):
                iterations = K.variable(0, "int64", "iterations")
        self.iterations = iterations
        self._track_trackable(optimizer, "optimizer")
        self._track_trackable(iterations, "global_step")

    def get_grads(self, loss: Tensor, params: Sequence[Variable]) -> list[tuple[Any, Variable]]:
        """Pairs of a gradient and its variable."""
        return self.optimizer.compute_gradients(loss, params)

    def apply_gradients(self, grads: Sequence[tuple[Any, Variable]]) -> Any:
        """The op that applies such pairs and counts the step."""
        step = self.optimizer.apply_gradients(grads, global_step=self.iterations)
        K.track_tf_optimizer(self)
        return step

    def get_updates(self, loss: Tensor, params: Sequence[Variable]) -> list[Any]:
        step = self.apply_gradients(self.get_grads(loss, params)) if params else tf.assign_add(self.iterations, 1)
        self.updates = [step]
        return self.updates

    @property
    def weights(self) -> Any:  # type: ignore[override]
        """Refused, as `get_config` is."""
        raise NotImplementedError(_NO_CONFIG)

    def get_config(self) -> dict[str, Any]:
        raise NotImplementedError(_NO_CONFIG)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        raise NotImplementedError(_NO_CONFIG)


class _Rule(Optimizer):
    _slot_count: ClassVar[int]
    # The variables that come before the slots among the weights.
    _saved: ClassVar[tuple[str, ...]] = ()
    _settings: ClassVar[tuple[str, ...]]
    iterations: Variable
    lr: Variable
    decay: Variable

    def __init__(self, options: dict[str, Any], epsilon: float | None, **variables: float) -> None:
        super().__init__(**options)
        self.epsilon, self.initial_decay = K.epsilon() if epsilon is None else epsilon, variables.get("decay", 0)
        with K.name_scope(type(self).__name__):
            for name, value in variables.items():
                setattr(self, name, K.variable(value, "int64" if name == "iterations" else None, name))

    def _rule(self, rate: Any, step: Tensor) -> Step:
        """The update of one variable. `step` counts from 1."""
        raise NotImplementedError

    def _new_slot(self, kind: int, var: Variable) -> Variable:
        return K.zeros(K.int_shape(var), K.dtype(var))

    def get_updates(self, loss: Tensor, params: Sequence[Variable]) -> list[Any]:
        grads = self.get_gradients(loss, params)
        before = self.iterations.read_value()
        done = tf.cast(before, self.lr.dtype)
        self.updates = [tf.assign(self.iterations, before + 1)]
        rule = self._rule(self.lr / (1.0 + self.decay * done) if self.initial_decay > 0 else self.lr, done + 1)
        slots = [[self._new_slot(kind, var) for var in params] for kind in range(self._slot_count)]
        self.weights = [getattr(self, name) for name in self._saved] + [slot for kind in slots for slot in kind]
        for var, grad, *own in zip(params, grads, *slots):
            fall, *changed = rule(tf.convert_to_tensor(grad), *own)
            self.updates += [tf.assign(slot, value) for slot, value in zip(own, changed)]
            self.updates.append(tf.assign(var, var - fall if var.constraint is None else var.constraint(var - fall)))
        return self.updates

    def get_config(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self._settings}
        numbers = {name: float(K.get_value(each)) for name, each in values.items() if isinstance(each, Variable)}
        return super().get_config() | values | numbers


def _blend(old: Any, new: Any, decay: Any) -> Tensor:
    return decay * old + (1.0 - decay) * new


class SGD(_Rule):
    """Gradient descent, with plain or Nesterov momentum."""

    _slot_count, _saved, _settings = 1, ("iterations",), ("lr", "momentum", "decay", "nesterov")
    momentum: Variable

    def __init__(
        self, lr: float = 0.01, momentum: float = 0.0, decay: float = 0.0, nesterov: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(kwargs, None, iterations=0, lr=lr, momentum=momentum, decay=decay)
        self.nesterov = nesterov

    def _rule(self, rate: Any, step: Tensor) -> Step:
        def update(grad: Tensor, velocity: Any) -> tuple[Any, ...]:
            velocity = self.momentum * velocity - rate * grad
            return rate * grad - self.momentum * velocity if self.nesterov else -velocity, velocity

        return update


class RMSprop(_Rule):
    """Divides each gradient by the root of its running mean square."""

    _slot_count, _settings = 1, ("lr", "rho", "decay", "epsilon")
    rho: Variable

    def __init__(
        self, lr: float = 0.001, rho: float = 0.9, epsilon: float | None = None, decay: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(kwargs, epsilon, lr=lr, rho=rho, decay=decay, iterations=0)

    def _rule(self, rate: Any, step: Tensor) -> Step:
        def update(grad: Tensor, squares: Any) -> tuple[Any, ...]:
            squares = _blend(squares, tf.square(grad), self.rho)
            return rate * grad / (tf.sqrt(squares) + self.epsilon), squares

        return update


class Adagrad(_Rule):
    """Divides each gradient by the root of the sum of all its squares so far."""

    _slot_count, _settings = 1, ("lr", "decay", "epsilon")

    def __init__(self, lr: float = 0.01, epsilon: float | None = None, decay: float = 0.0, **kwargs: Any) -> None:
        super().__init__(kwargs, epsilon, lr=lr, decay=decay, iterations=0)

    def _rule(self, rate: Any, step: Tensor) -> Step:
        def update(grad: Tensor, squares: Any) -> tuple[Any, ...]:
            squares = squares + tf.square(grad)
            return rate * grad / (tf.sqrt(squares) + self.epsilon), squares

        return update


class Adadelta(_Rule):
    """Scales each gradient by the ratio of recent steps to recent gradients."""

    _slot_count, _settings = 2, ("lr", "rho", "decay", "epsilon")

    def __init__(
        self, lr: float = 1.0, rho: float = 0.95, epsilon: float | None = None, decay: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(kwargs, epsilon, lr=lr, decay=decay, iterations=0)
        self.rho = rho

    def _rule(self, rate: Any, step: Tensor) -> Step:
        def update(grad: Tensor, squares: Any, moves: Any) -> tuple[Any, ...]:
            squares = _blend(squares, tf.square(grad), self.rho)
            move = grad * tf.sqrt(moves + self.epsilon) / tf.sqrt(squares + self.epsilon)
            return rate * move, squares, _blend(moves, tf.square(move), self.rho)

        return update


class _Moments(_Rule):
    _slot_count = 2
    _saved: ClassVar[tuple[str, ...]] = ("iterations",)
    _settings: ClassVar[tuple[str, ...]] = ("lr", "beta_1", "beta_2", "decay", "epsilon")
    beta_1: Variable
    beta_2: Variable


class Adam(_Moments):
    """Steps along the mean gradient over its root mean square. With `amsgrad`, that root never shrinks."""

    _slot_count, _settings = 3, (*_Moments._settings, "amsgrad")

    def __init__(
        self,
        lr: float = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float | None = None,
        decay: float = 0.0,
        amsgrad: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(kwargs, epsilon, iterations=0, lr=lr, beta_1=beta_1, beta_2=beta_2, decay=decay)
        self.amsgrad = amsgrad

    def _new_slot(self, kind: int, var: Variable) -> Variable:
        # Saved files hold a third slot of one element even where it is not used.
        return K.zeros(1) if kind == 2 and not self.amsgrad else super()._new_slot(kind, var)

    def _rule(self, rate: Any, step: Tensor) -> Step:
        unbiased = rate * (tf.sqrt(1.0 - tf.pow(self.beta_2, step)) / (1.0 - tf.pow(self.beta_1, step)))

        def update(grad: Tensor, mean: Any, squares: Any, peak: Any) -> tuple[Any, ...]:
            slots = [_blend(mean, grad, self.beta_1), _blend(squares, tf.square(grad), self.beta_2)]
            if self.amsgrad:
                slots.append(tf.maximum(peak, slots[1]))
            return unbiased * slots[0] / (tf.sqrt(slots[-1]) + self.epsilon), *slots

        return update


class Adamax(_Moments):
    """Adam with a fading maximum of the gradient's size in place of its root mean square."""

    def __init__(
        self,
        lr: float = 0.002,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float | None = None,
        decay: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(kwargs, epsilon, iterations=0, lr=lr, beta_1=beta_1, beta_2=beta_2, decay=decay)

    def _rule(self, rate: Any, step: Tensor) -> Step:
        unbiased = rate / (1.0 - tf.pow(self.beta_1, step))

        def update(grad: Tensor, mean: Any, peak: Any) -> tuple[Any, ...]:
            mean, peak = _blend(mean, grad, self.beta_1), tf.maximum(self.beta_2 * peak, tf.abs(grad))
            return unbiased * mean / (peak + self.epsilon), mean, peak

        return update


class Nadam(_Moments):
    """Adam with Nesterov momentum, which warms up at the pace `schedule_decay`."""

    _saved, _settings = ("iterations", "m_schedule"), ("lr", "beta_1", "beta_2", "epsilon", "schedule_decay")
    m_schedule: Variable

    def __init__(
        self,
        lr: float = 0.002,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float | None = None,
        schedule_decay: float = 0.004,
        **kwargs: Any,
    ) -> None:
        super().__init__(kwargs, epsilon, iterations=0, m_schedule=1.0, lr=lr, beta_1=beta_1, beta_2=beta_2)
        self.schedule_decay = schedule_decay

    def _rule(self, rate: Any, step: Tensor) -> Step:
        now, ahead = (self.beta_1 * (1.0 - 0.5 * 0.96 ** (each * self.schedule_decay)) for each in (step, step + 1))
        product, bias = self.m_schedule * now, 1.0 - tf.pow(self.beta_2, step)
        self.updates.append(tf.assign(self.m_schedule, product))

        def update(grad: Tensor, mean: Any, squares: Any) -> tuple[Any, ...]:
            mean, squares = _blend(mean, grad, self.beta_1), _blend(squares, tf.square(grad), self.beta_2)
            direction = (1.0 - now) / (1.0 - product) * grad + ahead / (1.0 - product * ahead) * mean
            return rate * direction / (tf.sqrt(squares / bias) + self.epsilon), mean, squares

        return update
