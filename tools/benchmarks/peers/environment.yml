# The systems that Sluice is timed against. `make peers` installs them in .deps/peers.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - dgl=2.3.0=py*
  - pytorch=2.3.1=cpu_mkl* # DGL is faster on this build than on the OpenBLAS one.
  - torchdata=0.7.1
  - numpy<2
  - scipy
  - gensim>=4.4
  - scikit-learn
  - pandas
  - pyyaml
  - pydantic
  - metis=5
  - time
  - matplotlib-base
