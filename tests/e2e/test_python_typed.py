"""Typed data sets from Python: schemas in memory, HeteroData, append, evaluate and Predictor."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sluice as api
import torch
import torch_geometric.transforms as T
from torch_geometric.data import HeteroData

ENGINE = api.Engine("256MiB", threads=1)
RECIPE = {"fanout": [4, 4], "hidden": 16, "batch_size": 64, "epochs": 2}
USERS, ORDERS = 120, 900
START = pd.Timestamp("2026-01-01")
YAML = """
nodes:
  users: {file: users.parquet, id: user_id}
  orders: {file: orders.parquet, id: order_id, time: placed_at, references: {user_id: users}}
tasks:
  returned:
    node: {order_id: orders}
    label: returned
    split: {valid_from: 2026-03-01, test_from: 2026-03-15}
"""


def make_tables():
    random = np.random.default_rng(0)
    users = pd.DataFrame({"user_id": np.arange(USERS) + 1000, "age": random.uniform(18, 80, USERS)})
    orders = pd.DataFrame(
        {
            "order_id": [f"o{i}" for i in range(ORDERS)],
            "user_id": random.choice(users.user_id, ORDERS),
            "placed_at": START + pd.to_timedelta(np.arange(ORDERS) * 2, "h") * 1.2,
            "price": random.uniform(1, 50, ORDERS),
            "channel": random.choice(["web", "app", "shop"], ORDERS),
            "gift": random.random(ORDERS) < 0.3,
            "basket": list(random.standard_normal((ORDERS, 3), np.float32)),
        }
    )
    return users, orders.assign(returned=np.where(orders.price > 25, "yes", "no"))


def orders_entry(table):
    return {
        "file": table,
        "id": "order_id",
        "time": "placed_at",
        "references": {"user_id": "users"},
    }


def schema_of(users, orders):
    split = {"valid_from": datetime.date(2026, 3, 1), "test_from": pd.Timestamp("2026-03-15")}
    return {
        "nodes": {"users": {"file": users, "id": "user_id"}, "orders": orders_entry(orders)},
        "tasks": {
            "returned": {"node": {"order_id": "orders"}, "label": "returned", "split": split}
        },
    }


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A folder with the tables, their data set and a run; and the run's report."""
    home = tmp_path_factory.mktemp("shop")
    (home / "tables").mkdir()
    for name, table in zip(("users", "orders"), make_tables(), strict=True):
        table.to_parquet(home / f"tables/{name}.parquet")
    (home / "tables/graph.yaml").write_text(YAML)
    ENGINE.import_graph(home / "data", schema=home / "tables/graph.yaml")
    return home, ENGINE.train(home / "data", home / "run", **RECIPE)


def digest(data, **flags):
    return ENGINE.train(data, data.parent / "trial", force=True, **RECIPE | flags)["weights_digest"]


def test_a_schema_in_memory_gives_the_model_that_its_file_does(shop, tmp_path, monkeypatch):
    home, report = shop
    users, orders = make_tables()
    monkeypatch.chdir(home / "tables")
    for tables in [
        (users.set_index("user_id"), orders),
        (pa.table(users), [orders[:400], orders[400:]]),
        ("users.parquet", home / "tables/orders.parquet"),
    ]:
        found = ENGINE.import_graph(tmp_path / "data", schema=schema_of(*tables), force=True)
        assert found["node_types"] == {"orders": ORDERS, "users": USERS}
        assert digest(tmp_path / "data") == report["weights_digest"]
    edge_types = ENGINE.info(tmp_path / "data")["edge_types"]
    assert edge_types == {"orders.user_id": ORDERS, "rev_orders.user_id": ORDERS}
    assert not list(tmp_path.glob("sluice-inputs*"))


def test_an_error_in_a_schema_in_memory_names_its_place_in_the_dict(tmp_path):
    users, orders = make_tables()
    mistyped = schema_of(users, orders)
    mistyped["nodes"]["users"]["ids"] = "user_id"
    for schema, text in [
        (mistyped, "schema['nodes']['users']['ids']"),
        (schema_of(users[1:], orders), "schema['nodes']['orders']['file']"),
        (users, "or a dict"),
    ]:
        with pytest.raises(api.Error) as error:
            ENGINE.import_graph(tmp_path / "data", schema=schema)
        assert text in str(error.value)
        assert "sluice-inputs" not in str(error.value)


def test_a_draft_is_returned_and_imports(shop, tmp_path):
    draft = ENGINE.draft_schema(shop[0] / "tables")
    assert (draft["tables"], draft["references"]) == (2, 1)
    written = ENGINE.draft_schema(shop[0] / "tables", tmp_path / "graph.yaml")
    assert (tmp_path / "graph.yaml").read_text() == written["text"]
    found = ENGINE.import_graph(tmp_path / "data", schema=tmp_path / "graph.yaml")
    assert found["edge_types"]["orders.user_id"] == ORDERS


