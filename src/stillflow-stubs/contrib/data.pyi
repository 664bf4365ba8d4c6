# Written by `python tools/write_stubs.py`.
from stillflow.api.data.databases import SqlDataset as SqlDataset
from stillflow.api.data.dataset import AUTOTUNE as AUTOTUNE
from stillflow.api.data.files import (CsvDataset as CsvDataset,
    make_batched_features_dataset as make_batched_features_dataset, make_csv_dataset as make_csv_dataset)
from stillflow.api.data.grouping import (Reducer as Reducer, bucket_by_sequence_length as bucket_by_sequence_length,
    group_by_reducer as group_by_reducer, group_by_window as group_by_window, reduce_dataset as reduce_dataset)
from stillflow.api.data.iterators import Optional as Optional, get_next_as_optional as get_next_as_optional
from stillflow.api.data.resampling import rejection_resample as rejection_resample
from stillflow.api.data.saving import make_saveable_from_iterator as make_saveable_from_iterator
from stillflow.api.data.transformations import (Counter as Counter, RandomDataset as RandomDataset,
    TFRecordWriter as TFRecordWriter, assert_element_shape as assert_element_shape,
    batch_and_drop_remainder as batch_and_drop_remainder, choose_from_datasets as choose_from_datasets,
    copy_to_device as copy_to_device, dense_to_sparse_batch as dense_to_sparse_batch,
    enumerate_dataset as enumerate_dataset, get_single_element as get_single_element, ignore_errors as ignore_errors,
    map_and_batch as map_and_batch, padded_batch_and_drop_remainder as padded_batch_and_drop_remainder,
    parallel_interleave as parallel_interleave, parse_example_dataset as parse_example_dataset,
    prefetch_to_device as prefetch_to_device, sample_from_datasets as sample_from_datasets, scan as scan,
    shuffle_and_repeat as shuffle_and_repeat, sliding_window_batch as sliding_window_batch,
    sloppy_interleave as sloppy_interleave, unbatch as unbatch, unique as unique)
from stillflow.api.estimator.hooks import CheckpointInputPipelineHook as CheckpointInputPipelineHook
from typing import Any
def __getattr__(name: str) -> Any: ...
