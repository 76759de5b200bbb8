#!/bin/sh
# Usage: sanitize.sh [asan] [tsan]
# Builds the GoogleTest suites with Clang's sanitisers, and runs them. `make sanitize` runs both.
set -eu
cd "$(dirname "$0")/../.."
. tools/dev/sanitizer_options.sh
unset SLUICE_TEST_DATA
# Those that repeat a job hundreds of times would take too long. These builds have no GPU back end.
slow='Any(File)?Call|EveryBudget|AnyBudgetAnd|AnyStop|AHubWhose|NeverTheWeights|NeitherTheReader'
for preset in ${*:-asan tsan}; do
  test -f "build-$preset/build.ninja" || cmake --preset "$preset"
  cmake --build "build-$preset" --target storage_tests engine_tests fuzz_tests
  ctest --test-dir "build-$preset" --output-on-failure --no-tests=error --exclude-regex "$slow|RealGpu" --parallel "$(nproc)"
done
