"""The package as a whole: its layers, its docstrings and its extras."""

import ast
import inspect
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import skvote
from skvote import combiners, compare_combiners, testing
from tests.helpers import bag

PACKAGE = Path(skvote.__file__).parent
# A module may import from its own layer and from earlier ones.
LAYERS = ["_utils", "_ballots", "combiners", "_election", "_members", "ensemble"]
LAYERS += ["comparison", "onnx", "testing", "_compat", "__init__"]
MODULES = {
    path.relative_to(PACKAGE).with_suffix("").parts: ast.parse(path.read_bytes())
    for path in PACKAGE.rglob("*.py")
}


def nodes(module, kind):
    return [node for node in ast.walk(MODULES[module]) if isinstance(node, kind)]


def imported_by(module):
    """Yield the modules of the package that one imports, also inside functions."""
    for node in nodes(module, ast.ImportFrom):
        assert node.level or not node.module.startswith("skvote"), module
        if node.level:
            base = (*module[: -node.level], *(node.module or "").split("."))
            for alias in node.names:
                path = tuple(filter(None, base)) or (alias.name,)
                yield path if path in MODULES else (*path, "__init__")


def test_imports_point_one_way_with_no_circle():
    graph = {module: set(imported_by(module)) for module in MODULES}
    for module, targets in graph.items():
        for target in targets:
            assert LAYERS.index(target[0]) <= LAYERS.index(module[0]), (module, target)
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


def test_private_attributes_stay_in_their_folder():
    defined = {
        layer: {"_asdict", "_fields", "_replace"} for layer in LAYERS
    }  # named tuples' own
    for module in MODULES:
        own = defined[module[0]]
        own |= {node.name for node in nodes(module, ast.FunctionDef)}
        own |= {n.id for n in nodes(module, ast.Name) if isinstance(n.ctx, ast.Store)}
        stored = [n for n in nodes(module, ast.Attribute) if type(n.ctx) is ast.Store]
        own |= {n.attr for n in stored if ast.unparse(n.value) == "self"}
    for module in [module for module in MODULES if module[0] != "_compat"]:
        for node in nodes(module, ast.Attribute):
            private = node.attr.startswith("_") and not node.attr.endswith("__")
            assert not private or node.attr in defined[module[0]], (module, node.attr)


def test_only_one_private_name_of_scikit_learn_is_used():
    private = [
        name
        for module in MODULES
        for node in nodes(module, ast.ImportFrom)
        if not node.level and node.module.startswith("sklearn")
        for name in [*node.module.split("."), *(alias.name for alias in node.names)]
        if name.startswith("_")
    ]
    assert private == ["_safe_indexing"]


@pytest.mark.parametrize("module", [skvote, combiners, testing])
def test_public_objects_document_their_parameters_and_have_examples(module):
    for public in filter(callable, (getattr(module, name) for name in module.__all__)):
        assert ">>>" in public.__doc__, public
        if "Users do not construct it" not in public.__doc__:
            for parameter in inspect.signature(public).parameters:
                assert f"{parameter} : " in public.__doc__, (public, parameter)


@pytest.mark.parametrize(
    ("module", "extra"),
    [("tqdm", "progress"), ("pandas", "pandas"), ("matplotlib.pyplot", "plot")],
)
def test_a_missing_extra_is_named(module, extra, iris, monkeypatch):
    result = compare_combiners(bag(), *iris)
    uses = {
        "progress": lambda: bag(verbose=1).fit(*iris),
        "pandas": result.to_frame,
        "plot": result.plot,
    }
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, module, None)
        with pytest.raises(ImportError, match=f"'{extra}' extra"):
            uses[extra]()
