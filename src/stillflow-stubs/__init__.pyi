# Written by `python tools/write_stubs.py`.
from collections.abc import Callable, Sequence
from numpy import newaxis as newaxis
from stillflow import (app as app, audio as audio, autograph as autograph, bitwise as bitwise, compat as compat,
    config as config, contrib as contrib, data as data, debugging as debugging, distribute as distribute,
    distributions as distributions, dtypes as dtypes, errors as errors, estimator as estimator, explore as explore,
    feature_column as feature_column, flags as flags, gfile as gfile, graph_util as graph_util, image as image,
    initializers as initializers, io as io, keras as keras, layers as layers, linalg as linalg, logging as logging,
    lookup as lookup, losses as losses, manip as manip, math as math, metrics as metrics, nest as nest, nn as nn,
    profiler as profiler, python_io as python_io, quantization as quantization, queue as queue, ragged as ragged,
    random as random, raw_ops as raw_ops, resource_loader as resource_loader, saved_model as saved_model, sets as sets,
    signal as signal, sparse as sparse, spectral as spectral, strings as strings, summary as summary,
    sysconfig as sysconfig, test as test, tpu as tpu, train as train, version as version)
from stillflow.api.array import creation as _api_array_creation, shaping as _api_array_shaping
from stillflow.api.array.blocks import (batch_to_space as batch_to_space, depth_to_space as depth_to_space,
    extract_image_patches as extract_image_patches,
    required_space_to_batch_paddings as required_space_to_batch_paddings, space_to_batch as space_to_batch,
    space_to_depth as space_to_depth)
from stillflow.api.array.creation import (eye as eye, fill as fill, linspace as linspace, meshgrid as meshgrid,
    one_hot as one_hot, ones_like as ones_like, ones as ones, placeholder_with_default as placeholder_with_default,
    placeholder as placeholder, range as range, sequence_mask as sequence_mask,
    sparse_placeholder as sparse_placeholder, zeros_like as zeros_like, zeros as zeros)
from stillflow.api.array.gathering import (batch_gather as batch_gather, boolean_mask as boolean_mask,
    dynamic_partition as dynamic_partition, dynamic_stitch as dynamic_stitch, gather_nd as gather_nd, gather as gather,
    repeat as repeat, scatter_nd as scatter_nd, searchsorted as searchsorted, setdiff1d as setdiff1d,
    sparse_mask as sparse_mask, unique_with_counts as unique_with_counts, unique as unique, where_v2 as where_v2,
    where as where)
from stillflow.api.array.packing import (concat as concat, parallel_stack as parallel_stack, split as split,
    stack as stack, unstack as unstack)
from stillflow.api.array.shaping import (broadcast_dynamic_shape as broadcast_dynamic_shape,
    broadcast_static_shape as broadcast_static_shape, broadcast_to as broadcast_to, ensure_shape as ensure_shape,
    expand_dims as expand_dims, identity as identity, matrix_transpose as matrix_transpose, pad as pad, rank as rank,
    reshape as reshape, reverse_sequence as reverse_sequence, reverse as reverse, roll as roll, shape_n as shape_n,
    shape as shape, size as size, squeeze as squeeze, stop_gradient as stop_gradient, tile as tile,
    transpose as transpose)
from stillflow.api.array.slicing import slice as slice, strided_slice as strided_slice
from stillflow.api.data.specs import (IndexedSlicesSpec as IndexedSlicesSpec, OptionalSpec as OptionalSpec,
    SparseTensorSpec as SparseTensorSpec, TensorArraySpec as TensorArraySpec, TensorSpec as TensorSpec)
from stillflow.api.flow import printing as _api_flow_printing
from stillflow.api.flow.assertions import (Assert as Assert, assert_integer as assert_integer,
    assert_near as assert_near, assert_proper_iterable as assert_proper_iterable,
    assert_rank_at_least as assert_rank_at_least, assert_rank_in as assert_rank_in, assert_rank as assert_rank,
    assert_same_float_dtype as assert_same_float_dtype, assert_scalar as assert_scalar, assert_type as assert_type,
    is_numeric_tensor as is_numeric_tensor)
from stillflow.api.flow.conditionals import case as case, cond as cond, switch_case as switch_case
from stillflow.api.flow.critical_section import CriticalSection as CriticalSection
from stillflow.api.flow.functional import foldl as foldl, foldr as foldr, map_fn as map_fn, scan as scan
from stillflow.api.flow.grouping import group as group, no_op as no_op, tuple as tuple
from stillflow.api.flow.inlined import function as function
from stillflow.api.flow.loops import while_loop as while_loop
from stillflow.api.flow.printing import Print as Print
from stillflow.api.flow.python_functions import (numpy_function as numpy_function, py_function as py_function,
    py_func as py_func)
from stillflow.api.flow.tensor_array import TensorArray as TensorArray
from stillflow.api.gradients import registration as _api_gradients_registration
from stillflow.api.gradients.backprop import (AggregationMethod as AggregationMethod,
    UnconnectedGradients as UnconnectedGradients, gradients as gradients, hessians as hessians)
from stillflow.api.gradients.custom import (custom_gradient as custom_gradient, grad_pass_through as grad_pass_through,
    recompute_grad as recompute_grad)
from stillflow.api.gradients.recorder import GradientTape as GradientTape
from stillflow.api.gradients.registration import (NotDifferentiable as NotDifferentiable,
    RegisterGradient as RegisterGradient)
from stillflow.api.io.accumulators import (ConditionalAccumulatorBase as ConditionalAccumulatorBase,
    ConditionalAccumulator as ConditionalAccumulator, SparseConditionalAccumulator as SparseConditionalAccumulator)
