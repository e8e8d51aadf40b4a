# Each target installs what it lacks. Only Rust must be there already.

BIN := .venv/bin
TOOLS := .venv/.installed
PREFIX = /usr/local
PROFILE = release
WORKERS = 2
SECONDS = 60

.PHONY: test-fleet test-privacy test-programs lint-targets test-wine header library test-bindings bench bench-pixels test-sabotage test-web test-desktop test-apps test-shapes test-servers demo test lint test-rust test-e2e test-install test-interop format system

# Records, compiles and runs a task against the synthetic clinic, and opens the result.
demo:
	scripts/install-system.sh compiler browser
	cargo run --locked -p oaf-cli -- demo $(ARGS)

test: lint test-rust test-e2e

lint: system $(TOOLS)
	cargo fmt --all --check
	rustfmt --edition 2024 --check fuzz/src/lib.rs fuzz/targets/*.rs
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff format --check python tests benches bindings-tests examples fuzz
	$(BIN)/ruff check .
	$(BIN)/mypy

# The desktop drivers for Windows and macOS, and the GitHub workflow. The first run installs a Rust under .cache.
lint-targets:
	scripts/install-system.sh compiler
	scripts/cross.sh lint

test-rust: system
	cargo test --locked

# Choose tests with, for instance, ARGS="-k django".
test-e2e: system $(TOOLS)
	cargo build --locked --bins --examples
	VIRTUAL_ENV="$(CURDIR)/.venv" $(BIN)/maturin develop --locked --quiet
	$(BIN)/pytest -n $(WORKERS) --dist loadfile $(ARGS)

# The installed library from C, Go, C# and Python.
test-bindings: system $(TOOLS)
	scripts/install-system.sh c-tools
	scripts/install-toolchains.sh
	cargo build --locked --bins --examples
	VIRTUAL_ENV="$(CURDIR)/.venv" $(BIN)/maturin develop --locked --quiet
	scripts/install-library.sh .cache/library dev
	OAF_PREFIX=.cache/library $(BIN)/pytest bindings-tests --timeout 600 $(ARGS)

# The C header, libraries and pkg-config file, under PREFIX.
library:
	scripts/install-system.sh compiler
	scripts/install-library.sh "$(PREFIX)" $(PROFILE)

header:
	OAF_WRITE_HEADER=1 cargo test --locked -p oaf-ffi --test header

# Against the Python openadapt-flow, which the first run installs under .cache.
test-interop: $(TOOLS)
	scripts/install-ocr-models.sh
	$(MAKE) test-e2e WORKERS=0 ARGS="tests/interop --timeout 1500 $(ARGS)"

# The same task on one app built in many ways.
test-shapes: system $(TOOLS)
	cargo build --locked --bins --examples
	$(BIN)/pytest -m shapes -n 2 --dist loadgroup $(ARGS)

# Breaks a copy of the engine in five ways, each of which the simulator must catch.
test-sabotage: system $(TOOLS)
	$(BIN)/pytest -m sabotage --timeout 900 $(ARGS)

# Each parser under libFuzzer for SECONDS, on stable Rust and so with no sanitizer. Choose one with ARGS=bundle.
.PHONY: test-fuzz
test-fuzz:
	scripts/install-system.sh compiler python
	PROFILE=$(PROFILE) scripts/fuzz.sh $(SECONDS) $(ARGS)

# Kinds of page behaviour, traffic and changed screens.
test-web: system $(TOOLS)
	cargo build --locked --bins --examples
	$(BIN)/pytest -m web -n 2 --dist loadgroup $(ARGS)

# Long worklists, branches, direct requests and repairs.
test-programs: system $(TOOLS)
	cargo build --locked --bins --examples
	$(BIN)/pytest -m programs --timeout 1800 $(ARGS)

# Redaction, encryption, no-outbound mode, faxes and the service.
test-privacy: system $(TOOLS)
	scripts/install-system.sh namespaces
	scripts/install-ocr-models.sh
	$(MAKE) test-e2e ARGS="-m privacy --timeout 900 $(ARGS)"

# Seven third-party apps, which the first run installs under .cache. Choose one with ARGS="-k fava".
test-apps: system $(TOOLS)
	scripts/install-system.sh node
	cargo build --locked --bins --examples
	$(BIN)/pytest -m apps tests/real_apps $(ARGS)

# Desktop apps and a remote desktop, each on a display of its own.
test-desktop: system $(TOOLS)
	scripts/install-system.sh desktop
	scripts/install-ocr-models.sh
	cargo build --locked --bins --examples
	$(BIN)/pytest -m desktop tests/desktop --timeout 600 $(ARGS)

# The Windows driver on a Win32 form, under Wine.
test-wine: $(TOOLS)
	scripts/install-system.sh compiler wine
	scripts/cross.sh wine
	cargo build --locked --bins --examples
	$(BIN)/pytest --noconftest -m native tests/desktop/native --timeout 600 $(ARGS)

# PostgreSQL, MariaDB and a FHIR server, started on loopback.
test-servers: system $(TOOLS)
	scripts/install-servers.sh
	cargo test --locked -p oaf-records --features server-tests
	cargo build --locked --bins --examples
	$(BIN)/pytest -m servers

# A PostgreSQL ledger and Temporal's development server on loopback, with workers that are killed and frozen.
test-fleet: system $(TOOLS)
	scripts/install-system.sh namespaces
	scripts/install-fleet.sh
	$(MAKE) test-e2e WORKERS=0 ARGS="-m fleet --timeout 3600 $(ARGS)"

# Slow: the release wheel beside the Python openadapt-flow and a Playwright script, then criterion.
bench: system $(TOOLS)
	cargo build --locked --examples
	rm -rf target/bench-wheel
	$(BIN)/maturin build --locked --release --out target/bench-wheel
	$(BIN)/python benches/one_task.py target/bench-wheel/*.whl $(ARGS)
	$(BIN)/python benches/worklist.py target/bench-wheel/*.whl
	$(BIN)/python benches/side_by_side.py target/bench-wheel/*.whl
	cargo bench --locked -p oaf-benches
	cargo run --locked --release -p oaf-sim -- 1000000
	$(MAKE) bench-pixels

# Template match, OCR and a pixel step, beside the Python openadapt-flow's. PROFILE=dev is nearly as fast, and builds sooner.
bench-pixels: system $(TOOLS)
	cargo build --locked --profile $(PROFILE) -p oaf-pixels --example measure
	OPENADAPT_FLOW_OCR_MODELS="$$(scripts/install-ocr-models.sh)" \
		$(BIN)/python benches/pixels.py target/$(PROFILE:dev=debug)/examples/measure

# Slow: two release builds, unless PROFILE=dev.
test-install: system $(TOOLS)
	PROFILE=$(PROFILE) scripts/test-install.sh

format: $(TOOLS)
	cargo fmt --all
	rustfmt --edition 2024 fuzz/src/lib.rs fuzz/targets/*.rs
	$(BIN)/ruff format python tests benches bindings-tests examples fuzz

system:
	scripts/install-system.sh compiler browser git openssl

$(TOOLS): tests/requirements.txt
	scripts/install-system.sh python
	python3 -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r $<
	touch $@
