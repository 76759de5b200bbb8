"""Graph neural networks and node embeddings on graphs far larger than memory."""

from ._core import VERSION
from ._engine import Engine, Progress
from ._error import Error
from ._link_loader import LinkLoader
from ._loader import Loader
from ._predictor import Prediction, Predictor, ScoredNode
from ._results import Results

__version__ = VERSION
__all__ = [
    "Engine",
    "Error",
    "LinkLoader",
    "Loader",
    "Prediction",
    "Predictor",
    "Progress",
    "Results",
    "ScoredNode",
]
