"""Number the format of stored state, and bring older state up to date."""

from collections.abc import Callable
from typing import Any

State = dict[str, Any]

# Raise this when the attributes of a stored object change, and add an upgrade.
FORMAT = 5
# By format and class: what turns stored state into the next format. See `_compat`.
UPGRADES: dict[int, dict[type, Callable[[State], State]]] = {}


class Stored:
    """Mixin for objects that users pickle. State with no number has format 1."""

    def __getstate__(self) -> State:
        return self._state_to_store() | {"_skvote_format": FORMAT}

    def __setstate__(self, state: State) -> None:
        """Restore pickled state, upgrading it from older formats one step at a time."""
        state = dict(state)
        stored_format = state.pop("_skvote_format", 1)
        if stored_format > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored by a newer skvote, in format "
                f"{stored_format}. This one reads up to format {FORMAT}: upgrade it."
            )
        for from_format in range(stored_format, FORMAT):
            for base_class in type(self).__mro__:
                if base_class in UPGRADES[from_format]:
                    state = UPGRADES[from_format][base_class](state)
        self._restore_state(state)

    def _state_to_store(self) -> State:
        return dict(vars(self))

    def _restore_state(self, state: State) -> None:
        vars(self).update(state)
