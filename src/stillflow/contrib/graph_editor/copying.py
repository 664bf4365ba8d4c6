"""Copying ops, within a graph or to another. The names that end in _ are about the copy, as handlers expect."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from stillflow.contrib.graph_editor import elements, selection
from stillflow.contrib.graph_editor.views import SubGraphView, make_view
from stillflow.core import nest, roles
from stillflow.core.graph import Graph
from stillflow.core.kinds import Nest
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys
from stillflow.core.tensor import Tensor
from stillflow.formats.graph_proto import attr_from_proto

if TYPE_CHECKING:
    from stillflow.contrib.graph_editor.elements import Elements

_STANDARD_COLLECTIONS = {value for value in vars(GraphKeys).values() if isinstance(value, str)}


class Copying:
    """A copy in progress: the `info` that each handler gets."""

    def __init__(self, view: SubGraphView, graph: Graph, scope: str, source_scope: str) -> None:
        self.sgv, self.ops = view, frozenset(view.ops)
        self.graph, self.graph_, self.scope, self.scope_ = view.graph, graph, source_scope, scope
        self.transformed_ops: dict[Operation, Operation] = {}
        self.transformed_ts: dict[Tensor, Tensor] = {}
        self.keys_of: dict[Operation | Tensor, list[str]] = {}
        for key in view.graph.get_all_collection_keys() if view else ():
            for item in view.graph.get_collection(key):
                if isinstance(item, Operation | Tensor):
                    self.keys_of.setdefault(item, []).append(key)

    def new_name(self, name: str) -> str:
        """A name, moved from the source's scope to the copy's."""
        if not name.startswith(self.scope):
            raise ValueError(f"{name} is not inside src_scope={self.scope!r}.")
        return self.scope_ + name.removeprefix(self.scope)


def replace_t_with_placeholder_handler(info: Copying, t: Tensor) -> Tensor:
    """An input from outside becomes a placeholder."""
    with info.graph_.as_default():
        return elements.make_placeholder_from_tensor(t, info.scope_)


def keep_t_if_possible_handler(info: Copying, t: Tensor) -> Tensor:
    """An input from outside stays, unless the copy is in another graph."""
    return t if info.graph is info.graph_ else replace_t_with_placeholder_handler(info, t)


def assign_renamed_collections_handler(info: Copying, elem: Operation | Tensor, elem_: Operation | Tensor) -> None:
    """A copy joins its original's collections. Those that are not standard move to the copy's scope."""
    for key in elements.distinct(info.keys_of.get(elem, ())):
        info.graph_.add_to_collection(key if key in _STANDARD_COLLECTIONS else info.new_name(key), elem_)


def transform_op_if_inside_handler(info: Copying, op: Operation, keep_if_possible: bool = True) -> Operation | None:
    """A control input becomes its copy. One from outside stays if it can, and is otherwise dropped."""
    return info.transformed_ops.get(op, op if keep_if_possible and info.graph is info.graph_ else None)


def copy_op_handler(
    info: Copying,
    op: Operation,
    new_inputs: list[Tensor],
    copy_shape: bool = False,
    nodedef_fn: Callable[[Any], Any] | None = None,
) -> tuple[Operation, list[Tensor]]:
    """The same op on other inputs. `nodedef_fn` may edit its NodeDef first."""
    kind, name, attrs, device = op.type, info.graph_.unique_name(info.new_name(op.name)), dict(op.attrs), op.device
    if nodedef_fn is not None:
        node = op.node_def
        node.name = name
        node = nodedef_fn(node)
        kind, name, device = node.op, node.name, node.device
        attrs = {key: attr_from_proto(value) for key, value in node.attr.items()}
        attrs = op.definition.complete_attrs(attrs) if op.definition and kind == op.type else attrs
    if info.graph is not info.graph_:
        attrs.pop("_class", None)
    made = info.graph_.add_op(kind, list(new_inputs), [each.dtype for each in op.outputs], name, attrs, device=device)
    for old, new in zip(op.outputs, made.outputs):
        # A loop's shapes cannot be inferred before its back edges are there.
        if copy_shape or op.role in roles.ROUTING or op.definition is None:
            new.extents = old.extents if op.role in roles.ROUTING else new.shape.merge_with(old.shape).extents
    return made, made.outputs


class TransformerInfo:
    """Leads from originals to their copies, and back."""

    def __init__(self, info: Copying) -> None:
        # Programs read these two by TensorFlow's private names.
        self._transformed_ops, self._transformed_ts = info.transformed_ops, info.transformed_ts

    def _pairs(self) -> dict[Any, Any]:
        return {**self._transformed_ops, **self._transformed_ts}

    def transformed(self, original: Any, missing_fn: Callable[[Any], Any] | None = None) -> Any:
        """The copies of ops or tensors, in any nesting. One that has none gives None, or `missing_fn` of it."""
        return _looked_up(self._pairs(), original, missing_fn)

    def original(self, transformed: Any, missing_fn: Callable[[Any], Any] | None = None) -> Any:
        """The other way round."""
        return _looked_up({new: old for old, new in self._pairs().items()}, transformed, missing_fn)

    def __str__(self) -> str:
        return "\n".join(f"{old.name} => {new.name}" for old, new in self._transformed_ops.items())


def _looked_up(pairs: dict[Any, Any], keys: Any, missing: Any) -> Any:
    table = pairs | {key.name: value for key, value in pairs.items()}
    return nest.map_structure(lambda key: table[key] if key in table else missing and missing(key), keys)


class Transformer:
    """Copies a view. Each attribute is a handler that may be replaced."""

    def __init__(self) -> None:
        self.transform_op_handler: Callable[..., Any] = copy_op_handler
        self.transform_control_input_handler: Callable[..., Any] = transform_op_if_inside_handler
        self.assign_collections_handler: Callable[..., Any] = assign_renamed_collections_handler
        self.transform_external_input_handler: Callable[..., Any] = replace_t_with_placeholder_handler
        self.transform_external_hidden_input_handler: Callable[..., Any] = keep_t_if_possible_handler

    def _copy_ops(self, info: Copying) -> dict[Tensor, Tensor]:
        """Gives what stands for each input from outside."""
        shown, outside, early = set(info.sgv.inputs), dict[Tensor, Tensor](), []
        for op in sorted(info.ops, key=lambda op: op.id):
            inputs: list[Tensor] = []
            for index, each in enumerate(op.inputs):
                if each in info.transformed_ts:
                    inputs.append(info.transformed_ts[each])
                elif each.op in info.ops:
                    # Its op comes later, as that of a loop's back edge does.
                    early.append((op, index, each))
                    is_back_edge = op.role is roles.MERGE and inputs
                    inputs.append(inputs[0] if is_back_edge else replace_t_with_placeholder_handler(info, each))
                else:
                    handlers = self.transform_external_hidden_input_handler, self.transform_external_input_handler
                    if each not in outside:
                        outside[each] = handlers[each in shown](info, each)
                    inputs.append(outside[each])
            made, outputs = self.transform_op_handler(info, op, inputs)
            if made is op:
                raise ValueError(f"transform_op_handler must make a new op, but gave {op.name} back.")
            info.transformed_ops[op] = made
            info.transformed_ts.update(zip(op.outputs, outputs))
            for pair in ((op, made), *zip(op.outputs, outputs)):
                self.assign_collections_handler(info, *pair)
        for op, index, each in early:
            info.transformed_ops[op].replace_input(index, info.transformed_ts[each])
        return outside

    def __call__(
        self,
        sgv: SubGraphView | Elements,
        dst_graph: Graph,
        dst_scope: str,
        src_scope: str = "",
        reuse_dst_scope: bool = False,
    ) -> tuple[SubGraphView, TransformerInfo]:
        """Gives a view of the copy, with its ends in the order of the original's, and what leads between the two."""
        if not isinstance(dst_graph, Graph):
            raise TypeError(f"dst_graph must be a graph, not {dst_graph!r}.")
        if dst_scope and not reuse_dst_scope:
            dst_scope = dst_graph.unique_name(dst_scope.removesuffix("/"))
        info = Copying(make_view(sgv), dst_graph, elements.with_slash(dst_scope), elements.with_slash(src_scope))
        moved = self._copy_ops(info) | info.transformed_ts
        for op, made in info.transformed_ops.items():
            made.add_control_inputs(
                filter(None, (self.transform_control_input_handler(info, x) for x in op.control_inputs))
            )
        view = SubGraphView(info.transformed_ops.values())
        inputs, outputs = (
            [moved[each] for each in getattr(info.sgv, side) if moved.get(each) in shown]
            for side, shown in (("inputs", set(view.inputs)), ("outputs", set(view.outputs)))
        )
        view.inputs, view.outputs = elements.distinct(inputs), outputs
        return view, TransformerInfo(info)


