"""sluice.LinkLoader: its links and negatives, and the edges that it must keep from a batch."""

import re

import numpy as np
import pandas as pd
import pytest
import sluice as api
import torch
from shop_tables import (
    FOLLOWS,
    LAST_DAY,
    RATES,
    Reference,
    contents,
    edges_of,
    import_shop,
    make_tables,
)
from test_python_loader import least_memory
from torch_geometric.data import HeteroData
from torch_geometric.sampler import NegativeSampling

NODES = 400
TABLES = make_tables()
REFERENCE = Reference(TABLES)
SMALL = {"memory": "256MiB"}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return import_shop(tmp_path_factory.mktemp("shop"), TABLES)


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    """Directed and weighted, and a third of the edges have a reverse. They are in stored order."""
    rng = np.random.default_rng(0)
    pairs = rng.integers(NODES - 9, size=(1500, 2))
    edges = pd.DataFrame(np.concatenate([pairs, pairs[:300, ::-1]]), columns=["src", "dst"])
    edges = edges.query("src != dst").drop_duplicates().sort_values(["dst", "src"])
    edges["weight"] = rng.random(len(edges), np.float32) + 1
    data = tmp_path_factory.mktemp("links") / "data"
    api.Engine().import_graph(data, edges=edges, features=np.eye(NODES, 3), directed=True)
    return data, edges[["src", "dst"]].to_numpy(), edges.weight.to_numpy()


def pairs_of(array):
    return set(map(tuple, np.asarray(array).tolist()))


