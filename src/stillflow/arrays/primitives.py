"""The closed set of array primitives, `xp`, that every kernel is written against.

An `Array` has `.shape`, `.ndim`, `.size`, `.dtype` (NumPy's), basic indexing (ints, slices, None and
Ellipsis), and the operators + - * / < <= > >= == != & | ^ ~ and unary minus. `/` is for floats only. Operands
broadcast and must share one dtype; a Python number takes the other operand's. NumPy arrays are accepted wherever
an `Array` is, as constants. No primitive changes its arguments.

While a kernel is traced, an extent may be symbolic. It computes and compares like an int, and `sizes` and `arange` make
arrays of it. A kernel that hands one to NumPy or to `range` stays right, but is compiled for that one size only.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

if TYPE_CHECKING:
    from stillflow.arrays.cell import Cell

Array: TypeAlias = Any
Unary: TypeAlias = Callable[[Array], Array]
Binary: TypeAlias = Callable[[Array, Array], Array]
Reduction: TypeAlias = Callable[..., Array]


class Window(NamedTuple):
    """How a filter or a pool slides, with one entry for each spatial axis. Layout is always channels last."""

    size: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]

    def output_extents(self, extents: Sequence[int]) -> tuple[int, ...]:
        return tuple(
            max((extent + before + after - (size - 1) * dilation - 1) // stride + 1, 0)
            for extent, size, stride, dilation, (before, after) in zip(extents, *self)
        )


class Arrays(Protocol):
    negative: Unary
    abs: Unary
    sign: Unary
    sqrt: Unary
    exp: Unary
    expm1: Unary
    log: Unary
    log1p: Unary
    tanh: Unary
    sigmoid: Unary
    sin: Unary
    cos: Unary
    tan: Unary
    arcsin: Unary
    arccos: Unary
    arctan: Unary
    sinh: Unary
    cosh: Unary
    arcsinh: Unary
    arccosh: Unary
    arctanh: Unary
    erf: Unary
    erfc: Unary
    lgamma: Unary
    digamma: Unary
    floor: Unary
    ceil: Unary
    rint: Unary  # halves go to the even neighbour
    isnan: Unary
    isinf: Unary
    isfinite: Unary
    invert: Unary  # logical on bools, bitwise on integers; so are the three binary `bitwise_` ones
    conjugate: Unary

    add: Binary
    subtract: Binary
    multiply: Binary
    divide: Binary
    floor_divide: Binary  # an integer divided by zero gives 0 here and in `mod` and `fmod`; kernels `check` first
    mod: Binary  # has the divisor's sign
    fmod: Binary  # has the dividend's sign
    power: Binary
    arctan2: Binary
    maximum: Binary  # NaN wins
    minimum: Binary
    equal: Binary
    not_equal: Binary
    less: Binary
    less_equal: Binary
    greater: Binary
    greater_equal: Binary
    bitwise_and: Binary
    bitwise_or: Binary
    bitwise_xor: Binary
    left_shift: Binary
    right_shift: Binary

    # Each is `(x, axes: tuple[int, ...], keepdims=False)` with axes >= 0, and keeps the dtype.
    # Over nothing, `max` gives the lowest value (-inf for floats) and `min` the highest. On bools they are any and all.
    sum: Reduction
    prod: Reduction
    max: Reduction
    min: Reduction

    def where(self, condition: Array, x: Array, y: Array) -> Array:
        """`x` and `y` are not both scalars of Python's."""

    def cast(self, x: Array, dtype: Any) -> Array: ...

    def argmax(self, x: Array, axis: int) -> Array:
        """int64; the first of equals. A NaN counts as the worst value, so it is passed over."""

    def argmin(self, x: Array, axis: int) -> Array: ...

    def cumsum(self, x: Array, axis: int) -> Array: ...

    def cumprod(self, x: Array, axis: int) -> Array: ...

    def argsort(self, x: Array, count: int) -> Array:
        """The first `count` positions, as int64; ascending and stable, along the last axis."""

    def full(self, shape: Sequence[int], value: Any, dtype: Any) -> Array:
        """`value` is a Python number. Use `broadcast_to` for an array."""

    def sizes(self, sizes: Any, dtype: Any) -> Array:
        """An extent, or nested sequences of them, as an array."""

    def arange(self, count: int, dtype: Any) -> Array: ...

    def reshape(self, x: Array, shape: Sequence[int]) -> Array:
        """One extent may be -1."""

    def transpose(self, x: Array, axes: Sequence[int]) -> Array: ...

    def broadcast_to(self, x: Array, shape: Sequence[int]) -> Array: ...

    def concatenate(self, arrays: Sequence[Array], axis: int) -> Array: ...

    def embed(self, x: Array, shape: Sequence[int], key: tuple[slice, ...], fill: Any = 0) -> Array:
        """An array of `shape` whose `[key]` is `x`, and the Python value `fill` elsewhere: padding, or unslicing."""

    def take(self, x: Array, indices: Array, axis: int) -> Array:
        """Raises InvalidArgumentError for an index outside [0, extent)."""

    def scatter(self, x: Array, indices: Array, updates: Array, combine: str) -> Array:
        """`x` with `updates[i]` combined into row `indices[i]`, in order. `indices` is a vector, checked as in `take`.

        `combine` is "replace", "add", "multiply", "maximum" or "minimum".
        """

    def first_occurrences(self, indices: Array) -> Array:
        """For each item of an integer vector, the position (int64) of the first one equal to it."""

    def matmul(self, a: Array, b: Array) -> Array:
        """Both have rank 2 or more; leading axes broadcast."""

    def conv(self, x: Array, filters: Array, window: Window) -> Array:
        """[batch, *spatial, in] with [*size, in, out], for any number of spatial axes."""

    def conv_input_grad(self, grad: Array, filters: Array, window: Window, input_shape: Sequence[int]) -> Array: ...

    def conv_filter_grad(self, x: Array, grad: Array, window: Window) -> Array: ...

    def depthwise(self, x: Array, filters: Array, window: Window) -> Array:
        """[batch, *spatial, channels] with [*size, channels]."""

    def depthwise_input_grad(
        self, grad: Array, filters: Array, window: Window, input_shape: Sequence[int]
    ) -> Array: ...

    def depthwise_filter_grad(self, x: Array, grad: Array, window: Window) -> Array: ...

    def max_pool(self, x: Array, window: Window) -> Array:
        """Padding never wins."""

    def max_pool_grad(self, x: Array, pooled: Array, grad: Array, window: Window) -> Array:
        """Each window's gradient goes to the first of its elements that equals `pooled`."""

    def sample(self, distribution: str, stream: Array, shape: Sequence[int], dtype: Any) -> Array:
        """TensorFlow's numbers from the Philox4x32-10 `stream`, a uint64 vector (seed, seed2, blocks already used).

        `distribution` is "uniform", "normal" or "truncated_normal" for a float dtype, or "bits" for uint32 or uint64.
        """

    def check(self, holds: Array, message: str) -> None:
        """Raises InvalidArgumentError unless every element of `holds` is true."""

    def read(self, cell: Cell) -> Array:
        """A snapshot of a variable. Raises FailedPreconditionError if it has no value yet."""

    def write(self, cell: Cell, value: Array) -> None: ...

    def scatter_into(self, cell: Cell, indices: Array, updates: Array, combine: str) -> None:
        """`scatter` on a variable, at the cost of the rows it touches."""
