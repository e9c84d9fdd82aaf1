"""The manual's code and the examples run, and the API reference is up to date."""

import doctest
import inspect
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import riskset as rs
import riskset.sklearn
from helpers import quiet

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_runs_and_prints_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code, shown in BLOCK.findall(page.read_text("utf-8")):
        with quiet():
            exec(code, names)
        assert capsys.readouterr().out.split() == shown.split()
        plt.close("all")


@pytest.mark.parametrize(
    ("name", "expected", "n_plots"),
    [
        ("smoking", ["4.567", "758.42", "0.6687", "0.6806"], 10),
        ("lymphoma", ["of 7,399 coefficients selected"], 2),
    ],
)
def test_examples(name, expected, n_plots, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, str(tmp_path)])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    plt.close("all")
    printed = capsys.readouterr().out
    assert [text for text in expected if text not in printed] == []
    assert len(list(tmp_path.glob("*.png"))) == n_plots


def documented():
    """The public docstrings with examples. pytest misses those of a type shown as riskset's."""
    items = [riskset.sklearn, rs.datasets.pharmaco_smoking, *(getattr(rs, n) for n in rs.__all__)]
    bases = [base for item in items if inspect.isclass(item) for base in item.__mro__]
    items += [member for base in bases for member in vars(base).values()]
    return {item.__doc__: item.__name__ for item in items if "Examples\n" in (item.__doc__ or "")}


@pytest.mark.parametrize("text", documented(), ids=documented().get)
def test_docstring_examples(text):
    example = doctest.DocTestParser().get_doctest(text, {"rs": rs}, "example", None, 0)
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example).failed == 0


def test_every_docstring_example_is_run():
    sources = [path.read_text("utf-8") for path in Path(rs.__file__).parent.rglob("*.py")]
    assert sum(len(re.findall(r"Examples\n *---", text)) for text in sources) == len(documented())


def test_public_types_print_by_their_public_names():
    assert (repr(rs.CoxFit), rs.DataError.__module__) == ("<class 'riskset.CoxFit'>", "riskset")


def test_the_api_reference_matches_the_docstrings():
    built = runpy.run_path(str(ROOT / "docs" / "build_api.py"))["reference"]()
    assert built == (ROOT / "docs" / "api.md").read_text("utf-8"), "run python docs/build_api.py"