from stillflow.api.io.parsing import (FixedLenFeature as FixedLenFeature,
    FixedLenSequenceFeature as FixedLenSequenceFeature, SparseFeature as SparseFeature, VarLenFeature as VarLenFeature,
    decode_csv as decode_csv, decode_raw as decode_raw, parse_example as parse_example,
    parse_single_example as parse_single_example, parse_single_sequence_example as parse_single_sequence_example)
from stillflow.api.io.queues import (FIFOQueue as FIFOQueue, PaddingFIFOQueue as PaddingFIFOQueue,
    PriorityQueue as PriorityQueue, QueueBase as QueueBase, RandomShuffleQueue as RandomShuffleQueue)
from stillflow.api.io.readers import (FixedLengthRecordReader as FixedLengthRecordReader,
    IdentityReader as IdentityReader, ReaderBase as ReaderBase, TFRecordReader as TFRecordReader,
    TextLineReader as TextLineReader, WholeFileReader as WholeFileReader)
from stillflow.api.math import elementwise as _api_math_elementwise
from stillflow.api.math.clipping import (clip_by_average_norm as clip_by_average_norm,
    clip_by_global_norm as clip_by_global_norm, clip_by_norm as clip_by_norm, clip_by_value as clip_by_value,
    global_norm as global_norm)
from stillflow.api.math.complex_numbers import angle as angle, complex as complex, imag as imag, real as real
from stillflow.api.math.counting import (bincount as bincount, confusion_matrix as confusion_matrix,
    histogram_fixed_width_bins as histogram_fixed_width_bins, histogram_fixed_width as histogram_fixed_width)
from stillflow.api.math.einsum import einsum as einsum
from stillflow.api.math.elementwise import (abs as abs, accumulate_n as accumulate_n, add_n as add_n, add as add,
    cast as cast, ceil as ceil, check_numerics as check_numerics, conj as conj, cos as cos, digamma as digamma,
    div_no_nan as div_no_nan, divide as divide, div as div, equal as equal, erf as erf, expm1 as expm1, exp as exp,
    floor_div as floor_div, floordiv as floordiv, floormod as floormod, floor as floor, greater_equal as greater_equal,
    greater as greater, is_finite as is_finite, is_inf as is_inf, is_nan as is_nan, less_equal as less_equal,
    less as less, lgamma as lgamma, log1p as log1p, log_sigmoid as log_sigmoid, logical_and as logical_and,
    logical_not as logical_not, logical_or as logical_or, logical_xor as logical_xor, log as log, maximum as maximum,
    minimum as minimum, multiply as multiply, negative as negative, not_equal as not_equal, pow as pow,
    realdiv as realdiv, reciprocal as reciprocal, round as round, rsqrt as rsqrt, saturate_cast as saturate_cast,
    scalar_mul as scalar_mul, sigmoid as sigmoid, sign as sign, sin as sin, sqrt as sqrt,
    squared_difference as squared_difference, square as square, subtract as subtract, tanh as tanh, truediv as truediv)
from stillflow.api.math.linalg import (cholesky_solve as cholesky_solve, matrix_diag_part as matrix_diag_part,
    matrix_diag as matrix_diag, matrix_set_diag as matrix_set_diag, matrix_solve_ls as matrix_solve_ls, norm as norm,
    self_adjoint_eigvals as self_adjoint_eigvals, self_adjoint_eig as self_adjoint_eig, svd as svd, trace as trace)
from stillflow.api.math.numerics import (add_check_numerics_ops as add_check_numerics_ops,
    verify_tensor_all_finite as verify_tensor_all_finite)
from stillflow.api.math.products import matmul as matmul, tensordot as tensordot
from stillflow.api.math.quantizing import quantize_v2 as quantize_v2, quantize as quantize
from stillflow.api.math.reductions import (argmax as argmax, argmin as argmin, count_nonzero as count_nonzero,
    cumprod as cumprod, cumsum as cumsum, reduce_all as reduce_all, reduce_any as reduce_any,
    reduce_logsumexp as reduce_logsumexp, reduce_max as reduce_max, reduce_mean as reduce_mean,
    reduce_min as reduce_min, reduce_prod as reduce_prod, reduce_sum as reduce_sum)
from stillflow.api.math.segments import (segment_max as segment_max, segment_mean as segment_mean,
    segment_min as segment_min, segment_prod as segment_prod, segment_sum as segment_sum,
    sparse_segment_mean as sparse_segment_mean, sparse_segment_sqrt_n as sparse_segment_sqrt_n,
    sparse_segment_sum as sparse_segment_sum, unsorted_segment_max as unsorted_segment_max,
    unsorted_segment_mean as unsorted_segment_mean, unsorted_segment_min as unsorted_segment_min,
    unsorted_segment_prod as unsorted_segment_prod, unsorted_segment_sqrt_n as unsorted_segment_sqrt_n,
    unsorted_segment_sum as unsorted_segment_sum)
from stillflow.api.math.sorting import (argsort as argsort, is_non_decreasing as is_non_decreasing,
    is_strictly_increasing as is_strictly_increasing, sort as sort)
from stillflow.api.math.special import lbeta as lbeta
from stillflow.api.parallel.loops import vectorized_map as vectorized_map
from stillflow.api.platform import modes as _api_platform_modes
from stillflow.api.platform.logs import get_logger as get_logger
from stillflow.api.platform.modes import (COMPILER_VERSION as COMPILER_VERSION, GIT_VERSION as GIT_VERSION,
    GRAPH_DEF_VERSION_MIN_CONSUMER as GRAPH_DEF_VERSION_MIN_CONSUMER,
    GRAPH_DEF_VERSION_MIN_PRODUCER as GRAPH_DEF_VERSION_MIN_PRODUCER, disable_v2_behavior as disable_v2_behavior)
