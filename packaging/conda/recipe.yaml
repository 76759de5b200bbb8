# rattler-build build --recipe packaging/conda --channel conda-forge
package:
  name: sluice
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  script:
    - cmake -S . -B build-conda -G Ninja $CMAKE_ARGS -DSLUICE_BUILD_TESTS=OFF -DSLUICE_PYTHON=ON -DPython_EXECUTABLE=$PYTHON
    - cmake --build build-conda
    - cmake --install build-conda --prefix $PREFIX
    - cmake --install build-conda --prefix $SP_DIR/sluice --component python
    - mkdir -p $PREFIX/share/bash-completion/completions
    - build-conda/bin/sluice completion bash > $PREFIX/share/bash-completion/completions/sluice

requirements:
  build: [gxx_linux-64 14.*, cmake >=3.28, ninja, pkg-config, thrift-compiler]
  host:
    - python
    - nanobind 2.*
    - libtorch 2.10.* cpu_*
    - pytorch 2.10.* cpu_*
    - liburing 2.*
    - mimalloc 3.*
    - libboost-headers
    - libhwy 1.4.*
    - cli11 2.*
    - fmt 12.*
    - nlohmann_json 3.*
    - fast_float 8.*
    - xxhash 0.8.*
    - zlib
    - zstd
    - icu
    - libarrow 24.*
    - libparquet 24.*
    - yaml-cpp
    - metis 5.*
    - libthrift
    - openssl 3.*
    - openmpi 5.*
  run: [python, numpy, pytorch 2.10.*, mimalloc 3.*]

tests:
  - python:
      imports: [sluice]
      pip_check: false
  - script:
      - sluice generate graph --scale 0.0002
      - sluice train graph --out run --epochs 1

about:
  license: Apache-2.0
  license_file: LICENSE
  summary: Graph neural networks and node embeddings on graphs far larger than memory
