"""What TensorFlow keeps in `contrib.layers.utils`: named outputs, and checks of shapes and window sizes."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from stillflow.api.keras.layers import arguments
from stillflow.api.public import tf
from stillflow.core.kinds import BoolLike, CollectionKeys, DTypeLike, Ints, Nest, ShapeLike


class NamedOutputs(NamedTuple):
    """A layer's outputs, with its name."""

    name: str
    outputs: Any


def append_tensor_alias(tensor: Any, alias: str) -> Any:
    """Gives the tensor back, with `alias` added to the names under which it is listed as an end point."""
    tensor.aliases = [*getattr(tensor, "aliases", ()), alias.removesuffix("/")]
    return tensor


def collect_named_outputs(collections: str | CollectionKeys | None, alias: str, outputs: Any) -> Any:
    """Gives `outputs` back, after listing it under the name `alias` in the collections, if there are any."""
    if collections:
        tf.add_to_collections(collections, append_tensor_alias(outputs, alias))
    return outputs


def get_tensor_aliases(tensor: Any) -> list[str]:
    """The tensor's aliases, or else a list of its name without ":0"."""
    return getattr(tensor, "aliases", None) or [tensor.name.removesuffix(":0")]


def gather_tensors_aliases(tensors: Any) -> list[str]:
    """The aliases of all the tensors, in one list."""
    return [alias for tensor in tensors for alias in get_tensor_aliases(tensor)]


def convert_collection_to_dict(collection: str, clear_collection: bool = False) -> OrderedDict[str, Any]:
    """{alias: tensor} for a collection of outputs, in order: a network's end points."""
    named = OrderedDict((alias, each) for each in tf.get_collection(collection) for alias in get_tensor_aliases(each))
    if clear_collection:
        tf.get_default_graph().clear_collection(collection)
    return named


def get_variable_collections(variables_collections: CollectionKeys | Mapping[str, CollectionKeys], name: str) -> Any:
    """The collections for the variable `name`, from a dict by name or from a list that serves all."""
    return variables_collections.get(name) if isinstance(variables_collections, dict) else variables_collections


def constant_value(value_or_tensor_or_var: Any, dtype: DTypeLike | None = None) -> Any:
    """A Python value as it is, or a tensor's value if that is known without a run. Otherwise None."""
    value = value_or_tensor_or_var
    if value is None:
        raise ValueError("Expected a value, a tensor or a variable, not None.")
    if not isinstance(value, tf.Tensor | tf.Variable):
        return value
    if dtype and value.dtype != dtype:
        raise ValueError(f"{value.name} has the type {value.dtype.name}, not {dtype}.")
    return tf.get_static_value(value) if isinstance(value, tf.Tensor) else None


def static_cond(pred: BoolLike, fn1: Callable[[], Any], fn2: Callable[[], Any]) -> Nest:
    """`fn1()` if the Python value `pred` is true, and otherwise `fn2()`."""
    return fn1() if pred else fn2()


def smart_cond(pred: BoolLike, fn1: Callable[[], Any], fn2: Callable[[], Any], name: str | None = None) -> Nest:
    """`tf.cond`, except that only one branch is built if `pred` is known already."""
    value = constant_value(pred)
    return tf.cond(pred, fn1, fn2, name=name) if value is None else static_cond(value, fn1, fn2)


def known_extent(shape: Any, axis: int, min_rank: int = 1) -> int:
    if shape.ndims is None or shape.ndims < min_rank or shape[axis].value is None:
        raise ValueError(f"Expected a rank of at least {min_rank} and a known dimension {axis}, but got {shape}.")
    return shape[axis].value


def channel_dimension(shape: ShapeLike, data_format: str, min_rank: int = 1) -> int:
    """The number of channels in a static shape. Raises ValueError if it is unknown."""
    return known_extent(shape, 1 if data_format == "channels_first" else -1, min_rank)


def last_dimension(shape: ShapeLike, min_rank: int = 1) -> int:
    """The last extent of a static shape. Raises ValueError if it is unknown."""
    return known_extent(shape, -1, min_rank)


def two_element_tuple(int_or_tuple: Ints) -> tuple[int, ...]:
    """(height, width) from one int or from two."""
    return arguments.normalize_tuple(int_or_tuple, 2, "size")


def n_positive_integers(n: int, value: Ints) -> tuple[int, ...]:
    """A tuple of `n` ints from one or from `n`. Raises ValueError if any is below 1."""
    values = arguments.normalize_tuple(value, n, "size")
    if min(values, default=0) < 1:
        raise ValueError(f"Expected {n} positive integers, not {value!r}.")
    return values


def layer_format(data_format: str | None, *allowed: str | None) -> str:
    """The tf.layers spelling of a format such as "NHWC"."""
    if data_format not in allowed:
        raise ValueError(f"data_format has to be one of {allowed}, not {data_format!r}.")
    return "channels_first" if data_format and data_format.startswith("NC") else "channels_last"


def finish(outputs: Any, activation_fn: Any, outputs_collections: Any, scope: Any) -> Any:
    """The last steps of every layer with an activation."""
    return collect_named_outputs(outputs_collections, scope.name, activation_fn(outputs) if activation_fn else outputs)
