"""From the arrays, lists, dictionaries and tables that programs pass to one checked array for each placeholder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from stillflow.api.keras.losses import functions as losses
from stillflow.api.keras.training.objectives import Endpoint, per_output
from stillflow.api.public import tf
from stillflow.core.composites import SparseTensor, SparseTensorValue, is_tensor

Shape = Sequence[int | None] | None
_ELEMENTWISE = (losses.mean_squared_error, losses.binary_crossentropy, losses.categorical_crossentropy)


class Batch(NamedTuple):
    """A value for each input and each fed target. `weights` is empty, or has an array or None for each target."""

    inputs: list[Any]
    targets: list[Any]
    weights: list[Any]

    def map(self, function: Any) -> Batch:
        """The batch with `function` applied to each value."""
        return Batch(*([None if each is None else function(each) for each in part] for part in self))


def shape_of(value: Any) -> Any:
    """The sizes of an array, a sparse value or a tensor; None for a tensor of unknown rank."""
    if isinstance(value, SparseTensorValue):
        return tuple(value.dense_shape)
    if isinstance(value.shape, tuple):
        return value.shape
    return None if value.shape.ndims is None else tuple(value.shape.as_list())


def as_array(value: Any) -> Any:
    """Lists and pandas objects become arrays. What has a shape of its own, such as data on disk, stays as it is."""
    if type(value) is np.ndarray or isinstance(value, SparseTensorValue):
        return value
    if hasattr(value, "tocsr"):
        return value.tocsr()
    return value if hasattr(value, "shape") and not hasattr(value, "iloc") else np.asarray(value)


def _split(data: Any, names: Sequence[str], what: str, allows_more: bool) -> list[Any]:
    if isinstance(data, Mapping):
        if missing := [name for name in names if name not in data]:
            raise ValueError(f"No data provided for the {what} {missing}. The dictionary has {list(data)}.")
        return [data[name] for name in names]
    if (
        not isinstance(data, list | tuple)
        or isinstance(data, SparseTensorValue)
        or (
            len(names) == 1 and data and (np.isscalar(data[0]) or (len(data) > 1 and isinstance(data[0], list | tuple)))
        )
    ):
        items = [data]
    else:
        items = list(data)
    if allows_more and len(items) > len(names):
        tf.logging.log_first_n(tf.logging.WARN, "The model has only the %ss %s, and ignores the rest.", 1, what, names)
    elif len(items) != len(names):
        raise ValueError(
            f"The model takes {len(names)} {what} array(s), for {list(names)}, but was given {len(items)}. "
            "A list means one array for each of those; join examples into one array with np.array."
        )
    return items


def _fitted(value: Any, name: str, expected: Shape, what: str) -> Any:
    shape = shape_of(value)
    if shape == ():
        raise ValueError(f"The {what} {name} needs an array with a row for each example, not {value!r:.200}.")
    if shape is None or (expected is None and len(shape) > 1):
        return value
    if len(shape) == 1 and (expected is None or len(expected) != 1):
        if isinstance(value, SparseTensor | SparseTensorValue):
            return value
        value, shape = tf.expand_dims(value, 1) if is_tensor(value) else np.expand_dims(value, 1), (*shape, 1)
    if expected is not None and (
        len(shape) != len(expected) or any(a != b and None not in (a, b) for a, b in zip(shape[1:], expected[1:]))
    ):
        raise ValueError(f"The {what} {name} has the shape {tuple(expected)}, but the data has {shape}.")
    return value


def arrays_for(
    data: Any, names: Sequence[str], shapes: Sequence[Shape] | None = None, what: str = "input"
) -> list[Any]:
    """One value for each name. A vector becomes a column, unless `shapes` asks for a vector."""
    if not names:
        items = data if isinstance(data, list | tuple) else [data]
        if not isinstance(data, Mapping) and any(each is not None for each in items):
            raise ValueError(f"The model takes no {what} data, since it has no placeholder for it; pass None.")
        return []
    if data is None:
        return [None] * len(names)
    return [
        None if item is None else _fitted(as_array(item), name, shape, what)
        for item, name, shape in zip(
            _split(data, names, what, shapes is not None), names, shapes or [None] * len(names)
        )
    ]


def weights_per_output(given: Any, names: Sequence[str], what: str) -> list[Any]:
    """The sample or class weights of each output, or None."""
    is_list = isinstance(given, list | tuple)
    if given is None or (is_list and not given):
        return [None] * len(names)
    if len(names) == 1:
        if is_list and len(given) == 1 and not np.isscalar(given[0]):
            return list(given)
        return [given.get(names[0], given) if isinstance(given, Mapping) else given]
    if not is_list and not isinstance(given, Mapping):
        raise TypeError(f"With several outputs, {what} is a list or a dictionary by output name, not {given!r:.200}.")
    return per_output(given, names, what)


def _by_class(target: Any, class_weight: Mapping[int, float]) -> np.ndarray:
    if is_tensor(target) or len(target.shape) > 2:
        raise ValueError("class_weight needs an array of class numbers or one-hot rows; otherwise use sample_weight.")
    labels = np.asarray(target)
    present, positions = np.unique(labels.argmax(1) if labels.shape[1] > 1 else labels[:, 0], return_inverse=True)
    if missing := [each for each in present.tolist() if each not in class_weight]:
        raise ValueError(f"class_weight needs a weight for every class in the data, but lacks {missing[:20]}.")
    return np.array([class_weight[each] for each in present.tolist()])[positions]


def _weights(endpoint: Endpoint, target: Any, sample_weight: Any, class_weight: Any) -> Any:
    if sample_weight is not None:
        sample_weight, rank = as_array(sample_weight), 1 + endpoint.is_temporal
        shape, wanted = shape_of(sample_weight), shape_of(target)
        if shape and wanted and (len(shape) != rank or not (is_tensor(sample_weight) or shape == wanted[:rank])):
            raise ValueError(
                f"The sample weights for {endpoint.name} need the shape {wanted[:rank]}, not {shape}. For a weight at "
                'each time step, compile with sample_weight_mode="temporal".'
            )
    # TensorFlow takes only a dictionary for class weights, and trains unweighted on anything else.
    if not isinstance(class_weight, Mapping):
        if class_weight is not None:
            tf.logging.log_first_n(tf.logging.WARN, "class_weight has no effect unless it is a dictionary.", 1)
        return sample_weight
    by_class = _by_class(target, class_weight)
    return by_class if sample_weight is None else by_class * sample_weight


def _check_target(endpoint: Endpoint, target: Any) -> None:
    if endpoint.function not in _ELEMENTWISE or not isinstance(target, np.ndarray):
        return
    if endpoint.function is losses.categorical_crossentropy and target.shape[-1] == 1:
        raise ValueError(
            f"categorical_crossentropy needs one-hot targets, but those for {endpoint.name} have the shape "
            f"{target.shape}. Use to_categorical, or the loss sparse_categorical_crossentropy."
        )
    if any(size not in (None, given) for given, size in zip(target.shape[1:], (endpoint.shape or ())[1:])):
        raise ValueError(
            f"The loss {endpoint.loss.name} needs targets shaped as the output {endpoint.name}, which is "
            f"{endpoint.shape}, but they have the shape {target.shape}."
        )


def labelled(
    inputs: list[Any], endpoints: Sequence[Endpoint], y: Any, sample_weight: Any, class_weight: Any, checks_shapes: bool
) -> Batch:
    """The batch of `inputs` with their targets and weights."""
    names = [each.name for each in endpoints]
    targets, weights = arrays_for(y, names, None, "target"), []
    if sample_weight is not None or class_weight is not None:
        given = weights_per_output(sample_weight, names, "sample_weight")
        by_class = weights_per_output(class_weight, names, "class_weight")
        weights = [_weights(*row) for row in zip(endpoints, targets, given, by_class)]
    lengths = [each.shape[0] for each in (*inputs, *targets, *weights) if type(getattr(each, "shape", None)) is tuple]
    if len(set(lengths)) > 1:
        raise ValueError(f"Inputs, targets and weights need the same number of examples, but have {lengths}.")
    for endpoint, target in zip(endpoints, targets) if checks_shapes else ():
        _check_target(endpoint, target)
    return Batch(inputs, targets, weights if any(each is not None for each in weights) else [])
