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
_RARE_ENOUGH = 0.1
_FEWEST_WORDS = 3
_MOST_TERMS = 50_000
_MOST_LEARNT_FROM = 50_000  # distinct texts
_MOST_PROBED = 1000  # distinct texts, to tell phrases from ids


@dataclass(frozen=True)
class Words:
    """The tf-idf vocabulary of one text column: terms in two or more distinct texts."""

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
        word_sets = [
            {word for word in _words(text) if word.isalpha()}
            for text in texts[:_MOST_PROBED]
        ]
        n_phrases = sum(len(word_set) > 1 for word_set in word_sets)
        # Mostly single words, or a tiny vocabulary, suggest ids rather than prose.
        if (
            2 * n_phrases <= len(word_sets)
            or len(set().union(*word_sets)) < _FEWEST_WORDS
        ):
            return None
        term_counts = Counter(chain.from_iterable(map(_terms, texts)))
        ranked_terms = sorted(
            (-n_texts, term)
            for term, n_texts in term_counts.items()
            if 1 < n_texts < len(texts)
        )
        ranked_terms = ranked_terms[:_MOST_TERMS]
        if not ranked_terms:
            return None
        rarity = 1 + np.log(
            len(texts) / np.array([-n_texts for n_texts, _ in ranked_terms])
        )
        return cls(
            column, {term: i for i, (_, term) in enumerate(ranked_terms)}, rarity
        )

    def matrix(self, cells: Array) -> Any:
        """Return a sparse tf-idf row per cell, of unit norm if it has a known term."""
        values = cells.tolist()
        index_of_term = self.terms.get
        term_ids = {
            cell: sorted(
                i
                for i in map(index_of_term, _terms(cell_text(to_builtin(cell))))
                if i is not None
            )
            for cell in set(values)
        }
        rows = [term_ids[cell] for cell in values]
        n_terms = np.fromiter(map(len, rows), np.int32, len(rows))
        columns = np.fromiter(chain.from_iterable(rows), np.int32)
        row_ids = np.repeat(np.arange(len(rows)), n_terms)
        data = self.rarity[columns]
        data = (data / np.sqrt(np.bincount(row_ids, data**2))[row_ids]).astype(
            np.float32
        )
        return csr_array(
            (data, columns, np.r_[0, n_terms.cumsum()].astype(np.int32)),
            (len(rows), len(self.terms)),
        )


def _words(text: str) -> list[str]:
    return _WORD.findall(normalised_text(text))


def _terms(text: str) -> set[str]:
    """Return a text's words, word pairs and letter triples (prefixed with "#")."""
    words = _words(text)
    padded = [f" {word} " for word in set(words)]
    triples = {"#" + word[i : i + 3] for word in padded for i in range(len(word) - 2)}
    return {*words, *map(" ".join, pairwise(words)), *triples}
