#!/bin/sh
# Usage: build.sh PRESET [TARGET ...]
# Builds in build/. The presets demo and package leave parts of release out, so a folder that is set
# up for release serves them too.
set -eu
cd "$(dirname "$0")/../.."
preset=$1
shift
current=$(cat build/.preset 2>/dev/null || true)
case $preset/$current in
  "$preset/$preset" | demo/package | demo/release | package/release) ;;
  *) tools/dev/in_env.sh cmake --preset "$preset" && echo "$preset" > build/.preset ;;
esac
# One job for each core: more would only compete for the caches.
exec tools/dev/in_env.sh cmake --build build --parallel "$(nproc)" --target "${@:-all}"
