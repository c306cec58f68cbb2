SHELL := bash
.SHELLFLAGS := -eo pipefail -c
PYTHON ?= python3
NEWEST_PYTHON ?= $(PYTHON)
ANSIBLE_CORE ?= 2.19.15
VENV ?= .venv
# Tests mostly wait for the servers, so more workers than cores pay.
WORKERS ?= 6

export PATH := $(abspath $(VENV))/bin:$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(abspath playbooks/collections)
# ansible-core 2.19 imports a cipher that cryptography has deprecated, and each command would say so.
export PYTHONWARNINGS := ignore:DSA is deprecated
# Ansible refuses to run on the non-blocking streams that some CI runners give it.
BLOCKING := </dev/null 2>&1 | cat
# The benchmarks, the demo and the long soak keep all of Gitea's git hooks.
IN_LAB := LAB_QUICK_COMMITS=1 $(VENV)/bin/python -m lab run
SIDE_BY_SIDE := pytest -q -n $(WORKERS) --dist worksteal -m "not disruptive" tests/integration

.PHONY: test check lint unit lab-tests whole-jobs disruptive integration molecule test-matrix demo soak bench bench-1000
.PHONY: lab lab-stop build release-check

test: check
	$(IN_LAB) $(MAKE) lab-tests

# All that needs no lab.
check:
	$(MAKE) --jobs 2 --output-sync lint unit

lint: $(VENV)/.lint
	ruff check .
	ruff format --check .
	mypy
	ansible-lint $(BLOCKING)

unit: $(VENV)/.ready
	pytest -q tests/unit

# The disruptive tests run one at a time and leave a core idle, so the rest runs beside them, on labs of its own.
lab-tests: $(VENV)/.lint
	$(SIDE_BY_SIDE)
	$(MAKE) --jobs 2 --output-sync=recurse disruptive whole-jobs

whole-jobs:
	LAB_FOLDER= $(IN_LAB) $(MAKE) --jobs 1 molecule soak SOAK="--operations 40 --seconds 90 --settings 2"
	LAB_QUICK_COMMITS= $(MAKE) demo

disruptive: $(VENV)/.ready
	$(IN_LAB) pytest -q -m disruptive tests/integration

integration: $(VENV)/.ready
	$(IN_LAB) sh -ec '$(SIDE_BY_SIDE); $(MAKE) disruptive'

molecule: $(VENV)/.lint
	$(IN_LAB) python -m tests.scenarios

# The oldest ansible-core with the oldest Argo CD, then the newest that NEWEST_PYTHON installs with Argo CD 3.1.
test-matrix:
	LAB_FOLDER= LAB_CRDS=$(OLD_CRDS) LAB_ARGOCD_VERSION=2.12.3 $(MAKE) unit integration VENV=.venv-oldest ANSIBLE_CORE='2.16.*'
	LAB_FOLDER= LAB_CRDS= LAB_ARGOCD_VERSION=3.1.9 $(MAKE) unit integration PYTHON=$(NEWEST_PYTHON) VENV=.venv-newest ANSIBLE_CORE='2.*'

demo: $(VENV)/.ready
	$(VENV)/bin/python -m tests.demo

soak: $(VENV)/.ready
	$(VENV)/bin/python -m tests.soak $(SOAK)

bench: $(VENV)/.ready
	$(VENV)/bin/python -m tests.benchmarks $(BENCH)

bench-1000: $(VENV)/.ready
	$(VENV)/bin/python -m tests.benchmarks scale

lab: $(VENV)/.ready
	@$(VENV)/bin/python -m lab start

lab-stop: $(VENV)/.ready
	@$(VENV)/bin/python -m lab stop

build: $(VENV)/.ready
	ansible-galaxy collection build --force --output-path dist $(BLOCKING)

release-check: build
	tests/release_check.sh

$(VENV)/.ready: tests/requirements.txt
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install -q 'ansible-core==$(ANSIBLE_CORE)' -r tests/requirements.txt
	touch $@

$(VENV)/.lint: $(VENV)/.ready tests/requirements-lint.txt
	$(VENV)/bin/pip install -q 'ansible-core==$(ANSIBLE_CORE)' -r tests/requirements-lint.txt
	touch $@
