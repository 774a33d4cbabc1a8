#!/bin/sh
# Usage: run.sh [SECONDS]. Needs only stable Rust and a C++ compiler.
set -eu
cd "$(dirname "$0")"
host=$(rustc --print host-tuple)
# Naming the target keeps the instrumentation out of build scripts.
RUSTFLAGS="-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
-Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table" \
    cargo build --target "$host" --target-dir target
mkdir -p corpus artifacts
exec "target/$host/debug/row_sets" corpus -artifact_prefix=artifacts/ -max_len=256 \
    -timeout=10 -malloc_limit_mb=16 -max_total_time="${1:-600}"
