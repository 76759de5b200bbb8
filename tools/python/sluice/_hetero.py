"""From a PyG `HeteroData` to a schema whose tables are in memory."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._error import Error
from ._inputs import MASKS, holds_data, minus_one_means_no_label, reading_of_labels, to_numpy

EdgeType = tuple[str, str, str]
Attributes = dict[str, Any]
Entry = dict[str, Any]  # What a schema says of one node type, edge type or task.

OF_TASKS = ("y", *MASKS.values())
OF_EDGES = ("edge_index", "edge_attr", "edge_weight", "time")
# Other usual names of attributes.
NODE_ALIASES = {"valid_mask": "val_mask"}
EDGE_ALIASES = {"weight": "edge_weight", "edge_time": "time"}
# The keywords of import_graph that go into the schema, and not to the command.
SCHEMA_KEYWORDS = ("directed", "label_kind", "split_ratio", "time_unit", "unlabelled")


def attributes_of(store: Any, dropped: set[str], aliases: dict[str, str]) -> Attributes:
    kept = {
        name: value
        for name, value in store.items()
        if holds_data(value) and (name not in dropped or name == "edge_index")
    }
    return {
        aliases[name] if name in aliases and aliases[name] not in kept else name: value
        for name, value in kept.items()
    }


def check_nothing_is_lost(
    data: Any, nodes: dict[str, Attributes], edges: dict[EdgeType, Attributes], dropped: set[str]
) -> None:
    lost = set(attributes_of(data.stores[0], dropped, {}))  # Those of the graph as a whole.
    for kept in nodes.values():
        lost |= kept.keys() - {"x", "time", *(OF_TASKS if "y" in kept else ())}
    for edge_type, kept in edges.items():
        if kept and "edge_index" not in kept:
            raise Error(f"the edge type {edge_type} has no edge_index", "input")
        lost |= kept.keys() - set(OF_EDGES)
    if lost:
        raise Error(
            f"a data set has no place for the HeteroData's {', '.join(sorted(lost))}; "
            f"pass drop={sorted(lost | dropped)} to import the rest. "
            "Values of nodes can join x, and those of edges edge_attr",
            "input",
        )


def rows_of(kept: Attributes, name: str, count: int, owner: object) -> Any:
    """An attribute as a matrix with a row for each of the `count` nodes or edges of `owner`."""
    array = to_numpy(kept[name])
    if array.shape[:1] != (count,):
        raise Error(f"{name} of {owner!r} has the shape {array.shape}, not {count} rows", "input")
    return array.reshape(count, int(np.prod(array.shape[1:])))


def column_of(kept: Attributes, name: str, count: int, owner: object) -> Any:
    rows = rows_of(kept, name, count, owner)
    if rows.shape[1] != 1:
        raise Error(f"{name} of {owner!r} has {rows.shape[1]} columns; choose one", "input")
    return rows[:, 0]


def table_of(columns: dict[str, Any], kept: Attributes, owner: object, time_unit: Any) -> Entry:
    """An entry's `file`, which has `columns`, and the time among `kept` if there is one."""
    if "time" not in kept:
        return {"file": columns}
    times = column_of(kept, "time", len(next(iter(columns.values()))), owner)
    unit = {} if time_unit is None else {"time_unit": time_unit}
    return {"file": columns | {"time": times}, "time": "time"} | unit


def count_of(store: Any) -> Any:
    """The nodes of a type, or None if nothing tells. PyG does not count them by labels or times."""
    if "num_nodes" not in store:
        for name in ("x", "y", "time"):
            if name in store:
                return len(store[name])
    return store.num_nodes


def node_entry(name: str, kept: Attributes, count: int | None, given: dict[str, Any]) -> Entry:
    if count is None:
        return {}
    entry = table_of({"id": np.arange(count)}, kept, name, given["time_unit"]) | {"id": "id"}
    if "x" in kept:
        entry["vectors"] = rows_of(kept, "x", count, name).astype(np.float32, copy=False)
    return entry


def splits_of(name: str, kept: Attributes, count: int) -> Any:
    """Each node's split by name, or None for a node that is in no mask."""
    splits = np.full(count, None)
    taken = np.zeros(count, bool)
    for split, attribute in MASKS.items():
        if attribute not in kept:
            continue
        mask = column_of(kept, attribute, count, name)
        if mask.dtype != bool:
            raise Error(f"{attribute} of {name!r} holds {mask.dtype}, not booleans", "input")
        if (both := np.flatnonzero(mask & taken)).size:
            raise Error(f"node {both[0]} of {name!r} is in two masks", "input")
        splits[mask] = split
        taken |= mask
    return splits


def labelled_rows(name: str, kept: Attributes, y: Any, kind: str, unlabelled: Any) -> Any:
    """A mask of the nodes that have a label."""
    if unlabelled is None and kind == "class" and y.dtype.kind == "i" and (y == -1).any():
        if not minus_one_means_no_label(kept):
            raise Error(
                f"a mask of {name!r} holds a node whose y is -1; pass unlabelled=-1 if that is no "
                'label, or unlabelled="" if it is a class',
                "input",
            )
        unlabelled = -1
    missing = np.isnan(y) if y.dtype.kind == "f" else np.zeros(y.shape, bool)
    if unlabelled not in (None, ""):
        missing |= y == np.asarray(unlabelled).astype(str if y.dtype.kind == "U" else float)
    return ~missing.all(axis=1)


