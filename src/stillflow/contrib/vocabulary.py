"""`tf.contrib.learn.preprocessing`: documents to rows of word ids.

Saved processors are pickles, so the attributes keep TensorFlow's names and its files load.
"""

from __future__ import annotations

import pickle
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from stillflow.core.kinds import PathLike
from stillflow.formats import damage, staging
from stillflow.formats.paths import local_path

# An acronym, the first part of a CamelCase word, or any other word.
TOKENIZER_RE = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z][a-z]+(?=[A-Z])|['\w-]+")


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    """Yields a list of the words of each text, without punctuation."""
    return map(TOKENIZER_RE.findall, iterator)


class CategoricalVocabulary:
    """Ids in the order of first sight; 0 is for the unknown."""

    def __init__(self, unknown_token: Hashable = "<UNK>", support_reverse: bool = True) -> None:
        self._unknown_token, self._support_reverse, self._freeze = unknown_token, support_reverse, False
        self._keep({})

    def _keep(self, counts: dict[Any, int]) -> None:
        self._freq, self._reverse_mapping = counts, [self._unknown_token, *counts]
        self._mapping = {category: index for index, category in enumerate(self._reverse_mapping)}

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        """Stops new categories from getting ids, or with False lets them again."""
        self._freeze = freeze

    def get(self, category: Hashable) -> int:
        """The id of a category. A new one gets the next id, or 0 if the vocabulary is frozen."""
        if category not in self._mapping and not self._freeze:
            self._mapping[category] = len(self._mapping)
            self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: Hashable, count: int = 1) -> None:
        """Adds `count` to how often a category has been seen."""
        if self.get(category):
            self._freq[category] = self._freq.get(category, 0) + count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keeps the categories strictly between the two counts, and numbers them from the most frequent."""
        ranked = sorted(self._freq.items(), key=lambda item: (-item[1], isinstance(item[0], str), item[0]))
        self._keep({word: n for word, n in ranked if n > min_frequency and not 0 < max_frequency <= n})

    def reverse(self, class_id: int) -> Any:
        """The category that has this id."""
        if not self._support_reverse:
            raise ValueError("This vocabulary was made with support_reverse=False.")
        return self._reverse_mapping[class_id]


class VocabularyProcessor:
    """Learns a vocabulary from texts, and turns each text into `max_document_length` ids.

    The id 0 stands for padding and for unknown words.
    """

    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: Any = None,
        tokenizer_fn: Callable[..., Any] | None = None,
    ) -> None:
        self.max_document_length, self.min_frequency = max_document_length, min_frequency
        self.vocabulary_, self._tokenizer = vocabulary or CategoricalVocabulary(), tokenizer_fn or tokenizer

    def fit(self, raw_documents: Iterable[Any], unused_y: object = None) -> VocabularyProcessor:
        """Learns the words of the texts, drops those seen no more than `min_frequency` times, and gives this object."""
        for words in self._tokenizer(raw_documents):
            for word in words:
                self.vocabulary_.add(word)
        if self.min_frequency > 0:
            self.vocabulary_.trim(self.min_frequency)
        self.vocabulary_.freeze()
        return self

    def fit_transform(self, raw_documents: Iterable[Any], unused_y: object = None) -> Iterator[np.ndarray]:
        """`fit`, then `transform`. It goes through the texts twice."""
        return self.fit(raw_documents).transform(raw_documents)

    def transform(self, raw_documents: Iterable[Any]) -> Iterator[np.ndarray]:
        """Yields an int64 vector for each text, cut or padded with zeros to `max_document_length`."""
        for words in self._tokenizer(raw_documents):
            ids = [self.vocabulary_.get(word) for word in islice(words, self.max_document_length)]
            yield np.array(ids + [0] * (self.max_document_length - len(ids)), np.int64)

    def reverse(self, documents: Iterable[Iterable[int]]) -> Iterator[str]:
        """Yields the words of each vector of ids, joined by spaces."""
        return (" ".join(map(self.vocabulary_.reverse, ids)) for ids in documents)

    def save(self, filename: PathLike) -> None:
        """Writes the processor to a file, as a pickle."""
        with damage.os_errors(path := local_path(filename)):
            staging.write_file(path, pickle.dumps(self))

    @classmethod
    def restore(cls, filename: PathLike) -> VocabularyProcessor:
        """Like any pickle, the file can run code: restore only what you trust."""
        with damage.os_errors(path := local_path(filename)), open(path, "rb") as file:
            return _Unpickler(file).load()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        is_ours = module.startswith("tensorflow.contrib.learn.python.learn.preprocessing")
        return super().find_class(__name__ if is_ours else module, name)
