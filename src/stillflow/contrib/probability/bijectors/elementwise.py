"""Bijectors that act on each number alone."""

from __future__ import annotations

from typing import Any

from stillflow.api.public import tf
from stillflow.contrib.probability.bijectors.base import Bijector, VolumePreserving
from stillflow.contrib.probability.functions import softplus_inverse
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor


class _Elementwise(Bijector):
    def _set_up(self, validate_args: bool, name: str, positive: tuple[str, ...] = (), **given: Any) -> None:
        """Makes each given parameter an attribute. Python's numbers take the type of the tensors among them."""
        Bijector.__init__(self, validate_args=validate_args, forward_min_event_ndims=0, name=name)
        dtype = next((each.dtype.base_dtype for each in given.values() if tf.is_tensor(each)), None)
        with self._name_scope("init", list(given.values())):
            for key, value in given.items():
                tensor = None if value is None else tf.convert_to_tensor(value, dtype, key)
                if tensor is not None and key in positive:
                    tensor = self._required(tensor, lambda x: x > 0, f"{key} must be positive")
                setattr(self, key, tensor)

    def _positive(self, y: Tensor) -> Tensor:
        return self._required(y, lambda y: y > 0, "the argument must be positive")

    def _share(self, y: Tensor) -> Tensor:
        return self._required(y, lambda y: (y >= 0) & (y <= 1), "the argument must be from 0 to 1")


class Identity(VolumePreserving):
    """Leaves its argument as it is."""

    def __init__(self, validate_args: bool = False, name: str = "identity") -> None:
        super().__init__(None, True, validate_args, forward_min_event_ndims=0, name=name)

    def _forward(self, x: Tensor) -> Tensor:
        return x

    def _inverse(self, y: Tensor) -> Tensor:
        return y


class PowerTransform(_Elementwise):
    """`(1 + power * x) ** (1 / power)`, which for a power of 0 is `exp(x)`."""

    def __init__(self, power: float = 0.0, validate_args: bool = False, name: str = "power_transform") -> None:
        self._set_up(validate_args, name)
        known = tf.get_static_value(power)
        if known is None or known < 0:
            raise ValueError(f"power must be a constant of at least 0, not {power!r}.")
        self.power = float(known)

    def _log_forward(self, x: Tensor) -> Tensor:
        if not self.power:
            return x
        x = self._required(x, lambda x: x * self.power >= -1, "the argument must be at least -1 / power")
        return tf.log1p(x * self.power) / self.power

    def _forward(self, x: Tensor) -> Tensor:
        return tf.exp(self._log_forward(x))

    def _inverse(self, y: Tensor) -> Tensor:
        logs = tf.log(self._positive(y))
        return tf.expm1(logs * self.power) / self.power if self.power else logs

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return (1 - self.power) * self._log_forward(x)

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return (self.power - 1) * tf.log(self._positive(y))


class Exp(PowerTransform):
    """`exp(x)`."""

    def __init__(self, validate_args: bool = False, name: str = "exp") -> None:
        super().__init__(0.0, validate_args, name)


