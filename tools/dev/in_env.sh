#!/bin/sh
# Usage: in_env.sh COMMAND [ARG ...]
# Runs a command with the tools of .deps/env first on PATH.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
prefix=$root/.deps/env
export PATH="$prefix/bin:$PATH"
# With paths that are relative to the clone, all of a user's clones share ccache's objects.
export CCACHE_BASEDIR="$root"
export CCACHE_SLOPPINESS=pch_defines,time_macros  # ccache needs these for a precompiled header.
export PKG_CONFIG_PATH="$prefix/lib/pkgconfig:$prefix/share/pkgconfig"
exec "$@"
