# Written by `python tools/write_stubs.py`.
from stillflow.api.text.table_initializers import (KeyValueTensorInitializer as KeyValueTensorInitializer,
    TextFileIndex as TextFileIndex, TextFileInitializer as TextFileInitializer)
from stillflow.api.text.tables import StaticHashTable as StaticHashTable, StaticVocabularyTable as StaticVocabularyTable
from stillflow.lookup import experimental as experimental
