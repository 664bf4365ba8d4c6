# Written by `python tools/write_stubs.py`.
from collections.abc import Callable, Mapping, Sequence
from stillflow.contrib.layers import initializers as _contrib_layers_initializers
from stillflow.contrib.layers.column_inputs import (input_from_feature_columns as input_from_feature_columns,
    weighted_sum_from_feature_columns as weighted_sum_from_feature_columns)
from stillflow.contrib.layers.columns import (SPARSE_FEATURE_CROSS_DEFAULT_HASH_KEY as SPARSE_FEATURE_CROSS_DEFAULT_HASH_KEY,
    bucketized_column as bucketized_column, create_feature_spec_for_parsing as create_feature_spec_for_parsing,
    crossed_column as crossed_column, embedding_column as embedding_column,
    infer_real_valued_columns as infer_real_valued_columns, one_hot_column as one_hot_column,
    real_valued_column as real_valued_column, sparse_column_with_hash_bucket as sparse_column_with_hash_bucket,
    sparse_column_with_integerized_feature as sparse_column_with_integerized_feature,
    sparse_column_with_keys as sparse_column_with_keys,
    sparse_column_with_vocabulary_file as sparse_column_with_vocabulary_file,
    weighted_sparse_column as weighted_sparse_column)
from stillflow.contrib.layers.initializers import (variance_scaling_initializer as variance_scaling_initializer,
    xavier_initializer as xavier_initializer)
from stillflow.contrib.layers.plain import (embed_sequence as embed_sequence,
    embedding_lookup_unique as embedding_lookup_unique, repeat as repeat, scale_gradient as scale_gradient,
    stack as stack)
from stillflow.contrib.layers.regularizers import (apply_regularization as apply_regularization,
    l1_l2_regularizer as l1_l2_regularizer, l1_regularizer as l1_regularizer, l2_regularizer as l2_regularizer,
    sum_regularizer as sum_regularizer)
from stillflow.contrib.layers.weighted import elu as elu, linear as linear, relu6 as relu6, relu as relu
from stillflow.contrib.slim.tensor_summaries import (summarize_activations as summarize_activations,
    summarize_activation as summarize_activation, summarize_collection as summarize_collection,
    summarize_tensors as summarize_tensors, summarize_tensor as summarize_tensor)
from stillflow.contrib.slim.train_ops import (OPTIMIZER_CLS_NAMES as OPTIMIZER_CLS_NAMES,
    OPTIMIZER_SUMMARIES as OPTIMIZER_SUMMARIES, optimize_loss as optimize_loss)
from stillflow.core.kinds import (BoolLike, CollectionKeys, FloatLike, InitializerLike, IntLike, Ints, Reuse, ScopeLike,
    Symbolic, TensorFunction, TensorLike)
from stillflow.core.tensor import Tensor
from typing import Any
def __getattr__(name: str) -> Any: ...
def avg_pool2d(inputs: TensorLike, kernel_size: Ints, stride: Ints = 2, padding: str = 'VALID',
        data_format: str = 'NHWC', outputs_collections: str | CollectionKeys | None = None,
        scope: Any = None) -> Tensor:
    """The mean of each window of `inputs`, laid out as "NHWC". The stride is 2 by default."""
def avg_pool3d(inputs: TensorLike, kernel_size: Ints, stride: Ints = 2, padding: str = 'VALID',
        data_format: str = 'NDHWC', outputs_collections: str | CollectionKeys | None = None,
        scope: Any = None) -> Tensor:
    """The mean of each window of `inputs`, laid out as "NDHWC". The stride is 2 by default."""
def batch_norm(inputs: TensorLike, decay: FloatLike = 0.999, center: bool = True, scale: bool = False,
        epsilon: float = 0.001, activation_fn: TensorFunction | None = None,
        param_initializers: Mapping[str, Any] | None = None, param_regularizers: Mapping[str, Any] | None = None,
        updates_collections: str | CollectionKeys | None = 'update_ops', is_training: BoolLike = True,
        reuse: Reuse | None = None, variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
        outputs_collections: str | CollectionKeys | None = None, trainable: bool = True,
        batch_weights: TensorLike | None = None, fused: bool | None = None, data_format: str = 'NHWC',
        zero_debias_moving_mean: bool = False, scope: ScopeLike | None = None, renorm: bool = False,
        renorm_clipping: Mapping[str, Any] | None = None, renorm_decay: FloatLike = 0.99,
        adjustment: Callable[..., Any] | None = None) -> Tensor:
    """Normalizes each channel by the batch's statistics while `is_training`, and by their moving averages otherwise.
    The averages change only if the ops in `updates_collections` run, or at once if that is None. There is no gamma
    unless `scale` is set."""
