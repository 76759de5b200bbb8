"""No link is scored by a model that has trained on it, or whose parent has."""

import shutil

import numpy as np
import pytest
from cluster import report_on_ranks
from conftest import ROOT
from links import Scorer, make_edges, name, scores_of, write

LINK = ["--task", "link", "--model", "none", "--batch-size", 256, "--negatives", 64, "--threads", 1]
QUICK = [*LINK, "--dim", 8, "--epochs", 1]
EDGES = [(name(s), name(d)) for s, d in make_edges(400, 3000)]
OLD, NEW = EDGES[::2], EDGES[1::2]


class Folder:
    def __init__(self, sluice, path):
        self.sluice, self.path = sluice, path

    def __truediv__(self, entry):
        return self.path / entry

    def links(self, file, rows):
        return write(self / file, "src,dst" if len(rows[0]) == 2 else "src,rel,dst", rows)

    def graph(self, data, rows, direction="--undirected"):
        self.sluice("import", self / data, "--edges", self.links("e.csv", rows), direction)
        return self / data

    def train(self, data, run, *flags):
        return self.sluice("train", data, "--out", self / run, *QUICK, *flags)

    def refusal(self, data, *flags):
        error = self.sluice.fails("train", data, "--out", self / "refused", *QUICK, *flags)
        assert not (self / "refused").exists()
        return error

    def embed(self, data, run, *flags):
        self.sluice("embed", data, "--out", self / run, "--dim", 8, "--walks", 1, *flags)
        return self / run

    def trained_on(self, run):
        """The fingerprints that the run keeps. Its file is padded with zeros."""
        return set(np.fromfile(self / run / "trained-links.bin", "u8").tolist()) - {0}


@pytest.fixture
def here(sluice, tmp_path):
    return Folder(sluice, tmp_path)


@pytest.mark.parametrize("spell", [name, str, lambda node: str(7 * node + 1000)])
def test_a_link_keeps_its_split_in_a_larger_graph_in_another_order_and_in_parts(here, spell):
    edges = [(spell(int(s[1:]) + 1), spell(int(d[1:]) + 1)) for s, d in EDGES]
    more = [(spell(0), edges[0][0]), *(edge[::-1] for edge in reversed(edges))]
    first = here.train(here.graph("first", edges), "a")["links"]
    assert first["test"] == pytest.approx(0.05 * len(edges), rel=0.25)
    assert len(here.trained_on("a")) == first["train"]
    here.train(here.graph("second", more), "b")
    assert here.trained_on("a") <= here.trained_on("b")
    assert len(here.trained_on("b") - here.trained_on("a")) <= 1
    here.sluice("partition", here / "second", "--parts", 3, "--out", here / "parts")
    here.train(here / "parts", "c")
    assert here.trained_on("c") == here.trained_on("b")
    here.train(here / "first", "d", "--seed", 1)
    assert len(here.trained_on("d") - here.trained_on("a")) > first["test"]


def test_ids_whose_keys_do_not_fit_give_the_same_split(here, servers):
    """A server draws in 3 MiB, which holds the keys of 393,216 nodes."""
    ends = 3 * np.random.default_rng(0).permutation(420_000).reshape(-1, 2)
    np.save(here / "e.npy", np.concatenate([ends, np.roll(ends.ravel(), 1).reshape(-1, 2)[:9999]]))
    here.sluice("import", here / "data", "--edges", here / "e.npy", "--undirected")
    train = ["train", here / "data", "--out", here / "run", "--force", "--task", "link"]
    train += ["--model", "none", "--dim", 2, "--negatives", 2, "--batch-size", 16384]
    train += ["--epochs", 1, "--eval-links", 4]
    local = here.sluice(*train)
    served = here.sluice(*train, "--batch-servers", servers.start(here / "data", "batches").address)
    budget = here.sluice.least_memory(*train)
    tight = here.sluice(*train, "--memory", budget)
    assert served["weights_digest"] == tight["weights_digest"] == local["weights_digest"]
    assert tight["peak_rss_bytes"] <= budget


@pytest.mark.parametrize("flag", ["--test-edges", "--valid-edges"])
@pytest.mark.parametrize("stored", ["both ways", "only reversed"])
def test_the_reverse_of_a_held_out_link_changes_no_weight(here, flag, stored):
    held, kept = EDGES[::10], [edge for i, edge in enumerate(EDGES) if i % 10]
    planted = [edge[::-1] for edge in held] + held * (stored == "both ways")
    flags = [flag, here.links("held.csv", held)]
    clean = here.train(here.graph("clean", kept, "--directed"), "a", *flags)
    leaky = here.train(here.graph("leaky", kept + planted, "--directed"), "b", *flags)
    assert leaky["links"]["train"] == len(kept)
    assert leaky["weights_digest"] == clean["weights_digest"]