def task_entry(name: str, kept: Attributes, count: int, given: dict[str, Any]) -> Entry:
    y = rows_of(kept, "y", count, name)
    kind = given["label_kind"] or reading_of_labels(kept).get("label_kind", "multi-label")
    labels = {"y": y[:, 0]} if y.shape[1] == 1 else {f"y{i}": one for i, one in enumerate(y.T)}
    columns = {"id": np.arange(count)} | labels
    split = {} if given["split_ratio"] is None else {"split": given["split_ratio"]}
    if any(mask in kept for mask in MASKS.values()):
        if split:
            raise Error(f"{name!r} has masks; drop them, or leave split_ratio out", "usage")
        columns["split"], split = splits_of(name, kept, count), {"split": "split"}
    entry = table_of(columns, kept, name, given["time_unit"])
    labelled = labelled_rows(name, kept, y, kind, given["unlabelled"])
    entry["file"] = {column: values[labelled] for column, values in entry["file"].items()}
    label = "y" if len(labels) == 1 else list(labels)
    return entry | {"node": {"id": name}, "label": label, "kind": kind} | split


def same_edges(first: Any, second: Any) -> bool:
    """Whether two arrays of the shape of an edge_index have the same edges, in any order."""
    return bool(
        first.shape == second.shape
        and np.array_equal(first[:, np.lexsort(first)], second[:, np.lexsort(second)])
    )


def has_reverse(edge_type: EdgeType, edges: dict[EdgeType, Attributes]) -> bool:
    """Whether an edge type, perhaps this one, is its reverse by name or by its edges."""
    src, name, dst = edge_type
    turned = to_numpy(edges[edge_type]["edge_index"])[::-1]
    return any(
        other == f"rev_{name}"
        or name == f"rev_{other}"
        or same_edges(turned, to_numpy(kept["edge_index"]))
        for (other_src, other, other_dst), kept in edges.items()
        if (other_src, other_dst) == (dst, src)
    )


def is_mirror(edge_type: EdgeType, edges: dict[EdgeType, Attributes]) -> bool:
    """Whether it is what `ToUndirected` adds, and so what an import adds by itself."""
    src, name, dst = edge_type
    kept, original = edges[edge_type], edges.get((dst, name.removeprefix("rev_"), src))
    if not name.startswith("rev_") or original is None or original.keys() != kept.keys():
        return False
    turned = original | {"edge_index": to_numpy(original["edge_index"])[::-1]}
    return all(np.array_equal(to_numpy(kept[key]), to_numpy(turned[key])) for key in kept)


def edge_entry(
    edge_type: EdgeType, edges: dict[EdgeType, Attributes], given: dict[str, Any]
) -> Entry:
    kept = edges[edge_type]
    src, dst = to_numpy(kept["edge_index"])
    entry = table_of({"src": src, "dst": dst}, kept, edge_type, given["time_unit"])
    entry |= {"src": {"src": edge_type[0]}, "dst": {"dst": edge_type[2]}}
    if "edge_weight" in kept:
        entry["file"]["weight"] = column_of(kept, "edge_weight", len(src), edge_type)
        entry["weight"] = "weight"
    if "edge_attr" in kept:
        rows = rows_of(kept, "edge_attr", len(src), edge_type)
        entry["vectors"] = rows.astype(np.float32, copy=False)
    return entry | {"reverse": not (given["directed"] or has_reverse(edge_type, edges))}


def names_of(edge_types: Iterable[EdgeType]) -> dict[EdgeType, str]:
    """Each type's relation. Types that share one are named in full, as PyG's modules name them."""
    uses = Counter(relation for _, relation, _ in edge_types)
    plain = {name for name, count in uses.items() if count == 1 and not name.startswith("rev_")}
    return {one: one[1] if one[1] in plain else "__".join(one) for one in edge_types}


def inputs_of_hetero_data(
    data: Any, drop: str | Iterable[str], flags: dict[str, Any]
) -> dict[str, Any]:
    """The keywords of an import of a PyG `HeteroData`."""
    if flags.get("schema") is not None:
        raise Error("give a HeteroData or a schema, not both", "usage")
    dropped = {drop} if isinstance(drop, str) else set(drop)
    given = {name: flags.get(name) for name in SCHEMA_KEYWORDS}
    nodes = {name: attributes_of(store, dropped, NODE_ALIASES) for name, store in data.node_items()}
    edges = {name: attributes_of(store, dropped, EDGE_ALIASES) for name, store in data.edge_items()}
    check_nothing_is_lost(data, nodes, edges, dropped)
    edges = {edge_type: kept for edge_type, kept in edges.items() if kept}
    if not given["directed"]:
        edges = {one: kept for one, kept in edges.items() if not is_mirror(one, edges)}
    # PyG makes an empty store for any name that is looked up.
    counts = {name: count_of(store) for name, store in data.node_items() if len(store) > 0}
    types = sorted({*counts, *(end for src, _, dst in edges for end in (src, dst))})
    schema = {
        "nodes": {
            name: node_entry(name, nodes.get(name, {}), counts.get(name), given) for name in types
        },
        "edges": {name: edge_entry(one, edges, given) for one, name in names_of(edges).items()},
        "tasks": {
            name: task_entry(name, kept, counts[name], given)
            for name, kept in nodes.items()
            if "y" in kept
        },
    }
    rest = {name: value for name, value in flags.items() if name not in given}
    rest["unlabelled"] = "" if given["unlabelled"] == "" else None  # Other rows have been left out.
    return rest | {"schema": {section: entries for section, entries in schema.items() if entries}}
