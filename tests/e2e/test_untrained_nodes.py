"""A node that training never reaches has a vector of zeros, and no part in any suggestion."""

import numpy as np
import pytest
from links import read, write

RING = [(i, (i + step) % 12) for i in range(12) for step in (1, 2)]
BARE = ["--task", "link", "--model", "none", "--epochs", 3, "--edge-split", "1,0,0"]
JOBS = {
    "deepwalk": ["embed"],
    "line": ["embed", "--method", "line"],
    "momentum": ["embed", "--optimiser", "momentum"],
    "dot": ["train", *BARE],
    "complex": ["train", *BARE, "--decoder", "complex", "--optimiser", "momentum"],
}


@pytest.fixture(scope="module")
def ring(sluice, tmp_path_factory):
    """Nodes 12 and 13 have no edges."""
    folder = tmp_path_factory.mktemp("ring")
    edges = write(folder / "e.csv", "src,dst", RING)
    sluice("import", folder / "data", "--edges", edges, "--undirected", "--node-count", 14)
    return folder / "data"


def vectors_of(sluice, run):
    sluice("export", run, "--out", run.with_suffix(".npy"))
    return np.load(run.with_suffix(".npy"))


@pytest.mark.parametrize("job", JOBS)
def test_a_node_with_no_edge_is_zero_in_every_output(sluice, ring, tmp_path, job):
    run = tmp_path / "run"
    sluice(*JOBS[job], ring, "--out", run, "--dim", 4)
    assert vectors_of(sluice, run).any(1).tolist() == [True] * 12 + [False] * 2
    pairs = write(tmp_path / "pairs.csv", "src,dst", [(12, 3), (3, 13), (12, 13)])
    sluice("predict", run, "--pairs", pairs, "--out", tmp_path / "p.csv")
    assert [float(score) for _, _, score in read(tmp_path / "p.csv")] == [0, 0, 0]
    done = sluice.run("predict", run, "--top", 20, "--out", tmp_path / "top.csv")
    assert "2 of the 14 nodes get no targets" in done.stderr
    offered = {(int(src), int(dst)) for src, dst, _ in read(tmp_path / "top.csv")}
    assert offered == {(i, (i + step) % 12) for i in range(12) for step in range(3, 10)}


def test_a_node_that_no_walk_visits_is_zero(sluice, tmp_path):
    """Ten walks leave the hub, and none leaves any other node."""
    edges = write(tmp_path / "e.csv", "src,dst", [(0, leaf) for leaf in range(1, 500)])
    sluice("import", tmp_path / "data", "--edges", edges, "--directed")
    sluice("embed", tmp_path / "data", "--out", tmp_path / "run", "--dim", 4)
    assert 1 <= vectors_of(sluice, tmp_path / "run").any(1).sum() <= 11


def test_a_node_whose_only_link_is_held_out_is_zero_wherever_the_table_is(
    sluice, servers, ring, tmp_path
):
    flags = [*BARE[:-2], "--dim", 4, "--test-edges"]
    flags += [write(tmp_path / "test.csv", "src,dst", [(0, 1), (0, 2), (0, 10), (0, 11)])]
    server = servers.start(ring, "table", "--out", tmp_path / "shard")
    sluice("train", ring, "--out", tmp_path / "local", *flags)
    sluice("train", ring, "--out", tmp_path / "served", *flags, "--table-servers", server.address)
    for run in ("local", "served"):
        assert np.flatnonzero(~vectors_of(sluice, tmp_path / run).any(1)).tolist() == [0, 12, 13]


def test_an_encoder_gets_no_noise_for_such_nodes(sluice, ring, tmp_path):
    flags = ["--task", "link", "--fanout", 2, "--hidden", 4, "--epochs", 2, "--edge-split", "1,0,0"]
    sluice("train", ring, "--out", tmp_path / "run", *flags)
    vectors = vectors_of(sluice, tmp_path / "run")
    assert np.array_equal(vectors[12], vectors[13])
    assert len(np.unique(vectors, axis=0)) == 13


def test_nodes_that_no_batch_reaches_get_one_class_and_the_score_says_so(sluice, tmp_path):
    rows = [(i, i % 2, "train" if i < 12 else "valid" if i < 33 else "test") for i in range(64)]
    flags = ["--edges", write(tmp_path / "e.csv", "src,dst", RING), "--undirected"]
    flags += ["--labels", write(tmp_path / "l.csv", "node,label", [row[:2] for row in rows])]
    flags += ["--split", write(tmp_path / "s.csv", "node,split", [row[::2] for row in rows])]
    sluice("import", tmp_path / "data", *flags, "--node-count", 64)
    flags = ["--fanout", 2, "--dim", 8, "--epochs", 3]
    report = sluice("train", tmp_path / "data", "--out", tmp_path / "run", *flags)
    sluice("predict", tmp_path / "run", "--out", tmp_path / "p.csv")
    ((label, _),) = {tuple(row[1:3]) for row in read(tmp_path / "p.csv")[12:]}
    assert report["test"] == pytest.approx(np.mean(np.arange(33, 64) % 2 == int(label)))
    valid = report["epochs"][report["best_epoch"] - 1]["valid"]
    assert valid == pytest.approx(np.mean(np.arange(12, 33) % 2 == int(label)))


@pytest.mark.parametrize("job", ["deepwalk", "dot"])
def test_such_a_node_learns_once_it_has_an_edge(sluice, ring, tmp_path, job):
    sluice(*JOBS[job], ring, "--out", tmp_path / "old", "--dim", 4)
    edges = write(tmp_path / "e.csv", "src,dst", [*RING, (12, 0)])
    sluice("import", tmp_path / "data", "--edges", edges, "--undirected", "--node-count", 14)
    flags = ["--out", tmp_path / "new", "--dim", 4, "--init-from", tmp_path / "old"]
    assert sluice(*JOBS[job], tmp_path / "data", *flags)["table"]["warm_nodes"] == 12
    assert vectors_of(sluice, tmp_path / "new").any(1).tolist() == [True] * 13 + [False]


def test_a_run_of_the_first_release_goes_on_as_it_began(sluice, ring, tmp_path):
    """Such a run is one that has kept no links."""
    for run in ("old", "new"):
        sluice("embed", ring, "--out", tmp_path / run, "--dim", 4, "--threads", 1)
    for file in (tmp_path / "old").glob("trained-links.*"):
        file.unlink()
    for run in ("old", "new"):
        sluice("embed", ring, "--out", tmp_path / run, "--resume", "--epochs", 2, "--threads", 1)
    old, new = (vectors_of(sluice, tmp_path / run) for run in ("old", "new"))
    assert (old == new).all(1).tolist() == [True] * 12 + [False] * 2
