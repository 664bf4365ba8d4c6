"""What all bijectors share, and the ones that are made of other bijectors or of plain functions."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import attrgetter
from typing import Any

import numpy as np

from stillflow.api.public import tf
from stillflow.core.dtypes import DType
from stillflow.core.kinds import ShapeLike, TensorLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops.known_values import known_value

_OPPOSITE = {"forward": "inverse", "inverse": "forward"}


def _summed_over_event(log_det: Tensor, point: Tensor, least: int, event_ndims: int) -> Tensor:
    """`log_det` is of the last `least` axes of the point, and may be too small to have its other axes."""
    if event_ndims == least:
        return log_det
    axes = slice(-event_ndims, -least or None)
    static = point.shape[axes] if point.shape.rank is not None else point.shape
    ones = tf.ones(static if static.is_fully_defined() else tf.shape(point)[axes], log_det.dtype)
    return tf.reduce_sum(log_det * ones, list(range(least - event_ndims, 0)))


class Bijector:
    """An invertible function of tensors, with the log of its Jacobian's determinant.

    A subclass defines `_forward`, `_inverse`, and either of `_forward_log_det_jacobian` and
    `_inverse_log_det_jacobian`, for the smallest event that it acts on. Further keywords of a call go on to these.
    The inverse of a result of `forward` is the very tensor that went in, and the other way round.
    """

    _is_injective = True

    def __init__(
        self,
        graph_parents: list[Tensor] | None = None,
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        dtype: DType | None = None,
        forward_min_event_ndims: int | None = None,
        inverse_min_event_ndims: int | None = None,
        name: str | None = None,
    ) -> None:
        given = [each for each in (forward_min_event_ndims, inverse_min_event_ndims) if each is not None]
        if not given or min(given) < 0:
            raise ValueError("Give forward_min_event_ndims: 0 for a function of numbers, 1 for one of vectors.")
        self._forward_min_event_ndims, self._inverse_min_event_ndims = given[0], given[-1]
        self._graph_parents, self._dtype = graph_parents or [], dtype
        self._is_constant_jacobian, self._validate_args = is_constant_jacobian, validate_args
        self._name = name or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(self).__name__.lstrip("_")).lower()
        self._images: dict[tuple[Any, ...], tuple[Tensor, dict[str, Any]]] = {}

    name = property(attrgetter("_name"), doc="The name scope of its ops.")
    dtype = property(attrgetter("_dtype"), doc="The one type that it takes, or None for any.")
    graph_parents = property(attrgetter("_graph_parents"), doc="The tensors that it was made from.")
    validate_args = property(attrgetter("_validate_args"), doc="Whether a run checks parameters and arguments.")
    is_constant_jacobian = property(attrgetter("_is_constant_jacobian"), doc="Whether every point has one Jacobian.")
    forward_min_event_ndims = property(attrgetter("_forward_min_event_ndims"), doc="The axes that `forward` mixes.")
    inverse_min_event_ndims = property(attrgetter("_inverse_min_event_ndims"), doc="The axes that `inverse` mixes.")

    @property
    def _added_rank(self) -> int:
        return self._inverse_min_event_ndims - self._forward_min_event_ndims

    @contextmanager
    def _name_scope(self, name: str | None = None, values: Sequence[Any] | None = None) -> Iterator[str]:
        with tf.name_scope(self.name), tf.name_scope(name, values=values) as scope:
            yield scope

    def _required(self, x: Tensor, holds: Callable[[Tensor], Tensor], message: str) -> Tensor:
        if not self.validate_args:
            return x
        with tf.control_dependencies([tf.Assert(tf.reduce_all(holds(x)), [f"{self.name}: {message}"])]):
            return tf.identity(x)

    def _forward(self, x: Tensor) -> Any:
        raise NotImplementedError(f"forward is not implemented for {self.name}.")

    def _inverse(self, y: Tensor) -> Any:
        raise NotImplementedError(f"inverse is not implemented for {self.name}.")

    def _forward_log_det_jacobian(self, x: Tensor) -> Any:
        raise NotImplementedError(f"forward_log_det_jacobian is not implemented for {self.name}.")

    def _inverse_log_det_jacobian(self, y: Tensor) -> Any:
        raise NotImplementedError(f"inverse_log_det_jacobian is not implemented for {self.name}.")

    def _point(self, value: TensorLike) -> Tensor:
        point = tf.convert_to_tensor(value)
        if self.dtype is not None and point.dtype.base_dtype != self.dtype.base_dtype:
            raise TypeError(f"{self.name} takes {self.dtype.name}, not {point.dtype.name}; use tf.cast.")
        return point

    def _mapped(self, direction: str, value: TensorLike, name: str, conditions: dict[str, Any]) -> Any:
        with self._name_scope(name, [value]):
            point = self._point(value)
            if not self._is_injective:
                return getattr(self, "_" + direction)(point, **conditions)
            # An entry holds its conditions, so that no other object takes their ids.
            key = tuple((word, id(each)) for word, each in sorted(conditions.items()))
            if (direction, point, key) not in self._images:
                image = getattr(self, "_" + direction)(point, **conditions)
                self._images[direction, point, key] = image, conditions
                self._images[_OPPOSITE[direction], image, key] = point, conditions
            return self._images[direction, point, key][0]

    def _log_det(self, direction: str, value: TensorLike, event_ndims: Any, name: str, conditions: Any) -> Any:
        other, least = _OPPOSITE[direction], getattr(self, f"{direction}_min_event_ndims")
        rank: Any = known_value(event_ndims) if isinstance(event_ndims, Tensor) else event_ndims
        if np.ndim(rank) or np.asarray(rank).dtype.kind not in "iu" or rank < least:
            raise ValueError(f"For {self.name}, event_ndims must be a constant integer from {least} up, not {rank}.")
        with self._name_scope(name, [value]):
            point = self._point(value)
            try:
                found = getattr(self, f"_{direction}_log_det_jacobian")(point, **conditions)
            except NotImplementedError:
                if not self._is_injective:
                    raise
                image = self._mapped(direction, point, direction, conditions)
                found = -getattr(self, f"_{other}_log_det_jacobian")(image, **conditions)
            summed = [
                _summed_over_event(tf.convert_to_tensor(each, preferred_dtype=point.dtype), point, least, int(rank))
                for each in (found if isinstance(found, tuple) else [found])
            ]
            return tuple(summed) if isinstance(found, tuple) else summed[0]

    def forward(self, x: TensorLike, name: str = "forward", **conditions: Any) -> Tensor:
        """The function's value at `x`."""
        return self._mapped("forward", x, name, conditions)

    def inverse(self, y: TensorLike, name: str = "inverse", **conditions: Any) -> Any:
        """The point that the function takes to `y`, or a tuple of them if there are several."""
        return self._mapped("inverse", y, name, conditions)

    def forward_log_det_jacobian(
        self, x: TensorLike, event_ndims: int | Tensor, name: str = "forward_log_det_jacobian", **conditions: Any
    ) -> Tensor:
        """The log of the factor by which `forward` stretches volumes at `x`, over its last `event_ndims` axes."""
        return self._log_det("forward", x, event_ndims, name, conditions)

    def inverse_log_det_jacobian(
        self, y: TensorLike, event_ndims: int | Tensor, name: str = "inverse_log_det_jacobian", **conditions: Any
    ) -> Any:
        """The log of the factor by which `inverse` stretches volumes at `y`, over its last `event_ndims` axes."""
        return self._log_det("inverse", y, event_ndims, name, conditions)

    def _forward_event_shape(self, shape: Any) -> Any:
        return shape

    _inverse_event_shape = _forward_event_shape_tensor = _inverse_event_shape_tensor = _forward_event_shape

    def forward_event_shape(self, input_shape: ShapeLike) -> TensorShape:
        """The static shape that `forward` gives an event of this shape."""
        return TensorShape(self._forward_event_shape(TensorShape(input_shape)))

    def inverse_event_shape(self, output_shape: ShapeLike) -> TensorShape:
        """The static shape that `inverse` gives an event of this shape."""
        return TensorShape(self._inverse_event_shape(TensorShape(output_shape)))

    def forward_event_shape_tensor(self, input_shape: TensorLike, name: str = "forward_event_shape_tensor") -> Tensor:
        """`forward_event_shape` for an int32 vector."""
        with self._name_scope(name, [input_shape]):
            return self._forward_event_shape_tensor(tf.convert_to_tensor(input_shape, tf.int32))

    def inverse_event_shape_tensor(self, output_shape: TensorLike, name: str = "inverse_event_shape_tensor") -> Tensor:
        """`inverse_event_shape` for an int32 vector."""
        with self._name_scope(name, [output_shape]):
            return self._inverse_event_shape_tensor(tf.convert_to_tensor(output_shape, tf.int32))


