# Every target does its own set-up, in a virtual environment inside the checkout.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
KERNELS := $(wildcard textembed/kernels/*.py textembed/kernels/*.pxd)

.PHONY: build test lint

build: $(VENV)/kernels.stamp

$(VENV)/install.stamp: pyproject.toml
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q 'pip>=25.1'
	$(BIN)/python -m pip install -q --group build
	$(BIN)/python -m pip install -q --no-build-isolation -e .
	touch $@

# An editable install would keep running a stale kernel.
$(VENV)/kernels.stamp: $(VENV)/install.stamp $(KERNELS) setup.py
	$(BIN)/python setup.py -q build_ext --inplace
	touch $@

# Outside data and the peers' environment. Set either variable to use what you already have.
export TEXTEMBED_DATA ?= $(CURDIR)/.data
export TEXTEMBED_PEERS ?= $(CURDIR)/.venv-peers/bin/python

.PHONY: bench

$(CURDIR)/.venv-peers/bin/python:
	$(PYTHON) -m venv .venv-peers
	$@ -m pip install -q 'pip>=25.1' && $@ -m pip install -q --group peers || { rm -r .venv-peers; false; }

# For one suite, or to leave docs/ as it is: make bench BENCH="encode -k prose"
BENCH ?= --write
bench: build $(TEXTEMBED_PEERS)
	$(BIN)/python -m pip install -q --group bench
	$(BIN)/python -m benchmarks.data
	$(BIN)/python -m benchmarks $(BENCH)

.PHONY: builtin

# Train the built-in vocabulary again, after a change to the sample corpora.
builtin: build
	$(BIN)/textembed train-bpe $(filter-out %/README.md,$(wildcard sample_corpora/*)) \
		--vocab-size 2048 --special '<|endoftext|>' -o textembed/data/builtin.json --force

.PHONY: parity

# For one file or one vocabulary: make parity PARITY="tests/parity/test_vocabularies.py -k gpt2"
PARITY ?= tests/parity
parity: build $(TEXTEMBED_PEERS)
	$(BIN)/python -m pip install -q --group test --group parity
	$(BIN)/python -m benchmarks.data prose multi code $$($(BIN)/python -c 'from benchmarks.data.vocabularies import NAMES; print(*NAMES)')
	$(BIN)/python -m pytest $(PARITY)

.PHONY: asan fuzz

# The tests, on kernels built with AddressSanitizer and UBSan. Capturing a process's output would lose their reports.
asan: $(VENV)/install.stamp
	$(BIN)/python -m pip install -q --group test
	tools/sanitized.sh asan $(BIN)/python -m pytest --capture=sys --ignore=tests/parity

# Seconds for each target, then which: make fuzz FUZZ="600 records texts"
FUZZ ?= 60
fuzz: $(VENV)/install.stamp $(TEXTEMBED_PEERS)
	$(BIN)/python -m pip install -q --group fuzz
	tools/sanitized.sh fuzz $(BIN)/python -m fuzz $(FUZZ)
