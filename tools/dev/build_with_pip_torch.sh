#!/bin/sh
# Usage: build_with_pip_torch.sh BUILD_FOLDER [PYTHON]
# Builds the GPU back end against the PyTorch of PYTHON, with the optional components off, and
# trains on a small graph, on $DEVICE. Without PYTHON, it installs PyTorch from PyPI in .deps/pip-torch.
# `make pip-torch` runs it in the environment that has the compilers and the other libraries.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$1
python=${2:-$root/.deps/pip-torch/bin/python}
installed=$root/.deps/pip-torch/installed
if [ $# -lt 2 ] && [ -z "$(find "$installed" -newer "$0" 2>/dev/null)" ]; then
  python -m venv "$root/.deps/pip-torch"
  "$python" -m pip install --quiet --no-compile --no-cache-dir 'torch==2.11.*' numpy
  touch "$installed"
fi

torch=$("$python" -c 'import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0])')
nccl=$torch/../nvidia/nccl  # The one that this PyTorch loads.
cmake -S "$root" --preset cuda -B "$build" -DSLUICE_BUILD_TESTS=ON \
  -DSLUICE_PARQUET=OFF -DSLUICE_MPI=OFF -DSLUICE_THRIFT=OFF \
  -DTorch_DIR="$torch/share/cmake/Torch" -DCaffe2_DIR="$torch/share/cmake/Caffe2" \
  -DCMAKE_LIBRARY_PATH="$torch/lib" -DTORCH_LIBRARY="$torch/lib/libtorch.so" \
  -DC10_LIBRARY="$torch/lib/libc10.so" -DC10_CUDA_LIBRARY="$torch/lib/libc10_cuda.so" \
  -DSLUICE_NCCL_INCLUDE="$nccl/include" -DSLUICE_NCCL="$nccl/lib/libnccl.so.2" \
  -DCMAKE_SHARED_LINKER_FLAGS="-Wl,-rpath,$torch/lib -Wl,-rpath,$nccl/lib"
cmake --build "$build" --target sluice_cli

sluice=$build/bin/sluice
ldd "$sluice" | grep "libtorch_cpu.so => $torch/lib"
"$sluice" generate "$build/data" --scale 0.001 --force --quiet
"$sluice" train "$build/data" --out "$build/run" --model gat --epochs 2 --force --device "${DEVICE:-auto}"
