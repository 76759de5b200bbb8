#!/usr/bin/env python3
"""Link prediction on a citation graph, with sampled negatives. It prints the test ROC AUC.

Without --dataset, the script takes PyG's own loader, and nothing else differs.
"""

import argparse
import functools
from pathlib import Path
from typing import Any

import torch
from citations import read_citations
from torch_geometric import seed_everything
from torch_geometric.data import Data
from torch_geometric.loader import LinkNeighborLoader
from torch_geometric.nn import GraphSAGE
from torch_geometric.transforms import RandomLinkSplit
from torchmetrics.functional.classification import binary_auroc


def main(arguments: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as citations.py reads it")
    parser.add_argument("--dataset", help="import the graph to this folder, and load it from there")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(arguments)
    seed_everything(args.seed)  # The split draws from Python's generator too.
    split = RandomLinkSplit(0.05, 0.1, is_undirected=True, add_negative_train_samples=False)
    splits = split(read_citations(args.folder))
    data = Data(x=splits[0].x, edge_index=splits[0].edge_index)  # It lacks the held-out links.

    loader = functools.partial(LinkNeighborLoader, data)
    if args.dataset:
        import sluice

        sluice.Engine().import_graph(args.dataset, data, force=True)
        loader = functools.partial(sluice.LinkLoader, args.dataset, memory="512MiB")

    train = loader(
        [10, 5], splits[0].edge_label_index, neg_sampling="binary", batch_size=512, shuffle=True
    )
    valid, test = (
        loader([10, 5], held.edge_label_index, held.edge_label, batch_size=2048)
        for held in splits[1:]
    )
    model = GraphSAGE(data.num_features, 64, 2)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    loss = torch.nn.BCEWithLogitsLoss()

    def scores(batch: Any) -> torch.Tensor:
        src, dst = model(batch.x, batch.edge_index)[batch.edge_label_index]
        return torch.sum(src * dst, 1)

    @torch.no_grad()
    def roc_auc(batches: Any) -> float:
        out, y = zip(*((scores(batch), batch.edge_label) for batch in batches), strict=True)
        return binary_auroc(torch.cat(out).sigmoid(), torch.cat(y).long()).item()

    best, result = 0.0, 0.0
    for _ in range(args.epochs):
        for batch in train:
            optimizer.zero_grad()
            torch.autograd.backward(loss(scores(batch), batch.edge_label))
            optimizer.step()
        if (score := roc_auc(valid)) > best:
            best, result = score, roc_auc(test)
    return result


if __name__ == "__main__":
    print(f"{main():.4f}")
