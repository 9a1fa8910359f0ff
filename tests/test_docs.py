"""Every example, and every Python block of the README and the manual, runs."""

import multiprocessing
import os
import re
import runpy
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import pytest

import skvote

ROOT = Path(__file__).parent.parent
# A text block straight after a Python block shows what that code prints.
BLOCK = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(["skvote", "pandas", "sklearn.ensemble", "pytest"])
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


def run(script, folder):
    """Run a script in a process of its own, which need not import scikit-learn anew."""
    with ProcessPoolExecutor(1, SERVER) as pool:
        return pool.submit(printed_by, script, folder).result()


def printed_by(script, folder):
    os.chdir(folder)
    for category in (UserWarning, RuntimeWarning):
        warnings.simplefilter("error", category)
    with redirect_stdout(StringIO()) as printed:
        runpy.run_path(str(script), run_name="__main__")
    return printed.getvalue()


@pytest.mark.parametrize(
    "example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name
)
def test_example(example, tmp_path):
    assert run(example, tmp_path).strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_page(page, tmp_path):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    script = tmp_path / "page.py"
    script.write_text("\n".join(code for code, _ in blocks), encoding="utf-8")
    printed = run(script, tmp_path)
    for _, shown in blocks:
        assert shown in printed


def test_each_public_name_is_listed():
    pages = [ROOT / "docs" / name for name in ("api.md", "rules.md")]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    names = {*skvote.__all__, *skvote.combiners.__all__} - {"combiners"}
    assert not [name for name in names if f"| `{name}` |" not in text]
