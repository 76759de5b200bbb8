"""PyG loads what Sluice has learnt, and computes the same outputs from it."""

import re

import numpy as np
import pytest
from conftest import ROOT

NODES, DIM, HIDDEN, CLASSES = 400, 37, 24, 5


@pytest.fixture(scope="module")
def graph(sluice, tmp_path_factory):
    """Directed and weighted, with a hub and with nodes that have no edges."""
    home = tmp_path_factory.mktemp("pyg")
    rng = np.random.default_rng(0)
    pairs = np.stack([rng.integers(NODES, size=3000), (rng.random(3000) ** 3 * 380).astype(int)])
    edges = np.unique(pairs[:, pairs[0] != pairs[1]], axis=1)
    weights = rng.uniform(0.1, 3, edges.shape[1]).astype(np.float32)
    x = rng.standard_normal((NODES, DIM), np.float32)
    lines = [f"{src},{dst},{weight}" for src, dst, weight in zip(*edges, weights, strict=True)]
    (home / "edges.csv").write_text("\n".join(["src,dst,weight", *lines]))
    np.save(home / "x.npy", x)
    np.save(home / "y.npy", x[:, :CLASSES].argmax(1))
    files = [
        "--edges",
        home / "edges.csv",
        "--features",
        home / "x.npy",
        "--labels",
        home / "y.npy",
    ]
    assert sluice(
        "import", home / "data", *files, "--weight-column", "weight", "--split-ratio", "0.6,0.2,0.2"
    )["weighted"]
    return home / "data", x, edges, weights


def pyg_model(kind):
    import torch
    from torch_geometric import nn

    sizes = [(DIM, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, CLASSES)]
    if kind == "none":
        return nn.MLP([DIM, HIDDEN, HIDDEN, CLASSES], norm=None)
    if kind in {"sage", "gcn"}:
        return {"sage": nn.GraphSAGE, "gcn": nn.GCN}[kind](DIM, HIDDEN, 3, CLASSES)
    convs = {
        "gat": [nn.GATConv(a, b // h, h) for (a, b), h in zip(sizes, [4, 4, 1], strict=True)],
        "gin": [nn.GINConv(nn.MLP([a, HIDDEN, b], norm=None)) for a, b in sizes],
        "sgc": [nn.SGConv(DIM, CLASSES, K=3)],
    }
    return torch.nn.ModuleDict({"convs": torch.nn.ModuleList(convs[kind])})


@pytest.mark.parametrize(
    ("kind", "extras"),
    [(kind, False) for kind in ("sage", "gcn", "gat", "gin", "sgc", "none")]
    + [("gat", True), ("gin", True)],
)
def test_pyg_loads_the_weights_and_agrees_on_every_node(sluice, graph, tmp_path, kind, extras):
    import torch
    from safetensors.torch import load_file

    data, *arrays = graph
    x, edges, weights = map(torch.from_numpy, arrays)
    run = tmp_path / "run"
    flags = ["--epochs", 10, *(["--layer-norm", "--residual"] if extras else [])]
    sluice(
        "train", data, "--out", run, "--model", kind, "--hidden", HIDDEN, "--batch-size", 50, *flags
    )
    model = pyg_model(kind)
    if extras:
        model.residual = torch.nn.Linear(DIM, HIDDEN, bias=False)
        model.norms = torch.nn.ModuleList(torch.nn.LayerNorm(HIDDEN) for _ in range(2))
    model.load_state_dict(load_file(run / "model.safetensors"))

    with torch.no_grad():
        layers = model.lins if kind == "none" else model.convs
        graph_arguments = {"none": [], "gcn": [edges, weights], "sgc": [edges, weights]}.get(
            kind, [edges]
        )
        for index, layer in enumerate(layers):
            out = layer(x, *graph_arguments)
            if index + 1 == len(layers):
                break
            if extras:
                out = model.norms[index](out + (x if index else model.residual(x)))
            x = out.relu()

    (tmp_path / "nodes.txt").write_text("\n".join(map(str, range(NODES))))
    for nodes in ([], ["--nodes", tmp_path / "nodes.txt", "--fanout", "all,all,all"]):
        sluice("predict", run, "--out", tmp_path / "out.npy", "--scores", "--force", *nodes)
        np.testing.assert_allclose(np.load(tmp_path / "out.npy"), out.softmax(1), atol=1e-4)
        if kind != "sgc":
            sluice("predict", run, "--out", tmp_path / "out.npy", "--embeddings", "--force", *nodes)
            np.testing.assert_allclose(np.load(tmp_path / "out.npy"), x, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("example", "flags"), [(0, []), (1, ["--layer-norm"])])
def test_the_documented_examples_predict_what_sluice_does(
    sluice, graph, tmp_path, monkeypatch, example, flags
):
    """The labels are real and far from 0, so PyG must also give the user's units."""
    import torch

    rng = np.random.default_rng(1)
    x, edges = rng.standard_normal((NODES, 128), np.float32), graph[2]
    monkeypatch.chdir(tmp_path)
    files = []
    for name, array in {"edges": edges.T, "features": x, "labels": 900 + 70 * x[:, :64]}.items():
        np.save(f"{name}.npy", array)
        files += [f"--{name}", f"{name}.npy"]
    sluice("import", "data", *files, "--undirected", "--split-ratio", "0.6,0.2,0.2")
    sluice("train", "data", "--out", "run", "--epochs", 3, *flags)
    sluice("predict", "run", "--out", "out.npy")

    names = {}
    page = (ROOT / "docs/models.md").read_text()
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[example], names)
    both_ways = np.unique(np.concatenate([edges, edges[::-1]], 1), axis=1)
    with torch.no_grad():
        out = names["model"].eval()(torch.from_numpy(x), torch.from_numpy(both_ways))
    np.testing.assert_allclose(np.load("out.npy"), out, atol=0.01)
    assert abs(out.mean() - 900) < 20


@pytest.mark.parametrize("kind", ["gcn", "none"])
def test_pygs_other_stacks_take_the_same_layer_norm(sluice, graph, tmp_path, kind):
    import torch
    from safetensors.torch import load_file
    from torch_geometric import nn

    data, *arrays = graph
    x, edges, weights = map(torch.from_numpy, arrays)
    run = tmp_path / "run"
    flags = ["--model", kind, "--hidden", HIDDEN, "--layer-norm", "--epochs", 3]
    sluice("train", data, "--out", run, *flags)
    sluice("predict", run, "--out", tmp_path / "out.npy", "--scores")
    norm = {"norm": "layer_norm", "norm_kwargs": {"mode": "node"}}
    if kind == "gcn":
        model, inputs = nn.GCN(DIM, HIDDEN, 3, CLASSES, **norm), (x, edges, weights)
    else:
        model, inputs = nn.MLP([DIM, HIDDEN, HIDDEN, CLASSES], **norm), (x,)
    model.load_state_dict(load_file(run / "model.safetensors"))
    with torch.no_grad():
        out = model.eval()(*inputs).softmax(1)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), out, atol=1e-4)
