from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core
from ._base_loader import SPLITS, BaseLoader, is_split
from ._batches import Arrays, Stores
from ._error import Error
from ._hetero import EdgeType
from ._inputs import PathLike, to_numpy
from ._types import Types

MODES = (None, "binary", "triplet")  # In the order of the library's enum.


def is_edge_type(value: Any) -> bool:
    names = value if isinstance(value, tuple | list) else [value]
    return bool(names) and all(isinstance(name, str) for name in names) and not is_split(names[-1])


def type_and_links(edge_label_index: Any, types: Types) -> tuple[str, Any]:
    """The edge type's name in the schema, if one is given; and its links, or None for all."""
    if is_edge_type(edge_label_index):
        return types.edge_type(edge_label_index)["name"], None
    pair = isinstance(edge_label_index, tuple | list) and len(edge_label_index) == 2
    if pair and is_edge_type(edge_label_index[0]):
        return types.edge_type(edge_label_index[0])["name"], edge_label_index[1]
    return "", edge_label_index


def ends_of(links: Any) -> dict[str, Any]:
    array = to_numpy(links)
    if array.size == 0:
        raise Error("edge_label_index has no link", "usage")
    if array.ndim != 2 or len(array) != 2 or array.dtype.kind not in "iu":
        raise Error("edge_label_index must be two rows of numbers of nodes", "usage")
    sources, destinations = (np.ascontiguousarray(row, np.int64) for row in array)
    return {"sources": sources, "destinations": destinations}


def negatives_of(neg_sampling: Any, ratio: float | None) -> tuple[str | None, float]:
    """The mode and the amount of PyG's `NegativeSampling`, or of what PyG would make one from."""
    given: Mapping[str, Any]
    if ratio:
        given = {"mode": "binary", "amount": ratio}
    elif neg_sampling is None:
        return None, 1
    elif isinstance(neg_sampling, tuple | list):
        given = dict(zip(("mode", "amount", "weight"), neg_sampling, strict=False))
    elif isinstance(neg_sampling, Mapping):
        given = neg_sampling
    else:
        given = vars(neg_sampling) if hasattr(neg_sampling, "amount") else {"mode": neg_sampling}
    if others := [key for key in given.keys() - {"mode", "amount"} if given[key] is not None]:
        raise Error(f"negatives are drawn uniformly; leave {others} out of neg_sampling", "usage")
    mode, amount = getattr(given.get("mode"), "value", given.get("mode")), given.get("amount", 1)
    if mode not in MODES[1:] or not isinstance(amount, int | float | np.number):
        raise Error(f"neg_sampling must have a mode among {MODES[1:]}, and a number", "usage")
    return mode, float(amount)


class LinkLoader(BaseLoader):
    """In place of PyG's `LinkNeighborLoader`. It takes that class's arguments, and a `Loader`'s.

    Unlike PyG's, it keeps a batch's own links, and their reverses, out of the batch's edges. A link
    that has a time sees only what came before that time.

    `edge_label_index` may also be "train", "valid" or "test": a split of a typed data set's link
    task. Under `torch.distributed` the ranks share all but a list of links.
    """

    def __init__(
        self,
        dataset: PathLike,
        num_neighbors: Any,
        edge_label_index: Any = None,
        edge_label: Any = None,
        edge_label_time: Any = None,
        *,
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        time_unit: str | None = None,
        **options: Any,
    ) -> None:
        types = Types(dataset, time_unit)
        edge_type, links = type_and_links(edge_label_index, types)
        self._mode, amount = negatives_of(neg_sampling, neg_sampling_ratio)
        inputs = types.fanouts(num_neighbors) | {"type": edge_type}
        inputs |= {"negatives": MODES.index(self._mode), "amount": amount}
        if is_split(links):
            inputs["split"] = SPLITS.index(links)
        elif links is not None:
            inputs |= ends_of(links)
        if edge_label_time is not None:
            inputs["times"] = types.to_ticks("edge_label_time", edge_label_time)
        self._edge_label = None if edge_label is None else self._checked(edge_label, inputs)
        super().__init__(dataset, types, inputs, "sources" not in inputs, **options)
        self.input_type: EdgeType | None = None
        if isinstance(self._core, _core.TypedLoader):
            self.input_type = list(types.edges)[self._core.input_type()]

    def _checked(self, edge_label: Any, inputs: dict[str, Any]) -> Any:
        labels = to_numpy(edge_label)
        if "sources" not in inputs:
            raise Error(
                "edge_label goes with a list of links, since a data set has its edges in another "
                "order; give them as edge_label_index",
                "usage",
            )
        if labels.shape[:1] != inputs["sources"].shape or labels.dtype.kind not in "biuf":
            raise Error("edge_label must have a number, or a row of them, for each link", "usage")
        if self._mode == "triplet":
            raise Error("triplets have no edge_label; leave it out", "usage")
        # As in PyG, the negatives' label is 0, and the others make way for it.
        return labels + 1 if self._mode == "binary" and labels.min() == 0 else labels

    def _add_inputs(self, arrays: Arrays, stores: Stores) -> None:
        ids, sources, destinations = arrays["input_ids"], arrays["sources"], arrays["destinations"]
        count, store = len(ids), stores[self.input_type]
        store["input_id"] = ids
        times = self._types.from_ticks(arrays["input_times"])
        if self._mode == "triplet":
            src, _, dst = self.input_type or (None, None, None)
            negatives = np.ascontiguousarray(destinations[count:].reshape(-1, count).T)
            stores[src]["src_index"] = sources
            stores[dst]["dst_pos_index"] = destinations[:count]
            stores[dst]["dst_neg_index"] = negatives[:, 0] if negatives.shape[1] == 1 else negatives
            if self._timed:
                stores[src]["seed_time"] = stores[dst]["seed_time"] = times
            return
        store["edge_label_index"] = np.stack([sources, destinations])
        if self._timed:
            store["edge_label_time"] = np.resize(times, len(sources))
        if self._edge_label is not None or self._mode == "binary":
            own = np.ones(count, np.float32) if self._edge_label is None else self._edge_label[ids]
            zeros = np.zeros_like(own, shape=(len(sources) - count, *own.shape[1:]))
            store["edge_label"] = np.concatenate([own, zeros])
