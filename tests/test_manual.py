"""The manual's examples run, its links lead somewhere, and its table of limits is the code's."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import colstore as cs
from colstore import limits

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("formats/*.md"))]
EXAMPLE = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path):
    examples = EXAMPLE.findall(page.read_text())
    # A page's examples build on each other, except one that its own workers import again.
    programs = [example for example in examples if "__main__" in example]
    for program in ["\n".join(each for each in examples if each not in programs), *programs]:
        (tmp_path / "example.py").write_text(program)
        done = subprocess.run(
            [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())
    ]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_site_lists_every_page():
    listed = (ROOT / "mkdocs.yml").read_text()
    assert [page for page in PAGES if f"- {page.relative_to(ROOT)}\n" not in listed] == []


def test_the_limits_are_as_documented():
    table = (ROOT / "docs" / "reliability.md").read_text()
    for limit in (limits.COLUMNS, limits.NESTING, limits.VALUE_BYTES, limits.EXPRESSION_DEPTH):
        assert f"| {limit:,} " in table
    assert f"| {limits.FOOTER_BYTES >> 20} MiB" in table


def test_public_names_have_docstrings():
    public = [getattr(cs, name) for name in cs.__all__ if not name.startswith("_")]
    assert [thing for thing in public if not thing.__doc__] == []
