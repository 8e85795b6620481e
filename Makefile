PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet

.PHONY: demo test lint

demo: .venv/product
	$(BIN)/sdn-exact demo --plot demo.png
	@echo "The map is in demo.png. Next: $(BIN)/sdn-exact --help"

test: .venv/tests
	$(BIN)/python -m sdn_exact warm
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest --quiet --numprocesses auto --maxprocesses 4

lint: .venv/tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/tests: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) --no-compile --editable ".[test]"
	touch $@ .venv/product
