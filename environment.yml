# Everything that builds, tests and lints Sluice. `make` installs it in .deps/env.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx_linux-64=14
  - cmake>=3.28
  - ninja
  - ccache
  - pkg-config
  - libtorch=2.10.0=cpu_generic*
  - libopenblas=*=openmp*
  - liburing=2
  - mimalloc=3
  - libboost-headers
  - libhwy=1.4
  - cli11=2
  - fmt=12
  - nlohmann_json=3
  - fast_float=8
  - xxhash=0.8
  - zlib
  - zstd
  - libiconv
  - libarrow=24
  - libparquet=24
  - yaml-cpp
  - metis=5
  - libthrift
  - thrift-compiler
  - openssl=3
  - openmpi=5
  # Tests
  - gtest
  - python=3.12
  - pytorch=2.10.0=cpu_generic*
  - pytorch_geometric=2.7
  - safetensors
  - numpy
  - pyarrow-core
  - pytest
  - pytest-xdist
  # Lint
  - clang-tools=22
  - clang-22 # For the compiler headers that clang-tidy reads.
  - ruff
  - mypy
