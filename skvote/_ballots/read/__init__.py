"""Read what users have saved: right, or refused. Nothing is guessed."""

from .columns import Stated
from .frames import cells_of, is_gap
from .labels import Spelt, foreign_labels, spelling
from .lists import Lists, read_lists, scaled
from .matching import by_label, known_labels, member_weights, table_by_label
from .rankings import read_rankings
from .scores import read_scores
from .table import read_labels, read_long, read_table

__all__ = [
    "Lists",
    "Spelt",
    "Stated",
    "by_label",
    "cells_of",
    "foreign_labels",
    "is_gap",
    "known_labels",
    "member_weights",
    "read_labels",
    "read_lists",
    "read_long",
    "read_rankings",
    "read_scores",
    "read_table",
    "scaled",
    "spelling",
    "table_by_label",
]
