"""The pages whose examples need a peer or the Hub run, and print what they say that they print."""

import pytest
from support.docs import PAGES, check_examples, name_of, needs_peers


@pytest.mark.parametrize("page", [page for page in PAGES if needs_peers(page)], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_examples(page)
