"""Graph neural networks and node embeddings on graphs far larger than memory."""

from . import _torch_check  # noqa: F401  # First, since it loads the LibTorch that the rest need.
from ._built import SLUICE
from ._engine import Engine, Progress
from ._error import Error
from ._link_loader import LinkLoader
from ._loader import Loader
from ._predictor import Prediction, Predictor, ScoredNode

__version__ = SLUICE
__all__ = [
    "Engine",
    "Error",
    "LinkLoader",
    "Loader",
    "Prediction",
    "Predictor",
    "Progress",
    "ScoredNode",
]
