from typing import Any

import numpy as np

from . import _core
from ._base_loader import SPLITS, BaseLoader, is_split
from ._batches import Arrays, Stores, labels_of
from ._error import Error
from ._inputs import PathLike, to_numpy
from ._types import Types


def numbers_of(array: Any, count: int) -> Any:
    """The nodes that a mask, or a list of numbers, selects among `count`."""
    if array.ndim == 1 and array.dtype == bool:
        if len(array) != count:
            raise Error(f"input_nodes is a mask of {len(array)}, not one for each node", "usage")
        array = np.flatnonzero(array)
    if array.size == 0:
        raise Error("input_nodes selects no node", "usage")
    if array.ndim != 1 or array.dtype.kind not in "iu":
        raise Error(f"input_nodes must be one of {SPLITS}, a mask, or numbers of nodes", "usage")
    return np.ascontiguousarray(array, np.int64)


def type_and_nodes(input_nodes: Any, types: Types) -> tuple[str | None, Any]:
    pair = isinstance(input_nodes, tuple | list) and len(input_nodes) == 2
    if pair and isinstance(input_nodes[0], str):
        return types.node_type(input_nodes[0]), input_nodes[1]
    if not types.nodes or input_nodes is None or is_split(input_nodes):
        return None, input_nodes
    if isinstance(input_nodes, str):
        return types.node_type(input_nodes), None
    if len(types.nodes) > 1:
        raise Error(f"give input_nodes as (type, nodes), for one of {list(types.nodes)}", "usage")
    return next(iter(types.nodes)), input_nodes


class Loader(BaseLoader):
    """In place of PyG's `NeighborLoader`, for a data set on disk. It takes that class's arguments.

    A batch is a `Data`, or for a typed data set a `HeteroData`, and its tensors are not copied.
    `labels[y]` names a class, and `relations[edge_type]` a relation.

    `input_nodes` may also be "train", "valid" or "test": a split, of `task` if there are several.
    Under `torch.distributed` the ranks share a split, and with `distributed=True` any inputs.

    `memory` covers the loader and its last two batches. Each iteration is a new epoch, and ends the
    one before. Without a `seed`, it draws one from PyTorch's generator.
    """

    def __init__(
        self,
        dataset: PathLike,
        num_neighbors: Any,
        input_nodes: Any = None,
        input_time: Any = None,
        *,
        time_unit: str | None = None,
        **options: Any,
    ) -> None:
        types = Types(dataset, time_unit)
        node_type, nodes = type_and_nodes(input_nodes, types)
        inputs = types.fanouts(num_neighbors) | {"type": node_type or ""}
        masked = False
        if is_split(nodes):
            inputs["split"] = SPLITS.index(nodes)
        elif nodes is not None:
            count = types.nodes[node_type]["count"] if node_type else types.node_count
            array = to_numpy(nodes)
            inputs["nodes"], masked = numbers_of(array, count), array.dtype == bool
        if input_time is not None:
            inputs["times"] = types.to_ticks("input_time", input_time)
        super().__init__(dataset, types, inputs, is_split(nodes), **options)
        # As in PyG, a mask's inputs go by their nodes. A split is like a mask, unless it has times.
        self._inputs_are_nodes = masked or (is_split(nodes) and not self._timed)
        self.input_type: str | None = None
        if isinstance(self._core, _core.TypedLoader):
            self.input_type = list(types.nodes)[self._core.input_type()]

    def _add_inputs(self, arrays: Arrays, stores: Stores) -> None:
        store, ids = stores[self.input_type], arrays["input_ids"]
        if self._inputs_are_nodes:
            ids[:] = store["n_id"][: len(ids)]
        store |= labels_of(arrays, self._labels) | {"input_id": ids, "batch_size": len(ids)}
        if self._timed:
            store["seed_time"] = self._types.from_ticks(arrays["input_times"])
