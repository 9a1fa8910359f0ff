"""Hash an estimator's settings, with the versions of the code in them."""

import pickle
import sys
from pathlib import PurePath
from types import FunctionType
from typing import Any, NamedTuple

from joblib.hashing import NumpyHasher

PICKLING_ERRORS = (
    pickle.PicklingError,
    AttributeError,
    TypeError,
    ValueError,
    RecursionError,
)
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


class SettingsIdentity(NamedTuple):
    """What tells one model's settings from another's."""

    digest: str
    # Whether all code in them is from installed, versioned packages. Other code may
    # read anything, so equal digests then mean equal models only within one call.
    is_valid_across_calls: bool


def identify_settings(*settings: Any) -> SettingsIdentity | None:
    """Hash estimator settings; return None if they cannot be pickled."""
    hasher = _SettingsHasher()
    try:
        return SettingsIdentity(hasher.hash(settings), hasher.is_valid_across_calls)
    except PICKLING_ERRORS:
        return None


def installed_version(module: str) -> str | None:
    """Return the version of the installed package that a module is part of, if any.

    skvote counts as installed wherever it is. Standard modules have Python's version.
    """
    package_name = module.partition(".")[0]
    package = sys.modules.get(package_name)
    file = getattr(package, "__file__", None)  # a built-in module has none
    is_in_site_packages = _INSTALL_FOLDERS.intersection(PurePath(file or "").parts)
    if package_name == "skvote" or is_in_site_packages:
        return getattr(package, "__version__", None)
    # Check the path too: a user's file may shadow a standard library module.
    python_folders = sys.base_prefix, sys.base_exec_prefix
    is_in_python_install = file is None or file.startswith(python_folders)
    if package_name in sys.stdlib_module_names and is_in_python_install:
        return sys.version
    return None


class _SettingsHasher(NumpyHasher):
    """joblib's hasher, which also notes where each function and class comes from."""

    def __init__(self) -> None:
        super().__init__(coerce_mmap=True)
        self.is_valid_across_calls = True

    def save(self, obj: Any) -> None:
        """Hash one object, respecting dict order and ignoring frozenset order."""
        if isinstance(obj, FunctionType | type):
            self.save_global(obj)
        elif type(obj) is dict and len(obj) > 1:  # joblib would ignore the order
            super().save(list(obj.items()))
        elif isinstance(obj, frozenset):  # joblib sorts only plain sets
            super().save(set(obj))
        else:
            super().save(obj)

    def save_global(self, obj: Any, name: str | None = None) -> None:
        """Hash a function or class by its module, package version and name.

        Unversioned code is hashed by `id` instead, which is valid for this call only.
        """
        name = name or obj.__qualname__
        module = pickle.whichmodule(obj, name)  # type: ignore[attr-defined]
        version = installed_version(module)
        is_anonymous = "<" in name  # "<lambda>" or "<locals>": the name is not unique
        if version is None or is_anonymous or _has_unversioned_code(obj):
            self.is_valid_across_calls = False
            super().save(id(obj))
        else:
            super().save(f"{module} {version} {name}")


def _has_unversioned_code(function: Any) -> bool:
    """Return True if a function's code is defined outside any versioned package.

    This detects a user's wrapper that has copied a library function's name.
    """
    written_in = getattr(function, "__globals__", {}).get("__name__")
    return written_in is not None and installed_version(written_in) is None
