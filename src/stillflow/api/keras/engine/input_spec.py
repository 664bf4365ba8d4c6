"""What a layer requires of its inputs."""

from __future__ import annotations

from typing import Any

from stillflow.core import nest
from stillflow.core.dtypes import as_dtype
from stillflow.core.kinds import DTypeLike, Nest
from stillflow.core.shapes import dimension_value


class InputSpec:
    """The type, rank and extents that one input must have. None leaves a property free."""

    def __init__(
        self,
        dtype: DTypeLike | None = None,
        shape: Any = None,
        ndim: int | None = None,
        max_ndim: int | None = None,
        min_ndim: int | None = None,
        axes: dict[int, Any] | None = None,
    ) -> None:
        self.dtype = None if dtype is None else as_dtype(dtype).name
        self.shape = shape
        self.ndim = ndim if shape is None else len(shape)
        self.max_ndim, self.min_ndim = max_ndim, min_ndim
        # JSON turns the keys into strings.
        if not all(str(axis).lstrip("-").isdigit() for axis in axes or ()):
            raise TypeError(f"The keys of `axes` are the numbers of axes, unlike in {axes}.")
        self.axes = {int(axis): extent for axis, extent in (axes or {}).items()}
        rank = self.ndim or self.max_ndim
        if rank and max(self.axes, default=0) >= rank:
            raise ValueError(f"Axis {max(self.axes)} does not exist in an input of rank {rank}.")

    def get_config(self) -> dict[str, Any]:
        """The arguments that make an equal spec."""
        return dict(vars(self))

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> InputSpec:
        """Undoes `get_config`."""
        return cls(**config)

    def __repr__(self) -> str:
        return f"InputSpec({', '.join(f'{key}={value}' for key, value in vars(self).items() if value)})"


def _unmet(spec: InputSpec, tensor: Any) -> str | None:
    rank = tensor.shape.ndims
    if rank is None:
        if (spec.ndim, spec.min_ndim, spec.max_ndim) != (None, None, None) or spec.axes:
            return "a known rank (give it one with set_shape)"
    elif spec.ndim not in (None, rank):
        return f"ndim={spec.ndim}, found ndim={rank}"
    elif spec.max_ndim is not None and rank > spec.max_ndim:
        return f"max_ndim={spec.max_ndim}, found ndim={rank}"
    elif spec.min_ndim is not None and rank < spec.min_ndim:
        return f"min_ndim={spec.min_ndim}, found ndim={rank}"
    if spec.dtype is not None and tensor.dtype != spec.dtype:
        return f"dtype={spec.dtype}, found dtype={tensor.dtype.name}"
    for axis, wanted in [*spec.axes.items(), *enumerate(spec.shape or () if rank is not None else ())]:
        extents = {dimension_value(wanted), tensor.shape.as_list()[axis]}
        if len(extents - {None}) > 1:
            return f"axis {axis} of input shape to have value {wanted}"
    return None


def assert_input_compatibility(input_spec: Nest, inputs: Nest, layer_name: str) -> None:
    """Raises a ValueError unless each input is as its spec says."""
    if not input_spec:
        return
    specs, tensors = nest.flatten(input_spec), nest.flatten(inputs)
    if len(specs) != len(tensors):
        raise ValueError(f"Layer {layer_name} expects {len(specs)} inputs, but got {len(tensors)}.")
    for index, (spec, tensor) in enumerate(zip(specs, tensors)):
        if spec is not None and (unmet := _unmet(spec, tensor)):
            raise ValueError(
                f"Input {index} of layer {layer_name} is incompatible with the layer: "
                f"expected {unmet}. Its shape is {tensor.shape}."
            )
