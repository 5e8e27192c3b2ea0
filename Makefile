PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo demo-deployed test lint

# Without data, simulate generates four banks that differ, and its report says so.
demo: .venv/installed
	$(BIN)/fedfair simulate --out out/demo --overwrite

# The same banks as processes on loopback, with TLS, masks and noise.
demo-deployed: .venv/installed
	$(BIN)/python -m simulations.demo_deployed --out out/demo-deployed --overwrite

# The tests on real data skip where this is empty.
test: export FEDFAIR_DATA ?= $(realpath ../shared/data)
# Two workers fill two cores, so OpenMP's and BLAS's own threads would only spin.
test: export OMP_NUM_THREADS ?= 1
test: lint
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,onnx]'
	touch $@