from stillflow.api.ragged.spec import RaggedTensorSpec as RaggedTensorSpec
from stillflow.api.ragged.tensor import RaggedTensor as RaggedTensor
from stillflow.api.random.sampling import (multinomial as multinomial, random_crop as random_crop,
    random_gamma as random_gamma, random_normal as random_normal, random_poisson as random_poisson,
    random_shuffle as random_shuffle, random_uniform as random_uniform, truncated_normal as truncated_normal)
from stillflow.api.random.seeds import get_seed as get_seed, set_random_seed as set_random_seed
from stillflow.api.saving.importer import import_graph_def as import_graph_def
from stillflow.api.saving.tensor_util import make_ndarray as make_ndarray, make_tensor_proto as make_tensor_proto
from stillflow.api.session.handles import (delete_session_tensor as delete_session_tensor,
    get_session_handle as get_session_handle, get_session_tensor as get_session_tensor)
from stillflow.api.session.session import InteractiveSession as InteractiveSession, Session as Session
from stillflow.api.sparse.arithmetic import (sparse_add as sparse_add, sparse_softmax as sparse_softmax,
    sparse_tensor_dense_matmul as sparse_tensor_dense_matmul)
from stillflow.api.sparse.conversion import (deserialize_many_sparse as deserialize_many_sparse,
    serialize_many_sparse as serialize_many_sparse, serialize_sparse as serialize_sparse,
    sparse_tensor_to_dense as sparse_tensor_to_dense, sparse_to_dense as sparse_to_dense)
from stillflow.api.sparse.layout import (sparse_concat as sparse_concat,
    sparse_fill_empty_rows as sparse_fill_empty_rows, sparse_merge as sparse_merge, sparse_reorder as sparse_reorder,
    sparse_reset_shape as sparse_reset_shape, sparse_reshape as sparse_reshape, sparse_retain as sparse_retain,
    sparse_slice as sparse_slice, sparse_split as sparse_split, sparse_to_indicator as sparse_to_indicator,
    sparse_transpose as sparse_transpose)
from stillflow.api.sparse.sets import edit_distance as edit_distance
from stillflow.api.text import strings as _api_text_strings, table_initializers as _api_text_table_initializers
from stillflow.api.text.strings import (fingerprint as fingerprint, reduce_join as reduce_join,
    regex_replace as regex_replace, string_split as string_split, substr as substr)
from stillflow.api.text.table_initializers import tables_initializer as tables_initializer
from stillflow.api.tracking.module import Module as Module
from stillflow.api.variables import initializers as _api_variables_initializers, listing as _api_variables_listing
from stillflow.api.variables.listing import (all_variables as all_variables,
    assert_variables_initialized as assert_variables_initialized,
    global_variables_initializer as global_variables_initializer, global_variables as global_variables,
    is_variable_initialized as is_variable_initialized, local_variables_initializer as local_variables_initializer,
    local_variables as local_variables, model_variables as model_variables,
    moving_average_variables as moving_average_variables,
    report_uninitialized_variables as report_uninitialized_variables, trainable_variables as trainable_variables,
    variables_initializer as variables_initializer)
from stillflow.api.variables.partitions import (fixed_size_partitioner as fixed_size_partitioner,
    min_max_variable_partitioner as min_max_variable_partitioner,
    variable_axis_size_partitioner as variable_axis_size_partitioner)
from stillflow.api.variables.scopes import (VariableScope as VariableScope,
    create_partitioned_variables as create_partitioned_variables, get_local_variable as get_local_variable,
    get_variable_scope as get_variable_scope, get_variable as get_variable, no_regularizer as no_regularizer,
    variable_op_scope as variable_op_scope, variable_scope as variable_scope)
from stillflow.api.variables.settings import (VariableAggregation as VariableAggregation,
    VariableSynchronization as VariableSynchronization, disable_resource_variables as disable_resource_variables,
    enable_resource_variables as enable_resource_variables, resource_variables_enabled as resource_variables_enabled)
from stillflow.api.variables.store import AUTO_REUSE as AUTO_REUSE
from stillflow.api.variables.templates import make_template as make_template
from stillflow.api.variables.updates import (assign_add as assign_add, assign_sub as assign_sub, assign as assign,
    batch_scatter_update as batch_scatter_update, count_up_to as count_up_to)
from stillflow.api.variables.variable import Variable as Variable
from stillflow.compat import namespaces as _compat_namespaces
from stillflow.compat.installation import install as install
from stillflow.core.composites import (IndexedSlices as IndexedSlices, SparseTensorValue as SparseTensorValue,
    SparseTensor as SparseTensor, convert_to_tensor_or_indexed_slices as convert_to_tensor_or_indexed_slices,
    convert_to_tensor_or_sparse_tensor as convert_to_tensor_or_sparse_tensor, is_tensor as is_tensor)
from stillflow.core.conversion import (constant as constant, convert_to_tensor as convert_to_tensor,
    register_tensor_conversion_function as register_tensor_conversion_function)
from stillflow.core.defaults import get_default_session as get_default_session
from stillflow.core.devices import DeviceSpec as DeviceSpec
from stillflow.core.dtypes import (DType as DType, QUANTIZED_DTYPES as QUANTIZED_DTYPES, as_dtype as as_dtype,
    bfloat16 as bfloat16, bool as bool, complex128 as complex128, complex64 as complex64, double as double,
    float16 as float16, float32 as float32, float64 as float64, half as half, int16 as int16, int32 as int32,
    int64 as int64, int8 as int8, qint16 as qint16, qint32 as qint32, qint8 as qint8, quint16 as quint16,
    quint8 as quint8, resource as resource, string as string, uint16 as uint16, uint32 as uint32, uint64 as uint64,
    uint8 as uint8, variant as variant)
from stillflow.core.errors import OpError as OpError
from stillflow.core.graph import (GRAPH_DEF_VERSION as GRAPH_DEF_VERSION, Graph as Graph,
    get_default_graph as get_default_graph, reset_default_graph as reset_default_graph)
