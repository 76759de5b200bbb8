#!/usr/bin/env python3
"""Times PyG on the benchmark job, on a folder from make_graph.py, with all of it on one device.

PyG's own samplers run on the host, so this one is written in tensor operations and stays on the
device. The loss is read once an epoch. Loading the graph and validating are not timed.
"""

import argparse
import itertools
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import SAGEConv

BATCH_SIZE = 1024
FANOUT = 10
HIDDEN = 256

# The destinations' own rows among the sources, and the edges as (source, destination).
Block = tuple[Tensor, Tensor]


class Graph:
    """Undirected, with no loops and no repeated edges."""

    def __init__(self, edges: Tensor, nodes: int) -> None:
        src, dst = edges[edges[:, 0] != edges[:, 1]].unbind(1)
        pairs = torch.unique(torch.cat([src * nodes + dst, dst * nodes + src]))
        self.neighbours = (pairs % nodes).int()
        self.offsets = torch.searchsorted(pairs, torch.arange(nodes + 1) * nodes)

    def hop(self, nodes: Tensor) -> tuple[Tensor, Block]:
        """Draws without replacement, by Floyd's algorithm, for all of `nodes` at once."""
        begin = self.offsets[nodes]
        degree = self.offsets[nodes + 1] - begin
        spare = (degree - FANOUT).clamp(min=0)
        uniform = torch.rand(FANOUT, len(nodes))
        places = torch.empty(len(nodes), FANOUT, dtype=torch.long)
        for slot in range(FANOUT):
            last = spare + slot
            drawn = torch.minimum((uniform[slot] * (last + 1)).long(), last)
            taken = (places[:, :slot] == drawn[:, None]).any(1)
            places[:, slot] = torch.where(taken, last, drawn)
        dst, slots = (places < degree[:, None]).nonzero(as_tuple=True)
        src = self.neighbours[begin[dst] + places[dst, slots]].long()
        sources, rows = torch.unique(torch.cat([nodes, src]), return_inverse=True)
        return sources, (rows[: len(nodes)], torch.stack([rows[len(nodes) :], dst]))


class Model(torch.nn.Module):
    def __init__(self, graph: Graph, features: Tensor, classes: int) -> None:
        super().__init__()
        self.graph, self.features = graph, features
        sizes = [features.shape[1], HIDDEN, HIDDEN, classes]
        self.layers = torch.nn.ModuleList(itertools.starmap(SAGEConv, itertools.pairwise(sizes)))

    def forward(self, nodes: Tensor) -> Tensor:
        blocks: list[Block] = []
        for _ in self.layers:
            nodes, block = self.graph.hop(nodes)
            blocks.insert(0, block)
        x = self.features[nodes]
        for layer, (own, edges) in zip(self.layers, blocks, strict=True):
            x = layer((x, x[own]), edges)
            if layer is not self.layers[-1]:
                x = torch.nn.functional.dropout(x.relu(), 0.5, self.training)
        return x


def train(folder: Path, device: torch.device, epochs: int) -> dict[str, Any]:
    def load(name: str) -> Tensor:
        return torch.from_numpy(np.load(folder / f"{name}.npy")).to(device)

    labels, seeds, valid = load("labels"), load("train"), load("valid")
    model = Model(Graph(load("edges"), len(labels)), load("features"), int(labels.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003, fused=True)
    on_gpu = device.type == "cuda"
    if on_gpu:
        torch.cuda.reset_peak_memory_stats(device)  # Building the lists takes more than training.

    report: dict[str, Any] = {"epochs": []}
    for _ in range(epochs):
        batches = torch.split(seeds[torch.randperm(len(seeds))], BATCH_SIZE)
        start = time.monotonic()
        total = torch.zeros(())
        for batch in batches:
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model.train()(batch), labels[batch])
            torch.autograd.backward(loss)
            optimizer.step()
            total += loss.detach()
        epoch = {"loss": total.item() / len(batches), "seconds": time.monotonic() - start}
        with torch.no_grad():
            hits = [
                model.eval()(part).argmax(1) == labels[part]
                for part in torch.split(valid, BATCH_SIZE)
            ]
        report["epochs"].append(epoch | {"valid": torch.cat(hits).float().mean().item()})
    return report | {
        "batches": len(batches),
        "device": torch.cuda.get_device_name(device) if on_gpu else "the CPU",
        "peak_device_bytes": torch.cuda.max_memory_allocated(device) if on_gpu else 0,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", type=torch.device, default="cuda:0")
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    torch.manual_seed(0)
    with args.device:
        print(json.dumps(train(args.folder, args.device, args.epochs)))


if __name__ == "__main__":
    main()
