"""`sluice train --task link`, and learned inputs."""

import signal

import numpy as np
import pyarrow.parquet as pq
import pytest
from cluster import HANG, MODELS, report_on_ranks, table_checkpoint, until
from links import Scorer, exported, make_edges, name, rank_among, read, scores_of, write

LINK = ["--task", "link", "--batch-size", 256, "--negatives", 64, "--threads", 1]
NO_LAYERS = ["--task", "link", "--model", "none", "--threads", 1]
BARE = [*LINK, "--model", "none", "--dim", 16, "--lr", 0.03]
BRIEF = [*BARE, "--epochs", 10]
ENCODED = [*LINK, "--fanout", "4,3", "--hidden", 16, "--epochs", 2]
RELATIONS = ["=r0", "=r1", "=r2"]


@pytest.fixture(scope="module")
def run(sluice, triples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("links") / "run"
    sluice("train", triples[0], "--out", folder, *BRIEF, "--decoder", "complex")
    return folder


@pytest.mark.parametrize("decoder", ["dot", "distmult", "complex", "transe"])
def test_every_decoder_learns_and_its_scores_are_the_filtered_ones(
    sluice, triples, tmp_path, decoder
):
    data, splits = triples
    report = sluice(
        "train", data, "--out", tmp_path / "run", *BARE, "--decoder", decoder, "--epochs", 20
    )
    known = [link for links in splits.values() for link in links]
    ranks = Scorer(sluice, tmp_path / "run", RELATIONS).filtered_ranks(splits["test"], known)
    assert report["test_scores"] == pytest.approx(scores_of(ranks), abs=0.004)
    assert report["test"] > 0.1  # Chance is 0.02.
    assert report["links"]["train"] == len(splits["train"])
    sluice("verify", tmp_path / "run")


def test_ties_share_their_ranks(sluice, tmp_path):
    """Equal features give all 12 nodes one vector. Each end has 9 rivals, after the filter."""
    ring = [(i, (i + 1) % 12) for i in range(12)]
    np.save(tmp_path / "x.npy", np.ones((12, 3), "f4"))
    flags = [
        "--edges",
        write(tmp_path / "e.csv", "src,dst", ring),
        "--features",
        tmp_path / "x.npy",
    ]
    sluice("import", tmp_path / "data", *flags, "--undirected")
    test = write(tmp_path / "test.csv", "src,dst", [(4, 3)])
    flags = [*LINK, "--model", "none", "--test-edges", test, "--epochs", 1]
    report = sluice("train", tmp_path / "data", "--out", tmp_path / "run", *flags)
    ranked = {"mrr": 1 / 5.5, "hits@1": 0, "hits@3": 0, "hits@10": 1}
    ndcg = (1 / np.log2(4) + 1 / np.log2(5)) / 2  # In lists, the lower of equal nodes comes first.
    listed = {"recall@10": 1, "recall@20": 1, "ndcg@10": ndcg, "ndcg@20": ndcg}
    assert report["test_scores"] == pytest.approx(ranked | listed, rel=1e-12)
    assert report["links"] == {"train": 11, "valid": 0, "test": 1, "hidden_edges": 2}


def test_a_planted_leak_changes_nothing(sluice, tmp_path):
    edges = [(name(s), name(d)) for s, d in make_edges(320, 3000)]
    test, kept = edges[::10], [edge for i, edge in enumerate(edges) if i % 10]
    flags = [*ENCODED, "--dim", 8, "--test-edges", write(tmp_path / "test.csv", "src,dst", test)]
    reports = []
    for stored in (kept, kept + [edge[::-1] for edge in test]):
        listed = write(tmp_path / "edges.csv", "src,dst", stored)
        sluice("import", tmp_path / "data", "--edges", listed, "--undirected", "--force")
        reports.append(
            sluice("train", tmp_path / "data", "--out", tmp_path / "run", "--force", *flags)
        )
    clean, leaky = reports
    assert (clean["links"]["hidden_edges"], leaky["links"]["hidden_edges"]) == (0, 2 * len(test))
    assert (leaky["weights_digest"], leaky["test"]) == (clean["weights_digest"], clean["test"])


@pytest.mark.parametrize("shared", [False, True])
def test_links_are_ranked_among_given_negatives(sluice, triples, tmp_path, shared):
    data, splits = triples
    random = np.random.default_rng(0)
    given = [
        (s, r, name(node)) for s, r, _ in splits["test"] for node in random.integers(0, 320, 9)
    ]
    file = write(tmp_path / "negatives.csv", "src,rel,dst", given)
    flags = [
        *BRIEF,
        "--test-negatives",
        file,
        "--metric",
        "hits",
        "--hits",
        3,
        *["--shared-negatives"] * shared,
    ]
    train = ["train", data, "--out", tmp_path / "run", *flags]
    report = sluice(*train)
    scorer = Scorer(sluice, tmp_path / "run", RELATIONS)
    scored = [(link[:2], scorer.one(*link)) for link in given]
    ranks = (
        rank_among(
            scorer.one(*link), [score for query, score in scored if shared or query == link[:2]]
        )
        for link in splits["test"]
    )
    assert report["test_scores"] == pytest.approx(scores_of(ranks), abs=0.007)
    assert (report["metric"], report["test"]) == ("hits@3", report["test_scores"]["hits@3"])
    write(file, "src,rel,dst", given[1:])
    assert "other held-out links or negatives" in sluice.fails(*train, "--resume")
    write(file, "src,rel,dst", given[:5])
    assert shared or "has no negative with the src" in sluice.fails(*train, "--force")


def test_pairs_are_scored_in_every_format(sluice, triples, run, tmp_path):
    data, splits = triples
    scorer = Scorer(sluice, run, RELATIONS)
    for suffix in ("csv", "npy", "parquet"):
        sluice(
            "predict", run, "--pairs", data.parent / "test.csv", "--out", tmp_path / f"p.{suffix}"
        )
    guarded = read(tmp_path / "p.csv")
    assert {row[1] for row in guarded} == {f"'{relation}" for relation in RELATIONS}
    parquet = [tuple(row.values()) for row in pq.read_table(tmp_path / "p.parquet").to_pylist()]
    text = [(s, r[1:], d, float(score)) for s, r, d, score in guarded]
    for rows in (text, parquet, np.load(tmp_path / "p.npy").tolist()):
        assert [row[:3] for row in rows] == splits["test"]
        assert [row[3] for row in rows] == pytest.approx(
            [scorer.one(*link) for link in splits["test"]], abs=1e-4
        )
    sluice("predict", run, "--pairs", tmp_path / "p.csv", "--out", tmp_path / "again.csv")
    assert read(tmp_path / "again.csv") == guarded


def test_top_lists_the_best_targets_that_are_not_edges(sluice, triples, run, tmp_path):
    scorer = Scorer(sluice, run, RELATIONS)
    queries = [("n9", "=r2"), ("n300", "=r0")]
    listed = write(tmp_path / "queries.csv", "relation,src", [query[::-1] for query in queries])
    sluice("predict", run, "--top", 5, "--nodes", listed, "--out", tmp_path / "top.npy")
    expected = []
    for query in queries:
        ranked = [(*query, scorer.nodes[i]) for i in np.argsort(-scorer.all(*query))]
        expected += [link for link in ranked if link not in triples[1]["train"]][:5]
    assert [row[:3] for row in np.load(tmp_path / "top.npy").tolist()] == expected


@pytest.mark.parametrize("model", MODELS)
def test_every_encoder_gives_the_same_weights_at_the_least_budget_and_from_servers(
    sluice, servers, weighted_graph, tmp_path, model
):
    inputs = ["features", "learned", "both"][MODELS.index(model) % 3]
    train = [
        "train",
        weighted_graph,
        "--out",
        tmp_path / "run",
        "--force",
        *ENCODED,
        "--model",
        model,
    ]
    train += ["--inputs", inputs, "--edge-split", "0.2,0.1,0.7", "--eval-links", 300]
    train += ["--dim", 8] * (inputs != "features")
    local = sluice(*train)
    assert local["epochs"][1]["loss"] < local["epochs"][0]["loss"]
    budget = sluice.least_memory(*train)
    tight = sluice(*train, "--memory", budget)
    assert tight["peak_rss_bytes"] <= budget
    served = [sluice(*train, "--batch-servers", servers.start(weighted_graph, "batches").address)]
    if inputs != "learned":
        served += [
            sluice(*train, "--feature-servers", servers.start(weighted_graph, "features").address)
        ]
    for report in (tight, *served):
        assert (report["weights_digest"], report["test"]) == (
            local["weights_digest"],
            local["test"],
        )


def test_a_hub_does_not_outweigh_the_rest_of_gins_batch(sluice, tmp_path):
    """Every node links to node 0."""
    edges = [*make_edges(640, 5000), *((0, node) for node in range(1, 640))]
    np.save(tmp_path / "x.npy", np.eye(8, dtype="f4")[np.arange(640) % 8])
    flags = ["--edges", write(tmp_path / "e.csv", "src,dst", edges), "--undirected"]
    sluice("import", tmp_path / "data", *flags, "--features", tmp_path / "x.npy")
    flags = [*LINK, "--model", "gin", "--fanout", "4,3", "--hidden", 16, "--epochs", 4]
    report = sluice("train", tmp_path / "data", "--out", tmp_path / "run", *flags)
    losses = [epoch["loss"] for epoch in report["epochs"]]
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < np.log(65) - 0.5  # That of a model that knows nothing.


def test_a_batch_server_needs_no_features(sluice, servers, triples, tmp_path):
    train = ["train", triples[0], "--out", tmp_path / "run", "--force", *ENCODED, "--dim", 8]
    served = sluice(*train, "--batch-servers", servers.start(triples[0], "batches").address)
    assert served["weights_digest"] == sluice(*train)["weights_digest"]


def test_ranks_share_batches_of_links_as_devices_do(sluice, weighted_graph, tmp_path):
    train = [
        "train",
        weighted_graph,
        "--out",
        tmp_path / "run",
        "--force",
        *ENCODED,
        "--decoder",
        "distmult",
    ]
    train += ["--edge-split", "0.2,0.1,0.7", "--eval-links", 300]
    ranks, devices = report_on_ranks(sluice, 2, *train), sluice(*train, "--device", "cpu,cpu")
    assert ranks["weights_digest"] == devices["weights_digest"]
    assert ranks["test"] == pytest.approx(devices["test"], rel=1e-12)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_job_resumes_in_the_other_home_to_the_same_weights(
    sluice, servers, social, tmp_path, stop
):
    recipe = [
        *NO_LAYERS,
        "--dim",
        16,
        "--batch-size",
        32,
        "--negatives",
        16,
        "--epochs",
        4,
        "--optimiser",
        "momentum",
    ]
    whole = sluice("train", social, "--out", tmp_path / "whole", *recipe)
    run = tmp_path / "run"
    job = servers.train(
        social, "--out", run, *recipe, "--table-memory", "20KiB", "--checkpoint-seconds", 0
    )
    until(lambda: table_checkpoint(run) >= 100)
    job.send_signal(stop)
    assert job.wait(HANG) != 0
    resumed = sluice("train", social, "--out", run, "--resume", "--threads", 1)
    assert resumed["resumed_at_step"] > 0
    assert (resumed["weights_digest"], resumed["test"]) == (whole["weights_digest"], whole["test"])


def test_nodes_with_no_features_are_classified_from_learned_inputs(sluice, social, tmp_path):
    flags = ["--fanout", "all,all", "--hidden", 32, "--dim", 16, "--batch-size", 64, "--lr", 0.01]
    report = sluice("train", social, "--out", tmp_path / "run", *flags, "--epochs", 10)
    assert report["test"] > 0.8
    sluice("predict", tmp_path / "run", "--split", "test", "--out", tmp_path / "p.csv")
    right = [int(node[1:]) % 8 == int(label) for node, label, _ in read(tmp_path / "p.csv")]
    assert np.mean(right) == pytest.approx(report["test"])


def test_predictions_see_the_features_beside_the_learned_inputs(sluice, weighted_graph, tmp_path):
    flags = ["--inputs", "both", "--dim", 5, "--model", "gcn", "--fanout", "all", "--epochs", 2]
    report = sluice("train", weighted_graph, "--out", tmp_path / "run", *flags)
    sluice("predict", tmp_path / "run", "--out", tmp_path / "p.npy")
    test, labels = (np.load(weighted_graph.parent / f"{file}.npy") for file in ("test", "labels"))
    right = np.load(tmp_path / "p.npy")["prediction"][test] == labels[test]
    assert np.mean(right) == pytest.approx(report["test"], abs=0.002)


def test_a_warm_start_finds_nodes_and_relations_by_name(sluice, triples, run, tmp_path):
    more = [("a", "=a", "n0"), *triples[1]["train"]]
    files = [write(tmp_path / "train.csv", "src,rel,dst", more)]
    sluice(
        "import",
        tmp_path / "data",
        "--triples",
        *files,
        *(triples[0].parent / f"{s}.csv" for s in ("valid", "test")),
    )
    flags = [
        *NO_LAYERS,
        "--dim",
        16,
        "--decoder",
        "complex",
        "--epochs",
        1,
        "--lr",
        1e-20,
        "--table-lr",
        1e-20,
        "--init-from",
        run,
    ]
    assert (
        sluice("train", tmp_path / "data", "--out", tmp_path / "run", *flags)["table"]["warm_nodes"]
        == 320
    )
    old, new = Scorer(sluice, run, RELATIONS), Scorer(sluice, tmp_path / "run", ["=a", *RELATIONS])
    assert [new.one(*link) for link in more[1:50]] == pytest.approx(
        [old.one(*link) for link in more[1:50]]
    )
    assert len(exported(sluice, tmp_path / "run")) == 321


def test_what_does_not_combine_is_refused_by_name(
    sluice, triples, social, weighted_graph, run, tmp_path
):
    new = ["--out", tmp_path / "new"]
    unknown = write(tmp_path / "pairs.csv", "src,rel,dst", [("n1", "=r9", "n2")])
    for command, text in [
        (["train", triples[0], *new], "--task link"),
        (["train", triples[0], *new, *LINK, "--edge-split", "0.8,0.1,0.1"], "its own triples"),
        (["train", social, *new, *LINK, "--edge-split", "0.8,0.1"], "add up to 1"),
        (["train", social, *new, *LINK, "--inputs", "both"], "no features"),
        (["train", social, *new, *LINK, "--strategy", "push-pull"], "--strategy exact"),
        (["train", social, *new, *NO_LAYERS, "--decoder", "complex", "--dim", 7], "even"),
        (["train", social, *new, *BARE, "--table-memory", "1KiB"], "one step may touch"),
        (["train", social, *new, "--decoder", "dot"], "--task link"),
        (["train", weighted_graph, *new, "--dim", 4], "--inputs learned"),
        (
            ["predict", run, "--out", tmp_path / "p.csv", "--pairs", unknown],
            "pairs.csv:2: relation",
        ),
        (["predict", run, "--out", tmp_path / "p.csv", "--top", 3], "src and relation"),
        (["export", run, "--out", tmp_path / "p.csv", "--dataset", social], "--init-from"),
    ]:
        assert text in sluice.fails(*command), command
    assert not (tmp_path / "new").exists()
