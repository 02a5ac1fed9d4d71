"""Prints the lowest version that pyproject.toml allows of each dependency, and of those in the extras named."""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = [each for extra in sys.argv[1:] for each in project["optional-dependencies"][extra]]
for requirement in project["dependencies"] + extras:
    if not (floor := re.match(r"([\w.-]+)>=([\w.]+)", requirement)):
        sys.exit(f"pyproject.toml: got {requirement!r}, expected its lowest version first, as in numpy>=2.1")
    print("==".join(floor.groups()))
