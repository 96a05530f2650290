PYTHON ?= python3
BIN := .venv/bin
SERVING := .venv/.serving
INSTALLED := .venv/.installed
DATA ?= data
RUNS ?= runs
MODELS_MADE := en en-large en-fast de es vi
KINDS := $(DATA)/kinds/.made

.PHONY: help install trainer run test lint format bench overload quality gpu-check compare techniques \
	bench-text image-check kinds labels models $(addprefix model-,$(MODELS_MADE))
.DEFAULT_GOAL := help

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-15s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: $(INSTALLED) ## Build .venv, with what the tests need

trainer: $(SERVING) ## Add what swincap-train needs to .venv
	$(BIN)/pip install --editable '.[train]'

$(BIN)/pip:
	$(PYTHON) -m venv .venv

$(SERVING): pyproject.toml | $(BIN)/pip
	sh deploy/install-torch.sh .venv $(if $(shell nvidia-smi -L 2>/dev/null | grep ^GPU),cuda,cpu)
	$(BIN)/pip install --editable .
	touch $@

$(INSTALLED): $(SERVING)
	$(BIN)/pip install --editable '.[dev]'
	touch $@

run: $(SERVING) ## Serve captions on 127.0.0.1:8000 (flags go in ARGS)
	$(BIN)/swincap serve $(ARGS)

test: $(INSTALLED) ## Run the tests (pytest's flags go in ARGS)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(INSTALLED) ## Check style, types and the import rule
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: $(INSTALLED) ## Format the code
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

bench: $(INSTALLED) ## Measure speed beside other ways to serve each model, on a quiet machine
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python -m benchmarks.speed $(ARGS)
	$(BIN)/python -m benchmarks.folders
	$(BIN)/python -m benchmarks.detailed
	$(if $(wildcard $(DATA)/other),$(BIN)/python -m benchmarks.text $(DATA))

bench-text: $(INSTALLED) ## Measure the reader of text on DATA: its recall, its errors and its cost
	$(BIN)/python -m benchmarks.text $(DATA) $(ARGS)

overload: $(INSTALLED) ## Measure the service past its capacity, on a quiet machine
	$(BIN)/python -m benchmarks.overload $(ARGS)

quality: $(INSTALLED) ## Score the running service on DATA, and write a sheet of captions
	$(BIN)/python -m benchmarks.quality $(DATA) --out $(RUNS) $(ARGS)

gpu-check: $(INSTALLED) ## Check a GPU's captions against the CPU's, and measure its speed
	$(BIN)/python -m benchmarks.gpu_check $(ARGS)

image-check: ## Build the CPU image with buildah, as root, and caption in it with no network
	sh deploy/image-check.sh

compare: $(INSTALLED) ## Run the papers' comparisons on DATA
	$(BIN)/python -m benchmarks.comparisons $(DATA) --out $(RUNS)/comparisons $(ARGS)

techniques: $(INSTALLED) ## Measure what each technique beyond the papers adds, on DATA
	$(BIN)/python -m benchmarks.techniques $(DATA) --out $(RUNS)/techniques $(ARGS)

BUILD = $(BIN)/python -m training.built_in.build
LABELLING = $(BIN)/python -m training.built_in.labelling

$(KINDS): | $(INSTALLED)
	$(BIN)/python -m training.built_in.pictures $(DATA)
	touch $@

kinds: $(KINDS) $(INSTALLED) ## Refit and score the built-in models' classifiers of kinds on DATA
	$(BIN)/python -m training.built_in.kinds $(DATA) $(ARGS)

labels: $(INSTALLED) ## Have en-detailed caption the training photos in DATA that have no caption yet
	mkdir -p $(RUNS)
	$(LABELLING) waiting $(DATA) > $(RUNS)/unlabelled.txt
	cd $(DATA) && $(abspath $(BIN))/swincap caption --model en-detailed --no-attention \
		--files-from $(abspath $(RUNS))/unlabelled.txt --output $(abspath $(RUNS))/labels.csv
	$(LABELLING) keep $(RUNS)/labels.csv

models: $(KINDS) $(INSTALLED) ## Rebuild the built-in models from DATA. model-NAME rebuilds one
	$(BUILD) $(DATA) $(RUNS) $(MODELS_MADE) $(ARGS)

$(addprefix model-,$(MODELS_MADE)): model-%: $(KINDS) $(INSTALLED)
	$(BUILD) $(DATA) $(RUNS) $* $(ARGS)
