#!/usr/bin/env python3
"""Trains Sluice's default typed model in PyG, on the tables of `sluice generate --tables`.

Everything is in RAM, and pyg-lib samples the latest edges. Each layer computes only the rows that
the next one needs. It prints JSON.
"""

import argparse
import json
import resource
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.loader import NeighborLoader
from torch_geometric.utils import scatter

HIDDEN = 64
AGE_SCALES = 86400 * torch.tensor([1 / 144, 1 / 8, 1, 7, 30, 90, 365, 1825])
# For each table: its time, its numbers and its categories.
COLUMNS = {
    "users": ("signed_up", ["age"], ["country", "plan"]),
    "items": ("listed_at", ["price", "stars"], ["department"]),
    "orders": ("placed_at", ["quantity", "amount", "rating"], ["channel"]),
}
PLACED = ("orders", "by", "users")
BUYER = ("users", "of", "orders")
ITEM = ("items", "in", "orders")


def seconds(column: pd.Series) -> Tensor:
    return torch.tensor(column.to_numpy("datetime64[s]").astype(np.int64))


def linear(inputs: int, bias: bool = True) -> nn.Linear:
    return nn.Linear(inputs, HIDDEN, bias)


class Encoder(nn.Module):
    """Holds one table's columns, and encodes the rows that it is asked for."""

    def __init__(self, table: pd.DataFrame, numbers: list[str], categories: list[str]) -> None:
        super().__init__()
        columns = []
        for name in numbers:
            x = table[name].astype(np.float32)
            x = np.log1p(x) if name in ("price", "amount") else x
            columns += [((x - x.mean()) / x.std()).fillna(0).clip(-5, 5), x.isna()]
        self.x = torch.tensor(np.stack(columns, 1, dtype=np.float32))
        codes, count = [], 0
        for name in categories:
            found, values = pd.factorize(table[name])
            codes.append(found.astype(np.int32) + count)
            count += len(values)
        self.codes = torch.tensor(np.stack(codes, 1))
        self.lin, self.embedding = linear(len(columns)), nn.EmbeddingBag(count, HIDDEN, mode="sum")

    def forward(self, rows: Tensor) -> Tensor:
        out: Tensor = self.lin(self.x[rows]) + self.embedding(self.codes[rows])
        return out.relu()


class Model(nn.Module):
    def __init__(self, encoders: dict[str, Encoder]) -> None:
        super().__init__()
        ages = len(AGE_SCALES)
        self.names, self.encoders = list(encoders), nn.ModuleList(encoders.values())
        self.roots = nn.ModuleList(linear(HIDDEN + ages * (i < 2)) for i in range(3))
        self.norms = nn.ModuleList(nn.LayerNorm(HIDDEN) for _ in range(3))
        self.placed = nn.ModuleList(linear(HIDDEN + ages + 1, bias=False) for _ in range(2))
        self.keys_of_order = nn.ModuleList(linear(HIDDEN, bias=False) for _ in range(2))
        self.dropout, self.head = nn.Dropout(0.2), nn.Linear(HIDDEN, 2)

    def finish(self, index: int, x: Tensor) -> Tensor:
        out: Tensor = self.dropout(self.norms[index](x).relu())
        return out

    def forward(self, batch: Any, now: Tensor) -> Tensor:
        h = {name: self.encoders[i](batch[name].n_id) for i, name in enumerate(self.names)}
        ages = {
            name: torch.exp((batch[name].time - now[batch[name].batch])[:, None] / AGE_SCALES)
            for name in ("users", "orders")
        }
        seeds, (src, dst) = len(now), batch[PLACED].edge_index
        # The count of sampled orders stands in for the degree at the seed's time.
        degree = torch.bincount(dst, minlength=seeds).log1p()[:, None]
        context = torch.cat([scatter(ages["orders"][src], dst, 0, seeds, "mean"), degree], 1)

        def from_orders(layer: int, rows: Tensor) -> Tensor:
            mean = scatter(rows.index_select(0, src), dst, 0, seeds, "mean")
            out: Tensor = self.placed[layer](torch.cat([mean, context], 1))
            return out

        users = self.roots[0](torch.cat([h["users"], ages["users"]], 1)[:seeds])
        users = self.finish(0, users + from_orders(0, h["orders"]))
        orders = self.roots[1](torch.cat([h["orders"], ages["orders"]], 1))
        for lin, edges in zip(self.keys_of_order, (BUYER, ITEM), strict=True):
            named, order = batch[edges].edge_index
            orders = orders.index_add(0, order, lin(h[edges[0]]).index_select(0, named))
        orders = self.finish(1, orders)
        out: Tensor = self.head(self.finish(2, self.roots[2](users) + from_orders(1, orders)))
        return out


