PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
RESULTS := --out benchmarks --page docs/comparison.md --work runs/reproduce

.PHONY: demo serve test test-slow lint reproduce rescore

demo: .venv/installed
	$(BIN)/promptdiffusion generate --set food=Italian --set area=riverside -n 3 --seed 1
	$(BIN)/promptdiffusion generate --set name=Zizzi --set eatType=pub --set priceRange=cheap --only --seed 1
	$(BIN)/promptdiffusion generate --set domain=restaurants --pos "PROPN AUX DET ADJ NOUN ADP DET NOUN NOUN PUNCT" --seed 1
	$(BIN)/promptdiffusion generate --set sentiment=negative -n 2 --seed 1
	$(BIN)/promptdiffusion generate --example "Tokyo shares fell on Monday." --example "Oil prices rose again." --seed 1
	$(BIN)/promptdiffusion generate --like "Oil prices fell sharply on Tuesday after OPEC said it would raise output to meet growing demand from China." --seed 1
	$(BIN)/promptdiffusion edit "The Mill is a cheap pub by the riverside that serves Italian food." --set food=French --seed 1
	$(BIN)/promptdiffusion generate --set name="Luigi's Trattoria" --set food=Italian --keep "a quiet garden" --seed 1

serve: .venv/installed
	$(INSTALL) ".[playground]"
	$(BIN)/promptdiffusion serve --fast $(ARGS)

test: .venv/installed-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m "not slow"

test-slow: .venv/installed-dev
	$(BIN)/python -m pytest -m slow

# Many hours in all. ARGS takes further flags, such as ARGS="--system fudge".
reproduce: .venv/installed-tagger
	$(BIN)/promptdiffusion reproduce $(if $(QUICK),--quick --out runs/quick,$(RESULTS)) $(ARGS)

rescore: .venv/installed-tagger
	$(BIN)/promptdiffusion reproduce --rescore $(RESULTS) $(ARGS)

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

.venv/installed-tagger: .venv/installed-dev
	test -n "$$PROMPTDIFFUSION_TAGGER" || $(BIN)/python -m spacy download en_core_web_sm
	test -n "$$PROMPTDIFFUSION_TAGGER" || touch $@
