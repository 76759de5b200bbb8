#!/usr/bin/env bash
# Usage: lint.sh [--fix | PATTERN ...]
# Checks the format and lint of all C++ and Python, after a build. --fix only reformats. Patterns
# choose the sources for clang-tidy (a folder's are unity_FOLDER), which sees the CUDA ones only after `make cuda-check`.
set -euo pipefail
cd "$(dirname "$0")/../.."

mapfile -t cpp < <(git ls-files --cached --others --exclude-standard '*.cc' '*.cu' '*.h')
if [[ ${1:-} == --fix ]]; then
  clang-format -i "${cpp[@]}"
  ruff format --quiet
  exit
fi

clang-format --dry-run --Werror "${cpp[@]}"
ruff format --check
ruff check
mypy

# clang-tidy reads the standard library of the compiler that builds the project. One vector unit
# is enough for it, since the kernels' source is the same for all.
compiler=x86_64-conda-linux-gnu-g++
tidy() {
  run-clang-tidy -p "$1" -quiet -j "$(nproc)" \
    -extra-arg="--sysroot=$($compiler -print-sysroot)" \
    -extra-arg="--gcc-install-dir=$(dirname "$($compiler -print-libgcc-file-name)")" \
    -extra-arg=-DHWY_COMPILE_ONLY_STATIC -extra-arg=-Wno-unknown-warning-option \
    -extra-arg=-Wno-error "${@:2}" 2>&1 | grep -v 'warnings\? generated'
}
tidy build "${@:-^(?!.*/(\.deps|generated)/)}"
if [[ $# == 0 && -f build-cuda-check/compile_commands.json ]]; then tidy build-cuda-check 'device/cuda/.*\.cc$'; fi
