"""Phrases that explain a count."""

from collections.abc import Iterator

import numpy as np

from .._ballots import Ballots
from .._ballots.operations import holds_labels, score_facts
from .._utils.labels import short_listing
from .._utils.types import Array

ON_THE_TIE_BREAK = " on the tie-break"
_MAX_TIED_CHOICES_SHOWN = 3


def format_standings(values: Array, classes: Array, among: Array | None = None) -> str:
    """Format classes (those in the mask `among`) with their values, highest first."""
    order = np.argsort(-values.astype(float), kind="stable")
    if among is not None:
        order = order[among[order]]
    standings = [f"{classes[column]} {values[column]:.6g}" for column in order]
    return short_listing(standings)


def format_learnt_weights(weights: Array, members: Array) -> str:
    """List the members that a combiner gave weight, heaviest first."""
    weights = weights.round(3)
    return f"Learnt weights: {format_standings(weights, members, weights > 0)}"


def describe_kinds(kinds: Ballots, weights: Array) -> Iterator[str]:
    """Yield a line per kind (model type) in a forest: its weight and probabilities.

    `kinds` holds one ballot per kind, on a single sample. `weights` has the kinds'
    learnt weights; the heaviest is listed first.
    """
    for i in np.argsort(-weights, kind="stable"):
        if weights[i]:
            answer = format_standings(kinds.scores[i, 0].round(3), kinds.classes)
        else:
            answer = "not heard"  # an ensemble does not ask a kind without weight
        yield f"Kind {kinds.members[i]}, with weight {weights[i]:.3f}: {answer}"


def format_duel(ballots: Ballots, winner: int, loser: int) -> str:
    """Describe the head-to-head vote between two class indices on a single sample."""
    # A member prefers the class with the higher sort key.
    winner_keys = ballots.sort_keys[:, :, [winner]]
    loser_keys = ballots.sort_keys[:, :, [loser]]
    votes_for = ballots.total(winner_keys > loser_keys).item()
    votes_against = ballots.total(winner_keys < loser_keys).item()
    # Compared as text, so that rounding cannot turn a draw into a win.
    verb = "draws with" if f"{votes_for:.11g}" == f"{votes_against:.11g}" else "beats"
    winner_label, loser_label = ballots.classes[[winner, loser]]
    votes = f"{votes_for:.6g} to {votes_against:.6g}"
    return f"{winner_label} {verb} {loser_label}, {votes}"


def format_first_choices(ballots: Ballots) -> str:
    """List each present member's first choice on one sample, and any score for it."""
    present = ballots.take_members(ballots.weights[:, 0] > 0)
    has_scores = not (holds_labels(ballots) or score_facts(ballots).are_rankings)
    phrases = []
    for i, name in enumerate(present.members):
        # A member has several first choices if they tie on its ballot.
        top_columns = np.flatnonzero(present.first_choices[i, 0])
        shown_classes = ballots.classes[top_columns[:_MAX_TIED_CHOICES_SHOWN]]
        labels = " or ".join(map(str, shown_classes.tolist()))
        score = present.scores[i, 0, top_columns[0]]
        phrases.append(f"{name} {labels}" + (f" ({score:.3g})" if has_scores else ""))
    return short_listing(phrases)
