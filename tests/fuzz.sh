#!/bin/sh
# Usage: fuzz.sh CRATE_FOLDER [LIBFUZZER_FLAG]... Needs only stable Rust and a C++ compiler.
set -eu
cd "$1"
shift
mkdir -p corpus artifacts
export RUSTFLAGS="-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
-Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table"
# Naming the target keeps the instrumentation out of build scripts.
exec cargo run --target "$(rustc --print host-tuple)" --target-dir target -- \
    corpus -artifact_prefix=artifacts/ -timeout=10 "$@"
