PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
EMULATORS := tests/emulators/node_modules/.installed

# Console scripts.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: benchmark catalog dev test lint format constraints trial-replay trial-small-model trial-crash

dev: $(INSTALLED)  ## Open the sandbox. `make dev GRAPH=planner` chooses the graph.
	$(BIN)/sayso dev $(GRAPH)

test: $(INSTALLED) $(EMULATORS)  ## Run the tests. `make test ARGS="-k cards"` chooses some.
	$(BIN)/python -m tests.postgres $(BIN)/python -m pytest -n 2 -rfEs $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/basedpyright
	@# The examples import `sayso.*`, which a type checker cannot find through an editable install.
	mkdir -p .venv/names/sayso && ln -sf $(addprefix ../../../,adapters approvals bots graphs sandbox) .venv/names/sayso
	$(BIN)/basedpyright examples
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

catalog: $(INSTALLED)  ## Bring the Chinese catalog in line with the source. Translations are kept.
	$(BIN)/pybabel --quiet extract --no-location --output-file .venv/messages.pot approvals adapters bots graphs
	$(BIN)/pybabel --quiet update --no-wrap --no-fuzzy-matching --ignore-obsolete --ignore-pot-creation-date \
		--locale zh_Hans --input-file .venv/messages.pot --output-file approvals/locale/zh_Hans.po

constraints:  ## Pin new dependencies, with uv. `make constraints ARGS=--upgrade` moves every pin.
	uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.15 \
		--no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)

trial-replay: $(INSTALLED)  ## Replay conversations against the wheel. `make trial-replay RECORDINGS=FILE.jsonl`
	$(BIN)/python -m tests.trials.replay $(RECORDINGS)

benchmark: $(INSTALLED)  ## Time Sayso beside its baselines. `make benchmark ARGS=latency` chooses some.
	test -x .venv/agno/bin/uvicorn || { $(PYTHON) -m venv .venv/agno && \
		.venv/agno/bin/pip install --quiet --requirement benchmarks/baselines/agno-requirements.txt; }
	$(BIN)/python -m benchmarks $(ARGS)

trial-crash: $(INSTALLED)  ## Kill three replicas on Postgres 200 times, then one bot on SQLite 26 times.
	$(BIN)/python -m tests.trials.crash
	$(BIN)/python -m tests.trials.crash --replicas 1 --people 30 --turns 1000 --approvals 200 --kills 26

trial-small-model: $(INSTALLED)  ## Run the built-in graphs on a small local model. Downloads some GB.
	test -x .venv/small-model/bin/transformers || { $(PYTHON) -m venv .venv/small-model && \
		.venv/small-model/bin/pip install --quiet torch==2.13.0 'transformers[serving]==5.27.1' requests pillow; }
	$(BIN)/python -m tests.trials.small_model .venv/small-model/bin/transformers

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("Sayso needs Python 3.15 or later. Try: make PYTHON=python3.15")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
ifeq ($(shell command -v uv),)
	$(BIN)/python -m ensurepip > /dev/null
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable . --group dev
else
	uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable . --group dev
endif
	touch $@

$(EMULATORS): tests/emulators/package.json
	cd tests/emulators && npm install --engine-strict --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel=error
	touch $@
