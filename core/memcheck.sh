#!/bin/sh
# Runs the core's tests, and every process that they start, under valgrind's memcheck.
set -eu
cd "$(dirname "$0")"
# Leaks are not looked for: many of the processes are killed, or end without cleaning up.
runner='valgrind -q --leak-check=no --trace-children=yes --exit-on-first-error=yes --error-exitcode=99'
exec cargo test --locked --release --no-fail-fast -p ticktable --lib --tests \
    --config "target.'cfg(all())'.runner='$runner'" -- "$@"
