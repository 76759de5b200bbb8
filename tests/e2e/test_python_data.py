"""A PyG Data goes into a data set, and comes back from the loader, with nothing lost or changed."""

import numpy as np
import pandas as pd
import pytest
import sluice as api
import torch
from torch_geometric.data import Data

ENGINE = api.Engine("256MiB", threads=1)
RING = torch.tensor([[0, 1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 0]])
X = torch.arange(12.0).view(6, 2)


def round_trip(folder, data, **flags):
    ENGINE.import_graph(folder / "data", data, force=True, **flags)
    (batch,) = api.Loader(folder / "data", [-1], batch_size=99, memory="64MiB")
    return batch, ENGINE.info(folder / "data")["label_kind"]


@pytest.mark.parametrize(
    "y",
    [
        torch.tensor([1.0, 2, 3, 4, 5, 3]),
        torch.tensor([[0.0], [1], [1], [0], [1], [0]], dtype=torch.float64),
        torch.tensor([-1.0, 0, 1, -1, 0, 1], dtype=torch.bfloat16),
        X,
    ],
    ids=["stars", "a column of 0 and 1", "signs", "two targets"],
)
def test_floats_are_real_targets_even_if_they_are_whole(tmp_path, y):
    batch, kind = round_trip(tmp_path, Data(X, RING, y=y))
    assert kind == "real"
    assert torch.equal(batch.y, y.float().view(6, -1))


def test_integers_are_classes_and_floats_that_may_be_labels_are_asked_about(tmp_path):
    y = torch.tensor([0, 10, 20, 30, -1, 50])
    batch, kind = round_trip(tmp_path, Data(X, RING, y=y))
    assert (kind, batch.y.tolist()) == ("class", y.tolist())
    with pytest.raises(api.Error, match="--unlabelled"):
        round_trip(tmp_path, Data(X, RING, y=y.sign(), train_mask=torch.ones(6, dtype=bool)))
    several = Data(X, RING, y=(X % 3 == 0).float())
    with pytest.raises(api.Error, match="label_kind"):
        round_trip(tmp_path, several)
    batch, kind = round_trip(tmp_path, several, label_kind="multi-label")
    assert kind == "multi-label"
    assert torch.equal(batch.y, several.y)


@pytest.mark.parametrize("name", ["edge_attr", "edge_type", "time", "pos", "titles"])
def test_an_attribute_is_dropped_only_when_asked(tmp_path, name):
    data = Data(X, RING, title="a ring", **{name: list("abcdef") if name == "titles" else X[:, 0]})
    with pytest.raises(api.Error, match=rf"drop=\['{name}'\]"):
        round_trip(tmp_path, data)
    assert not (tmp_path / "data").exists()
    assert torch.equal(round_trip(tmp_path, data, drop=[name])[0].x, X)


def test_an_attribute_that_is_given_by_keyword_is_not_lost(tmp_path):
    data = Data(edge_index=RING, pos=X, y=X[:, 0])
    batch, _ = round_trip(tmp_path, data, features=data.pos, drop="y")
    assert torch.equal(batch.x, X)
    assert batch.y is None


@pytest.mark.parametrize("count", [1, 2, 3])
def test_an_edge_index_has_a_column_for_each_edge_and_keeps_its_direction(tmp_path, count):
    edges = torch.tensor([[0, 1, 2], [3, 4, 5]])[:, :count]
    data = Data(X, edges, y=torch.arange(6) % 2, train_mask=torch.arange(6) < 3)
    assert torch.equal(round_trip(tmp_path, data)[0].edge_index, edges)
    assert round_trip(tmp_path, data, undirected=True)[0].num_edges == 2 * count


def test_a_mask_in_another_order_and_a_header_that_is_denied_are_not_misread(tmp_path):
    mask = pd.Series([True, False, False, False, False, False]).iloc[::-1]
    with pytest.raises(api.Error, match="rename_axis"):
        round_trip(tmp_path, Data(X, RING, y=torch.arange(6) % 2), train=mask)
    (tmp_path / "e.csv").write_text("from,to\nto,fro\n")
    for header, edges in ((False, 2), (True, 1)):
        report = ENGINE.import_graph(
            tmp_path / "data", edges=tmp_path / "e.csv", header=header, force=True
        )
        assert report["edges"] == edges


def test_the_loader_gives_each_edge_its_weight_at_any_budget(tmp_path):
    random = np.random.default_rng(0)
    edges = torch.from_numpy(np.unique(random.integers(1, 5000, (2, 60000)), axis=1))
    weight = (edges[0] * 3 + edges[1] % 3).float()
    ENGINE.import_graph(tmp_path / "data", Data(torch.rand(5000, 64), edges, edge_weight=weight))
    with pytest.raises(api.Error, match="raise it to") as refusal:
        api.Loader(tmp_path / "data", [5, 3], batch_size=300, memory=1)
    for memory in (str(refusal.value).split("raise it to ")[1].split()[0], "256MiB"):
        for batch in api.Loader(tmp_path / "data", [5, 3], batch_size=300, memory=memory):
            src, dst = batch.n_id[batch.edge_index]
            assert torch.equal(batch.edge_weight, (src * 3 + dst % 3).float())
    (lone,) = api.Loader(tmp_path / "data", [5], input_nodes=[0], memory="64MiB")
    assert (lone.edge_weight.shape, lone.edge_index.shape) == ((0,), (2, 0))


@pytest.mark.parametrize("names", [["cites", "answers"], [7, 2]])
def test_the_loader_gives_each_edge_its_relation(tmp_path, names):
    triples = [(s, names[s % 2], d) for s, d in RING.T.tolist()]
    table = pd.DataFrame(triples, columns=["src", "relation", "dst"])
    ENGINE.import_graph(tmp_path / "data", triples=table)
    loader = api.Loader(tmp_path / "data", [-1], batch_size=6, memory="64MiB")
    (batch,) = loader
    assert batch.edge_weight is None
    found = [loader.relations[number] for number in batch.edge_type]
    assert found == [str(names[src % 2]) for src in batch.edge_index[0]]
    assert isinstance(names[0], str) or set(batch.edge_type.tolist()) == {2, 7}


def test_other_usual_names_are_taken(tmp_path):
    data = Data(X, RING[:, :5], y=torch.arange(6) % 2, weight=torch.arange(1, 6))
    data.train_mask, data.valid_mask = torch.arange(6) < 2, torch.arange(6) > 2
    assert round_trip(tmp_path, data)[0].edge_weight.tolist() == [1, 2, 3, 4, 5]
    assert ENGINE.info(tmp_path / "data")["valid"] == 3
