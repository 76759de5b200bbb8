"""A data set's types, under the names that PyG gives them, and its times as PyG's numbers."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._checks import check_folder, fanout_of
from ._error import Error
from ._hetero import EdgeType
from ._inputs import PathLike, to_numpy

SECOND = 10**9
# The nanoseconds in each of a schema's units.
UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "seconds": SECOND}
UNITS |= {"minutes": 60 * SECOND, "hours": 3600 * SECOND, "days": 86400 * SECOND}
TICK = UNITS["us"]  # The library counts in these.


class Column(NamedTuple):
    """Where a batch has one column of the user's table."""

    encoding: str
    attribute: str  # "x" or "edge_attr" for numbers, and "codes" for categories and text.
    columns: slice  # Its part of each row of that attribute.
    categories: dict[int, str]  # The first 4,096 categories, by their codes.


def relation_of(src: str, name: str, dst: str) -> str:
    """An edge type's name without its ends, which PyG keeps apart, or its foreign key's table."""
    reverse = name.startswith("rev_")
    if reverse:
        src, name, dst = dst, name.removeprefix("rev_"), src
    if name.startswith(f"{src}__") and name.endswith(f"__{dst}"):
        name = name[len(src) + 2 : -len(dst) - 2] or name
    return "rev_" * reverse + name.removeprefix(f"{src}.")


def columns_of(described: dict[str, Any], numbers: str) -> dict[str, Column]:
    return {
        name: Column(encoding, "codes" if coded else numbers, slice(first, first + width), names)
        for name, encoding, coded, first, width, names in described["columns"]
    }


class Types:
    """`nodes` and `edges` describe each type in the library's order. They are empty for a data set
    of one type."""

    def __init__(self, dataset: PathLike, time_unit: str | None) -> None:
        check_folder("dataset", dataset, "import_graph")
        described = _core.types_of(dataset)
        self.node_count: int = described["node_count"]
        self.weighted: bool = described["weighted"]
        self.nodes: dict[str, dict[str, Any]] = {one["name"]: one for one in described["nodes"]}
        names = list(self.nodes)
        stored = [(names[one["src"]], one["name"], names[one["dst"]]) for one in described["edges"]]
        short = [(src, relation_of(src, name, dst), dst) for src, name, dst in stored]
        uses = Counter(short)
        # PyTorch takes no dot in the name of a module, and `to_hetero` names modules for relations.
        self.edges: dict[EdgeType, dict[str, Any]] = {
            (
                src,
                (relation if uses[src, relation, dst] == 1 else one["name"]).replace(".", "_"),
                dst,
            ): one
            for (src, relation, dst), one in zip(short, described["edges"], strict=True)
        }
        if time_unit is not None and time_unit not in UNITS:
            raise Error(f"time_unit is {time_unit!r}, and must be one of {list(UNITS)}", "usage")
        units = {
            one["time_unit"] for one in described["nodes"] + described["edges"] if one["timed"]
        }
        self.unit: int = (
            UNITS[time_unit] if time_unit else units.pop() if len(units) == 1 else SECOND
        )

    def columns(self) -> dict[str | EdgeType, dict[str, Column]]:
        found: dict[str | EdgeType, dict[str, Column]] = {}
        found.update((name, columns_of(one, "x")) for name, one in self.nodes.items())
        found.update((name, columns_of(one, "edge_attr")) for name, one in self.edges.items())
        return found

    def node_type(self, name: Any) -> str:
        if isinstance(name, str) and name in self.nodes:
            return name
        known = f"its types are {list(self.nodes)}" if self.nodes else "it has only one"
        raise Error(f"the data set has no node type {name!r}; {known}", "usage")

    def edge_type(self, name: Any) -> dict[str, Any]:
        """By its triple, its two ends or its relation, as in PyG; or by its name in the schema."""
        name = tuple(name) if isinstance(name, list) else name
        found = [one for one in self.edges.values() if one["name"] == name] or [
            one
            for (src, relation, dst), one in self.edges.items()
            if name in ((src, relation, dst), (src, dst), relation, f"{src}__{relation}__{dst}")
        ]
        if len(found) == 1:
            return found[0]
        known = f"its types are {list(self.edges)}" if self.edges else "it has only one"
        raise Error(f"the data set has {len(found) or 'no'} edge types {name!r}; {known}", "usage")

    def fanouts(self, num_neighbors: Any) -> dict[str, Any]:
        """The library's options for a list, a dict by edge type, or PyG's `NumNeighbors`."""
        default = getattr(num_neighbors, "default", None)
        if hasattr(num_neighbors, "default"):
            num_neighbors = num_neighbors.values
        if not isinstance(num_neighbors, Mapping):
            return {"fanout": fanout_of("num_neighbors", num_neighbors)}
        own = {
            self.edge_type(name)["name"]: fanout_of("num_neighbors", hops)
            for name, hops in num_neighbors.items()
        }
        missing = [name for name, one in self.edges.items() if one["name"] not in own]
        if default is None and (missing or not own):
            raise Error(f"num_neighbors lacks the edge types {missing}; give 0 for none", "usage")
        fanout = next(iter(own.values())) if default is None else default
        return {"fanout": fanout_of("num_neighbors", fanout), "edge_fanouts": own}

    def to_ticks(self, name: str, times: Any) -> Any:
        """Numbers in the data set's unit, or NumPy's or pandas' dates, as the library's times."""
        dates = getattr(getattr(times, "dtype", None), "kind", "") == "M"
        array = np.asarray(times, "datetime64[us]") if dates else to_numpy(times)
        if array.ndim != 1 or array.size == 0 or array.dtype.kind not in "iufM":
            raise Error(f"{name} must have a number or a datetime64 for each input", "usage")
        if array.dtype.kind == "M":
            return array.astype("datetime64[us]").astype(np.int64)
        ticks = array.astype(np.float64) * (self.unit / TICK)
        if not (np.abs(ticks) < 2**62).all():
            raise Error(f"{name} has a time that is missing or too large; check time_unit", "input")
        if array.dtype.kind == "f":
            return ticks.round().astype(np.int64)
        return (
            -(-array.astype(np.int64) // TICK)
            if self.unit < TICK
            else array.astype(np.int64) * (self.unit // TICK)
        )

    def from_ticks(self, ticks: Any) -> Any:
        """Converts the library's times, in place, to whole units."""
        if self.unit < TICK:
            ticks *= TICK
        else:
            ticks //= self.unit // TICK
        return ticks
