# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.preprocessing.sequence import (TimeseriesGenerator as TimeseriesGenerator,
    make_sampling_table as make_sampling_table, pad_sequences as pad_sequences, skipgrams as skipgrams)
