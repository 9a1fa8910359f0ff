"""Go from names to combiners, and back."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from sklearn.frozen import FrozenEstimator

from .._utils.settings import same_settings
from ._base import BY_NAME, Combiner, frozen_copy, is_trainable

# What other libraries and books call the rules.
_OTHER_NAMES = {
    **dict.fromkeys(["soft", "mean", "average"], "'sum'"),
    **dict.fromkeys(["irv", "instant_runoff"], "'stv'"),
    "hard": "'plurality', with response_method='predict' to vote by labels",
    "corrected_blend": "'auto', which takes it where it helps",
    "abstain": "Abstain(max_error=0.01), from skvote.combiners",
    "copeland": "'condorcet'",
    "max": "'pandemonium'",
}


def get_combiner(combiner: Any, parameter: str = "combiner") -> Combiner:
    """Return the combiner that a name stands for, or the combiner itself.

    Parameters
    ----------
    combiner : Combiner, str or FrozenEstimator
        A frozen combiner gives a copy that nothing trains again.
    parameter : str, default="combiner"
        What an error message calls it.

    Examples
    --------
    >>> from skvote.combiners import get_combiner
    >>> get_combiner("borda")
    BordaCount()
    """
    if isinstance(combiner, Combiner):
        return combiner
    is_frozen = isinstance(combiner, FrozenEstimator)
    if is_frozen and isinstance(combiner.estimator, Combiner):
        return frozen_copy(combiner.estimator)
    if isinstance(combiner, str) and combiner in BY_NAME:
        return BY_NAME[combiner]()
    suggestion = _suggest_combiner(combiner)
    hint = f" Write {parameter}={suggestion}." if suggestion else ""
    known = ", ".join(map(repr, sorted(BY_NAME)))
    raise ValueError(
        f"{parameter} must be a Combiner instance or one of {known}; got {combiner!r}."
        + hint
    )


def _suggest_combiner(value: Any) -> str:
    """Suggest a replacement for an invalid combiner; return "" if there is none."""
    is_classifier = hasattr(value, "predict") or hasattr(value, "decision_function")
    if is_classifier:
        return f"Stacking({value!r}), from skvote.combiners"
    if not isinstance(value, str):
        return ""
    name = value.lower()
    if name in _OTHER_NAMES:
        return _OTHER_NAMES[name]
    closest = get_close_matches(name, BY_NAME, n=1)
    return repr(closest[0]) if closest else ""


def get_fixed_rule(value: Any, parameter: str) -> Combiner:
    """Resolve `value` to a combiner, and raise a ValueError if it is trainable.

    `parameter` is what the error message calls the value.
    """
    rule = get_combiner(value, parameter)
    if is_trainable(rule):
        raise ValueError(
            f"{parameter} must be a fixed rule, but {rule!r} needs training."
        )
    return rule


def combiner_name(combiner: Combiner) -> str:
    """Return the registered name of a combiner with default settings, else the repr."""
    for name, rule_type in BY_NAME.items():
        if type(combiner) is rule_type and same_settings(combiner, rule_type()):
            return name
    return " ".join(repr(combiner).split())  # on one line


def named_combiners(combiners: Any) -> dict[str, Combiner]:
    """Return a list or a dict of combiners, or of their names, as a dict."""
    if isinstance(combiners, str | Combiner | FrozenEstimator) or not len(combiners):
        raise ValueError(
            f"combiners must be a non-empty list or dict; got {combiners!r}."
        )
    if isinstance(combiners, Mapping):
        return {
            name: get_combiner(rule, "combiners") for name, rule in combiners.items()
        }
    resolved = [get_combiner(combiner, "combiners") for combiner in combiners]
    named = {combiner_name(combiner): combiner for combiner in resolved}
    if len(named) < len(resolved):
        raise ValueError("combiners repeats a name; pass a dict to name them yourself.")
    return named