def test_training_starts_from_the_commands_defaults_and_takes_its_typed_flags(sluice, shop):
    home = shop[0]
    fanouts = {"orders.user_id": [1, "all"], "rev_orders.user_id": (0, 2)}
    keywords = {"fanout_of": fanouts, "temporal": "uniform", "learned_types": ["users"]}
    flags = ["--fanout-of", "orders.user_id=1,all", "--fanout-of", "rev_orders.user_id=0,2"]
    flags += ["--temporal", "uniform", "--learned-types", "users", "--epochs", 1, "--threads", 1]
    ours = ENGINE.train(home / "data", home / "ours", target="returned", epochs=1, **keywords)
    theirs = sluice("train", home / "data", "--out", home / "theirs", *flags)
    assert ours["weights_digest"] == theirs["weights_digest"]


def test_evaluate_gives_the_runs_scores(shop):
    home, report = shop
    found = ENGINE.evaluate(home / "run", split="test")
    assert found["test_scores"] == pytest.approx(report["test_scores"])


def test_a_time_may_be_given_in_any_of_pythons_forms(shop, tmp_path):
    home = shop[0]
    ids = ["o3", "o40", "o200"]
    at = datetime.datetime(2026, 2, 1)
    ENGINE.predict(home / "run", tmp_path / "p.csv", nodes=np.array(ids), at=at)
    scores = pd.read_csv(tmp_path / "p.csv").set_index("node").score[ids].tolist()
    predictor = api.Predictor(home / "run", memory="256MiB", threads=1)
    east = datetime.timezone(datetime.timedelta(hours=2))
    for same in (at, at.date(), np.datetime64(at), "2026-02-01", at.replace(hour=2, tzinfo=east)):
        found = [one.score for one in predictor.predict(ids, at=same)]
        assert found == pytest.approx(scores, abs=1e-5)
    assert [one.score for one in predictor.predict(ids)] != pytest.approx(scores, abs=1e-5)


@pytest.mark.parametrize("gap", [None, "price", "user_id"])
def test_a_new_row_is_scored_as_it_is_once_appended(shop, tmp_path, gap):
    home = shop[0]
    new = make_tables()[1][-1:].drop(columns="returned")
    new = new.assign(order_id="new", placed_at=pd.Timestamp("2026-05-01 09:30"))
    new = new.astype({"user_id": float}).assign(**{gap: np.nan} if gap else {})
    schema = {"nodes": {"orders": orders_entry(new)}}
    found = ENGINE.append(home / "data", tmp_path / "child", schema=schema)
    assert found["node_types"]["orders"] == ORDERS + 1
    child = api.Predictor(home / "run", dataset=tmp_path / "child", memory="256MiB", threads=1)
    (expected,) = child.predict(["new"])

    predictor = api.Predictor(home / "run", memory="256MiB", threads=1)
    row = new.iloc[0][predictor.columns]
    for form in (row, row.dropna().to_dict(), dict(row) | ({gap: pd.NA} if gap else {})):
        assert predictor.predict_row(form).values == pytest.approx(expected.values, abs=1e-5)
    with pytest.raises(api.Error, match="prize"):
        predictor.predict_row({"prize": 3})


def test_relations_can_be_turned_on(triples, tmp_path):
    for relations in (True, False):
        flags = {"task": "link", "relations": relations, "dim": 4, "negatives": 8, "force": True}
        ENGINE.train(triples[0], tmp_path / "run", fanout=[2], hidden=4, epochs=1, **flags)
        assert ("relations" in ENGINE.info(tmp_path / "run")) == relations


def make_papers():
    """A paper's class shows only in the features of its one author."""
    generator = torch.Generator().manual_seed(0)
    data = HeteroData()
    data["author"].x = torch.randn(60, 3, generator=generator)
    data["venue"].num_nodes = 5
    papers = torch.arange(300)
    authors = torch.randint(60, (300,), generator=generator)
    data["paper"].y = data["author"].x.argmax(1)[authors]
    for i, mask in enumerate(("train_mask", "val_mask", "test_mask")):
        data["paper"][mask] = (papers % 5).clamp(min=2) == i + 2
    data["author", "writes", "paper"].edge_index = torch.stack([authors, papers])
    data["paper", "in", "venue"].edge_index = torch.stack([papers, papers % 5])
    return data


def imported(folder, data, **flags):
    return ENGINE.import_graph(folder / "data", data, force=True, **flags)


