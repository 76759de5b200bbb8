"""`sluice embed`, and what can be done with its run."""

import shutil
import signal

import numpy as np
import pyarrow.parquet as pq
import pytest
from cluster import HANG, table_checkpoint, until
from links import exported, make_social, purity, read, write

QUICK = ["--dim", 32, "--threads", 1]
PAGED = ["--table-memory", "40KiB", "--sweeps", 8]


@pytest.fixture(scope="module")
def run(sluice, social, tmp_path_factory):
    folder = tmp_path_factory.mktemp("embed") / "run"
    sluice("embed", social, "--out", folder, *QUICK)
    return folder


@pytest.mark.parametrize(
    "recipe",
    [
        "--optimiser sgd",
        "--optimiser momentum",
        "--optimiser adagrad",
        "--method node2vec --p 0.5 --q 2",
        "--method line --order first",
        "--method line --order second",
        "--method line",
    ],
)
@pytest.mark.parametrize("home", ["memory", "disk"])
def test_every_method_finds_the_groups(sluice, social, tmp_path, recipe, home):
    flags = ["--dim", 32, *recipe.split(), *(PAGED if home == "disk" else [])]
    report = sluice("embed", social, "--out", tmp_path / "run", *flags)
    assert report["table"]["home"] == home
    assert purity(exported(sluice, tmp_path / "run")) > 0.95
    assert sluice("verify", tmp_path / "run")["bytes"] >= report["table"]["bytes"]


def test_weights_decide_where_walks_go(sluice, tmp_path):
    nodes = range(64)
    edges = [(f"n{a}", f"n{b}", 0 if (a - b) % 8 else 3) for a in nodes for b in nodes if a != b]
    sluice(
        "import", tmp_path / "data", "--edges", write(tmp_path / "e.csv", "src,dst,weight", edges)
    )
    embed = ["embed", tmp_path / "data", "--out", tmp_path / "run", "--force", *QUICK]
    sluice(*embed)
    assert purity(exported(sluice, tmp_path / "run")) == 1
    sluice(*embed, "--ignore-edge-weights")
    assert purity(exported(sluice, tmp_path / "run")) < 0.5
    write(tmp_path / "e.csv", "src,dst,weight", [*edges, ("n0", "x", -1)])
    sluice("import", tmp_path / "data", "--edges", tmp_path / "e.csv", "--force")
    assert "--ignore-edge-weights" in sluice.fails(*embed)
    assert sluice("info", tmp_path / "run")["finished"]


def test_every_format_holds_the_same_vectors(sluice, run, tmp_path):
    vectors = exported(sluice, run)
    for suffix in ("csv", "txt", "parquet"):
        sluice("export", run, "--out", tmp_path / f"e.{suffix}")
    lines = (tmp_path / "e.txt").read_text().splitlines()
    assert lines[0] == "640 32"
    table = pq.read_table(tmp_path / "e.parquet").to_pylist()
    parquet = [[row["node"], *row["embedding"]] for row in table]
    for rows in (read(tmp_path / "e.csv"), [line.split() for line in lines[1:]], parquet):
        assert [row[0] for row in rows] == list(vectors)
        assert np.array_equal(np.array([row[1:] for row in rows], "f4"), list(vectors.values()))
    chosen = ["n7", "n600", "n7"]
    listed = write(tmp_path / "nodes.csv", "node", zip(chosen))
    sluice("predict", run, "--embeddings", "--nodes", listed, "--out", tmp_path / "some.npy")
    assert np.array_equal(np.load(tmp_path / "some.npy"), [vectors[node] for node in chosen])


def test_pairs_and_top_go_by_the_cosine(sluice, social, run, tmp_path):
    vectors = {node: v / np.linalg.norm(v) for node, v in exported(sluice, run).items()}
    edges = read(social.parent / "edges.csv")
    sluice("predict", run, "--pairs", social.parent / "edges.csv", "--out", tmp_path / "p.csv")
    rows = read(tmp_path / "p.csv")
    assert [row[:2] for row in rows] == edges
    assert [float(row[2]) for row in rows] == pytest.approx(
        [vectors[s] @ vectors[d] for s, d in edges], abs=1e-5
    )

    listed = write(tmp_path / "nodes.csv", "node", [["n5"]])
    known = {node for edge in edges if "n5" in edge for node in edge}
    for flags, hidden in (([], known), (["--keep-known"], {"n5"})):
        out = tmp_path / "top.npy"
        sluice("predict", run, "--top", 1000, "--nodes", listed, "--out", out, "--force", *flags)
        best = np.load(out)
        assert set(best["dst"]) == set(vectors) - hidden
        expected = sorted((vectors["n5"] @ vectors[node] for node in best["dst"]), reverse=True)
        assert best["score"] == pytest.approx(expected, abs=1e-5)
    assert sluice("predict", run, "--top", 3, "--out", tmp_path / "all.csv")["nodes"] == 640
    assert len(read(tmp_path / "all.csv")) == 3 * 640