class ConditionalBijector(Bijector):
    """A bijector whose methods take further keywords, such as the state that an action depends on."""


class Inline(Bijector):
    """A bijector that is made of the given functions of tensors."""

    def __init__(
        self,
        forward_fn: Callable[..., Tensor] | None = None,
        inverse_fn: Callable[..., Tensor] | None = None,
        inverse_log_det_jacobian_fn: Callable[..., Tensor] | None = None,
        forward_log_det_jacobian_fn: Callable[..., Tensor] | None = None,
        forward_event_shape_fn: Callable[..., ShapeLike] | None = None,
        forward_event_shape_tensor_fn: Callable[..., Tensor] | None = None,
        inverse_event_shape_fn: Callable[..., ShapeLike] | None = None,
        inverse_event_shape_tensor_fn: Callable[..., Tensor] | None = None,
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        forward_min_event_ndims: int | None = None,
        inverse_min_event_ndims: int | None = None,
        name: str = "inline",
    ) -> None:
        given = dict(locals())
        ranks = forward_min_event_ndims, inverse_min_event_ndims
        super().__init__(None, is_constant_jacobian, validate_args, None, *ranks, name)
        vars(self).update({f"_{key[:-3]}": each for key, each in given.items() if key.endswith("_fn") and each})


class Invert(Bijector):
    """Another bijector, with `forward` and `inverse` exchanged."""

    def __init__(self, bijector: Bijector, validate_args: bool = False, name: str | None = None) -> None:
        if not bijector._is_injective:
            raise NotImplementedError(f"{bijector.name} takes several points to one, so it cannot be inverted.")
        self.bijector, name = bijector, name or f"invert_{bijector.name}"
        ranks = bijector.inverse_min_event_ndims, bijector.forward_min_event_ndims
        flags = bijector.is_constant_jacobian, validate_args
        super().__init__(bijector.graph_parents, *flags, bijector.dtype, *ranks, name)
        for direction, other in _OPPOSITE.items():
            for suffix in ("", "_event_shape", "_event_shape_tensor"):
                setattr(self, f"_{direction}{suffix}", getattr(bijector, other + suffix))

    @property
    def _added_rank(self) -> int:
        return -self.bijector._added_rank

    def _forward_log_det_jacobian(self, x: Tensor, **conditions: Any) -> Tensor:
        return self.bijector.inverse_log_det_jacobian(x, self.forward_min_event_ndims, **conditions)

    def _inverse_log_det_jacobian(self, y: Tensor, **conditions: Any) -> Tensor:
        return self.bijector.forward_log_det_jacobian(y, self.inverse_min_event_ndims, **conditions)


