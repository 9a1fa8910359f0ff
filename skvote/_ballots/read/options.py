"""What the user says about saved outputs."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from ..._utils.labels import check_same_names

_BY_MEMBER = "sample", "score", "positive", "scale"


class ReadOptions(NamedTuple):
    """The arguments of `Ballots` and of `Ballots.from_table`; None if not given."""

    classes: Any = None
    sample: Any = None
    score: Any = None
    positive: Any = None
    scale: Any = None
    missing: Any = None
    match: str | None = None
    handle_unknown: str | None = None
    member: Any = None
    label: Any = None

    def by_member(self, members: list[Any]) -> dict[Any, Self]:
        """Return each member's own options, keyed by member.

        An option given as a dict by member is replaced by that member's value, or None.
        """
        mappings = {
            name: getattr(self, name)
            for name in _BY_MEMBER
            if isinstance(getattr(self, name), Mapping)
        }
        for name, mapping in mappings.items():
            # A dict may omit members, except for `sample`: a join needs ids from all.
            may_omit = [] if name == "sample" else members
            check_same_names(
                [*mapping, *may_omit], members, f"{name} must name members"
            )
        return {
            member: self._replace(
                **{name: mapping.get(member) for name, mapping in mappings.items()}
            )
            for member in members
        }
