"""The graph: its ops, their names, and its collections."""

from __future__ import annotations

import re
import threading
from collections.abc import Hashable, Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from stillflow.core import defaults, late, origin, registry
from stillflow.core.attrs import to_text
from stillflow.core.building import Building, Dependencies, Setting
from stillflow.core.devices import DeviceSpec, canonical_name
from stillflow.core.dtypes import DType, as_dtype
from stillflow.core.kinds import DeviceLike, Message, Symbolic
from stillflow.core.operation import Operation
from stillflow.core.private_names import also_private
from stillflow.core.suggestions import did_you_mean
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.core.composites import IndexedSlices
    from stillflow.core.function import Function

# What TensorFlow 1.15 writes as a GraphDef's producer.
GRAPH_DEF_VERSION = 134

_VALID_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\-/>]*\Z")
_VALID_INNER_NAME = re.compile(r"[A-Za-z0-9_.\-/>]*\Z")


def outside_its_loop(tensor: Tensor) -> ValueError:
    return ValueError(f"Cannot use '{tensor.op.name}' outside the while loop that it is in. Make it a loop variable.")


@also_private("finalized seed version", _last_id="version", _nodes_by_name="ops", _functions="functions")
class Graph:
    """A set of operations, and the tensors that flow between them."""

    building_function = False
    # The seed that each new graph has.
    first_seed: int | None = None

    def __init__(self) -> None:
        self.ops: dict[str, Operation] = {}
        self.functions: dict[str, Function] = {}
        self.building = Building()
        self.seed = self.first_seed
        self.version = 0
        self.producer = GRAPH_DEF_VERSION
        self.finalized = False
        # Per-graph state of higher layers (variable stores, layer counters), each under a key of its own.
        self.attachments: dict[Any, Any] = {}
        self._name_counts: dict[str, int] = {}
        self._collections: dict[Any, list[Any]] = {}
        self._unfeedable: set[Tensor] = set()
        self._unfetchable: set[Operation] = set()
        self._lock = threading.RLock()

    def add_op(
        self,
        type: str,
        inputs: list[Tensor],
        dtypes: Sequence[DType],
        name: str,
        attrs: dict[str, Any],
        control_inputs: Sequence[Operation] = (),
        device: str = "",
    ) -> Operation:
        """Adds an op under the open scopes. `name` is final and unique; `attrs` are plain and complete."""
        self._check_open()
        building = self.building
        if building.flow_context is None and not building.is_wiring:
            for tensor in inputs:
                if (context := tensor.op.flow_context) is not None and context.loop is not None:
                    raise outside_its_loop(tensor)
        op = Operation()
        op.graph, op.name, op.type, op.inputs, op.attrs, op.device = self, name, type, inputs, attrs, device
        op.definition = definition = registry.lookup(type)
        op.role = definition.role if definition else None
        op.outputs = [Tensor(op, index, dtype) for index, dtype in enumerate(dtypes)]
        op.control_inputs, op.flow_context, op.origin = list(control_inputs), building.flow_context, origin.caller()
        infer_shapes(op)
        with self._lock:
            if name in self.ops:
                raise ValueError(f"Duplicate node name in graph: '{name}'")
            self.version = op.id = self.version + 1
            self.ops[name] = op
        for tensor in inputs:
            tensor.uses.append(op)
        if building.dependencies:
            op.add_control_inputs(building.control_inputs_for(inputs))
            for block in building.dependencies:
                block.made.add(op)
        if type in building.gradient_overrides:
            attrs["_gradient_op_type"] = building.gradient_overrides[type]
        if building.devices or building.colocations:
            building.place(op)
        if building.container and attrs.get("container") == "":
            attrs["container"] = building.container
        if op.flow_context is not None:
            op.flow_context.adopt(op)
        return op

    def create_op(
        self,
        op_type: str,
        inputs: Sequence[Tensor],
        dtypes: Sequence[Any] | None = None,
        input_types: Sequence[Any] | None = None,
        name: str | None = None,
        attrs: Mapping[str, Any] | None = None,
        op_def: Message | None = None,
        compute_shapes: bool = True,
        compute_device: bool = True,
    ) -> Operation:
        """TensorFlow's low-level constructor, whose `attrs` are AttrValue protobufs. Shapes are always computed."""
        if not all(isinstance(each, Tensor) for each in inputs):
            raise TypeError(f"The inputs of an op must be tensors, not {inputs!r}.")
        if input_types and not all(as_dtype(kind).is_compatible_with(t.dtype) for kind, t in zip(input_types, inputs)):
            raise TypeError(f"The inputs of {name or op_type} do not have the types {list(input_types)}.")
        if op_def is not None and op_def.name != op_type:
            raise ValueError(f"op_def describes {op_def.name}, not {op_type}.")
        plain = {key: late.attr_from_proto(value) for key, value in (attrs or {}).items()}
        if definition := registry.lookup(op_type):
            plain = definition.complete_attrs(plain)
            dtypes = definition.dtypes_of(definition.outputs, plain)
        name = name or op_type
        name = name[:-1] if name.endswith("/") else self.unique_name(name)
        with Setting(self.building, devices=self.building.devices if compute_device else ()):
            return self.add_op(op_type, list(inputs), [as_dtype(each) for each in dtypes or ()], name, plain)

    def _check_open(self) -> None:
        if self.finalized:
            raise RuntimeError("Graph is finalized and cannot be modified. Build every op before the run loop.")

    def finalize(self) -> None:
        """Makes any later new op an error, which catches a training loop that grows the graph."""
        self.finalized = True

    def _unsafe_unfinalize(self) -> None:
        self.finalized = False

    def as_default(self) -> defaults.Pushed:
        """A `with` block in which this thread's new ops go into this graph."""
        return defaults.Pushed(defaults.stacks.graphs, self)

    def switch_to_thread_local(self) -> None:
        """Does nothing: each thread has its own open scopes from the start."""

    def as_graph_def(self, from_version: int | None = None, add_shapes: bool = False) -> Message:
        """The graph as a GraphDef. `add_shapes` stores each op's static shapes as `_output_shapes`."""
        return late.graph_to_proto(self, from_version, add_shapes)

    @property
    def graph_def_versions(self) -> Message:
        """The VersionDef that the graph is written with."""
        return self.as_graph_def(from_version=self.version).versions

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """`name` under the open name scope, with a suffix such as "_1" if it is taken."""
        scope = self.building.name_scope
        if scope:
            name = f"{scope}/{name}"
        return self.claim_name(name, mark_as_used)

    def claim_name(self, name: str, mark_as_used: bool = True) -> str:
        """`name`, or the first of `name_1`, `name_2`... that is free. Letter case does not tell names apart."""
        counts, key = self._name_counts, name.lower()
        with self._lock:
            count = counts.get(key, 0)
            if mark_as_used:
                counts[key] = count + 1
            if not count:
                return name
            while f"{key}_{count}" in counts:
                count += 1
            if mark_as_used:
                counts[f"{key}_{count}"] = 1
        return f"{name}_{count}"

    def scoped_name(self, name: str | None) -> str:
        """The full name of the scope that `name_scope(name)` opens, which is also the name an op takes."""
        if not name:
            return ""
        name = to_text(name)
        if not (_VALID_INNER_NAME if self.building.name_scope else _VALID_NAME).match(name):
            raise ValueError(f"{name!r} is not a valid scope name: use letters, digits and any of _ . - /")
        return name[:-1] if name[-1] == "/" else self.unique_name(name)

    def name_scope(self, name: str | None) -> Setting:
        """A `with` block that puts "name/" before the names of new ops.

        A name that ends in a slash is used as it is, and None or "" goes back to the top.
        """
        scope = self.scoped_name(name)
        return Setting(self.building, scope and scope + "/", name_scope=scope)

    def get_name_scope(self) -> str:
        """The open name scope, without a final slash."""
        return self.building.name_scope

    def control_dependencies(self, control_inputs: Iterable[Any] | None) -> Setting:
        """A `with` block whose new ops run only after `control_inputs`. None lifts those of outer blocks."""
        if control_inputs is None:
            return Setting(self.building, dependencies=(), flow_context=None)
        block = Dependencies([self._operation_behind(each) for each in control_inputs])
        return Setting(self.building, dependencies=(*self.building.dependencies, block))

    def _operation_behind(self, element: Any) -> Operation:
        # A resource variable and IndexedSlices stand for the op that makes them.
        if not isinstance(element, Tensor) and isinstance(getattr(element, "op", None), Operation):
            element = element.op
        found = self.as_graph_element(element)
        return found.op if isinstance(found, Tensor) else found

    def device(self, device_name_or_function: DeviceLike | None) -> Setting:
        """A `with` block that marks new ops with a device: a name, a function of the op, or None for none.

        The mark is kept and saved, but the engine chooses where ops run.
        """
        device = device_name_or_function
        device = device if device is None or callable(device) else canonical_name(device)
        return Setting(self.building, devices=(*self.building.devices, device))

    def colocate_with(self, op: Operation | Symbolic | IndexedSlices | None, ignore_existing: bool = False) -> Setting:
        """A `with` block that marks new ops as belonging on the device of `op`."""
        if op is None and not ignore_existing:
            raise ValueError("colocate_with(None) needs ignore_existing=True.")
        kept = () if ignore_existing else self.building.colocations
        added = () if op is None else (op if isinstance(op, Operation) else op.op,)
        return Setting(self.building, devices=(), colocations=kept + added)

    def gradient_override_map(self, op_type_map: Mapping[str, str]) -> Setting:
        """A `with` block whose new ops take other gradients: {op type: name given to `RegisterGradient`}."""
        if not isinstance(op_type_map, dict) or not all(
            isinstance(x, str) for pair in op_type_map.items() for x in pair
        ):
            raise TypeError("op_type_map must be a dictionary from op types to names of registered gradients.")
        return Setting(self.building, gradient_overrides=self.building.gradient_overrides | op_type_map)

    def container(self, container_name: str) -> Setting:
        """A `with` block whose new variables, queues and tables are in the named container."""
        return Setting(self.building, container_name, container=container_name)

    def _apply_device_functions(self, op: Any) -> None:
        """Keras learns the current device by passing an object that only has `_set_device`."""
        placed: Any = SimpleNamespace(device=getattr(op, "device", None) or "", type="NoOp", name="", node_def=None)
        self.building.choose_device(op if isinstance(op, Operation) else placed)
        if placed.device and not isinstance(op, Operation):
            op._set_device(DeviceSpec.from_string(placed.device))

    # TensorFlow's graph in C, which libraries only hand back to it.
    _c_graph = property(lambda self: self)

    def _get_control_flow_context(self) -> Any:
        return self.building.flow_context

    def get_operations(self) -> list[Operation]:
        """A list of all ops, in the order in which they were made."""
        return list(self.ops.values())

    def get_operation_by_name(self, name: str) -> Operation:
        """The op with a name such as "dense/MatMul". Raises KeyError if there is none."""
        if not isinstance(name, str):
            raise TypeError(f"An operation's name is a string, not {type(name).__name__}.")
        return self.as_graph_element(name, allow_tensor=False)

    def get_tensor_by_name(self, name: str) -> Tensor:
        """The tensor with a name such as "dense/MatMul:0". Raises KeyError if there is none."""
        if not isinstance(name, str):
            raise TypeError(f"A tensor's name is a string, not {type(name).__name__}.")
        return self.as_graph_element(name, allow_operation=False)

    def as_graph_element(self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True) -> Any:
        """This graph's tensor or op for a name, a variable, a tensor or an op."""
        if not (allow_tensor or allow_operation):
            raise ValueError("allow_tensor and allow_operation cannot both be False.")
        if callable(getattr(obj, "_as_graph_element", None)):
            obj = obj._as_graph_element()
        if isinstance(obj, str | bytes):
            name = to_text(obj)
            return self._tensor_named(name, allow_tensor) if ":" in name else self._op_named(name, allow_operation)
        if (allow_tensor and isinstance(obj, Tensor)) or (allow_operation and isinstance(obj, Operation)):
            if obj.graph is not self:
                raise ValueError(f"{obj!r} is not an element of this graph: it was built in another one.")
            return obj
        wanted = " or ".join(["Tensor"] * allow_tensor + ["Operation"] * allow_operation)
        raise TypeError(f"Can not convert a {type(obj).__name__} into a {wanted}.")

    def _tensor_named(self, name: str, allowed: bool) -> Tensor:
        op_name, _, index = name.partition(":")
        if not allowed:
            raise ValueError(f"The name {name!r} refers to a tensor, not an operation. Did you mean {op_name!r}?")
        if not index.isdecimal():
            raise ValueError(f"{name!r} is not a tensor's name, which reads 'operation:index', as '{op_name}:0' does.")
        op = self.ops.get(op_name)
        if op is None:
            hint = did_you_mean(op_name, self.ops, ":0")
            raise KeyError(f"The tensor {name!r} does not exist: the graph has no operation {op_name!r}.{hint}")
        if int(index) >= len(op.outputs):
            raise KeyError(f"The tensor {name!r} does not exist: {op_name!r} has {len(op.outputs)} outputs.")
        return op.outputs[int(index)]

    def _op_named(self, name: str, allowed: bool) -> Operation:
        op = self.ops.get(name)
        if op is not None and allowed:
            return op
        if op is not None:
            fix = f"Did you mean its output '{name}:0'?" if op.outputs else "It has no outputs."
            raise ValueError(f"{name!r} names an operation, not a tensor. {fix}")
        if allowed:
            raise KeyError(f"The graph has no operation {name!r}.{did_you_mean(name, self.ops)}")
        hint = did_you_mean(name, self.ops, ":0")
        raise ValueError(f"{name!r} is not a tensor's name, which reads 'operation:index'.{hint}")

    def prevent_feeding(self, tensor: Tensor) -> None:
        """Makes it an error to feed the tensor."""
        self._unfeedable.add(tensor)

    def is_feedable(self, tensor: Tensor) -> bool:
        """Whether a run may feed the tensor."""
        return tensor not in self._unfeedable

    def prevent_fetching(self, op: Operation) -> None:
        """Makes it an error to fetch the op or its outputs."""
        self._unfetchable.add(op)

    def is_fetchable(self, tensor_or_op: Tensor | Operation) -> bool:
        """Whether a run may fetch this. What is inside a cond or a loop cannot be."""
        return (tensor_or_op.op if isinstance(tensor_or_op, Tensor) else tensor_or_op) not in self._unfetchable

    @property
    def collections(self) -> list[Any]:
        """The keys of all collections."""
        return list(self._collections)

    def get_all_collection_keys(self) -> list[str]:
        """The keys of the collections that are named by strings."""
        return [key for key in self._collections if isinstance(key, str)]

    def get_collection_ref(self, name: Hashable) -> list[Any]:
        """The collection's own list, made if need be. Changing it changes the collection."""
        return self._collections.setdefault(name, [])

    def get_collection(self, name: Hashable, scope: str | None = None) -> list[Any]:
        """A copy of a collection's list. `scope` is a regular expression for the start of the items' names."""
        items = self._collections.get(name, [])
        if scope is None:
            return list(items)
        pattern = re.compile(scope)
        return [item for item in items if hasattr(item, "name") and pattern.match(item.name)]

    def add_to_collection(self, name: Hashable, value: object) -> None:
        """Appends `value` to a collection, even if it is there already."""
        self._check_open()
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: Iterable[Hashable], value: object) -> None:
        """Appends `value` to each of the named collections."""
        for name in [names] if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def clear_collection(self, name: Hashable) -> None:
        """Removes a collection."""
        self._check_open()
        self._collections.pop(name, None)


