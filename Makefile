# Every target does its own set-up, in a virtual environment inside the checkout.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
KERNELS := $(shell find textembed -name '_[a-z]*.py' -o -name '*.pxd')
# Outside data and the peers' environment. Set either variable to use what you already have.
export TEXTEMBED_DATA ?= $(CURDIR)/.data
export TEXTEMBED_PEERS ?= $(CURDIR)/.venv-peers/bin/python
# Tests need only tokenizers 1.0 there, and benchmarks all the peers. An environment of your own is left as it is.
ifeq ($(TEXTEMBED_PEERS),$(CURDIR)/.venv-peers/bin/python)
REFEREE := .venv-peers/referee.group
PEERS := .venv-peers/peers.group
endif

.PHONY: demo build wheel test lint parity bench asan fuzz builtin pictures
.PRECIOUS: $(VENV)/%.group

demo: build
	@PATH="$(abspath $(BIN)):$$PATH" sh tools/demo.sh

# Python writes no bytecode where PYTHONDONTWRITEBYTECODE is set, and would compile the source at every start.
build: $(VENV)/kernels.stamp
	@$(BIN)/python -m compileall -q textembed cli

# Built from the sdist, so that no earlier build gets in. Python's own link flags may name folders of this machine.
# The kernels need only the C library, so auditwheel has nothing to patch: it checks them, and tags the wheel.
wheel: $(VENV)/wheel.group
	@rm -rf build/wheel
	@echo "Compiling the kernels, which takes a minute or two."
	@LDSHARED="$(CC) -shared" $(BIN)/pyproject-build --quiet --outdir build/wheel
	@$(BIN)/auditwheel repair --patcher none --wheel-dir dist build/wheel/*.whl

PYTEST := $(BIN)/python -m pytest --numprocesses auto --dist worksteal
test: build $(VENV)/test.group $(REFEREE)
	$(PYTEST) --maxprocesses 8 --ignore=tests/parity

# Cython has no stubs for C types, and a kernel's fields are declared in its .pxd.
NOT_FOR_KERNELS := attr-defined has-type misc name-defined no-any-return union-attr untyped-decorator valid-type
lint: build $(VENV)/lint.group
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@$(BIN)/mypy --cache-dir .mypy_cache/kernels $(NOT_FOR_KERNELS:%=--disable-error-code %) $(filter %.py,$(KERNELS))

# For one file or one vocabulary: make parity PARITY="tests/parity/test_vocabularies.py -k gpt2"
PARITY ?= tests/parity
parity: build $(VENV)/parity.group $(VENV)/gensim.stamp $(PEERS)
	$(BIN)/python -m benchmarks.data prose multi chinese code markdown vocabularies chat_templates
	$(PYTEST) --maxprocesses 2 $(PARITY)

# For one suite, or to leave docs/ as it is: make bench BENCH="encoding -k prose"
BENCH ?= --write
bench: build $(VENV)/bench.group $(VENV)/gensim.stamp $(PEERS)
	$(BIN)/python -m benchmarks.data
	$(BIN)/python -m benchmarks $(BENCH)

# The tests, on kernels built with AddressSanitizer and UBSan. Capturing a process's output would lose their reports.
asan: $(VENV)/install.stamp $(VENV)/test.group $(REFEREE)
	tools/sanitized.sh asan $(PYTEST) --maxprocesses 8 --capture=sys --ignore=tests/parity

# Seconds for each target, then which: make fuzz FUZZ="600 records texts"
FUZZ ?= 60
fuzz: $(VENV)/install.stamp $(VENV)/fuzz.group $(REFEREE)
	tools/sanitized.sh fuzz $(BIN)/python -m fuzz $(FUZZ)

# Train the built-in vocabulary again. Its IDs never change, so neither may these texts.
builtin: build
	$(BIN)/textembed train-bpe $(addprefix sample_corpora/,calculator.txt code glossary.jsonl scripts stories) \
		--vocab-size 2048 --special '<|endoftext|>' -o textembed/data/builtin.json --force

# The README's picture, from real output.
pictures: build
	$(BIN)/python tools/picture.py

$(VENV)/pyvenv.cfg .venv-peers/pyvenv.cfg:
	@echo "Making a virtual environment in $(@D)."
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/python -m pip install -q 'pip>=25.1' || { rm -r $(@D); false; }

$(VENV)/%.group: pyproject.toml | $(VENV)/pyvenv.cfg
	@echo "Installing the $* dependencies."
	@$(BIN)/python -m pip install -q --group $*
	@touch $@

$(VENV)/install.stamp: $(VENV)/build.group
	@echo "Compiling the kernels, which takes a minute or two."
	@PYTHONWARNINGS="ignore:Editable installation" $(BIN)/python -m pip install -q --no-build-isolation -e .
	@touch $@ $(VENV)/kernels.stamp

# An editable install would keep running a stale kernel.
$(VENV)/kernels.stamp: $(KERNELS) setup.py | $(VENV)/install.stamp
	@$(BIN)/python setup.py -q build_ext --inplace
	@touch $@

$(VENV)/gensim.stamp: | $(VENV)/pyvenv.cfg
	@echo "Compiling gensim."
	@tools/install_gensim.sh $(BIN)/python
	@touch $@

.venv-peers/%.group: pyproject.toml | .venv-peers/pyvenv.cfg
	@echo "Installing the $* dependencies."
	@.venv-peers/bin/python -m pip install -q --group $*
	@touch $@
