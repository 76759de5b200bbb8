"""Sluice learns as well as PyG on real graphs, and PyG can use what it learned."""

import gzip
import statistics

import numpy as np
import pytest

RECIPE = ["--hidden", 64, "--lr", 0.01, "--weight-decay", 5e-4, "--dropout", 0.5]
FULL = ["--fanout", "all,all", "--batch-size", 100_000]

# PyG 2.7's mean and standard deviation over five seeds, with the same recipe.
PYG = {
    "cora": (0.7912, 0.0132),
    "citeseer": (0.6848, 0.0202),
    "pubmed": (0.7682, 0.0025),
    "amazon-photo": (0.8715, 0.0265),
}


def five_seeds(sluice, name, *train):
    # Other tests have the other cores, and the threads do not change the weights.
    reports = [sluice(*train, "--force", "--seed", seed, "--threads", 1) for seed in range(5)]
    mean, deviation = PYG[name]
    scores = [report["test"] for report in reports]
    print(f"{name}: {statistics.mean(scores):.4f} +- {statistics.pstdev(scores):.4f}")
    assert statistics.mean(scores) >= mean - max(0.015, deviation)
    return reports


@pytest.mark.parametrize("name", PYG)
def test_full_neighbourhoods_reach_pygs_accuracy(sluice, real_graph, tmp_path, name):
    train = ["train", real_graph(name), "--out", tmp_path / "run", "--epochs", 100]
    five_seeds(sluice, name, *train, *RECIPE, *FULL)


def test_a_sampled_run_that_must_page_reaches_it_too(sluice, real_graph, tmp_path):
    data = real_graph("pubmed")
    train = ["train", data, "--out", tmp_path / "run", "--epochs", 100, *RECIPE]
    train += ["--fanout", "10,10", "--batch-size", 60]
    memory = sluice.least_memory(*train) + (16 << 20)
    for report in five_seeds(sluice, "pubmed", *train, "--memory", memory):
        assert report["profile"]["bytes_read"] > 10 * sluice("info", data)["bytes"]


def test_pyg_loads_the_weights_and_agrees_on_every_node(sluice, real_data, real_graph, tmp_path):
    import torch
    from safetensors.torch import load_file
    from torch_geometric.nn import GraphSAGE
    from torch_geometric.utils import to_undirected

    run = tmp_path / "run"
    sluice("train", real_graph("cora"), "--out", run, "--epochs", 20, *RECIPE, *FULL)
    sluice("predict", run, "--out", tmp_path / "classes.csv")
    sluice("predict", run, "--out", tmp_path / "hidden.npy", "--embeddings")

    with gzip.open(real_data / "cora/features.npy.gz") as file:
        x = torch.from_numpy(np.load(file))
    edges = np.loadtxt(real_data / "cora/edges.csv.gz", np.int64, delimiter=",", skiprows=1)
    edges = to_undirected(torch.from_numpy(edges.T))
    model = GraphSAGE(x.shape[1], 64, 2, 7).eval()
    model.load_state_dict(load_file(run / "model.safetensors"))
    with torch.no_grad():
        scores, classes = model(x, edges).softmax(1).max(1)
        hidden = model.convs[0](x, edges).relu()

    rows = np.loadtxt(tmp_path / "classes.csv", delimiter=",", skiprows=1)
    np.testing.assert_array_equal(rows[:, 0], np.arange(len(x)))
    np.testing.assert_array_equal(rows[:, 1], classes)
    np.testing.assert_allclose(rows[:, 2], scores, atol=1e-5)
    np.testing.assert_allclose(np.load(tmp_path / "hidden.npy"), hidden, atol=1e-5)
