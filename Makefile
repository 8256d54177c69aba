# Each target sets up what it needs in .venv. Only Python 3.11+ and make are required.
PYTHON ?= python3
CHROMIUM ?= chromium
BIN := .venv/bin

.PHONY: demo test lint bench picture clean

demo: .venv/.has-base
	$(BIN)/surefit demo

test: .venv/.has-test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile -m kernels

lint: .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# For example: make bench ARGS="boosting --quick"
bench: .venv/.has-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u PYTHONDONTWRITEBYTECODE $(BIN)/python -m benchmarks $(ARGS)

# The README's picture of the report.
picture: .venv/.has-base
	$(BIN)/surefit demo --out surefit-runs/picture
	$(CHROMIUM) --headless --hide-scrollbars --window-size=1020,1205 --force-device-scale-factor=0.75 \
		--virtual-time-budget=5000 --screenshot=docs/report.png surefit-runs/picture/report.html

clean:
	rm -rf .venv dist surefit-runs

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".$(if $(filter base,$*),,[$*])"
	touch $@
