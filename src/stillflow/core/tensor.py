"""A tensor: one output of an operation."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar

from stillflow.core import defaults, late, shapes
from stillflow.core.dtypes import DType
from stillflow.core.errors import OperatorNotAllowedInGraphError
from stillflow.core.kinds import FeedDict, ShapeLike
from stillflow.core.private_names import also_private
from stillflow.core.shapes import Shape, TensorShape

if TYPE_CHECKING:
    from stillflow.api.session.session import Session
    from stillflow.core.graph import Graph
    from stillflow.core.operation import Operation


def _unary(name: str) -> Callable[[Any], Tensor]:
    return lambda self: late.apply_operator(name, self)


def _binary(name: str) -> Callable[[Any, Any], Tensor]:
    return lambda self, other: late.apply_operator(name, self, other)


class GraphValue:
    """What stands for a value of a graph and is no variable: a tensor, or something made of several."""

    __slots__ = ()


class Reference:
    """Stands for a tensor or variable in sets and as a key, by its identity."""

    def __init__(self, wrapped: Any) -> None:
        self._wrapped = wrapped

    def deref(self) -> Any:
        """The tensor or variable."""
        return self._wrapped

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and other._wrapped is self._wrapped

    def __hash__(self) -> int:
        return id(self._wrapped)


class Operators:
    """Python's operators for tensors and variables. `api.operators` builds the ops."""

    __slots__ = ()
    # Makes `array * tensor` call the tensor's reflected method.
    __array_priority__ = 100

    __neg__, __abs__, __invert__ = _unary("neg"), _unary("abs"), _unary("invert")
    __add__, __radd__ = _binary("add"), _binary("radd")
    __sub__, __rsub__ = _binary("sub"), _binary("rsub")
    __mul__, __rmul__ = _binary("mul"), _binary("rmul")
    __div__, __rdiv__ = _binary("div"), _binary("rdiv")
    __truediv__, __rtruediv__ = _binary("truediv"), _binary("rtruediv")
    __floordiv__, __rfloordiv__ = _binary("floordiv"), _binary("rfloordiv")
    __mod__, __rmod__ = _binary("mod"), _binary("rmod")
    __pow__, __rpow__ = _binary("pow"), _binary("rpow")
    __matmul__, __rmatmul__ = _binary("matmul"), _binary("rmatmul")
    __and__, __rand__ = _binary("and"), _binary("rand")
    __or__, __ror__ = _binary("or"), _binary("ror")
    __xor__, __rxor__ = _binary("xor"), _binary("rxor")
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")

    def __getitem__(self, key: Any) -> Tensor:
        return late.slice_tensor(self, key)

    def experimental_ref(self) -> Reference:
        """A key for this very object."""
        return Reference(self)


@also_private("op dtype shape value_index")
class Tensor(Operators, GraphValue):
    """One output of an operation. `extents` is its static shape in plain form."""

    __slots__ = ("__dict__", "__weakref__", "_known_shape", "dtype", "extents", "op", "uses", "value_index")

    # For a resource or variant, what it holds, such as a variable's (shape, dtype).
    handle_data: Any = None
    # Libraries copy these methods to classes of their own.
    OVERLOADABLE_OPERATORS: ClassVar[set[str]] = {
        *(name for name, value in vars(Operators).items() if callable(value) and name.startswith("__")),
        *("__eq__", "__ne__"),
    }

    def __init__(self, op: Operation, value_index: int, dtype: DType) -> None:
        self.op, self.value_index, self.dtype = op, value_index, dtype
        self.extents: Shape = None
        self.uses: list[Operation] = []

    @property
    def name(self) -> str:
        """The op's name and the output's number, such as "dense/MatMul:0"."""
        return f"{self.op.name}:{self.value_index}"

    @property
    def graph(self) -> Graph:
        """The graph that the tensor is in."""
        return self.op.graph

    @property
    def device(self) -> str:
        """The device that its op is marked with, or ""."""
        return self.op.device

    @property
    def shape(self) -> TensorShape:
        """What is known of the shape without a run. `tf.shape` gives the shape in a run."""
        # One object for as long as it holds, as in TensorFlow: libraries compare with `is`.
        known = getattr(self, "_known_shape", None)
        if known is None or known.extents != self.extents:
            known = self._known_shape = TensorShape(self.extents)
        return known

    def get_shape(self) -> TensorShape:
        """What is known of the shape without a run."""
        return self.shape

    def set_shape(self, shape: ShapeLike | None) -> None:
        """Adds to what is known of the static shape, and raises ValueError on a conflict. It does not reshape."""
        self.extents = shapes.merge(self.extents, shapes.plain_shape(shape))

    def consumers(self) -> list[Operation]:
        """The ops that read the tensor."""
        return list(self.uses)

    def eval(self, feed_dict: FeedDict | None = None, session: Session | None = None) -> Any:
        """Computes the tensor in `session` or the default one, and gives a NumPy value."""
        return defaults.session_for(self, session).run(self, feed_dict)

    def _shape_tuple(self) -> Shape:
        return self.extents

    def _shape_as_list(self) -> list[int | None] | None:
        return None if self.extents is None else list(self.extents)

    def _as_tf_output(self) -> Tensor:
        return self

    def _rank(self) -> int | None:
        return None if self.extents is None else len(self.extents)

    def __iter__(self) -> Iterator[Tensor]:
        raise OperatorNotAllowedInGraphError(
            f"A graph tensor cannot be iterated ({self.name}); use tf.unstack or tf.map_fn."
        )

    def __contains__(self, item: Any) -> bool:
        raise OperatorNotAllowedInGraphError(f"A graph tensor cannot be searched ({self.name}); use tf.equal.")

    def __bool__(self) -> bool:
        raise OperatorNotAllowedInGraphError(
            f"A graph tensor has no truth value before it runs ({self.name}); "
            "write `if t is not None` to test for one, or tf.cond to branch on its value."
        )

    __nonzero__ = __bool__

    def __len__(self) -> int:
        raise TypeError(f"A graph tensor has no length ({self.name}); use its .shape, or tf.shape.")

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        raise NotImplementedError(f"The graph tensor {self.name} is not an array; get its value with Session.run.")

    def __copy__(self) -> Tensor:
        return self

    def __repr__(self) -> str:
        return f"<tf.Tensor '{self.name}' shape={shapes.format_shape(self.extents)} dtype={self.dtype.name}>"

    def __str__(self) -> str:
        shape = "" if self.extents is None else f", shape={shapes.format_shape(self.extents)}"
        device = f", device={self.device}" if self.device else ""
        return f'Tensor("{self.name}"{shape}, dtype={self.dtype.name}{device})'
