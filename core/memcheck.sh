#!/bin/sh
# Runs the core's tests, and every process that they start, under valgrind's memcheck.
set -eu
cd "$(dirname "$0")"
# Writers then die at the named points only.
export TICKTABLE_MEMCHECK=1
# Leaks are not looked for: many of the processes are killed, or end without cleaning up.
runner='valgrind -q --leak-check=no --trace-children=yes --exit-on-first-error=yes --error-exitcode=99'
runner="$runner --suppressions=$PWD/memcheck.supp"
# One test is left out, since it would step through valgrind's own instructions.
exec cargo test --locked --release --no-fail-fast -p ticktable --lib --tests \
    --config "target.'cfg(all())'.runner='$runner'" -- --skip every_machine_instruction "$@"
