PYTHON ?= python3
# In a conda environment made from environment.yml, run `make VENV= book` to use it instead.
VENV ?= .venv
ifneq ($(VENV),)
INSTALLED := $(VENV)/.installed
RUN := PATH="$(abspath $(VENV))/bin:$$PATH"
endif

.PHONY: book lab chapter rerun test lint benchmarks studies clean
.DELETE_ON_ERROR:
.PRECIOUS: %/.installed

# For example: make chapter ARGS='splines -p degree 3'. See book/running.md.
book lab chapter rerun: $(INSTALLED)
	$(RUN) python -m booktools $@ $(ARGS)

test: $(INSTALLED)
	$(RUN) pytest -q -n 2

lint: $(INSTALLED)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

# The peers pin their own versions of SciPy and more, so they get an environment of their own.
PEERS := .venv-benchmarks

# Refreshes the stored timings and the rivals' scores. It needs R with mgcv, nlme and polspline.
# benchmarks/held_out.py is run by hand, as it needs a table that is not bundled.
benchmarks: $(PEERS)/.installed
	$(PEERS)/bin/python benchmarks/speed.py
	$(PEERS)/bin/python benchmarks/rivals.py
	$(PEERS)/bin/python benchmarks/headline.py

# Refreshes the stored simulation studies that are too long for the book's build.
studies: $(INSTALLED)
	set -e; for study in accuracy calibration altman_levels altman_recovery \
		altman_sieve wei_tables wei_cohorts cohorts incomplete surveys; do $(RUN) python benchmarks/$$study.py; done

clean:
	rm -rf _build

NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
TOO_OLD := sparseadd needs Python 3.11 or later. Name one, as in: make PYTHON=python3.13 book

EXTRA := dev
$(PEERS)/.installed: EXTRA := benchmarks
# An environment that is missing, or was made by too old a Python, is made afresh.
%/.installed: pyproject.toml
	@$*/bin/python $(NEW_ENOUGH) 2>/dev/null || { \
		$(PYTHON) $(NEW_ENOUGH) || { echo '$(TOO_OLD)' >&2; exit 1; }; \
		rm -f $*/bin/python $*/bin/python3; $(PYTHON) -m venv $*; }
	$*/bin/python -m pip install --quiet uv
	$*/bin/uv pip install --quiet --compile-bytecode --python $*/bin/python -e '.[$(EXTRA)]'
	touch $@
