#!/usr/bin/env python3
"""Shuffles a graph's ids, and partitions it with gpmetis (k-way, 3% imbalance, one run).

EDGES is a `src,dst` CSV with a header, or an (E, 2) .npy. The shuffled edges go to OUT/edges.npy,
for Sluice to import. Prints a JSON object for each number of parts. Its `seconds` is METIS's own
partitioning time, which leaves out reading the graph.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

TOOLS = Path(sys.executable).parent


def shuffled_edges(path: Path) -> NDArray[Any]:
    is_array = path.suffix == ".npy"
    edges = np.load(path) if is_array else np.loadtxt(path, np.int64, delimiter=",", skiprows=1)
    renamed: NDArray[Any] = np.random.default_rng(0).permutation(edges.max() + 1)[edges]
    return renamed


def score(adjacency: Any, part: NDArray[Any], parts: int) -> dict[str, float]:
    nodes = len(part)
    owner = np.repeat(part, np.diff(adjacency.indptr))
    cut = owner != part[adjacency.indices]
    copies = len(np.unique(owner[cut] * nodes + adjacency.indices[cut]))
    return {
        "cut": float(cut.mean()),
        "balance": float(np.bincount(part).max() * parts / nodes),
        "replication": 1 + copies / nodes,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("edges", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("parts", type=int, nargs="+")
    args = parser.parse_args()

    edges = shuffled_edges(args.edges)
    np.save(args.out / "edges.npy", edges)
    nodes = int(edges.max()) + 1
    src, dst = edges[edges[:, 0] != edges[:, 1]].T
    matrix = scipy.sparse.csr_matrix((np.ones(len(src), bool), (src, dst)), (nodes, nodes))
    adjacency = matrix + matrix.T
    graph = args.out / "metis.graph"
    with graph.open("w") as out:
        print(nodes, adjacency.nnz // 2, file=out)
        for row in np.split(adjacency.indices + 1, adjacency.indptr[1:-1]):
            print(*row.tolist(), file=out)

    for parts in args.parts:
        command = [TOOLS / "time", "-f", "%M", TOOLS / "gpmetis", graph, str(parts)]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        (seconds,) = re.findall(r"Partitioning:\s+([\d.]+)", done.stdout)
        report = {
            "nodes": nodes,
            "parts": parts,
            "seconds": float(seconds),
            "peak_rss_bytes": int(done.stderr.split()[-1]) << 10,
            **score(adjacency, np.loadtxt(f"{graph}.part.{parts}", np.int64), parts),
        }
        print(json.dumps(report), flush=True)
    graph.unlink()


if __name__ == "__main__":
    main()
