"""Graphs, ops, attrs and functions as protobuf messages. graph_reader.py goes the other way."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from stillflow.core import dtypes
from stillflow.core.attrs import FunctionRef, to_bytes
from stillflow.core.dtypes import DType
from stillflow.core.function import Function
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.registry import OpDefinition
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.formats import protos, tensor_proto

# The key in `Graph.attachments` of the library's map from a function's name to that of its gradient.
FUNCTION_GRADIENTS = "function_gradients"
# The key of the least version that a reader of the imported nodes needs.
MIN_CONSUMER = "min_consumer"
_LAST_WRITTEN, _MOST_KEPT_BYTES = "last written GraphDef", 1 << 24
# The first consumer that knew function libraries in their present form.
_LIBRARY_CONSUMER = 12

_SCALAR_FIELDS: dict[Any, tuple[str, Callable[[Any], Any]]] = {
    bool: ("b", bool),
    int: ("i", int),
    float: ("f", float),
    str: ("s", to_bytes),
    bytes: ("s", bytes),
    DType: ("type", int),
}
_KIND_NAMES = {
    "str": "string",
    "bytes": "string",
    "DType": "type",
    "TensorShape": "shape",
    "Array": "tensor",
    "FunctionRef": "func",
}


def _write_message(proto: Any, value: Any, dtype: DType | None) -> None:
    if isinstance(value, TensorShape):
        tensor_proto.write_shape(proto, value.extents)
    elif isinstance(value, FunctionRef):
        proto.name = value.name
        for name, each in value.attrs:
            write_attr(proto.attr[name], each)
    else:
        tensor_proto.write_tensor(proto, value, dtype)


def _message_field(value: Any) -> str:
    for kind, field in ((TensorShape, "shape"), (FunctionRef, "func"), (np.ndarray, "tensor")):
        if isinstance(value, kind):
            return field
    raise TypeError(f"An attr cannot hold {value!r:.100}.")


def write_attr(proto: Any, value: Any, dtype: DType | None = None) -> None:
    """Fills an empty AttrValue. `dtype` is that of a tensor whose array does not tell."""
    if scalar := _SCALAR_FIELDS.get(type(value)):
        setattr(proto, scalar[0], scalar[1](value))
    elif type(value) in (tuple, list):
        proto.list.SetInParent()
        for item in value:
            if scalar := _SCALAR_FIELDS.get(type(item)):
                getattr(proto.list, scalar[0]).append(scalar[1](item))
            else:
                _write_message(getattr(proto.list, _message_field(item)).add(), item, None)
    elif isinstance(value, np.generic):
        write_attr(proto, value.item())
    else:
        _write_message(getattr(proto, _message_field(value)), value, dtype)


def attr_to_proto(value: Any) -> Any:
    proto = protos.AttrValue()
    write_attr(proto, value)
    return proto


def _read_function_ref(proto: Any) -> FunctionRef:
    return FunctionRef(proto.name, tuple((name, attr_from_proto(proto.attr[name])) for name in sorted(proto.attr)))


_READERS: dict[str, Callable[[Any], Any]] = {
    "s": bytes,
    "i": int,
    "f": float,
    "b": bool,
    "type": dtypes.as_dtype,
    "shape": TensorShape,
    "tensor": tensor_proto.proto_to_array,
    "func": _read_function_ref,
}


def attr_from_proto(proto: Any) -> Any:
    field = proto.WhichOneof("value")
    if field == "list":
        return tuple(_READERS[kind.name](item) for kind, items in proto.list.ListFields() for item in items)
    if field == "placeholder":
        raise ValueError(f"it is the parameter ${proto.placeholder} of a function template, which is not supported")
    return () if field is None else _READERS[field](getattr(proto, field))


def _input_name(tensor: Tensor) -> str:
    return tensor.name if tensor.value_index else tensor.op.name


def _write_node(node: Any, op: Operation, name_of: Callable[[Tensor], str] = _input_name) -> None:
    node.name, node.op, node.device = op.name, op.type, op.device
    node.input.extend([*map(name_of, op.inputs), *(f"^{other.name}" for other in op.control_inputs)])
    attrs, dtype = node.attr, op.attrs["dtype"] if op.type == "Const" else None
    for name, value in op.attrs.items():
        write_attr(attrs[name], value, dtype)


def node_to_proto(op: Operation) -> Any:
    node = protos.NodeDef()
    _write_node(node, op)
    return node


def _check_size(ops: Iterable[Operation]) -> None:
    sizes = {op.name: op.attrs["value"].nbytes for op in ops if op.type == "Const" and any(op.attrs["value"].strides)}
    if sum(sizes.values()) > tensor_proto.MAX_MESSAGE_BYTES:
        raise ValueError(
            f"GraphDef cannot be larger than 2GB. Its largest constant is {max(sizes, key=sizes.__getitem__)!r}; "
            "feed such data through a placeholder instead."
        )


def graph_to_proto(graph: Graph, from_version: int | None = None, add_shapes: bool = False, into: Any = None) -> Any:
    """The GraphDef of the ops made after `from_version`."""
    proto = protos.GraphDef() if into is None else into
    key = graph.version, from_version, add_shapes
    if graph.finalized and graph.attachments.get(_LAST_WRITTEN, (None,))[0] == key:
        proto.ParseFromString(graph.attachments[_LAST_WRITTEN][1])
        return proto
    ops = [op for op in graph.get_operations() if op.id > (from_version or 0)]
    _check_size(ops)
    for op in ops:
        node = proto.node.add()
        _write_node(node, op)
        if add_shapes and op.outputs:
            shapes = node.attr["_output_shapes"].list.shape
            for tensor in op.outputs:
                tensor_proto.write_shape(shapes.add(), tensor.extents)
    proto.versions.producer, proto.versions.min_consumer = graph.producer, graph.attachments.get(MIN_CONSUMER, 0)
    for function in _all_functions(graph):
        proto.library.function.append(function_to_proto(function))
        proto.versions.min_consumer = max(proto.versions.min_consumer, _LIBRARY_CONSUMER)
    for name, gradient in graph.attachments.get(FUNCTION_GRADIENTS, {}).items():
        proto.library.gradient.add(function_name=name, gradient_func=gradient)
    # A managed session's graph is closed, and is written again with every checkpoint.
    if graph.finalized and proto.ByteSize() < _MOST_KEPT_BYTES:
        graph.attachments[_LAST_WRITTEN] = key, proto.SerializeToString()
    return proto


def _all_functions(graph: Graph) -> Iterable[Function]:
    """The graph's functions, and those that were defined inside them."""
    found: dict[str, Function] = {}
    graphs = [graph]
    while graphs:
        for name, function in graphs.pop().functions.items():
            if name not in found:
                found[name] = function
                if function.proto is None:
                    graphs.append(function.graph)
    return found.values()


