#!/usr/bin/env python3
"""Writes the benchmark's graph as plain .npy files, for Sluice and its peers to share.

At --scale 1 it has the size of ogbn-papers100M: 111M nodes, 1.6B edges, 128 float32 features and
1.1% training nodes. Communities nest and degrees are heavy-tailed. Ids and edges are shuffled, so
the files hold no free locality. A node's own features say little about its label, and its
neighbourhood says much more. Like a real export, the edges include duplicates and self-loops.
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

CLASSES = 64
TOPIC = 5_000  # Nodes that share a label.
COMMUNITY_SIZES = (200, TOPIC, 200_000, 2**62)
COMMUNITY_ODDS = {"weak": (0.35, 0.20, 0.30, 0.15), "strong": (0.60, 0.38, 0.015, 0.005)}
SCATTER = 2_147_483_647  # A prime, so multiplying by it permutes a range.
BLOCK = 2_000_000

Array = NDArray[Any]


def write_npy(
    path: Path, dtype: DTypeLike, shape: tuple[int, int], blocks: Iterable[Array]
) -> None:
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    with path.open("wb") as out:
        np.lib.format.write_array_header_1_0(out, header)
        for block in blocks:
            block.astype(dtype, copy=False).tofile(out)


def edge_blocks(
    rng: np.random.Generator, edges: int, public_id: Array, odds: tuple[float, ...]
) -> Iterator[Array]:
    nodes = len(public_id)
    for done in range(0, edges, BLOCK):
        count = min(BLOCK, edges - done)
        src = (nodes * rng.random(count) ** 1.3).astype(np.int64) * SCATTER % nodes
        size = np.minimum(rng.choice(COMMUNITY_SIZES, count, p=odds), nodes)
        start = src // size * size
        size = np.minimum(size, nodes - start)
        rank = (size * rng.random(count) ** 2.5).astype(np.int64)
        yield np.stack([public_id[src], public_id[start + rank * SCATTER % size]], axis=1)


def feature_blocks(rng: np.random.Generator, labels: Array, dim: int) -> Iterator[Array]:
    centres = (rng.standard_normal((CLASSES, dim)) * 2.2 / dim**0.5).astype(np.float32)
    step = BLOCK * 16 // dim
    for start in range(0, len(labels), step):
        part = labels[start : start + step]
        yield rng.standard_normal((len(part), dim), dtype=np.float32) + centres[part]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scale", type=float, default=0.01)
    parser.add_argument("--dim", type=int, default=128, help="0 writes no features")
    parser.add_argument("--communities", choices=COMMUNITY_ODDS, default="weak")
    parser.add_argument("--train-share", type=float, default=0.011)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    rng = np.random.default_rng(args.seed)
    nodes, edges = int(111e6 * args.scale), int(1.6e9 * args.scale)
    args.out.mkdir(parents=True, exist_ok=True)
    public_id = rng.permutation(nodes)
    labels = np.empty(nodes, np.int64)
    labels[public_id] = rng.integers(CLASSES, size=nodes // TOPIC + 1)[np.arange(nodes) // TOPIC]

    blocks = edge_blocks(rng, edges, public_id, COMMUNITY_ODDS[args.communities])
    write_npy(args.out / "edges.npy", np.int64, (edges, 2), blocks)
    np.save(args.out / "labels.npy", labels)
    train, held = int(nodes * args.train_share), max(int(nodes * 0.001), 1)
    chosen = np.split(rng.permutation(nodes)[: train + 2 * held], [train, train + held])
    for name, ids in zip(("train", "valid", "test"), chosen, strict=True):
        np.save(args.out / f"{name}.npy", np.sort(ids))
    if args.dim:
        blocks = feature_blocks(rng, labels, args.dim)
        write_npy(args.out / "features.npy", np.float32, (nodes, args.dim), blocks)
    print(f"{args.out}: {nodes:,} nodes, {edges:,} edges, {train:,} training nodes")


if __name__ == "__main__":
    main()
