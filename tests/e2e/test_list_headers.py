"""A list's column is not taken for ids if the data set knows it as something else.

All ids here are small integers, as are the other columns, so a wrong column would pass unnoticed.
"""

import pytest
from links import read, write

SCHEMA = """
nodes:
  users: {file: users.csv, id: id, features: [age]}
  items: {file: items.csv, id: item_id}
  visits: {file: visits.csv, id: id, references: {visitor: users}}
edges:
  bought: {file: bought.csv, src: {user: users}, dst: {item: items}, features: [stars]}
  suits: {file: suits.csv, src: {item_id: items}, dst: {partner: items}}
tasks:
  will_suit: {edges: suits}
  will_buy: {edges: bought}
  churn: {file: churn.csv, node: {id: users}, label: gone}
"""
BOUGHT = [(user, (user * 7 + step) % 30, step + 1) for user in range(40) for step in range(5)]
QUICK = ["--epochs", 1, "--threads", 1]


@pytest.fixture(scope="module")
def runs(sluice, tmp_path_factory):
    home = tmp_path_factory.mktemp("lists")
    write(home / "users.csv", "id,age", [(i, i % 9) for i in range(40)])
    write(home / "items.csv", "item_id", [[i] for i in range(30)])
    write(home / "visits.csv", "id,visitor,pages", [(i, i * 3 % 40, i % 7) for i in range(40)])
    write(home / "bought.csv", "user,item,stars", BOUGHT)
    write(home / "churn.csv", "id,gone", [(i, i % 2) for i in range(40)])
    write(home / "suits.csv", "item_id,partner", [row[:2] for row in BOUGHT[:150]])
    (home / "graph.yaml").write_text(SCHEMA)
    sluice("import", home / "shop", "--schema", home / "graph.yaml")
    for task in ("will_buy", "will_suit", "churn"):
        sluice("train", home / "shop", "--target", task, "--out", home / task, *QUICK)

    pairs = [row[:2] for row in BOUGHT]
    edges = write(home / "pairs.csv", "user,item", pairs)
    sluice("import", home / "sides", "--edges", edges, "--bipartite", "--directed")
    sluice("train", home / "sides", "--model", "lightgcn", "--out", home / "bipartite", *QUICK)

    edges = write(home / "edges.csv", "src,dst", pairs)
    nodes = write(
        home / "n.csv", "node,year,label,split", [(i, i % 9, i % 2, "train") for i in range(40)]
    )
    sluice("import", home / "plain", "--edges", edges, "--features", nodes, "--undirected")
    sluice("train", home / "plain", "--out", home / "one_type", *QUICK)
    return home


def predict(runs, tmp_path, run, flag, header):
    rows = [row[: header.count(",") + 1] for row in [(1, 11), (2, 12)]]
    top = ["--top", 2] if run not in ("churn", "one_type") and flag != "--pairs" else []
    listed = write(tmp_path / "list.csv", header, rows)
    return ["predict", runs / run, *top, flag, listed, "--out", tmp_path / "out.csv"]


@pytest.mark.parametrize(
    ("run", "flag", "header"),
    [
        ("will_buy", "--nodes", "item"),
        ("will_buy", "--nodes", "item_id"),
        ("will_buy", "--nodes", "age,who"),
        ("will_buy", "--nodes", "dst,src"),
        ("will_buy", "--candidates", "user"),
        ("will_buy", "--candidates", "userId"),
        ("will_buy", "--candidates", "visitor"),
        ("will_buy", "--candidates", "src,dst"),
        ("will_buy", "--pairs", "user,stars"),
        ("will_buy", "--pairs", "age,item"),
        ("churn", "--nodes", "item"),
        ("bipartite", "--candidates", "user"),
        ("bipartite", "--pairs", "user,label"),
        ("one_type", "--nodes", "year,paper"),
        ("one_type", "--nodes", "label,paper"),
    ],
)
def test_other_columns_are_refused(sluice, runs, tmp_path, run, flag, header):
    assert "does not hold ids of" in sluice.fails(*predict(runs, tmp_path, run, flag, header))
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    ("run", "header"),
    [
        ("will_buy", "id,visitor"),
        ("will_buy", "rank,customer"),
        ("churn", "id,visitor"),
        ("churn", "gone,customer"),
        ("churn", "rank,visitor"),
        ("one_type", "rank,paper_id"),
    ],
)
def test_two_columns_that_could_be_the_ids_are_refused(sluice, runs, tmp_path, run, header):
    message = sluice.fails(*predict(runs, tmp_path, run, "--nodes", header))
    assert 'either "{}" or "{}"'.format(*header.split(",")) in message


def test_the_table_of_another_type_is_refused(sluice, runs, tmp_path):
    message = sluice.fails(*predict(runs, tmp_path, "churn", "--nodes", "id,pages"))
    assert '"pages" is a column of another type' in message


@pytest.mark.parametrize("run", ["churn", "one_type"])
@pytest.mark.parametrize("other", ["ann@example.org", 0.5])
def test_a_column_that_cannot_be_ids_leaves_no_doubt(sluice, runs, tmp_path, run, other):
    listed = write(tmp_path / "list.csv", "customer,note", [(3, other), (4, other)])
    sluice("predict", runs / run, "--nodes", listed, "--out", tmp_path / "out.csv")
    assert [row[0] for row in read(tmp_path / "out.csv")] == ["3", "4"]


@pytest.mark.parametrize(
    ("run", "flag", "header", "column", "ids"),
    [
        ("will_buy", "--nodes", "id,age", 0, {"1", "2"}),
        ("will_buy", "--nodes", "visitor", 0, {"1", "2"}),
        ("will_buy", "--nodes", "item,user", 0, {"11", "12"}),
        ("will_buy", "--nodes", "customer", 0, {"1", "2"}),
        ("will_buy", "--candidates", "user,item", 1, {"11", "12"}),
        ("will_buy", "--pairs", "user,product", 1, {"11", "12"}),
        ("will_buy", "--candidates", "userId,itemId", 1, {"11", "12"}),
        ("will_buy", "--pairs", "itemId,userId", 0, {"11", "12"}),
        ("churn", "--nodes", "gone,user_id", 0, {"11", "12"}),
        ("churn", "--nodes", "customer_id,rank", 0, {"1", "2"}),
        ("bipartite", "--nodes", "item,user", 0, {"src:11", "src:12"}),
        ("bipartite", "--candidates", "user_id,item_id", 1, {"dst:11", "dst:12"}),
        ("one_type", "--nodes", "dst,src", 0, {"11", "12"}),
        ("will_suit", "--candidates", "item_id,partner", 1, {"11", "12"}),
        ("churn", "--nodes", "id,node", 0, {"11", "12"}),
        ("bipartite", "--candidates", "user,item", 1, {"dst:11", "dst:12"}),
        ("one_type", "--nodes", "paper,year", 0, {"1", "2"}),
    ],
)
def test_the_ids_are_found(sluice, runs, tmp_path, run, flag, header, column, ids):
    sluice(*predict(runs, tmp_path, run, flag, header))
    assert {row[column] for row in read(tmp_path / "out.csv")} == ids
