#!/usr/bin/env python3
"""Times DGL GraphBolt on the benchmark job, with everything in RAM, on a folder from make_graph.py.

`epoch_seconds` is the median batch time multiplied by the batches in an epoch, so DGL's warm-up
is free. glibc is told to keep freed memory, which helps DGL greatly on a virtual machine. The first
run builds the symmetric, duplicate-free CSC in FOLDER/peer and reports `csc_seconds`.
"""

import argparse
import ctypes
import itertools
import json
import math
import resource
import time
from pathlib import Path
from typing import Any

import dgl.graphbolt as gb
import numpy as np
import scipy.sparse
import torch
from dgl.nn import GATConv, GraphConv, SAGEConv

BATCH_SIZE = 1024
FANOUT = [10, 10, 10]
HIDDEN = 256
HEADS = 4
# For timing, DGL's GCN and GAT are spared the self-loops.
LAYERS = {
    "sage": lambda a, b: SAGEConv(a, b, "mean"),
    "gcn": lambda a, b: GraphConv(a, b, allow_zero_in_degree=True),
    "gat": lambda a, b: GATConv(a, b // HEADS, HEADS, allow_zero_in_degree=True),
}


def build_csc(folder: Path) -> None:
    edges = np.load(folder / "edges.npy", mmap_mode="r")
    nodes = len(np.load(folder / "labels.npy", mmap_mode="r"))
    src, dst = edges[:, 0].astype(np.int32), edges[:, 1].astype(np.int32)
    keep = src != dst
    entries = (np.ones(keep.sum(), bool), (src[keep], dst[keep]))
    matrix = scipy.sparse.csc_matrix(entries, (nodes, nodes))
    matrix = matrix + matrix.T
    (folder / "peer").mkdir(exist_ok=True)
    np.save(folder / "peer/indices.npy", matrix.indices.astype(np.int32))
    np.save(folder / "peer/indptr.npy", matrix.indptr.astype(np.int64))


def keep_freed_memory() -> None:
    m_trim_threshold, m_mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(m_trim_threshold, -1)
    libc.mallopt(m_mmap_max, 0)


class Model(torch.nn.Module):
    def __init__(self, kind: str, sizes: list[int]) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(
            itertools.starmap(LAYERS[kind], itertools.pairwise(sizes))
        )
        # DGL draws SAGEConv's weights about three times as large as PyG and Sluice do, and then
        # learns more slowly. For the same job, they start as torch.nn.Linear's.
        for module in self.modules() if kind == "sage" else ():
            if isinstance(module, torch.nn.Linear):
                module.reset_parameters()

    def forward(self, batch: Any) -> torch.Tensor:
        x: torch.Tensor = batch.node_features["x"]
        for layer, block in zip(self.layers, batch.blocks, strict=True):
            x = layer(block, x).flatten(1)
            if layer is not self.layers[-1]:
                x = torch.nn.functional.dropout(x.relu(), 0.5, self.training)
        return x


def train(folder: Path, kind: str, epochs: int, most_batches: int | None) -> dict[str, Any]:
    """With the kind "none", it only takes the loader's batches."""

    def load(name: str) -> torch.Tensor:
        return torch.from_numpy(np.load(folder / name))

    graph = gb.fused_csc_sampling_graph(load("peer/indptr.npy"), load("peer/indices.npy"))
    features = gb.TorchBasedFeature(load("features.npy"))
    store = gb.BasicFeatureStore({("node", None, "x"): features})
    labels = load("labels.npy")

    def loader(split: str) -> Any:
        ids = load(f"{split}.npy")
        items = gb.ItemSet((ids.int(), labels[ids]), names=("seeds", "labels"))
        pipe = gb.ItemSampler(items, batch_size=BATCH_SIZE, shuffle=True)
        pipe = pipe.sample_neighbor(graph, FANOUT).fetch_feature(store, node_feature_keys=["x"])
        return gb.DataLoader(pipe)

    if kind == "none":
        ticks = [(time.monotonic(), len(b.node_features["x"])) for b in loader("train")]
        moments, sizes = zip(*ticks, strict=True)
        return {
            "batches_per_second": 1 / float(np.median(np.diff(moments))),
            "rows_per_batch": int(np.median(sizes)),
        }

    model = Model(kind, [features.size()[0], HIDDEN, HIDDEN, int(labels.max()) + 1])
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    batch_seconds, rows, valid = [], [], []
    start = time.monotonic()
    for _ in range(epochs):
        last = time.monotonic()
        for batch in itertools.islice(loader("train"), most_batches):
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model.train()(batch), batch.labels)
            torch.autograd.backward(loss)
            optimizer.step()
            rows.append(len(batch.node_features["x"]))
            batch_seconds.append(time.monotonic() - last)
            last += batch_seconds[-1]
        if most_batches:
            break
        with torch.no_grad():
            hits = [model.eval()(batch).argmax(1) == batch.labels for batch in loader("valid")]
        valid.append(round(torch.cat(hits).float().mean().item(), 4))
    batches = math.ceil(len(load("train.npy")) / BATCH_SIZE)
    return {
        "valid": valid,
        "epoch_seconds": round(float(np.median(batch_seconds)) * batches, 1),
        "wall_seconds": round(time.monotonic() - start, 1),
        "rows_per_batch": int(np.median(rows)),
        "layer_rows": [block.num_dst_nodes() for block in next(iter(loader("train"))).blocks],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--model", choices=[*LAYERS, "none"], default="sage")
    parser.add_argument("--batches", type=int, help="time only this many, and do not validate")
    args = parser.parse_args()
    torch.manual_seed(0)
    result: dict[str, Any] = {}
    csc = args.folder / "peer/indptr.npy"
    if not csc.exists() or csc.stat().st_mtime < (args.folder / "edges.npy").stat().st_mtime:
        start = time.monotonic()
        build_csc(args.folder)
        result["csc_seconds"] = round(time.monotonic() - start, 1)
    keep_freed_memory()
    result |= train(args.folder, args.model, args.epochs, args.batches)
    result["peak_rss_mib"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(json.dumps(result))


if __name__ == "__main__":
    main()
