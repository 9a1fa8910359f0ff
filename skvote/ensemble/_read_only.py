"""Read-only containers for fitted members, since editing them would have no effect."""

from typing import Any, NoReturn

from sklearn.utils import Bunch

CANNOT_EDIT = (
    "An ensemble's fitted members cannot be edited. Use prune(members) to keep some "
    "of them, or put fitted models in a committee, each in a FrozenEstimator."
)


def _refuse_edit(self: Any, *args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError(CANNOT_EDIT)


class ReadOnlyList(list[Any]):
    """A list that raises TypeError on edits. Its slices and copies are plain lists."""

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse_edit
    append = extend = insert = pop = remove = clear = sort = reverse = _refuse_edit

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle and copy as a plain list."""
        return list, (self[:],)


class ReadOnlyBunch(Bunch):
    """A `Bunch` that raises TypeError on edits. Its copies are editable."""

    __setitem__ = __delitem__ = __ior__ = _refuse_edit
    update = setdefault = pop = popitem = clear = _refuse_edit

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle and copy as a plain `Bunch`."""
        # The fields: class, arguments, state, list items, dict items.
        return Bunch, (), None, None, iter(self.items())