class Chain(Bijector):
    """Bijectors composed as functions are: `forward` applies the last one first.

    A keyword with the name of one of them holds that one's conditions.
    """

    def __init__(
        self, bijectors: Sequence[Bijector] | None = None, validate_args: bool = False, name: str | None = None
    ) -> None:
        self.bijectors = parts = list(bijectors or ())
        if not all(each._is_injective for each in parts):
            raise NotImplementedError("Each bijector of a chain must take different points to different points.")
        kinds = {each.dtype for each in parts} - {None}
        if len(kinds) > 1:
            raise ValueError(f"The bijectors of a chain must take one type, not {kinds}.")
        least = added = 0
        for each in reversed(parts):
            least = max(least, each.forward_min_event_ndims - added, -added - each._added_rank)
            added += each._added_rank
        name = name or ("_of_".join(["chain", *(each.name for each in parts)]) if parts else "identity")
        flags = all(each.is_constant_jacobian for each in parts), validate_args
        parents = [tensor for each in parts for tensor in each.graph_parents]
        super().__init__(parents, *flags, next(iter(kinds), None), least, least + added, name)

    def _in_turn(self, direction: str) -> list[Bijector]:
        return self.bijectors[::-1] if direction == "forward" else self.bijectors

    def _through(self, direction: str, suffix: str, start: Any, conditions: dict[str, Any]) -> Any:
        def step(value: Any, part: Bijector) -> Any:
            return getattr(part, direction + suffix)(value, **conditions.get(part.name, {}))

        return reduce(step, self._in_turn(direction), start)

    def _total_log_det(self, direction: str, point: Tensor, conditions: dict[str, Any]) -> Tensor:
        total, rank = tf.zeros([], point.dtype.base_dtype), getattr(self, f"{direction}_min_event_ndims")
        for part in self._in_turn(direction):
            own = conditions.get(part.name, {})
            total += getattr(part, f"{direction}_log_det_jacobian")(point, rank, **own)
            point = getattr(part, direction)(point, **own)
            rank += part._added_rank if direction == "forward" else -part._added_rank
        return total

    def _forward(self, x: Tensor, **conditions: Any) -> Tensor:
        return self._through("forward", "", x, conditions)

    def _inverse(self, y: Tensor, **conditions: Any) -> Tensor:
        return self._through("inverse", "", y, conditions)

    def _forward_log_det_jacobian(self, x: Tensor, **conditions: Any) -> Tensor:
        return self._total_log_det("forward", x, conditions)

    def _inverse_log_det_jacobian(self, y: Tensor, **conditions: Any) -> Tensor:
        return self._total_log_det("inverse", y, conditions)

    def _forward_event_shape(self, shape: TensorShape) -> TensorShape:
        return self._through("forward", "_event_shape", shape, {})

    def _inverse_event_shape(self, shape: TensorShape) -> TensorShape:
        return self._through("inverse", "_event_shape", shape, {})

    def _forward_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return self._through("forward", "_event_shape_tensor", shape, {})

    def _inverse_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return self._through("inverse", "_event_shape_tensor", shape, {})


class VolumePreserving(Bijector):
    """A bijector that only moves values about."""

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return tf.zeros([], x.dtype.base_dtype)

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return self._forward_log_det_jacobian(y)
