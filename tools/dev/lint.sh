#!/usr/bin/env bash
# Usage: lint.sh [--fix | PATTERN ...]
# Checks the format and lint of all C++ and Python, after a build. --fix only reformats, and
# writes the Python keywords' types again. Patterns
# choose the sources for clang-tidy (a folder's are unity_FOLDER), which sees the CUDA ones only after `make cuda`.
set -euo pipefail
cd "$(dirname "$0")/../.."

mapfile -t cpp < <(git ls-files --cached --others --exclude-standard '*.cc' '*.cu' '*.h')
if [[ ${1:-} == --fix ]]; then
  clang-format -i "${cpp[@]}"
  PYTHONPATH=build/python python tools/dev/write_keywords.py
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
# GCC's precompiled headers are no use to it, so it gets the commands without them.
mkdir -p build/lint
sed -E 's/ -Winvalid-pch -include [^ ]*cmake_pch\.hxx//' build/compile_commands.json > build/lint/compile_commands.json
run-clang-tidy -p build/lint -quiet -j "$(nproc)" \
  -extra-arg="--sysroot=$($compiler -print-sysroot)" \
  -extra-arg="--gcc-install-dir=$(dirname "$($compiler -print-libgcc-file-name)")" \
  -extra-arg=-DHWY_COMPILE_ONLY_STATIC -extra-arg=-Wno-unknown-warning-option -extra-arg=-Wno-error \
  "${@:-^(?!.*(/\.deps/|/generated/|/gpu_tests\.dir/|cmake_pch|\.cu$))}" 2>&1 | grep -v 'warnings\? generated'
