"""Hold elections on ballots, and report them in the user's labels."""

import operator
from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import gen_batches

from .._ballots import Ballots, Outcome, TieBreak
from .._ballots.operations import member_facts, sample_ids_of, with_features_and_ids
from .._ballots.outcome import winning_labels
from .._ballots.parts import Ids
from .._utils.checks import check_integer, draw_seed, import_extra
from .._utils.data import rows_within_memory
from .._utils.labels import escape_unprintable, label_positions
from .._utils.limits import FLOAT64_BYTES
from .._utils.stored import State, Stored
from .._utils.types import ALL, Array, Seed
from ..combiners._base import (
    Combiner,
    check_settings_and_reject_label,
    is_ready_to_count,
    is_undecided,
    learns_without_labels,
    reads_features,
    snapshot_combiner,
)
from ..combiners._counting import count_ballots
from ..combiners._names import get_combiner
from ..combiners._trained.base import align_to_training, read_as_in_training
from ..combiners._wording import format_first_choices, format_standings
from ..combiners._wrappers.by_trust import extend_to_new_labels
from .disagreement import disagreement_of
from .ranking import rank_classes

# About this much of the members' ballots is held at a time.
_BATCH_BYTES = 128 * 2**20


class Election(Stored):
    """The result of one election per sample.

    `vote` and an ensemble's ``elect`` return it. Users do not construct it. A pickled
    one holds the members' ballots; and the rows of X only if its rule reads them, as
    "dcs" does, and your own may.

    Attributes
    ----------
    winner : ndarray of shape (n_samples,)
        The winning labels; the reject label for a rejected sample.
    support : ndarray of shape (n_samples, n_classes)
        Non-negative rows that sum to 1, with the winner as their argmax except under
        `Decide`. Under "blend" and "auto" they are calibrated probabilities.
    classes : ndarray of shape (n_classes,)
        The label of each column of `support`.
    rejected : ndarray of bool, shape (n_samples,)
        Where the rule declined to decide, or no member was present.
    tied : ndarray of bool, shape (n_samples,)
        Where the tie-break decided. Under amendment and STV it also marks the
        few ties in early rounds that cannot be shown to be harmless.

    Examples
    --------
    >>> from skvote import Ballots, vote
    >>> rankings = [list("ABC"), list("BAC"), list("CBA")]
    >>> election = vote(Ballots.from_rankings(rankings, weights=[4, 3, 2]), "stv")
    >>> print(election.explain(0))
    Sample 0: SingleTransferableVote(), 3 members with total weight 9
    First choices: A 4, B 3, C 2
    C is eliminated
    Transfers: B 2
    Round 2: B 5, A 4
    Winner: B (no tie-break decided)
    """

    def __init__(
        self,
        outcome: Outcome,
        classes: Array,
        reject_label: Any,
        combiner: Combiner,
        ties: TieBreak,
        ballots_of: Callable[[slice], Ballots],
        ids: Ids | None,
    ) -> None:
        winner, self.support, self.tied, self.rejected = outcome
        self.winner = winning_labels(winner, self.rejected, classes, reject_label)
        self.classes, self._combiner, self._ties = classes, combiner, ties
        # `ballots_of` gives the ballots on a slice of the samples, on demand, so that
        # an ensemble need not keep them all for `explain`, `top` and `disagreement`.
        self._ballots_of, self._ids = ballots_of, ids

    @property
    def samples(self) -> Array:
        """Each sample's id, as in `Ballots`."""
        return np.arange(len(self.winner)) if self._ids is None else self._ids.values

    @property
    def disagreement(self) -> Array:
        """How far the members differ on each sample, in nats; NaN if none is present.

        It is the entropy of their weighted mean ballot, minus their weighted mean
        entropy; for labels, the entropy of the vote. It is 0 where all say the same,
        however unsure, and tends to be high on samples unlike the training data. An
        ensemble asks its members again, apart from those without weight.
        """
        batches = map(self._ballots_of, self._batches())
        return np.concatenate([disagreement_of(ballots) for ballots in batches])

    def _batches(self) -> Iterator[slice]:
        """Split the samples into batches whose ballots fit in memory."""
        n_members = self._ballots_of(slice(0, 1)).shape[0]
        bytes_per_sample = FLOAT64_BYTES * n_members * len(self.classes)
        size = rows_within_memory(_BATCH_BYTES, bytes_per_sample)
        return gen_batches(len(self.winner), size)

    def to_frame(self) -> Any:
        """Return a row for each sample, indexed by its id.

        Returns
        -------
        pandas.DataFrame
            "winner", "tied", "rejected", and each class's support under its label.
            If a class has one of those three names, all get the prefix ``support_``.
        """
        pandas = import_extra("pandas", "pandas")
        names = (None,) if self._ids is None else self._ids.names
        if len(names) > 1:
            index = pandas.MultiIndex.from_tuples(self.samples.tolist(), names=names)
        else:
            index = pandas.Index(self.samples, name=names[0])
        verdict = {"winner": self.winner, "tied": self.tied, "rejected": self.rejected}
        labels = self.classes.tolist()
        if verdict.keys() & set(labels):
            labels = [f"support_{label}" for label in labels]
        columns = verdict | dict(zip(labels, self.support.T, strict=True))
        return pandas.DataFrame(columns, index=index)

    def top(self, k: int) -> Array:
        """Return each sample's best classes, in the rule's own order.

        Classes are ordered by tally or, under a rule with rounds, by how long they
        survived. The support may differ in order. An ensemble calls its members again.

        Under runoff and STV, classes that went out in one round go by their votes in
        it. Under amendment the order mostly reflects the agenda.

        Parameters
        ----------
        k : int
            How many, up to the number of classes.

        Returns
        -------
        ndarray of shape (n_samples, k)
            Labels, with `winner` in column 0. A rejected sample's row is all the
            reject label.
        """
        check_integer(k, "k", 1)
        n_classes = len(self.classes)
        if k > n_classes:
            raise ValueError(f"k={k} is more than the {n_classes} classes.")
        # Rejected samples keep these rows, which repeat the reject label.
        labels = np.repeat(self.winner[:, None], k, axis=1)
        for batch in self._batches():
            accepted_in_batch = np.flatnonzero(~self.rejected[batch])
            if not len(accepted_in_batch):
                continue
            ballots = self._ballots_of(batch).take(accepted_in_batch)
            rows = batch.start + accepted_in_batch
            winner = label_positions(self.winner[rows], self.classes, "The winners")
            best_first = rank_classes(ballots, self._combiner, self._ties, winner)
            labels[rows] = self.classes[best_first[:, :k]]
        return labels

    def explain(self, i: int | None = None, *, sample: Any = None) -> str:
        """Describe the count for one sample, round by round.

        Parameters
        ----------
        i : int, default=None
            The sample's position.
        sample : id, default=None
            Or else its id, as in `samples`.

        Returns
        -------
        str
            One step to a line.
        """
        position = self._find_position(i, sample)
        title = f"Sample {position}"
        [sample_id] = self.samples[position : position + 1].tolist()
        if sample_id != position:
            title += f" ({sample_id!r})"
        ballots = self._ballots_of(slice(position, position + 1))
        if not ballots.weights.any():
            return f"{title}: rejected, because no member was present"
        lines = self._describe_votes(title, ballots)
        facts = member_facts(ballots)
        is_named_by_user = facts.are_named and not facts.are_in_an_ensemble
        if sample is not None or is_named_by_user:
            lines.append(f"By member: {format_first_choices(ballots)}")
        aligned = align_to_training(self._combiner, ballots)
        if len(self.classes) > 1:  # a lone class wins without a count
            lines += self._combiner.explain_steps(aligned, self._ties)
        lines.append(self._describe_result(position, aligned))
        return "\n".join(map(escape_unprintable, lines))

    def _describe_votes(self, title: str, ballots: Ballots) -> list[str]:
        """Return the lines that give the rule and the first choices on one sample."""
        rule = " ".join(repr(self._combiner).split())  # a long repr has line breaks
        n_present = np.count_nonzero(ballots.weights)
        weight = ballots.weights.sum()
        [votes] = ballots.votes
        return [
            f"{title}: {rule}, {n_present} members with total weight {weight:.6g}",
            f"First choices: {format_standings(votes, self.classes, votes > 0)}",
        ]

    def _describe_result(self, position: int, ballots: Ballots) -> str:
        """Return the line that names one sample's winner, or why it was rejected."""
        if self.rejected[position]:
            return f"Rejected: {_why_rejected(self._combiner, ballots, self._ties)}"
        winner = self.winner[position]
        if self.tied[position]:
            return f"Winner: {winner} (the {self._ties.method!r} tie-break decided)"
        return f"Winner: {winner} (no tie-break decided)"

    def _find_position(self, i: int | None, sample: Any) -> int:
        """Return the position from 0 of a sample given by index `i` or by its id."""
        if (i is None) == (sample is None):
            raise TypeError("explain takes either a position, or an id as sample=.")
        if i is None:
            return self._position_of_id(sample)
        n_samples = len(self.winner)
        if not -n_samples <= operator.index(i) < n_samples:
            raise IndexError(f"There is no sample {i} among {n_samples}.")
        return i % n_samples

    def _position_of_id(self, sample: Any) -> int:
        """Return the position of the sample with this id; raise unless it is unique."""
        # Compare the ids' keys, so that equal times match in any unit or time zone.
        # `keys` recognises a datetime64 only by the dtype of the array that holds it.
        dtype = sample.dtype if isinstance(sample, np.datetime64) else object
        [wanted] = Ids(np.fromiter([sample], dtype)).keys()
        keys = Ids(self.samples).keys()
        if (n_found := keys.count(wanted)) != 1:
            raise KeyError(
                f"{n_found or 'No'} samples have the id {sample!r}. The ids start with "
                f"{keys[:3]}."
            )
        return keys.index(wanted)

    def __repr__(self) -> str:
        return (
            f"Election({len(self.winner)} samples by {self._combiner!r}: "
            f"{self.tied.sum()} tied, {self.rejected.sum()} rejected)"
        )

    def _state_to_store(self) -> State:
        # Store the ballots, so that the pickle does not need the fitted members.
        ballots = self._ballots_of(ALL)
        if not reads_features(self._combiner):
            ids = sample_ids_of(ballots)
            ballots = with_features_and_ids(ballots, features=None, ids=ids)
        return vars(self) | {"_ballots_of": ballots.take}


