PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PEERS ?= $(abspath benches/.peers)

.PHONY: demo test lint bench build

# Only the extras that a target needs are installed; cargo decides what to rebuild.
demo: EXTRAS := plot
demo: build
	$(BIN)/python examples/smoking.py

test: EXTRAS := test
test: build
	cargo test --release -p riskset-core
	$(BIN)/pytest

lint: EXTRAS := test,lint
lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cargo fmt --check
	PYO3_PYTHON=$(BIN)/python cargo clippy --all-targets -- -D warnings

bench: EXTRAS := test
bench: build $(PEERS)/installed
	RISKSET_PEERS=$(PEERS) $(BIN)/python benches/run.py $(ARGS)

build: $(BIN)/maturin
	VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --release $(if $(EXTRAS),--extras $(EXTRAS))

$(BIN)/maturin:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --upgrade pip "maturin>=1.9,<2"

# glmnet 4 is much faster than 5 on wide data, adelie needs NumPy 1, and Numba pins skglm's.
$(PEERS)/installed:
	@command -v micromamba >/dev/null || { echo "make bench needs micromamba, to install R"; exit 1; }
	micromamba create -y -q -p $(PEERS)/r5 -c conda-forge r-base r-survival r-jsonlite 'r-glmnet>=5'
	micromamba create -y -q -p $(PEERS)/r4 -c conda-forge r-base r-survival r-jsonlite 'r-glmnet<5'
	$(PYTHON) -m venv $(PEERS)/py
	$(PEERS)/py/bin/pip install --quiet survival lifelines scikit-survival
	$(PYTHON) -m venv $(PEERS)/adelie
	$(PEERS)/adelie/bin/pip install --quiet adelie 'numpy<2'
	$(PYTHON) -m venv $(PEERS)/skglm
	$(PEERS)/skglm/bin/pip install --quiet skglm
	$(PYTHON) -m venv $(PEERS)/abess
	$(PEERS)/abess/bin/pip install --quiet abess
	touch $@
