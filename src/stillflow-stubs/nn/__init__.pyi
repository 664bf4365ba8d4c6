# Written by `python tools/write_stubs.py`.
from collections.abc import Sequence
from stillflow.api.array.blocks import (depth_to_space as depth_to_space, space_to_batch as space_to_batch,
    space_to_depth as space_to_depth)
from stillflow.api.math.elementwise import sigmoid as sigmoid, tanh as tanh
from stillflow.api.nn import normalization as _api_nn_normalization, pooling as _api_nn_pooling
from stillflow.api.nn.activations import (bias_add as bias_add, crelu as crelu, dropout as dropout, elu as elu,
    leaky_relu as leaky_relu, relu6 as relu6, relu_layer as relu_layer, relu as relu, selu as selu,
    softplus as softplus, softsign as softsign, swish as swish, xw_plus_b as xw_plus_b)
from stillflow.api.nn.candidates import (all_candidate_sampler as all_candidate_sampler,
    compute_accidental_hits as compute_accidental_hits,
    fixed_unigram_candidate_sampler as fixed_unigram_candidate_sampler, nce_loss as nce_loss,
    sampled_softmax_loss as sampled_softmax_loss)
from stillflow.api.nn.classification import (compute_average_loss as compute_average_loss, in_top_k as in_top_k,
    l2_loss as l2_loss, log_poisson_loss as log_poisson_loss, log_softmax as log_softmax,
    scale_regularization_loss as scale_regularization_loss,
    sigmoid_cross_entropy_with_logits as sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2 as softmax_cross_entropy_with_logits_v2,
    softmax_cross_entropy_with_logits as softmax_cross_entropy_with_logits, softmax as softmax,
    sparse_softmax_cross_entropy_with_logits as sparse_softmax_cross_entropy_with_logits, top_k as top_k,
    weighted_cross_entropy_with_logits as weighted_cross_entropy_with_logits)
from stillflow.api.nn.convolution import (atrous_conv2d as atrous_conv2d, conv1d as conv1d,
    conv2d_backprop_filter as conv2d_backprop_filter, conv2d_backprop_input as conv2d_backprop_input, conv2d as conv2d,
    conv3d as conv3d, convolution as convolution, depthwise_conv2d as depthwise_conv2d, dilation2d as dilation2d,
    erosion2d as erosion2d, separable_conv2d as separable_conv2d)
from stillflow.api.nn.ctc import (collapse_repeated as collapse_repeated,
    ctc_beam_search_decoder_v2 as ctc_beam_search_decoder_v2, ctc_beam_search_decoder as ctc_beam_search_decoder,
    ctc_greedy_decoder as ctc_greedy_decoder, ctc_loss_v2 as ctc_loss_v2, ctc_loss as ctc_loss,
    ctc_unique_labels as ctc_unique_labels)
from stillflow.api.nn.embeddings import embedding_lookup as embedding_lookup
from stillflow.api.nn.normalization import (batch_norm_with_global_normalization as batch_norm_with_global_normalization,
    batch_normalization as batch_normalization, fused_batch_norm as fused_batch_norm, l2_normalize as l2_normalize,
    local_response_normalization as local_response_normalization, moments as moments,
    normalize_moments as normalize_moments, sufficient_statistics as sufficient_statistics,
    weighted_moments as weighted_moments, zero_fraction as zero_fraction)
from stillflow.api.nn.pooling import (avg_pool as avg_pool, max_pool_with_argmax as max_pool_with_argmax,
    max_pool as max_pool, pool as pool)
from stillflow.api.nn.sparse_embeddings import (embedding_lookup_sparse as embedding_lookup_sparse,
    safe_embedding_lookup_sparse as safe_embedding_lookup_sparse)
from stillflow.api.nn.transposed import (atrous_conv2d_transpose as atrous_conv2d_transpose,
    conv1d_transpose as conv1d_transpose, conv2d_transpose as conv2d_transpose, conv3d_transpose as conv3d_transpose,
    conv_transpose as conv_transpose)
from stillflow.api.nn.windows import with_space_to_batch as with_space_to_batch
from stillflow.api.rnn.dynamic import (bidirectional_dynamic_rnn as bidirectional_dynamic_rnn,
    dynamic_rnn as dynamic_rnn, raw_rnn as raw_rnn)