def infer_shapes(op: Operation) -> None:
    """Sets the static shapes of an op's outputs from its inputs'."""
    rule = op.definition and op.definition.shape_rule
    if rule is None:
        return
    try:
        found = rule(op)
    except ValueError as error:
        raise ValueError(f"{error} for '{op.name}' (op: '{op.type}') with inputs: {op.describe_inputs()}.") from None
    if type(found) is list:
        for tensor, shape in zip(op.outputs, found):
            tensor.extents = shape
    elif op.outputs:
        op.outputs[0].extents = found


def get_default_graph() -> Graph:
    """The graph that new ops go into: that of this thread's innermost `as_default` block, or the global one."""
    stacks = defaults.stacks
    if stacks.graphs:
        return stacks.graphs[-1]
    if stacks.base_graph is None:
        stacks.base_graph = Graph()
    return stacks.base_graph


def reset_default_graph() -> None:
    """Replaces the global graph with an empty one. It cannot be called inside an `as_default` block."""
    stack = defaults.stacks.graphs
    # An InteractiveSession holds its graph on the stack without a `with` block.
    if any(graph.attachments.get("interactive") is None for graph in stack):
        raise AssertionError(
            "reset_default_graph() cannot be used inside `with graph.as_default()` or `with Session()`."
        )
    stack.clear()
    defaults.stacks.base_graph = None
