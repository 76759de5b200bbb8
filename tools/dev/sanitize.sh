#!/bin/sh
# Usage: sanitize.sh [asan] [tsan]
# Builds the GoogleTest suites with Clang's sanitisers, and runs them. `make sanitize` runs both.
set -eu
cd "$(dirname "$0")/../.."
. tools/dev/sanitizer_options.sh
unset SLUICE_TEST_DATA
# Those that repeat a job hundreds of times would take too long. These builds have no GPU back end.
export GTEST_FILTER='-*AnyFileCall*:*AnyCall*:*EveryBudget*:*AnyBudgetAnd*:*AnyStop*:*AHubWhose*:*NeverTheWeights*:*NeitherTheReader*:*RealGpu*'
# A sanitised program takes a second to load LibTorch, so each process runs a shard of the tests.
export GTEST_TOTAL_SHARDS=24 GTEST_BRIEF=1
programs='engine_tests storage_tests fuzz_tests'
for preset in ${*:-asan tsan}; do
  test -f "build-$preset/build.ninja" || cmake --preset "$preset"
  cmake --build "build-$preset" --parallel "$(nproc)" --target $programs
  for program in $programs; do
    seq -f "GTEST_SHARD_INDEX=%g timeout 1200 build-$preset/bin/$program" 0 $((GTEST_TOTAL_SHARDS - 1))
  done | xargs -t -L 1 -P "$(nproc)" env
done
