# Written by `python tools/write_stubs.py`.
from stillflow.api.feature_column.dense_input import sequence_input_layer as sequence_input_layer
from stillflow.api.feature_column.sequences import (sequence_categorical_column_with_hash_bucket as sequence_categorical_column_with_hash_bucket,
    sequence_categorical_column_with_identity as sequence_categorical_column_with_identity,
    sequence_categorical_column_with_vocabulary_file as sequence_categorical_column_with_vocabulary_file,
    sequence_categorical_column_with_vocabulary_list as sequence_categorical_column_with_vocabulary_list,
    sequence_numeric_column as sequence_numeric_column)
from typing import Any
def __getattr__(name: str) -> Any: ...
