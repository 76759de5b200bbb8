#!/usr/bin/env python3
"""PyG's `to_hetero` on IMDB's movies, directors and actors. It prints the test accuracy.

FOLDER has movies.parquet, directors.parquet, actors.parquet and acted_in.parquet. Without
--dataset, the script takes PyG's own loader, and nothing else differs.
"""

import argparse
import functools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GraphSAGE, to_hetero
from torch_geometric.transforms import ToUndirected


def read(folder: Path) -> Any:
    data = HeteroData()
    for name in ("actor", "director", "movie"):
        table = pd.read_parquet(folder / f"{name}s.parquet").sort_values(f"{name}_id")
        data[name].x = torch.tensor(np.stack(table.plot_keywords), dtype=torch.float32)
    data["movie"].y = torch.tensor(table.genre.fillna(-1).to_numpy(int))
    for split, mask in {"train": "train_mask", "valid": "val_mask", "test": "test_mask"}.items():
        data["movie"][mask] = torch.tensor((table.split == split).to_numpy())
    acted = pd.read_parquet(folder / "acted_in.parquet")
    for name, relation, rows in (("director", "directed", table), ("actor", "acted_in", acted)):
        ends = np.stack([rows[f"{name}_id"], rows.movie_id])
        data[name, relation, "movie"].edge_index = torch.tensor(ends)
    return ToUndirected()(data)


def main(arguments: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--dataset", help="import the graph to this folder, and load it from there")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(arguments)
    torch.manual_seed(args.seed)
    data = read(args.folder)

    loader = functools.partial(NeighborLoader, data)
    if args.dataset:
        import sluice

        sluice.Engine().import_graph(args.dataset, data, force=True)
        loader = functools.partial(sluice.Loader, args.dataset, memory="512MiB")

    train, valid, test = (
        loader([10, 10], ("movie", data["movie"][mask]), batch_size=size, shuffle=size < 1024)
        for mask, size in (("train_mask", 128), ("val_mask", 1024), ("test_mask", 1024))
    )
    sage = GraphSAGE(data["movie"].num_features, 32, 2, int(data["movie"].y.max()) + 1)
    model = to_hetero(sage, data.metadata(), aggr="mean")
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=1e-3)

    def outputs_and_labels(batch: Any) -> tuple[torch.Tensor, torch.Tensor]:
        size = batch["movie"].batch_size
        return model(batch.x_dict, batch.edge_index_dict)["movie"][:size], batch["movie"].y[:size]

    @torch.no_grad()
    def accuracy(batches: Any) -> float:
        hits = [out.argmax(1) == y for out, y in map(outputs_and_labels, batches)]
        return torch.cat(hits).float().mean().item()

    best, result = 0.0, 0.0
    for _ in range(args.epochs):
        for batch in train:
            optimizer.zero_grad()
            torch.autograd.backward(torch.nn.functional.cross_entropy(*outputs_and_labels(batch)))
            optimizer.step()
        if (score := accuracy(valid)) > best:
            best, result = score, accuracy(test)
    return result


if __name__ == "__main__":
    print(f"{main():.4f}")
