"""Splitting text into words, and numbering them."""

from __future__ import annotations

import functools
import hashlib
import json
import string
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

_SEPARATORS = string.punctuation.replace("'", "") + "\t\n"
_SETTINGS = ("num_words", "filters", "lower", "split", "char_level", "oov_token", "document_count")
_TABLES = ("word_counts", "word_docs", "index_docs", "index_word", "word_index")

Text = str | list[str]


@functools.lru_cache(8)
def _translation(filters: Sequence[str], split: str) -> dict[int, str]:
    return str.maketrans(dict.fromkeys(filters, split))


def text_to_word_sequence(text: str, filters: str = _SEPARATORS, lower: bool = True, split: str = " ") -> list[str]:
    """The words of a text. `split` and each character of `filters` separate them."""
    table = _translation(filters if isinstance(filters, str) else tuple(filters), split)
    return list(filter(None, (text.lower() if lower else text).translate(table).split(split)))


def _md5(word: str) -> int:
    return int.from_bytes(hashlib.md5(word.encode(), usedforsecurity=False).digest())


def hashing_trick(
    text: str,
    n: int,
    hash_function: Callable[[str], int] | str | None = None,
    filters: str = _SEPARATORS,
    lower: bool = True,
    split: str = " ",
) -> list[int]:
    """Each word's hash, from 1 to `n - 1`. Python's own hash differs from run to run, and "md5" does not."""
    hashed: Any = _md5 if hash_function == "md5" else hash_function or hash
    return [1 + hashed(word) % (n - 1) for word in text_to_word_sequence(text, filters, lower, split)]


def one_hot(text: str, n: int, filters: str = _SEPARATORS, lower: bool = True, split: str = " ") -> list[int]:
    """`hashing_trick` with Python's own hash."""
    return hashing_trick(text, n, None, filters, lower, split)


