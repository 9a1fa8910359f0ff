"""Read the outputs that users have saved, and refuse any that could be misread."""

from .frames import cells_by_column, is_missing
from .labels import check_labels_outside_classes
from .lists import CandidateLists, read_candidate_lists, scaled_scores
from .long_table import read_long_table
from .matching import (
    align_by_label,
    align_square_table,
    aligned_member_weights,
    known_labels,
)
from .options import ReadOptions
from .outputs import MEMBER_COLUMN, read_outputs
from .rankings import read_rankings
from .spelling import normalised_text
from .table import read_labels, read_table

__all__ = [
    "MEMBER_COLUMN",
    "CandidateLists",
    "ReadOptions",
    "align_by_label",
    "align_square_table",
    "aligned_member_weights",
    "cells_by_column",
    "check_labels_outside_classes",
    "is_missing",
    "known_labels",
    "normalised_text",
    "read_candidate_lists",
    "read_labels",
    "read_long_table",
    "read_outputs",
    "read_rankings",
    "read_table",
    "scaled_scores",
]
