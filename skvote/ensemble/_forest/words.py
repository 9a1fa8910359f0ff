"""Read a column of free text as tf-idf of its words, word pairs and letter triples."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from ..._ballots.read import spelling
from ..._utils.types import Array
from .readings import plain, text_of

_WORD = re.compile(r"\w+")
# Text is read as words if this share of its rows has a value that no other row has.
_RARE_ENOUGH = 0.1
_FEWEST_WORDS = 3
_MOST_TERMS = 50_000
_MOST_LEARNT_FROM = 50_000  # distinct texts
_MOST_PROBED = 1000  # distinct texts, to tell phrases from ids


@dataclass(frozen=True)
class Words:
    """The terms of a column of X: those that are in at least two of its values."""

    column: int
    terms: dict[str, int]
    rarity: Array  # each term's inverse document frequency

    @classmethod
    def of(cls, column: int, cells: Array) -> Self | None:
        """Learn a column's terms; None unless many of its values are rare phrases."""
        counts = Counter(cell for cell in cells.tolist() if isinstance(cell, str))
        if sum(count == 1 for count in counts.values()) < _RARE_ENOUGH * len(cells):
            return None
        texts = list(counts)[:: 1 + len(counts) // _MOST_LEARNT_FROM]
        words = [
            {word for word in _words(text) if word.isalpha()}
            for text in texts[:_MOST_PROBED]
        ]
        n_phrases = sum(len(of_text) > 1 for of_text in words)
        if 2 * n_phrases <= len(words) or len(set().union(*words)) < _FEWEST_WORDS:
            return None
        term_counts = Counter(chain.from_iterable(map(_terms, texts)))
        common = sorted(
            (-n_texts, term)
            for term, n_texts in term_counts.items()
            if 1 < n_texts < len(texts)
        )
        common = common[:_MOST_TERMS]
        if not common:
            return None
        rarity = 1 + np.log(len(texts) / np.array([-n_texts for n_texts, _ in common]))
        return cls(column, {term: i for i, (_, term) in enumerate(common)}, rarity)

    def matrix(self, cells: Array) -> Any:
        """Return a sparse row for each cell, of length 1 if it has a known term."""
        values = cells.tolist()
        position = self.terms.get
        known = {
            cell: sorted(
                i for i in map(position, _terms(text_of(plain(cell)))) if i is not None
            )
            for cell in set(values)
        }
        rows = [known[cell] for cell in values]
        sizes = np.fromiter(map(len, rows), np.int32, len(rows))
        columns = np.fromiter(chain.from_iterable(rows), np.int32)
        row = np.repeat(np.arange(len(rows)), sizes)
        data = self.rarity[columns]
        data = (data / np.sqrt(np.bincount(row, data**2))[row]).astype(np.float32)
        return csr_array(
            (data, columns, np.r_[0, sizes.cumsum()].astype(np.int32)),
            (len(rows), len(self.terms)),
        )


def _words(text: str) -> list[str]:
    return _WORD.findall(spelling(text))


def _terms(text: str) -> set[str]:
    """Return a text's words, word pairs and letter triples, the last after a "#"."""
    words = _words(text)
    padded = [f" {word} " for word in set(words)]
    triples = {"#" + word[i : i + 3] for word in padded for i in range(len(word) - 2)}
    return {*words, *map(" ".join, pairwise(words)), *triples}