def load(folder: Path) -> tuple[HeteroData, dict[str, Encoder]]:
    """The graph has only the edge types that two hops from a user reach. Ids count from 1."""
    graph, encoders = HeteroData(), {}
    for name, (known, numbers, categories) in COLUMNS.items():
        path = folder / (name if name == "orders" else f"{name}.parquet")
        table = pd.read_parquet(path, read_dictionary=categories)
        graph[name].num_nodes, graph[name].time = len(table), seconds(table[known])
        encoders[name] = Encoder(table, numbers, categories)
    rows = torch.arange(len(table))
    for edges, key in ((BUYER, "user_id"), (ITEM, "item_id")):
        graph[edges].edge_index = torch.stack([torch.tensor(table[key].to_numpy()) - 1, rows])
    graph[PLACED].edge_index = graph[BUYER].edge_index.flip(0)
    return graph, encoders


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--valid-from", required=True)
    parser.add_argument("--test-from", required=True)
    parser.add_argument("--workers", type=int, nargs="+", default=[0, 1], help="an epoch for each")
    args = parser.parse_args()
    started = time.perf_counter()
    graph, encoders = load(args.folder)
    labels = pd.read_parquet(args.folder / "churn.parquet")
    nodes, now = torch.tensor(labels.user_id.to_numpy()) - 1, seconds(labels.as_of)
    churned = torch.tensor(labels.churned.to_numpy()).long()
    valid_from, test_from = seconds(pd.to_datetime(pd.Series([args.valid_from, args.test_from])))
    model, cores, sampler = Model(encoders), torch.get_num_threads(), None
    optimiser = torch.optim.Adam(model.parameters(), lr=0.003, fused=True)

    def loader(chosen: Tensor, **options: Any) -> NeighborLoader:
        return NeighborLoader(
            graph,
            [16, 16],
            ("users", nodes[chosen]),
            input_time=now[chosen],
            time_attr="time",
            temporal_strategy="last",
            batch_size=256,
            neighbor_sampler=sampler,
            **options,
        )

    train = now < valid_from
    sampler = loader(train).node_sampler  # It sorts the edges, once.
    report: dict[str, Any] = {"load_seconds": time.perf_counter() - started, "epochs": []}
    for workers in args.workers:
        torch.set_num_threads(max(cores - workers, 1))
        started, times, truth = time.perf_counter(), now[train], churned[train]
        for batch in loader(train, shuffle=True, num_workers=workers):
            chosen = batch["users"].input_id
            optimiser.zero_grad()
            loss = nn.functional.cross_entropy(model(batch, times[chosen]), truth[chosen])
            torch.autograd.backward(loss)
            optimiser.step()
        report["epochs"].append({"workers": workers, "seconds": time.perf_counter() - started})
    model.eval()
    test = now >= test_from
    times = now[test]
    with torch.no_grad():
        out = [model(batch, times[batch["users"].input_id]) for batch in loader(test)]
    report["roc-auc"] = roc_auc_score(churned[test], torch.cat(out).softmax(1)[:, 1])
    report["peak_rss_bytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
    print(json.dumps(report))


if __name__ == "__main__":
    main()
