PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
DATA ?= data
RUNS ?= runs

.PHONY: help install run test lint format bench overload quality gpu-check compare techniques \
	model-en model-en-large model-vi
.DEFAULT_GOAL := help

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-15s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: $(INSTALLED) ## Build .venv, with what the tests need

$(INSTALLED): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	touch $@

run: $(INSTALLED) ## Serve captions on 127.0.0.1:8000 (flags go in ARGS)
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

bench: $(INSTALLED) ## Measure speed beside LitServe, on a quiet machine (and a peer, given DATA)
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python -m benchmarks.speed $(if $(wildcard $(DATA)/flickr8k),--data $(DATA)) $(ARGS)

overload: $(INSTALLED) ## Measure the service past its capacity, on a quiet machine
	$(BIN)/python -m benchmarks.overload $(ARGS)

quality: $(INSTALLED) ## Score the running service, its confidence and its maps on DATA
	$(BIN)/python -m benchmarks.quality $(DATA) $(ARGS)

gpu-check: $(INSTALLED) ## Check a GPU's captions against the CPU's, and measure its speed
	$(BIN)/python -m benchmarks.gpu_check $(ARGS)

compare: $(INSTALLED) ## Run the papers' comparisons on DATA
	$(BIN)/python -m benchmarks.comparisons $(DATA) --out $(RUNS)/comparisons $(ARGS)

techniques: $(INSTALLED) ## Measure what each technique beyond the papers adds, on DATA
	$(BIN)/python -m benchmarks.techniques $(DATA) --out $(RUNS)/techniques $(ARGS)

FIT = $(BIN)/swincap-train fit --config training/built_in/$(@:model-%=%).toml --overwrite
SHIP = mkdir -p model_store/$(@:model-%=%) && cp $(RUNS)/$(@:model-%=%)/* model_store/$(@:model-%=%)
ENGLISH = $(DATA)/flickr8k/Flickr8k.token.txt $(DATA)/coco/captions_train.json \
	$(DATA)/coco/captions_dev.json --images $(DATA)/flickr8k/images --images $(DATA)/coco/images
VIETNAMESE = $(DATA)/uit-viic/captions.json $(DATA)/coco/captions_vi.json \
	--images $(DATA)/uit-viic/images --images $(DATA)/coco/images

model-en: $(INSTALLED) ## Rebuild the built-in model en from DATA
	$(FIT) $(ENGLISH) --epochs 7 --no-calibrate --out $(RUNS)/en-words
	$(FIT) $(ENGLISH) --init $(RUNS)/en-words --recipe self-critical --steps 300 \
		--version 3 --out $(RUNS)/en
	$(SHIP)

model-en-large: $(INSTALLED) ## Rebuild en-large from DATA
	$(FIT) $(ENGLISH) --encoder swin-b --epochs 7 --no-calibrate --out $(RUNS)/en-large-words
	$(FIT) $(ENGLISH) --init $(RUNS)/en-large-words --recipe self-critical --steps 300 \
		--out $(RUNS)/en-large
	$(SHIP)

model-vi: $(INSTALLED) ## Rebuild vi from DATA
	$(FIT) $(DATA)/sports-vi/captions.csv --no-calibrate --out $(RUNS)/vi-sport
	$(FIT) $(VIETNAMESE) --init $(RUNS)/vi-sport --out $(RUNS)/vi-words
	$(FIT) $(VIETNAMESE) --init $(RUNS)/vi-words --recipe self-critical --epochs 10 --out $(RUNS)/vi
	$(SHIP)
