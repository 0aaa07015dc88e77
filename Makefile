PYTHON ?= python3
BIN := .venv/bin

.PHONY: venv
venv: .venv/ready

.venv/ready: tests/requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r tests/requirements.txt
	touch $@
