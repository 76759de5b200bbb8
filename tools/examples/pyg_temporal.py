#!/usr/bin/env python3
"""Temporal sampling on Formula 1's tables: will a driver soon qualify in the first three?

It prints the test ROC AUC. FOLDER has the tables below as NAME.csv.gz, and the examples as
driver-top3.csv.gz. Without --dataset, the script takes PyG's own loader, and nothing else differs.
"""

import argparse
import functools
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch_geometric.data import HeteroData
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import HeteroConv, HeteroDictLinear, SAGEConv
from torch_geometric.transforms import ToUndirected
from torchmetrics.functional.classification import binary_auroc

# The columns of each table of a driver's events. None of the numbers is often above 30.
EVENTS = {
    "qualifying": ["position"],
    "results": ["grid", "positionOrder", "points"],
    "standings": ["position", "wins"],
}
OWNERS = {"driverId": "drivers", "constructorId": "constructors"}
AGE_SCALES = 86400 * torch.tensor([7.0, 30, 90, 365])
HIDDEN = 32


def seconds(dates: Any) -> torch.Tensor:
    return torch.tensor(pd.to_datetime(dates).to_numpy("datetime64[s]").astype(int))


def read(folder: Path) -> tuple[Any, Any]:
    """The graph, and the examples with the node of each."""
    data, ids = HeteroData(), {}
    for key, owner in OWNERS.items():
        ids[key] = pd.Index(pd.read_csv(folder / f"{owner}.csv.gz")[key])
        data[owner].x = torch.ones(len(ids[key]), 1)
    for name, columns in EVENTS.items():
        table = pd.read_csv(folder / f"{name}.csv.gz")
        data[name].x = torch.tensor(table[columns].to_numpy("float32")) / 10 - 1
        data[name].time = seconds(table.date)
        for key, owner in OWNERS.items():
            if key in table:
                ends = [torch.arange(len(table)), torch.tensor(ids[key].get_indexer(table[key]))]
                data[name, "of", owner].edge_index = torch.stack(ends)
    examples = pd.read_csv(folder / "driver-top3.csv.gz")
    examples["node"] = ids["driverId"].get_indexer(examples.driverId)
    return ToUndirected()(data), examples


class Model(torch.nn.Module):
    def __init__(self, data: Any) -> None:
        super().__init__()
        widths = {name: store.num_features for name, store in data.node_items()}
        self.encode = HeteroDictLinear(widths, HIDDEN)
        self.ages = torch.nn.Linear(len(AGE_SCALES), HIDDEN)
        self.convs = torch.nn.ModuleList(
            HeteroConv({edges: SAGEConv(HIDDEN, HIDDEN) for edges in data.edge_types})
            for _ in range(2)
        )
        self.head = torch.nn.Linear(HIDDEN, 1)

    def forward(self, batch: Any) -> torch.Tensor:
        x, drivers = self.encode(batch.x_dict), batch["drivers"]
        for name in EVENTS:
            age = drivers.seed_time[batch[name].batch] - batch[name].time
            x[name] = (x[name] + self.ages(torch.exp(-age[:, None] / AGE_SCALES))).relu()
        for conv in self.convs:
            x = {name: rows.relu() for name, rows in conv(x, batch.edge_index_dict).items()}
        out: torch.Tensor = self.head(x["drivers"][: drivers.batch_size])
        return out[:, 0]


def main(arguments: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--dataset", help="import the graph to this folder, and load it from there")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(arguments)
    torch.manual_seed(args.seed)
    data, examples = read(args.folder)

    loader = functools.partial(NeighborLoader, data)
    if args.dataset:
        import sluice

        sluice.Engine().import_graph(args.dataset, data, force=True)
        loader = functools.partial(sluice.Loader, args.dataset, memory="512MiB")

    def batches_of(rows: Any, shuffle: bool) -> Any:
        labels = torch.tensor(rows.qualifying.to_numpy("float32"))

        def add_labels(batch: Any) -> Any:
            batch["drivers"].y = labels[batch["drivers"].input_id]
            return batch

        return loader(
            [8, 8],
            input_nodes=("drivers", torch.tensor(rows.node.to_numpy())),
            input_time=seconds(rows.date),
            time_attr="time",
            temporal_strategy="last",
            transform=add_labels,
            batch_size=128,
            shuffle=shuffle,
        )

    train, valid, test = (
        batches_of(examples[examples.split == split], split == "train")
        for split in ("train", "valid", "test")
    )
    model = Model(data)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    loss = torch.nn.BCEWithLogitsLoss()

    @torch.no_grad()
    def roc_auc(batches: Any) -> float:
        out, y = zip(*((model(batch), batch["drivers"].y) for batch in batches), strict=True)
        return binary_auroc(torch.cat(out).sigmoid(), torch.cat(y).long()).item()

    best, result = 0.0, 0.0
    for _ in range(args.epochs):
        for batch in train:
            optimizer.zero_grad()
            torch.autograd.backward(loss(model(batch), batch["drivers"].y))
            optimizer.step()
        if (score := roc_auc(valid)) > best:
            best, result = score, roc_auc(test)
    return result


if __name__ == "__main__":
    print(f"{main():.4f}")