from stillflow.core.kinds import AxesLike, TensorLike
from stillflow.core.operation import Operation as Operation
from stillflow.core.scopes import (GraphKeys as GraphKeys, add_to_collections as add_to_collections,
    add_to_collection as add_to_collection, colocate_with as colocate_with, container as container,
    control_dependencies as control_dependencies, device as device, get_collection_ref as get_collection_ref,
    get_collection as get_collection, name_scope as name_scope, op_scope as op_scope)
from stillflow.core.shapes import (Dimension as Dimension, TensorShape as TensorShape,
    dimension_at_index as dimension_at_index, dimension_value as dimension_value)
from stillflow.core.tensor import Tensor as Tensor
from stillflow.core.type_specs import TypeSpec as TypeSpec
from stillflow.models.loading import load as load
from stillflow.ops.known_values import get_static_value as get_static_value
from typing import Any
class AttrValue(Any):
    """The protobuf message tensorflow.AttrValue. Its fields: s, i, f, b, type, shape, tensor, list, func,
    placeholder."""
class ConfigProto(Any):
    """The protobuf message tensorflow.ConfigProto. Its fields: device_count, intra_op_parallelism_threads,
    inter_op_parallelism_threads, use_per_session_threads, session_inter_op_thread_pool, placement_period,
    device_filters, gpu_options, allow_soft_placement, log_device_placement, graph_options, operation_timeout_in_ms,
    rpc_options, cluster_def, isolate_session_state, experimental."""
class Event(Any):
    """The protobuf message tensorflow.Event. Its fields: wall_time, step, file_version, graph_def, summary,
    log_message, session_log, tagged_run_metadata, meta_graph_def."""
class GPUOptions(Any):
    """The protobuf message tensorflow.GPUOptions. Its fields: per_process_gpu_memory_fraction, allow_growth,
    allocator_type, deferred_deletion_bytes, visible_device_list, polling_active_delay_usecs,
    polling_inactive_delay_msecs, force_gpu_compatible, experimental."""
class GraphDef(Any):
    """The protobuf message tensorflow.GraphDef. Its fields: node, versions, version, library, debug_info."""
class GraphOptions(Any):
    """The protobuf message tensorflow.GraphOptions. Its fields: enable_recv_scheduling, optimizer_options,
    build_cost_model, build_cost_model_after, infer_shapes, place_pruned_graph, enable_bfloat16_sendrecv, timeline_step,
    rewrite_options."""
class HistogramProto(Any):
    """The protobuf message tensorflow.HistogramProto. Its fields: min, max, num, sum, sum_squares, bucket_limit,
    bucket."""
class LogMessage(Any):
    """The protobuf message tensorflow.LogMessage. Its fields: level, message."""
MONOLITHIC_BUILD: int
class MetaGraphDef(Any):
    """The protobuf message tensorflow.MetaGraphDef. Its fields: meta_info_def, graph_def, saver_def, collection_def,
    signature_def, asset_file_def, object_graph_def."""
class NameAttrList(Any):
    """The protobuf message tensorflow.NameAttrList. Its fields: name, attr."""
NoGradient = _api_gradients_registration.NotDifferentiable
class NodeDef(Any):
    """The protobuf message tensorflow.NodeDef. Its fields: name, op, input, device, attr, experimental_debug_info,
    experimental_type."""
class OptimizerOptions(Any):
    """The protobuf message tensorflow.OptimizerOptions. Its fields: do_common_subexpression_elimination,
    do_constant_folding, max_folded_constant_in_bytes, do_function_inlining, opt_level, global_jit_level."""
class RunMetadata(Any):
    """The protobuf message tensorflow.RunMetadata. Its fields: step_stats, cost_graph, partition_graphs,
    function_graphs."""
class RunOptions(Any):
    """The protobuf message tensorflow.RunOptions. Its fields: trace_level, timeout_in_ms, inter_op_thread_pool,
    output_partition_graphs, debug_options, report_tensor_allocations_upon_oom, experimental."""
class SessionLog(Any):
    """The protobuf message tensorflow.SessionLog. Its fields: status, checkpoint_path, msg."""
class Summary(Any):
    """The protobuf message tensorflow.Summary. Its fields: value."""
class SummaryMetadata(Any):
    """The protobuf message tensorflow.SummaryMetadata. Its fields: plugin_data, display_name, summary_description."""
class TensorInfo(Any):
    """The protobuf message tensorflow.TensorInfo. Its fields: name, coo_sparse, composite_tensor, dtype,
    tensor_shape."""
VERSION = _compat_namespaces.TENSORFLOW_VERSION
__compiler_version__ = _api_platform_modes.COMPILER_VERSION
__git_version__ = _api_platform_modes.GIT_VERSION
def acos(x: Any, name: Any = None) -> Any:
    """Builds one Acos op. Inputs: x (T). Outputs: y (T)."""
def acosh(x: Any, name: Any = None) -> Any:
    """Builds one Acosh op. Inputs: x (T). Outputs: y (T)."""
def arg_max(input: Any, dimension: Any, output_type: Any = ..., name: Any = None) -> Any:
    """Builds one ArgMax op. Inputs: input (T), dimension (Tidx). Outputs: output (output_type)."""
def arg_min(input: Any, dimension: Any, output_type: Any = ..., name: Any = None) -> Any:
    """Builds one ArgMin op. Inputs: input (T), dimension (Tidx). Outputs: output (output_type)."""
def as_string(input: Any, precision: Any = -1, scientific: Any = False, shortest: Any = False, width: Any = -1,
        fill: Any = ..., name: Any = None) -> Any:
    """Builds one AsString op. Inputs: input (T). Outputs: output (string)."""
def asin(x: Any, name: Any = None) -> Any:
    """Builds one Asin op. Inputs: x (T). Outputs: y (T)."""
def asinh(x: Any, name: Any = None) -> Any:
    """Builds one Asinh op. Inputs: x (T). Outputs: y (T)."""
