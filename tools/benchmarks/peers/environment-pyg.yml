# PyG with its compiled sampler, which needs another PyTorch than DGL does. `make pyg` installs it in .deps/pyg.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pyg-lib=0.4=cpu*
  - pytorch=2.7=cpu_mkl*
  - pytorch_geometric=2.7
  - pytorch-lightning=2
  - pandas
  - pyarrow
  - safetensors
  - scikit-learn
