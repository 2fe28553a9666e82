PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# pip compiles nothing here, so Python must keep what it compiles on first use.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint head

demo: .venv/installed
	$(BIN)/scdjax demo

# Trains the default detector's head again, on Debian, and puts it into the package. Each step resumes.
head: .venv/installed
	test -d runs/head/photos || $(BIN)/python -m scdjax.data_prep.source_photos runs/head/photos
	$(BIN)/python -m scdjax.data_prep.edited_pairs runs/head/photos runs/head/pairs
	$(BIN)/scdjax train --config=general --workdir=runs/head/run --config.data.path=runs/head/pairs
	$(BIN)/python -c "from scdjax.weights.shipped import ship; ship('runs/head/run')"

test: .venv/installed-test
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[$*]'
	touch $@
