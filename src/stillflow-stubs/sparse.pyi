# Written by `python tools/write_stubs.py`.
import stillflow as _stillflow
from stillflow.api.array import creation as _api_array_creation, gathering as _api_array_gathering
from stillflow.api.io.accumulators import SparseConditionalAccumulator as SparseConditionalAccumulator
from stillflow.api.math import segments as _api_math_segments
from stillflow.api.sparse import (arithmetic as _api_sparse_arithmetic, conversion as _api_sparse_conversion,
    layout as _api_sparse_layout, sets as _api_sparse_sets)
from stillflow.api.sparse.conversion import from_dense as from_dense
from stillflow.core.composites import SparseTensor as SparseTensor
add = _api_sparse_arithmetic.sparse_add
concat = _api_sparse_layout.sparse_concat
cross = _api_sparse_sets.sparse_cross
cross_hashed = _api_sparse_sets.sparse_cross_hashed
expand_dims = _api_sparse_layout.sparse_expand_dims
eye = _api_sparse_conversion.sparse_eye
fill_empty_rows = _api_sparse_layout.sparse_fill_empty_rows
mask = _api_array_gathering.sparse_mask
matmul = _api_sparse_arithmetic.sparse_tensor_dense_matmul
maximum = _stillflow.sparse_maximum
merge = _api_sparse_layout.sparse_merge
minimum = _stillflow.sparse_minimum
placeholder = _api_array_creation.sparse_placeholder
reduce_max = _stillflow.sparse_reduce_max
reduce_max_sparse = _stillflow.sparse_reduce_max_sparse
reduce_sum = _stillflow.sparse_reduce_sum
reduce_sum_sparse = _stillflow.sparse_reduce_sum_sparse
reorder = _api_sparse_layout.sparse_reorder
reset_shape = _api_sparse_layout.sparse_reset_shape
reshape = _api_sparse_layout.sparse_reshape
retain = _api_sparse_layout.sparse_retain
segment_mean = _api_math_segments.sparse_segment_mean
segment_sqrt_n = _api_math_segments.sparse_segment_sqrt_n
segment_sum = _api_math_segments.sparse_segment_sum
slice = _api_sparse_layout.sparse_slice
softmax = _api_sparse_arithmetic.sparse_softmax
sparse_dense_matmul = _api_sparse_arithmetic.sparse_tensor_dense_matmul
split = _api_sparse_layout.sparse_split
to_dense = _api_sparse_conversion.sparse_tensor_to_dense
to_indicator = _api_sparse_layout.sparse_to_indicator
transpose = _api_sparse_layout.sparse_transpose