def bias_add(inputs: TensorLike, activation_fn: TensorFunction | None = None, initializer: Any = ...,
        regularizer: Any = None, reuse: Reuse | None = None,
        variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
        outputs_collections: str | CollectionKeys | None = None, trainable: bool = True, data_format: str = 'NHWC',
        scope: ScopeLike | None = None) -> Tensor:
    """Adds a variable "biases", with one value for each channel, and applies `activation_fn`."""
def conv1d(inputs: Any, num_outputs: int, kernel_size: Ints, stride: Ints = 1, padding: str = 'SAME',
        data_format: str | None = None, rate: Ints = 1, activation_fn: TensorFunction | None = ...,
        normalizer_fn: Callable[..., Any] | None = None, normalizer_params: Mapping[str, Any] | None = None,
        weights_initializer: InitializerLike = ..., weights_regularizer: TensorFunction | None = None,
        biases_initializer: InitializerLike | None = ..., biases_regularizer: TensorFunction | None = None,
        reuse: Reuse | None = None, variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
        outputs_collections: str | CollectionKeys | None = None, trainable: bool = True,
        scope: ScopeLike | None = None) -> Tensor:
    """A 1-D convolution layer with `num_outputs` channels, and "SAME" padding and ReLU by default. Its variables are
    "weights" and "biases". A `normalizer_fn` takes the place of the biases."""
def conv2d(inputs: Any, num_outputs: int, kernel_size: Ints, stride: Ints = 1, padding: str = 'SAME',
        data_format: str | None = None, rate: Ints = 1, activation_fn: TensorFunction | None = ...,
        normalizer_fn: Callable[..., Any] | None = None, normalizer_params: Mapping[str, Any] | None = None,
        weights_initializer: InitializerLike = ..., weights_regularizer: TensorFunction | None = None,
        biases_initializer: InitializerLike | None = ..., biases_regularizer: TensorFunction | None = None,
        reuse: Reuse | None = None, variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
        outputs_collections: str | CollectionKeys | None = None, trainable: bool = True,
        scope: ScopeLike | None = None) -> Tensor:
    """A 2-D convolution layer with `num_outputs` channels, and "SAME" padding and ReLU by default. Its variables are
    "weights" and "biases". A `normalizer_fn` takes the place of the biases."""
def conv2d_in_plane(inputs: Symbolic, kernel_size: Ints, stride: Ints = 1, padding: str = 'SAME',
        activation_fn: TensorFunction | None = ..., normalizer_fn: Callable[..., Any] | None = None,
        normalizer_params: Mapping[str, Any] | None = None, weights_initializer: InitializerLike = ...,
        weights_regularizer: TensorFunction | None = None, biases_initializer: InitializerLike | None = ...,
        biases_regularizer: TensorFunction | None = None, reuse: Reuse | None = None,
        variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
        outputs_collections: str | CollectionKeys | None = None, trainable: bool = True,
        scope: ScopeLike | None = None) -> Tensor:
    """Applies one filter to every channel."""
def conv2d_transpose(inputs: TensorLike, num_outputs: int, kernel_size: Ints, stride: Ints = 1, padding: str = 'SAME',
        data_format: str = 'NHWC', activation_fn: TensorFunction | None = ...,
        normalizer_fn: Callable[..., Any] | None = None, normalizer_params: Mapping[str, Any] | None = None,
        weights_initializer: InitializerLike = ..., weights_regularizer: TensorFunction | None = None,
        biases_initializer: InitializerLike | None = ..., biases_regularizer: TensorFunction | None = None,
        reuse: Reuse | None = None, variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
        outputs_collections: str | CollectionKeys | None = None, trainable: bool = True,
        scope: ScopeLike | None = None) -> Any:
    """A transposed convolution layer for "NHWC" inputs, with ReLU by default. With "SAME" padding, each axis of
    positions grows by the factor `stride`."""
