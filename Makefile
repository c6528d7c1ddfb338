# `make demo` and `make test` need only Python. Each other test target says what more it needs.
PYTHON ?= python3
VENV   := .venv
BIN    := $(VENV)/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup --quiet
EXTRA_MARKS := ffmpeg or torch or shared or packaging or versions or browser or nvcc or ray or gpu

.PHONY: install demo lint test test-ffmpeg test-ffmpeg-versions test-torch test-shared test-packaging \
	test-versions test-browser test-nvcc test-ray test-gpu baselines docs bench

install: $(VENV)/.installed

demo: install  # the samples have faults, so 1 is the exit code that it should give
	$(BIN)/vidcheck check sample_videos --loader dali --loader decord --timeout 3; test $$? = 1

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: install
	$(PYTEST) -m 'not ($(EXTRA_MARKS))'

test-ffmpeg: install  # ffmpeg on PATH
	$(PYTEST) -m 'ffmpeg and not shared'

test-ffmpeg-versions: install .tools/ffmpeg-4.4/bin/ffmpeg .tools/ffmpeg-9/bin/ffmpeg  # micromamba
	PATH="$(CURDIR)/.tools/ffmpeg-4.4/bin:$$PATH" $(PYTEST) -m 'ffmpeg and not shared'
	PATH="$(CURDIR)/.tools/ffmpeg-9/bin:$$PATH" $(PYTEST) -m 'ffmpeg and not shared'

test-torch: $(VENV)/.torch  # FFmpeg's shared libraries
	$(PYTEST) -m torch

test-shared: $(VENV)/.torch  # ../shared and ffmpeg
	$(PYTEST) -m shared

test-packaging: install  # git
	$(PYTEST) -m packaging

VERSIONS := --vidcheck sample_videos --vidcheck-device cpu --vidcheck-baseline tests/baselines/dali.json \
	$(foreach version,1.35.0 2.0.0 2.4.0,--vidcheck-loader dali@$(version))

test-versions: install .tools/python-3.8/bin/python  # micromamba, and 3 GB for three releases of DALI
	$(PYTEST) -m versions
	$(PYTEST) sample_videos $(VERSIONS)

test-browser: $(VENV)/.playwright  # chromium on PATH
	$(PYTEST) -m browser

test-nvcc: install  # nvcc on PATH
	$(PYTEST) -m nvcc

test-ray: $(VENV)/.ray
	$(BIN)/pytest --quiet -m ray

test-gpu: install  # skips without a GPU, unless VIDCHECK_REQUIRE_GPU=1
	$(BIN)/pytest --quiet -m gpu

baselines: install
	$(PYTEST) sample_videos $(VERSIONS) --vidcheck-update

docs: $(VENV)/.torch
	$(BIN)/python docs/write_tables.py

bench: $(VENV)/.torch $(VENV)/.playwright  # ffprobe and chromium on PATH
	$(BIN)/python -m benchmarks

$(VENV)/.installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev,dali-cpu,decord,opencv]'
	touch $@

$(VENV)/.torch: | $(VENV)/.installed
	$(BIN)/pip install --quiet torch==2.13.0 torchcodec==0.13.0
	touch $@

$(VENV)/.ray $(VENV)/.playwright: $(VENV)/.%: | $(VENV)/.installed
	$(BIN)/pip install --quiet $*
	touch $@

CONDA := micromamba create --yes --quiet --override-channels --channel conda-forge --prefix

.tools/ffmpeg-%/bin/ffmpeg:
	$(CONDA) $(CURDIR)/.tools/ffmpeg-$* 'ffmpeg=$*'

.tools/python-3.8/bin/python:
	$(CONDA) $(CURDIR)/.tools/python-3.8 python=3.8 pip
	$@ -m pip install --quiet nvidia-dali-cuda120==1.35.0 numpy
