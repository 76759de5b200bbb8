#!/usr/bin/env python3
"""Test accuracy of Sluice and of PyG under one recipe, over several seeds, as a Markdown table.

Each FOLDER holds edges.csv.gz (src,dst), features.npy.gz, labels.csv (node,label) and split.csv
(node,split). The recipe: 2 layers over full neighbourhoods, hidden 64, dropout 0.5, Adam at 0.01
with weight decay 5e-4, 100 epochs, and the test accuracy at the best validation epoch.
"""

import argparse
import gzip
import json
import statistics
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch_geometric.nn import GATConv, GCNConv, SAGEConv
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

ROOT = Path(__file__).resolve().parents[2]
RECIPE = (
    "--fanout all,all --hidden 64 --batch-size 100000 --lr 0.01 --weight-decay 5e-4 "
    "--dropout 0.5 --epochs 100"
)
LAYERS = {
    "sage": lambda dim, classes: (SAGEConv(dim, 64), SAGEConv(64, classes)),
    "gcn": lambda dim, classes: (GCNConv(dim, 64, cached=True), GCNConv(64, classes, cached=True)),
    "gat": lambda dim, classes: (GATConv(dim, 16, heads=4), GATConv(64, classes)),
}
FILES = {
    "--edges": "edges.csv.gz",
    "--features": "features.npy.gz",
    "--labels": "labels.csv",
    "--split": "split.csv",
}


def sluice_scores(sluice: Path, folder: Path, kind: str, seeds: int) -> list[float]:
    def run(*arguments: object) -> Any:
        words = [str(word) for word in (sluice, *arguments, "--json", "--quiet", "--force")]
        return json.loads(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout)

    with tempfile.TemporaryDirectory() as work:
        files = [word for flag, name in FILES.items() for word in (flag, folder / name)]
        run("import", f"{work}/data", "--undirected", *files)
        train = ["train", f"{work}/data", "--out", f"{work}/run", "--model", kind, *RECIPE.split()]
        return [run(*train, "--seed", seed)["test"] for seed in range(seeds)]


def pyg_scores(folder: Path, kind: str, seeds: int) -> list[float]:
    def table(name: str, dtype: type) -> Any:
        return np.loadtxt(folder / name, dtype, delimiter=",", skiprows=1)

    with gzip.open(folder / "features.npy.gz") as file:
        x = torch.from_numpy(np.load(file))
    y = torch.full((len(x),), -1)
    nodes, labels = torch.from_numpy(table("labels.csv", np.int64)).T
    y[nodes] = labels
    rows = table("split.csv", str)
    train, valid, test = (
        torch.from_numpy(rows[rows[:, 1] == name, 0].astype(int))
        for name in ("train", "valid", "test")
    )
    edges = to_undirected(torch.from_numpy(table("edges.csv.gz", np.int64).T))
    graph = to_torch_csr_tensor(edges, size=(len(x), len(x))) if kind == "sage" else edges

    def score(seed: int) -> float:
        torch.manual_seed(seed)
        layers = torch.nn.ModuleList(LAYERS[kind](x.shape[1], int(y.max()) + 1))

        def forward(training: bool) -> Any:
            return layers[1](
                torch.nn.functional.dropout(layers[0](x, graph).relu(), 0.5, training), graph
            )

        optimizer = torch.optim.Adam(layers.parameters(), lr=0.01, weight_decay=5e-4)
        scores = []
        for _ in range(100):
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(forward(training=True)[train], y[train])
            torch.autograd.backward(loss)
            optimizer.step()
            with torch.no_grad():
                hit = (forward(training=False).argmax(1) == y).float()
            scores.append((float(hit[valid].mean()), float(hit[test].mean())))
        return max(scores, key=lambda pair: pair[0])[1]

    return [score(seed) for seed in range(seeds)]


def summary(scores: list[float]) -> str:
    return f"{100 * statistics.mean(scores):.1f} ± {100 * statistics.pstdev(scores):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", metavar="FOLDER", type=Path, nargs="+")
    parser.add_argument("--models", default=",".join(LAYERS))
    parser.add_argument("--without-pyg", action="store_true")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--sluice", type=Path, default=ROOT / "build/bin/sluice")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", message="Sparse CSR")
    print("| Graph | Model | Sluice | PyG |\n|---|---|--:|--:|")
    for folder in args.folders:
        for kind in args.models.split(","):
            ours = summary(sluice_scores(args.sluice, folder, kind, args.seeds))
            theirs = "" if args.without_pyg else summary(pyg_scores(folder, kind, args.seeds))
            print(f"| {folder.name} | {kind} | {ours} | {theirs} |", flush=True)


if __name__ == "__main__":
    main()
