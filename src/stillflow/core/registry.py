"""The op registry: one block of code defines an op's signature, shape rule, kernel and gradient."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from stillflow.core import dtypes, late
from stillflow.core.attrs import coercion_for
from stillflow.core.dtypes import DType
from stillflow.core.roles import Role

if TYPE_CHECKING:
    from stillflow.core.operation import Operation

Kernel = Callable[..., Any]
ShapeRule = Callable[["Operation"], Any]
Gradient = TypeVar("Gradient", bound=Callable[..., Any])

DEFINITIONS: dict[str, OpDefinition] = {}
# None marks an op that passes no gradient; a missing entry is an error to differentiate.
GRADIENTS: dict[str, Callable[..., Any] | None] = {}


class Argument(NamedTuple):
    """One input or output in a signature."""

    name: str
    dtype: DType | None  # a fixed type
    type_attr: str | None  # or the attr that holds the type; a tuple of types if `mixed`
    count_attr: str | None
    mixed: bool
    is_ref: bool
    known: bool
    sizes: bool
    preferred: DType | None

    @property
    def is_list(self) -> bool:
        return self.mixed or self.count_attr is not None


def _parse_argument(text: str) -> Argument:
    name, kind = (part.strip() for part in text.split(":"))
    is_ref = kind.startswith("ref ")
    kind, _, preferred = kind.removeprefix("ref ").partition("=")
    count, star, kind = kind.rpartition("*")
    fixed = getattr(dtypes, kind, None)
    fixed = fixed if isinstance(fixed, DType) else None
    return Argument(
        name.rstrip("!#"),
        fixed,
        None if fixed else kind,
        count or None,
        bool(star and not count),
        is_ref,
        name.endswith(("!", "#")),
        name.endswith("#"),
        dtypes.as_dtype(preferred) if preferred else None,
    )


class OpDefinition:
    """All that Stillflow knows of one op type. `op` documents the fields."""

    def __init__(
        self,
        type: str,
        signature: str,
        kernel: Kernel,
        *,
        shape: ShapeRule | None,
        types: Mapping[str, Collection[DType]],
        host: bool,
        stateful: bool,
        writes: Collection[str],
        handle: bool,
        container: bool,
        role: Role | None,
        blocking: bool,
        collective: bool,
        checkpoint: bool,
        dataset: bool,
        blas: bool,
    ) -> None:
        self.type, self.signature, self.kernel, self.shape_rule, self.types = type, signature, kernel, shape, types
        self.host, self.writes, self.handle, self.container = host, writes, handle, container
        self.role, self.blocking, self.blas = role, blocking, blas
        self.collective, self.checkpoint, self.dataset = collective, checkpoint, dataset
        self.stateful = stateful or handle or container or bool(writes)
        self.dynamic_kernel: Kernel | None = None

    def _arguments(self, side: int) -> tuple[Argument, ...]:
        return tuple(_parse_argument(text) for text in self.signature.split("->")[side].split(",") if text.strip())

    @cached_property
    def inputs(self) -> tuple[Argument, ...]:
        return self._arguments(0)

    @cached_property
    def outputs(self) -> tuple[Argument, ...]:
        return self._arguments(1)

    @cached_property
    def has_lists(self) -> bool:
        return any(each.is_list for each in self.inputs + self.outputs)

    @cached_property
    def keywords(self) -> tuple[str, ...]:
        code = self.kernel.__code__
        return code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]

    @cached_property
    def coercions(self) -> dict[str, Callable[[Any], Any]]:
        """For each attr, from the signature or the kernel's keywords, what puts a value in its plain form."""
        kinds = {}
        for argument in self.inputs + self.outputs:
            if argument.type_attr:
                kinds[argument.type_attr] = "Sequence[DType]" if argument.mixed else "DType"
            if argument.count_attr:
                kinds[argument.count_attr] = "int"
        kinds.update({name: self.kernel.__annotations__[name] for name in self.keywords if name != "ctx"})
        return {name: coercion_for(kind) for name, kind in kinds.items()}

    @cached_property
    def defaults(self) -> dict[str, Any]:
        given = {out.type_attr: out.preferred for out in self.inputs + self.outputs if out.type_attr and out.preferred}
        return {
            name: self.coercions[name](value) for name, value in (given | (self.kernel.__kwdefaults__ or {})).items()
        }

    def complete_attrs(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        """`attrs` in plain form, with defaults filled in. Attrs that the op does not declare are kept."""
        return self.defaults | self.plain_attrs(attrs)

    def plain_attrs(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        complete = {}
        for name, value in attrs.items():
            coerce = self.coercions.get(name)
            try:
                complete[name] = coerce(value) if coerce else value
            except TypeError as error:
                raise TypeError(f"Bad value for '{name}' of a {self.type} op: {error}") from None
        return complete

    def counts(self, arguments: tuple[Argument, ...], attrs: Mapping[str, Any]) -> list[int]:
        """How many tensors each of `inputs` or `outputs` stands for."""
        return [
            attrs[each.count_attr] if each.count_attr else len(attrs[each.type_attr or ""]) if each.mixed else 1
            for each in arguments
        ]

    def flat_inputs(self, attrs: Mapping[str, Any]) -> Sequence[Argument]:
        """The argument that each input tensor belongs to."""
        if not self.has_lists:
            return self.inputs
        return [each for each, count in zip(self.inputs, self.counts(self.inputs, attrs)) for _ in range(count)]

    def dtypes_of(self, arguments: tuple[Argument, ...], attrs: Mapping[str, Any]) -> list[DType]:
        """The type of each tensor in `inputs` or `outputs`."""
        found: list[DType] = []
        for each in arguments:
            kind: Any = each.dtype or attrs[each.type_attr or ""]
            if each.mixed:
                found += kind
            else:
                found += [kind.as_ref if each.is_ref else kind] * (attrs[each.count_attr] if each.count_attr else 1)
        return found

    def gradient(self, function: Gradient) -> Gradient:
        """Registers `function(op, *output_gradients)`, which gives one gradient, or None, for each input."""
        GRADIENTS[self.type] = function
        return function

    def dynamic(self, kernel: Kernel) -> Kernel:
        """Registers a kernel for compiled code in which `!` and `#` inputs keep changing, and so may arrive traced.

        It raises Untraceable where it cannot do without their values.
        """
        self.dynamic_kernel = kernel
        return kernel

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Runs the kernel, so that one kernel can build on another."""
        return self.kernel(*args, **kwargs)


def op(
    type: str,
    signature: str,
    *,
    shape: ShapeRule | None = None,
    types: Collection[DType] | Mapping[str, Collection[DType]] = (),
    host: bool = False,
    stateful: bool = False,
    writes: Collection[str] = (),
    handle: bool = False,
    container: bool = False,
    role: Role | None = None,
    blocking: bool = False,
    collective: bool = False,
    checkpoint: bool = False,
    dataset: bool = False,
    blas: bool = False,
    differentiable: bool = True,
) -> Callable[[Kernel], OpDefinition]:
    """Defines an op type by its kernel, `kernel(xp, *inputs, **attrs)`.

    The signature reads `"values: N*T, axis!: Tidx=int32 -> output: T"`. A type is a dtype or the attr that holds
    one; `N*T` is a list of N tensors, `*T` a list whose types are the tuple T, `ref T` a variable, and `=int32` the
    type that is tried first for a Python value. `!` marks an input whose value the kernel looks at (a shape, an
    axis): it always arrives as NumPy. `#` marks such an input that holds sizes, for a kernel that can take symbolic
    ones; it is then an array of objects. The kernel's keyword parameters are the op's attrs, with their kinds and
    defaults; one named `ctx` receives the op's `Context`. It returns one value for each output of the signature.

    Args:
        shape: gives the static `Shape` of the output, or a list with one for each output tensor.
        types: the types allowed for attr T, or for each attr named.
        host: the kernel needs real NumPy arrays or Python objects, so compiling engines leave it to the host.
        stateful: the op has effects, or its result differs from run to run.
        writes: the inputs that are variables which the kernel changes.
        handle: the kernel has no inputs and gives the session's one object, so it runs when a plan is made.
        container: the op makes or uses a tensor array or a stack, which is an object that lives for one run.
        role: what the op is to the planner, if more than a kernel to run; `core/roles.py` lists them.
        blocking: the op takes from a queue, and may wait for ever for something to fill it.
        collective: all workers of a job run the op together. Its kernel takes an input on whichever device it is.
        checkpoint: the op saves tensors to a checkpoint, or restores them from one.
        dataset: the op's attrs name functions that an input pipeline calls, as a map does for each element.
        blas: its host kernel calls BLAS or LAPACK without going through `xp`, so their threads must be limited.
        differentiable: False for an op that passes no gradient.
    """

    def define(kernel: Kernel) -> OpDefinition:
        allowed = types if isinstance(types, Mapping) else {"T": types} if types else {}
        if type in DEFINITIONS:
            raise ValueError(f"The op type {type} is defined twice.")
        DEFINITIONS[type] = OpDefinition(
            type,
            signature,
            kernel,
            shape=shape,
            types=allowed,
            host=host,
            stateful=stateful,
            writes=writes,
            handle=handle,
            container=container,
            role=role,
            blocking=blocking,
            collective=collective,
            checkpoint=checkpoint,
            dataset=dataset,
            blas=blas,
        )
        if not differentiable:
            GRADIENTS[type] = None
        return DEFINITIONS[type]

    return define


def lookup(type: str) -> OpDefinition | None:
    """The definition of an op type, or None for one that Stillflow cannot run."""
    if type not in DEFINITIONS:
        late.load_family_of(type)
    return DEFINITIONS.get(type)
