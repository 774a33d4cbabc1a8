# Each target builds and installs what it needs inside this directory, given cargo, python3 and node.

SHELL := bash
.SHELLFLAGS := -eo pipefail -c
.NOTPARALLEL:
.PHONY: help demo test test-long torture lint format bench bench-core dev release typescript
.PHONY: long-model long-faults long-loom long-processes

CARGO_TARGET_DIR ?= target
BIN := .venv/bin
LOGS := $(CARGO_TARGET_DIR)/test-logs

# Cargo compiles Arrow again for each selection of packages, as their features differ. So each
# profile has one selection and one build, and the bindings are copied from that.
DEV_PACKAGES := --workspace --exclude ticktable-benches
RELEASE_PACKAGES := -p ticktable-python -p ticktable-node -p ticktable-examples -p ticktable-tests

help:
	@echo 'make demo [FEED=file] [RATE=n]        an order book through Rust, Python and Node'
	@echo 'make test                             the lints and tests of all three languages'
	@echo 'make test-long                        the long tests at full size'
	@echo 'make torture [SEED=n] [KILLS=n]       writers and readers under 10,000 kills'
	@echo 'make lint, make format                the lints alone; the formatters'
	@echo 'make bench [ONLY=7,8] [RUNS=n] [QUICK=1]  benchmarks beside the peers'
	@echo 'make bench-core                       criterion benchmarks'
	@echo 'make dev, make release                build both bindings for use from this directory'

demo: release
	@$(BIN)/python examples/order_book/demo.py --publisher $(CARGO_TARGET_DIR)/release/order-book \
		$(if $(FEED),--feed "$$FEED") $(if $(RATE),--rate $(RATE))

test: lint dev
	@mkdir -p $(LOGS)
	cargo test --locked $(DEV_PACKAGES) 2>&1 | tee $(LOGS)/cargo
	$(BIN)/pytest -q | tee $(LOGS)/pytest
	npm test | tee $(LOGS)/node
	$(BIN)/python examples/order_book/demo.py --publisher $(CARGO_TARGET_DIR)/debug/order-book \
		| tee $(LOGS)/demo
	@echo
	@cd $(LOGS) && grep -E '^test result|^SKIPPED| passed.* in |^(#|ℹ) (pass|fail|skipped) |agree at' \
		cargo pytest node demo

test-long: long-model long-faults long-loom long-processes

long-%: export TICKTABLE_LONG = 1

long-model:
	cargo test --locked --release -p ticktable --lib --test api

long-faults:
	cargo test --locked --release -p ticktable --test faults

long-loom:
	cargo test --locked -p ticktable-loom -- --include-ignored

long-processes: .venv/tools-installed dev
	$(BIN)/pytest -q tests

torture: release
	@$(BIN)/python tests/torture/run.py --worker $(CARGO_TARGET_DIR)/release/torture-worker \
		$(if $(SEED),--seed $(SEED)) $(if $(KILLS),--kills $(KILLS))

lint: .venv/tools-installed typescript
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	npm run lint
	npm run typecheck

format: .venv/tools-installed node_modules/.package-lock.json
	cargo fmt --all
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	npx biome check --write

bench: .venv/tools-installed release
	cargo build --locked --release -p ticktable-benches --features peers
	@$(BIN)/python -m benches --only '$(ONLY)' $(if $(RUNS),--runs $(RUNS)) $(if $(QUICK),--quick)

bench-core:
	cargo bench --locked -p ticktable-benches --features peers --bench core

dev: .venv/package-linked typescript
	cargo build --locked $(DEV_PACKAGES) --lib --bins --tests
	$(call install-bindings,debug)

release: .venv/package-linked typescript
	cargo build --locked --release $(RELEASE_PACKAGES)
	$(call install-bindings,release)

# `install` makes a new file. Writing over a library would crash the processes that have it loaded.
define install-bindings
install $(CARGO_TARGET_DIR)/$1/lib_native.so bindings/python/ticktable/_native.abi3.so
install $(CARGO_TARGET_DIR)/$1/libticktable_node.so bindings/node/dist/ticktable.node
endef

typescript: node_modules/.package-lock.json
	npx tsc -p bindings/node

node_modules/.package-lock.json: package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund

.venv/package-linked:
	python3 -m venv .venv
	echo '$(CURDIR)/bindings/python' \
		> "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/ticktable.pth"
	touch $@

PRINT_DEV_REQUIREMENTS := import tomllib; \
	project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
	print(*project["optional-dependencies"]["dev"], sep="\n")

.venv/tools-installed: pyproject.toml benches/requirements.txt .venv/package-linked
	$(BIN)/python -c '$(PRINT_DEV_REQUIREMENTS)' \
		| $(BIN)/pip install -q -r /dev/stdin -r benches/requirements.txt
	touch $@
