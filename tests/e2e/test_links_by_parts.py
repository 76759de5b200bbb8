"""Links and learned inputs with --strategy partition."""

import numpy as np
import pytest
from cluster import report_on_ranks
from links import make_triples, name, write

LINK = ["--task", "link", "--dim", 16, "--hidden", 16, "--batch-size", 128, "--negatives", 64]
BY_PARTS = ["--strategy", "partition"]


@pytest.fixture(scope="module")
def parts(sluice, social, tmp_path_factory):
    out = tmp_path_factory.mktemp("parts") / "data"
    sluice("partition", social, "--parts", 16, "--out", out)
    return out


@pytest.fixture
def train(sluice, tmp_path):
    return lambda *flags: sluice("train", *flags, "--out", tmp_path / "run", "--force")


@pytest.mark.parametrize("model", [["none"], ["sage", "--fanout", "5"]])
def test_links_by_parts_score_as_with_exact(train, parts, model):
    flags = [parts, *LINK, "--model", *model, "--epochs", 6, "--edge-split", "0.7,0.1,0.2"]
    exact = train(*flags)
    assert exact["test"] > 2 * exact["trivial"]["test_scores"]["mrr"]
    for mix in (0, 8):
        mixed = train(*flags, *BY_PARTS, "--mix", mix)
        assert mixed["links"] == exact["links"]
        assert mixed["test"] > 0.85 * exact["test"]


def test_links_learn_when_the_parts_far_outnumber_those_of_a_step(sluice, train, social, tmp_path):
    """A step's negatives are then mostly from its links' own groups, which the loss allows for."""
    sluice("partition", social, "--parts", 64, "--out", tmp_path / "parts")
    flags = [tmp_path / "parts", *LINK, "--model", "none", "--epochs", 10, "--hits", 80]
    exact = train(*flags)["test_scores"]["hits@80"]
    assert train(*flags, *BY_PARTS, "--mix", 4)["test_scores"]["hits@80"] > 0.85 * exact


def test_a_source_outside_the_parts_is_not_known_by_its_lack_of_neighbours(sluice, train, tmp_path):
    """Nothing tells the links of a random graph from negatives, so the loss stays at chance."""
    pairs = np.unique(np.sort(np.random.default_rng(0).integers(0, 2000, (12000, 2))), axis=0)
    np.save(tmp_path / "x.npy", np.ones((2000, 4), "f4"))
    edges = write(tmp_path / "e.csv", "src,dst", [(s, d) for s, d in pairs if s != d])
    flags = ["--edges", edges, "--undirected", "--features", tmp_path / "x.npy"]
    sluice("import", tmp_path / "whole", *flags)
    sluice("partition", tmp_path / "whole", "--parts", 32, "--out", tmp_path / "parts")
    flags = [
        "--task",
        "link",
        "--hidden",
        16,
        "--batch-size",
        128,
        "--negatives",
        64,
        "--epochs",
        4,
    ]
    report = train(tmp_path / "parts", *flags, "--fanout", 5, "--lr", 0.02, *BY_PARTS, "--mix", 8)
    assert report["epochs"][-1]["loss"] > np.log(65) - 0.3


def test_nodes_with_no_features_are_classified_by_parts(train, parts):
    flags = [parts, "--dim", 16, "--hidden", 16, "--fanout", "5,5", "--batch-size", 32]
    exact = train(*flags, "--epochs", 15, "--lr", 0.02)["test"]
    assert exact > 0.8
    assert train(*flags, "--epochs", 15, "--lr", 0.02, *BY_PARTS)["test"] > exact - 0.03


def test_parts_that_were_cut_with_the_held_out_links_tell_nothing_of_them(sluice, train, tmp_path):
    """No link of a random graph follows from the others, so any score above chance is a leak."""
    pairs = np.unique(np.sort(np.random.default_rng(0).integers(0, 1000, (4000, 2))), axis=0)
    edges = write(tmp_path / "e.csv", "src,dst", [(name(s), name(d)) for s, d in pairs if s != d])
    sluice("import", tmp_path / "whole", "--edges", edges, "--undirected")
    sluice("partition", tmp_path / "whole", "--parts", 32, "--out", tmp_path / "parts")
    flags = [*LINK, "--model", "sage", "--fanout", "5,5", "--epochs", 8, "--hits", 100]
    flags += ["--edge-split", "0.5,0,0.5", *BY_PARTS, "--mix", 4]
    assert train(tmp_path / "parts", *flags)["test_scores"]["hits@100"] < 0.12


def test_triples_and_two_sides_train_by_parts(sluice, train, tmp_path):
    triples = make_triples(sluice, tmp_path)[0]
    pairs = [(user, (user % 8) + 8 * (user * k % 5)) for user in range(400) for k in range(1, 5)]
    edges = write(tmp_path / "e.csv", "user,item", pairs)
    sluice("import", tmp_path / "two", "--edges", edges, "--bipartite")
    for data, model in (
        (triples, ["sage", "--relations", "--fanout", "5"]),
        (tmp_path / "two", ["none"]),
    ):
        sluice("partition", data, "--parts", 8, "--out", tmp_path / "parts", "--force")
        flags = [tmp_path / "parts", *LINK, "--model", *model, "--epochs", 8, "--lr", 0.02]
        assert train(*flags, *BY_PARTS)["test"] > 0.8 * train(*flags)["test"]


def test_ranks_and_batch_servers_mix_links_as_devices_do(
    sluice, servers, train, weighted_parts, tmp_path
):
    flags = [weighted_parts, "--task", "link", "--model", "sage", "--fanout", "3", "--hidden", 8]
    flags += ["--negatives", 16, "--epochs", 1, "--eval-links", 100, *BY_PARTS, "--mix", 2]
    digest = train(*flags, "--device", "cpu,cpu")["weights_digest"]
    served = [*flags, "--batch-servers", servers.start(weighted_parts, "batches").address]
    for more in (flags, served):
        ranks = report_on_ranks(sluice, 2, "train", *more, "--out", tmp_path / "ranks", "--force")
        assert ranks["weights_digest"] == digest


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (["--sync", "average"], "use --sync mixed"),
        (["--halo-limit", 5], "use --sync mixed"),
        (["--sync", "mixed", "--sync-every", 4], "whose table all devices share"),
    ],
)
def test_rules_that_cannot_train_a_table_are_refused(sluice, parts, tmp_path, flags, remedy):
    error = sluice.fails("train", parts, "--out", tmp_path / "run", *LINK, *BY_PARTS, *flags)
    assert remedy in error
    assert not (tmp_path / "run").exists()
