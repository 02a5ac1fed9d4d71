# Each command makes its own virtual environment, and makes it again when pyproject.toml changes.
PYTHON ?= python3
PYTEST_ARGS = -q -n logical

# An installation compiles no bytecode, which halves its time. Python keeps that of the modules it imports instead.
unexport PYTHONDONTWRITEBYTECODE

# A test that asks the Hugging Face Hub for anything fails, even if the user has it cached.
NO_HUB = HF_HUB_OFFLINE=1 HF_HUB_CACHE=$(CURDIR)/.venv-test/no-models

.PHONY: fuzz test test-slow test-peers test-cross test-floors demo bench

test: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	$(NO_HUB) .venv-test/bin/pytest $(PYTEST_ARGS) -m "not slow"

test-slow: .venv-test/installed
	$(NO_HUB) .venv-test/bin/pytest $(PYTEST_ARGS) -m slow

# Only here does mypy know torch's types.
test-peers: .venv-peers/installed
	.venv-peers/bin/mypy --cache-dir .mypy_cache/peers src/aliquot/compat
	.venv-peers/bin/pytest $(PYTEST_ARGS) tests/peers

# Needs Debian's qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross.
test-cross: .venv-test/installed
	$(NO_HUB) .venv-test/bin/pytest $(PYTEST_ARGS) tests/cross

test-floors: .venv-floors/installed
	$(NO_HUB) .venv-floors/bin/pytest -q tests/floors tests/processor/test_hub.py

fuzz: .venv-test/installed
	PYTHONPATH=tests .venv-test/bin/python -m fuzz $(ARGS)

demo: .venv-demo/installed
	.venv-demo/bin/python examples/demo.py

bench: .venv-bench/installed
	.venv-bench/bin/python -m bench $(ARGS)

EXTRAS = $*
.venv-peers/installed: EXTRAS = test,peers

.venv-floors/installed: pyproject.toml .ci/floors.py
	$(PYTHON) -m venv --clear .venv-floors
	$(PYTHON) .ci/floors.py onnx hub > .venv-floors/floors.txt
	.venv-floors/bin/pip install --quiet --no-compile --requirement .venv-floors/floors.txt --editable . pytest
	touch $@

.PRECIOUS: .venv-%/installed
.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/pip install --quiet --no-compile --editable '.[$(EXTRAS)]'
	touch $@
