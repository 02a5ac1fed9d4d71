"""The examples in the README and the manual run, and print what the page says that they print."""

import re

import pytest
from support.docs import PAGES, check_examples, name_of, needs_peers


@pytest.mark.parametrize("page", [page for page in PAGES if not needs_peers(page)], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_examples(page)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