class Sigmoid(_Elementwise):
    """`1 / (1 + exp(-x))`."""

    def __init__(self, validate_args: bool = False, name: str = "sigmoid") -> None:
        self._set_up(validate_args, name)

    def _forward(self, x: Tensor) -> Tensor:
        return tf.sigmoid(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return tf.log(y) - tf.log1p(-y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return -tf.nn.softplus(x) - tf.nn.softplus(-x)


class Softplus(_Elementwise):
    """`c * log(1 + exp(x / c))`, where c is `hinge_softness`, or 1."""

    hinge_softness: Tensor | None

    def __init__(
        self, hinge_softness: TensorLike | None = None, validate_args: bool = False, name: str = "softplus"
    ) -> None:
        self._set_up(validate_args, name, hinge_softness=hinge_softness)
        if self.hinge_softness is not None:
            self.hinge_softness = self._required(
                self.hinge_softness, lambda c: tf.not_equal(c, 0), "hinge_softness must not be 0"
            )

    def _softness(self, like: Tensor) -> Tensor:
        return tf.cast(1 if self.hinge_softness is None else self.hinge_softness, like.dtype)

    def _forward(self, x: Tensor) -> Tensor:
        return self._softness(x) * tf.nn.softplus(x / self._softness(x))

    def _inverse(self, y: Tensor) -> Tensor:
        return self._softness(y) * softplus_inverse(y / self._softness(y))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return -tf.nn.softplus(-x / self._softness(x))


class Softsign(_Elementwise):
    """`x / (1 + abs(x))`."""

    def __init__(self, validate_args: bool = False, name: str = "softsign") -> None:
        self._set_up(validate_args, name)

    def _forward(self, x: Tensor) -> Tensor:
        return x / (1 + abs(x))

    def _inverse(self, y: Tensor) -> Tensor:
        return y / (1 - self._required(abs(y), lambda size: size < 1, "the argument must be between -1 and 1"))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return -2 * tf.log1p(abs(x))


class Square(_Elementwise):
    """`x ** 2`, for numbers that are not negative."""

    def __init__(self, validate_args: bool = False, name: str = "square") -> None:
        self._set_up(validate_args, name)

    def _unsigned(self, x: Tensor) -> Tensor:
        return self._required(x, lambda x: x >= 0, "the argument must not be negative")

    def _forward(self, x: Tensor) -> Tensor:
        return tf.square(self._unsigned(x))

    def _inverse(self, y: Tensor) -> Tensor:
        return tf.sqrt(self._unsigned(y))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return tf.log(2 * self._unsigned(x))


class AbsoluteValue(_Elementwise):
    """`abs(x)`. Its inverse is the pair `(-y, y)`."""

    _is_injective = False

    def __init__(self, validate_args: bool = False, name: str = "absolute_value") -> None:
        self._set_up(validate_args, name)
        self._is_constant_jacobian = True

    def _forward(self, x: Tensor) -> Tensor:
        return abs(x)

    def _inverse(self, y: Tensor) -> tuple[Tensor, Tensor]:
        y = self._required(y, lambda y: y >= 0, "the argument must not be negative")
        return -y, y

    def _inverse_log_det_jacobian(self, y: Tensor) -> tuple[Tensor, Tensor]:
        zero = tf.zeros([], y.dtype.base_dtype)
        return zero, zero


class AffineScalar(_Elementwise):
    """`scale * x + shift`. Either may be left out."""

    shift: Tensor | None
    scale: Tensor | None

    def __init__(
        self,
        shift: TensorLike | None = None,
        scale: TensorLike | None = None,
        validate_args: bool = False,
        name: str = "affine_scalar",
    ) -> None:
        self._set_up(validate_args, name, shift=shift, scale=scale)
        self._is_constant_jacobian = True
        if self.scale is not None:
            self.scale = self._required(self.scale, lambda scale: tf.not_equal(scale, 0), "scale must not be 0")

    def _forward(self, x: Tensor) -> Tensor:
        scaled = x if self.scale is None else x * self.scale
        return scaled if self.shift is None else scaled + self.shift

    def _inverse(self, y: Tensor) -> Tensor:
        centred = y if self.shift is None else y - self.shift
        return centred if self.scale is None else centred / self.scale

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return tf.zeros([], x.dtype.base_dtype) if self.scale is None else tf.log(abs(self.scale))


class SinhArcsinh(_Elementwise):
    """`sinh((asinh(x) + skewness) * tailweight)`. By default they are 0 and 1."""

    skewness: Tensor
    tailweight: Tensor

    def __init__(
        self,
        skewness: TensorLike | None = None,
        tailweight: TensorLike | None = None,
        validate_args: bool = False,
        name: str = "SinhArcsinh",
    ) -> None:
        skewness, tailweight = 0.0 if skewness is None else skewness, 1.0 if tailweight is None else tailweight
        self._set_up(validate_args, name, ("tailweight",), skewness=skewness, tailweight=tailweight)

    def _angle(self, x: Tensor) -> Tensor:
        return (tf.asinh(x) + self.skewness) * self.tailweight

    def _forward(self, x: Tensor) -> Tensor:
        return tf.sinh(self._angle(x))

    def _inverse(self, y: Tensor) -> Tensor:
        return tf.sinh(tf.asinh(y) / self.tailweight - self.skewness)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        # cosh(asinh(x)) is sqrt(1 + x * x), without its overflow.
        return tf.log(tf.cosh(self._angle(x)) / tf.cosh(tf.asinh(x)) * self.tailweight)


class Gumbel(_Elementwise):
    """The Gumbel distribution function, `exp(-exp((loc - x) / scale))`."""

    loc: Tensor
    scale: Tensor

    def __init__(
        self, loc: TensorLike = 0.0, scale: TensorLike = 1.0, validate_args: bool = False, name: str = "gumbel"
    ) -> None:
        self._set_up(validate_args, name, ("scale",), loc=loc, scale=scale)

    def _forward(self, x: Tensor) -> Tensor:
        return tf.exp(-tf.exp((self.loc - x) / self.scale))

    def _inverse(self, y: Tensor) -> Tensor:
        return self.loc - self.scale * tf.log(-tf.log(self._share(y)))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        below = (self.loc - x) / self.scale
        return below - tf.exp(below) - tf.log(self.scale)


class Kumaraswamy(_Elementwise):
    """The Kumaraswamy quantiles, `(1 - (1 - x) ** (1 / concentration0)) ** (1 / concentration1)`."""

    concentration1: Tensor
    concentration0: Tensor

    def __init__(
        self,
        concentration1: TensorLike | None = None,
        concentration0: TensorLike | None = None,
        validate_args: bool = False,
        name: str = "kumaraswamy",
    ) -> None:
        if concentration1 is None or concentration0 is None:
            raise ValueError("Give both concentration1 and concentration0.")
        given = {"concentration1": concentration1, "concentration0": concentration0}
        self._set_up(validate_args, name, tuple(given), **given)

    def _forward(self, x: Tensor) -> Tensor:
        return (-tf.expm1(tf.log1p(-self._share(x)) / self.concentration0)) ** (1 / self.concentration1)

    def _inverse(self, y: Tensor) -> Tensor:
        return -tf.expm1(self.concentration0 * tf.log1p(-(self._share(y) ** self.concentration1)))

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        a, b, y = self.concentration1, self.concentration0, self._share(y)
        return tf.log(a * b) + (a - 1) * tf.log(y) + (b - 1) * tf.log1p(-(y**a))
