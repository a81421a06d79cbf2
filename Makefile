PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: run test lab lint bench refresh gpu-check

run: $(READY)
	$(BIN)/datainit reproduce

test: $(READY)
	$(BIN)/python -m pytest -q

lab: $(READY)
	$(BIN)/jupyter lab notebooks/00_start_here.ipynb

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	$(BIN)/python -m benchmarks.throughput
	$(BIN)/python -m benchmarks.init_cost
	$(BIN)/python -m benchmarks.loading
	$(BIN)/python -m benchmarks.heatmaps
	$(BIN)/python -m benchmarks.time_to_accuracy
	$(BIN)/python -m benchmarks.interfaces

refresh: $(READY)
	$(BIN)/python -m tools.refresh

# Uses the Python at hand and installs nothing; docs/training.md lists what it imports.
gpu-check:
	$(PYTHON) -c "import torch, sys; sys.exit(None if torch.cuda.is_available() else 'No CUDA device.')"
	$(PYTHON) -m pytest -q tests/test_cuda.py
	$(PYTHON) -m benchmarks.throughput --device cuda

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
