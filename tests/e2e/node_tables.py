"""Small graphs whose nodes come from a data frame, for tests of what `train` does by default."""

import numpy as np
import pandas as pd

SMALL = ["--fanout", "3,3", "--hidden", 16, "--threads", 1]


def thirds(nodes):
    """Three fifths of the nodes train, and a fifth each validate and test."""
    return np.array(["train", "train", "train", "valid", "test"])[np.arange(nodes) % 5]


def import_nodes(sluice, data, features, labels, *flags, split=None, ids=None):
    """Imports a ring whose nodes have these columns, and returns the data set's folder."""
    features, labels = pd.DataFrame(features), pd.DataFrame(labels)
    ids = np.arange(len(features)) if ids is None else np.array(ids)
    split = pd.DataFrame({"split": thirds(len(ids)) if split is None else split})
    raw = data.with_name(f"{data.name}-raw")
    raw.mkdir(exist_ok=True)
    pd.DataFrame({"src": ids, "dst": np.roll(ids, 1)}).to_csv(raw / "edges.csv", index=False)
    files = ["--edges", raw / "edges.csv"]
    for name, table in {"features": features, "labels": labels, "split": split}.items():
        table.set_axis(pd.Index(ids, name="node")).to_csv(raw / f"{name}.csv")
        files += [f"--{name}", raw / f"{name}.csv"]
    sluice("import", data, *files, "--undirected", "--force", *flags)
    return data


def predictions(sluice, run, *flags):
    out = run.with_name(f"{run.name}.csv")
    sluice("predict", run, "--out", out, "--force", *flags)
    return pd.read_csv(out, index_col="node")
