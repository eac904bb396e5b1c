PYTHON ?= python3
BIN := .venv/bin
# A Jetson's OpenCV and TensorRT come from the system.
VENV_FLAGS := $(if $(findstring tegra,$(shell uname -r)),--system-site-packages)

BENCHMARKS := speed bands colour from_boxes commands daemon wide_boom accuracy live main_job field calibration faults link \
	kills visual_odometry picture_checks

.PHONY: install demo test bench soak firmware

install: .venv/.installed

demo: .venv/.installed
	$(BIN)/edgeweed demo

test: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# Each runs, even after one has missed its target.
bench: .venv/.installed-dev .venv-peer/.installed
	missed=; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || missed="$$missed $$name"; done; \
	test -z "$$missed" || { echo "Missed a target:$$missed"; exit 1; }

soak: .venv/.installed-dev
	$(BIN)/python -m benchmarks.soak live
	$(BIN)/python -m benchmarks.soak virtual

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
