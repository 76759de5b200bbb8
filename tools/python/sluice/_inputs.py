"""Arrays of any kind, and a PyG `Data` as the inputs of an import."""

import importlib
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._error import Error

PathLike = str | os.PathLike[str]

MASKS = {"train": "train_mask", "valid": "val_mask", "test": "test_mask"}
# The keyword of import_graph that each attribute of a PyG Data stands for.
OF_NODES = {"features": "x", "labels": "y"} | MASKS
# Other usual names of attributes. `from_networkx` gives "weight".
ALIASES = {"valid_mask": "val_mask", "weight": "edge_weight"}


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def import_pyarrow(user: str) -> Any:
    """`user` is what needs it, for the error."""
    try:
        return importlib.import_module("pyarrow")
    except ImportError as error:
        raise Error(f"{user} needs pyarrow; run `pip install pyarrow`", "usage") from error


def to_numpy(value: Any) -> Any:
    if not hasattr(value, "detach"):
        return np.asarray(value)
    value = value.detach().cpu().to_dense()
    return (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy()


def holds_data(attribute: Any) -> bool:
    """A lone word or number, such as `num_nodes`, only describes a graph."""
    return not isinstance(attribute, str | int | float | np.generic)


def attributes_of(data: Any, drop: str | Iterable[str], flags: dict[str, Any]) -> dict[str, Any]:
    """Those of a PyG `Data` that import takes. Any other that holds data must be in `drop`, or be
    given as one of `flags`."""
    if getattr(data, "edge_index", None) is None:
        raise Error(
            "`data` must be a PyG HeteroData, or a Data with an edge_index; "
            "give files, arrays and tables by keyword, such as edges=",
            "usage",
        )
    dropped = {drop} if isinstance(drop, str) else set(drop)
    kept = {name: value for name, value in data if name not in dropped or name == "edge_index"}
    for alias, name in ALIASES.items():
        if (
            alias in kept
            and name not in kept
            and (name != "edge_weight" or data.is_edge_attr(alias))
        ):
            kept[name] = kept.pop(alias)
    lost = sorted(
        name
        for name, value in kept.items()
        if name not in ("edge_index", "edge_weight", *OF_NODES.values())
        and holds_data(value)
        and not any(value is given for given in flags.values())
    )
    if lost:
        raise Error(
            f"a data set has no place for the Data's {', '.join(lost)}; "
            f"pass drop={sorted({*lost, *dropped})} to import the rest. "
            "Values of nodes can join x, one number for each edge can be edge_weight, "
            "and relations can come as triples=",
            "input",
        )
    return kept


def reading_of_labels(kept: dict[str, Any]) -> dict[str, Any]:
    """The flags that the type of `y` decides: floats are real values, and integers are classes."""
    y = to_numpy(kept["y"])
    several = y.ndim > 1 and y.shape[1] > 1
    if y.dtype.kind != "f":
        return {} if several else {"label_kind": "class"}
    if several and np.isin(y[~np.isnan(y)], (0, 1)).all():
        raise Error(
            "y has several columns of floats that are all 0 or 1; "
            'pass label_kind="multi-label" or label_kind="real"',
            "input",
        )
    return {"label_kind": "real"}


def minus_one_means_no_label(kept: dict[str, Any]) -> bool:
    """As is usual in PyG, unless a mask holds a node that has it."""
    y = to_numpy(kept["y"])
    if y.dtype.kind != "i" or y.size != len(y):
        return False
    masks = [to_numpy(kept[name]) for name in MASKS.values() if name in kept]
    return not any(
        len(mask) == len(y) and mask[y.ravel() == -1].any() for mask in masks if mask.dtype == bool
    )


def inputs_of_data(data: Any, drop: str | Iterable[str], flags: dict[str, Any]) -> dict[str, Any]:
    """The keywords of an import of a PyG `Data`, with `flags` in place of any that they name."""
    kept = attributes_of(data, drop, flags)
    # Named columns leave no doubt which way round an edge_index of two edges is.
    edges = dict(zip(("src", "dst"), to_numpy(data.edge_index), strict=True))
    if "edge_weight" in kept:
        edges["weight"] = to_numpy(kept["edge_weight"]).reshape(-1)
    inputs: dict[str, Any] = {"node_count": data.num_nodes, "first_id": 0}
    inputs["edges"] = edges if len(edges) > 2 or data.num_edges <= 2 else data.edge_index.T
    # An undirected Data lists both directions itself.
    inputs["directed"] = not flags.get("undirected")
    inputs |= {flag: kept.get(name) for flag, name in OF_NODES.items()}
    if "y" in kept and "labels" not in flags:
        if flags.get("label_kind") is None:
            inputs |= reading_of_labels(kept)
        if minus_one_means_no_label(kept) and flags.get("label_kind") != "real":
            inputs["unlabelled"] = -1
    return inputs | flags