def _why_rejected(rule: Combiner, ballots: Ballots, ties: TieBreak) -> str:
    """Return why the one sample in `ballots` was rejected, by `rule` or a fallback."""
    if not is_undecided(rule, ballots, ties):
        # A rule nested in this one rejected it, so only the generic reason is known.
        return Combiner.reject_note
    fallback = rule.rule_for_undecided()
    return _why_rejected(fallback, ballots, ties) if fallback else rule.reject_note


def vote(
    ballots: Any,
    combiner: Combiner | str = "sum",
    *,
    classes: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    tie_break: str = "first",
    reject_label: Any = "auto",
    random_state: Seed = None,
    **options: Any,
) -> Election:
    """Combine members' saved outputs, with one election per sample.

    Parameters
    ----------
    ballots : Ballots, mapping, array-like or list of frames
        `Ballots`, or the scores to make them from: usually a mapping from each
        member's name to its probabilities, as an array or a frame.
    combiner : Combiner or str, default="sum"
        A rule or its name. A trained combiner must have been fitted, apart from
        "dawid_skene", which learns from these ballots. Under a trained `Blend`,
        `EnsembleSelection` or `DawidSkene`, a sample with a label that training never
        saw is counted by the members' learnt weights.
    classes : array-like of shape (n_classes,), default=None
        The label of each column. `Ballots` and frames bring their own, and so does a
        combiner that was trained on arrays.
    weights : array-like of shape (n_members,) or (n_members, n_samples), default=None
        Non-negative; 0 means absent. They replace the weights of a `Ballots`.
    tie_break : {"first", "confidence", "random"}, default="first"
        Ties go to the first of the classes; to the higher mean confidence; or to
        a random class. That draw depends only on `random_state`, the sample's
        rankings and, in a table, the sample's id.
    reject_label : str or number, default="auto"
        The winner of a rejected sample. "auto" is "rejected" for string labels,
        and otherwise -1, or one below the smallest class if -1 is a class.
    random_state : int, RandomState or None, default=None
        Seeds the "random" tie-break.
    **options : dict
        How to read the scores, as in `Ballots`: ``sample``, ``score``, ``positive``,
        ``scale``, ``missing``, ``match`` and ``handle_unknown``. A trained combiner
        reads them as it read those of its training, unless you state otherwise.

    Returns
    -------
    Election
        The winners, their support, and an explanation of each count.

    Examples
    --------
    >>> from skvote import vote
    >>> scores = [[[0.5, 0.4, 0.1]], [[0.5, 0.4, 0.1]], [[0.0, 0.9, 0.1]]]
    >>> vote(scores, "plurality", classes=["cat", "dog", "fox"]).winner
    array(['cat'], dtype='<U3')
    >>> vote(scores, "sum", classes=["cat", "dog", "fox"]).winner
    array(['dog'], dtype='<U3')
    """
    combiner = snapshot_combiner(get_combiner(combiner))
    if not is_ready_to_count(combiner) and not learns_without_labels(combiner):
        raise NotFittedError(
            f"{combiner!r} has to be trained: call its fit(ballots, y) on ballots for "
            "rows that the members were not trained on, and pass the result to vote."
        )
    seed = draw_seed(random_state) if tie_break == "random" else 0
    ties = TieBreak(tie_break, seed)
    read_options = options | {"classes": classes, "weights": weights}
    ballots = read_as_in_training(combiner, ballots, read_options)
    if not is_ready_to_count(combiner):  # it learns from these ballots, without labels
        combiner = cast(Combiner, clone(combiner).fit(ballots))
    combiner, ballots = extend_to_new_labels(combiner, ballots)
    ballots = align_to_training(combiner, ballots)
    check_settings_and_reject_label(combiner, ballots.classes, reject_label)
    outcome = count_ballots(ballots, combiner, ties)
    return Election(
        outcome,
        classes=ballots.classes,
        reject_label=reject_label,
        combiner=combiner,
        ties=ties,
        ballots_of=ballots.take,
        ids=sample_ids_of(ballots),
    )