from stillflow.api.rnn.unrolled import (static_bidirectional_rnn as static_bidirectional_rnn, static_rnn as static_rnn,
    static_state_saving_rnn as static_state_saving_rnn)
from stillflow.core.kinds import Ints, Symbolic, TensorLike
from stillflow.core.tensor import Tensor
from stillflow.nn import rnn_cell as rnn_cell
from typing import Any
def avg_pool1d(input: Symbolic, ksize: Ints, strides: Ints, padding: str, data_format: str | None = 'NWC',
        name: str | None = None) -> Tensor:
    """The mean of each window of [batch, width, channels], by channel; padding does not count. `ksize` and `strides`
    are one number, one for each spatial axis, or one for every axis."""
avg_pool2d = _api_nn_pooling.avg_pool
def avg_pool3d(input: Symbolic, ksize: Ints, strides: Ints, padding: str, data_format: str | None = 'NDHWC',
        name: str | None = None) -> Tensor:
    """The mean of each window of [batch, depth, height, width, channels], by channel; padding does not count. `ksize`
    and `strides` are one number, one for each spatial axis, or one for every axis."""
def avg_pool_v2(input: Symbolic, ksize: Ints, strides: Ints, padding: str, data_format: str | None = None,
        name: str | None = None) -> Tensor:
    """The mean of each window of [batch, *space, channels], by channel; padding does not count. `ksize` and `strides`
    are one number, one for each spatial axis, or one for every axis."""
def conv3d_backprop_filter(input: Any, filter_sizes: Any, out_backprop: Any, strides: Any, padding: Any,
        data_format: Any = 'NDHWC', dilations: Any = ..., name: Any = None) -> Any:
    """Builds one Conv3DBackpropFilterV2 op. Inputs: input (T), filter_sizes (int32), out_backprop (T). Outputs: output
    (T)."""
conv3d_backprop_filter_v2 = conv3d_backprop_filter
def depthwise_conv2d_backprop_filter(input: Any, filter_sizes: Any, out_backprop: Any, strides: Any, padding: Any,
        data_format: Any = 'NHWC', dilations: Any = ..., name: Any = None) -> Any:
    """Builds one DepthwiseConv2dNativeBackpropFilter op. Inputs: input (T), filter_sizes (int32), out_backprop (T).
    Outputs: output (T)."""
def depthwise_conv2d_backprop_input(input_sizes: Any, filter: Any, out_backprop: Any, strides: Any, padding: Any,
        data_format: Any = 'NHWC', dilations: Any = ..., name: Any = None) -> Any:
    """Builds one DepthwiseConv2dNativeBackpropInput op. Inputs: input_sizes (int32), filter (T), out_backprop (T).
    Outputs: output (T)."""
def depthwise_conv2d_native(input: Any, filter: Any, strides: Any, padding: Any, data_format: Any = 'NHWC',
        dilations: Any = ..., name: Any = None) -> Any:
    """Builds one DepthwiseConv2dNative op. Inputs: input (T), filter (T). Outputs: output (T)."""
depthwise_conv2d_native_backprop_filter = depthwise_conv2d_backprop_filter
depthwise_conv2d_native_backprop_input = depthwise_conv2d_backprop_input
def fractional_avg_pool(value: TensorLike, pooling_ratio: Sequence[float], pseudo_random: bool = False,
        overlapping: bool = False, deterministic: bool = False, seed: int = 0, seed2: int = 0,
        name: str | None = None) -> tuple[Tensor, Tensor, Tensor]:
    """Shrinks NHWC images by `pooling_ratio`, such as [1, 1.4, 1.4, 1], to random cells' means. Gives the result, and
    the cells' boundaries along the rows and along the columns."""
def fractional_max_pool(value: TensorLike, pooling_ratio: Sequence[float], pseudo_random: bool = False,
        overlapping: bool = False, deterministic: bool = False, seed: int = 0, seed2: int = 0,
        name: str | None = None) -> tuple[Tensor, Tensor, Tensor]:
    """Shrinks NHWC images by `pooling_ratio`, such as [1, 1.4, 1.4, 1], to random cells' maxima. Gives the result, and
    the cells' boundaries along the rows and along the columns."""
