PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
KERNELS := $(wildcard $(addprefix colstore/kernels/*/*.,py pxd h))
LOG := $(VENV)/compile.log
COMPILE := $(BIN)/python setup.py build_ext >$(LOG) 2>&1 || { tail -n 60 $(LOG); exit 1; }
FUZZ_INPUTS ?= 5000000

.PHONY: kernels demo test test-slow interop bench fuzz docs lint warnings wheel clean
.PRECIOUS: $(VENV)/with-%

demo: $(VENV)/built $(VENV)/with-demo
	@$(BIN)/python examples/flights.py demo-output

test: $(VENV)/built $(VENV)/with-test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4

test-slow: $(VENV)/built $(VENV)/with-test
	$(BIN)/python -m pytest -q -m slow -n auto --maxprocesses 4 --dist worksteal

interop: $(VENV)/built $(VENV)/with-interop
	@command -v java >/dev/null || { echo "make interop needs Java 17 on the PATH." >&2; exit 1; }
	$(BIN)/python -m pytest -q tests/interop

bench: $(VENV)/built $(VENV)/with-bench
	@$(BIN)/python -m bench $(ARGS)

fuzz: $(VENV)/built $(VENV)/with-fuzz
	@test -d "$$(clang -print-runtime-dir)" || \
		{ echo "make fuzz needs Clang and its runtimes (Debian: clang libclang-rt-dev)." >&2; exit 1; }
	$(BIN)/python -m tests.fuzz --inputs $(FUZZ_INPUTS) $(ARGS)

docs: $(VENV)/with-docs
	rm -rf build/pages && mkdir -p build/pages
	tar cf - *.md docs formats/*.md $$(find tests -name README.md) | tar xf - -C build/pages
	$(BIN)/mkdocs build --strict
	@echo "Open build/site/index.html."

# The wheel is built from the sdist, which shows that to be whole. Python's own link command may
# record the folder that Python is installed in.
wheel: $(VENV)/with-wheel
	rm -rf dist build/wheel && mkdir -p build/wheel
	@echo "Compiling the kernels; this takes a few minutes."
	@LDSHARED="$${CC:-cc} -shared" $(BIN)/pyproject-build --outdir build/wheel \
		>build/wheel/log 2>&1 || { tail -n 60 build/wheel/log; exit 1; }
	PATH="$(abspath $(BIN)):$$PATH" auditwheel repair --strip --wheel-dir dist build/wheel/*.whl
	cp build/wheel/*.tar.gz dist
	sh scripts/check-wheel.sh $(BIN)/python dist/*.whl

kernels: $(VENV)/built

warnings: $(VENV)/with-warnings
	@command -v gcc >/dev/null && command -v clang >/dev/null || \
		{ echo "make warnings needs both gcc and clang on the PATH." >&2; exit 1; }
	$(BIN)/python -m scripts.check_warnings

lint: $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf $(VENV) build dist demo-output bench/data colstore.egg-info colstore/kernels/*.so colstore/kernels/*/*.so

$(VENV)/made:
	@sh scripts/check-tools.sh "$(PYTHON)"
	$(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade "pip>=26.2"
	@touch $@

$(VENV)/installed: $(VENV)/made pyproject.toml setup.py
	@echo "Compiling the kernels; this takes a few minutes."
	$(PIP) "setuptools>=77" "Cython>=3.3,<4"
	@$(COMPILE)
	PYTHONWARNINGS="ignore:Editable installation" $(PIP) --no-build-isolation --editable .
	@$(BIN)/python -m compileall -q colstore
	@touch $@

# Only the kernels that changed are compiled again.
$(VENV)/built: $(VENV)/installed $(KERNELS)
	@$(COMPILE)
	@touch $@

$(VENV)/with-%: $(VENV)/made pyproject.toml
	$(PIP) --only-deps ".[$*]"
	@touch $@
