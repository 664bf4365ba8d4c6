"""`tf.TensorArray`."""

from __future__ import annotations

import copy
from typing import Any

from stillflow.core import dtypes, scopes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import DTypeLike, IntLike, ShapeLike, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.shapes import TensorShape, as_shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import constant_value


class TensorArray:
    """An array of tensors, each written once. A write gives a new object, which later uses must go through."""

    def __init__(
        self,
        dtype: DTypeLike,
        size: IntLike | None = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Tensor | None = None,
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: ShapeLike | None = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if handle is None and size is None:
            raise ValueError("A TensorArray needs a size, unless it is given the handle of another.")
        if handle is not None and not isinstance(handle, Tensor):
            raise TypeError("The handle of a TensorArray must be a tensor.")
        described = (size, dynamic_size, clear_after_read, element_shape, tensor_array_name or None)
        if handle is not None and (flow is None or any(each is not None for each in described)):
            raise ValueError("A handle goes with a flow, and with nothing that describes a new TensorArray.")
        self.dtype, self.dynamic_size = dtypes.as_dtype(dtype).base_dtype, bool(dynamic_size)
        self._infer_shape = infer_shape
        # In a list, so that what one write shows is known to all objects for this array.
        self._element_shape = [as_shape(element_shape)]
        with scopes.name_scope(name, "TensorArray", [handle, size, flow]) as scope:
            if handle is None:
                handle, flow = raw.TensorArrayV3(
                    size,
                    dtype=self.dtype,
                    element_shape=element_shape,
                    dynamic_size=self.dynamic_size,
                    clear_after_read=clear_after_read,
                    identical_element_shapes=bool(infer_shape),
                    tensor_array_name=tensor_array_name,
                    name=scope,
                )
        self.handle: Any = handle
        self.flow: Any = flow

    @property
    def element_shape(self) -> TensorShape:
        """What is known so far of the shape that the elements share."""
        return self._element_shape[0]

    def with_flow(self, flow: Tensor) -> TensorArray:
        """The same array, as it is once `flow` has been computed."""
        # TensorFlow uses up a scope name here, which shows in the names of later arrays.
        with scopes.name_scope("TensorArray", values=[flow]):
            successor = copy.copy(self)
        successor.flow = flow
        return successor

    def _expect(self, shape: TensorShape) -> None:
        if not shape.is_compatible_with(self.element_shape):
            raise ValueError(
                f"Inconsistent shapes: saw {shape} but expected {self.element_shape}. For elements of different "
                "shapes, pass infer_shape=False."
            )
        if self._infer_shape:
            self._element_shape[0] = self.element_shape.merge_with(shape)

    def _element(self, value: Any) -> Tensor:
        return convert_to_tensor(value, name="value", preferred_dtype=self.dtype)

    def identity(self) -> TensorArray:
        """The same array, behind the control dependencies that are open now."""
        return self.with_flow(raw.Identity(self.flow))

    def grad(self, source: str, flow: Tensor | None = None, name: str | None = None) -> TensorArray:
        """The array that gathers this one's gradients for the `gradients` call named `source`."""
        flow = self.flow if flow is None else flow
        with scopes.name_scope(name, "TensorArrayGrad", [self.handle]):
            handle, _ = raw.TensorArrayGradV3(self.handle, flow, source=source, name=name)
            with scopes.control_dependencies([handle]):
                flow = raw.Identity(flow, name="gradient_flow")
            gradients = self.with_flow(flow)
        gradients.handle = handle
        return gradients

    def read(self, index: IntLike, name: str | None = None) -> Tensor:
        """The element at `index`. With `clear_after_read`, each can be read once."""
        value = raw.TensorArrayReadV3(self.handle, index, self.flow, dtype=self.dtype, name=name)
        value.set_shape(self.element_shape)
        return value

    def write(self, index: IntLike, value: TensorLike, name: str | None = None) -> TensorArray:
        """The array with `value` at `index`, which can be written once.

        Go on with the result, or the write does not run.
        """
        with scopes.name_scope(name, "TensorArrayWrite", [self.handle, index, value]):
            value = self._element(value)
            self._expect(value.shape)
            return self.with_flow(raw.TensorArrayWriteV3(self.handle, index, value, self.flow, name=name))

    def stack(self, name: str | None = None) -> Tensor:
        """All elements as one tensor, [size, ...]."""
        from stillflow.api.array import creation

        with scopes.name_scope(name, "TensorArrayStack", [self.handle]):
            return self.gather(creation.range(0, self.size()), name)

    def gather(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """The elements at a vector of `indices`, as one tensor [len(indices), ...]."""
        shape = self.element_shape
        value = raw.TensorArrayGatherV3(
            self.handle, indices, self.flow, dtype=self.dtype, element_shape=shape, name=name
        )
        value.set_shape(TensorShape([None]).concatenate(shape))
        return value

    def concat(self, name: str | None = None) -> Tensor:
        """All elements joined along their first axis, whose extents may differ."""
        rest = self.element_shape[1:]
        value, _ = raw.TensorArrayConcatV3(
            self.handle, self.flow, dtype=self.dtype, element_shape_except0=rest, name=name
        )
        value.set_shape(TensorShape([None]).concatenate(rest))
        return value

    def unstack(self, value: TensorLike, name: str | None = None) -> TensorArray:
        """The array with row `i` of `value` as element `i`."""
        from stillflow.api.array import creation, shaping

        with scopes.name_scope(name, "TensorArrayUnstack", [self.handle, value]):
            count = shaping.shape(value)[0]
            return self.scatter(creation.range(0, count), value, name)

    def scatter(self, indices: TensorLike, value: TensorLike, name: str | None = None) -> TensorArray:
        """The array with row `i` of `value` as element `indices[i]`."""
        with scopes.name_scope(name, "TensorArrayScatter", [self.handle, value, indices]):
            value = self._element(value)
            self._expect(value.shape[1:])
            return self.with_flow(raw.TensorArrayScatterV3(self.handle, indices, value, self.flow, name=name))

    def split(self, value: TensorLike, lengths: TensorLike, name: str | None = None) -> TensorArray:
        """The array whose element `i` holds the next `lengths[i]` rows of `value`."""
        from stillflow.api.math import elementwise

        with scopes.name_scope(name, "TensorArraySplit", [self.handle, value, lengths]):
            value = convert_to_tensor(value, self.dtype, "value")
            lengths = elementwise.cast(lengths, dtypes.int64)
            known = constant_value(lengths)
            if value.extents is not None and known is not None and known.ndim and len(set(known.tolist())) == 1:
                self._expect(TensorShape([known[0]]).concatenate(value.shape[1:]))
            return self.with_flow(raw.TensorArraySplitV3(self.handle, value, lengths, self.flow, name=name))

    def size(self, name: str | None = None) -> Tensor:
        """The number of elements, as an int32 scalar."""
        return raw.TensorArraySizeV3(self.handle, self.flow, name=name)

    def close(self, name: str | None = None) -> Operation:
        """An op that frees the elements."""
        return raw.TensorArrayCloseV3(self.handle, name=name)
