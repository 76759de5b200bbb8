"""Reads a citation graph, such as Cora, for the examples beside it."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected


def read_citations(folder: Path) -> Any:
    """`folder` has edges.csv.gz, features.npy.gz, labels.csv and split.csv."""
    with gzip.open(folder / "features.npy.gz") as file:
        x = torch.tensor(np.load(file), dtype=torch.float32)
    edges = torch.tensor(pd.read_csv(folder / "edges.csv.gz").to_numpy()).T
    y = torch.tensor(pd.read_csv(folder / "labels.csv").sort_values("node").label.to_numpy())
    data = Data(x=x, edge_index=to_undirected(edges), y=y)
    splits = pd.read_csv(folder / "split.csv").set_index("node").split.reindex(range(len(x)))
    for split, mask in {"train": "train_mask", "valid": "val_mask", "test": "test_mask"}.items():
        data[mask] = torch.tensor((splits == split).to_numpy())
    return data
