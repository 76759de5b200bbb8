#!/bin/sh
# Usage: build_wheel.sh FOLDER
# Builds the wheel with the settings of `make build`, so that ccache has all of it.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
exec "$root/tools/dev/in_env.sh" python -m pip wheel "$root" --no-deps --no-build-isolation --no-index \
  --wheel-dir "$1" -Ccmake.args=--preset=release -Cbuild-dir=build-wheel
