#!/bin/sh
# Usage: fuzz.sh TARGET [SECONDS]
# Runs libFuzzer on text, arrays, stored or calls, after `make fuzz` has built it. A finding is
# written to tests/fuzz/findings, where the tests replay it. Give it a name that says what it is.
set -eu
cd "$(dirname "$0")/../.."
corpus=build-fuzz/corpus/$1
mkdir -p "$corpus"
TMPDIR=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$TMPDIR"' EXIT
. tools/dev/sanitizer_options.sh
export TMPDIR SLUICE_FUZZ="$1"
tools/dev/in_env.sh build-fuzz/bin/sluice_fuzzer -max_total_time="${2:-600}" -max_len=8192 -timeout=20 -detect_leaks=0 -handle_xfsz=0 \
  -verbosity=0 -print_funcs=0 -print_final_stats=1 -artifact_prefix="tests/fuzz/findings/$1-" "$corpus"
