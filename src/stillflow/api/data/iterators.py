"""`tf.data.Iterator`, and optional elements."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

from stillflow.api.data import specs, tracing
from stillflow.api.flow.function_graph import trace_function
from stillflow.api.tracking.trackable import Trackable
from stillflow.core import dtypes, scopes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import Nest, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.core.type_specs import CompositeTensor
from stillflow.ops import raw

if TYPE_CHECKING:
    from stillflow.api.data.dataset import Dataset


def _new_handle(spec: Any, shared_name: str | None) -> Tensor:
    return raw.IteratorV2(container="", shared_name=shared_name or "", **specs.flat_structure(spec))


GET_NEXT_CALL_WARNING_THRESHOLD = 32
GET_NEXT_CALL_WARNING_MESSAGE = (
    "Each get_next() adds an op to the graph, and this iterator has had many. Call it once, before the training loop."
)


class Iterator(specs.Structured, Trackable):
    """A position in a dataset, kept in a session. Make one with a dataset's `make_*_iterator` methods."""

    def __init__(
        self,
        iterator_resource: Tensor,
        initializer: Operation | None,
        output_types: Nest,
        output_shapes: Nest,
        output_classes: Nest,
    ) -> None:
        self._iterator_resource, self._initializer = iterator_resource, initializer
        self.element_spec = specs.from_legacy(output_types, output_shapes, output_classes)
        self._string_handle = raw.IteratorToStringHandle(iterator_resource)
        scopes.add_to_collection("iterators", iterator_resource)

    def _gather_saveables_for_checkpoint(self) -> dict[str, Any]:
        from stillflow.api.data.saving import SaveableIterator

        def position(name: str) -> SaveableIterator:
            saveable = SaveableIterator(self._iterator_resource)
            saveable.name, saveable.specs[0].name = name, f"{name}_STATE"
            return saveable

        return {"ITERATOR": position}

    @staticmethod
    def from_structure(
        output_types: Nest, output_shapes: Nest = None, shared_name: str | None = None, output_classes: Nest = None
    ) -> Iterator:
        """An iterator without a dataset, which `make_initializer` can point at any with these types and shapes."""
        structure = (output_types, output_shapes, output_classes)
        return Iterator(_new_handle(specs.from_legacy(*structure), shared_name), None, *structure)

    @staticmethod
    def from_string_handle(
        string_handle: TensorLike, output_types: Nest, output_shapes: Nest = None, output_classes: Nest = None
    ) -> Iterator:
        """Stands for whichever iterator's `string_handle` is fed, so that each keeps its position between turns."""
        structure = (output_types, output_shapes, output_classes)
        attrs = specs.flat_structure(specs.from_legacy(*structure))
        handle = raw.IteratorFromStringHandleV2(convert_to_tensor(string_handle, dtypes.string), **attrs)
        return Iterator(handle, None, *structure)

    @property
    def initializer(self) -> Operation:
        """The op that starts a new pass. Only an iterator from `make_initializable_iterator` has one."""
        if self._initializer is None:
            raise ValueError("This iterator has no initializer: it needs none, or one from make_initializer(dataset).")
        return self._initializer

    def make_initializer(self, dataset: Dataset, name: str | None = None) -> Operation:
        """An op that starts a new pass over `dataset`, whose types and shapes must suit this iterator."""
        if not specs.compatible(self.element_spec, dataset.element_spec):
            raise TypeError(f"The iterator gives {self.element_spec}, but the dataset has {dataset.element_spec}.")
        with name_scope(name, "make_initializer") as scope:
            return raw.MakeIterator(dataset._variant_tensor, self._iterator_resource, name=scope)

    _get_next_calls = 0

    def get_next(self, name: str | None = None) -> Nest:
        """Tensors in the structure of one element, which advance in each run.

        At the end the run raises OutOfRangeError. Call it once, outside the training loop.
        """
        self._get_next_calls += 1
        if self._get_next_calls > GET_NEXT_CALL_WARNING_THRESHOLD:
            warnings.warn(GET_NEXT_CALL_WARNING_MESSAGE, stacklevel=2)
        tensors = raw.IteratorGetNext(self._iterator_resource, name=name, **specs.flat_structure(self.element_spec))
        return specs.unpacked(self.element_spec, tensors)

    def string_handle(self, name: str | None = None) -> Tensor:
        """A scalar string whose value, fed to `from_string_handle`, picks this iterator."""
        return self._string_handle if name is None else raw.IteratorToStringHandle(self._iterator_resource, name=name)


