"""Sluice learns as well as PyG on real graphs."""

import statistics

import pytest

RECIPE = ["--hidden", 64, "--lr", 0.01, "--weight-decay", 5e-4, "--dropout", 0.5, "--epochs", 100]
FULL = ["--fanout", "all,all", "--batch-size", 100_000]

# PyG 2.7's mean and standard deviation over five seeds, with the same recipe. To keep the suite
# short, tools/benchmarks/accuracy_vs_pyg.py has the other pairs of graph and model.
PYG = {
    ("cora", "sage"): (0.7912, 0.0132),
    ("cora", "gcn"): (0.8042, 0.0087),
    ("cora", "gat"): (0.7958, 0.0082),
    ("citeseer", "gcn"): (0.6888, 0.0058),
    ("pubmed", "sage"): (0.7682, 0.0025),
    ("pubmed", "gcn"): (0.7838, 0.0031),
    ("pubmed", "gat"): (0.7816, 0.0035),
    ("amazon-photo", "sage"): (0.8715, 0.0265),
}


def train_seeds(sluice, seeds, *train):
    # Other tests have the other cores, and the threads do not change the weights.
    reports = [sluice(*train, "--force", "--seed", seed, "--threads", 1) for seed in range(seeds)]
    return statistics.mean(report["test"] for report in reports), reports


def least_score(name, model):
    mean, deviation = PYG[name, model]
    return mean - max(0.015, deviation)


@pytest.mark.parametrize(("name", "model"), PYG)
def test_full_neighbourhoods_reach_pygs_accuracy(sluice, real_graph, tmp_path, name, model):
    train = ["train", real_graph(name), "--out", tmp_path / "run", "--model", model]
    assert train_seeds(sluice, 5, *train, *RECIPE, *FULL)[0] >= least_score(name, model)


def test_a_sampled_run_that_must_page_reaches_it_too(sluice, real_graph, tmp_path):
    data = real_graph("pubmed")
    train = ["train", data, "--out", tmp_path / "run", *RECIPE]
    train += ["--fanout", "10,10", "--batch-size", 60]
    memory = sluice.least_memory(*train) + (16 << 20)
    score, reports = train_seeds(sluice, 5, *train, "--memory", memory)
    assert score >= least_score("pubmed", "sage")
    for report in reports:
        assert report["profile"]["bytes_read"] > 10 * sluice("info", data)["bytes"]


@pytest.mark.parametrize("name", ["pubmed", "amazon-photo"])
def test_averaging_eight_parts_comes_within_two_points_of_exact(sluice, real_graph, tmp_path, name):
    sluice("partition", real_graph(name), "--parts", 8, "--out", tmp_path / "parts")
    train = ["train", tmp_path / "parts", "--out", tmp_path / "run", *RECIPE, "--fanout", "10,10"]
    exact = train_seeds(sluice, 2, *train)[0]
    for rule in ([], ["--sync", "average"]):
        assert train_seeds(sluice, 2, *train, "--strategy", "partition", *rule)[0] >= exact - 0.02


def test_parts_that_each_hold_few_classes_learn_as_fast_as_exact(sluice, tmp_path):
    sluice("generate", tmp_path / "whole", "--scale", 0.002)
    sluice("partition", tmp_path / "whole", "--parts", 16, "--out", tmp_path / "parts")
    train = ["train", tmp_path / "parts", "--out", tmp_path / "run", "--force", "--epochs", 6]
    train += ["--fanout", "10,10", "--hidden", 64, "--batch-size", 128]
    exact, mixed = (
        sluice(*train, "--strategy", strategy)["epochs"][-1]["valid"]
        for strategy in ("exact", "partition")
    )
    assert exact > 0.8
    assert mixed >= exact - 0.03


def test_tolokers_reaches_a_roc_auc_of_080(sluice, real_graph, tmp_path):
    train = ["train", real_graph("tolokers"), "--out", tmp_path / "run", "--metric", "roc-auc"]
    train += ["--hidden", 64, "--dropout", 0.1, "--layer-norm", "--residual", "--lr", 0.005]
    train += ["--batch-size", 256, "--epochs", 30]
    assert sluice(*train)["test"] >= 0.80


def test_with_no_flags_pubmed_comes_within_two_points_of_pyg(sluice, real_graph, tmp_path):
    """tools/benchmarks/defaults.py has the other graphs, and more seeds."""
    report = sluice("train", real_graph("pubmed"), "--out", tmp_path / "run")
    assert report["test"] >= PYG["pubmed", "sage"][0] - 0.02
