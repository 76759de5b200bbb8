"""A Predictor on runs on links, and vectors that are given or frozen."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sluice as api
from links import GROUPS, name, read, write
from test_recommend import ITEMS, QUICK, TEST, TRAIN, make_shop, top, vectors_of

VECTORS = np.eye(16, dtype="f4")[np.arange(ITEMS) % GROUPS] + np.float32(0.01)
AS_THEY_ARE = ["--model", "none", "--temperature", 0, "--dim", 16, "--epochs", 3]


def check_answers(sluice, run, sources, flags=(), relation="", **options):
    """The predictor's lists and scores are those that `predict` writes."""
    header = "src,relation" if relation else "node"
    asked = write(
        run.parent / "asked.csv", header, [[s, relation][: 1 + bool(relation)] for s in sources]
    )
    predictor = api.Predictor(run, **options)
    for keep in (False, True):
        command = ["predict", run, "--top", 7, "--nodes", asked, "--out", run.parent / "top.csv"]
        sluice(*command, "--force", *flags, *["--keep-known"] * keep)
        rows = [(row[0], row[-2], np.float32(row[-1])) for row in read(run.parent / "top.csv")]
        assert len(rows) == 7 * len(sources)

        def best(source, keep=keep):
            return predictor.top(source, 7, keep_known=keep, relation=relation)

        with ThreadPoolExecutor(3) as pool:
            lists = zip(sources, pool.map(best, sources), strict=True)
            assert [(src, *one) for src, found in lists for one in found] == rows
        sources_of, targets, scores = zip(*rows, strict=True)
        assert predictor.score(sources_of, targets, relation=relation) == list(scores)
    return predictor


def append_purchases(sluice, parent, folder, links, nodes=""):
    write(folder / "new.csv", "user,item", links)
    (folder / "new.yaml").write_text(
        nodes + "edges: {bought: {file: new.csv, src: {user: users}, dst: {item: items}}}"
    )
    sluice(
        "append", parent, "--schema", folder / "new.yaml", "--out", folder / "child", "--text-ids"
    )
    return folder / "child"


def test_a_predictor_lists_for_a_link_task_and_for_its_child(sluice, tmp_path):
    shop, run = make_shop(sluice, tmp_path, test=TEST), tmp_path / "run"
    sluice("train", shop, "--out", run, *QUICK)
    predictor = check_answers(sluice, run, [str(user) for user in range(60)])
    for call, words in [
        (lambda: predictor.top("nobody"), '"nobody" is not among the "users"'),
        (lambda: predictor.score(["1"], ["1", "2"]), "one of each"),
        (lambda: predictor.top("1", 10**9), "count"),
        (lambda: predictor.top("1", relation="likes"), "no relations"),
        (lambda: predictor.predict(["1"]), "trained on links"),
    ]:
        with pytest.raises(api.Error, match=words):
            call()
    assert predictor.top("new-user") == []
    child = append_purchases(sluice, shop, tmp_path, [("ann", "5"), ("ann", "13")])
    check_answers(sluice, run, ["ann", "7"], ["--dataset", child], dataset=child)


def test_a_predictor_lists_in_a_graph_of_one_type(sluice, social, small_run, tmp_path):
    sluice("train", social, "--out", tmp_path / "run", "--task", "link", "--fanout", 4, *QUICK)
    check_answers(sluice, tmp_path / "run", [name(node) for node in range(9)])
    with pytest.raises(api.Error, match="scores no links"):
        api.Predictor(small_run).top("1")


@pytest.mark.parametrize("decoder", ["distmult", "transe"])
def test_a_predictor_lists_by_relation(sluice, triples, tmp_path, decoder):
    data, lists = triples
    flags = ["--task", "link", "--model", "none", "--decoder", decoder, *QUICK]
    sluice("train", data, "--out", tmp_path / "run", *flags)
    src, relation, _ = lists["train"][0]
    predictor = check_answers(sluice, tmp_path / "run", [str(src)], relation=relation)
    with pytest.raises(api.Error, match="name one"):
        predictor.top(src)


@pytest.fixture(scope="module")
def catalogue(sluice, tmp_path_factory):
    """A shop whose items have vectors that give their groups. Nobody has bought item 0."""
    folder = tmp_path_factory.mktemp("catalogue")
    write(folder / "items.csv", "id,price", [(item, item / 7) for item in range(ITEMS)])
    np.save(folder / "items.npy", VECTORS)
    write(folder / "edges.csv", "user,item", [link for link in TRAIN if link[1] != "0"])
    write(folder / "test.csv", "user,item", TEST[:400])
    (folder / "graph.yaml").write_text(
        "nodes: {users: {}, items: {file: items.csv, id: id, vectors: items.npy}}\n"
        "edges: {bought: {file: edges.csv, src: {user: users}, dst: {item: items}}}\n"
        "tasks: {will_buy: {edges: bought, split: {test: test.csv}}}"
    )
    sluice("import", folder / "data", "--schema", folder / "graph.yaml", "--text-ids")
    return folder / "data"


@pytest.mark.parametrize("frozen", [False, True])
def test_given_vectors_start_a_type_and_frozen_ones_stay(sluice, catalogue, tmp_path, frozen):
    flags = ["--given", "items", *["--freeze", "items"] * frozen, *AS_THEY_ARE]
    command = ["train", catalogue, "--out", tmp_path / "run", *flags]
    sluice(*command[:-1], 1)
    report = sluice(*command, "--resume")
    assert report["test"] > 0.4
    sluice("export", tmp_path / "run", "--type", "items", "--out", tmp_path / "items.npy")
    found = np.load(tmp_path / "items.npy")
    assert np.array_equal(found, VECTORS) == frozen
    assert np.mean(found.argmax(1) == VECTORS.argmax(1)) > 0.95


