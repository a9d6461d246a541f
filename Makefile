# `make help` lists the everyday commands.
.DEFAULT_GOAL := help

PYTHON ?= python3
BOARD ?= nucleo-f429zi
BIN := .venv/bin
INSTALLED := .venv/installed
# The tests start nnrig hundreds of times, and without cached bytecode each start compiles it again.
unexport PYTHONDONTWRITEBYTECODE
# The tests fill every core, and the idle threads of numpy would spin at each of those starts.
export OPENBLAS_NUM_THREADS = 1
C_FILES = $(shell find firmware boards sim tests examples -name '*.[ch]')

.PHONY: help setup test-tools demo test quick lint format pytest long-tests robot flash campaign clean

help: ## List these commands
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 20

# Debian and Ubuntu package the venv module apart from Python.
$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { sudo=$$([ $$(id -u) = 0 ] || echo sudo); \
	    $$sudo apt-get update -qq && $$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qqy python3-venv; }
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "nnrig needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@

setup: $(INSTALLED) ## Install all that is missing: Python packages, C compilers, Renode, OpenOCD
	@$(BIN)/nnrig setup --yes

test-tools: setup
	@$(BIN)/python tests/support/system_tools.py
	@$(BIN)/python tests/support/document_tools.py

demo: setup ## Verify a model on a simulated board, then test a product that hears "yes" (BOARD=...)
	@$(BIN)/python examples/demo.py renode:$(BOARD)
	@$(MAKE) --no-print-directory -f examples/keywords/Makefile BOARD=$(BOARD) NNRIG=$(BIN)/nnrig demo

test: setup lint docs robot pytest ## Run the linters, the Robot suites and pytest

quick: setup ## Run a sample of the tests, in about a minute
	$(BIN)/pytest -q -n auto --dist worksteal --quick

lint: $(INSTALLED) ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES)

format: $(INSTALLED) ## Format Python and C
	$(BIN)/ruff check --quiet --fix-only
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(C_FILES)

pytest: test-tools
	$(BIN)/pytest -q -n auto --dist worksteal --durations 10 -m 'not long'

long-tests: test-tools ## Run the tests that `make test` has no time for; do so before a release
	$(BIN)/pytest -q -n auto --dist worksteal -m long

robot: setup
	$(BIN)/pabot --processes 2 --no-pabotlib --command $(BIN)/robot --end-command \
	    --outputdir build/robot --console dotted robot_tests

flash: setup ## Program a board's firmware (BOARD=..., and SIM=1 for a simulated one)
	@$(BIN)/nnrig flash --board $(BOARD) $(if $(SIM),--sim) $(if $(UNLOCK),--unlock)

campaign: test-tools ## Run the property-based tests on thousands of fresh cases
	$(BIN)/pytest -q -n auto --timeout 0 --hypothesis-profile campaign -m 'hypothesis and not renode'

clean: ## Remove the virtual environment and the reports
	rm -rf .venv build

include $(wildcard make/*.mk)
