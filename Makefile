PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/promptdiffusion generate --set food=Italian --set area=riverside -n 3 --seed 1
	$(BIN)/promptdiffusion generate --set name=Zizzi --set eatType=pub --set priceRange=cheap --only --seed 1
	$(BIN)/promptdiffusion generate --set domain=restaurants --pos "PROPN AUX DET ADJ NOUN ADP DET NOUN NOUN PUNCT" --seed 1
	$(BIN)/promptdiffusion generate --set sentiment=negative -n 2 --seed 1
	$(BIN)/promptdiffusion generate --example "Tokyo shares fell on Monday." --example "Oil prices rose again." --seed 1
	$(BIN)/promptdiffusion generate --like "Oil prices fell sharply on Tuesday after OPEC said it would raise output to meet growing demand from China." --seed 1

test: .venv/installed-dev
	$(BIN)/python -m pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ .venv/installed
