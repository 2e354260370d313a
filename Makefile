.PHONY: soak fuzz run advisor test test-models lint bench schemas broker

VENV := .venv/installed
CHAT_MODEL ?= $(CURDIR)/target/SmolLM2-135M-Instruct.gguf

# Builds the daemon and serves. ARGS are passed to `intentd serve`.
run: broker
	cargo build --release --locked
	target/release/intentd serve --policy config/policy $(ARGS)

# Answers the daemon's questions, with embeddings in process. ARGS are passed to `intentd advisor`.
advisor:
	cargo run --release --locked --features local-embeddings -- advisor $(ARGS)

test: broker $(VENV)
	@scripts/install chromium
	@scripts/nats-2.10
	cargo test --locked

# Needs llama.cpp's llama-server on the PATH, and downloads two small models.
test-models: broker $(CHAT_MODEL)
	@command -v llama-server >/dev/null || { echo "Install llama.cpp, from conda-forge or Homebrew." >&2; exit 1; }
	CHAT_MODEL=$(CHAT_MODEL) cargo test --release --locked --features local-embeddings --test models -- --nocapture --test-threads 1

$(CHAT_MODEL): | $(VENV)
	.venv/bin/pip install --quiet --disable-pip-version-check -r tests/models/requirements.txt
	mkdir -p $(@D)
	.venv/bin/python tests/models/to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct $@.part
	mv $@.part $@

lint: $(VENV) node_modules/.package-lock.json
	cargo fmt --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	.venv/bin/ruff check fuzz && .venv/bin/ruff format --check fuzz
	cargo clippy --locked --all-targets --all-features -- -D warnings
	.venv/bin/ruff check examples tests
	.venv/bin/ruff format --check examples tests
	.venv/bin/mypy --strict examples
	npm run --silent lint
	.venv/bin/shellcheck .ci/run scripts/*

# ARGS choose among the parts: drain latency consolidation queries policy operations interfaces large cluster plot million disk.
bench: broker
	scripts/install postgresql
	scripts/nats-2.10
	cargo bench --locked --bench daemon -- $(ARGS)

# The long runs, in about half an hour: the simulation, kills under load, and steady load with short retention.
soak: broker
	SEEDS=0..10000 cargo test --release --locked --test simulation -- --nocapture nothing_is_lost
	BINARY=$(CURDIR)/target/release/intentd KILLS=200 cargo test --locked --test e2e -- --nocapture sigkill
	cargo bench --locked --bench daemon -- soak

# Runs each target for FUZZ_SECONDS, and stops at the first fault.
FUZZ_SECONDS ?= 300
FUZZ_TARGETS ?= percept request rule predicate
fuzz:
	@scripts/install python
	@scripts/install c++
	@command -v cargo-fuzz >/dev/null || cargo install --locked cargo-fuzz
	cp Cargo.lock fuzz/
	python3 fuzz/seed.py
	for target in $(FUZZ_TARGETS); do \
	  cargo fuzz run --sanitizer none --codegen-units 64 $$target -- -dict=fuzz/corpus/words -timeout=10 -max_total_time=$(FUZZ_SECONDS) || exit; \
	done

# Writes schemas/ and docs/api.md from the types, and the transcript in examples/.
schemas:
	REGENERATE=1 cargo test --locked --test e2e -- generated_files_are_fresh a_month_reads

broker:
	@scripts/install nats-server

$(VENV): examples/requirements.txt examples/requirements-dev.txt
	scripts/install python
	python3 -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check -r examples/requirements-dev.txt
	touch $@

node_modules/.package-lock.json: package-lock.json
	scripts/install node
	npm ci --silent
