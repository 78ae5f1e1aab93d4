PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
RESULTS := --out benchmarks --page docs/comparison.md --work runs/reproduce

.PHONY: demo serve test test-slow lint reproduce rescore figures

demo: .venv/installed
	$(BIN)/promptdiffusion generate --set product="ZenBook 14" --set "battery life=12 hours" --set "weight=1.2 kg" -n 2 --unique --seed 1
	$(BIN)/promptdiffusion generate --records examples/products.csv --seed 1
	$(BIN)/promptdiffusion generate "Write a complaint about a late parcel." -n 2 --seed 1
	$(BIN)/promptdiffusion generate --example "My boiler makes a banging noise." --example "No hot water since Monday." --example "The radiators stay cold." -n 2 --seed 1
	$(BIN)/promptdiffusion generate --keep Lisbon --keep tram --keep sunset --length 14 --seed 1
	$(BIN)/promptdiffusion edit "The Mill is a cheap pub near Tate Modern that serves Italian food until 11pm." --set food=French --seed 1

serve: .venv/installed
	$(INSTALL) ".[playground]"
	$(BIN)/promptdiffusion serve $(ARGS)

test: .venv/installed-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m "not slow"

test-slow: .venv/installed-dev
	$(BIN)/python -m pytest -m slow

# Many hours in all. ARGS takes further flags, such as ARGS="--system fudge".
reproduce: .venv/installed-tagger
	$(BIN)/promptdiffusion reproduce $(if $(QUICK),--quick --out runs/quick,$(RESULTS)) $(ARGS)

rescore: .venv/installed-tagger
	$(BIN)/promptdiffusion reproduce --rescore $(RESULTS) $(ARGS)

# Every table and plot whose samples are committed. The judges take about four hours of one core.
figures: rescore
	$(BIN)/promptdiffusion evaluate --corpus defaults --outputs 100 --out benchmarks/default --force $(ARGS)
	$(BIN)/python benchmarks/alternatives.py $(ARGS)
	$(BIN)/python benchmarks/augment.py banking77-5-1 banking77-5-2 banking77-5-3 $(ARGS)
	$(BIN)/python benchmarks/augment.py banking77-10-1 banking77-10-2 banking77-10-3 --no-backbone $(ARGS)
	$(BIN)/python benchmarks/slots.py $(ARGS)
	$(BIN)/python benchmarks/figures.py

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
