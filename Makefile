.PHONY: run test lint bench schemas broker

VENV := .venv/installed

# Builds the daemon and serves. ARGS are passed to `intentd serve`.
run: broker
	cargo build --release --locked
	target/release/intentd serve --policy config/policy $(ARGS)

test: broker $(VENV)
	cargo test --locked

lint: $(VENV)
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	.venv/bin/ruff check examples
	.venv/bin/ruff format --check examples
	.venv/bin/mypy --strict examples
	.venv/bin/shellcheck .ci/run scripts/*

# ARGS choose among the parts: drain latency queries policy operations large million disk.
bench: broker
	scripts/install postgresql
	cargo bench --locked --bench daemon -- $(ARGS)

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