def assert_equal(x: TensorLike, y: TensorLike, data: Sequence[TensorLike] | None = None, summarize: int | None = None,
        message: str | None = None, name: str | None = None) -> Operation:
    """An op that fails unless `x == y` everywhere. Constants that fail raise at once."""
def assert_greater(x: TensorLike, y: TensorLike, data: Sequence[TensorLike] | None = None, summarize: int | None = None,
        message: str | None = None, name: str | None = None) -> Operation:
    """An op that fails unless `x > y` everywhere. Constants that fail raise at once."""
def assert_greater_equal(x: TensorLike, y: TensorLike, data: Sequence[TensorLike] | None = None,
        summarize: int | None = None, message: str | None = None, name: str | None = None) -> Operation:
    """An op that fails unless `x >= y` everywhere. Constants that fail raise at once."""
def assert_less(x: TensorLike, y: TensorLike, data: Sequence[TensorLike] | None = None, summarize: int | None = None,
        message: str | None = None, name: str | None = None) -> Operation:
    """An op that fails unless `x < y` everywhere. Constants that fail raise at once."""
def assert_less_equal(x: TensorLike, y: TensorLike, data: Sequence[TensorLike] | None = None,
        summarize: int | None = None, message: str | None = None, name: str | None = None) -> Operation:
    """An op that fails unless `x <= y` everywhere. Constants that fail raise at once."""
def assert_negative(x: TensorLike, data: Sequence[TensorLike] | None = None, summarize: int | None = None,
        message: str | None = None, name: str | None = None) -> Operation:
    """An op that fails unless `x < 0` everywhere. A constant that fails raises at once."""
def assert_non_negative(x: TensorLike, data: Sequence[TensorLike] | None = None, summarize: int | None = None,
        message: str | None = None, name: str | None = None) -> Operation:
    """An op that fails unless `x >= 0` everywhere. A constant that fails raises at once."""
def assert_non_positive(x: TensorLike, data: Sequence[TensorLike] | None = None, summarize: int | None = None,
        message: str | None = None, name: str | None = None) -> Operation:
    """An op that fails unless `x <= 0` everywhere. A constant that fails raises at once."""
def assert_none_equal(x: TensorLike, y: TensorLike, data: Sequence[TensorLike] | None = None,
        summarize: int | None = None, message: str | None = None, name: str | None = None) -> Operation:
    """An op that fails unless `x != y` everywhere. Constants that fail raise at once."""
def assert_positive(x: TensorLike, data: Sequence[TensorLike] | None = None, summarize: int | None = None,
        message: str | None = None, name: str | None = None) -> Operation:
    """An op that fails unless `x > 0` everywhere. A constant that fails raises at once."""
def atan(x: Any, name: Any = None) -> Any:
    """Builds one Atan op. Inputs: x (T). Outputs: y (T)."""
def atan2(y: Any, x: Any, name: Any = None) -> Any:
    """Builds one Atan2 op. Inputs: y (T), x (T). Outputs: z (T)."""
def atanh(x: Any, name: Any = None) -> Any:
    """Builds one Atanh op. Inputs: x (T). Outputs: y (T)."""
def batch_to_space_nd(input: Any, block_shape: Any, crops: Any, name: Any = None) -> Any:
    """Builds one BatchToSpaceND op. Inputs: input (T), block_shape (Tblock_shape), crops (Tcrops). Outputs: output
    (T)."""
def betainc(a: Any, b: Any, x: Any, name: Any = None) -> Any:
    """Builds one Betainc op. Inputs: a (T), b (T), x (T). Outputs: z (T)."""
def bitcast(input: Any, type: Any, name: Any = None) -> Any:
    """Builds one Bitcast op. Inputs: input (T). Outputs: output (type)."""
def cholesky(input: Any, name: Any = None) -> Any:
    """Builds one Cholesky op. Inputs: input (T). Outputs: output (T)."""
constant_initializer = _api_variables_initializers.Constant
control_flow_v2_enabled = _api_platform_modes.never
def cosh(x: Any, name: Any = None) -> Any:
    """Builds one Cosh op. Inputs: x (T). Outputs: y (T)."""
def cross(a: Any, b: Any, name: Any = None) -> Any:
    """Builds one Cross op. Inputs: a (T), b (T). Outputs: product (T)."""
def decode_base64(input: Any, name: Any = None) -> Any:
    """Builds one DecodeBase64 op. Inputs: input (string). Outputs: output (string)."""
def decode_compressed(bytes: Any, compression_type: Any = '', name: Any = None) -> Any:
    """Builds one DecodeCompressed op. Inputs: bytes (string). Outputs: output (string)."""
def decode_json_example(json_examples: Any, name: Any = None) -> Any:
    """Builds one DecodeJSONExample op. Inputs: json_examples (string). Outputs: binary_examples (string)."""
def dequantize(input: Any, min_range: Any, max_range: Any, mode: Any = 'MIN_COMBINED', name: Any = None) -> Any:
    """Builds one Dequantize op. Inputs: input (T), min_range (float32), max_range (float32). Outputs: output
    (float32)."""
def diag(diagonal: Any, name: Any = None) -> Any:
    """Builds one Diag op. Inputs: diagonal (T). Outputs: output (T)."""
def diag_part(input: Any, name: Any = None) -> Any:
    """Builds one DiagPart op. Inputs: input (T). Outputs: diagonal (T)."""
disable_control_flow_v2 = _api_platform_modes.already_off
disable_eager_execution = _api_platform_modes.already_off
disable_tensor_equality = _api_platform_modes.already_off
disable_v2_tensorshape = _api_platform_modes.already_off
def encode_base64(input: Any, pad: Any = False, name: Any = None) -> Any:
    """Builds one EncodeBase64 op. Inputs: input (string). Outputs: output (string)."""
