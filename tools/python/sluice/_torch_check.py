"""Another release of LibTorch has other symbols, and would fail with no word of why."""

import torch

from ._built import TORCH

if torch.__version__.split(".")[:2] != TORCH.split(".")[:2]:
    release = ".".join(TORCH.split(".")[:2])
    raise ImportError(
        f"this build of Sluice needs PyTorch {release}, and {torch.__version__} is installed; "
        f"run `pip install 'torch=={release}.*'`"
    )
