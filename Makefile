PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
CORE_SOURCES := $(shell find planner/core -name '*.cpp' -o -name '*.h')

.PHONY: demo test core-test lint lowest wheel-check conformance rehearse bench clean

demo: $(READY)
	$(BIN)/fleetplan plan scenarios/shop.toml

test: $(READY)
	$(BIN)/pytest -q -n auto

# The core's own tests, under the address and undefined-behaviour sanitizers.
core-test: $(READY)
	$(BIN)/cmake -S planner/core -B build/sanitized -DCMAKE_BUILD_TYPE=Debug \
		-DFLEETPLAN_TESTS=ON -DFLEETPLAN_SANITIZE=ON -DFLEETPLAN_WARNINGS_AS_ERRORS=ON
	$(BIN)/cmake --build build/sanitized --parallel 2
	$(BIN)/ctest --test-dir build/sanitized --output-on-failure --no-tests=error

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CORE_SOURCES)
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests, with the oldest versions that pyproject.toml allows, those of the build included. The Kubernetes client
# needs a newer pydantic than we do, so it joins last.
LOWEST := build/lowest
OLDEST := $(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct
BUILD_TOOLS := import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")
NEED_CLIENT := tests/importers/kubernetes tests/operations/execute
lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(PYTHON) -c '$(BUILD_TOOLS)' | $(OLDEST) -r - -r pyproject.toml --extra notebook --extra dask
	$(LOWEST)/bin/pip install --quiet --constraint requirements-dev.txt cmake ipykernel jsonschema nbclient pytest-xdist
	$(LOWEST)/bin/pip install --quiet --no-deps --no-build-isolation --editable .
	$(LOWEST)/bin/pytest -q -n auto $(addprefix --ignore=,$(NEED_CLIENT))
	$(OLDEST) -r pyproject.toml --extra kubernetes
	$(LOWEST)/bin/pytest -q -n auto $(NEED_CLIENT)

wheel-check: $(READY)
	$(BIN)/python tests/install/check_install.py

conformance: $(READY)
	$(BIN)/python -m conformance

rehearse: $(READY)
	$(BIN)/pytest -q conformance/rehearsal $(ARGS)

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv build dist

# Installing compiles the core, so a change to its sources installs again.
$(READY): pyproject.toml requirements-dev.txt planner/core/CMakeLists.txt $(CORE_SOURCES)
	@command -v $(firstword $(CXX)) >/dev/null || \
		{ echo "fleetplan needs a C++17 compiler: install g++ or clang, or name one in CXX." >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements-dev.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q planner models
	touch $@
