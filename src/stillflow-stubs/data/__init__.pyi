# Written by `python tools/write_stubs.py`.
from stillflow.api.data.dataset import Dataset as Dataset
from stillflow.api.data.files import (FixedLengthRecordDataset as FixedLengthRecordDataset,
    TFRecordDataset as TFRecordDataset, TextLineDataset as TextLineDataset)
from stillflow.api.data.iterators import (Iterator as Iterator,
    make_initializable_iterator as make_initializable_iterator, make_one_shot_iterator as make_one_shot_iterator)
from stillflow.api.data.options import Options as Options
from stillflow.api.data.specs import (DatasetSpec as DatasetSpec, get_output_classes as get_output_classes,
    get_output_shapes as get_output_shapes, get_output_types as get_output_types)
from stillflow.data import experimental as experimental
