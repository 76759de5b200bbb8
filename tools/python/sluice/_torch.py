"""What the loaders ask of PyTorch. They work with any version of it, and without it."""

import importlib
import importlib.util
import sys
from typing import Any

import numpy as np


def installed(package: str) -> bool:
    if package in sys.modules:
        return sys.modules[package] is not None
    return importlib.util.find_spec(package) is not None


def random_seed() -> int:
    """From PyTorch's generator, so that `torch.manual_seed` fixes it; or else from NumPy's."""
    if installed("torch"):
        return int(importlib.import_module("torch").randint(1 << 62, ()))
    return int(np.random.randint(1 << 62))


def rank_and_ranks() -> tuple[int, int]:
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return 0, 1
    return distributed.get_rank(), distributed.get_world_size()


def to_tensor(array: Any, pin: bool) -> Any:
    """A tensor on the array's memory, through DLPack. Without PyTorch, the array itself."""
    if not installed("torch"):
        return array
    torch = importlib.import_module("torch")
    tensor = torch.from_dlpack(array)
    devices = getattr(torch, "accelerator", torch.cuda)  # PyTorch has the first from 2.6.
    return tensor.pin_memory() if pin and devices.is_available() else tensor
