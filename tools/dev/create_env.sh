#!/bin/sh
# Usage: create_env.sh ENVIRONMENT_FILE PREFIX [STAGE]
# Installs the packages of a conda environment file in PREFIX, replacing what is there. With a
# STAGE, it stops at the line "# End of stage: STAGE".
set -eu
file=$1
prefix=$2

for candidate in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
  if [ -n "$candidate" ] && command -v "$candidate" >/dev/null 2>&1; then
    echo "Installing $file in $prefix with $candidate"
    if [ -d "$prefix/conda-meta" ]; then rm -rf "$prefix"; fi
    mkdir -p "$(dirname "$prefix")"
    sed "/# End of stage: ${3:-}\$/q" "$file" > "$prefix.yml"
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
      exec "$candidate" env create --quiet --prefix "$prefix" --file "$prefix.yml"
  fi
done

cat >&2 <<'END'
error: Sluice gets its compiler and libraries from conda-forge, and found none of micromamba, mamba
and conda on PATH. Install one of them, then run make again. The smallest is micromamba, a single
binary that needs no root: see the installation page at https://mamba.readthedocs.io
END
exit 1