def test_a_reverse_that_is_not_trained_on_is_no_rival(here):
    test = EDGES[::5]
    stored = EDGES + [edge[::-1] for edge in EDGES]
    data = here.graph("data", stored, "--directed")
    report = here.train(data, "run", "--test-edges", here.links("test.csv", test))
    known = [(s, "", d) for s, d in stored] + [(name(n), "", name(n)) for n in range(400)]
    scorer = Scorer(here.sluice, here / "run")
    ranks = scorer.filtered_ranks([(s, "", d) for s, d in test], known)
    listed = scorer.list_scores(test, set(stored) - set(test))
    assert report["test_scores"] == pytest.approx(scores_of(ranks) | listed, rel=1e-5)


def test_a_link_that_is_tested_does_not_choose_the_epoch(here):
    data = here.graph("data", EDGES, "--directed")
    test, valid = EDGES[:100], EDGES[100:200]
    flags = ["--test-edges", here.links("test.csv", test), "--valid-edges"]
    clean = here.train(data, "a", *flags, here.links("valid.csv", valid))
    mixed = [*test[:30], *valid, *(edge[::-1] for edge in test[30:50])]
    both = here.train(data, "b", *flags, here.links("mixed.csv", mixed))
    assert both["links"] == clean["links"]
    assert both["epochs"][0]["valid"] == pytest.approx(clean["epochs"][0]["valid"], rel=0.01)
    assert "valid links are test links too" in here.refusal(data, *flags, here / "test.csv")


def test_yesterdays_run_starts_todays_and_every_held_out_link_is_scored(here):
    here.train(here.graph("old", OLD), "parent")
    shutil.rmtree(here / "old")
    data = here.graph("new", EDGES)
    warm = here.train(data, "warm", "--init-from", here / "parent")
    assert warm["left_out"] == {"valid": 0, "test": 0}
    assert warm["links"] == here.train(data, "cold")["links"]


def test_only_links_that_no_ancestor_has_seen_are_scored(here):
    """The middle run has none of the first one's edges, and all that came before is removed."""
    first, second, unseen = EDGES[::3], EDGES[1::3], EDGES[2::3]
    here.embed(here.graph("one", [edge[::-1] for edge in first], "--directed"), "walks")
    flags = ["--init-from", here / "walks", "--edge-split", "1,0,0"]
    here.train(here.graph("two", second), "middle", *flags)
    for folder in ("one", "two", "walks"):
        shutil.rmtree(here / folder)
    data = here.graph("three", EDGES)
    test = here.links("test.csv", first[:40] + unseen[:50] + second[:60])
    report = here.train(data, "run", "--init-from", here / "middle", "--test-edges", test)
    assert (report["links"]["test"], report["left_out"]["test"]) == (50, 100)
    known = [
        (s, "", d) for edge in EDGES for s, d in (edge, edge[::-1], edge[:1] * 2, edge[1:] * 2)
    ]
    scored = [(s, "", d) for s, d in unseen[:50]]
    scorer = Scorer(here.sluice, here / "run")
    ranks = scorer.filtered_ranks(scored, known)
    wanted = unseen[:50] + [edge[::-1] for edge in unseen[:50]]
    listed = scorer.list_scores(wanted, {(s, d) for s, _, d in known} - set(wanted))
    assert report["test_scores"] == pytest.approx(scores_of(ranks) | listed, rel=1e-5)
    shutil.rmtree(here / "middle")
    resumed = here.sluice("train", data, "--out", here / "run", "--resume")
    assert (resumed["links"], resumed["test"]) == (report["links"], report["test"])
    here.sluice("verify", here / "run")


def test_another_seed_is_scored_only_on_what_both_runs_hold_out(here):
    data = here.graph("data", EDGES)
    here.train(data, "parent", "--edge-split", "0.5,0.25,0.25")
    flags = ["--edge-split", "0.5,0,0.5", "--seed", 1]
    cold = here.train(data, "cold", *flags)
    warm = here.train(data, "warm", *flags, "--init-from", here / "parent")
    seen = len(here.trained_on("parent") - here.trained_on("cold"))
    assert (warm["left_out"]["test"], warm["links"]["test"]) == (seen, cold["links"]["test"] - seen)


