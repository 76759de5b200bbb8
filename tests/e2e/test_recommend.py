"""Link tasks of typed data sets, LightGCN, and the lists of `--top`."""

import json
import signal
import subprocess
from collections import Counter, defaultdict

import numpy as np
import pyarrow.parquet as pq
import pytest
from cluster import HANG, on_ranks, report_on_ranks, stop_after
from links import GROUPS, list_scores, make_edges, rank_among, read, scores_of, write

USERS, ITEMS = 400, 296
QUICK = ["--dim", 16, "--negatives", 64, "--epochs", 2, "--threads", 1]
SCHEMA = """
nodes: {{users: {{}}, items: {{}}}}
edges:
  bought: {{file: {edges}, src: {{user: users}}, dst: {{item: items}}}}
tasks:
  will_buy: {{edges: bought, split: {split}}}
"""


def purchases():
    """Users and items share their ids. Nine in ten purchases are in the user's group."""
    random = np.random.default_rng(0)
    users = random.integers(0, USERS, 5000)
    near = users % GROUPS + GROUPS * random.integers(0, ITEMS // GROUPS, len(users))
    items = np.where(random.random(len(users)) < 0.9, near, random.integers(0, ITEMS, len(users)))
    return list(dict.fromkeys(zip(map(str, users), map(str, items), strict=True)))


LINKS = purchases()
UNSEEN = [("3", "new-item"), ("new-user", "3"), ("new-user", "11")]
TEST, VALID, TRAIN = LINKS[:400] + UNSEEN, LINKS[400:600], LINKS[600:]


def make_shop(sluice, folder, edges=TRAIN, **splits):
    folder.mkdir(exist_ok=True)
    for name, links in {"edges": edges, **splits}.items():
        write(folder / f"{name}.csv", "user,item", links)
    split = "{" + ", ".join(f"{name}: {name}.csv" for name in splits) + "}"
    (folder / "graph.yaml").write_text(SCHEMA.format(edges="edges.csv", split=split))
    sluice("import", folder / "data", "--schema", folder / "graph.yaml", "--text-ids")
    return folder / "data"


@pytest.fixture(scope="module")
def shop(sluice, tmp_path_factory):
    return make_shop(sluice, tmp_path_factory.mktemp("shop"), valid=VALID, test=TEST)


@pytest.fixture(scope="module")
def trained(sluice, shop):
    """A run with no flags, and its report. Do not change it."""
    return shop.parent / "run", sluice("train", shop, "--out", shop.parent / "run")


def vectors_of(sluice, run, type, *flags):
    out = run.parent / f"{type}.npy"
    sluice("export", run, "--type", type, "--out", out, "--force", *flags)
    ids = map(str, np.load(out.with_suffix(".ids.npy")))
    return dict(zip(ids, np.load(out).astype(float), strict=True))


def top(sluice, run, *flags):
    sluice("predict", run, "--top", 20, "--out", run.parent / "top.csv", "--force", *flags)
    assert (run.parent / "top.csv").read_text().startswith("src,dst,score\n")
    lists = defaultdict(list)
    for src, dst, _ in read(run.parent / "top.csv"):
        lists[src].append(dst)
    return lists


def best_by_definition(sources, targets, known):
    """Nodes whose vectors are zero have no lists, and are in none."""
    known, names = set(known), [name for name, vector in targets.items() if vector.any()]
    matrix = np.stack([targets[name] for name in names])
    ranked = {
        src: [names[i] for i in np.argsort(-matrix @ vector, kind="stable")]
        for src, vector in sources.items()
        if vector.any()
    }
    return {s: [d for d in order if (s, d) not in known][:20] for s, order in ranked.items()}


def agreement(found, expected):
    """The share of places that two sets of lists fill alike. Floats may swap a near tie."""
    assert {src: len(one) for src, one in found.items()} == {s: len(e) for s, e in expected.items()}
    return np.mean([a == b for s in found for a, b in zip(found[s], expected[s], strict=True)])


def test_with_no_flags_a_link_task_learns_and_its_scores_follow_from_its_lists(sluice, trained):
    run, report = trained
    assert (sluice("info", run)["model"], report["metric"]) == ("lightgcn", "recall@20")
    assert report["links"] == {"train": len(TRAIN), "valid": 200, "test": 403, "hidden_edges": 0}
    assert report["unseen_links"] == {"valid": 0, "test": 3}
    assert report["test"] > 0.5 > 0.15 > report["trivial"]["test"]
    users, items = (vectors_of(sluice, run, type) for type in ("users", "items"))
    assert (len(users), len(items)) == (USERS + 1, ITEMS + 1)
    lists = top(sluice, run)
    assert agreement(lists, best_by_definition(users, items, TRAIN + VALID)) > 0.999
    known = set(TRAIN + VALID + TEST)
    ranks = [
        rank_among(
            users[u] @ items[i], [users[u] @ v for n, v in items.items() if (u, n) not in known]
        )
        for u, i in TEST[:400]
    ]
    expected = list_scores(lists, TEST, [20]) | scores_of(ranks + [np.inf] * 3, [1, 3, 10, 20])
    assert report["test_scores"] == pytest.approx(expected, rel=1e-4)
    assert sluice("evaluate", run)["test_scores"] == report["test_scores"]
    valid = list_scores(top(sluice, run, "--split", "valid"), VALID, [20])["recall@20"]
    assert report["epochs"][report["best_epoch"] - 1]["valid"] == pytest.approx(valid)
    assert set(top(sluice, run, "--split", "test")) == {user for user, _ in TEST[:400]} | {"3"}
    sluice("verify", run)


def test_the_outputs_are_the_mean_of_lightgcns_layers(sluice, trained):
    run, _ = trained
    users, items = (vectors_of(sluice, run, type) for type in ("users", "items"))
    rows = [("user", user) for user in users] + [("item", item) for item in items]
    row_of = {node: row for row, node in enumerate(rows)}
    adjacency = np.zeros((len(rows), len(rows)))
    for user, item in TRAIN:
        adjacency[row_of["user", user], row_of["item", item]] = 1
    adjacency += adjacency.T
    norms = adjacency.sum(1).clip(1) ** -0.5
    x = np.fromfile(next(run.glob("inputs-*.bin")), "f4")[: 128 * len(rows)].reshape(-1, 128)
    step = norms[:, None] * adjacency * norms
    mean = np.mean([np.linalg.matrix_power(step, k) @ x for k in range(3)], 0)
    mean /= np.linalg.norm(mean, axis=1, keepdims=True).clip(1e-30) ** 0.75
    assert np.allclose([*users.values(), *items.values()], mean, atol=1e-5)


def test_lists_and_pairs_take_each_ends_own_ids(sluice, trained, tmp_path):
    run, _ = trained
    users, items = (vectors_of(sluice, run, type) for type in ("users", "items"))
    asked = write(tmp_path / "asked.csv", "node", [["7"], ["5"]])
    buyers = best_by_definition(
        {i: items[i] for i in "75"}, users, [link[::-1] for link in TRAIN + VALID]
    )
    assert top(sluice, run, "--type", "items", "--nodes", asked) == buyers
    pairs = [("7", "5"), ("5", "7"), ("399", "new-item")]
    out = tmp_path / "pairs.parquet"
    sluice("predict", run, "--pairs", write(tmp_path / "p.csv", "user,item", pairs), "--out", out)
    found = pq.read_table(out).to_pydict()
    assert list(zip(found["src"], found["dst"], strict=True)) == pairs
    assert found["score"] == pytest.approx([users[u] @ items[i] for u, i in pairs], abs=1e-6)
    wrong = write(tmp_path / "wrong.csv", "user,item", [("7", "5"), ("7", "399")])
    predict = ["predict", run, "--out", tmp_path / "no.csv"]
    assert 'wrong.csv:3: "399" is not among the "items"' in sluice.fails(*predict, "--pairs", wrong)
    assert "only for users and items" in sluice.fails(*predict, "--top", 1, "--type", "shops")
    assert "no times" in sluice.fails(*predict, "--top", 1, "--at", "2026-10-01")


def test_candidates_bound_the_negatives_the_ranking_and_the_lists(sluice, shop, trained, tmp_path):
    chosen = [str(item) for item in range(0, ITEMS, 3)]
    flags = ["--candidates", write(tmp_path / "c.csv", "node", [[item] for item in chosen])]
    run = tmp_path / "run"
    report = sluice("train", shop, "--out", run, *QUICK, *flags, "--hits", 5)
    users, items = (vectors_of(sluice, run, type) for type in ("users", "items"))
    lists = top(sluice, run, *flags)
    expected = best_by_definition(users, {item: items[item] for item in chosen}, TRAIN + VALID)
    assert agreement(lists, expected) > 0.999
    assert report["test_scores"] == pytest.approx(
        report["test_scores"] | list_scores(lists, TEST, [5, 20])
    )
    assert report["test_scores"]["hits@10"] <= np.mean([item in chosen for _, item in TEST])
    scores = sluice("evaluate", trained[0], *flags)["test_scores"]
    assert scores == pytest.approx(
        scores | list_scores(top(sluice, trained[0], *flags), TEST, [20])
    )
    write(tmp_path / "c.csv", "node", [["new-item"]])
    assert "other held-out links" in sluice.fails("train", shop, "--out", run, "--resume")
    # The only negative has no vector, so each of 64 rivals scores 0, as all do at this temperature.
    flags += ["--force", "--temperature", 1e6]
    loss = sluice("train", shop, "--out", run, *QUICK, *flags)["epochs"][0]["loss"]
    assert loss == pytest.approx(np.log(65), abs=1e-4)


@pytest.mark.parametrize(
    "flags",
    [
        ["--loss", "bpr"],
        ["--negatives-by", "popularity"],
        ["--corrupt", "both"],
        ["--fanout", "5,5"],
        ["--model", "none"],
        ["--model", "sage", "--hidden", 16],
        ["--model", "none", "--decoder", "distmult"],
    ],
    ids=lambda flags: " ".join(map(str, flags)),
)
def test_each_recipe_learns_and_counts_unseen_nodes_as_misses(sluice, shop, tmp_path, flags):
    run = tmp_path / "run"
    report = sluice("train", shop, "--out", run, *QUICK[:4], "--epochs", 8, *flags)
    assert report["test_scores"]["recall@20"] > 0.35  # Chance is 0.07.
    lists = top(sluice, run)
    assert "new-user" not in lists
    assert not any("new-item" in one for one in lists.values())


def test_test_links_decide_neither_the_weights_nor_the_epoch(sluice, tmp_path):
    """Neither task has valid links. The second has its test links among its edges."""
    clean = make_shop(sluice, tmp_path / "clean", test=LINKS[:300])
    leaky = make_shop(sluice, tmp_path / "leaky", TRAIN + LINKS[300:600], test=LINKS[300:600])
    first, second = (sluice("train", d, "--out", d.parent / "run", *QUICK) for d in (clean, leaky))
    assert first["links"]["valid"] == pytest.approx(0.05 * len(TRAIN), rel=0.2)
    assert first["links"]["train"] + first["links"]["valid"] == len(TRAIN)
    assert first["weights_digest"] == second["weights_digest"]
    assert [e["valid"] for e in first["epochs"]] == [e["valid"] for e in second["epochs"]]
    lists = top(sluice, leaky.parent / "run", "--split", "test")
    assert list_scores(lists, LINKS[300:600], [20])["recall@20"] == pytest.approx(second["test"])
    assert list_scores(top(sluice, leaky.parent / "run"), LINKS[300:], [20])["recall@20"] == 0
    flags = ["--out", tmp_path / "all", *QUICK, "--edge-split", "1,0,0"]
    assert sluice("train", clean, *flags)["links"]["train"] == len(TRAIN)


@pytest.mark.parametrize("flags", [[], ["--fanout", "4,4"]], ids=["whole", "sampled"])
def test_neither_the_budget_nor_the_threads_nor_a_stop_change_a_bit(sluice, shop, tmp_path, flags):
    train = ["train", shop, "--dim", 16, "--epochs", 12, "--negatives-by", "popularity", *flags]
    roomy = sluice(*train, "--out", tmp_path / "a", "--threads", 3)
    command = [*train, "--out", tmp_path / "b", "--threads", 1]
    budget = sluice.least_memory(*command)
    stop_after(sluice, command, tmp_path / "b", 3, signal.SIGKILL)
    tight = sluice(*command, "--resume", "--memory", budget)
    assert (tight["weights_digest"], tight["test_scores"]) == (
        roomy["weights_digest"],
        roomy["test_scores"],
    )
    assert tight["peak_rss_bytes"] <= budget


def test_ranks_share_sampled_batches_and_the_lists(sluice, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((320, 8), "f4"))
    edges = write(tmp_path / "e.csv", "src,dst", make_edges(320, 3000))
    sluice(
        "import",
        tmp_path / "data",
        "--edges",
        edges,
        "--features",
        tmp_path / "x.npy",
        "--undirected",
    )
    train = ["train", tmp_path / "data", "--out", tmp_path / "run", "--epochs", 1, "--threads", 1]
    flags = ["--task", "link", "--fanout", 3, "--corrupt", "dst", "--temperature", 0.2]
    report = report_on_ranks(sluice, 2, *train, *flags)
    assert sluice("evaluate", tmp_path / "run")["test_scores"] == pytest.approx(
        report["test_scores"]
    )
    whole = on_ranks(sluice, 2, *train, "--force", "--model", "lightgcn")
    refused = subprocess.run(whole, capture_output=True, text=True, timeout=HANG)
    assert "runs on one rank" in refused.stderr


def test_a_child_gets_lists_for_new_users_and_trains_on(sluice, shop, trained, tmp_path):
    run, _ = trained
    new = [("ann", str(item)) for item in range(5, 85, GROUPS)] + [("5", "lamp")]
    write(tmp_path / "new.csv", "user,item", new)
    (tmp_path / "new.yaml").write_text(
        "edges: {bought: {file: new.csv, src: {user: users}, dst: {item: items}}}\n"
        "tasks: {will_buy: {edges: bought, split: [1, 0, 0]}}"
    )
    child = tmp_path / "child"
    sluice("append", shop, "--schema", tmp_path / "new.yaml", "--out", child, "--text-ids")
    command = ["predict", run, "--top", 20, "--dataset", child, "--out", tmp_path / "t.csv"]
    budget = sluice.least_memory(*command)
    assert sluice(*command, "--memory", budget)["peak_rss_bytes"] <= budget
    lists = top(sluice, run, "--dataset", child)
    users, items = (
        vectors_of(sluice, run, type, "--dataset", child) for type in ("users", "items")
    )
    assert agreement(lists, best_by_definition(users, items, TRAIN + VALID + new)) > 0.999
    assert Counter(item == "lamp" or int(item) % GROUPS == 5 for item in lists["ann"])[True] >= 18
    warm = sluice(
        "train",
        child,
        "--out",
        tmp_path / "warm",
        "--init-from",
        run,
        "--epochs",
        1,
        "--table-lr",
        1e-6,
    )
    assert warm["table"]["warm_nodes"] == USERS + ITEMS
    assert warm["test"] == pytest.approx(trained[1]["test"], abs=0.02)
    other = make_shop(sluice, tmp_path / "other", [*TRAIN, ("0", "A")], test=TEST)
    assert 'has other "items"' in sluice.fails(
        *command[:4], "--dataset", other, "--out", tmp_path / "o.csv"
    )
    assert "--init-from" in sluice.fails("evaluate", run, "--dataset", child)


@pytest.mark.parametrize("undirected", [False, True])
def test_links_within_one_type_are_listed_from_their_sources(sluice, tmp_path, undirected):
    edges = [(str(s), str(d)) for s, d in make_edges(320, 3000)]
    write(tmp_path / "e.csv", "a,b", edges)
    write(tmp_path / "t.csv", "a,b", test := edges[::10])
    follows = {"file": "e.csv", "src": {"a": "users"}, "dst": {"b": "users"}}
    schema = {"nodes": {"users": {}}, "edges": {"follows": follows | {"undirected": undirected}}}
    schema["tasks"] = {"next": {"edges": "follows", "split": {"test": "t.csv"}}}
    (tmp_path / "graph.yaml").write_text(json.dumps(schema))
    sluice("import", tmp_path / "data", "--schema", tmp_path / "graph.yaml")
    report = sluice("train", tmp_path / "data", "--out", tmp_path / "run", *QUICK)
    lists = top(sluice, tmp_path / "run", "--split", "test")
    assert all(src not in one for src, one in lists.items())
    wanted = test + [link[::-1] for link in test] * undirected
    assert report["test"] == pytest.approx(list_scores(lists, wanted, [20])["recall@20"])


def test_lightgcn_takes_a_bipartite_graph_of_one_type(sluice, tmp_path):
    edges = write(tmp_path / "e.csv", "user,item", TRAIN)
    sluice("import", tmp_path / "data", "--edges", edges, "--bipartite", "--directed")
    flags = [
        "--model",
        "lightgcn",
        "--test-edges",
        write(tmp_path / "t.csv", "user,item", LINKS[:400]),
    ]
    report = sluice("train", tmp_path / "data", "--out", tmp_path / "run", *QUICK, *flags)
    wanted = [(f"src:{user}", f"dst:{item}") for user, item in LINKS[:400]]
    assert report["test"] == pytest.approx(
        list_scores(top(sluice, tmp_path / "run"), wanted, [20])["recall@20"]
    )
    assert report["test"] > 0.35


def test_what_does_not_combine_is_refused_by_name(sluice, shop, social, triples, tmp_path):
    for data, flags, words in [
        (shop, ["--edge-split", "0.9,0.1,0"], "give a share of 0 to each split that it has"),
        (shop, ["--model", "sage", "--inputs", "both"], "it reads no columns"),
        (shop, ["--decoder", "distmult", "--temperature", 0.1], "--decoder dot"),
        (shop, ["--corrupt", "both", "--negatives-by", "popularity"], "--corrupt dst"),
        (shop, ["--table-memory", "1MiB"], "--fanout such as 10,10"),
        (shop, ["--memory", "1MiB"], "or sample neighbours"),
        (shop, ["--temperature", -1], "--temperature is -1"),
        (shop, ["--layer-norm"], "no hidden layers"),
        (social, ["--model", "lightgcn", "--task", "node"], "--task link"),
        (triples[0], ["--model", "lightgcn"], "no relations"),
        (triples[0], ["--task", "link", "--metric", "recall"], "no relations"),
    ]:
        assert words in sluice.fails("train", data, "--out", tmp_path / "run", *flags), flags
    assert not (tmp_path / "run").exists()


def test_lists_are_read_by_the_headers_that_the_edges_had(sluice, trained, tmp_path):
    run, _ = trained
    pairs = write(tmp_path / "p.csv", "item,stars,user", [(i, 5, u) for u, i in TRAIN[:9]])
    sluice("predict", run, "--pairs", pairs, "--out", tmp_path / "out.csv")
    assert [tuple(row[:2]) for row in read(tmp_path / "out.csv")] == TRAIN[:9]
    stock = write(tmp_path / "stock.csv", "store,item", [(1, 7), (2, 8)])
    assert {item for one in top(sluice, run, "--candidates", stock).values() for item in one} == {
        "7",
        "8",
    }


@pytest.mark.parametrize("listed", ["", "tasks: {will_buy: {edges: bought}}"])
def test_appended_links_train_unless_a_split_says_otherwise(sluice, shop, tmp_path, listed):
    write(tmp_path / "new.csv", "user,item", [("ann", item) for item in range(90)])
    edges = "edges: {bought: {file: new.csv, src: {user: users}, dst: {item: items}}}\n"
    (tmp_path / "new.yaml").write_text(edges + listed)
    flags = ["--schema", tmp_path / "new.yaml", "--out", tmp_path / "child", "--text-ids"]
    task = sluice("append", shop, *flags)["tasks"]["will_buy"]
    assert (task["train"], task["valid"], task["test"]) == (len(TRAIN) + 90, len(VALID), len(TEST))


def test_validation_takes_no_nodes_only_links(sluice, tmp_path):
    once = [(f"once-{i}", str(i)) for i in range(200)]
    data = make_shop(sluice, tmp_path, TRAIN + once, test=TEST[:400])
    report = sluice("train", data, "--out", tmp_path / "run", *QUICK)
    assert report["links"]["valid"] > 100
    assert report["unseen_links"]["valid"] == 0
    assert {user for user, _ in once} <= top(sluice, tmp_path / "run").keys()


def test_a_warm_start_lists_without_the_valid_links_that_it_inherited(sluice, tmp_path):
    data = make_shop(sluice, tmp_path, test=TEST)
    sluice("train", data, "--out", tmp_path / "a", *QUICK)
    flags = ["--init-from", tmp_path / "a", "--seed", 1, "--edge-split", "0.5,0.5,0", *QUICK]
    report = sluice("train", data, "--out", tmp_path / "b", *flags)
    expected = list_scores(top(sluice, tmp_path / "b", "--split", "test"), TEST, [20])
    assert report["test"] == pytest.approx(expected["recall@20"])


def test_other_candidates_replace_a_list_that_has_changed(sluice, shop, tmp_path):
    stock = write(tmp_path / "stock.csv", "item", [[item] for item in range(100)])
    sluice("train", shop, "--out", tmp_path / "run", "--candidates", stock, *QUICK)
    write(stock, "item", [[item] for item in range(200)])
    assert "have changed" in sluice.fails("evaluate", tmp_path / "run")
    assert sluice("evaluate", tmp_path / "run", "--candidates", stock)["test"] > 0
