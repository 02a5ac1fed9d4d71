"""The examples in the README and the manual run, and print what the page says that they print."""

import re

import pytest
from support.docs import PAGES, check_examples, name_of, needs_peers

SLOW_PAGES = {"onnx.md", "pipelines.md", "resizing.md", "warps.md"}


def in_its_suite(page):
    return pytest.param(page, marks=[pytest.mark.slow] if page.name in SLOW_PAGES else [])


@pytest.mark.parametrize("page", [in_its_suite(page) for page in PAGES if not needs_peers(page)], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_examples(page)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