def erfc(x: Any, name: Any = None) -> Any:
    """Builds one Erfc op. Inputs: x (T). Outputs: y (T)."""
examples: Any
executing_eagerly = _api_platform_modes.never
def extract_volume_patches(input: Any, ksizes: Any, strides: Any, padding: Any, name: Any = None) -> Any:
    """Builds one ExtractVolumePatches op. Inputs: input (T). Outputs: patches (T)."""
def fake_quant_with_min_max_args(inputs: Any, min: Any = -6.0, max: Any = 6.0, num_bits: Any = 8,
        narrow_range: Any = False, name: Any = None) -> Any:
    """Builds one FakeQuantWithMinMaxArgs op. Inputs: inputs (float32). Outputs: outputs (float32)."""
def fake_quant_with_min_max_args_gradient(gradients: Any, inputs: Any, min: Any = -6.0, max: Any = 6.0,
        num_bits: Any = 8, narrow_range: Any = False, name: Any = None) -> Any:
    """Builds one FakeQuantWithMinMaxArgsGradient op. Inputs: gradients (float32), inputs (float32). Outputs: backprops
    (float32)."""
def fake_quant_with_min_max_vars(inputs: Any, min: Any, max: Any, num_bits: Any = 8, narrow_range: Any = False,
        name: Any = None) -> Any:
    """Builds one FakeQuantWithMinMaxVars op. Inputs: inputs (float32), min (float32), max (float32). Outputs: outputs
    (float32)."""
def fake_quant_with_min_max_vars_gradient(gradients: Any, inputs: Any, min: Any, max: Any, num_bits: Any = 8,
        narrow_range: Any = False, name: Any = None) -> Any:
    """Builds one FakeQuantWithMinMaxVarsGradient op. Inputs: gradients (float32), inputs (float32), min (float32), max
    (float32). Outputs: backprops_wrt_input (float32), backprop_wrt_min (float32), backprop_wrt_max (float32)."""
def fake_quant_with_min_max_vars_per_channel(inputs: Any, min: Any, max: Any, num_bits: Any = 8,
        narrow_range: Any = False, name: Any = None) -> Any:
    """Builds one FakeQuantWithMinMaxVarsPerChannel op. Inputs: inputs (float32), min (float32), max (float32). Outputs:
    outputs (float32)."""
def fake_quant_with_min_max_vars_per_channel_gradient(gradients: Any, inputs: Any, min: Any, max: Any,
        num_bits: Any = 8, narrow_range: Any = False, name: Any = None) -> Any:
    """Builds one FakeQuantWithMinMaxVarsPerChannelGradient op. Inputs: gradients (float32), inputs (float32), min
    (float32), max (float32). Outputs: backprops_wrt_input (float32), backprop_wrt_min (float32), backprop_wrt_max
    (float32)."""
def fft(input: Any, name: Any = None) -> Any:
    """Builds one FFT op. Inputs: input (Tcomplex). Outputs: output (Tcomplex)."""
def fft2d(input: Any, name: Any = None) -> Any:
    """Builds one FFT2D op. Inputs: input (Tcomplex). Outputs: output (Tcomplex)."""
def fft3d(input: Any, name: Any = None) -> Any:
    """Builds one FFT3D op. Inputs: input (Tcomplex). Outputs: output (Tcomplex)."""
glorot_normal_initializer = _api_variables_initializers.GlorotNormal
glorot_uniform_initializer = _api_variables_initializers.GlorotUniform
def guarantee_const(input: Any, name: Any = None) -> Any:
    """Builds one GuaranteeConst op. Inputs: input (T). Outputs: output (T)."""
def identity_n(input: Any, name: Any = None) -> Any:
    """Builds one IdentityN op. Inputs: input (list of T). Outputs: output (list of T)."""
def ifft(input: Any, name: Any = None) -> Any:
    """Builds one IFFT op. Inputs: input (Tcomplex). Outputs: output (Tcomplex)."""
def ifft2d(input: Any, name: Any = None) -> Any:
    """Builds one IFFT2D op. Inputs: input (Tcomplex). Outputs: output (Tcomplex)."""
def ifft3d(input: Any, name: Any = None) -> Any:
    """Builds one IFFT3D op. Inputs: input (Tcomplex). Outputs: output (Tcomplex)."""
def igamma(a: Any, x: Any, name: Any = None) -> Any:
    """Builds one Igamma op. Inputs: a (T), x (T). Outputs: z (T)."""
def igammac(a: Any, x: Any, name: Any = None) -> Any:
    """Builds one Igammac op. Inputs: a (T), x (T). Outputs: z (T)."""
def init_scope() -> Any:
    """Lifts ops out of conds, loops, functions and control dependencies, keeping the name scope."""
initialize_all_tables = _api_text_table_initializers.tables_initializer
initialize_all_variables = _api_variables_listing.global_variables_initializer
initialize_local_variables = _api_variables_listing.local_variables_initializer
initialize_variables = _api_variables_listing.variables_initializer
def invert_permutation(x: Any, name: Any = None) -> Any:
    """Builds one InvertPermutation op. Inputs: x (T). Outputs: y (T)."""
lin_space = _api_array_creation.linspace
def matching_files(pattern: Any, name: Any = None) -> Any:
    """Builds one MatchingFiles op. Inputs: pattern (string). Outputs: filenames (string)."""
def matrix_band_part(input: Any, num_lower: Any, num_upper: Any, name: Any = None) -> Any:
    """Builds one MatrixBandPart op. Inputs: input (T), num_lower (Tindex), num_upper (Tindex). Outputs: band (T)."""
def matrix_determinant(input: Any, name: Any = None) -> Any:
    """Builds one MatrixDeterminant op. Inputs: input (T). Outputs: output (T)."""
def matrix_inverse(input: Any, adjoint: Any = False, name: Any = None) -> Any:
    """Builds one MatrixInverse op. Inputs: input (T). Outputs: output (T)."""
