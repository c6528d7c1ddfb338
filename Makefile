# `make demo` and `make test` need only Python. Each other test target says what more it needs.
PYTHON ?= python3
VENV   := .venv
# The tests start vidcheck a thousand times, and each start would compile it anew.
unexport PYTHONDONTWRITEBYTECODE
BIN    := $(VENV)/bin
IN_PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadgroup --quiet
PYTEST := $(BIN)/pytest $(IN_PARALLEL)
NEEDS_MORE := ffmpeg or torch or shared or packaging or versions or browser or nvcc or cc or ray or gpu or simulated or s3 or lerobot or video_language
EXTRA_MARKS := slow or $(NEEDS_MORE)

.PHONY: install tools demo lint test test-slow test-ffmpeg test-ffmpeg-versions test-torch test-shared test-packaging \
	test-versions test-browser test-nvcc test-c test-ray test-lerobot test-video-language test-s3 test-gpu test-simulated-gpu test-pythons lint-workflows baselines simulated-baseline docs bench

# A PYTHON that is given, and is not the one that .venv was made from, makes .venv anew.
build_of = $(shell $(1) -c 'import sys; print(sys.base_prefix, sys.version)' 2>/dev/null)
ifneq ($(origin PYTHON),file)
ifneq ($(call build_of,$(PYTHON)),$(call build_of,$(BIN)/python))
.PHONY: $(VENV)/pyvenv.cfg
endif
endif

install: $(VENV)/.installed

demo: install  # the samples have faults, so 1 is the exit code that it should give
	$(BIN)/vidcheck check sample_videos $$($(BIN)/python tests/left_out.py) --timeout 3; test $$? = 1

