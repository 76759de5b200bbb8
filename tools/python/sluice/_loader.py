import importlib.util
import threading
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from . import _core
from ._checks import check_folder, fanout_of, whole
from ._engine import Engine, PathLike
from ._error import Error
from ._inputs import to_numpy

SPLITS = ("train", "valid", "test")
MOST_CLASSES = 65_536


def numbers_of(nodes: Any, dataset: PathLike) -> Any:
    array = to_numpy(nodes)
    if array.ndim == 1 and array.dtype == bool:
        if len(array) != Engine().info(dataset)["nodes"]:
            raise Error(f"input_nodes is a mask of {len(array)}, not one for each node", "usage")
        array = np.flatnonzero(array)
    if array.size == 0:
        raise Error("input_nodes selects no node", "usage")
    if array.ndim != 1 or array.dtype.kind not in "iu":
        raise Error(f"input_nodes must be one of {SPLITS}, a mask, or numbers of nodes", "usage")
    return np.ascontiguousarray(array, np.int64)


def renumbered(names: list[str]) -> tuple[list[str], Any]:
    """Names that are all small integers become their own numbers, as PyTorch takes classes.

    Returns the name of each number; and, unless none moves, the number of each stored place and
    then that of none.
    """
    small = all(name.isdecimal() and name == str(int(name) % MOST_CLASSES) for name in names)
    numbers = list(map(int, names)) if small else []
    if numbers == list(range(len(numbers))):
        return names, None
    return list(map(str, range(max(numbers) + 1))), np.array([*numbers, -1])


def tensor_of(array: Any, dtype: torch.dtype) -> torch.Tensor:
    """The module gives None for an empty array."""
    return torch.empty(0, dtype=dtype) if array is None else torch.from_numpy(array)


def batch_type() -> Callable[..., Any]:
    if importlib.util.find_spec("torch_geometric") is None:
        return SimpleNamespace
    data: Callable[..., Any] = importlib.import_module("torch_geometric.data").Data
    return data


class Loader:
    """In place of PyG's `NeighborLoader`, for a data set on disk.

    A batch is a PyG `Data`, or without PyG a plain object, with `x`, `edge_index`, `y`, `n_id`,
    `batch_size`, `num_sampled_nodes` and `num_sampled_edges`; and with `edge_weight` or `edge_type`
    if the data set has weights or relations. Its tensors are not copied.

    `labels[y]` names a class, and `relations[edge_type]` a relation. Those that were imported as
    small integers keep them.

    `input_nodes` is "train", "valid" or "test", a mask, or numbers of nodes; by default, all.
    `memory` covers the loader and its last two batches. Each iteration is a new epoch, and ends the
    one before. Without a `seed`, it draws one from PyTorch's generator.
    """

    def __init__(
        self,
        dataset: PathLike,
        num_neighbors: Sequence[int],
        *,
        input_nodes: Any = None,
        batch_size: int = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        seed: int | None = None,
        memory: int | str | None = None,
        threads: int | None = None,
    ) -> None:
        check_folder("dataset", dataset, "import_graph")
        named = isinstance(input_nodes, str) and input_nodes in SPLITS
        self._core = _core.Loader(
            dataset,
            fanout_of("num_neighbors", num_neighbors),
            whole("batch_size", batch_size, 1),
            SPLITS.index(input_nodes) if named else None,
            None if named or input_nodes is None else numbers_of(input_nodes, dataset),
            bool(shuffle),
            bool(drop_last),
            int(torch.randint(1 << 62, ())) if seed is None else whole("seed", seed, 0, 64),
            None if memory is None else str(memory),
            whole("threads", threads or 0, 0),
        )
        self.labels: list[str] = self._core.labels()
        self._numbers = None
        if self._core.has_classes():
            self.labels, self._numbers = renumbered(self.labels)
        self.relations, self._relation_numbers = renumbered(self._core.relations())
        self._batch = batch_type()
        self._turn = threading.Lock()
        self._epochs = 0

    def __len__(self) -> int:
        return self._core.batches()

    def __iter__(self) -> Iterator[Any]:
        with self._turn:
            self._core.start(self._epochs)
            self._epochs += 1
            epoch = self._epochs
        # No batch is held here while the next is made.
        return iter(lambda: self._next(epoch), None)

    def _next(self, epoch: int) -> Any:
        with self._turn:
            if epoch != self._epochs:
                raise Error("a newer iteration has ended this one; use two loaders", "usage")
            arrays = self._core.next()
        if arrays is None:
            return None
        nodes, edges, features, classes, targets, nodes_per_hop, edges_per_hop = arrays[:7]
        weights, relations = arrays[7:]
        if classes is not None and self._numbers is not None:
            classes[:] = self._numbers[classes]
        if relations is not None and self._relation_numbers is not None:
            relations[:] = self._relation_numbers[relations]
        of_edges = {}
        if self._core.has_weights():
            of_edges["edge_weight"] = tensor_of(weights, torch.float32)
        if self.relations:
            of_edges["edge_type"] = tensor_of(relations, torch.int64)
        rows = [
            None if a is None else torch.from_numpy(a).view(len(nodes), -1)
            for a in (features, targets)
        ]
        return self._batch(
            x=rows[0],
            edge_index=tensor_of(edges, torch.int64).view(2, sum(edges_per_hop)),
            y=rows[1] if classes is None else torch.from_numpy(classes),
            n_id=torch.from_numpy(nodes),
            num_nodes=len(nodes),
            batch_size=nodes_per_hop[0],
            num_sampled_nodes=nodes_per_hop,
            num_sampled_edges=edges_per_hop,
            **of_edges,
        )

    def ids(self, n_id: Any) -> list[str]:
        """The ids that these nodes were imported with."""
        with self._turn:
            return self._core.ids(np.ascontiguousarray(to_numpy(n_id), np.int64))
