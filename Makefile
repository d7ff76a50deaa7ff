PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
SOURCE := $(wildcard helpers extensions api tools prompts hooks.py execute.py)
MOUNT := build/typecheck/usr/plugins/memory_hardening

.PHONY: test lint types imports check generate

test: $(VENV)/.ready
	$(BIN)/python -m pytest -n 2 $(ARGS)

check: lint types imports

lint: $(VENV)/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# The host has a `helpers` of its own, so ours is checked under the name that it has there.
types: $(VENV)/.ready
	rm -rf $(MOUNT) && mkdir -p $(MOUNT) && cp -Rp $(SOURCE) $(MOUNT)
	cd build/typecheck && $(BIN)/mypy --config-file ../../pyproject.toml usr

imports: $(VENV)/.ready
	$(BIN)/lint-imports --no-cache

generate: $(VENV)/.ready
	$(BIN)/python -m scripts.generate

$(VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --group dev
	touch $@
