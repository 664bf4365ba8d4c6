# Written by `python tools/write_stubs.py`.
from stillflow.contrib.graph_editor import (elements as _contrib_graph_editor_elements,
    views as _contrib_graph_editor_views)
from stillflow.contrib.graph_editor.copying import (TransformerInfo as TransformerInfo, Transformer as Transformer,
    assign_renamed_collections_handler as assign_renamed_collections_handler, copy_op_handler as copy_op_handler,
    copy_with_input_replacements as copy_with_input_replacements, copy as copy, graph_replace as graph_replace,
    keep_t_if_possible_handler as keep_t_if_possible_handler,
    replace_t_with_placeholder_handler as replace_t_with_placeholder_handler,
    transform_op_if_inside_handler as transform_op_if_inside_handler)
from stillflow.contrib.graph_editor.elements import (ControlOutputs as ControlOutputs,
    get_consuming_ops as get_consuming_ops, get_generating_ops as get_generating_ops, get_tensors as get_tensors,
    make_list_of_op as make_list_of_op, make_list_of_t as make_list_of_t,
    make_placeholder_from_dtype_and_shape as make_placeholder_from_dtype_and_shape,
    make_placeholder_from_tensor as make_placeholder_from_tensor, placeholder_name as placeholder_name)
from stillflow.contrib.graph_editor.rewiring import (add_control_inputs as add_control_inputs, bypass as bypass,
    connect as connect, detach_control_inputs as detach_control_inputs,
    detach_control_outputs as detach_control_outputs, detach_inputs as detach_inputs, detach_outputs as detach_outputs,
    detach as detach, remove_control_inputs as remove_control_inputs, reroute_inputs as reroute_inputs,
    reroute_ios as reroute_ios, reroute_outputs as reroute_outputs, reroute_ts as reroute_ts,
    swap_inputs as swap_inputs, swap_ios as swap_ios, swap_outputs as swap_outputs, swap_ts as swap_ts)
from stillflow.contrib.graph_editor.selection import (can_be_regex as can_be_regex, check_cios as check_cios,
    compute_boundary_ts as compute_boundary_ts, filter_ops_from_regex as filter_ops_from_regex,
    filter_ops as filter_ops, filter_ts_from_regex as filter_ts_from_regex, filter_ts as filter_ts,
    get_backward_walk_ops as get_backward_walk_ops, get_forward_walk_ops as get_forward_walk_ops,
    get_name_scope_ops as get_name_scope_ops, get_ops_ios as get_ops_ios,
    get_within_boundary_ops as get_within_boundary_ops, make_regex as make_regex,
    select_ops_and_ts as select_ops_and_ts, select_ops as select_ops, select_ts as select_ts)
from stillflow.contrib.graph_editor.views import (SubGraphView as SubGraphView,
    make_view_from_scope as make_view_from_scope, make_view as make_view)
from stillflow.core.operation import Operation
from typing import Any
def __getattr__(name: str) -> Any: ...
def get_walks_intersection_ops(forward_seed_ops: Any, backward_seed_ops: Any, forward_inclusive: bool = True,
        backward_inclusive: bool = True, within_ops: Any = None, within_ops_fn: Any = None,
        control_inputs: bool = False, control_outputs: Any = None, control_ios: Any = None) -> list[Operation]:
    """The ops between the two kinds of seeds."""
def get_walks_union_ops(forward_seed_ops: Any, backward_seed_ops: Any, forward_inclusive: bool = True,
        backward_inclusive: bool = True, within_ops: Any = None, within_ops_fn: Any = None,
        control_inputs: bool = False, control_outputs: Any = None, control_ios: Any = None) -> list[Operation]:
    """The ops after the forward seeds, or before the backward ones."""
ph = _contrib_graph_editor_elements.make_placeholder_from_dtype_and_shape
sgv = _contrib_graph_editor_views.make_view
sgv_scope = _contrib_graph_editor_views.make_view_from_scope
