"""sluice.Loader on typed data sets, against a slow sampler of their tables."""

import re

import numpy as np
import pandas as pd
import pytest
import sluice as api
import torch
from shop_tables import (
    FOLLOWS,
    LAST_DAY,
    USERS,
    Reference,
    contents,
    edges_of,
    import_shop,
    make_tables,
)
from test_python import python
from test_python_loader import least_memory
from torch_geometric.data import HeteroData
from torch_geometric.sampler import NumNeighbors
from torch_geometric.transforms import ToUndirected

TABLES = make_tables()
REFERENCE = Reference(TABLES)
SMALL = {"memory": "256MiB"}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return import_shop(tmp_path_factory.mktemp("shop"), TABLES)


def check_rows(batch):
    """Each node's values are its table's, and the counts of the hops add up."""
    for name, numbers in {"users": "age", "items": "size", "orders": "price"}.items():
        store, table = batch[name], TABLES[name].iloc[batch[name].n_id]
        assert np.array_equal(store.x, table[[numbers]].astype("float32"), equal_nan=True)
        assert name == "items" or np.array_equal(store.time, table.day)
        assert sum(store.num_sampled_nodes) == store.num_nodes == len(table)
    for (src, _, dst), store in batch.edge_items():
        hops = store.edge_index.split(store.num_sampled_edges, 1)
        for hop, (sources, destinations) in enumerate(hops):
            ends = np.cumsum([0, *batch[dst].num_sampled_nodes])
            assert all(ends[hop] <= node < ends[hop + 1] for node in destinations.tolist())
            assert (sources < sum(batch[src].num_sampled_nodes[: hop + 2])).all()
    assert batch.validate()


def test_each_example_of_a_split_has_its_label_and_a_subgraph_of_its_past(shop):
    loader = api.Loader(shop, [-1, -1], "train", batch_size=50, shuffle=True, **SMALL)
    examples = TABLES["churn"].query("day < 70").to_numpy().tolist()
    seen = []
    for batch in loader:
        check_rows(batch)
        users = batch["users"]
        seen += users.input_id.tolist()
        for tree, example in enumerate(users.input_id.tolist()):
            user, day, gone = examples[example]
            assert (users.n_id[tree], users.seed_time[tree], users.y[tree]) == (user, day, gone)
            if tree % 5 == 0:
                assert edges_of(batch, tree) == REFERENCE.sample([("users", user)], day, 2)
    assert sorted(seen) == list(range(len(examples))) != seen
    assert any(REFERENCE.known["users"][user] > day for user, day, _ in examples)


def test_without_times_the_seeds_share_one_subgraph_unless_it_is_disjoint(shop):
    seeds = [7, 2, 24]
    (batch,) = api.Loader(shop, [-1, -1], ("items", seeds), batch_size=3, **SMALL)
    check_rows(batch)
    assert batch["items"].n_id[:3].tolist() == seeds
    assert batch["items"].input_id.tolist() == [0, 1, 2]
    assert all(len(store.n_id.unique()) == store.num_nodes for store in batch.node_stores)
    assert edges_of(batch) == REFERENCE.sample([("items", i) for i in seeds], LAST_DAY, 2)
    assert "batch" not in batch["items"]
    (batch,) = api.Loader(shop, [-1], ("items", [7, 7]), batch_size=2, disjoint=True, **SMALL)
    assert edges_of(batch, 0) == edges_of(batch, 1) == REFERENCE.sample([("items", 7)], LAST_DAY, 1)


@pytest.mark.parametrize("strategy", ["last", "uniform"])
def test_a_fanout_takes_the_latest_edges_or_any_of_the_past(shop, strategy):
    fanouts = NumNeighbors({FOLLOWS: [3]}, default=[0])
    options = {"temporal_strategy": strategy, "batch_size": USERS, **SMALL}
    loader = api.Loader(shop, fanouts, "users", np.full(USERS, 80), **options)
    drawn = [set() for _ in range(USERS)]
    for _ in range(60):
        (batch,) = loader
        edges = batch[FOLLOWS]
        assert batch.num_edges == edges.num_edges
        for user, time, close in zip(edges.edge_index[1], edges.time, edges.edge_attr, strict=True):
            drawn[user].add((time.item(), close.item()))
    for user, found in enumerate(drawn):
        past = sorted((t, x) for t, _, x in REFERENCE.lists[FOLLOWS].get(user, []) if t <= 80)
        assert (edges.edge_index[1] == user).sum() == min(len(past), 3)
        if strategy == "uniform":
            assert found == set(past)
        else:
            assert sorted(time for time, _ in found) == [time for time, _ in past[-3:]]


