"""The README and the manual, and running the examples on their pages."""

import contextlib
import io
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\s*<!-- output -->\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
PEER = re.compile(r"(import|from) [\w.]*\b(torch|torchvision|transformers|dask|distributed)\b|from_pretrained\(")


def name_of(page):
    return page.name


def lines_of(text):
    return [line.rstrip() for line in text.strip().splitlines()]


def needs_peers(page):
    """Whether an example imports a package of the `peers` extra, or fetches from the Hub."""
    return any(PEER.search(code) for code, _ in EXAMPLE.findall(page.read_text(encoding="utf-8")))


def check_examples(page):
    """A page's examples share one namespace. A text block marked `<!-- output -->` is what the one before it prints."""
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
