"""The PyG module in docs/models.md loads a typed run, and computes what `predict` writes."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

DAY = 86400
NOW = 70  # In days, as all times here are until they are written.

SCHEMA = """
nodes:
  users:
    file: users.parquet
    id: user_id
    time: time
    encode: {age: number, income: log, land: category, zip: hash, born: date, bio: text}
  items: {file: items.parquet, id: item_id, encode: {looks: vector}}
  orders:
    file: orders.parquet
    time: time
    references: {user_id: users, item_id: items}
    encode: {amount: number}
  clubs: {}
edges:
  follows:
    file: follows.parquet
    src: {src: users}
    dst: {dst: users}
    time: time
    weight: weight
    features: [how]
  joins: {file: joins.parquet, src: {src: clubs}, dst: {dst: users}}
tasks:
  kind: {file: task.parquet, node: {user_id: users}, time: time, label: kind, split: split}
  spend:
    {file: task.parquet, node: {user_id: users}, time: time, label: spend, kind: real, split: split}
"""


def make_tables():
    """Ids are row numbers. Some users sign up after NOW, and some orders precede their users."""
    rng = np.random.default_rng(0)

    def sometimes(values):
        return pd.Series(list(values)).where(rng.random(len(values)) > 0.1, None)

    def pairs(count, sources):
        chosen = rng.choice(sources * 150, count, replace=False)
        return {"src": chosen // 150, "dst": chosen % 150}

    words = ["Red", "red", "green!", "blue-ish", "café", "x1", *(f"rare{i}" for i in range(9))]
    often = np.array([4] * 6 + [0.3] * 9)
    users = {
        "user_id": range(150),
        "time": np.where(np.arange(150) % 10, rng.integers(20, size=150), 80),
        "age": sometimes(rng.normal(40, 9, 150)),
        "income": sometimes(rng.lognormal(8, 2, 150) - 500),
        "land": sometimes(rng.choice(["de", "fr", "uk", "li"], 150, p=[0.4, 0.3, 0.27, 0.03])),
        "zip": sometimes([f"z{code}" for code in rng.integers(90, size=150)]),
        "born": sometimes(rng.integers(9000, size=150)),
        "bio": sometimes(
            [" ".join(rng.choice(words, 3, p=often / often.sum())) for _ in range(150)]
        ),
    }
    orders = {
        "time": rng.integers(1000, size=900) / 10,
        "user_id": rng.integers(140, size=900),
        "item_id": sometimes(rng.integers(30, size=900)).astype("Int64"),
        "amount": rng.standard_cauchy(900),
    }
    follows = pairs(500, 150) | {
        "time": rng.integers(100, size=500),
        "weight": rng.uniform(0.1, 3, 500),
        "how": rng.choice(["app", "web"], 500),
    }
    task = pd.DataFrame(
        [(user, day) for day in (40, 50, 60) for user in range(150) if user % 10],
        columns=["user_id", "time"],
    )
    task["split"] = task.time.map({40: "train", 50: "valid", 60: "test"})
    task["kind"] = np.array(["a", "b", "c"])[task.user_id % 3]
    task["spend"] = 900 + 0.7 * task.user_id
    items = {"item_id": range(30), "looks": sometimes(rng.normal(size=(30, 4)).tolist())}
    tables = {"users": users, "items": items, "orders": orders, "follows": follows}
    tables |= {"joins": pairs(200, 6), "task": task}
    return {name: pd.DataFrame(table) for name, table in tables.items()}


@pytest.fixture(scope="module")
def imported(sluice, tmp_path_factory):
    home = tmp_path_factory.mktemp("typed_pyg")
    for name, table in make_tables().items():
        for column in {"time", "born"} & set(table):
            table[column] = pd.to_datetime((table[column] * DAY).round(), unit="s")
        table.to_parquet(home / f"{name}.parquet")
    (home / "graph.yaml").write_text(SCHEMA)
    sluice("import", home / "data", "--schema", home / "graph.yaml")
    return home / "data"


@pytest.fixture(scope="module")
def known():
    """What was known at NOW, as the module takes it."""
    import torch
    from torch_geometric.data import HeteroData

    tables = make_tables() | {"clubs": pd.DataFrame(index=range(6))}
    data, times, rows = HeteroData(), {}, {}
    for name in ("users", "items", "orders", "clubs"):
        table = tables[name]
        times[name] = np.array(table.get("time", [-np.inf] * len(table)), float)
        past = times[name] <= NOW
        rows[name] = past.cumsum() - 1
        data[name].table = table[past]
        data[name].n_id = torch.tensor(past.nonzero()[0])
        data[name].age = torch.tensor(NOW - times[name][past]).float()

    def add(name, table, ends):
        for label, ((src_type, src), (dst_type, dst)) in (
            (name, ends),
            (f"rev_{name}", ends[::-1]),
        ):
            src, dst = np.array(src, int), np.array(dst, int)
            time = np.maximum(np.array(table.get("time", -np.inf)), times[src_type][src])
            past = np.maximum(time, times[dst_type][dst]) <= NOW
            store = data[src_type, label, dst_type]
            store.table = table[past]
            store.age = torch.tensor(NOW - time[past]).float()
            store.edge_index = torch.tensor(
                np.stack([rows[src_type][src[past]], rows[dst_type][dst[past]]])
            )

    for key, named in (("user_id", "users"), ("item_id", "items")):
        table = tables["orders"].dropna(subset=key)
        add(f"orders.{key}", table, [("orders", table.index), (named, table[key])])
    for name, source in (("follows", "users"), ("joins", "clubs")):
        add(name, tables[name], [(source, tables[name].src), ("users", tables[name].dst)])
    return data


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("kind", ""),
        ("spend", "--residual --learned-types clubs,users --dim 5"),
        ("kind", "--model gcn --bases 2 --ignore-edge-weights"),
        ("kind", "--model gat --heads 3"),
        ("spend", "--model none"),
    ],
)
def test_the_documented_module_predicts_what_sluice_does(
    sluice, imported, known, tmp_path, target, flags
):
    import torch

    run, nodes, out = tmp_path / "run", tmp_path / "nodes.txt", tmp_path / "out.csv"
    flags = ["--target", target, "--hidden", 12, "--epochs", 3, "--batch-size", 16, *flags.split()]
    sluice("train", imported, "--out", run, "--lr", 0.02, *flags)
    types = json.loads((run / "encoders.json").read_text())["encoders"]["nodes"]
    assert len(types) == (1 if "none" in flags else 4)
    nodes.write_text("\n".join(map(str, known["users"].n_id.tolist())))
    scores = ["--scores"] if target == "kind" else []
    when = ["--at", pd.Timestamp(NOW, unit="D").isoformat(), "--fanout", "all,all"]
    sluice("predict", run, "--nodes", nodes, "--out", out, *when, *scores)
    written = pd.read_csv(out).set_index("node").loc[known["users"].n_id.tolist()]

    names = {}
    page = (ROOT / "docs/models.md").read_text().split("### Using typed weights in PyG")[1]
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    with torch.no_grad():
        found = names["TypedModel"](run)(known)
    if target == "kind":
        found, written = found.softmax(1), written[["score_a", "score_b", "score_c"]]
    else:
        written = written[["prediction"]]
    tolerance = 1e-4 if target == "kind" else 0.01
    np.testing.assert_allclose(written, found, atol=tolerance, rtol=0)
    assert written.std().min() > 30 * tolerance