def matrix_solve(matrix: Any, rhs: Any, adjoint: Any = False, name: Any = None) -> Any:
    """Builds one MatrixSolve op. Inputs: matrix (T), rhs (T). Outputs: output (T)."""
def matrix_square_root(input: Any, name: Any = None) -> Any:
    """Builds one MatrixSquareRoot op. Inputs: input (T). Outputs: output (T)."""
def matrix_triangular_solve(matrix: Any, rhs: Any, lower: Any = True, adjoint: Any = False, name: Any = None) -> Any:
    """Builds one MatrixTriangularSolve op. Inputs: matrix (T), rhs (T). Outputs: output (T)."""
mod = _api_math_elementwise.floormod
no_gradient = _api_gradients_registration.NotDifferentiable
ones_initializer = _api_variables_initializers.Ones
orthogonal_initializer = _api_variables_initializers.Orthogonal
def parse_tensor(serialized: Any, out_type: Any, name: Any = None) -> Any:
    """Builds one ParseTensor op. Inputs: serialized (string). Outputs: output (out_type)."""
def polygamma(a: Any, x: Any, name: Any = None) -> Any:
    """Builds one Polygamma op. Inputs: a (T), x (T). Outputs: z (T)."""
print = _api_flow_printing.print_v2
python: Any
def qr(input: Any, full_matrices: Any = False, name: Any = None) -> Any:
    """Builds one Qr op. Inputs: input (T). Outputs: q (T), r (T)."""
def quantized_concat(concat_dim: Any, values: Any, input_mins: Any, input_maxes: Any, name: Any = None) -> Any:
    """Builds one QuantizedConcat op. Inputs: concat_dim (int32), values (list of T), input_mins (list of float32),
    input_maxes (list of float32). Outputs: output (T), output_min (float32), output_max (float32)."""
random_normal_initializer = _api_variables_initializers.RandomNormal
random_uniform_initializer = _api_variables_initializers.RandomUniform
def read_file(filename: Any, name: Any = None) -> Any:
    """Builds one ReadFile op. Inputs: filename (string). Outputs: contents (string)."""
reverse_v2 = _api_array_shaping.reverse
def rint(x: Any, name: Any = None) -> Any:
    """Builds one Rint op. Inputs: x (T). Outputs: y (T)."""
def scatter_add(ref: Any, indices: TensorLike, updates: TensorLike, use_locking: Any = False,
        name: str | None = None) -> Any:
    """Adds `updates` to a variable's rows at `indices` when it runs, and gives the new value."""
def scatter_div(ref: Any, indices: TensorLike, updates: TensorLike, use_locking: Any = False,
        name: str | None = None) -> Any:
    """Divides by `updates` a variable's rows at `indices` when it runs, and gives the new value."""
def scatter_max(ref: Any, indices: TensorLike, updates: TensorLike, use_locking: Any = False,
        name: str | None = None) -> Any:
    """Raises to at least `updates` a variable's rows at `indices` when it runs, and gives the new value."""
def scatter_min(ref: Any, indices: TensorLike, updates: TensorLike, use_locking: Any = False,
        name: str | None = None) -> Any:
    """Lowers to at most `updates` a variable's rows at `indices` when it runs, and gives the new value."""
def scatter_mul(ref: Any, indices: TensorLike, updates: TensorLike, use_locking: Any = False,
        name: str | None = None) -> Any:
    """Multiplies by `updates` a variable's rows at `indices` when it runs, and gives the new value."""
def scatter_nd_add(ref: Any, indices: TensorLike, updates: TensorLike, use_locking: Any = False,
        name: str | None = None) -> Any:
    """Adds `updates` to a variable's slices at the coordinates in the last axis of `indices` when it runs, and gives
    the new value."""
def scatter_nd_sub(ref: Any, indices: TensorLike, updates: TensorLike, use_locking: Any = False,
        name: str | None = None) -> Any:
    """Subtracts `updates` from a variable's slices at the coordinates in the last axis of `indices` when it runs, and
    gives the new value."""
def scatter_nd_update(ref: Any, indices: TensorLike, updates: TensorLike, use_locking: Any = True,
        name: str | None = None) -> Any:
    """Writes `updates` over a variable's slices at the coordinates in the last axis of `indices` when it runs, and
    gives the new value."""
def scatter_sub(ref: Any, indices: TensorLike, updates: TensorLike, use_locking: Any = False,
        name: str | None = None) -> Any:
    """Subtracts `updates` from a variable's rows at `indices` when it runs, and gives the new value."""
def scatter_update(ref: Any, indices: TensorLike, updates: TensorLike, use_locking: Any = True,
        name: str | None = None) -> Any:
    """Writes `updates` over a variable's rows at `indices` when it runs, and gives the new value."""
def serialize_tensor(tensor: Any, name: Any = None) -> Any:
    """Builds one SerializeTensor op. Inputs: tensor (T). Outputs: serialized (string)."""
def sinh(x: Any, name: Any = None) -> Any:
    """Builds one Sinh op. Inputs: x (T). Outputs: y (T)."""
def space_to_batch_nd(input: Any, block_shape: Any, paddings: Any, name: Any = None) -> Any:
    """Builds one SpaceToBatchND op. Inputs: input (T), block_shape (Tblock_shape), paddings (Tpaddings). Outputs:
    output (T)."""
def sparse_matmul(a: Any, b: Any, transpose_a: Any = False, transpose_b: Any = False, a_is_sparse: Any = False,
        b_is_sparse: Any = False, name: Any = None) -> Any:
    """Builds one SparseMatMul op. Inputs: a (Ta), b (Tb). Outputs: product (float32)."""
def sparse_maximum(sp_a: Any, sp_b: Any, name: str | None = None) -> Any:
    """The larger value at each place of two ordered sparse tensors of one shape. A missing entry is 0."""
