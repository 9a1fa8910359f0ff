"""Read a column of free text as tf-idf of its words, word pairs and letter triples."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from ..._ballots.read import normalised_text
from ..._utils.types import Array
from .parsers import cell_text, to_builtin

_WORD = re.compile(r"\w+")
# Text is read as words if this share of its rows has a value that no other row has.
_LEAST_UNIQUE_SHARE = 0.1
_FEWEST_WORDS = 3
_MOST_TERMS = 50_000
_MOST_LEARNT_FROM = 50_000  # distinct texts
_MOST_PROBED = 1000  # distinct texts, to tell phrases from ids


@dataclass(frozen=True)
class Words:
    """The tf-idf vocabulary of one text column: terms in two or more distinct texts."""

    column: int
    terms: dict[str, int]  # each term's position among the column's features
    idf: Array  # each term's inverse document frequency

    @classmethod
    def learn(cls, column: int, cells: Array) -> Self | None:
        """Learn a column's terms; None unless many of its values are unique phrases."""
        counts = Counter(cell for cell in cells.tolist() if isinstance(cell, str))
        n_unique = sum(count == 1 for count in counts.values())
        if n_unique < _LEAST_UNIQUE_SHARE * len(cells):
            return None
        step = 1 + len(counts) // _MOST_LEARNT_FROM
        texts = list(counts)[::step]
        if not _look_like_prose(texts[:_MOST_PROBED]):
            return None
        n_texts_with = Counter(chain.from_iterable(map(_terms, texts)))
        # A term that is in only one text, or in all, tells nothing.
        terms = [term for term, n in n_texts_with.items() if 1 < n < len(texts)]
        if not terms:
            return None
        terms.sort(key=lambda term: (-n_texts_with[term], term))
        del terms[_MOST_TERMS:]
        document_frequency = np.array([n_texts_with[term] for term in terms])
        idf = 1 + np.log(len(texts) / document_frequency)
        return cls(column, {term: i for i, term in enumerate(terms)}, idf)

    def transform(self, cells: Array) -> csr_array:
        """Return a sparse tf-idf row per cell, of unit norm if it has a known term.

        A term counts once, however often it occurs in the cell.
        """
        values = cells.tolist()
        term_ids = {cell: self._known_term_ids(cell) for cell in set(values)}
        rows = [term_ids[cell] for cell in values]
        row_lengths = np.fromiter(map(len, rows), np.int32, len(rows))
        indptr = np.r_[0, row_lengths.cumsum()].astype(np.int32)
        # These three have one element for each stored value of the matrix.
        columns = np.fromiter(chain.from_iterable(rows), np.int32)
        row_ids = np.repeat(np.arange(len(rows)), row_lengths)
        tf_idf = self.idf[columns]

        row_norms = np.sqrt(np.bincount(row_ids, weights=tf_idf**2))
        tf_idf /= row_norms[row_ids]
        shape = len(rows), len(self.terms)
        return csr_array((tf_idf.astype(np.float32), columns, indptr), shape)

    def _known_term_ids(self, cell: Any) -> list[int]:
        """Return the sorted positions in the vocabulary of a cell's terms."""
        ids = map(self.terms.get, _terms(cell_text(to_builtin(cell))))
        return sorted(i for i in ids if i is not None)


def _look_like_prose(texts: list[str]) -> bool:
    """Return True if most texts have several words, and the vocabulary is not tiny."""
    word_sets = [{word for word in _words(text) if word.isalpha()} for text in texts]
    n_phrases = sum(len(word_set) > 1 for word_set in word_sets)
    vocabulary = set().union(*word_sets)
    return 2 * n_phrases > len(texts) and len(vocabulary) >= _FEWEST_WORDS


def _words(text: str) -> list[str]:
    return _WORD.findall(normalised_text(text))


def _terms(text: str) -> set[str]:
    """Return a text's words, word pairs and letter triples (prefixed with "#")."""
    words = _words(text)
    padded = [f" {word} " for word in set(words)]
    triples = {"#" + word[i : i + 3] for word in padded for i in range(len(word) - 2)}
    return {*words, *map(" ".join, pairwise(words)), *triples}
