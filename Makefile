PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := components pipelines src
FILES := $(shell find $(SOURCES) -type f -not -name '*.pyc' -not -path '*.egg-info/*' | sort)
# mypy and import-linter see the package's folders only through a strict editable install. Its tree of links is
# remade whenever the list of files changes.
LINKED := $(VENV)/.linked-$(firstword $(shell echo $(FILES) | cksum))

PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile
IMAGE ?= pacflow:0.1.0
VARIANT ?= cuda

.PHONY: install demo docs test test-services test-lowest lint format image

install: $(LINKED)

$(VENV)/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear $(VENV)

$(VENV)/.installed: $(VENV)/pyvenv.cfg setup.cfg pyproject.toml
	$(BIN)/pip install --quiet -e '.[dev]' --config-settings editable_mode=strict
	touch $@

$(LINKED): $(VENV)/.installed
	rm -f $(VENV)/.linked-*
	$(BIN)/pip install --quiet --no-deps -e . --config-settings editable_mode=strict
	touch $@

demo: install
	$(BIN)/pacflow demo

docs: install
	$(BIN)/mkdocs build --strict

test: install
	$(PYTEST) -m 'not services'

test-services: install
	$(PYTEST) -m services

# In an environment of its own, with the oldest release of each library that setup.cfg allows. Needs uv.
test-lowest:
	uv venv --quiet --allow-existing --python $(PYTHON) $(VENV)-lowest
	uv pip install --quiet --python $(VENV)-lowest --resolution lowest-direct --reinstall-package pacflow \
	  --requirements setup.cfg .
	uv pip install --quiet --python $(VENV)-lowest httpx hypothesis jsonschema pytest pytest-xdist
	$(VENV)-lowest/bin/pytest --numprocesses 2 --dist loadfile -m 'not services' --ignore tests/services

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p pacflow
	$(BIN)/lint-imports
	$(BIN)/hadolint docker/Dockerfile

image:
	docker build --file docker/Dockerfile --build-arg VARIANT=$(VARIANT) --tag $(IMAGE) .

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