def conv3d(inputs: Any, num_outputs: int, kernel_size: Ints, stride: Ints = 1, padding: str = 'SAME',
        data_format: str | None = None, rate: Ints = 1, activation_fn: TensorFunction | None = ...,
        normalizer_fn: Callable[..., Any] | None = None, normalizer_params: Mapping[str, Any] | None = None,
        weights_initializer: InitializerLike = ..., weights_regularizer: TensorFunction | None = None,
        biases_initializer: InitializerLike | None = ..., biases_regularizer: TensorFunction | None = None,
        reuse: Reuse | None = None, variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
        outputs_collections: str | CollectionKeys | None = None, trainable: bool = True,
        scope: ScopeLike | None = None) -> Tensor:
    """A 3-D convolution layer with `num_outputs` channels, and "SAME" padding and ReLU by default. Its variables are
    "weights" and "biases". A `normalizer_fn` takes the place of the biases."""
def conv3d_transpose(inputs: TensorLike, num_outputs: int, kernel_size: Ints, stride: Ints = 1, padding: str = 'SAME',
        data_format: str = 'NDHWC', activation_fn: TensorFunction | None = ...,
        normalizer_fn: Callable[..., Any] | None = None, normalizer_params: Mapping[str, Any] | None = None,
        weights_initializer: InitializerLike = ..., weights_regularizer: TensorFunction | None = None,
        biases_initializer: InitializerLike | None = ..., biases_regularizer: TensorFunction | None = None,
        reuse: Reuse | None = None, variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
        outputs_collections: str | CollectionKeys | None = None, trainable: bool = True,
        scope: ScopeLike | None = None) -> Any:
    """A transposed convolution layer for "NDHWC" inputs, with ReLU by default. With "SAME" padding, each axis of
    positions grows by the factor `stride`."""
def convolution(inputs: Any, num_outputs: int, kernel_size: Ints, stride: Ints = 1, padding: str = 'SAME',
        data_format: str | None = None, rate: Ints = 1, activation_fn: TensorFunction | None = ...,
        normalizer_fn: Callable[..., Any] | None = None, normalizer_params: Mapping[str, Any] | None = None,
        weights_initializer: InitializerLike = ..., weights_regularizer: TensorFunction | None = None,
        biases_initializer: InitializerLike | None = ..., biases_regularizer: TensorFunction | None = None,
        reuse: Reuse | None = None, variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
        outputs_collections: str | CollectionKeys | None = None, trainable: bool = True, scope: ScopeLike | None = None,
        conv_dims: int | None = None) -> Tensor:
    """A convolution layer over the 1 to 3 axes between batch and channels, with "SAME" padding and ReLU by default. Its
    variables are "weights" and "biases". A `normalizer_fn` takes the place of the biases."""
convolution1d = conv1d
convolution2d = conv2d
convolution2d_in_plane = conv2d_in_plane
convolution2d_transpose = conv2d_transpose
convolution3d = conv3d
convolution3d_transpose = conv3d_transpose
def dense_to_sparse(tensor: TensorLike, eos_token: TensorLike = 0,
        outputs_collections: str | CollectionKeys | None = None, scope: Any = None) -> Any:
    """A SparseTensor of the elements that are not `eos_token`, as CTC wants its labels."""
def dropout(inputs: TensorLike, keep_prob: FloatLike = 0.5, noise_shape: TensorLike | None = None,
        is_training: BoolLike = True, outputs_collections: str | CollectionKeys | None = None, scope: Any = None,
        seed: int | None = None) -> Tensor:
    """While `is_training`, keeps each element with the chance `keep_prob` and divides it by that. Otherwise a copy."""
def flatten(inputs: TensorLike, outputs_collections: str | CollectionKeys | None = None, scope: Any = None) -> Tensor:
    """Reshapes [batch, ...] to [batch, everything else]."""
def fully_connected(inputs: TensorLike, num_outputs: int, activation_fn: TensorFunction | None = ...,
        normalizer_fn: Callable[..., Any] | None = None, normalizer_params: Mapping[str, Any] | None = None,
        weights_initializer: InitializerLike = ..., weights_regularizer: TensorFunction | None = None,
        biases_initializer: InitializerLike | None = ..., biases_regularizer: TensorFunction | None = None,
        reuse: Reuse | None = None, variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
        outputs_collections: str | CollectionKeys | None = None, trainable: bool = True,
        scope: ScopeLike | None = None) -> Tensor:
    """A dense layer on the last axis, with the variables "weights" and "biases", and ReLU by default. A `normalizer_fn`
    takes the place of the biases."""
