PYTHON ?= python3
BIN := .venv/bin
# The tests start hundreds of processes, and without stored bytecode each would compile every library again.
unexport PYTHONDONTWRITEBYTECODE
# A Jetson's OpenCV and TensorRT come from the system.
IS_JETSON := $(findstring tegra,$(shell uname -r))
VENV_FLAGS := $(if $(IS_JETSON),--system-site-packages)
PYTHON_3_10 ?= $(firstword $(wildcard $(HOME)/.pyenv/versions/3.10.*/bin/python) python3.10)
# What a robot runs, less the tests that take minutes or need PyTorch or OpenVINO.
JETPACK6_TESTS := tests/core tests/config tests/link tests/doctor tests/control/test_safety.py \
	tests/runtime/test_library.py tests/perception/test_gpu_path.py tests/perception/test_bands.py \
	tests/perception/test_layouts.py tests/perception/test_engine_check.py tests/gpu/test_long_builds.py \
	tests/gpu/test_tensorrt_names.py tests/gpu/test_runner.py

BENCHMARKS := speed jpeg bands colour from_boxes commands daemon wide_boom accuracy live main_job field calibration faults link \
	kills visual_odometry picture_checks int8 season stems big_field starter_forms agopengps \
	boom_live boom_bend boom_cost installs

.PHONY: install demo test lint test-quick test-slow test-jetpack6 bench soak firmware

install: .venv/.installed

demo: .venv/.installed
	$(BIN)/edgeweed demo

test: lint test-quick

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Many tests wait for real processes, so there are more workers than two cores would suggest.
test-quick: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 4 --dist loadfile -m "not slow"

test-slow: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 -m slow

test-jetpack6: .venv-jetpack6/.installed
	PYTHONPATH=$(CURDIR) OMP_NUM_THREADS=1 .venv-jetpack6/bin/python -m pytest --numprocesses 2 --dist loadfile $(JETPACK6_TESTS)

# Each runs, even after one has failed.
bench: .venv/.installed-dev .venv-peer/.installed
	missed=; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || missed="$$missed $$name"; done; \
	test -z "$$missed" || { echo "Worse than a floor or a target:$$missed"; exit 1; }

soak: .venv/.installed-dev
	$(BIN)/python -m benchmarks.soak live
	$(BIN)/python -m benchmarks.soak virtual

firmware:
	$(MAKE) -C deploy/firmware

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(if $(IS_JETSON),$(BIN)/pip install --quiet --upgrade pip)
	$(BIN)/pip install --quiet --no-compile -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --no-compile -e ".[dev]"
	touch $@

# JetPack 6's Python, OpenCV and requirements, for this machine's CPU.
.venv-jetpack6/.installed: .venv/.installed
	$(PYTHON_3_10) -m venv --clear --without-pip .venv-jetpack6
	$(BIN)/python -m benchmarks.jetson_wheels --list > .venv-jetpack6/requirements.txt
	$(BIN)/pip --python .venv-jetpack6/bin/python install --quiet --no-compile -r .venv-jetpack6/requirements.txt \
		opencv-python-headless==4.8.0.76 pip pytest pytest-timeout pytest-xdist hypothesis httpx
	touch $@

.venv-peer/.installed: benchmarks/peer-requirements.txt
	$(PYTHON) -m venv .venv-peer
	.venv-peer/bin/pip install --quiet -r $<
	touch $@
