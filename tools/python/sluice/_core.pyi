import os
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

_Path = str | os.PathLike[str]
_Integers = NDArray[np.int64]
_Floats = NDArray[np.float32]
# Nodes, edges, features, classes, targets, the counts of nodes and of edges for each hop, and the
# edges' weights and relations.
_Batch = tuple[
    _Integers,
    _Integers | None,
    _Floats | None,
    _Integers | None,
    _Floats | None,
    list[int],
    list[int],
    _Floats | None,
    _Integers | None,
]

def run(
    words: Sequence[bytes],
    progress: Callable[[str, str, int, int], object] | None,
    notice: Callable[[str], object] | None,
    /,
) -> str: ...

class Loader:
    def __init__(
        self,
        dataset: _Path,
        fanout: Sequence[int],
        batch_size: int,
        split: int | None,
        nodes: _Integers | None,
        shuffle: bool,
        drop_last: bool,
        seed: int,
        memory: str | None,
        threads: int,
        /,
    ) -> None: ...
    def labels(self) -> list[str]: ...
    def relations(self) -> list[str]: ...
    def has_weights(self) -> bool: ...
    def has_classes(self) -> bool: ...
    def batches(self) -> int: ...
    def start(self, epoch: int, /) -> None: ...
    def next(self) -> _Batch | None: ...
    def ids(self, nodes: _Integers, /) -> list[str]: ...

class Prediction:
    @property
    def label(self) -> str: ...
    @property
    def score(self) -> float: ...
    @property
    def values(self) -> list[float]: ...

class Predictor:
    def __init__(
        self,
        run: _Path,
        dataset: _Path | None,
        fanout: Sequence[int],
        embeddings: bool,
        other_edges: bool,
        memory: str | None,
        threads: int,
        /,
    ) -> None: ...
    def labels(self) -> list[str]: ...
    def columns(self) -> list[str]: ...
    def predict(self, ids: Sequence[str], /) -> list[Prediction]: ...
    def predict_new(
        self, features: Sequence[float], neighbours: Sequence[str], /
    ) -> Prediction: ...
    def predict_at(self, ids: Sequence[str], at: str, /) -> list[Prediction]: ...
    def predict_row(self, cells: Mapping[str, str], at: str, /) -> Prediction: ...