def learned_unigram_candidate_sampler(true_classes: TensorLike, num_true: int, num_sampled: int, unique: bool,
        range_max: int, seed: int | None = None, name: str | None = None) -> Any:
    """Draws `num_sampled` classes from [0, range_max), by how often each has been a true class. Gives them, and the
    expected counts in such a draw of `true_classes`, int64 [batch, num_true], and of themselves."""
def log_uniform_candidate_sampler(true_classes: TensorLike, num_true: int, num_sampled: int, unique: bool,
        range_max: int, seed: int | None = None, name: str | None = None) -> Any:
    """Draws `num_sampled` classes from [0, range_max), by Zipf's law, for ids sorted by falling frequency. Gives them,
    and the expected counts in such a draw of `true_classes`, int64 [batch, num_true], and of themselves."""
lrn = _api_nn_normalization.local_response_normalization
def max_pool1d(input: Symbolic, ksize: Ints, strides: Ints, padding: str, data_format: str | None = 'NWC',
        name: str | None = None) -> Tensor:
    """The maximum of each window of [batch, width, channels], by channel; padding does not count. `ksize` and `strides`
    are one number, one for each spatial axis, or one for every axis."""
def max_pool2d(input: Symbolic, ksize: Ints, strides: Ints, padding: str, data_format: str | None = 'NHWC',
        name: str | None = None) -> Tensor:
    """The maximum of each window of [batch, height, width, channels], by channel; padding does not count. `ksize` and
    `strides` are one number, one for each spatial axis, or one for every axis."""
def max_pool3d(input: Symbolic, ksize: Ints, strides: Ints, padding: str, data_format: str | None = 'NDHWC',
        name: str | None = None) -> Tensor:
    """The maximum of each window of [batch, depth, height, width, channels], by channel; padding does not count.
    `ksize` and `strides` are one number, one for each spatial axis, or one for every axis."""
def max_pool_v2(input: Symbolic, ksize: Ints, strides: Ints, padding: str, data_format: str | None = None,
        name: str | None = None) -> Tensor:
    """The maximum of each window of [batch, *space, channels], by channel; padding does not count. `ksize` and
    `strides` are one number, one for each spatial axis, or one for every axis."""
def quantized_avg_pool(input: Any, min_input: Any, max_input: Any, ksize: Any, strides: Any, padding: Any,
        name: Any = None) -> Any:
    """Builds one QuantizedAvgPool op. Inputs: input (T), min_input (float32), max_input (float32). Outputs: output (T),
    min_output (float32), max_output (float32)."""
def quantized_conv2d(input: Any, filter: Any, min_input: Any, max_input: Any, min_filter: Any, max_filter: Any,
        strides: Any, padding: Any, out_type: Any = ..., dilations: Any = ..., name: Any = None) -> Any:
    """Builds one QuantizedConv2D op. Inputs: input (Tinput), filter (Tfilter), min_input (float32), max_input
    (float32), min_filter (float32), max_filter (float32). Outputs: output (out_type), min_output (float32), max_output
    (float32)."""
def quantized_max_pool(input: Any, min_input: Any, max_input: Any, ksize: Any, strides: Any, padding: Any,
        name: Any = None) -> Any:
    """Builds one QuantizedMaxPool op. Inputs: input (T), min_input (float32), max_input (float32). Outputs: output (T),
    min_output (float32), max_output (float32)."""
def quantized_relu_x(features: Any, max_value: Any, min_features: Any, max_features: Any, out_type: Any = ...,
        name: Any = None) -> Any:
    """Builds one QuantizedReluX op. Inputs: features (Tinput), max_value (float32), min_features (float32),
    max_features (float32). Outputs: activations (out_type), min_activations (float32), max_activations (float32)."""
def uniform_candidate_sampler(true_classes: TensorLike, num_true: int, num_sampled: int, unique: bool, range_max: int,
        seed: int | None = None, name: str | None = None) -> Any:
    """Draws `num_sampled` classes from [0, range_max), all equally likely. Gives them, and the expected counts in such
    a draw of `true_classes`, int64 [batch, num_true], and of themselves."""
