"""Find what the user's own functions and classes are made of, so that edits show.

cloudpickle cannot do this job: it looks into no module that can be imported, and its
bytes for a script's class differ from run to run.
"""

import dis
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

_INSTALLED = {"site-packages", "dist-packages"}
_READ_ATTRIBUTE = "LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"


def is_users_own(obj: Any) -> bool:
    """Return True unless a library's name and version say what this code does."""
    name = obj.__name__ if isinstance(obj, ModuleType) else str(obj.__module__)
    if name == "__main__" or "<" in getattr(obj, "__qualname__", ""):
        return True  # a lambda or a nested function has no name to go by
    package = name.partition(".")[0]
    if package in sys.stdlib_module_names or package == "skvote":
        return False
    file = getattr(sys.modules.get(package), "__file__", None)
    return not (file and _INSTALLED & set(PurePath(file).parts))


def contents_of(obj: Any) -> list[Any]:
    """Return a function's code and the values that it reads; or a class's attributes.

    Values that the code assigns or appends to are left out. They are taken for counters
    and logs, which would make every fit look new.
    """
    if isinstance(obj, FunctionType):
        steps, stores = list(_steps(obj.__code__)), ["STORE_GLOBAL", "STORE_DEREF"]
        head: list[Any] = [_as_data(obj.__code__), obj.__defaults__, obj.__kwdefaults__]
        named = _values_read_by(obj, steps)
    else:
        head, stores = [obj.__qualname__, obj.__bases__], ["STORE_ATTR"]
        named = {
            name: _function_behind(value)
            for name, value in vars(obj).items()
            if callable(value) or not name.startswith("__")
        }
        methods = [own for own in named.values() if isinstance(own, FunctionType)]
        steps = [step for method in methods for step in _steps(method.__code__)]
    for before, step in pairwise(steps):
        if step.opname in stores and before.argval != "self":
            named.pop(step.argval, None)
        elif step.argval == "append":
            named.pop(str(before.argval), None)
    return head + sorted(named.items())


def _values_read_by(function: Any, steps: list[dis.Instruction]) -> dict[str, Any]:
    """Return the globals, the enclosed variables and what it takes from own modules."""
    wanted = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    found = {n: function.__globals__[n] for n in wanted & function.__globals__.keys()}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    found |= {name: cell.cell_contents for name, cell in cells}
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            where = function.__globals__, None, names.argval, level.argval
            with suppress(ImportError):
                found[f"import {step.argval}"] = __import__(step.argval, *where)
    attributes = {step.argval for step in steps if step.opname in _READ_ATTRIBUTE}
    modules = list(found.values())
    for module in modules:  # the list grows, to follow `helpers.text.clean`
        if isinstance(module, ModuleType) and is_users_own(module):
            for name in attributes & vars(module).keys():
                if (path := f"{module.__name__}.{name}") not in found:
                    found[path] = vars(module)[name]
                    modules.append(found[path])
    return found


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions, with those of any function or comprehension inside."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _steps(constant)


def _as_data(code: CodeType) -> list[Any]:
    """Return what code does, without the file and the lines where it stands."""
    constants = [_as_data(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return [code.co_code, constants, list(code.co_names), list(code.co_varnames)]


def _function_behind(attribute: Any) -> Any:
    if isinstance(attribute, property):
        return attribute.fget
    if isinstance(attribute, cached_property):
        return attribute.func
    return getattr(attribute, "__func__", attribute)
