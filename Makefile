PYTHON ?= python3
BIN := .venv/bin

is_current = $(shell $(1) -c 'import sys; print(sys.version_info >= (3, 15))' 2>/dev/null)
ifneq ($(wildcard $(BIN)/python),)
ifneq ($(call is_current,$(BIN)/python),True)
$(error heart_mm needs Python 3.15, and .venv holds an older one. Delete .venv and run make again)
endif
else ifneq ($(call is_current,$(PYTHON)),True)
$(error heart_mm needs Python 3.15, which $(PYTHON) is not. Name one: make PYTHON=python3.15)
endif

.PHONY: install demo test lint

install: .venv/installed

# MMEngine and MMAction2 bring two OpenCV builds that need display libraries. The headless
# build replaces them, so that a bare server works.
.venv/installed: requirements.txt pyproject.toml setup.py
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	$(BIN)/pip uninstall --yes opencv-python opencv-contrib-python opencv-python-headless
	$(BIN)/pip install --no-deps opencv-python-headless
	touch $@

demo: install
	$(BIN)/heart-mm demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
