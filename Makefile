PYTHON ?= python3
VENV ?= .venv
BIN := "$(abspath $(VENV))/bin"
SOURCE := $(wildcard helpers extensions api tools prompts hooks.py execute.py)
SMALL_VENV := build/venv
MOUNT := build/typecheck/usr/plugins/memory_hardening

.PHONY: bench soak demo dist prometheus test lint types imports check generate hindsight browser

test: $(VENV)/.ready
	$(BIN)/python -m pytest -n 2 --one-host $(ARGS)

demo: $(SMALL_VENV)/.ready
	@$(SMALL_VENV)/bin/python execute.py demo $(ARGS)

dist: $(SMALL_VENV)/.ready
	$(SMALL_VENV)/bin/python -m scripts.dist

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

# One after another, since each needs the machine to itself. `make bench-store` runs one.
BENCHMARKS := guards store patches forget purge hindsight project ops backup

bench:
	$(MAKE) --keep-going --jobs=1 $(BENCHMARKS:%=bench-%)

bench-guards bench-store bench-patches bench-forget bench-purge: bench-%: $(VENV)/.ready
	$(BIN)/python -m benchmarks.$*

bench-first-turns: $(VENV)/.ready
	$(BIN)/python -m benchmarks.first_turns $(ARGS)

# Not part of `make bench`: DATA names a folder with clones of two public data sets.
bench-recall: $(VENV)/.ready
	$(BIN)/python -m benchmarks.recall --data "$(DATA)" $(ARGS)

bench-review: $(VENV)/.ready
	$(BIN)/python -m benchmarks.review --data "$(DATA)" $(ARGS)

bench-writes: $(VENV)/.ready
	$(BIN)/python -m benchmarks.writes --data "$(DATA)" $(ARGS)

A0_PYTHON ?= /opt/venv-a0/bin/python

bench-reranker:
	$(A0_PYTHON) -m benchmarks.reranker --data "$(DATA)" $(ARGS)

bench-hindsight: hindsight
	$(BIN)/python -m benchmarks.hindsight_turns retain
	$(BIN)/python -m benchmarks.hindsight_turns hang
	$(HINDSIGHT_VENV)/bin/python -m benchmarks.hindsight_client
	$(BIN)/python -m benchmarks.hindsight_chaos
	$(BIN)/python -m benchmarks.hindsight_drain --scripted
	$(BIN)/python -m benchmarks.hindsight_drain

bench-host-backup: hindsight
	$(BIN)/python -m benchmarks.host_backup $(ARGS)

bench-project: hindsight
	$(BIN)/python -m benchmarks.project
	$(BIN)/python -m benchmarks.project_migration

bench-backup: $(VENV)/.ready
	$(BIN)/python -m benchmarks.backup_kills
	$(BIN)/python -m benchmarks.backup_speed

bench-ops: $(VENV)/.ready browser
	$(BIN)/python -m benchmarks.verdict
	$(BIN)/python -m benchmarks.ops_page
	$(BIN)/python -m benchmarks.ops_routes
	$(BIN)/python -m benchmarks.ops_transfer

soak: hindsight
	$(BIN)/python -m benchmarks.soak $(ARGS)

# A real Hindsight server for the tests. Its PostgreSQL refuses root, so another user must be able to read both
# the environment and its interpreter, which rules out the checkout and a Python under a home folder.
HINDSIGHT_VENV ?= /var/tmp/memory-hardening-hindsight-1.1.0
HINDSIGHT_PYTHON ?= /usr/bin/python3
HINDSIGHT_NEEDS := tests/services/hindsight-requirements.txt

hindsight: $(VENV)/.ready
	cmp -s $(HINDSIGHT_NEEDS) $(HINDSIGHT_VENV)/installed.txt || ( umask 022 \
		&& $(HINDSIGHT_PYTHON) -m venv --clear --without-pip $(HINDSIGHT_VENV) \
		&& $(BIN)/python -m pip --python $(HINDSIGHT_VENV)/bin/python install --quiet -r $(HINDSIGHT_NEEDS) \
		&& cp $(HINDSIGHT_NEEDS) $(HINDSIGHT_VENV)/installed.txt )

# Debian's Prometheus and promtool for the tests. The package is only unpacked, so no service starts.
PROMETHEUS_DIR ?= /var/tmp/memory-hardening-prometheus

prometheus: $(PROMETHEUS_DIR)/usr/bin/promtool

$(PROMETHEUS_DIR)/usr/bin/promtool:
	mkdir -p $(PROMETHEUS_DIR)
	cd $(PROMETHEUS_DIR) && rm -f *.deb \
		&& { apt-get -qq download prometheus || { apt-get -qq update && apt-get -qq download prometheus; }; } \
		&& if apt-cache show promtool >/dev/null 2>&1; then apt-get -qq download promtool; fi \
		&& for package in *.deb; do dpkg-deb -x $$package . && rm $$package || exit 1; done

# Chromium for the dashboard's tests, and the Alpine.js that the stand-in's settings page runs on.
browser:
	command -v chromium-headless-shell || command -v chromium \
		|| ( apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium-headless-shell )
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix build/browser alpinejs@3.14.9

NEW_ENOUGH = @$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11 ...")'

# Only what the wheel needs to build and run.
$(SMALL_VENV)/.ready: pyproject.toml
	$(NEW_ENOUGH)
	@echo "Installing FAISS and the plugin's other dependencies in $(SMALL_VENV), once." >&2
	@$(PYTHON) -m venv $(SMALL_VENV)
	@$(PYTHON) -c 'import tomllib; p = tomllib.load(open("$<", "rb")); print(*p["project"]["dependencies"], *p["build-system"]["requires"], sep="\n")' > $(SMALL_VENV)/requirements.txt
	@$(SMALL_VENV)/bin/python -m pip install --quiet --no-compile -r $(SMALL_VENV)/requirements.txt
	@touch $@

$(VENV)/.ready: pyproject.toml
	$(NEW_ENOUGH)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --group dev
	touch $@
