#!/bin/sh
# Usage: demo.sh SLUICE FOLDER
# From nothing to predictions, on a graph several times larger than the memory limit.
set -eu
sluice=$1
folder=$2
memory=320MiB

step() {
  printf '\n$ %s\n' "$*"
  "$@"
}

step "$sluice" generate "$folder/graph" --scale 0.02 --memory $memory --force
step "$sluice" train "$folder/graph" --out "$folder/run" --fanout 10,10 --hidden 128 \
  --batch-size 256 --epochs 5 --memory $memory --force
step "$sluice" predict "$folder/run" --out "$folder/predictions.csv" --memory $memory --force
step head -n 5 "$folder/predictions.csv"