def _name_in_function(tensor: Tensor) -> str:
    """`node:argument:index`, where the index counts within one output argument of the op's signature."""
    op, index = tensor.op, tensor.value_index
    if op.definition is not None:
        outputs = op.definition.outputs
        for argument, count in zip(outputs, op.definition.counts(outputs, op.attrs)):
            if index < count:
                return f"{op.name}:{argument.name}:{index}"
            index -= count
    elif op.type in op.graph.functions:
        return f"{op.name}:{function_to_proto(op.graph.functions[op.type]).signature.output_arg[index].name}:0"
    return f"{op.name}:output:{index}"


def function_to_proto(function: Function) -> Any:
    if function.proto is not None:
        return function.proto
    proto = protos.FunctionDef(signature={"name": function.name})
    parameters = {tensor.op for tensor in function.inputs}
    body = [op for op in function.graph.get_operations() if op not in parameters]
    taken = {op.name for op in body}

    def declare(arguments: Any, tensor: Tensor) -> str:
        name = re.sub(r"[^a-z0-9_]", "_", tensor.op.name.lower())
        name = name if name[0].isalpha() else f"arg{name}"
        while name in taken:
            name += f"_{len(arguments)}"
        taken.add(name)
        return arguments.add(name=name, type=int(tensor.dtype.base_dtype)).name

    names = {tensor: declare(proto.signature.input_arg, tensor) for tensor in function.inputs}
    controls = {f"^{tensor.op.name}": f"^{name}" for tensor, name in names.items()}

    def name_of(tensor: Tensor) -> str:
        return names.get(tensor) or _name_in_function(tensor)

    for op in body:
        node = proto.node_def.add()
        _write_node(node, op, name_of)
        node.input[:] = [controls.get(name, name) for name in node.input]
    for tensor in function.outputs:
        proto.ret[declare(proto.signature.output_arg, tensor)] = name_of(tensor)
    for op in function.effects:
        proto.signature.control_output.append(op.name)
        proto.control_ret[op.name] = op.name
    proto.signature.is_stateful = any(op.definition is None or op.definition.stateful for op in body)
    return proto


def op_def_to_proto(definition: OpDefinition | None) -> Any:
    if definition is None:
        return None
    proto = protos.OpDef(name=definition.type, is_stateful=definition.stateful and not definition.writes)
    kinds = {}
    for arguments, listed in ((definition.inputs, proto.input_arg), (definition.outputs, proto.output_arg)):
        for each in arguments:
            listed.add(
                name=each.name,
                type=each.dtype and int(each.dtype),
                type_attr=None if each.mixed else each.type_attr,
                type_list_attr=each.type_attr if each.mixed else None,
                number_attr=each.count_attr,
                is_ref=each.is_ref,
            )
            kinds.update({each.type_attr: "Sequence[DType]" if each.mixed else "DType", each.count_attr: "int"})
    for name in definition.coercions:
        kind = kinds.get(name) or definition.kernel.__annotations__[name]
        item = kind.removeprefix("Sequence[").removesuffix("]")
        item_name = _KIND_NAMES.get(item, item)
        attr = proto.attr.add(name=name, type=item_name if item == kind else f"list({item_name})")
        if name in definition.defaults:
            write_attr(attr.default_value, definition.defaults[name])
        if name in definition.types:
            write_attr(attr.allowed_values, sorted(definition.types[name], key=int))
    return proto
