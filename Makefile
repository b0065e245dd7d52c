PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench gpu

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: .venv/.installed
	$(BIN)/python examples/demo.py

test: .venv/.installed
	$(BIN)/python -m pytest -q -m 'not device'

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed
	$(BIN)/mkdocs build --quiet

# DATA may name a folder of .npz files to time too.
bench: .venv/.installed
	$(BIN)/python benchmarks/against_scikit_learn.py $(DATA)

# On a machine with an NVIDIA GPU: test the back end there, then time and profile it.
gpu: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[gpu]'
	$(BIN)/python -m pytest -q -m device
	$(BIN)/python benchmarks/gpu.py --profile
