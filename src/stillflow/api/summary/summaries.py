"""`tf.summary`: ops whose value is a serialized Summary."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from stillflow.core import dtypes, scopes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import FloatLike, Symbolic, TensorLike
from stillflow.core.scopes import GraphKeys
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

if TYPE_CHECKING:
    from google.protobuf.message import Message


def clean_tag(name: str | None) -> str | None:
    """`name` without leading slashes, and with "_" for each character that an op's name cannot hold."""
    return name and re.sub(r"[^-/\w.]", "_", name, flags=re.ASCII).lstrip("/")


def scoped_summary(
    build: Callable[[str, str], Tensor], name: Any, tensor: Any, collections: Any, family: Any, default_name: Any = None
) -> Tensor:
    """`build` takes the tag and the op's name. A family goes in front of the whole tag, so TensorBoard groups by it."""
    prefix = "" if family is None else f"{clean_tag(family)}/"
    with scopes.name_scope(name and prefix + (clean_tag(name) or ""), default_name, [tensor]) as scope:
        summary = build(prefix + scope.rstrip("/"), scope)
        scopes.add_to_collections([GraphKeys.SUMMARIES] if collections is None else collections, summary)
    return summary


def scalar(
    name: str, tensor: TensorLike, collections: Collection[str] | None = None, family: str | None = None
) -> Tensor:
    """A serialized Summary of one number, for a curve in TensorBoard. Give what a run returns to `add_summary`."""
    return scoped_summary(
        lambda tag, scope: raw.ScalarSummary(tag, tensor, name=scope), name, tensor, collections, family
    )


def histogram(
    name: str, values: TensorLike, collections: Collection[str] | None = None, family: str | None = None
) -> Tensor:
    """A serialized Summary of how the values, in any shape, are distributed. One that is not finite fails the run."""

    def build(tag: str, scope: str) -> Tensor:
        return raw.HistogramSummary(tag, values, name=scope)

    return scoped_summary(build, name, values, collections, family, "HistogramSummary")


def image(
    name: str,
    tensor: TensorLike,
    max_outputs: int = 3,
    collections: Collection[str] | None = None,
    family: str | None = None,
) -> Tensor:
    """A serialized Summary of the first `max_outputs` of [batch, height, width, 1, 3 or 4] images, as PNG.

    Each float image is rescaled on its own, while uint8 values stay as they are.
    """

    def build(tag: str, scope: str) -> Tensor:
        return raw.ImageSummary(tag, tensor, max_images=max_outputs, name=scope)

    return scoped_summary(build, name, tensor, collections, family)


def audio(
    name: str,
    tensor: TensorLike,
    sample_rate: FloatLike,
    max_outputs: int = 3,
    collections: Collection[str] | None = None,
    family: str | None = None,
) -> Tensor:
    """A serialized Summary of the first `max_outputs` sounds, which are float32 from -1 to 1.

    `tensor` is [batch, samples] or [batch, samples, channels].
    """

    def build(tag: str, scope: str) -> Tensor:
        rate = convert_to_tensor(sample_rate, dtypes.float32, "sample_rate")
        return raw.AudioSummaryV2(tag, tensor, rate, max_outputs=max_outputs, name=scope)

    return scoped_summary(build, name, tensor, collections, family)


def tensor_summary(
    name: str,
    tensor: TensorLike,
    summary_description: str | None = None,
    collections: Collection[str] | None = None,
    summary_metadata: Message | None = None,
    family: str | None = None,
    display_name: str | None = None,
) -> Tensor:
    """A serialized Summary of a whole tensor, with `summary_metadata` that names the plugin to show it."""
    from stillflow.formats import protos

    metadata = protos.SummaryMetadata.FromString(summary_metadata.SerializeToString() if summary_metadata else b"")
    metadata.MergeFrom(protos.SummaryMetadata(summary_description=summary_description, display_name=display_name))

    def build(tag: str, scope: str) -> Tensor:
        return raw.TensorSummaryV2(tag, tensor, metadata.SerializeToString(), name=scope)

    return scoped_summary(build, name, tensor, collections, family)


def text(name: str, tensor: Symbolic, collections: Collection[str] | None = None) -> Tensor:
    """A serialized Summary of a string tensor, which TensorBoard shows as Markdown, in a table if it has axes."""
    from stillflow.formats import protos

    if tensor.dtype.base_dtype is not dtypes.string:
        raise ValueError(f"A text summary needs strings, but {tensor.name} is {tensor.dtype.name}; use tf.as_string.")
    metadata = protos.SummaryMetadata(plugin_data={"plugin_name": "text"})
    return tensor_summary(name, tensor, collections=collections, summary_metadata=metadata)


def merge(inputs: Sequence[TensorLike], collections: Collection[str] | None = None, name: str | None = None) -> Tensor:
    """One serialized Summary with the values of all of `inputs`, whose tags must differ."""
    if not inputs:
        raise ValueError("tf.summary.merge needs one summary or more.")
    with scopes.name_scope(name := clean_tag(name), "Merge", inputs):
        merged = raw.MergeSummary(inputs, name=name)
        scopes.add_to_collections(collections or (), merged)
    return merged


def merge_all(key: str = GraphKeys.SUMMARIES, scope: str | None = None, name: str | None = None) -> Tensor | None:
    """`merge` of every summary built so far, or of those whose names match `scope`; None if there is none."""
    summaries = scopes.get_collection(key, scope)
    return merge(summaries, name=name) if summaries else None


def get_summary_description(node_def: Any) -> Message:
    """The SummaryDescription in the NodeDef of a TensorSummary op."""
    from google.protobuf import json_format

    from stillflow.formats import protos

    if node_def.op != "TensorSummary":
        raise ValueError(f"Only a TensorSummary op has a description, and this is a {node_def.op}.")
    return json_format.Parse(node_def.attr["description"].s, protos.SummaryDescription())
