"""The examples in the README and the manual run, and print what the page says that they print."""

import contextlib
import io
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\s*<!-- output -->\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)


def name_of(page):
    return page.name


def lines_of(text):
    return [line.rstrip() for line in text.strip().splitlines()]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    """A page's examples share one namespace. A text block marked `<!-- output -->` is what the one before it prints."""
    monkeypatch.chdir(tmp_path)
    text, namespace, compared = page.read_text(encoding="utf-8"), {"__name__": "__main__"}, 0
    for example in EXAMPLE.finditer(text):
        code, expected = example.groups()
        line = text.count("\n", 0, example.start(1))
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile("\n" * line + code, str(page), "exec"), namespace)
        if expected is not None:
            assert lines_of(printed.getvalue()) == lines_of(expected), f"the example at {page.name}:{line}"
            compared += 1
    assert compared == text.count("<!-- output -->"), "an output must directly follow its example"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
