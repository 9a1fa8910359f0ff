"""Read the scores that users have saved: arrays, frames, or a mapping of them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._utils.data import is_frame
from ..._utils.labels import N_CLASSES_SHOWN, check_classes
from ..._utils.types import Array
from ..aligning import AlignedOutputs
from ..facts import OutputFormat, RowFacts, ScoreFacts
from ..parts import BallotParts, Ids, new_ballot_parts, split_names_and_outputs
from ..storage.dense import DenseStorage
from .columns import (
    MemberScores,
    as_floats,
    column_of_labels,
    find_classes,
    one_hot_scores,
    scores_from_array,
    scores_from_table,
)
from .confidences import find_votes, to_confidences
from .frames import Table
from .matching import aligned_member_weights
from .options import ReadOptions
from .rows import check_lengths, check_other_columns_agree, match_rows


def read_scores(
    outputs: Any,
    options: ReadOptions,
    weights: Any,
    expected_classes: Array | None,
    output_format: OutputFormat | None,
) -> BallotParts:
    """Copy the members' scores into ballots, aligned to one list of classes.

    `expected_classes` are those that the caller knows of, if any. They serve for
    unnamed columns, unless `options.classes` is given. A trained combiner also passes
    the `output_format` of its training outputs, and then they pick a frame's columns.
    """
    names, member_outputs = split_names_and_outputs(outputs)
    by_member = _outputs_by_member(member_outputs, names)
    is_trained = output_format is not None
    has_frames = any(map(is_frame, by_member.values()))
    if is_trained and has_frames and options.classes is None:
        options = options._replace(classes=expected_classes)
    if options.classes is not None:
        options = options._replace(classes=check_classes(options.classes))
    needs_headers = output_format is not None and output_format.has_headers
    members, classes = _read_members(
        by_member, options, expected_classes, needs_headers
    )
    check_lengths({scores.member: len(scores.values) for scores in members})
    return _ballots_from_scores(members, classes, names, options, weights)


def _outputs_by_member(outputs: Any, names: list[Any] | None) -> dict[Any, Any]:
    """Key the outputs by member name or position; raise if their shape is ambiguous."""
    if is_frame(outputs):
        raise ValueError(
            "scores must hold one output per member, not a single frame. For a column "
            "of probabilities per member, pass {name: frame[name] for name in columns} "
            "and positive=; for a table of labels, use Ballots.from_table."
        )
    if names is not None:
        return dict(zip(names, outputs, strict=True))
    is_list = isinstance(outputs, list | tuple)
    if is_list and (_is_a_vector_per_member(outputs) or any(map(is_frame, outputs))):
        return dict(enumerate(outputs))
    tensor = as_floats(outputs, "scores")
    if tensor.ndim != 3 or not tensor.size:
        raise ValueError(
            "scores must have shape (n_members, n_samples, n_classes), with at least "
            f"one of each; got {tensor.shape}. If each member gave one probability per "
            "sample, name the members: {'first': p1, 'second': p2}."
        )
    return dict(enumerate(tensor))


def _is_a_vector_per_member(outputs: Sequence[Any]) -> bool:
    """Return True if each output is clearly one member's score for every sample.

    Lists of numbers, and vectors that all sum to 1, could as well be rows of class
    probabilities.
    """
    if not all(len(getattr(output, "shape", ())) == 1 for output in outputs):
        return False
    sums = (as_floats(output, "scores").sum() for output in outputs)
    return not all(np.isclose(total, 1) for total in sums)


def _read_members(
    outputs: Mapping[Any, Any],
    options: ReadOptions,
    expected_classes: Array | None,
    needs_headers: bool,
) -> tuple[list[MemberScores], Array]:
    """Return each member's scores, with rows in one order, and the classes.

    Beside members with scores, others may give labels, which become one-hot scores.
    `expected_classes`, if given, serve for unnamed columns. `needs_headers` means that
    a combiner was trained on named columns, so the order of unnamed ones is unknown.
    """
    member_options = options.by_member(list(outputs))
    tables, ids = match_rows(outputs, member_options)
    labels = {}
    for member, table in tables.items():
        if (column := column_of_labels(table, member_options[member])) is not None:
            labels[member] = column
    scores = {
        member: _member_scores(
            member, output, tables[member], member_options[member], ids
        )
        for member, output in outputs.items()
        if member not in labels
    }
    if needs_headers and options.classes is None:
        _refuse_unnamed_columns(list(scores.values()), expected_classes)
    has_unused_label_option = options.handle_unknown == "ignore" and not labels
    if not scores or has_unused_label_option:
        raise ValueError(
            "score, positive and scale are for scores, and handle_unknown for labels. "
            "If all members gave labels, use Ballots.from_labels."
        )
    classes = find_classes(list(scores.values()), options, expected_classes)
    for member, column in labels.items():
        label_options = member_options[member]._replace(classes=classes, scale=None)
        scores[member] = one_hot_scores(member, column, label_options, ids)
    return [scores[member] for member in outputs], classes


def _member_scores(
    member: Any, output: Any, aligned: Any, options: ReadOptions, ids: Ids | None
) -> MemberScores:
    """Read the scores of the member with this name, from what the user gave for it.

    That is `output`. If it is a frame or a series, `aligned` is a `Table` of it, with
    the rows in the order of the other members'. Otherwise `aligned` is `output` again.
    """
    if not isinstance(aligned, Table):
        return scores_from_array(member, aligned, options, ids)
    is_unnamed = not is_frame(output) and getattr(output, "name", None) in (None, "")
    return scores_from_table(member, aligned, options, ids, is_unnamed)


def _refuse_unnamed_columns(members: list[MemberScores], classes: Any) -> None:
    """Raise if a member has several columns; the caller knows that none has headers.

    `classes` are those of the combiner, which was trained on named columns.
    """
    for scores in members:
        if scores.values.shape[1] > 1:
            raise ValueError(
                "The combiner was trained on named columns, but those of member "
                f"{scores.member!r} go by position. Give their order in classes=, of "
                f"{classes.tolist()[:N_CLASSES_SHOWN]}."
            )


def _ballots_from_scores(
    members: list[MemberScores],
    classes: Array,
    names: list[Any] | None,
    options: ReadOptions,
    weights: Any,
) -> BallotParts:
    """Build ballots from the members' scores. A row that is no vote gets weight 0.

    `names` is None for unnamed members. `weights` is the user's argument, unchecked.
    """
    ids = members[0].ids
    is_joined = options.sample is not None
    checked_weights = aligned_member_weights(
        weights,
        members=[scores.member for scores in members],
        shape=(len(members), len(members[0].values)),
        joined_by=ids if is_joined else None,
    )
    aligned, is_vote, scale_errors = _align_members(members, classes, checked_weights)
    if not is_joined:
        other_columns = {scores.member: scores.other_columns for scores in members}
        check_other_columns_agree(other_columns)
    if not is_vote.any():
        raise ValueError("There is no vote at all: every row is empty, NaN or zeros.")
    has_blanks = not is_vote.all()
    parts = new_ballot_parts(
        DenseStorage(aligned.scores, aligned.order),
        classes,
        names,
        ids=ids,
        row_facts=RowFacts(are_joined=is_joined),
        score_facts=ScoreFacts(
            have_blanks=has_blanks,
            unscaled=scale_errors,
            output_format=_output_format_of(members, options),
        ),
    )
    return parts._replace(
        weights=checked_weights * is_vote if has_blanks else checked_weights
    )


class _AlignedMembers(NamedTuple):
    """All members' confidences, under one list of classes."""

    outputs: AlignedOutputs  # with scores of 0 where there is no vote
    is_vote: Array  # shape (n_members, n_samples)
    scale_errors: dict[Any, str]  # by member: why its scores are not confidences


def _align_members(
    members: list[MemberScores], classes: Array, weights: Array
) -> _AlignedMembers:
    """Convert each member's scores to confidences, and align them to `classes`.

    `weights` has one row per member. Scores with weight 0 are not checked.
    """
    shape = len(members), len(members[0].values)
    aligned = AlignedOutputs(*shape, classes)
    is_vote = np.zeros(shape, dtype=bool)
    scale_errors = {}
    for i, scores in enumerate(members):
        has_weight = weights[i] > 0
        is_vote[i], values = find_votes(scores, has_weight)
        output, scale_error = to_confidences(
            scores._replace(values=values), classes, is_counted=is_vote[i] & has_weight
        )
        aligned.add(i, output)
        if scale_error:
            scale_errors[scores.member] = scale_error
    aligned.scores[~is_vote] = 0
    return _AlignedMembers(aligned, is_vote, scale_errors)


def _output_format_of(
    members: list[MemberScores], options: ReadOptions
) -> OutputFormat:
    """Record how these scores were read, for a trained combiner to read later ones."""
    has_headers = any(
        not scores.is_unnamed and scores.values.shape[1] > 1 for scores in members
    )
    return OutputFormat(has_headers, options._replace(classes=None))
