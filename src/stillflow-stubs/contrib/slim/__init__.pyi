# Written by `python tools/write_stubs.py`.
from stillflow.api import public as _api_public
from stillflow.api.feature_column.dense_input import InputLayer as InputLayer
from stillflow.api.platform.decorators import (deprecated_arg_values as deprecated_arg_values, deprecated as deprecated,
    make_all as make_all)
from stillflow.contrib import layers as _contrib_layers
from stillflow.contrib.framework import arg_scope as arg_scope, model_variable as model_variable, variable as variable
from stillflow.contrib.framework.arg_scopes import (add_arg_scope as add_arg_scope,
    arg_scope_func_key as arg_scope_func_key, arg_scoped_arguments as arg_scoped_arguments,
    current_arg_scope as current_arg_scope, has_arg_scope as has_arg_scope)
from stillflow.contrib.framework.model_variables import (VariableDeviceChooser as VariableDeviceChooser,
    add_model_variable as add_model_variable, assert_or_get_global_step as assert_or_get_global_step,
    filter_variables as filter_variables, get_local_variables as get_local_variables,
    get_model_variables as get_model_variables, get_trainable_variables as get_trainable_variables,
    get_unique_variable as get_unique_variable, get_variable_full_name as get_variable_full_name,
    get_variables_by_name as get_variables_by_name, get_variables_by_suffix as get_variables_by_suffix,
    get_variables_to_restore as get_variables_to_restore, get_variables as get_variables,
    global_variable as global_variable, local_variable as local_variable)
from stillflow.contrib.framework.restoring import (assign_from_checkpoint_fn as assign_from_checkpoint_fn,
    assign_from_checkpoint as assign_from_checkpoint, assign_from_values_fn as assign_from_values_fn,
    assign_from_values as assign_from_values)
from stillflow.contrib.layers import (avg_pool2d as avg_pool2d, avg_pool3d as avg_pool3d, batch_norm as batch_norm,
    bias_add as bias_add, conv1d as conv1d, conv2d_in_plane as conv2d_in_plane, conv2d_transpose as conv2d_transpose,
    conv2d as conv2d, conv3d_transpose as conv3d_transpose, conv3d as conv3d, convolution as convolution,
    dense_to_sparse as dense_to_sparse, dropout as dropout, flatten as flatten, fully_connected as fully_connected,
    group_norm as group_norm, initializers as _contrib_layers_initializers, instance_norm as instance_norm,
    layer_norm as layer_norm, max_pool2d as max_pool2d, max_pool3d as max_pool3d, maxout as maxout,
    one_hot_encoding as one_hot_encoding, separable_conv2d as separable_conv2d, softmax as softmax,
    spatial_softmax as spatial_softmax, unit_norm as unit_norm)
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
from stillflow.contrib.slim import (dataset_data_provider as dataset_data_provider, dataset as dataset,
    evaluation as evaluation, learning as learning, losses as losses, metrics as metrics,
    model_analyzer as model_analyzer, nets as nets, parallel_reader as parallel_reader,
    prefetch_queue as prefetch_queue, queues as queues, summaries as summaries, tfexample_decoder as tfexample_decoder)
from stillflow.contrib.slim.gradient_edits import adaptive_clipping_fn as adaptive_clipping_fn
from stillflow.contrib.slim.tensor_summaries import (summarize_activations as summarize_activations,
    summarize_activation as summarize_activation, summarize_biases as summarize_biases,
    summarize_collection as summarize_collection, summarize_tensors as summarize_tensors,
    summarize_tensor as summarize_tensor, summarize_variables as summarize_variables,
    summarize_weights as summarize_weights)
from stillflow.contrib.slim.train_ops import (OPTIMIZER_CLS_NAMES as OPTIMIZER_CLS_NAMES,
    OPTIMIZER_SUMMARIES as OPTIMIZER_SUMMARIES, optimize_loss as optimize_loss)
from stillflow.core.kinds import CollectionKeys, Ints, TensorLike
from stillflow.core.tensor import Tensor
from typing import Any
def __getattr__(name: str) -> Any: ...
assert_global_step = _api_public.tf.train.assert_global_step
convolution1d = _contrib_layers.conv1d
convolution2d = _contrib_layers.conv2d
convolution2d_in_plane = _contrib_layers.conv2d_in_plane
convolution2d_transpose = _contrib_layers.conv2d_transpose
convolution3d = _contrib_layers.conv3d
convolution3d_transpose = _contrib_layers.conv3d_transpose
create_global_step = _api_public.tf.train.create_global_step
get_global_step = _api_public.tf.train.get_global_step
get_or_create_global_step = _api_public.tf.train.get_or_create_global_step
def pool(inputs: TensorLike, kernel_size: Ints, pooling_type: str, padding: str = 'VALID',
        data_format: str | None = None, dilation_rate: Ints = 1, stride: Ints = 1,
        outputs_collections: str | CollectionKeys | None = None, scope: Any = None) -> Tensor:
    """The "MAX" or "AVG" of each window of `inputs` [batch, *positions, channels], for 1 to 3 axes of positions."""
python: Any
separable_convolution2d = _contrib_layers.separable_conv2d
xavier_initializer_conv2d = _contrib_layers_initializers.xavier_initializer
