"""Whom a link is ranked against, in a bipartite graph too; and the most popular node's score."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from links import Scorer, list_scores, lists_by, rank_among, read, scores_of, write

LINK = ["--task", "link", "--model", "none", "--dim", 8, "--threads", 1]
QUICK = [*LINK, "--batch-size", 256, "--negatives", 64, "--epochs", 2]
USERS, ITEMS = 300, 120


def purchases():
    """Ids of one to three digits, so that the sides alternate; and some items sell more."""
    random = np.random.default_rng(0)
    pairs = zip(random.integers(USERS, size=4000), random.random(4000) ** 2 * ITEMS, strict=True)
    return list(dict.fromkeys((int(user), int(item)) for user, item in pairs))


def sided(pairs):
    return [(f"src:{user}", f"dst:{item}") for user, item in pairs]


@pytest.fixture(scope="module", params=["undirected", "directed", "in parts"])
def shop(request, sluice, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    edges = write(folder / "e.csv", "user,item", purchases())
    direction = "--directed" if request.param == "directed" else "--undirected"
    sluice("import", folder / "data", "--edges", edges, "--bipartite", direction)
    if request.param != "in parts":
        return folder / "data"
    sluice("partition", folder / "data", "--parts", 4, "--out", folder / "parts")
    return folder / "parts"


def users_of(scorer):
    return [node for node in scorer.nodes if node.startswith("src:")]


def ranks_on_sides(test, score):
    known = set(sided(purchases()))
    users, items = ({link[end] for link in known} for end in (0, 1))
    for user, item in sided(test):
        yield rank_among(
            score(user, item), [score(user, i) for i in items if (user, i) not in known]
        )
        yield rank_among(
            score(item, user), [score(item, u) for u in users if (u, item) not in known]
        )


def test_each_end_is_ranked_among_its_own_side(sluice, shop, tmp_path):
    test = purchases()[::40]
    flags = ["--test-edges", write(tmp_path / "test.csv", "user,item", test)]
    report = sluice("train", shop, "--out", tmp_path / "run", *QUICK, *flags)
    scorer = Scorer(sluice, tmp_path / "run")
    vector = dict(zip(scorer.nodes, scorer.matrix, strict=True))
    ranks = ranks_on_sides(test, lambda anchor, node: vector[anchor] @ vector[node])
    before = set(sided(purchases())) - set(sided(test))
    listed = scorer.list_scores(sided(test), [*before, *product(*[users_of(scorer)] * 2)])
    assert report["test_scores"] == pytest.approx(scores_of(ranks) | listed, rel=1e-5)
    sales = Counter(node for link in sided(set(purchases()) - set(test)) for node in link)
    ranks = ranks_on_sides(test, lambda _, node: sales[node])
    assert report["trivial"]["name"] == "the most popular node"
    items = [node for node in scorer.nodes if node.startswith("dst:") and sales[node]]
    lists = lists_by(lambda _, node: sales[node], users_of(scorer), items, before)
    listed = list_scores(lists, sided(test))
    assert report["trivial"]["test_scores"] == pytest.approx(scores_of(ranks) | listed)


@pytest.mark.parametrize("job", ["train", "embed"])
def test_top_offers_all_of_the_other_side_that_is_new_and_nothing_else(sluice, shop, tmp_path, job):
    flags = [*QUICK, "--decoder", "distmult"] if job == "train" else ["--dim", 8, "--walks", 40]
    sluice(job, shop, "--out", tmp_path / "run", *flags)
    asked = write(tmp_path / "nodes.csv", "node", [["src:7"], ["dst:7"]])
    sluice("predict", tmp_path / "run", "--top", 999, "--nodes", asked, "--out", tmp_path / "t.csv")
    known = set(sided(purchases()))
    expected = {("src:7", item) for _, item in known if ("src:7", item) not in known}
    expected |= {("dst:7", user) for user, _ in known if (user, "dst:7") not in known}
    assert {(src, dst) for src, dst, _ in read(tmp_path / "t.csv")} == expected


def test_training_negatives_are_of_the_answers_side(sluice, servers, tmp_path):
    """With one item, only users have rivals. Vectors near zero then lose log(1 + 32) for each."""
    edges = write(tmp_path / "e.csv", "user,item", [(user, 0) for user in range(2000)])
    sluice("import", tmp_path / "data", "--edges", edges, "--bipartite", "--undirected")
    train = ["train", tmp_path / "data", "--out", tmp_path / "run", "--force", "--task", "link"]
    train += ["--model", "none", "--negatives", 64, "--table-lr", 1e-9, "--epochs", 1]
    report = sluice(*train)
    assert report["epochs"][0]["loss"] == pytest.approx(np.log(33) / 2, abs=0.005)
    served = sluice(*train, "--batch-servers", servers.start(tmp_path / "data", "batches").address)
    assert served["epochs"][0]["loss"] == report["epochs"][0]["loss"]


def test_ids_that_only_partly_name_sides_make_no_bipartite_graph(sluice, tmp_path):
    edges = write(tmp_path / "e.csv", "src,dst", [*sided(purchases()), ("src:1", "the shop")])
    sluice("import", tmp_path / "data", "--edges", edges, "--undirected")
    sluice("train", tmp_path / "data", "--out", tmp_path / "run", *QUICK)
    asked = write(tmp_path / "nodes.csv", "node", [["src:7"]])
    sluice("predict", tmp_path / "run", "--top", 999, "--nodes", asked, "--out", tmp_path / "t.csv")
    assert "src:8" in {dst for _, dst, _ in read(tmp_path / "t.csv")}


def test_the_most_popular_tail_and_head_are_counted_apart(sluice, triples, tmp_path):
    data, splits = triples
    report = sluice("train", data, "--out", tmp_path / "run", *QUICK)
    known = {link for links in splits.values() for link in links}
    nodes = {node for src, _, dst in known for node in (src, dst)}
    heads, tails = (Counter(link[end] for link in splits["train"]) for end in (0, 2))

    def ranks(links):
        for s, r, d in links:
            yield rank_among(tails[d], [tails[n] for n in nodes if (s, r, n) not in known])
            yield rank_among(heads[s], [heads[n] for n in nodes if (n, r, d) not in known])

    assert report["trivial"]["test_scores"] == pytest.approx(scores_of(ranks(splits["test"])))
    assert report["trivial"]["valid"] == pytest.approx(scores_of(ranks(splits["valid"]))["mrr"])


def test_among_shared_negatives_a_tie_is_no_hit(sluice, tmp_path):
    """Equal features give every pair one score."""
    np.save(tmp_path / "x.npy", np.ones((12, 3), "f4"))
    edges = write(tmp_path / "e.csv", "src,dst", [(i, (i + 1) % 12) for i in range(12)])
    flags = ["--edges", edges, "--features", tmp_path / "x.npy", "--undirected"]
    sluice("import", tmp_path / "data", *flags)
    flags = ["--task", "link", "--model", "none", "--epochs", 1, "--shared-negatives"]
    flags += ["--test-edges", write(tmp_path / "test.csv", "src,dst", [(4, 3)])]
    flags += ["--test-negatives", write(tmp_path / "n.csv", "src,dst", [(0, 5), (1, 6), (2, 7)])]
    report = sluice("train", tmp_path / "data", "--out", tmp_path / "run", *flags)
    assert report["test_scores"] == {"mrr": 1 / 2.5, "hits@1": 0, "hits@3": 0, "hits@10": 1}


def test_a_file_of_links_is_read_by_the_headers_of_the_edges(sluice, shop, tmp_path):
    sluice("train", shop, "--out", tmp_path / "run", *QUICK)
    predict = ["predict", tmp_path / "run", "--out", tmp_path / "p.csv", "--force"]
    for header, row in [
        ("item,user", (3, 7)),
        ("time,User,Item,stars", (9, 7, 3, 5)),
        ("src,dst", (7, 3)),
    ]:
        sluice(*predict, "--pairs", write(tmp_path / "pairs.csv", header, [row]))
        assert read(tmp_path / "p.csv")[0][:2] == ["src:7", "dst:3"]
    unclear = write(tmp_path / "pairs.csv", "film,viewer", [(3, 7)])
    assert "src:ID and dst:ID" in sluice.fails(*predict, "--pairs", unclear)
    bare = write(tmp_path / "nodes.csv", "node", [[7]])
    assert "src:ID and dst:ID" in sluice.fails(*predict, "--top", 1, "--nodes", bare)


@pytest.mark.parametrize("ids", [("u{}", "i{}"), ("{}", "9000{}")], ids=["text", "numbers"])
def test_two_kinds_whose_ids_differ_need_no_flag(sluice, tmp_path, ids):
    rows = [(ids[0].format(user), ids[1].format(item)) for user, item in purchases()]
    edges = write(tmp_path / "e.csv", "user_id,item_id", rows)
    sluice("import", tmp_path / "data", "--edges", edges, "--undirected")
    sluice("partition", tmp_path / "data", "--parts", 3, "--out", tmp_path / "parts")
    users = {user for user, _ in rows}
    for data in ("data", "parts"):
        sluice("train", tmp_path / data, "--out", tmp_path / "run", "--force", *QUICK)
        sluice("predict", tmp_path / "run", "--top", 20, "--out", tmp_path / "t.csv", "--force")
        offers = read(tmp_path / "t.csv")
        assert len(offers) == 20 * (USERS + ITEMS)
        assert all((src in users) != (dst in users) for src, dst, _ in offers)


def test_two_kinds_whose_ids_are_shuffled_together_are_asked_about(sluice, tmp_path):
    rows = [(2 * i, 2 * ((i + step) % 900) + 1) for i in range(900) for step in (0, 1)]
    edges = write(tmp_path / "e.csv", "user_id,item_id", rows)
    sluice("import", tmp_path / "data", "--edges", edges, "--undirected")
    assert "--bipartite" in sluice.fails(
        "train", tmp_path / "data", "--out", tmp_path / "r", *QUICK
    )
