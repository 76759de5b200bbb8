"""`sluice evaluate` scores a run with no training, and never on what the run has trained on."""

import numpy as np
import pandas as pd
import pytest
from links import make_edges, name, write
from node_tables import SMALL, import_nodes, predictions, thirds

NODES = 400
FEATURES = np.random.default_rng(0).normal(size=(2 * NODES, 3))
SIGNAL = FEATURES[:, 0] + np.random.default_rng(1).normal(0, 0.5, 2 * NODES)
LABELS = {
    "classes": {"label": np.array(["low", "mid", "top"])[np.digitize(SIGNAL, [-0.5, 0.5])]},
    "rare": {"label": np.where(SIGNAL > 1, "fraud", "fine")},
    "real": {"label": 100 + 30 * SIGNAL},
    "several": {"a": (SIGNAL > 0).astype(int), "b": (FEATURES[:, 1] > 0).astype(int)},
}


def load(sluice, data, labels, nodes=range(NODES), **options):
    """Imports these nodes of the table, with their numbers as ids unless others are given."""
    nodes = list(nodes)
    features = pd.DataFrame(FEATURES, columns=["x", "y", "z"]).iloc[nodes]
    options.setdefault("ids", nodes)
    return import_nodes(sluice, data, features, pd.DataFrame(labels).iloc[nodes], **options)


def train(sluice, tmp_path, labels):
    run = tmp_path / "run"
    data = load(sluice, tmp_path / "data", labels)
    return run, sluice("train", data, "--out", run, "--epochs", 20, "--batch-size", 32, *SMALL)


@pytest.mark.parametrize("kind", LABELS)
def test_it_repeats_the_scores_of_training(sluice, tmp_path, kind):
    run, trained = train(sluice, tmp_path, LABELS[kind])
    report = sluice("evaluate", run)
    for key in ("metric", "test", "test_scores", "breakdown"):
        assert report[key] == trained[key]
    assert report["trivial"]["test_scores"] == trained["trivial"]["test_scores"]
    assert report.get("rare_class") == trained.get("rare_class")
    assert (report["split"], report["examples"], report["left_out"]) == ("test", NODES // 5, 0)
    valid = sluice("evaluate", run, "--split", "valid")
    assert valid["test"] == trained["epochs"][trained["best_epoch"] - 1]["valid"]
    assert f"test {trained['metric']}" in sluice.run("evaluate", run).stdout


def test_nodes_that_the_run_trained_on_are_not_scored(sluice, tmp_path):
    labels = LABELS["classes"]
    run, _ = train(sluice, tmp_path, labels)
    assert "has trained on every train example" in sluice.fails("evaluate", run, "--split", "train")

    grown = load(sluice, tmp_path / "grown", labels, range(2 * NODES), split=["test"] * 2 * NODES)
    report = sluice("evaluate", run, "--dataset", grown)
    seen = np.flatnonzero(thirds(NODES) == "train")
    assert (report["left_out"], report["examples"]) == (len(seen), 2 * NODES - len(seen))
    predicted = predictions(sluice, run, "--dataset", grown, "--split", "test").prediction
    right = predicted == labels["label"]
    assert report["test_scores"]["accuracy"] == pytest.approx(right.drop(seen).mean())
    assert "trivial" not in report  # The data set has no training labels to suggest one.

    everything = sluice("evaluate", run, "--dataset", grown, "--other-nodes")
    assert everything["test_scores"]["accuracy"] == pytest.approx(right.mean())
    own = ["--dataset", tmp_path / "data", "--other-nodes"]
    assert "is for another data set" in sluice.fails("evaluate", run, *own)


@pytest.mark.parametrize("renamed", [{"low": "a-new-one"}, {"low": "mid"}])
def test_classes_are_matched_by_name(sluice, tmp_path, renamed):
    run, _ = train(sluice, tmp_path, LABELS["classes"])
    labels = pd.DataFrame(LABELS["classes"]).replace(renamed)
    other = load(sluice, tmp_path / "other", labels, range(NODES, 2 * NODES))
    predicted = predictions(sluice, run, "--dataset", other, "--split", "test").prediction
    accuracy = (predicted == labels.label[predicted.index]).mean()
    assert accuracy > 0.25
    assert sluice("evaluate", run, "--dataset", other)["test"] == pytest.approx(accuracy)


def test_other_labels_are_refused(sluice, tmp_path):
    run, _ = train(sluice, tmp_path, LABELS["classes"])
    for kind, words in (("real", "labels of the kind"), ("rare", "does not know")):
        other = load(sluice, tmp_path / kind, LABELS[kind])
        assert words in sluice.fails("evaluate", run, "--dataset", other)


def test_the_least_budget_gives_the_same_scores(sluice, tmp_path):
    run, trained = train(sluice, tmp_path, LABELS["rare"])
    least = sluice("evaluate", run)["plan"]["minimum_memory"]
    assert sluice("evaluate", run, "--memory", least)["test_scores"] == trained["test_scores"]


def test_links_are_ranked_as_in_training(sluice, social, tmp_path):
    run = tmp_path / "run"
    trained = sluice("train", social, "--task", "link", "--out", run, "--epochs", 1, *SMALL)
    report = sluice("evaluate", run)
    assert report["test_scores"] == trained["test_scores"]
    assert report["trivial"]["test_scores"] == trained["trivial"]["test_scores"]
    assert report["examples"] == trained["links"]["test"]
    assert sluice("evaluate", run, "--split", "valid")["test"] == trained["epochs"][0]["valid"]
    assert "has trained on" in sluice.fails("evaluate", run, "--split", "train")


def test_changed_files_of_links_are_refused(sluice, social, tmp_path):
    run, links = tmp_path / "run", [(name(s), name(d)) for s, d in make_edges(640, 200)]
    held_out = write(tmp_path / "test.csv", "src,dst", links[:50])
    flags = ["--task", "link", "--test-edges", held_out, "--epochs", 1, *SMALL]
    trained = sluice("train", social, "--out", run, *flags)
    assert sluice("evaluate", run)["test_scores"] == trained["test_scores"]
    write(held_out, "src,dst", links[50:])
    assert "have changed" in sluice.fails("evaluate", run)
