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
_MOST_TERMS, _MOST_LEARNT_FROM = 50_000, 50_000


@dataclass(frozen=True)
class Words:
    """The terms of a column of X: those that are in at least two of its values."""

    column: int
    terms: dict[str, int]
    rarity: Array  # each term's inverse document frequency

    @classmethod
    def of(cls, column: int, cells: Array) -> Self | None:
        """Return None unless many values are rare and, unlike ids, phrases."""
        counts = Counter(cell for cell in cells.tolist() if isinstance(cell, str))
        if sum(count == 1 for count in counts.values()) < _RARE_ENOUGH * len(cells):
            return None
        texts = list(counts)[:: 1 + len(counts) // _MOST_LEARNT_FROM]
        words = [{w for w in _words(text) if w.isalpha()} for text in texts[:1000]]
        n_phrases = sum(len(found) > 1 for found in words)
        if 2 * n_phrases <= len(words) or len(set().union(*words)) < _FEWEST_WORDS:
            return None
        found = Counter(chain.from_iterable(map(_terms, texts)))
        common = sorted((-n, term) for term, n in found.items() if 1 < n < len(texts))
        if not (common := common[:_MOST_TERMS]):
            return None
        rarity = 1 + np.log(len(texts) / np.array([-n for n, _ in common]))
        return cls(column, {term: i for i, (_, term) in enumerate(common)}, rarity)

    def matrix(self, cells: Array) -> Any:
        """Return a sparse row for each cell, of length 1 if it has a known term."""
        values, position = cells.tolist(), self.terms.get
        known = {
            cell: sorted(
                i for i in map(position, _terms(text_of(plain(cell)))) if i is not None
            )
            for cell in set(values)
        }
        rows = [known[cell] for cell in values]
        sizes = np.fromiter(map(len, rows), np.int32, len(rows))
        columns = np.fromiter(chain.from_iterable(rows), np.int32)
        row, data = np.repeat(np.arange(len(rows)), sizes), self.rarity[columns]
        data = (data / np.sqrt(np.bincount(row, data**2))[row]).astype(np.float32)
        return csr_array(
            (data, columns, np.r_[0, sizes.cumsum()].astype(np.int32)),
            (len(rows), len(self.terms)),
        )


def _words(text: str) -> list[str]:
    return _WORD.findall(spelling(text))


def _terms(text: str) -> set[str]:
    """Return the terms. A triple has a mark in front, so that it is no word."""
    words = _words(text)
    padded = [f" {word} " for word in set(words)]
    triples = {"#" + word[i : i + 3] for word in padded for i in range(len(word) - 2)}
    return {*words, *map(" ".join, pairwise(words)), *triples}