def sparse_minimum(sp_a: Any, sp_b: Any, name: str | None = None) -> Any:
    """The smaller value at each place of two ordered sparse tensors of one shape. A missing entry is 0."""
def sparse_reduce_max(sp_input: Any, axis: AxesLike | None = None, keepdims: Any = None,
        reduction_axes: AxesLike | None = None, keep_dims: Any = None) -> Any:
    """The largest stored values along `axis`, dense, and 0 where there is none."""
def sparse_reduce_max_sparse(sp_input: Any, axis: AxesLike | None = None, keepdims: Any = None,
        reduction_axes: AxesLike | None = None, keep_dims: Any = None) -> Any:
    """The largest stored values along `axis`, as a sparse tensor."""
def sparse_reduce_sum(sp_input: Any, axis: AxesLike | None = None, keepdims: Any = None,
        reduction_axes: AxesLike | None = None, keep_dims: Any = None) -> Any:
    """The sums along `axis`, or of all entries, as a dense tensor."""
def sparse_reduce_sum_sparse(sp_input: Any, axis: AxesLike | None = None, keepdims: Any = None,
        reduction_axes: AxesLike | None = None, keep_dims: Any = None) -> Any:
    """The sums along `axis`, or of all entries, as a sparse tensor."""
def string_join(inputs: Any, separator: Any = ..., name: Any = None) -> Any:
    """Builds one StringJoin op. Inputs: inputs (list of string). Outputs: output (string)."""
def string_strip(input: Any, name: Any = None) -> Any:
    """Builds one StringStrip op. Inputs: input (string). Outputs: output (string)."""
string_to_hash_bucket = _api_text_strings.to_hash_bucket
def string_to_hash_bucket_fast(input: Any, num_buckets: Any, name: Any = None) -> Any:
    """Builds one StringToHashBucketFast op. Inputs: input (string). Outputs: output (int64)."""
def string_to_hash_bucket_strong(input: Any, num_buckets: Any, key: Any, name: Any = None) -> Any:
    """Builds one StringToHashBucketStrong op. Inputs: input (string). Outputs: output (int64)."""
string_to_number = _api_text_strings.to_number
def tan(x: Any, name: Any = None) -> Any:
    """Builds one Tan op. Inputs: x (T). Outputs: y (T)."""
def tensor_scatter_add(tensor: Any, indices: Any, updates: Any, name: Any = None) -> Any:
    """Builds one TensorScatterAdd op. Inputs: tensor (T), indices (Tindices), updates (T). Outputs: output (T)."""
tensor_scatter_nd_add = tensor_scatter_add
def tensor_scatter_nd_sub(tensor: Any, indices: Any, updates: Any, name: Any = None) -> Any:
    """Builds one TensorScatterSub op. Inputs: tensor (T), indices (Tindices), updates (T). Outputs: output (T)."""
def tensor_scatter_nd_update(tensor: Any, indices: Any, updates: Any, name: Any = None) -> Any:
    """Builds one TensorScatterUpdate op. Inputs: tensor (T), indices (Tindices), updates (T). Outputs: output (T)."""
tensor_scatter_sub = tensor_scatter_nd_sub
tensor_scatter_update = tensor_scatter_nd_update
def timestamp(name: Any = None) -> Any:
    """Builds one Timestamp op. Inputs: none. Outputs: ts (float64)."""
def to_bfloat16(x: TensorLike, name: str | None = 'ToBFloat16') -> Tensor:
    """The older spelling of `cast(x, tf.bfloat16)`."""
def to_complex128(x: TensorLike, name: str | None = 'ToComplex128') -> Tensor:
    """The older spelling of `cast(x, tf.complex128)`."""
def to_complex64(x: TensorLike, name: str | None = 'ToComplex64') -> Tensor:
    """The older spelling of `cast(x, tf.complex64)`."""
def to_double(x: TensorLike, name: str | None = 'ToDouble') -> Tensor:
    """The older spelling of `cast(x, tf.float64)`."""
def to_float(x: TensorLike, name: str | None = 'ToFloat') -> Tensor:
    """The older spelling of `cast(x, tf.float32)`."""
def to_int32(x: TensorLike, name: str | None = 'ToInt32') -> Tensor:
    """The older spelling of `cast(x, tf.int32)`."""
def to_int64(x: TensorLike, name: str | None = 'ToInt64') -> Tensor:
    """The older spelling of `cast(x, tf.int64)`."""
tools: Any
truncated_normal_initializer = _api_variables_initializers.TruncatedNormal
def truncatediv(x: Any, y: Any, name: Any = None) -> Any:
    """Builds one TruncateDiv op. Inputs: x (T), y (T). Outputs: z (T)."""
def truncatemod(x: Any, y: Any, name: Any = None) -> Any:
    """Builds one TruncateMod op. Inputs: x (T), y (T). Outputs: z (T)."""
uniform_unit_scaling_initializer = _api_variables_initializers.UniformUnitScaling
def unravel_index(indices: Any, dims: Any, name: Any = None) -> Any:
    """Builds one UnravelIndex op. Inputs: indices (Tidx), dims (Tidx). Outputs: output (Tidx)."""
def variable_creator_scope(variable_creator: Callable[..., Any]) -> Any:
    """Inside, `variable_creator(next_creator, **arguments)` makes every variable."""
variance_scaling_initializer = _api_variables_initializers.VarianceScaling
def write_file(filename: Any, contents: Any, name: Any = None) -> Any:
    """Builds one WriteFile op. Inputs: filename (string), contents (string). Outputs: none."""
zeros_initializer = _api_variables_initializers.Zeros
def zeta(x: Any, q: Any, name: Any = None) -> Any:
    """Builds one Zeta op. Inputs: x (T), q (T). Outputs: z (T)."""
__version__: str
