"""Read the outputs that users have saved, and refuse any that could be misread."""

from .frames import cells_of, is_gap
from .labels import foreign_labels, spelling
from .lists import Lists, read_lists, scaled
from .matching import by_label, known_labels, member_weights, table_by_label
from .outputs import MEMBER, read_outputs
from .rankings import read_rankings
from .stated import Stated
from .table import read_labels, read_long, read_table

__all__ = [
    "MEMBER",
    "Lists",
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
    "read_outputs",
    "read_rankings",
    "read_table",
    "scaled",
    "spelling",
    "table_by_label",
]