def test_hetero_data_keeps_its_numbers_features_labels_and_masks(tmp_path):
    data = make_papers()
    assert imported(tmp_path, data)["node_types"] == {"author": 60, "paper": 300, "venue": 5}
    ENGINE.train(tmp_path / "data", tmp_path / "run", **RECIPE | {"epochs": 20, "lr": 0.02})
    ENGINE.predict(tmp_path / "run", tmp_path / "p.csv", split="test")
    found = pd.read_csv(tmp_path / "p.csv")
    assert sorted(found.node) == data["paper"].test_mask.nonzero().ravel().tolist()
    assert np.mean(found.prediction == data["paper"].y.numpy()[found.node]) > 0.85


def test_an_edge_type_gets_a_reverse_only_if_it_has_none(tmp_path):
    data = make_papers()
    both_ways = dict.fromkeys(("in", "rev_in", "rev_writes", "writes"), 300)
    assert imported(tmp_path, data)["edge_types"] == both_ways
    added = digest(tmp_path / "data")
    assert imported(tmp_path, T.ToUndirected()(data))["edge_types"] == both_ways
    assert digest(tmp_path / "data") == added
    assert imported(tmp_path, data, directed=True)["edge_types"] == {"in": 300, "writes": 300}
    data["venue", "in", "paper"].edge_index = data["in"].edge_index.flip(0, 1)
    data["paper", "cites", "paper"].edge_index = torch.tensor([[0, 1], [1, 0]])
    names = {"cites", "paper__in__venue", "venue__in__paper", "writes", "rev_writes"}
    assert imported(tmp_path, data)["edge_types"].keys() == names


def test_times_and_values_of_edges_reach_the_model_but_not_from_the_future(tmp_path):
    def trained(change=lambda edges: None):
        data = make_papers()
        data["paper"].time = torch.arange(300)
        edges = data["writes"]
        edges.time = torch.arange(300) + (torch.arange(300) == 7) * 1000
        edges.edge_attr = torch.arange(600.0).view(300, 2) % 7
        edges.edge_weight = torch.ones(300)
        change(edges)
        imported(tmp_path, data)
        return digest(tmp_path / "data", model="gcn")

    plain = trained()
    assert trained(lambda edges: edges.edge_attr[7].add_(1)) == plain
    assert trained(lambda edges: edges.edge_attr[5].add_(1)) != plain
    assert trained(lambda edges: edges.time[5].add_(1000)) != plain


def task_of(folder):
    (task,) = ENGINE.info(folder / "data")["tasks"].values()
    return task["label_kind"], task["classes"], task["train"], task["valid"], task["test"]


def test_the_type_of_y_decides_the_task(tmp_path):
    data = make_papers()
    y = data["paper"].y
    for labels, kind in [(y, ("class", 3)), (y.float(), ("real", 1)), (y[:, None] == y[:4], None)]:
        data["paper"].y = labels
        imported(tmp_path, data)
        assert task_of(tmp_path) == (*(kind or ("multi-label", 4)), 180, 60, 60)
    data["paper"].y = torch.where(torch.arange(300) < 5, -1, y)
    with pytest.raises(api.Error, match="unlabelled=-1"):
        imported(tmp_path, data)
    for unlabelled, counts in ((-1, (3, 177, 59, 59)), ("", (4, 180, 60, 60))):
        imported(tmp_path, data, unlabelled=unlabelled)
        assert task_of(tmp_path) == ("class", *counts)
    imported(tmp_path, data, drop=["train_mask", "val_mask", "test_mask"], split_ratio=[1, 0, 0])
    assert task_of(tmp_path) == ("class", 3, 295, 0, 0)


@pytest.mark.parametrize(
    ("store", "name", "value", "text"),
    [
        ("paper", "year", torch.arange(300), r"drop=\['year'\]"),
        ("writes", "edge_label", torch.ones(300), r"drop=\['edge_label'\]"),
        ("author", "train_mask", torch.ones(60, dtype=bool), r"drop=\['train_mask'\]"),
        ("paper", "val_mask", torch.ones(300, dtype=bool), "node 0 of 'paper' is in two masks"),
        ("paper", "val_mask", torch.ones(300, 10, dtype=bool), "10 columns"),
        ("writes", "edge_attr", torch.ones(299, 2), "not 300 rows"),
        ("writes", "edge_index", torch.tensor([[60], [0]]), r"\['writes'\].*60"),
    ],
)
def test_what_hetero_data_cannot_mean_is_named(tmp_path, store, name, value, text):
    data = make_papers()
    data[store][name] = value
    with pytest.raises(api.Error, match=text):
        imported(tmp_path, data)
