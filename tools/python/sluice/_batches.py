"""From the library's flat arrays to the attributes of PyG's stores, without a copy."""

import importlib
from types import SimpleNamespace
from typing import Any

import numpy as np

from ._torch import installed, to_tensor
from ._types import Types

MOST_CLASSES = 65_536

Arrays = dict[str, Any]  # A batch, or one type's part of it, as the module gives it.
Store = dict[str, Any]  # The attributes of a `Data`, or of one type of a `HeteroData`.
Stores = dict[Any, Store]  # By node type and edge type. A data set of one type has only None.


class Names:
    """Names that are all small integers become their own numbers, as PyTorch takes classes."""

    def __init__(self, stored: list[str], renumber: bool = True) -> None:
        small = all(name.isdecimal() and name == str(int(name) % MOST_CLASSES) for name in stored)
        numbers = list(map(int, stored)) if small and renumber else []
        moves = numbers != list(range(len(numbers)))
        self.names = list(map(str, range(max(numbers) + 1))) if moves else stored
        # The number of each stored place, and then that of none.
        self._numbers = np.array([*numbers, -1]) if moves else None

    def renumber(self, places: Any) -> Any:
        if self._numbers is not None:
            places[:] = self._numbers[places]
        return places


def labels_of(arrays: Arrays, labels: Names) -> Store:
    if arrays["classes"].size:
        return {"y": labels.renumber(arrays["classes"])}
    return {"y": arrays["targets"].reshape(-1, len(labels.names))} if arrays["targets"].size else {}


def one_type_store(arrays: Arrays, types: Types, relations: Names, edge_ids: bool) -> Store:
    count = len(arrays["nodes"])
    store = {
        "x": arrays["features"].reshape(count, -1) if arrays["features"].size else None,
        "edge_index": arrays["edges"].reshape(2, -1),
        "y": None,
        "n_id": arrays["nodes"],
        "num_nodes": count,
        "num_sampled_nodes": arrays["nodes_per_hop"],
        "num_sampled_edges": arrays["edges_per_hop"],
    }
    if edge_ids:
        store["e_id"] = arrays["edge_ids"]
    if types.weighted:
        store["edge_weight"] = arrays["edge_weights"]
    if relations.names:
        store["edge_type"] = relations.renumber(arrays["edge_relations"])
    return store


def rows_of(
    arrays: Arrays, described: dict[str, Any], types: Types, numbers: str, time: str
) -> Store:
    """What nodes and edges both have. `numbers` and `time` name two of the attributes."""
    store = {}
    if described["feature_dim"]:
        store[numbers] = arrays["features"].reshape(-1, described["feature_dim"])
    if described["code_dim"]:
        store["codes"] = arrays["codes"].reshape(-1, described["code_dim"])
    if described["timed"]:
        store[time] = types.from_ticks(arrays["times"])
    return store


def typed_stores(
    arrays: Arrays, types: Types, disjoint: bool, edge_ids: bool, edge_time: str
) -> Stores:
    stores: Stores = {}
    for (name, described), nodes in zip(types.nodes.items(), arrays["nodes"], strict=True):
        store = stores[name] = rows_of(nodes, described, types, "x", "time")
        store |= {"n_id": nodes["ids"], "num_nodes": len(nodes["ids"])}
        store["num_sampled_nodes"] = nodes["per_hop"]
        if disjoint:
            store["batch"] = nodes["inputs"]
    for (triple, described), edges in zip(types.edges.items(), arrays["edges"], strict=True):
        store = stores[triple] = rows_of(edges, described, types, "edge_attr", edge_time)
        store |= {"edge_index": edges["ends"].reshape(2, -1), "num_sampled_edges": edges["per_hop"]}
        if edge_ids:
            store["e_id"] = edges["ids"]
        if described["weighted"]:
            store["edge_weight"] = edges["weights"]
    return stores


def batch_of(stores: Stores, pin: bool) -> Any:
    """A `Data` or a `HeteroData`. Without PyG, a plain object or a dict of those."""
    for store in stores.values():
        for name, value in store.items():
            if isinstance(value, np.ndarray):
                store[name] = to_tensor(value, pin)
    if not installed("torch_geometric"):
        plain = {name: SimpleNamespace(**store) for name, store in stores.items()}
        return plain.get(None, plain)
    pyg = importlib.import_module("torch_geometric.data")
    if None in stores:
        return pyg.Data(**stores[None])
    batch = pyg.HeteroData()
    for name, store in stores.items():
        batch[name].update(store)
    return batch