def group_norm(inputs: TensorLike, groups: int = 32, channels_axis: int = -1, reduction_axes: Sequence[int] = ...,
        center: bool = True, scale: bool = True, epsilon: float = 1e-06, activation_fn: TensorFunction | None = None,
        param_initializers: Mapping[str, Any] | None = None, reuse: Reuse | None = None,
        variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
        outputs_collections: str | CollectionKeys | None = None, trainable: bool = True, scope: ScopeLike | None = None,
        mean_close_to_zero: bool = False) -> Tensor:
    """Normalizes each example over `reduction_axes` and within each of `groups` equal groups of channels. Each channel
    is then scaled and shifted."""
def instance_norm(inputs: TensorLike, center: bool = True, scale: bool = True, epsilon: float = 1e-06,
        activation_fn: TensorFunction | None = None, param_initializers: Mapping[str, Any] | None = None,
        reuse: Reuse | None = None, variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
        outputs_collections: str | CollectionKeys | None = None, trainable: bool = True, data_format: str = 'NHWC',
        scope: ScopeLike | None = None) -> Tensor:
    """Normalizes each channel of each example over its positions, then scales and shifts each channel."""
def layer_norm(inputs: TensorLike, center: bool = True, scale: bool = True, activation_fn: TensorFunction | None = None,
        reuse: Reuse | None = None, variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
        outputs_collections: str | CollectionKeys | None = None, trainable: bool = True, begin_norm_axis: int = 1,
        begin_params_axis: int = -1, scope: ScopeLike | None = None) -> Tensor:
    """Normalizes each example over its axes from `begin_norm_axis` on, then scales and shifts it. The learned gamma and
    beta span the axes from `begin_params_axis` on."""
def max_pool2d(inputs: TensorLike, kernel_size: Ints, stride: Ints = 2, padding: str = 'VALID',
        data_format: str = 'NHWC', outputs_collections: str | CollectionKeys | None = None,
        scope: Any = None) -> Tensor:
    """The largest value of each window of `inputs`, laid out as "NHWC". The stride is 2 by default."""
def max_pool3d(inputs: TensorLike, kernel_size: Ints, stride: Ints = 2, padding: str = 'VALID',
        data_format: str = 'NDHWC', outputs_collections: str | CollectionKeys | None = None,
        scope: Any = None) -> Tensor:
    """The largest value of each window of `inputs`, laid out as "NDHWC". The stride is 2 by default."""
def maxout(inputs: TensorLike, num_units: int, axis: int = -1, scope: Any = None) -> Tensor:
    """Cuts the channels into `num_units` equal groups, and keeps the largest of each."""
def one_hot_encoding(labels: TensorLike, num_classes: IntLike, on_value: TensorLike = 1.0, off_value: TensorLike = 0.0,
        outputs_collections: str | CollectionKeys | None = None, scope: Any = None) -> Tensor:
    """Adds a last axis of `num_classes` to integer labels, with `on_value` at each label and `off_value` elsewhere."""
python: Any
def separable_conv2d(inputs: TensorLike, num_outputs: int | None, kernel_size: Ints, depth_multiplier: int = 1,
        stride: Ints = 1, padding: str = 'SAME', data_format: str = 'NHWC', rate: Ints = 1,
        activation_fn: TensorFunction | None = ..., normalizer_fn: Callable[..., Any] | None = None,
        normalizer_params: Mapping[str, Any] | None = None, weights_initializer: InitializerLike = ...,
        pointwise_initializer: InitializerLike | None = None, weights_regularizer: TensorFunction | None = None,
        biases_initializer: InitializerLike | None = ..., biases_regularizer: TensorFunction | None = None,
        reuse: Reuse | None = None, variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
        outputs_collections: str | CollectionKeys | None = None, trainable: bool = True,
        scope: ScopeLike | None = None) -> Tensor:
    """Without `num_outputs`, only the depthwise half."""
separable_convolution2d = separable_conv2d
def softmax(logits: Symbolic, scope: Any = None) -> Tensor:
    """Probabilities along the last axis, whose extent must be known."""
def spatial_softmax(features: Symbolic, temperature: float | None = None, name: str | None = None,
        variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None, trainable: bool = True,
        data_format: str = 'NHWC') -> Tensor:
    """The expected position, from -1 to 1, of each channel's activity."""
def unit_norm(inputs: Symbolic, dim: int, epsilon: float = 1e-07, scope: Any = None) -> Tensor:
    """Divides by `sqrt(epsilon + sum of squares)` along the axis `dim`."""
xavier_initializer_conv2d = _contrib_layers_initializers.xavier_initializer
