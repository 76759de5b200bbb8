#!/bin/sh
# Usage: sanitize.sh [asan] [tsan]
# Builds the GoogleTest suites with Clang's sanitisers, and runs them. `make sanitize` runs both.
set -eu
cd "$(dirname "$0")/../.."
# Arrow and Thrift are not instrumented, and share containers with code that is.
export ASAN_OPTIONS=detect_container_overflow=0 UBSAN_OPTIONS=print_stacktrace=1
export TSAN_OPTIONS=halt_on_error=1:ignore_noninstrumented_modules=1
unset SLUICE_TEST_DATA
for preset in ${*:-asan tsan}; do
  test -f "build-$preset/build.ninja" || cmake --preset "$preset"
  cmake --build "build-$preset" --target storage_tests engine_tests fuzz_tests
  ctest --test-dir "build-$preset" --output-on-failure --no-tests=error --parallel "$(nproc)"
done