@pytest.mark.parametrize("partitioned", [False, True])
def test_a_newer_graph_starts_from_the_vectors_of_the_same_ids(sluice, tmp_path, partitioned):
    def graph(folder, nodes):
        data = make_social(sluice, tmp_path / folder, nodes)
        if partitioned:
            sluice("partition", data, "--parts", 3, "--out", data.parent / "parts")
        return data.parent / "parts" if partitioned else data

    sluice("embed", graph("old", 80), "--out", tmp_path / "first", *QUICK)
    before = exported(sluice, tmp_path / "first")
    shutil.rmtree(tmp_path / "old")
    embed = [
        "embed",
        graph("new", 160),
        "--out",
        tmp_path / "second",
        "--init-from",
        tmp_path / "first",
    ]
    assert "pass --dim 32" in sluice.fails(*embed)
    assert not (tmp_path / "second").exists()
    assert (
        sluice(*embed, *QUICK, *PAGED[:2], "--walks", 1, "--lr", 1e-20)["table"]["warm_nodes"] == 80
    )
    after = exported(sluice, tmp_path / "second")
    assert all(np.array_equal(after[node], vector) for node, vector in before.items())
    assert np.abs(after["n100"]).max() <= 1 / 32


@pytest.mark.parametrize("home", [[], PAGED], ids=["memory", "disk"])
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_job_resumes_to_the_same_vectors(sluice, servers, social, tmp_path, home, stop):
    recipe = [*QUICK, *home, "--optimiser", "adagrad", "--epochs", 2 if home else 6]
    whole = sluice("embed", social, "--out", tmp_path / "whole", *recipe)
    run = tmp_path / "run"
    job = servers.spawn(
        sluice.command("embed", social, "--out", run, *recipe, "--checkpoint-seconds", 0)
    )
    until(lambda: table_checkpoint(run) >= 2)
    job.send_signal(stop)
    assert job.wait(HANG) != 0
    assert not sluice("info", run)["finished"]
    assert "has no vectors yet" in sluice.fails("export", run, "--out", tmp_path / "e.npy")
    resumed = sluice("embed", social, "--out", run, "--resume", "--threads", 1, *home)
    assert resumed["resumed_at_pair"] > 0
    assert resumed["weights_digest"] == whole["weights_digest"]


def test_a_table_larger_than_the_budget_stays_inside_it(sluice, small_graph, tmp_path):
    embed = ["embed", small_graph, "--out", tmp_path / "run", "--dim", 512]
    embed += ["--walks", 1, "--walk-length", 3, "--sweeps", 1]
    budget = sluice.least_memory(*embed) + (40 << 20)
    report = sluice(*embed, "--memory", budget)
    assert report["table"]["bytes"] > 4 * report["table"]["buffer_bytes"]
    assert report["peak_rss_bytes"] <= budget
    export = ["export", tmp_path / "run", "--out", tmp_path / "e.npy"]
    budget = sluice.least_memory(*export)
    assert sluice(*export, "--memory", budget)["peak_rss_bytes"] <= budget


def test_mistakes_are_named_and_change_nothing(sluice, social, run, tmp_path):
    digest = sluice("info", run)["weights_digest"]
    new = ["embed", social, "--out", tmp_path / "new"]
    predict = ["predict", run, "--out", tmp_path / "p.csv"]
    unknown = write(tmp_path / "pairs.csv", "src,dst", [("n1", "n2"), ("n3", "nobody")])
    for command, text in [
        ([*new, "--p", 2], "--method node2vec"),
        ([*new, "--method", "line", "--dim", 7], "even"),
        ([*new, "--window", 0], "--window is 0"),
        ([*new, "--table-memory", "1KiB"], "16 rows"),
        (["embed", social, "--out", run], "holds a run"),
        (["embed", social, "--out", run, "--resume", "--walks", 3], "--walks 10, not 3"),
        (
            ["embed", social, "--out", run, "--force", "--init-from", run, *QUICK],
            "which this job reads",
        ),
        (["train", social, "--out", run, "--resume"], "`sluice embed`"),
        (predict, "--pairs, --top"),
        ([*predict, "--pairs", unknown], 'pairs.csv:3: node "nobody"'),
    ]:
        assert text in sluice.fails(*command), command
    assert "lower --lr" in sluice.fails(*new, "--lr", 1e9, code=1)
    assert sluice("embed", social, "--out", run, "--resume")["weights_digest"] == digest
