#!/usr/bin/env python3
"""GraphSAGE on a citation graph, under Lightning with two ranks.

It prints the test accuracy, and the number of nodes that the ranks tested between them. Without
--dataset, the script takes PyG's own loader, and nothing else differs.
"""

import argparse
from pathlib import Path
from typing import Any

import pytorch_lightning as lightning
import torch
from citations import read_citations
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GraphSAGE

MASKS = {"train": "train_mask", "test": "test_mask"}


class Batches(lightning.LightningDataModule):
    def __init__(self, data: Any, dataset: str | None) -> None:
        super().__init__()
        self.data, self.dataset = data, dataset

    def prepare_data(self) -> None:
        """Lightning calls this on one rank, before the others go on."""
        if self.dataset and not Path(self.dataset).exists():
            import sluice

            sluice.Engine().import_graph(self.dataset, self.data)

    def loader(self, split: str, **options: Any) -> Any:
        if not self.dataset:
            return NeighborLoader(self.data, [10, 10], self.data[MASKS[split]], **options)
        import sluice

        return sluice.Loader(self.dataset, [10, 10], split, memory="512MiB", threads=1, **options)

    def train_dataloader(self) -> Any:
        return self.loader("train", batch_size=35, shuffle=True)

    def test_dataloader(self) -> Any:
        return self.loader("test", batch_size=256)


class Model(lightning.LightningModule):
    def __init__(self, data: Any) -> None:
        super().__init__()
        self.sage = GraphSAGE(data.num_features, 64, 2, int(data.y.max()) + 1, dropout=0.5)

    def training_step(self, batch: Any) -> torch.Tensor:
        out = self.sage(batch.x, batch.edge_index)[: batch.batch_size]
        return torch.nn.functional.cross_entropy(out, batch.y[: batch.batch_size])

    def test_step(self, batch: Any) -> None:
        hits = (self.sage(batch.x, batch.edge_index).argmax(1) == batch.y)[: batch.batch_size]
        counts = {"hits": hits.float().sum(), "nodes": torch.tensor(float(len(hits)))}
        self.log_dict(counts, reduce_fx="sum", sync_dist=True, batch_size=len(hits))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.01, weight_decay=5e-4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as citations.py reads it")
    parser.add_argument("--dataset", help="import the graph to this folder, and load it from there")
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    data = read_citations(args.folder)
    model, batches = Model(data), Batches(data, args.dataset)
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp",
        max_epochs=args.epochs,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    trainer.fit(model, datamodule=batches)
    (counts,) = trainer.test(model, datamodule=batches, verbose=False)
    if trainer.is_global_zero:
        print(f"{counts['hits'] / counts['nodes']:.4f} {counts['nodes']:.0f}")


if __name__ == "__main__":
    main()
