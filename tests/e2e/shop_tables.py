"""A small shop in plain tables, imported in two segments, and a slow sampler of it."""

import numpy as np
import pandas as pd
import sluice as api

USERS, ITEMS, ORDERS, LAST_DAY = 60, 25, 400, 100
FOLLOWS, RATES = ("users", "follows", "users"), ("users", "rates", "items")
NO_TIME = -1


def make_tables(seed=0):
    """Times are whole days, so many are equal. Ids ascend with time, as a node's number does."""
    rng = np.random.default_rng(seed)

    def days(count):
        return np.sort(rng.integers(LAST_DAY, size=count))

    users = pd.DataFrame({"id": range(USERS), "day": days(USERS) // 2, "age": rng.random(USERS)})
    users["land"] = rng.choice(["de", "fr", "us"], USERS)
    users.loc[3, "age"] = np.nan
    orders = pd.DataFrame({"id": range(ORDERS), "day": days(ORDERS), "price": rng.random(ORDERS)})
    orders["user"] = (rng.random(ORDERS) ** 2 * USERS).astype(int)
    orders["item"] = pd.Series(rng.integers(ITEMS, size=ORDERS), dtype="Int64").mask(
        orders.id % 9 == 0
    )
    follows = pd.DataFrame(rng.integers(USERS, size=(500, 2)), columns=["a", "b"])
    follows = follows.assign(day=days(500), close=rng.random(500)).query("a != b")
    rates = pd.DataFrame({"a": rng.integers(USERS, size=300), "b": rng.integers(ITEMS, size=300)})
    rates = rates.drop_duplicates().assign(stars=lambda table: rng.random(len(table)) + 1)
    churn = pd.DataFrame([(user, day) for day in (20, 45, 70, 95) for user in range(USERS)])
    churn = churn.set_axis(["user", "day"], axis=1).assign(gone=rng.integers(2, size=4 * USERS))
    items = pd.DataFrame({"id": range(ITEMS), "size": rng.random(ITEMS)})
    tables = {"users": users, "items": items, "orders": orders, "follows": follows}
    return tables | {"rates": rates, "churn": churn}


def schema_of(tables, link_task):
    """It names only the tables that are given."""
    timed = {"time": "day", "time_unit": "days"}
    keys = {"user": "users", "item": "items"}
    by_day = {"valid_from": 70, "test_from": 90}
    schema = {
        "nodes": {
            "users": {"id": "id", **timed},
            "items": {"id": "id"},
            "orders": {"id": "id", "references": keys, **timed},
        },
        "edges": {
            "follows": {"src": {"a": "users"}, "dst": {"b": "users"}, **timed},
            "rates": {"src": {"a": "users"}, "dst": {"b": "items"}, "weight": "stars"},
        },
        "tasks": {"churn": {"node": {"user": "users"}, "label": "gone", "split": by_day, **timed}},
    }
    schema = {
        section: {
            name: one | {"file": tables[name]} for name, one in some.items() if name in tables
        }
        for section, some in schema.items()
    }
    if link_task:
        schema["tasks"]["will_follow"] = {"edges": "follows", "split": by_day}
    return schema


def import_shop(folder, tables, link_task=True):
    """The orders and follows of the last third of the days come in an append."""
    late = {name: tables[name].query("day >= 66") for name in ("orders", "follows")}
    early = tables | {name: tables[name].query("day < 66") for name in late}
    api.Engine().import_graph(folder / "parent", schema=schema_of(early, link_task))
    api.Engine().append(folder / "parent", folder / "shop", schema=schema_of(late, link_task))
    return folder / "shop"


class Reference:
    """`lists[edge type][dst]` has each edge's time, source, and `close` or `stars` if any."""

    def __init__(self, tables):
        self.known = {name: tables[name].day.to_numpy() for name in ("users", "orders")}
        self.known["items"] = np.full(ITEMS, NO_TIME)
        orders, follows, rates = tables["orders"], tables["follows"], tables["rates"]
        with_item = orders.dropna()
        self.lists = {}
        self.add(("orders", "user", "users"), orders.id, orders.user)
        self.add(("orders", "item", "items"), with_item.id, with_item["item"])
        self.add(FOLLOWS, follows.a, follows.b, follows.day, follows.close)
        self.add(RATES, rates.a, rates.b, values=rates.stars)

    def add(self, edge_type, sources, destinations, days=None, values=None):
        src, name, dst = edge_type
        days = [NO_TIME] * len(sources) if days is None else days
        values = [None] * len(sources) if values is None else map(float, values.astype("float32"))
        forward = self.lists[edge_type] = {}
        backward = self.lists[dst, f"rev_{name}", src] = {}
        for a, b, day, value in zip(sources, destinations, days, values, strict=True):
            forward.setdefault(b, []).append((max(day, self.known[src][a]), a, value))
            backward.setdefault(a, []).append((max(day, self.known[dst][b]), b, value))

    def sample(self, seeds, time, hops, hidden=()):
        """The edges, as (type, src, dst, value), of the past of `seeds`, which are (type, node).
        Those whose (type, src, dst) is `hidden` are left out."""
        seen, frontier, edges = set(seeds), set(seeds), []
        for _ in range(hops):
            drawn = [
                (edge_type, src, node, value)
                for name, node in frontier
                for edge_type, lists in self.lists.items()
                if edge_type[2] == name and self.known[name][node] <= time
                for known, src, value in lists.get(node, [])
                if known <= time and (edge_type, src, node) not in hidden
            ]
            edges += drawn
            frontier = {(edge_type[0], src) for edge_type, src, _, _ in drawn} - seen
            seen |= frontier
        return sorted(edges)


def edges_of(batch, tree=None):
    """A batch's edges in the form of Reference.sample. `tree` keeps those of one input."""
    found = []
    for edge_type, store in batch.edge_items():
        src, dst = batch[edge_type[0]], batch[edge_type[2]]
        values = store.get("edge_weight", store.get("edge_attr"))
        for i, (a, b) in enumerate(store.edge_index.T.tolist()):
            if tree is None or dst.batch[b] == tree:
                assert tree is None or src.batch[a] == tree
                value = None if values is None else values[i].item()
                found.append((edge_type, src.n_id[a].item(), dst.n_id[b].item(), value))
    return sorted(found)


def contents(batch, without=()):
    """All of a batch as plain values, which compare with ==."""
    return [
        (name, np.asarray(value).tobytes())
        for store in batch.stores
        for name, value in store.items()
        if name not in without
    ]