tools: .tools/lerobot/.installed .tools/torchcodec-1/.installed .tools/python-3.8/bin/python .tools/actionlint/bin/actionlint \
	.tools/ffmpeg-4.4/bin/ffmpeg .tools/ffmpeg-9/bin/ffmpeg .tools/conda-3.11/bin/python .tools/conda-3.14/bin/python

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lint-workflows: .tools/actionlint/bin/actionlint  # micromamba
	$< .github/workflows/*.yml
	sed -n '/^```yaml/,/^```$$/{/```/!p}' docs/ci.md | $< -

test: install
	$(PYTEST) -m 'not ($(EXTRA_MARKS))'

test-slow: install  # only Python, and some minutes
	$(PYTEST) -m 'slow and not ($(NEEDS_MORE))'

test-ffmpeg: install  # ffmpeg on PATH
	$(PYTEST) -m 'ffmpeg and not (shared or packaging or gpu)'

# The tests of what the commands write. The rest do not depend on ffmpeg's release.
OF_EACH_FFMPEG := tests/commands/fix/test_fix.py tests/commands/fix/test_keep.py tests/commands/fix/test_fidelity.py \
	-k 'each_index or a_remux or variable_rate or salvage or colours or uneven or depth or each_time or ffprobe or every_value or in_step'

test-ffmpeg-versions: install .tools/ffmpeg-4.4/bin/ffmpeg .tools/ffmpeg-9/bin/ffmpeg  # micromamba
	PATH="$(CURDIR)/.tools/ffmpeg-4.4/bin:$$PATH" $(PYTEST) $(OF_EACH_FFMPEG)
	PATH="$(CURDIR)/.tools/ffmpeg-9/bin:$$PATH" $(PYTEST) $(OF_EACH_FFMPEG)

test-torch: $(VENV)/.torch  # FFmpeg's shared libraries
	$(PYTEST) -m torch

test-shared: $(VENV)/.torch  # ../shared and ffmpeg
	$(PYTEST) -m 'shared and not (gpu or s3)'

test-packaging: install  # git and ffmpeg
	$(PYTEST) -m packaging

VERSIONS := --vidcheck sample_videos --vidcheck-device cpu --vidcheck-baseline tests/baselines/dali.json \
	$(foreach version,1.35.0 2.0.0 2.4.0,--vidcheck-loader dali@$(version))

test-versions: install .tools/python-3.8/bin/python .tools/torchcodec-1/.installed  # micromamba, and 9 GB
	$(PYTEST) -m versions
	$(PYTEST) sample_videos $(VERSIONS)

# The wheel, away from the checkout, at both ends of what pyproject.toml admits. It has no pyarrow there,
# which the stored runs of 0.3 need.
SHORT_SUITE := $(abspath $(wildcard $(addprefix tests/,test_builds.py test_entry_point.py cli/test_check.py media/test_*.py results pytest_plugin)))
OLDEST := .tools/conda-3.11
NEWEST := .tools/conda-3.14

test-pythons: install $(OLDEST)/bin/python $(NEWEST)/bin/python  # micromamba
	$(BIN)/uv build --quiet --wheel --clear --out-dir .tools/dist
	$(BIN)/uv pip compile --quiet --python $(OLDEST) --resolution lowest-direct --no-deps pyproject.toml >.tools/lowest.txt
	$(BIN)/uv pip install --quiet --python $(OLDEST) --reinstall-package vidcheck --constraints .tools/lowest.txt \
		"$$(echo .tools/dist/*.whl)[dali-cpu,decord,opencv]" pytest pytest-xdist hypothesis
	$(BIN)/uv pip install --quiet --python $(NEWEST) --reinstall-package vidcheck --upgrade \
		.tools/dist/*.whl pytest pytest-xdist hypothesis
	$(NEWEST)/bin/python tests/install_loaders.py
	for home in $(OLDEST) $(NEWEST); do \
		(cd $$home && bin/pytest $(IN_PARALLEL) -m 'not ($(EXTRA_MARKS))' -k 'not (baseline or release_0_3)' $(SHORT_SUITE)) || exit; \
	done

test-browser: $(VENV)/.playwright  # chromium on PATH
	$(PYTEST) -m browser

test-nvcc: install  # nvcc on PATH
	$(PYTEST) -m nvcc

test-c: install  # gcc, with AddressSanitizer
	$(BIN)/pytest --quiet -m cc

# Ray asks cloud metadata addresses unless it is stopped, so its tests get a network with only loopback.
# Any user but root needs a user namespace to make one.
LOOPBACK_ONLY = unshare --net $(if $(filter 0,$(shell id -u)),,--map-root-user) sh -c 'ip link set lo up && exec "$$@"' sh

test-ray: $(VENV)/.ray  # unshare and ip on PATH, and root or user namespaces
	$(LOOPBACK_ONLY) $(BIN)/pytest --quiet -m ray

test-s3: $(VENV)/.moto  # ../shared
	$(PYTEST) -m s3

test-lerobot: $(VENV)/.torch .tools/lerobot/.installed  # FFmpeg's shared libraries
	$(PYTEST) -m lerobot

test-video-language: .tools/video-language/.installed  # ../shared, ffmpeg and FFmpeg's shared libraries
	$(PYTEST) -m video_language

# Anyone with a GPU can run this, so it leaves out the tests that need what the machine lacks.
LACKING = $(if $(wildcard ../shared/fault-videos),,and not shared) $(if $(shell command -v ffmpeg),,and not ffmpeg)

test-gpu: install  # skips without a GPU, unless VIDCHECK_REQUIRE_GPU=1
	$(BIN)/pytest --quiet -m 'gpu $(LACKING)'

SIMULATED := VIDCHECK_REQUIRE_GPU=1 tests/simulated_gpu/run $(PYTEST)
# Those whose stored results are checked, since all would take minutes. An empty HELD_SAMPLES= means all.
HELD_SAMPLES := h264_clean.mp4 h264_open_gop.mp4 h264_transport_stream.ts vp9_edit_list.mp4
OF_EACH_RELEASE := -m 'gpu and not shared' --ignore tests/gpu/test_against_the_model.py -k 'not (fix_proves or coded_size)'

test-simulated-gpu: $(VENV)/.torch  # see tests/simulated_gpu/README.md; also ffmpeg and ../shared
	VIDCHECK_TEST_SAMPLES='$(HELD_SAMPLES)' $(SIMULATED) -m 'gpu or simulated'
	VIDCHECK_TEST_DALI=@1.35.0 $(SIMULATED) $(OF_EACH_RELEASE)
	VIDCHECK_TEST_DALI=@2.4.0 $(SIMULATED) $(OF_EACH_RELEASE)

baselines: install simulated-baseline
	$(PYTEST) sample_videos $(VERSIONS) --vidcheck-update

simulated-baseline: install  # what test-gpu compares a card with; see tests/simulated_gpu/README.md
	VIDCHECK_REWRITE_MODEL=1 $(SIMULATED) -m gpu tests/gpu/test_against_the_model.py

docs: $(VENV)/.torch
	$(BIN)/python docs/write_tables.py cpu
	tests/simulated_gpu/run $(BIN)/python docs/write_tables.py gpu

bench: $(VENV)/.torch  # ffprobe on PATH, and ../shared
	$(BIN)/python -m benchmarks

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv --clear $(VENV)

$(VENV)/.installed: pyproject.toml vidcheck/media/native/pictures.c $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	$(BIN)/python tests/install_loaders.py
	touch $@

$(VENV)/.torch: $(VENV)/pyvenv.cfg | $(VENV)/.installed
	$(BIN)/pip install --quiet --no-compile torch==2.13.0 torchcodec==0.13.0
	$(BIN)/python -c 'import torch'  # which compiles it, as no process that runs a user's code may
	touch $@

$(VENV)/.ray: $(VENV)/pyvenv.cfg | $(VENV)/.installed
	$(BIN)/pip install --quiet --no-compile 'ray[data]'
	touch $@

$(VENV)/.playwright: $(VENV)/pyvenv.cfg | $(VENV)/.installed
	$(BIN)/pip install --quiet --no-compile playwright
	touch $@

$(VENV)/.moto: $(VENV)/pyvenv.cfg | $(VENV)/.installed
	$(BIN)/pip install --quiet --no-compile 'moto[s3]' flask flask-cors s3fs
	touch $@

.tools/lerobot/.installed: tests/lerobot/requirements.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --no-compile --requirement $<
	$(@D)/bin/pip install --quiet --no-compile --no-deps lerobot==0.4.4
	touch $@

# This release loads only beside a CUDA build of torch, though it needs no GPU.
.tools/torchcodec-1/.installed:
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --no-compile torch==2.14.1 torchcodec==1.0.0 numpy
	$(@D)/bin/python -c 'import torchcodec.decoders'  # which compiles it
	touch $@

# It sees .venv's packages, which saves installing torch once more. .venv does not see its own.
.tools/video-language/.installed: tests/video_language/requirements.txt $(VENV)/.torch
	$(PYTHON) -m venv --clear --without-pip $(@D)
	packages=$$(echo $(@D)/lib/*/site-packages); \
		echo $(CURDIR)/$(VENV)/lib/*/site-packages >$$packages/borrowed.pth; \
		cp tests/video_language/sitecustomize.py $$packages
	$(@D)/bin/python -m pip install --quiet --no-compile --requirement $<
	$(@D)/bin/python -c 'import qwen_vl_utils, transformers.video_utils'  # which compiles them
	touch $@

CONDA := micromamba create --yes --quiet --override-channels --channel conda-forge --prefix

.tools/ffmpeg-%/bin/ffmpeg:
	$(CONDA) $(CURDIR)/.tools/ffmpeg-$* 'ffmpeg=$*'

.tools/conda-%/bin/python:
	$(CONDA) $(CURDIR)/.tools/conda-$* 'python=$*' pip

.tools/actionlint/bin/actionlint:
	$(CONDA) $(CURDIR)/.tools/actionlint actionlint

.tools/python-3.8/bin/python:
	$(CONDA) $(CURDIR)/.tools/python-3.8 python=3.8 pip
	$@ -m pip install --quiet --no-compile nvidia-dali-cuda120==1.35.0 numpy
