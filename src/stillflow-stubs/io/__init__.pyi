# Written by `python tools/write_stubs.py`.
from stillflow import (decode_base64 as decode_base64, decode_compressed as decode_compressed,
    decode_json_example as decode_json_example, encode_base64 as encode_base64, matching_files as matching_files,
    parse_tensor as parse_tensor, read_file as read_file, serialize_tensor as serialize_tensor,
    write_file as write_file)
from stillflow.api.image.decoding import (decode_image as decode_image, decode_jpeg as decode_jpeg,
    decode_png as decode_png, is_jpeg as is_jpeg)
from stillflow.api.io.parsing import (FixedLenFeature as FixedLenFeature,
    FixedLenSequenceFeature as FixedLenSequenceFeature, SparseFeature as SparseFeature, VarLenFeature as VarLenFeature,
    decode_csv as decode_csv, decode_raw as decode_raw, parse_example as parse_example,
    parse_sequence_example as parse_sequence_example, parse_single_example as parse_single_example,
    parse_single_sequence_example as parse_single_sequence_example)
from stillflow.api.io.queues import (PaddingFIFOQueue as PaddingFIFOQueue, PriorityQueue as PriorityQueue,
    QueueBase as QueueBase, RandomShuffleQueue as RandomShuffleQueue)
from stillflow.api.io.record_files import (TFRecordCompressionType as TFRecordCompressionType,
    TFRecordOptions as TFRecordOptions, TFRecordWriter as TFRecordWriter, tf_record_iterator as tf_record_iterator)
from stillflow.api.saving.importer import write_graph as write_graph
from stillflow.api.sparse.conversion import (deserialize_many_sparse as deserialize_many_sparse,
    serialize_many_sparse as serialize_many_sparse, serialize_sparse as serialize_sparse)
from stillflow.api.train.producers import match_filenames_once as match_filenames_once
from stillflow.image import (decode_and_crop_jpeg as decode_and_crop_jpeg, decode_bmp as decode_bmp,
    decode_gif as decode_gif, encode_jpeg as encode_jpeg, extract_jpeg_shape as extract_jpeg_shape)
from stillflow.io import gfile as gfile
