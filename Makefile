PYTHON ?= python3
BIN := .venv/bin
COLLECTIONS := $(CURDIR)/playbooks/collections

.PHONY: bench demo test test-all test-features test-resilience test-mutations test-real lint test-oldest test-unit test-lab venv

demo: venv
	@tests/demo/run

test: lint test-oldest test-unit test-lab

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p ansible_collections.npufleet.ascend.plugins
	cd roles/serve/files && ../../../$(BIN)/mypy --strict --cache-dir=/dev/null launcher.py
	$(BIN)/mypy tools tests/lab/fleet tests/lab/standins
	$(BIN)/antsibull-changelog lint
	PATH="$(CURDIR)/$(BIN):$$PATH" ANSIBLE_COLLECTIONS_PATH="$(COLLECTIONS)" ansible-lint --offline

# Takes Python 3.7 and 3.9 from the machine, or else from conda-forge with micromamba.
test-oldest: venv
	$(BIN)/python -m tests.versions.oldest

test-unit: venv
	$(BIN)/pytest -n 2 tests/unit tests/simulation

# Too slow for CI. ONLY selects mutations by a pattern of their names.
test-mutations: venv
	$(BIN)/python -m tests.simulation.mutations "$(ONLY)"

# Needs root.
test-lab: venv
	$(BIN)/pytest tests/lab/tests
	$(BIN)/pytest -n 4 tests/proxy
	$(BIN)/pytest -n 2 tests/integration

# These two need root, and are too slow for CI.
test-features: venv
	$(BIN)/pytest -n 2 tests/features

test-resilience: venv
	$(BIN)/pytest -s tests/resilience

# Needs root, and Python 3.7 to 3.11 and 3.13. ONLY selects tests as pytest's -k does, such as "2.15 and podman".
test-all: venv
	$(BIN)/pytest -v -k "$(ONLY)" tests/versions

# Needs root, and downloads vLLM, PyTorch and a small model (4.4 GB).
test-real: venv
	$(BIN)/pytest tests/real

# Needs root. BENCH names the rows to measure; all of them by default.
bench: venv
	$(BIN)/python -m tests.bench $(BENCH)

venv: .venv/ready

.venv/ready: tests/requirements.txt
	@PYTHON="$(PYTHON)" tests/make-venv
	@touch $@
