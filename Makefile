PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TFDS_VENV := .venv-tfds
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check
# With UV=uv, environments are filled by uv, which is several times as fast as pip.
INSTALL = $(if $(UV),$(UV) pip install --quiet --python $(@D)/bin/python,$(@D)/bin/python $(PIP_INSTALL))
PYTEST := pytest -q --durations 15 --numprocesses 2
# uv installs no bytecode. Unless Python may cache it, each process that a test starts compiles JAX's source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo docs test test-slow test-parity test-tfds test-compilers test-gpu-compiler test-tpu-compiler test-install lint torch benchmark lock

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --constraint requirements.txt --editable '.[dev,docs]'
	touch $@

# TensorFlow and Beam hold some packages back, so they get an environment of their own.
$(TFDS_VENV)/.installed: pyproject.toml requirements-tfds.txt
	$(PYTHON) -m venv $(TFDS_VENV)
	$(INSTALL) --constraint requirements-tfds.txt --editable '.[dev,tfds]'
	touch $@

# Beside a compiler, JAX would look for its device in every command.
.venv-%-compiler/.installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv $(@D)
	$(INSTALL) --constraint requirements.txt --editable '.[estimate-$*]' pytest hypothesis
	touch $@

# Large, and only for PyTorch's encoders, trainers and comparisons with it. Tests that need it skip without it.
torch: install
	$(BIN)/python $(PIP_INSTALL) --constraint requirements.txt torch==2.13.0 'sentence-transformers>=6' \
		'stable-baselines3>=2.9' 'supersuit>=3.11'

demo: install
	$(BIN)/mindcraft demo

# Open build/docs/index.html. A warning, such as a dead link, fails the build.
docs: install
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --doctree-dir build/doctrees docs build/docs

test: install
	$(BIN)/$(PYTEST) --dist loadfile

# By default, files with few tests go last. Here those are the longest, and would leave one worker idle.
test-slow: install
	$(BIN)/$(PYTEST) --dist loadfile --no-loadscope-reorder -m slow

# Every file of tests that needs PyTorch. Keep such tests in files of their own, or their neighbours run twice.
# Of the checks against the authors' numbers only training is repeated, since CI runs this on an older JAX.
test-parity: torch
	$(BIN)/$(PYTEST) --dist loadfile -m 'slow or not slow' \
		tests/models/test_parity.py --deselect tests/models/test_parity.py::test_all_nine_heads \
		$(shell grep -rl --include='*.py' 'importorskip("torch")' tests)

test-tfds: $(TFDS_VENV)/.installed
	$(TFDS_VENV)/bin/$(PYTEST) -m slow tests/dataset/test_stock_command.py

test-compilers: test-gpu-compiler test-tpu-compiler

test-gpu-compiler test-tpu-compiler: test-%-compiler: .venv-%-compiler/.installed
	MINDCRAFT_TEST_COMPILER=$* $(<D)/bin/pytest -q --durations 15 -m slow tests/experiments/estimation

# With KEEP_VENV=FOLDER, the new environment is made there and kept.
test-install:
	PYTHON=$(PYTHON) UV=$(UV) .ci/check-install wheel $(KEEP_VENV)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: torch
	$(BIN)/python benchmarks/throughput.py

# Needs uv. The files hold versions only, for every supported Python.
LOCK := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --extra dev
lock:
	$(LOCK) --extra docs --output-file requirements.txt
	$(LOCK) --extra tfds --output-file requirements-tfds.txt