class Tokenizer:
    """Numbers words from 1 by how often they occur. With `num_words`, only numbers below it are used."""

    def __init__(
        self,
        num_words: int | None = None,
        filters: str = _SEPARATORS,
        lower: bool = True,
        split: str = " ",
        char_level: bool = False,
        oov_token: str | None = None,
        document_count: int = 0,
        *,
        nb_words: int | None = None,
    ) -> None:
        self.num_words = num_words if nb_words is None else nb_words
        self.filters, self.lower, self.split, self.char_level = filters, lower, split, char_level
        self.oov_token, self.document_count = oov_token, document_count
        self.word_counts: dict[str, int] = OrderedDict()
        self.word_docs: dict[str, int] = defaultdict(int)
        self.index_docs: dict[int, int] = defaultdict(int)
        self.word_index: dict[Any, int] = {}
        self.index_word: dict[int, str] = {}

    def _tokens(self, text: Text) -> Sequence[str]:
        if isinstance(text, list):
            return [each.lower() for each in text] if self.lower else text
        if self.char_level:
            return text.lower() if self.lower else text
        return text_to_word_sequence(text, self.filters, self.lower, self.split)

    def fit_on_texts(self, texts: Iterable[Text]) -> None:
        """Counts the words of these texts too, and numbers all words anew. A text may be a list of words."""
        counts, documents = Counter(self.word_counts), Counter(self.word_docs)
        for tokens in map(self._tokens, texts):
            self.document_count += 1
            counts.update(tokens)
            documents.update(set(tokens))
        self.word_counts.update(counts)
        self.word_docs.update(documents)
        ranked = [*([] if self.oov_token is None else [self.oov_token]), *(word for word, _ in counts.most_common())]
        self.word_index = {word: number for number, word in enumerate(ranked, 1)}
        self.index_word = {number: word for word, number in self.word_index.items()}
        self.index_docs.update((self.word_index[word], count) for word, count in documents.items())

    def fit_on_sequences(self, sequences: Sequence[Iterable[int]]) -> None:
        """Counts in how many sequences each number occurs, which "tfidf" needs."""
        self.document_count += len(sequences)
        for number, count in Counter(number for each in sequences for number in set(each)).items():
            self.index_docs[number] = self.index_docs.get(number, 0) + count

    def texts_to_sequences_generator(self, texts: Iterable[Text]) -> Iterator[list[int]]:
        """Each text as numbers. A word that is unknown or too rare is left out, or stands as `oov_token`."""
        unknown, limit = self.word_index.get(self.oov_token), self.num_words or np.inf
        for text in texts:
            found = (
                n if n is not None and n < limit else unknown for n in map(self.word_index.get, self._tokens(text))
            )
            yield [number for number in found if number is not None]

    def texts_to_sequences(self, texts: Iterable[Text]) -> list[list[int]]:
        """A list of what `texts_to_sequences_generator` gives."""
        return list(self.texts_to_sequences_generator(texts))

    def sequences_to_texts_generator(self, sequences: Iterable[Iterable[int]]) -> Iterator[str]:
        """Each sequence as its words, with spaces between them."""
        for numbers in sequences:
            words = (self.index_word.get(n) if n < (self.num_words or np.inf) else None for n in numbers)
            found = (self.oov_token if word is None else word for word in words)
            yield " ".join(word for word in found if word is not None)

    def sequences_to_texts(self, sequences: Iterable[Iterable[int]]) -> list[str]:
        """A list of what `sequences_to_texts_generator` gives."""
        return list(self.sequences_to_texts_generator(sequences))

    def sequences_to_matrix(self, sequences: Sequence[Sequence[int]], mode: str = "binary") -> np.ndarray:
        """A row for each sequence and a column for each number: "binary", "count", "freq" or "tfidf"."""
        if mode not in ("binary", "count", "freq", "tfidf"):
            raise ValueError(f'mode must be "binary", "count", "freq" or "tfidf", not {mode!r}.')
        if not (self.num_words or self.word_index) or (mode == "tfidf" and not self.document_count):
            raise ValueError("The Tokenizer has seen no texts; call fit_on_texts first.")
        matrix = np.zeros((len(sequences), self.num_words or len(self.word_index) + 1))
        for row, numbers in zip(matrix, sequences):
            given = np.asarray(numbers, np.int64)
            columns, counts = np.unique(given[given < len(row)], return_counts=True)
            if mode == "tfidf":
                documents = np.array([self.index_docs.get(each, 0) for each in columns.tolist()])
                row[columns] = (1 + np.log(counts)) * np.log(1 + self.document_count / (1 + documents))
            else:
                row[columns] = 1 if mode == "binary" else counts if mode == "count" else counts / len(given)
        return matrix

    def texts_to_matrix(self, texts: Iterable[Text], mode: str = "binary") -> np.ndarray:
        """`sequences_to_matrix` of the texts' sequences."""
        return self.sequences_to_matrix(self.texts_to_sequences(texts), mode)

    def get_config(self) -> dict[str, Any]:
        """The arguments, and each table as JSON text."""
        tables = {name: json.dumps(getattr(self, name)) for name in _TABLES}
        return {name: getattr(self, name) for name in _SETTINGS} | tables

    def to_json(self, **kwargs: Any) -> str:
        """JSON text for `tokenizer_from_json`."""
        return json.dumps({"class_name": type(self).__name__, "config": self.get_config()}, **kwargs)


def tokenizer_from_json(json_string: str | bytes) -> Tokenizer:
    """Undoes `Tokenizer.to_json`."""
    config = json.loads(json_string.removeprefix("\ufeff") if isinstance(json_string, str) else json_string)["config"]
    tokenizer = Tokenizer(**{name: config[name] for name in _SETTINGS if name in config})
    for name in _TABLES:
        key = int if name.startswith("index") else str
        getattr(tokenizer, name).update((key(each), value) for each, value in json.loads(config[name]).items())
    return tokenizer
