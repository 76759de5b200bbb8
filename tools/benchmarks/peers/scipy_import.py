#!/usr/bin/env python3
"""Builds in-neighbour lists in RAM, as a script before a training job would, and prints the cost.

scipy_import.py arrays edges.npy    undirected, as dgl_train.py builds its CSC
scipy_import.py csv edges.csv       directed, with ids of any kind
"""

import json
import resource
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse


def build(src: Any, dst: Any, nodes: int) -> Any:
    keep = src != dst
    entries = (np.ones(keep.sum(), bool), (dst[keep], src[keep]))
    return scipy.sparse.csr_matrix(entries, (nodes, nodes))


def from_arrays(path: str) -> Any:
    edges = np.load(path, mmap_mode="r")
    src, dst = edges[:, 0].astype(np.int32), edges[:, 1].astype(np.int32)
    matrix = build(src, dst, int(max(src.max(), dst.max())) + 1)
    return matrix + matrix.T


def from_csv(path: str) -> Any:
    table = pd.read_csv(path)
    codes, ids = pd.factorize(pd.concat([table["src"], table["dst"]], ignore_index=True))
    src, dst = np.split(codes.astype(np.int32), 2)
    return build(src, dst, len(ids))


def main() -> None:
    job, path = sys.argv[1:]
    start = time.monotonic()
    matrix = {"arrays": from_arrays, "csv": from_csv}[job](path)
    report = {
        "seconds": time.monotonic() - start,
        "nodes": matrix.shape[0],
        "edges": matrix.nnz,
        "peak_rss_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10,
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
