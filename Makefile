# `make demo` needs only Python. `make test` also takes R from conda-forge.

PYTHON ?= python3
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
TOOLS = PATH="$(CURDIR)/.testenv/bin:$(CURDIR)/.renv/bin:$$PATH" \
        RETICULATE_PYTHON="$(CURDIR)/.testenv/bin/python" LANG="$${LANG:-C.UTF-8}"

.PHONY: demo test test-python test-r lint r-docs

demo: .venv/installed
	.venv/bin/python vignettes/demo.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable .
	touch $@

ifneq ($(CONDA),)
test: test-python test-r

.renv/installed: environment.yml
	rm -rf .renv
	$(CONDA) env create --quiet --yes --prefix "$(CURDIR)/.renv" --file environment.yml
	touch $@

# A thin virtualenv over conda's Python, which has rpy2; reticulate is slow to start a conda one.
.testenv/installed: .renv/installed
BASE = .renv/bin/python -m venv --clear --system-site-packages
else
test: test-python
	@echo "R was NOT tested: none of micromamba, mamba and conda is on PATH."
	@test -z "$$CI"

BASE = $(PYTHON) -m venv --clear
endif

.testenv/installed: pyproject.toml
	$(BASE) .testenv
	.testenv/bin/python -m pip install --quiet --editable ".[test]"
	touch $@

test-python: .testenv/installed
	$(TOOLS) OPENBLAS_NUM_THREADS=1 python -m pytest -q -n 2

test-r: .testenv/installed
	rm -rf build/r && mkdir -p build/r
	cd build/r && $(TOOLS) R CMD build ../../rbridge
	cd build/r && $(TOOLS) R CMD check --no-manual --no-vignettes attenpca_*.tar.gz
	@grep -h '^\[ FAIL' build/r/attenpca.Rcheck/tests/testthat.Rout | tail -n 1
	@! grep -E '^Status:.*(ERROR|WARNING)' build/r/attenpca.Rcheck/00check.log

lint: .testenv/installed
	$(TOOLS) ruff check .
	$(TOOLS) ruff format --check .
	$(TOOLS) mypy
	mkdir -p build/lint
	$(TOOLS) R CMD INSTALL --library=build/lint rbridge >/dev/null 2>&1
	$(TOOLS) R_LIBS=build/lint Rscript .ci/lint.R

r-docs: .testenv/installed
	$(TOOLS) Rscript -e 'roxygen2::roxygenise("rbridge")'