def _with_options(dataset: Any, variant: Tensor) -> Tensor:
    options, attrs = dataset.options().experimental_optimization, specs.flat_structure(dataset.element_spec)
    is_sloppy = dataset.options().experimental_deterministic is False
    if rewrites := options.rewrites() + ["make_sloppy"] * is_sloppy:
        variant = raw.OptimizeDataset(variant, convert_to_tensor(rewrites, name="optimizations"), **attrs)
    return variant if options.autotune is False else raw.ModelDataset(variant, **attrs)


def _iterator_over(dataset: Any, handle: Tensor, initializer: Operation | None = None) -> Iterator:
    return Iterator(handle, initializer, dataset.output_types, dataset.output_shapes, dataset.output_classes)


def make_one_shot_iterator(dataset: Dataset) -> Iterator:
    """An iterator that needs no initializing and makes one pass. No placeholder, variable or table may be behind it."""
    attrs = specs.flat_structure(specs.get_structure(dataset))
    factory, _, _ = trace_function(
        lambda: _with_options(dataset, tracing.copied(dataset._variant_tensor)), [], "make_dataset"
    )
    return _iterator_over(dataset, raw.OneShotIterator(dataset_factory=factory, **attrs))


def make_initializable_iterator(dataset: Dataset, shared_name: str | None = None) -> Iterator:
    """An iterator that starts a pass each time its `initializer` runs, which is when placeholders are fed."""
    spec = specs.get_structure(dataset)
    variant = _with_options(dataset, dataset._variant_tensor)
    handle = _new_handle(spec, shared_name)
    return _iterator_over(dataset, handle, raw.MakeIterator(variant, handle))


class Optional(CompositeTensor):
    """An element that may be absent."""

    def __init__(self, variant: Tensor, value_structure: Nest) -> None:
        self._variant, self.value_structure = variant, value_structure

    _type_spec = property(lambda self: specs.OptionalSpec(self.value_structure))

    @staticmethod
    def from_value(value: Nest) -> Optional:
        """An Optional that holds a tensor, or a tuple or dict of them."""
        with name_scope("optional") as scope:
            with name_scope("value"):
                value, spec = specs.normalized(value)
                tensors = specs.packed(spec, value)
            return Optional(raw.OptionalFromValue(tensors, name=scope), spec)

    @staticmethod
    def none_from_structure(value_structure: Nest) -> Optional:
        """An empty Optional, of the kind that could hold a value with the spec `value_structure`."""
        return Optional(raw.OptionalNone(), value_structure)

    def has_value(self, name: str | None = None) -> Tensor:
        """A bool scalar: whether there is a value."""
        return raw.OptionalHasValue(self._variant, name=name)

    def get_value(self, name: str | None = None) -> Nest:
        """The value, as tensors. If there is none, the run raises InvalidArgumentError."""
        spec = self.value_structure
        with name_scope(name, "OptionalGetValue", [self._variant]) as scope:
            return specs.unpacked(spec, raw.OptionalGetValue(self._variant, name=scope, **specs.flat_structure(spec)))


def get_next_as_optional(iterator: Iterator) -> Optional:
    """The next element as an Optional, which at the end is empty instead of raising OutOfRangeError."""
    spec = iterator.element_spec
    return Optional(raw.IteratorGetNextAsOptional(iterator._iterator_resource, **specs.flat_structure(spec)), spec)
