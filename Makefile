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
# Likewise, on a lab that nothing else uses.
IN_OWN_LAB := LAB_FOLDER= $(IN_LAB)
# Which of the integration tests, by their markers.
CHOSEN ?= essential or not essential

.PHONY: test test-full check lint unit lab-tests side-by-side disruptive whole-jobs integration molecule test-matrix
.PHONY: demo soak habits bench bench-1000 snapshots lab lab-stop build release-check

test: check
	$(MAKE) --jobs 3 --output-sync=recurse side-by-side disruptive molecule CHOSEN=essential

test-full: check
	$(MAKE) lab-tests

# All that needs no lab.
check:
	$(MAKE) --jobs 2 --output-sync lint unit

lint: $(VENV)/.lint
	ruff check .
	ruff format --check .
	mypy
	ansible-lint $(BLOCKING)

unit: $(VENV)/.ready
	coverage run -m pytest -q tests/unit
	python -m tests.branches

# The disruptive tests and the whole jobs mostly wait, so they run beside the rest. On a busy machine, the soak would
# do little but time out.
lab-tests: $(VENV)/.lint
	$(MAKE) --jobs 3 --keep-going --output-sync=recurse side-by-side disruptive whole-jobs
	$(IN_OWN_LAB) python -m tests.soak --operations 40 --seconds 90 --settings 2
	$(MAKE) habits HABITS="--only 1 2 3 9 21 63 77 175 187 210 234 260"

side-by-side: $(VENV)/.ready
	$(IN_LAB) pytest -q -n $(WORKERS) --dist worksteal -m "($(CHOSEN)) and not disruptive" tests/integration

disruptive: $(VENV)/.ready
	$(IN_OWN_LAB) pytest -q -m "($(CHOSEN)) and disruptive" tests/integration

whole-jobs: molecule
	LAB_QUICK_COMMITS= $(MAKE) demo

integration: $(VENV)/.ready
	$(MAKE) --jobs 2 --output-sync=recurse side-by-side disruptive

molecule: $(VENV)/.lint
	$(IN_OWN_LAB) python -m tests.scenarios

# The oldest ansible-core with the oldest Argo CD, then the newest that NEWEST_PYTHON installs with Argo CD 3.1.
test-matrix:
	LAB_FOLDER= LAB_CRDS=$(OLD_CRDS) LAB_ARGOCD_VERSION=2.12.3 $(MAKE) unit integration VENV=.venv-oldest ANSIBLE_CORE='2.16.*'
	LAB_FOLDER= LAB_CRDS= LAB_ARGOCD_VERSION=3.1.9 $(MAKE) unit integration PYTHON=$(NEWEST_PYTHON) VENV=.venv-newest ANSIBLE_CORE='2.*'

demo: $(VENV)/.ready
	$(VENV)/bin/python -m tests.demo

soak: $(VENV)/.ready
	$(VENV)/bin/python -m tests.soak $(SOAK)

habits: $(VENV)/.ready
	$(IN_OWN_LAB) python -m tests.habits $(HABITS)

bench: $(VENV)/.ready
	$(VENV)/bin/python -m tests.benchmarks $(BENCH)

bench-1000: $(VENV)/.ready
	$(VENV)/bin/python -m tests.benchmarks scale

snapshots: $(VENV)/.ready
	PYTHONPATH=playbooks/collections $(IN_LAB) python -m tests.integration.scenes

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
