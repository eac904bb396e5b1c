PYTHON ?= python3
BIN := .venv/bin
# A Jetson's OpenCV and TensorRT come from the system.
VENV_FLAGS := $(if $(findstring tegra,$(shell uname -r)),--system-site-packages)

.PHONY: install demo test bench firmware

install: .venv/.installed

demo: .venv/.installed
	$(BIN)/edgeweed demo

test: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

bench: .venv/.installed .venv-peer/.installed
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.accuracy
	$(BIN)/python -m benchmarks.live
	$(BIN)/python -m benchmarks.faults
	$(BIN)/python -m benchmarks.link
	$(BIN)/python -m benchmarks.visual_odometry

firmware:
	$(MAKE) -C deploy/firmware

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet -e ".[dev]"
	touch $@

.venv-peer/.installed: benchmarks/peer-requirements.txt
	$(PYTHON) -m venv .venv-peer
	.venv-peer/bin/pip install --quiet -r $<
	touch $@
