# Everything that builds, tests and lints Sluice. `make` installs it in .deps/env, as far down as the
# end of the stage that its target needs.
#
# The wheel carries the libraries of the first two stages. So each must run on the C++ library of
# GCC 12, which is why Thrift is 0.20 and Arrow is its makers' own build. `make wheel` checks that.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx_linux-64=14
  - sysroot_linux-64=2.34
  - cmake>=3.28
  - ninja
  - ccache
  - pkg-config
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
  - icu=78
  - yaml-cpp
  - metis=5
  # End of stage: demo
  - libthrift=0.20
  - thrift-compiler=0.20
  - openssl=3
  - openmpi=5
  - python=3.12
  - scikit-build-core
  - patchelf
  - wheel
  - pip
  - pip: [pyarrow==24.0.0, auditwheel==6.*]
  # End of stage: package
  - gtest
  - libtorch=2.10.0=cpu_generic*
  - libopenblas=*=openmp*
  - pytorch=2.10.0=cpu_generic*
  - pytorch_geometric=2.7
  - pytorch-lightning=2
  - safetensors
  - numpy
  - pandas
  - pyyaml
  - python-xxhash
  - ipykernel
  - pytest
  - pytest-xdist
  - clang-tools=22
  - clang-22 # For the compiler headers that clang-tidy reads, and the sanitizers.
  - compiler-rt22
  - ruff
  - mypy
