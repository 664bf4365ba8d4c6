"""Layers that make one tensor of a list."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import zip_longest
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.layer import Layer
from stillflow.api.keras.engine.shapes import convert_shapes
from stillflow.api.public import tf
from stillflow.core.kinds import Nest
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor

Extents = list[int | None]


class _Merge(Layer):
    """Combines elementwise. An input of lower rank gains axes after its batch axis."""

    _takes_two = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def _check_list(self, given: Any) -> None:
        if not isinstance(given, list | tuple) or len(given) < 2 or (self._takes_two and len(given) > 2):
            wanted = "two inputs" if self._takes_two else "two inputs or more"
            raise ValueError(f"{type(self).__name__} must be called on a list of {wanted}, not on {given}.")

    def _shapes(self, input_shape: Any) -> list[TensorShape]:
        shapes = convert_shapes(input_shape, to_tuples=False)
        self._check_list(shapes)
        return list(shapes)

    def _mismatch(self, shapes: list[Extents]) -> ValueError:
        return ValueError(
            f"{type(self).__name__} cannot combine inputs of the shapes {[tuple(each) for each in shapes]}."
        )

    def _merged_shape(self, shapes: list[Extents]) -> Extents:
        batches = {shape[0] for shape in shapes if shape} - {None}
        columns = [set(column) - {1} for column in zip_longest(*(shape[:0:-1] for shape in shapes), fillvalue=1)]
        if any(len(column - {None}) > 1 for column in (batches, *columns)):
            raise self._mismatch(shapes)
        rest = [None if None in column else next(iter(column), 1) for column in reversed(columns)]
        return [next(iter(batches), None), *rest]

    def build(self, input_shape: Nest) -> None:
        """Checks that the shapes go together."""
        shapes = self._shapes(input_shape)
        if all(shape.rank is not None for shape in shapes):
            self._merged_shape([shape.as_list() for shape in shapes])
        self.built = True

    def compute_output_shape(self, input_shape: Nest) -> TensorShape:
        """The shape of the combination."""
        return TensorShape(self._merged_shape([shape.as_list() for shape in self._shapes(input_shape)]))

    def _merge_function(self, inputs: list[Tensor]) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define _merge_function.")

    def _of_equal_rank(self, inputs: list[Tensor]) -> list[Tensor]:
        rank = max(each.shape.rank or 0 for each in inputs)
        for index, tensor in enumerate(inputs):
            for _ in range(rank - (tensor.shape.rank or rank)):
                inputs[index] = tf.expand_dims(inputs[index], 1)
        return inputs

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        """Combines the list."""
        self._check_list(inputs)
        return self._merge_function(self._of_equal_rank(list(inputs)))

    def _merged_mask(self, inputs: Sequence[Tensor], masks: Sequence[Tensor | None]) -> Tensor | None:
        return K.all(K.concatenate([tf.expand_dims(mask, 0) for mask in masks if mask is not None], 0), 0)

    def compute_mask(self, inputs: Nest, mask: Nest = None) -> Tensor | None:
        """A step is kept only if every input keeps it."""
        if mask is None:
            return None
        if not (isinstance(inputs, list | tuple) and isinstance(mask, list | tuple) and len(inputs) == len(mask)):
            raise ValueError(f"The inputs and the masks of {self.name} must be lists of the same length.")
        return None if all(each is None for each in mask) else self._merged_mask(inputs, mask)


class Add(_Merge):
    """The sum of its inputs."""

    def _merge_function(self, inputs: list[Tensor]) -> Tensor:
        return reduce(operator.add, inputs)


class Subtract(_Merge):
    """The first input less the second."""

    _takes_two = True

    def _merge_function(self, inputs: list[Tensor]) -> Tensor:
        return inputs[0] - inputs[1]


class Multiply(_Merge):
    """The product of its inputs."""

    def _merge_function(self, inputs: list[Tensor]) -> Tensor:
        return reduce(operator.mul, inputs)


class Average(_Merge):
    """The mean of its inputs."""

    def _merge_function(self, inputs: list[Tensor]) -> Tensor:
        return reduce(operator.add, inputs) / len(inputs)


class Maximum(_Merge):
    """The largest of its inputs, element by element."""

    def _merge_function(self, inputs: list[Tensor]) -> Tensor:
        return reduce(tf.maximum, inputs)


class Minimum(_Merge):
    """The smallest of its inputs, element by element."""

    def _merge_function(self, inputs: list[Tensor]) -> Tensor:
        return reduce(tf.minimum, inputs)


class Concatenate(_Merge):
    """Joins its inputs along an axis."""

    _config = ("axis",)

    def __init__(self, axis: int = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axis = axis

    def _merged_shape(self, shapes: list[Extents]) -> Extents:
        rank = len(shapes[0])
        if any(len(shape) != rank for shape in shapes) or not -rank <= self.axis < rank:
            raise self._mismatch(shapes)
        merged: Extents = []
        for axis, column in enumerate(zip(*shapes)):
            known = [extent for extent in column if extent is not None]
            if axis == self.axis % rank:
                merged.append(sum(known) if len(known) == len(column) else None)
            elif len(set(known)) > 1:
                raise self._mismatch(shapes)
            else:
                merged.append(next(iter(known), None))
        return merged

    def _merge_function(self, inputs: list[Tensor]) -> Tensor:
        return K.concatenate(inputs, self.axis)

    def _merged_mask(self, inputs: Sequence[Tensor], masks: Sequence[Tensor | None]) -> Tensor:
        def of_full_rank(tensor: Tensor, mask: Tensor | None) -> Tensor:
            if mask is None:
                return tf.ones_like(tensor, tf.bool)
            return tf.expand_dims(mask, -1) if len(mask.shape) < len(tensor.shape) else mask

        return K.all(K.concatenate(list(map(of_full_rank, inputs, masks)), self.axis), -1)


class Dot(_Merge):
    """Each pair of samples' dot product along `axes`. With `normalize`, that is their cosine."""

    _config = ("axes", "normalize")
    _takes_two = True

    def __init__(self, axes: int | Sequence[int], normalize: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not isinstance(axes, int | list | tuple):
            raise TypeError(f"axes is an integer or a pair of them, not {axes!r}.")
        if not isinstance(axes, int) and [isinstance(axis, int) for axis in axes] != [True, True]:
            raise ValueError(f"axes is an integer or a pair of them, not {axes!r}.")
        self.axes, self.normalize = axes, normalize

    def _axes_in(self, shapes: list[Any]) -> list[int]:
        given = [self.axes] * 2 if isinstance(self.axes, int) else self.axes
        if not all(-len(shape) <= axis < len(shape) for axis, shape in zip(given, shapes)):
            raise ValueError(f"Inputs of the shapes {shapes} do not have the axes {self.axes}.")
        return [axis % len(shape) for axis, shape in zip(given, shapes)]

    def _merged_shape(self, shapes: list[Extents]) -> Extents:
        left, right = map(list, shapes)
        summed = {shape.pop(axis) for shape, axis in zip((left, right), self._axes_in(shapes))}
        if len(summed - {None}) > 1:
            raise self._mismatch(shapes)
        return left + (right[1:] or [1] * (len(left) == 1))

    def _of_equal_rank(self, inputs: list[Tensor]) -> list[Tensor]:
        return inputs

    def _merge_function(self, inputs: list[Tensor]) -> Tensor:
        axes = self._axes_in([each.shape for each in inputs])
        left, right = map(tf.nn.l2_normalize, inputs, axes) if self.normalize else inputs
        return K.batch_dot(left, right, axes)

    def compute_mask(self, inputs: Nest, mask: Nest = None) -> None:
        """The result has no mask."""


def _function_of(kind: type[_Merge]) -> Callable[..., Tensor]:
    def function(inputs: Sequence[Tensor], *args: Any, **kwargs: Any) -> Tensor:
        return kind(*args, **kwargs)(inputs)

    function.__name__ = function.__qualname__ = kind.__name__.lower()
    function.__doc__ = f"Makes a `{kind.__name__}` layer of the other arguments, and calls it on `inputs`."
    return function


add, subtract, multiply, average = map(_function_of, (Add, Subtract, Multiply, Average))
maximum, minimum, concatenate, dot = map(_function_of, (Maximum, Minimum, Concatenate, Dot))
