PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint screenshot

demo: .venv/installed
	$(BIN)/pave demo demo-study

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -m "not slow" -n 2 --dist loadfile

test-slow: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -m slow -n 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

screenshot: .venv/installed
	$(BIN)/python -m tests.operations.browser docs/images/lineage.png

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("Python 3.11 to 3.14 is needed: set PYTHON")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(if $(TORCH_INDEX),$(BIN)/pip install -c constraints.txt --no-deps --index-url '$(TORCH_INDEX)' torch)
	$(BIN)/pip install -c constraints.txt -e '.[dev,workers]'
	touch $@