def test_ranks_leave_out_the_same_links(here, weighted_graph):
    train = ["train", weighted_graph, "--task", "link", "--fanout", 2, "--hidden", 8, "--epochs", 1]
    train += ["--negatives", 16, "--edge-split", "0.2,0,0.8", "--eval-links", 200, "--threads", 1]
    here.sluice(*train, "--out", here / "parent")
    train += ["--seed", 1, "--init-from", here / "parent"]
    ranks = report_on_ranks(here.sluice, 2, *train, "--out", here / "ranks")
    devices = here.sluice(*train, "--out", here / "devices", "--device", "cpu,cpu")
    assert ranks["left_out"]["test"] == devices["left_out"]["test"] > 0
    assert ranks["test"] == pytest.approx(devices["test"], rel=1e-12)


@pytest.mark.parametrize("parent", ["embed", "labels"])
def test_a_parent_that_has_seen_every_link_is_refused_with_a_remedy(here, social, parent):
    if parent == "embed":
        here.embed(social, "parent")
    else:
        flags = ["--dim", 8, "--fanout", 2, "--hidden", 8, "--epochs", 1]
        here.sluice("train", social, "--out", here / "parent", *flags)
    error = here.refusal(social, "--init-from", here / "parent")
    assert "held out" in error
    remedy = error.split("pass ")[1].split()
    assert here.train(social, "run", "--init-from", here / "parent", *remedy)["test"] is None


def test_triples_are_told_apart_by_relation_and_direction(here):
    old = [(s, "likes", d) for s, d in EDGES]
    here.sluice("import", here / "old", "--triples", here.links("old.csv", old))
    here.embed(here / "old", "parent")
    test = old[:5] + [(s, "adores", d) for s, d in EDGES[5:12]] + [t[::-1] for t in old[12:23]]
    files = {"train": [*old[5:], ("n1", "adores", "n2")], "valid": [("n3", "adores", "n3")]}
    files["test"] = test
    here.sluice("import", here / "new", "--triples", *(here.links(*f) for f in files.items()))
    report = here.train(here / "new", "run", "--init-from", here / "parent")
    assert (report["left_out"]["test"], report["links"]["test"]) == (5, 18)
    plain = here.graph("plain", EDGES)
    assert "held out" in here.refusal(plain, "--init-from", here / "parent")


def test_a_parent_that_kept_no_list_is_checked_against_its_data_set(here):
    old, new = here.graph("old", OLD), here.graph("new", EDGES)
    here.embed(here.graph("oldest", NEW[:100]), "grandparent")
    here.embed(old, "parent", "--init-from", here / "grandparent")
    listed = here.train(new, "listed", "--init-from", here / "parent")
    for file in here.path.glob("*parent/trained-links.*"):
        file.unlink()
    report = here.train(new, "run", "--init-from", here / "parent")
    assert report["left_out"]["test"] == listed["left_out"]["test"] > 0
    assert here.trained_on("run") == here.trained_on("listed")

    shutil.rmtree(here / "oldest")
    error = here.refusal(new, "--init-from", here / "parent")
    assert "held out" in error
    assert str(here / "grandparent") in error
    here.train(new, "blind", "--init-from", here / "parent", "--edge-split", "1,0,0")
    assert "cannot be checked" in here.refusal(new, "--init-from", here / "blind")


def test_released_runs_can_be_parents(here):
    home = ROOT / "tests/formats/1"
    train = ["train", "--out", here / "run", "--force", "--task", "link", "--epochs", 1]
    for run, data in (("links", "triples"), ("walks", "parts")):
        flags = [home / data, "--init-from", home / run, "--inputs", "learned"]
        flags += ["--dim", here.sluice("info", home / run)["dim"]]
        if run == "links":
            assert here.sluice(*train, *flags)["left_out"]["test"] == 0
        else:
            assert "held out" in here.sluice.fails(*train, *flags, "--edge-split", "0.5,0,0.5")


def test_rows_that_are_labelled_false_are_not_taken_for_links(here):
    data = here.graph("data", EDGES)
    mixed = write(here / "mixed.csv", "src,dst,label", [(*EDGES[0], 1), ("n1", "n2", 0)])
    true = write(here / "true.csv", "src,dst,label", [(*EDGES[0], 1)])
    assert "mixed.csv:3" in here.refusal(data, "--test-edges", mixed)
    assert "mixed.csv:2" in here.refusal(data, "--test-edges", true, "--test-negatives", mixed)
    assert here.train(data, "run", "--test-edges", true)["links"]["test"] == 1