def test_later_rows_change_no_batch(shop):
    options = {"batch_size": 32, "shuffle": True, "seed": 1, **SMALL}
    before, after = (
        list(map(contents, api.Loader(data, [3, 2], "train", **options)))
        for data in (shop.parent / "parent", shop)
    )
    assert before == after


def test_a_node_has_the_values_that_it_had_at_each_seeds_time(shop, tmp_path):
    changed = TABLES["users"].iloc[[5]].assign(day=80, age=7.0)
    schema = {"nodes": {"users": {"file": changed}}}
    api.Engine().append(shop, tmp_path / "changed", schema=schema)
    inputs = ("users", [5, 5, 5]), [80, 79, 99]
    (batch,) = api.Loader(tmp_path / "changed", [0], *inputs, batch_size=3, **SMALL)
    assert batch["users"].x[:, 0].tolist() == [7, np.float32(TABLES["users"].age[5]), 7]


def test_listed_nodes_get_the_labels_of_their_examples(shop):
    gone = TABLES["churn"].set_index(["user", "day"]).gone
    days = np.array([95, 20, 21], "datetime64[D]")
    for times in (days, days.astype(int), pd.Series(days).dt.tz_localize("UTC")):
        (batch,) = api.Loader(shop, [1], ("users", [4, 9, 9]), times, batch_size=3, **SMALL)
        assert batch["users"].y.tolist() == [gone[4, 95], gone[9, 20], -1]
        assert batch["users"].seed_time.tolist() == [95, 20, 21]
    with pytest.warns(UserWarning, match="see the rows that came after their labels"):
        api.Loader(shop, [1], "users", **SMALL)
    loader = api.Loader(
        shop, [1], ("orders", [399, 3]), time_attr="time", time_unit="hours", **SMALL
    )
    times = [batch["orders"].seed_time.item() for batch in loader]
    assert times == [24 * TABLES["orders"].day[order] for order in (399, 3)]


def test_categories_and_text_are_codes_that_the_columns_explain(tmp_path):
    notes = ["one two three four five", "two one one six seven", None]
    table = pd.DataFrame({"id": list("abc"), "kind": ["x", None, "y"], "note": notes, "z": 1.5})
    nodes = {"file": table, "id": "id", "encode": {"note": "text"}}
    edges = {"file": {"a": ["a"], "b": ["c"]}, "src": {"a": "n"}, "dst": {"b": "n"}}
    api.Engine().import_graph(
        tmp_path / "data", schema={"nodes": {"n": nodes}, "edges": {"e": edges}}
    )
    loader = api.Loader(tmp_path / "data", [1], batch_size=3, **SMALL)
    (batch,) = loader
    kind, note, z = loader.columns["n"].values()
    codes = batch["n"].codes
    assert [kind.categories.get(code) for code in codes[:, kind.columns][:, 0].tolist()] == [
        "x",
        None,
        "y",
    ]
    first, second, missing = (set(row) - {0} for row in codes[:, note.columns].tolist())
    assert (len(first), len(second), len(first & second), missing) == (5, 4, 2, set())
    assert batch["n"][z.attribute][:, z.columns].tolist() == [[1.5]] * 3
    assert loader.ids(batch["n"].n_id, "n") == list("abc")


