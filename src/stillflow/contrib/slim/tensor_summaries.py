"""Summaries that take their tags from their tensors' names."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

from stillflow.api.public import tf
from stillflow.core.kinds import Symbolic
from stillflow.core.scopes import GraphKeys
from stillflow.core.tensor import Tensor


def summarize_tensor(tensor: Symbolic, tag: str | None = None) -> Tensor | None:
    """A scalar summary of a scalar, or a histogram of anything larger. Strings and bools give None."""
    if tensor.dtype.base_dtype in (tf.string, tf.bool):
        return None
    summarize = tf.summary.scalar if tensor.shape.ndims == 0 else tf.summary.histogram
    return summarize(tag or f"{tensor.op.name}_summary", tensor)


def summarize_activation(op: Symbolic) -> Tensor | None:
    """A histogram, and for a rectifier the share of its inputs that it cuts off."""
    limits = {"zeros": (tf.less, 0.0, ("Relu", "Softplus", "Relu6")), "sixes": (tf.greater, 6.0, ("Relu6",))}
    for label, (beyond, limit, kinds) in limits.items():
        if op.op.type in kinds:
            inputs = op.op.inputs[0]
            share = tf.reduce_mean(tf.to_float(beyond(inputs, tf.cast(limit, inputs.dtype))))
            tf.summary.scalar(f"{op.op.name}/{label}", share)
    return tf.summary.histogram(f"{op.op.name}/activation", op)


def summarize_tensors(tensors: Iterable[Symbolic], summarizer: Callable[..., Any] = summarize_tensor) -> list[Any]:
    """A list with `summarizer(tensor)` for each tensor."""
    return list(map(summarizer, tensors))


def summarize_collection(
    collection: str, name_filter: str | None = None, summarizer: Callable[..., Any] = summarize_tensor
) -> Any:
    """Summaries of the items of a collection whose names start with the regular expression `name_filter`."""
    return [summarizer(each) for each in tf.get_collection(collection) if re.match(name_filter or "", each.op.name)]


def summarize_activations(name_filter: str | None = None, summarizer: Callable[..., Any] = summarize_activation) -> Any:
    """Summaries of the collection ACTIVATIONS, or of those in it that `name_filter` fits."""
    return summarize_collection(GraphKeys.ACTIVATIONS, name_filter, summarizer)


summarize_variables = functools.partial(summarize_collection, GraphKeys.GLOBAL_VARIABLES)
summarize_weights = functools.partial(summarize_collection, GraphKeys.WEIGHTS)
summarize_biases = functools.partial(summarize_collection, GraphKeys.BIASES)


def _add(summarize: Any, tensor: Any, name: str | None, prefix: str | None, printed: bool = False) -> Any:
    tag = "/".join(filter(None, [prefix, name or tensor.op.name]))
    if not printed:
        return summarize(tag, tensor)
    summary = tf.Print(summarize(tag, tensor, collections=[]), [tensor], tag)
    tf.add_to_collection(GraphKeys.SUMMARIES, summary)
    return summary


def add_histogram_summary(tensor: Symbolic, name: str | None = None, prefix: str | None = None) -> Tensor:
    """Adds a histogram of the tensor, named "prefix/name", and gives the summary."""
    return _add(tf.summary.histogram, tensor, name, prefix)


def add_image_summary(
    tensor: Symbolic, name: str | None = None, prefix: str | None = None, print_summary: bool = False
) -> Tensor:
    """Adds an image summary of [batch, height, width, channels], named "prefix/name", and gives it."""
    return _add(tf.summary.image, tensor, name, prefix, print_summary)


def add_scalar_summary(
    tensor: Symbolic, name: str | None = None, prefix: str | None = None, print_summary: bool = False
) -> Tensor:
    """Adds a summary of a scalar, named "prefix/name", and gives it. `print_summary` also prints the value."""
    return _add(tf.summary.scalar, tensor, name, prefix, print_summary)


def add_zero_fraction_summary(
    tensor: Symbolic, name: str | None = None, prefix: str | None = None, print_summary: bool = False
) -> Tensor:
    """Adds a summary of the share of elements that are zero, and gives it."""
    name = f"{name or tensor.op.name}/Fraction_of_Zero_Values"
    return add_scalar_summary(tf.nn.zero_fraction(tensor), name, prefix, print_summary)


def add_histogram_summaries(tensors: Iterable[Symbolic], prefix: str | None = None) -> list[Any]:
    """`add_histogram_summary` for each tensor, as a list."""
    return [add_histogram_summary(each, None, prefix) for each in tensors]


def add_image_summaries(tensors: Iterable[Symbolic], prefix: str | None = None) -> list[Any]:
    """`add_image_summary` for each tensor, as a list."""
    return [add_image_summary(each, None, prefix) for each in tensors]


def add_scalar_summaries(
    tensors: Iterable[Symbolic], prefix: str | None = None, print_summary: bool = False
) -> list[Any]:
    """`add_scalar_summary` for each tensor, as a list."""
    return [add_scalar_summary(each, None, prefix, print_summary) for each in tensors]


def add_zero_fraction_summaries(tensors: Iterable[Symbolic], prefix: str | None = None) -> list[Any]:
    """`add_zero_fraction_summary` for each tensor, as a list."""
    return [add_zero_fraction_summary(each, None, prefix) for each in tensors]
