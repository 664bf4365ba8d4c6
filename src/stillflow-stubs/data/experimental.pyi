# Written by `python tools/write_stubs.py`.
from stillflow.api.data import specs as _api_data_specs, transformations as _api_data_transformations
from stillflow.api.data.databases import SqlDataset as SqlDataset
from stillflow.api.data.dataset import AUTOTUNE as AUTOTUNE, from_variant as from_variant, to_variant as to_variant
from stillflow.api.data.files import (CsvDataset as CsvDataset,
    make_batched_features_dataset as make_batched_features_dataset, make_csv_dataset as make_csv_dataset)
from stillflow.api.data.grouping import (Reducer as Reducer, bucket_by_sequence_length as bucket_by_sequence_length,
    group_by_reducer as group_by_reducer, group_by_window as group_by_window)
from stillflow.api.data.iterators import Optional as Optional, get_next_as_optional as get_next_as_optional
from stillflow.api.data.options import (DistributeOptions as DistributeOptions,
    MapVectorizationOptions as MapVectorizationOptions, OptimizationOptions as OptimizationOptions,
    ThreadingOptions as ThreadingOptions)
from stillflow.api.data.resampling import rejection_resample as rejection_resample
from stillflow.api.data.saving import make_saveable_from_iterator as make_saveable_from_iterator
from stillflow.api.data.specs import (SparseTensorStructure as SparseTensorStructure,
    TensorArrayStructure as TensorArrayStructure, TensorStructure as TensorStructure, get_structure as get_structure)
from stillflow.api.data.transformations import (Counter as Counter, INFINITE_CARDINALITY as INFINITE_CARDINALITY,
    RandomDataset as RandomDataset, TFRecordWriter as TFRecordWriter, UNKNOWN_CARDINALITY as UNKNOWN_CARDINALITY,
    cardinality as cardinality, choose_from_datasets as choose_from_datasets, copy_to_device as copy_to_device,
    dense_to_sparse_batch as dense_to_sparse_batch, enumerate_dataset as enumerate_dataset,
    get_single_element as get_single_element, ignore_errors as ignore_errors, map_and_batch as map_and_batch,
    parallel_interleave as parallel_interleave, parse_example_dataset as parse_example_dataset,
    prefetch_to_device as prefetch_to_device, sample_from_datasets as sample_from_datasets, scan as scan,
    shuffle_and_repeat as shuffle_and_repeat, take_while as take_while, unbatch as unbatch, unique as unique)
from stillflow.api.estimator.hooks import CheckpointInputPipelineHook as CheckpointInputPipelineHook
from stillflow.core import type_specs as _core_type_specs
DatasetStructure = _api_data_specs.DatasetSpec
OptionalStructure = _api_data_specs.OptionalSpec
Structure = _core_type_specs.TypeSpec
map_and_batch_with_legacy_function = _api_data_transformations.map_and_batch