def test_a_hetero_data_comes_back_under_its_own_names(tmp_path):
    torch.manual_seed(0)
    data = HeteroData()
    data["paper"].x, data["paper"].y = torch.randn(30, 4), torch.randint(2, 5, (30,))
    data["paper"].train_mask = torch.arange(30) % 3 == 1
    data["author"].num_nodes = data["venue"].num_nodes = 9
    for name in ("author", "venue"):
        pairs = torch.randperm(270)[:80].sort().values
        data[name, "to", "paper"].edge_index = torch.stack([pairs % 9, pairs // 9])
        data[name, "to", "paper"].edge_attr = torch.randn(80, 2)
    data = ToUndirected()(data)
    api.Engine().import_graph(tmp_path / "data", data)
    for inputs in ("train", ("paper", data["paper"].train_mask)):
        loader = api.Loader(tmp_path / "data", [2, 2], inputs, batch_size=10, **SMALL)
        (batch,) = loader
        papers = batch["paper"]
        assert set(batch.edge_types) == set(loader.metadata()[1]) == set(data.edge_types)
        assert torch.equal(papers.x, data["paper"].x[papers.n_id])
        assert papers.input_id.tolist() == list(range(1, 30, 3))
        assert torch.equal(papers.y, data["paper"].y[papers.input_id])
        edges, original = batch["author", "paper"], data["author", "paper"]
        ends = [batch["author"].n_id[edges.edge_index[0]], papers.n_id[edges.edge_index[1]]]
        assert torch.equal(torch.stack(ends), original.edge_index[:, edges.e_id])
        assert torch.equal(edges.edge_attr, original.edge_attr[edges.e_id])


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """50,000 nodes of one type, with 51 MB of features and with timed edges."""
    rng = np.random.default_rng(0)
    data = HeteroData()
    data["n"].x = torch.tensor(rng.random((50000, 256), np.float32))
    data["n", "e", "n"].edge_index = torch.tensor(rng.integers(50000, size=(2, 300000)))
    data["n", "e", "n"].time = torch.tensor(rng.integers(1, 100, size=300000))
    folder = tmp_path_factory.mktemp("wide") / "data"
    api.Engine().import_graph(folder, data)
    return folder


def test_the_budget_and_the_threads_change_no_batch(wide):
    """The first inputs have no past, so a window that is sized by their batch does not fit."""
    arguments = wide, [4, 3], ("n", range(640)), [0] * 32 + [90] * 608
    options = {"batch_size": 32, "seed": 3}
    least = least_memory(*arguments, **options)
    roomy = list(map(contents, api.Loader(*arguments, **options, memory="1GiB", threads=1)))
    for extra in (0, 3, 20):
        loader = api.Loader(*arguments, **options, memory=least + (extra << 20), threads=3)
        assert list(map(contents, loader)) == roomy, extra


def test_it_stays_inside_its_budget(wide):
    code = """
import sluice, sys, torch_geometric
def resident(key):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(key))
next(iter(sluice.Loader(sys.argv[1], [1], memory="16MiB")))
open("/proc/self/clear_refs", "w").write("5")
before = resident("VmRSS")
inputs = ("n", range(4000)), [90] * 4000
loader = sluice.Loader(sys.argv[1], [4, 3], *inputs, batch_size=64, memory="40MiB")
print(sum(batch["n"].x.nbytes for batch in loader) >> 20, (resident("VmHWM") - before) >> 10)
"""
    done = python(code, wide)
    assert done.returncode == 0, done.stderr
    moved, growth = map(int, done.stdout.split())
    assert growth <= 40 < moved


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"input_nodes": "user"}, "has no node type 'user'; its types are ['items', "),
        ({"input_nodes": [1, 2]}, "give input_nodes as (type, nodes)"),
        ({"input_nodes": ("items", [25])}, "its items are numbered from 0 to 24"),
        ({"input_nodes": ("items", [1, 1])}, "twice"),
        ({"input_nodes": ("items", "train")}, "has no task on items"),
        ({"task": "chrun"}, 'has no task "chrun" on nodes; give the loader one of these'),
        ({"input_time": [1]}, "a split has its own times"),
        ({"input_nodes": "items", "input_time": [1]}, "25 inputs but 1 times"),
        ({"input_nodes": ("items", [1]), "input_time": [np.nan]}, "missing or too large"),
        ({"input_nodes": ("items", [1]), "input_time": np.array(["NaT"], "M8[s]")}, "missing time"),
        ({"input_nodes": "items", "time_attr": "time"}, "the type items has no times"),
        ({"num_neighbors": {FOLLOWS: [1]}}, "lacks the edge types"),
        ({"num_neighbors": NumNeighbors({FOLLOWS: [1]}, [1, 1])}, "give 2 hops"),
        ({"num_neighbors": []}, "lists 0 hops"),
        ({"temporal_strategy": "latest"}, "temporal_strategy must be one of"),
        ({"time_unit": "weeks"}, "time_unit is 'weeks'"),
        ({"replace": True}, "does not take replace=True"),
        ({"batchsize": 3}, "has no argument 'batchsize'"),
    ],
)
def test_bad_arguments_are_named(shop, arguments, message):
    with pytest.raises(api.Error, match=re.escape(message)):
        api.Loader(shop, **{"num_neighbors": [2], "input_nodes": "train"} | arguments)


def test_a_graph_of_one_type_refuses_what_needs_types(small_graph):
    for arguments in ({"disjoint": True}, {"time_attr": "time"}, {"input_nodes": ("a", None)}):
        with pytest.raises(api.Error, match=r"has one type|has only one"):
            api.Loader(small_graph, [2], **arguments)
