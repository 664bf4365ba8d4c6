# Written by `python tools/write_stubs.py`.
from stillflow.api.io.record_files import (TFRecordCompressionType as TFRecordCompressionType,
    TFRecordOptions as TFRecordOptions, TFRecordWriter as TFRecordWriter, tf_record_iterator as tf_record_iterator)
