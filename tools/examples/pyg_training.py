#!/usr/bin/env python3
"""A usual PyG training loop, in which only the loader is Sluice's. It prints the test accuracy."""

import argparse

import sluice
import torch
from torch_geometric.nn.models import GAT, GraphSAGE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="from `sluice import`")
    parser.add_argument("--model", choices=["sage", "gat"], default="sage")
    parser.add_argument("--epochs", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    info = sluice.Engine().info(args.dataset)

    # In place of NeighborLoader(data, [10, 10], input_nodes=data.train_mask, ...).
    train, valid, test = (
        sluice.Loader(
            args.dataset,
            [10, 10],
            input_nodes=split,
            batch_size=1024,
            shuffle=split == "train",
            memory="1GiB",
        )
        for split in ("train", "valid", "test")
    )

    shape = (info["feature_dim"], 64, 2, len(train.labels))
    model = (
        GraphSAGE(*shape, dropout=0.5)
        if args.model == "sage"
        else GAT(*shape, dropout=0.5, heads=4)
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)

    @torch.no_grad()
    def accuracy(loader: sluice.Loader) -> float:
        model.eval()
        hits = [
            (model(batch.x, batch.edge_index).argmax(1) == batch.y)[: batch.batch_size]
            for batch in loader
        ]
        return torch.cat(hits).float().mean().item()

    best, result = 0.0, 0.0
    for _ in range(args.epochs):
        model.train()
        for batch in train:
            optimizer.zero_grad()
            out = model(batch.x, batch.edge_index)[: batch.batch_size]
            torch.autograd.backward(
                torch.nn.functional.cross_entropy(out, batch.y[: batch.batch_size])
            )
            optimizer.step()
        if (score := accuracy(valid)) > best:
            best, result = score, accuracy(test)
    print(f"{result:.4f}")


if __name__ == "__main__":
    main()