def test_a_warm_start_keeps_what_was_made_of_given_vectors(sluice, catalogue, tmp_path):
    command = ["train", catalogue, "--given", "items", *AS_THEY_ARE]
    sluice(*command, "--out", tmp_path / "a")
    sluice(*command, "--out", tmp_path / "b", "--init-from", tmp_path / "a", "--table-lr", 1e-7)
    for run in "ab":
        sluice("export", tmp_path / run, "--type", "items", "--out", tmp_path / f"{run}.npy")
    assert not np.allclose(np.load(tmp_path / "a.npy"), VECTORS, atol=0.01)
    assert np.allclose(np.load(tmp_path / "a.npy"), np.load(tmp_path / "b.npy"), atol=1e-4)


def test_a_new_item_is_listed_from_its_given_vector(sluice, catalogue, tmp_path):
    run = tmp_path / "run"
    flags = ["--given", "items.vectors", "--freeze", "items", "--dim", 16, "--epochs", 5]
    sluice("train", catalogue, "--out", run, *flags)
    write(tmp_path / "lamp.csv", "id,price", [("lamp", 1)])
    np.save(tmp_path / "lamp.npy", 9 * VECTORS[5:6])
    nodes = "nodes: {items: {file: lamp.csv, id: id, vectors: lamp.npy}}\n"
    child = append_purchases(sluice, catalogue, tmp_path, [("ann", "5")], nodes)
    lists = top(sluice, run, "--dataset", child)
    groups = [int(user) % GROUPS for user in lists if "lamp" in lists[user] and user != "ann"]
    assert groups.count(5) > 45, "of the 50 users in its group"
    assert len(groups) - groups.count(5) < 35, "of the 350 others"


@pytest.mark.parametrize("cell", ["club-{}", "they like the things of kind{}", "1e{}"])
def test_a_user_with_no_link_is_served_from_the_users_columns(sluice, tmp_path, cell):
    write(
        tmp_path / "u.csv", "id,hint", [(user, cell.format(user % GROUPS)) for user in range(400)]
    )
    write(tmp_path / "edges.csv", "user,item", TRAIN)
    (tmp_path / "graph.yaml").write_text(
        "nodes: {users: {file: u.csv, id: id}, items: {}}\n"
        "edges: {bought: {file: edges.csv, src: {user: users}, dst: {item: items}}}\n"
        "tasks: {will_buy: {edges: bought, split: [1, 0, 0]}}"
    )
    sluice("import", tmp_path / "data", "--schema", tmp_path / "graph.yaml", "--text-ids")
    sluice("train", tmp_path / "data", "--out", tmp_path / "run", "--dim", 16, "--epochs", 5)
    write(tmp_path / "joined.csv", "id,hint", [(f"new-{g}", cell.format(g)) for g in range(GROUPS)])
    nodes = "nodes: {users: {file: joined.csv, id: id}}\n"
    child = append_purchases(sluice, tmp_path / "data", tmp_path, [("0", "1")], nodes)
    command = [
        "predict",
        tmp_path / "run",
        "--dataset",
        child,
        "--top",
        5,
        "--out",
        tmp_path / "t.csv",
    ]
    budget = sluice.least_memory(*command)
    assert sluice(*command, "--memory", budget)["peak_rss_bytes"] <= budget
    lists = top(sluice, tmp_path / "run", "--dataset", child)
    for group in range(GROUPS):
        assert sum(int(item) % GROUPS == group for item in lists[f"new-{group}"]) >= 18


def test_a_warm_start_freezes_the_known_nodes_and_trains_the_new(sluice, tmp_path):
    shop, run = make_shop(sluice, tmp_path, test=TEST), tmp_path / "run"
    sluice("train", shop, "--out", run, *AS_THEY_ARE)
    before = {type: vectors_of(sluice, run, type) for type in ("users", "items")}
    child = append_purchases(sluice, shop, tmp_path, [(str(u), "lamp") for u in range(5, 300, 8)])
    flags = ["--init-from", run, "--freeze", "items", *AS_THEY_ARE]
    sluice("train", child, "--out", tmp_path / "warm", *flags)
    users, items = (vectors_of(sluice, tmp_path / "warm", type) for type in before)
    assert all(np.array_equal(items[item], vector) for item, vector in before["items"].items())
    assert not np.array_equal(users["5"], before["users"]["5"])
    groups = np.array([users[str(user)] @ items["lamp"] for user in range(400)])
    assert groups.reshape(-1, GROUPS).mean(0).argmax() == 5


def test_vectors_that_come_from_nowhere_are_refused(sluice, catalogue, social, tmp_path):
    train = ["train", catalogue, "--out", tmp_path / "run"]
    for command, words in [
        ([*train, "--freeze", "items"], "would keep random vectors"),
        ([*train, "--freeze", "shops"], "only for users and items"),
        ([*train, "--given", "users"], "no such column of vectors"),
        ([*train, "--given", "items.price"], "no such column of vectors"),
        ([*train, "--given", "items"], "pass --dim 16"),
        (["train", social, *train[2:], "--task", "link", "--given", "x"], "a type of a link task"),
    ]:
        assert words in sluice.fails(*command), command
    assert not list(tmp_path.iterdir())
