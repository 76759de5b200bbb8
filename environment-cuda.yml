# What the GPU back end needs beyond environment.yml. `make cuda` installs it in .deps/cuda.
channels: [conda-forge, nodefaults]
dependencies:
  - cuda-version=13.0
  - cuda-nvcc-impl
  - cuda-cudart-dev
  - cuda-driver-dev
  - libcublas-dev
  - nccl
