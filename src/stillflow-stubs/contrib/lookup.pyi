# Written by `python tools/write_stubs.py`.
from stillflow.api.text import tables as _api_text_tables, vocabularies as _api_text_vocabularies
from stillflow.api.text.table_initializers import (KeyValueTensorInitializer as KeyValueTensorInitializer,
    TableInitializerBase as TableInitializerBase, TextFileIdTableInitializer as TextFileIdTableInitializer,
    TextFileIndex as TextFileIndex, TextFileInitializer as TextFileInitializer,
    TextFileStringTableInitializer as TextFileStringTableInitializer)
from stillflow.api.text.tables import (FastHashSpec as FastHashSpec, HashTable as HashTable, HasherSpec as HasherSpec,
    IdTableWithHashBuckets as IdTableWithHashBuckets, InitializableLookupTableBase as InitializableLookupTableBase,
    LookupInterface as LookupInterface, MutableHashTable as MutableHashTable, StrongHashSpec as StrongHashSpec)
from stillflow.api.text.vocabularies import (index_table_from_file as index_table_from_file,
    index_to_string_table_from_file as index_to_string_table_from_file, index_to_string as index_to_string,
    string_to_index_table_from_file as string_to_index_table_from_file,
    string_to_index_table_from_tensor as string_to_index_table_from_tensor, string_to_index as string_to_index)
from typing import Any
def __getattr__(name: str) -> Any: ...
MutableDenseHashTable = _api_text_tables.DenseHashTable
index_table_from_tensor = _api_text_vocabularies.index_table_from_mapping
index_to_string_table_from_tensor = _api_text_vocabularies.index_to_string_table_from_mapping
