"""The `cond_context` and `while_context` collections of a MetaGraph, which TensorFlow needs to differentiate it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.flow.contexts import Branch, Context, Loop
from stillflow.api.flow.recovery import NO_BACK_PROP
from stillflow.core import scopes
from stillflow.core.graph import get_default_graph
from stillflow.core.scopes import GraphKeys


def _rename(proto: Any, rename: Callable[[str], str]) -> Any:
    """Changes every name in a context's message, and in those nested in it."""
    for field, value in proto.ListFields():
        if field.name.endswith("_name"):
            setattr(proto, field.name, rename(value))
        elif field.name.endswith("_names"):
            value[:] = [rename(name) for name in value]
    values = proto.values_def
    external = {rename(outer): rename(inner) for outer, inner in values.external_values.items()}
    values.values[:] = [rename(name) for name in values.values]
    values.external_values.clear()
    values.external_values.update(external)
    for nested in _nested(proto):
        _rename(nested, rename)
    return proto


def _nested(proto: Any) -> list[Any]:
    return [getattr(each, each.WhichOneof("ctxt")) for each in proto.nested_contexts]


def _fill(proto: Any, context: Any) -> set[str]:
    """Gives the names of the tensors that the context around this one may use as they are."""
    proto.context_name = context.name
    own = {tensor.name for op in context.ops for tensor in op.outputs}
    external = {outer.name: inner.name for outer, inner in context.captured.items()}
    if isinstance(context, Branch):
        predicate = context.cond.predicate.name
        proto.pred_name, proto.pivot_name, proto.branch = predicate, context.pivot.name, int(context.truth)
        own -= {each.op.outputs[not context.truth].name for each in context.captured.values()}
        entered = (each.op.inputs[0].name for each in context.captured.values())
        external = {name: name for name in (predicate, *entered)} | external
    else:
        _fill_loop(proto, context)
    for nested in context.nested:
        entry = proto.nested_contexts.add()
        own |= _fill(entry.while_ctxt if isinstance(nested, Loop) else entry.cond_ctxt, nested)
    proto.values_def.values.extend(sorted(own | external.keys()))
    proto.values_def.external_values.update(external)
    return own if isinstance(context, Branch) else {tensor.name for tensor in context.exits}


def _fill_loop(proto: Any, loop: Loop) -> None:
    proto.parallel_iterations, proto.back_prop = loop.parallel_iterations, loop.back_prop
    proto.swap_memory, proto.pivot_name = loop.swap_memory, loop.predicate.name
    proto.pivot_for_pred_name, proto.pivot_for_body_name = loop.header_pivot.name, loop.pivot.name
    proto.loop_enter_names.extend(tensor.name for tensor in loop.enters)
    proto.loop_exit_names.extend(tensor.name for tensor in loop.exits)
    if loop.maximum_iterations is not None:
        proto.maximum_iterations_name = loop.maximum_iterations.name


class ImportedContext:
    """A context from a MetaGraph, kept to be written back. Gradients go by the graph's structure instead."""

    def __init__(self, proto: Any, import_scope: str | None = None) -> None:
        self.proto = _rename(_copy(proto), lambda name: scopes.prepend_name_scope(name, import_scope))
        self.name, ops = self.proto.context_name, get_default_graph().ops
        pending = [self.proto]
        while pending:
            each = pending.pop()
            pending += _nested(each)
            if not getattr(each, "back_prop", True) and (op := ops.get(each.pivot_name.partition(":")[0])):
                vars(op)[NO_BACK_PROP] = True

    def to_proto(self, export_scope: str | None = None) -> Any:
        """The message again."""
        return to_proto(self, export_scope)


def _copy(proto: Any) -> Any:
    return type(proto).FromString(proto.SerializeToString())


def to_proto(context: Context | ImportedContext, export_scope: str | None = None) -> Any:
    from stillflow.formats import protos

    if export_scope and not context.name.startswith(export_scope):
        return None
    if isinstance(context, ImportedContext):
        proto = _copy(context.proto)
    else:
        proto = protos.WhileContextDef() if isinstance(context, Loop) else protos.CondContextDef()
        _fill(proto, context)
    return _rename(proto, lambda name: scopes.strip_name_scope(name, export_scope))


def register(context: Context) -> None:
    """Lists a finished context where an export finds it."""
    if context.outer:
        context.outer.nested.append(context)
    else:
        key = GraphKeys.WHILE_CONTEXT if isinstance(context, Loop) else GraphKeys.COND_CONTEXT
        # A function's body shares its collections with the outer graph, which does not have these ops.
        if not context.graph.building_function:
            context.graph.add_to_collection(key, context)


scopes.register_proto_function(GraphKeys.COND_CONTEXT, "CondContextDef", to_proto, ImportedContext)
scopes.register_proto_function(GraphKeys.WHILE_CONTEXT, "WhileContextDef", to_proto, ImportedContext)
