#!/bin/sh
# Usage: in_env.sh COMMAND [ARG ...]
# Runs a command with the tools of .deps/env first on PATH.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
export PATH="$root/.deps/env/bin:$PATH"
export CCACHE_DIR="${CCACHE_DIR:-$root/.deps/ccache}"
export CCACHE_BASEDIR="$root"
export PKG_CONFIG_PATH="$root/.deps/env/lib/pkgconfig:$root/.deps/env/share/pkgconfig"
exec "$@"