def test_a_batch_has_every_edge_of_its_ends_but_those_of_its_own_links(graph):
    data, edges, weights = graph
    options = {"neg_sampling_ratio": 0.5, "batch_size": 101, "shuffle": True, **SMALL}
    seen = []
    for batch in api.LinkLoader(data, [-1, 2], **options):
        count, links = len(batch.input_id), batch.n_id[batch.edge_label_index].T
        seen += batch.input_id.tolist()
        assert np.array_equal(links[:count], edges[batch.input_id])
        assert batch.edge_label.tolist() == [1] * count + [0] * -(-count // 2)
        assert batch.n_id[: batch.num_sampled_nodes[0]].tolist() == links.unique().tolist()
        drawn = batch.n_id[batch.edge_index].T
        assert np.array_equal(drawn, edges[batch.e_id])
        assert np.array_equal(batch.edge_weight, weights[batch.e_id])
        own = pairs_of(links[:count]) | pairs_of(links[:count].flip(1))
        into_ends = pairs_of(edges[np.isin(edges[:, 1], links)])
        assert pairs_of(drawn[: batch.num_sampled_edges[0]]) == into_ends - own
        assert not pairs_of(drawn) & own
    assert sorted(seen) == list(range(len(edges))) != seen


def test_labels_and_triplets_are_laid_out_as_in_pyg(graph):
    links, labels = torch.tensor([[5, 3, 5], [1, 5, 1]]), torch.tensor([2, 0, 1])

    def only_batch(*arguments, **options):
        (batch,) = api.LinkLoader(
            graph[0], [2], links, *arguments, batch_size=3, **options, **SMALL
        )
        return batch

    plain = only_batch(labels)
    assert torch.equal(plain.n_id[plain.edge_label_index], links)
    assert torch.equal(plain.edge_label, labels)
    assert "edge_label" not in only_batch()
    binary = only_batch(labels, neg_sampling={"mode": "binary", "amount": 2})
    assert binary.edge_label.tolist() == [3, 1, 2] + [0] * 6
    assert only_batch(neg_sampling="triplet").dst_neg_index.shape == (3,)
    triplets = only_batch(neg_sampling=NegativeSampling("triplet", 2000))
    assert torch.equal(
        triplets.n_id[torch.stack([triplets.src_index, triplets.dst_pos_index])], links
    )
    assert triplets.dst_neg_index.shape == (3, 2000)
    counts = triplets.n_id[triplets.dst_neg_index].flatten().bincount(minlength=NODES)
    assert 0 < counts.min() <= counts.max() < 3 * 6000 / NODES


def test_the_negatives_of_a_bipartite_graph_keep_to_their_sides(tmp_path):
    edges = np.random.default_rng(0).integers(30, size=(200, 2))
    api.Engine().import_graph(tmp_path / "data", edges=edges, bipartite=True)
    loader = api.LinkLoader(tmp_path / "data", [2], neg_sampling="binary", batch_size=999, **SMALL)
    (batch,) = loader
    for ends in batch.n_id[batch.edge_label_index]:
        positive, negative = np.split(np.array([name[:3] for name in loader.ids(ends)]), 2)
        assert np.array_equal(positive, negative)


@pytest.mark.parametrize("typed", [False, True])
def test_the_budget_and_the_threads_change_no_batch(graph, shop, typed):
    arguments = (shop, [3, 2], "train") if typed else (graph[0], [3, 2])
    options = {"neg_sampling": ("binary", 1.5), "batch_size": 40, "shuffle": True, "seed": 2}
    least = least_memory(*arguments, **options, loader=api.LinkLoader)
    tight = api.LinkLoader(*arguments, **options, memory=least, threads=3)
    roomy = api.LinkLoader(*arguments, **options, memory="1GiB", threads=1)
    assert list(map(contents, tight)) == list(map(contents, roomy))


def test_a_typed_batch_lacks_its_links_and_their_reverses(shop):
    seen = []
    for batch in api.LinkLoader(shop, [-1, -1], RATES, batch_size=90, shuffle=True, **SMALL):
        users, items = batch[RATES].edge_label_index
        ends = batch["users"].n_id[users].tolist(), batch["items"].n_id[items].tolist()
        links = list(zip(*ends, strict=True))
        seen += links
        hidden = {(RATES, a, b) for a, b in links}
        hidden |= {(("items", "rev_rates", "users"), b, a) for a, b in links}
        seeds = [("users", a) for a in ends[0]] + [("items", b) for b in ends[1]]
        assert edges_of(batch) == REFERENCE.sample(seeds, LAST_DAY, 2, hidden)
    assert sorted(seen) == sorted(pairs_of(TABLES["rates"][["a", "b"]]))


def test_a_reverse_that_the_user_named_is_hidden_too(tmp_path):
    data = HeteroData()
    data["a"].num_nodes = data["b"].num_nodes = 3
    data["a", "likes", "b"].edge_index = torch.tensor([[0, 0, 1], [1, 2, 1]])
    data["b", "liked_by", "a"].edge_index = data["likes"].edge_index.flip(0)
    api.Engine().import_graph(tmp_path / "data", data)
    (batch,) = api.LinkLoader(tmp_path / "data", [-1], (("a", "b"), [[0], [1]]), **SMALL)
    kept = [(("a", "likes", "b"), 1, 1, None), (("b", "liked_by", "a"), 2, 0, None)]
    assert edges_of(batch) == kept


@pytest.mark.parametrize("links", ["train", "test", FOLLOWS])
def test_a_link_in_time_and_its_negatives_see_only_what_came_before(shop, tmp_path, links):
    if links == FOLLOWS:  # A loader takes all the edges only if no task holds some out.
        shop = import_shop(tmp_path, TABLES, link_task=False)
    options = {"neg_sampling": ("triplet", 2), "time_attr": "time", "batch_size": 64, **SMALL}
    known, seen = REFERENCE.known["users"], []
    for batch in api.LinkLoader(shop, [-1], links, shuffle=True, **options):
        users = batch["users"]
        ends = torch.column_stack([users.src_index, users.dst_pos_index, users.dst_neg_index])
        assert torch.equal(users.batch[ends], torch.arange(len(ends))[:, None].expand(-1, 4))
        for tree, (nodes, day) in enumerate(
            zip(users.n_id[ends].tolist(), users.seed_time.tolist(), strict=True)
        ):
            seen.append((nodes[0], nodes[1], day))
            assert day < 20 or known[nodes[2:]].max() < day
            if tree % 8 == 0:
                past = [REFERENCE.sample([("users", node)], day - 1, 1) for node in nodes]
                assert edges_of(batch, tree) == sorted(edge for some in past for edge in some)
    if links == FOLLOWS:
        lists = REFERENCE.lists[FOLLOWS].items()
        assert sorted(seen) == sorted((a, b, day) for b, some in lists for day, a, _ in some)
    else:
        table = TABLES["follows"].query("day < 70" if links == "train" else "day >= 90")
        assert {(a, b) for a, b, _ in seen} == pairs_of(table[["a", "b"]])


def test_held_out_links_change_no_batch(tmp_path):
    """One data set has the test links among its edges, and the other has never had them."""
    rates = TABLES["rates"]
    held = rates.index % 3 == 0
    for name, edges in {"with": rates, "without": rates[~held]}.items():
        nodes = {one: {"file": TABLES[one][["id"]], "id": "id"} for one in ("users", "items")}
        ends = {"src": {"a": "users"}, "dst": {"b": "items"}}
        rates[held].to_csv(tmp_path / "test.csv", index=False)
        task = {"edges": "rates", "split": {"test": str(tmp_path / "test.csv")}}
        schema = {"nodes": nodes, "edges": {"rates": {"file": edges, **ends}}, "tasks": {"t": task}}
        api.Engine().import_graph(tmp_path / name, schema=schema)
    options = {"neg_sampling": "binary", "batch_size": 16, "seed": 0, "edge_ids": False, **SMALL}
    for split in ("train", "test"):
        having, lacking = (
            list(map(contents, api.LinkLoader(tmp_path / name, [2, 3], split, **options)))
            for name in ("with", "without")
        )
        assert len(having) > 4
        assert having == lacking


def test_a_reverse_that_the_user_supplied_hides_a_batchs_links_too(tmp_path):
    nodes = {one: {"file": TABLES[one][["id"]], "id": "id"} for one in ("users", "items")}
    users, items, table = {"a": "users"}, {"b": "items"}, TABLES["rates"]
    edges = {
        "rates": {"file": table, "src": users, "dst": items},
        "rated_by": {"file": table, "src": items, "dst": users},
    }
    api.Engine().import_graph(tmp_path / "data", schema={"nodes": nodes, "edges": edges})
    batch = next(iter(api.LinkLoader(tmp_path / "data", [-1], RATES, batch_size=9, **SMALL)))
    links = pairs_of(batch[RATES].edge_label_index.T)
    assert len(batch.edge_types) == 4
    for edge_type, index in batch.edge_index_dict.items():
        found = pairs_of((index if edge_type[0] == "users" else index.flip(0)).T)
        assert found
        assert not found & links, edge_type


@pytest.mark.parametrize(
    ("typed", "arguments", "message"),
    [
        (False, {"edge_label_index": "train"}, "no splits of links; list the links"),
        (False, {"edge_label_index": [[0], [NODES]]}, f"has no node {NODES}"),
        (False, {"edge_label_index": [[0, 1]] * 3}, "must be two rows"),
        (False, {"edge_label_index": torch.empty(2, 0, dtype=int)}, "has no link"),
        (False, {"edge_label": [1]}, "edge_label goes with a list of links"),
        (False, {"edge_label_index": [[0], [1]], "edge_label": [1, 1]}, "for each link"),
        (False, {"neg_sampling": ("triplet", 1.5)}, "a whole number for triplets"),
        (False, {"neg_sampling": ("binary", -1)}, "above 0"),
        (False, {"neg_sampling": "hard"}, "must have a mode among"),
        (False, {"neg_sampling": NegativeSampling("binary", 1, torch.ones(1))}, "uniformly"),
        (True, {}, "has 8 edge types; give the loader one of these"),
        (True, {"edge_label_index": ("users", "users")}, "has 2 edge types"),
        (True, {"task": "will_follow"}, "include a task's held-out links"),
        (True, {"edge_label_index": FOLLOWS}, "held-out links of the task"),
        (True, {"edge_label_index": (FOLLOWS, [[0], [1]]), "task": "will_follow"}, "give each"),
        (True, {"edge_label_index": "rev_user"}, "is the reverse of a foreign key"),
        (True, {"edge_label_index": (RATES, "train")}, "has no task on rates"),
        (True, {"edge_label_index": (RATES, [[0], [25]])}, "its items are numbered from 0 to 24"),
        (True, {"edge_label_index": RATES, "edge_label_time": [1]}, "times go with a list"),
        (True, {"edge_label_index": (FOLLOWS, [[0], [1]]), "time_attr": "time"}, "give theirs"),
    ],
)
def test_bad_arguments_are_named(graph, shop, typed, arguments, message):
    with pytest.raises(api.Error, match=re.escape(message)):
        api.LinkLoader(shop if typed else graph[0], [2], **arguments)
