PYTHON ?= python3
BIN := .venv/bin
NATIVE := $(wildcard native/*.[ch] native/*/*.[ch] native/build.py)

.PHONY: demo test test-slow test-c lint

demo: .venv/installed
	$(BIN)/tiercel bench small-loop --realtime --picture flight.png --log flight.mcap
	$(BIN)/tiercel report flight.mcap --out flight.html

test: .venv/test-installed
	$(BIN)/pytest -q -n auto -m "not slow and not realtime"
	$(BIN)/pytest -q -m "realtime and not slow"

# One at a time, since some of these fly in real time.
test-slow: .venv/test-installed
	$(BIN)/pytest -q -m slow

test-c:
	$(MAKE) -C tests/native

lint: .venv/lint-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg setup.py pyproject.toml $(NATIVE) | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/%-installed: setup.cfg setup.py pyproject.toml $(NATIVE) | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@ .venv/installed
