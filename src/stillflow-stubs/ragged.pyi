# Written by `python tools/write_stubs.py`.
from stillflow.api.ragged.creation import (boolean_mask as boolean_mask, constant_value as constant_value,
    constant as constant, placeholder as placeholder, range as range)
from stillflow.api.ragged.partitions import (row_splits_to_segment_ids as row_splits_to_segment_ids,
    segment_ids_to_row_splits as segment_ids_to_row_splits)
from stillflow.api.ragged.stacking import stack_dynamic_partitions as stack_dynamic_partitions, stack as stack
from stillflow.api.ragged.tensor import map_flat_values as map_flat_values
from stillflow.api.ragged.value import RaggedTensorValue as RaggedTensorValue
