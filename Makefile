PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
DATA ?= ../shared/data

.PHONY: help install run test lint format bench model-en model-vi compare
.DEFAULT_GOAL := help

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: $(INSTALLED) ## Build .venv, with what the tests need

$(INSTALLED): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	touch $@

run: $(INSTALLED) ## Serve captions on 127.0.0.1:8000 (flags go in ARGS)
	$(BIN)/swincap serve $(ARGS)

test: $(INSTALLED) ## Run the tests (pytest's flags go in ARGS)
	$(BIN)/pytest $(ARGS)

lint: $(INSTALLED) ## Check style, types and the import rule
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: $(INSTALLED) ## Format the code
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

bench: $(INSTALLED) ## Measure throughput against eager Swin-T, on a quiet machine
	$(BIN)/python -m benchmarks.throughput

model-en: $(INSTALLED) ## Rebuild the built-in model en from DATA
	$(BIN)/swincap-train fit $(DATA)/flickr8k/Flickr8k.token.txt \
		$(DATA)/coco/captions_train.json $(DATA)/coco/captions_dev.json \
		--images $(DATA)/flickr8k/images --images $(DATA)/coco/images \
		--config training/built_in/en.toml --out runs/en --overwrite
	mkdir -p model_store/en && cp runs/en/* model_store/en/