def copy(
    sgv: SubGraphView | Elements,
    dst_graph: Graph | None = None,
    dst_scope: str = "",
    src_scope: str = "",
    reuse_dst_scope: bool = False,
) -> tuple[SubGraphView, TransformerInfo]:
    """Copies a view, with a placeholder for each of its inputs."""
    view = make_view(sgv)
    return Transformer()(view, dst_graph or view.graph, dst_scope, src_scope, reuse_dst_scope)


def copy_with_input_replacements(
    sgv: SubGraphView | Elements,
    replacement_ts: Mapping[Tensor, Tensor],
    dst_graph: Graph | None = None,
    dst_scope: str = "",
    src_scope: str = "",
    reuse_dst_scope: bool = False,
) -> tuple[SubGraphView, TransformerInfo]:
    """Copies a view. The copy reads the same inputs, but for those that `replacement_ts` names."""
    view, copier = make_view(sgv), Transformer()
    copier.transform_external_input_handler = lambda info, t: (
        replacement_ts[t] if t in replacement_ts else keep_t_if_possible_handler(info, t)
    )
    return copier(view, dst_graph or view.graph, dst_scope, src_scope, reuse_dst_scope)


def _whole_loops(ops: list[Operation], followers: elements.ControlOutputs) -> list[Operation]:
    """All the ops of each loop that these enter, since a part of a loop cannot run."""
    frames = {op.attrs["frame_name"] for op in ops if op.role is roles.ENTER}
    ends = selection.filter_ops(followers.graph, lambda op: op.role is roles.ENTER and op.attrs["frame_name"] in frames)
    entries = ends
    for role in (roles.MERGE, roles.SWITCH, roles.EXIT):
        ends = [user for op in ends for each in op.outputs for user in each.uses if user.role is role]
    return entries + selection.get_walks_intersection_ops(entries, ends, control_ios=followers)


def graph_replace(
    target_ts: Nest,
    replacement_ts: Mapping[Tensor, Tensor],
    dst_scope: str = "",
    src_scope: str = "",
    reuse_dst_scope: bool = False,
) -> Nest:
    """`target_ts` as they would be if computed from the replacements."""
    if wrong := [each for each in replacement_ts if not isinstance(each, Tensor)]:
        raise TypeError(
            f"Only tensors can be replaced, not {wrong[0]!r}. For a variable, give tf.convert_to_tensor of it."
        )
    targets = elements.make_list_of_t(nest.flatten(target_ts))
    followers = elements.ControlOutputs(targets[0].graph)
    between = selection.get_walks_intersection_ops(list(replacement_ts), targets, control_ios=followers)
    if not between:
        raise ValueError("The targets do not depend on any of the tensors to replace.")
    between = elements.distinct(between + _whole_loops(between, followers))
    _, info = copy_with_input_replacements(between, replacement_ts, None, dst_scope, src_scope, reuse_dst_scope)
    return info.transformed(target_ts, lambda tensor: tensor)
