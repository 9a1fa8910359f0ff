"""What is known about ballots, beyond their numbers. Pickles need the fields' order."""

from typing import Any, NamedTuple


class MemberFacts(NamedTuple):
    """What is known about those who cast the ballots."""

    are_named: bool = False  # they have names, and not just positions
    are_in_an_ensemble: bool = False  # or else, their outputs were saved by the user
    response_method: str | None = None  # how the ensemble asked them
    are_interchangeable: bool = False  # they differ only by chance, as in a bag
    silent_ones_are_omitted: bool = False  # as in a long table
    kinds: tuple[str, ...] = ()  # the model types that a forest cycles through
    with_margins: tuple[Any, ...] = ()  # the names of those that vote by margins


class RowFacts(NamedTuple):
    """What is known about the samples."""

    # In a table the rows have ids, and a class that nobody chose is left out.
    are_from_a_table: bool = False
    are_joined: bool = False  # by ids, so their order is not the user's
    are_checked: bool = False  # for duplicate rows, which would void a guarantee


class OutputFormat(NamedTuple):
    """How saved outputs were read, so that a combiner can read later ones alike."""

    has_headers: bool = False
    options: Any = None  # the user's arguments, as a `ReadOptions`
    of_labels: bool = False


class ScoreFacts(NamedTuple):
    """What is known about the meaning of the scores."""

    are_rankings: bool = False  # then a ballot that prefers no class is an empty list
    have_blanks: bool = False  # a row of zeros is no vote, whatever its weight
    unscaled: Any = None  # by member: why its scores cannot serve as confidences
    output_format: OutputFormat = OutputFormat()
