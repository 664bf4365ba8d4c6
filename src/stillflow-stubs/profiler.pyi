# Written by `python tools/write_stubs.py`.
from stillflow.api.profiling.options import ProfileOptionBuilder as ProfileOptionBuilder
from stillflow.api.profiling.profiler import (Profiler as Profiler, advise as advise, profile as profile,
    write_op_log as write_op_log)
from typing import Any
class AdviceProto(Any):
    """The protobuf message tensorflow.AdviceProto. Its fields: checkers."""
class GraphNodeProto(Any):
    """The protobuf message tensorflow.GraphNodeProto. Its fields: name, run_count, exec_micros,
    accelerator_exec_micros, cpu_exec_micros, requested_bytes, peak_bytes, residual_bytes, output_bytes, parameters,
    float_ops, devices, total_definition_count, total_run_count, total_exec_micros, total_accelerator_exec_micros,
    total_cpu_exec_micros, total_requested_bytes, total_peak_bytes, total_residual_bytes, total_output_bytes,
    total_parameters, total_float_ops, shapes, input_shapes, children."""
class MultiGraphNodeProto(Any):
    """The protobuf message tensorflow.MultiGraphNodeProto. Its fields: name, exec_micros, accelerator_exec_micros,
    cpu_exec_micros, requested_bytes, peak_bytes, residual_bytes, output_bytes, parameters, float_ops,
    total_exec_micros, total_accelerator_exec_micros, total_cpu_exec_micros, total_requested_bytes, total_peak_bytes,
    total_residual_bytes, total_output_bytes, total_parameters, total_float_ops, graph_nodes, children."""
class OpLogProto(Any):
    """The protobuf message tensorflow.OpLogProto. Its fields: log_entries, id_to_string."""
