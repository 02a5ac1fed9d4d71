# Each command makes its own virtual environment, and makes it again when pyproject.toml changes.
PYTHON ?= python3

.PHONY: fuzz test test-cross demo bench

test: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/pytest -q -n logical

fuzz: .venv-test/installed
	PYTHONPATH=tests .venv-test/bin/python -m fuzz $(ARGS)

# Needs Debian's qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross.
test-cross: .venv-test/installed
	.venv-test/bin/pytest -q -n logical tests/cross

demo: .venv-demo/installed
	.venv-demo/bin/python examples/demo.py

bench: .venv-bench/installed
	.venv-bench/bin/python -m bench $(ARGS)

.PRECIOUS: .venv-%/installed
.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/pip install --quiet --editable '.[$*]'
	touch $@
