# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.backend.arithmetic import (argmax as argmax, argmin as argmin, batch_dot as batch_dot,
    cast as cast, clip as clip, cumprod as cumprod, cumsum as cumsum, dot as dot, pow as pow, sqrt as sqrt)
from stillflow.api.keras.backend.branches import (in_test_phase as in_test_phase, in_train_phase as in_train_phase,
    switch as switch)
from stillflow.api.keras.backend.entropies import (binary_crossentropy as binary_crossentropy,
    categorical_crossentropy as categorical_crossentropy, ctc_batch_cost as ctc_batch_cost, ctc_decode as ctc_decode,
    ctc_label_dense_to_sparse as ctc_label_dense_to_sparse,
    sparse_categorical_crossentropy as sparse_categorical_crossentropy)
from stillflow.api.keras.backend.functions import (foldl as foldl, foldr as foldr, function as function,
    gradients as gradients, map_fn as map_fn, print_tensor as print_tensor, stop_gradient as stop_gradient)
from stillflow.api.keras.backend.networks import (batch_normalization as batch_normalization, bias_add as bias_add,
    elu as elu, hard_sigmoid as hard_sigmoid, in_top_k as in_top_k, l2_normalize as l2_normalize,
    normalize_batch_in_training as normalize_batch_in_training, relu as relu, softmax as softmax, softplus as softplus,
    softsign as softsign)
from stillflow.api.keras.backend.random import (dropout as dropout, random_binomial as random_binomial,
    random_normal_variable as random_normal_variable, random_normal as random_normal,
    random_uniform_variable as random_uniform_variable, random_uniform as random_uniform,
    truncated_normal as truncated_normal)
from stillflow.api.keras.backend.settings import (backend as backend, cast_to_floatx as cast_to_floatx,
    epsilon as epsilon, floatx as floatx, image_data_format as image_data_format, set_epsilon as set_epsilon,
    set_floatx as set_floatx, set_image_data_format as set_image_data_format)
from stillflow.api.keras.backend.shaping import (arange as arange, batch_flatten as batch_flatten,
    concatenate as concatenate, expand_dims as expand_dims, flatten as flatten, gather as gather, one_hot as one_hot,
    ones_like as ones_like, permute_dimensions as permute_dimensions, repeat_elements as repeat_elements,
    repeat as repeat, reshape as reshape, resize_images as resize_images, resize_volumes as resize_volumes,
    reverse as reverse, spatial_2d_padding as spatial_2d_padding, spatial_3d_padding as spatial_3d_padding,
    squeeze as squeeze, stack as stack, temporal_padding as temporal_padding, tile as tile, transpose as transpose,
    zeros_like as zeros_like)
from stillflow.api.keras.backend.state import (clear_session as clear_session, get_session as get_session,
    get_uid as get_uid, learning_phase as learning_phase,
    manual_variable_initialization as manual_variable_initialization, name_scope as name_scope,
    reset_uids as reset_uids, set_learning_phase as set_learning_phase, set_session as set_session)
from stillflow.api.keras.backend.variables import (batch_get_value as batch_get_value,
    batch_set_value as batch_set_value, constant as constant, count_params as count_params, dtype as dtype,
    eval as eval, eye as eye, get_value as get_value, int_shape as int_shape, is_sparse as is_sparse,
    moving_average_update as moving_average_update, ndim as ndim, ones as ones, placeholder as placeholder,
    set_value as set_value, shape as shape, to_dense as to_dense, update_add as update_add, update_sub as update_sub,
    update as update, variable as variable, zeros as zeros)
from stillflow.api.keras.backend.windows import (conv1d as conv1d, conv2d_transpose as conv2d_transpose,
    conv2d as conv2d, conv3d as conv3d, local_conv1d as local_conv1d, local_conv2d as local_conv2d, pool2d as pool2d,
    pool3d as pool3d, separable_conv2d as separable_conv2d)
from stillflow.api.keras.recurrent.loop import rnn as rnn
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor
from typing import Any
def abs(x: Any) -> Any:
    """`tf.abs` of each element."""
def all(x: TensorLike, axis: Any = None, keepdims: bool = False) -> Tensor:
    """`tf.math.reduce_all` along the given axes, or along all."""
def any(x: TensorLike, axis: Any = None, keepdims: bool = False) -> Tensor:
    """`tf.math.reduce_any` along the given axes, or along all."""
def cos(x: Any) -> Any:
    """`tf.cos` of each element."""
def equal(x: Any, y: Any) -> Any:
    """`tf.equal` of each pair of elements."""
def exp(x: Any) -> Any:
    """`tf.exp` of each element."""
def greater(x: Any, y: Any) -> Any:
    """`tf.greater` of each pair of elements."""
def greater_equal(x: Any, y: Any) -> Any:
    """`tf.greater_equal` of each pair of elements."""
def learning_phase_scope(value: int) -> Any:
    """Fixes the learning phase within a `with` block."""
def less(x: Any, y: Any) -> Any:
    """`tf.less` of each pair of elements."""
def less_equal(x: Any, y: Any) -> Any:
    """`tf.less_equal` of each pair of elements."""
def log(x: Any) -> Any:
    """`tf.log` of each element."""
def max(x: TensorLike, axis: Any = None, keepdims: bool = False) -> Tensor:
    """`tf.math.reduce_max` along the given axes, or along all."""
def maximum(x: Any, y: Any) -> Any:
    """`tf.maximum` of each pair of elements."""
def mean(x: TensorLike, axis: Any = None, keepdims: bool = False) -> Tensor:
    """`tf.math.reduce_mean` along the given axes, or along all."""
def min(x: TensorLike, axis: Any = None, keepdims: bool = False) -> Tensor:
    """`tf.math.reduce_min` along the given axes, or along all."""
def minimum(x: Any, y: Any) -> Any:
    """`tf.minimum` of each pair of elements."""
def not_equal(x: Any, y: Any) -> Any:
    """`tf.not_equal` of each pair of elements."""
def prod(x: TensorLike, axis: Any = None, keepdims: bool = False) -> Tensor:
    """`tf.math.reduce_prod` along the given axes, or along all."""
def round(x: Any) -> Any:
    """`tf.round` of each element."""
def sigmoid(x: Any) -> Any:
    """`tf.sigmoid` of each element."""
def sign(x: Any) -> Any:
    """`tf.sign` of each element."""
def sin(x: Any) -> Any:
    """`tf.sin` of each element."""
def square(x: Any) -> Any:
    """`tf.square` of each element."""
def std(x: TensorLike, axis: Any = None, keepdims: bool = False) -> Tensor:
    """`tf.math.reduce_std` along the given axes, or along all."""
def sum(x: TensorLike, axis: Any = None, keepdims: bool = False) -> Tensor:
    """`tf.math.reduce_sum` along the given axes, or along all."""
def tanh(x: Any) -> Any:
    """`tf.tanh` of each element."""
def var(x: TensorLike, axis: Any = None, keepdims: bool = False) -> Tensor:
    """`tf.math.reduce_variance` along the given axes, or along all."""
