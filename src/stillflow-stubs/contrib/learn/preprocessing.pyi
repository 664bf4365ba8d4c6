# Written by `python tools/write_stubs.py`.
from stillflow.api.platform.decorators import deprecated as deprecated
from stillflow.contrib.vocabulary import (CategoricalVocabulary as CategoricalVocabulary, TOKENIZER_RE as TOKENIZER_RE,
    VocabularyProcessor as VocabularyProcessor, tokenizer as tokenizer)
from typing import Any
def __getattr__(name: str) -> Any: ...
