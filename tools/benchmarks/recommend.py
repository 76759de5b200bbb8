#!/usr/bin/env python3
"""Times recommendation: training on gowalla, and listing the best of many items.

recommend.py gowalla GRAPHS FOLDER [TRAINING FLAGS]
recommend.py top FOLDER [--users 100000] [--items 1000000]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from job import ROOT, Report, report_of, table

SLUICE = ROOT / "build/bin/sluice"
TOP = 20
DIM = 64


def sluice(*arguments: object) -> tuple[Report, float]:
    start = time.perf_counter()
    return report_of(SLUICE, *arguments, "--force", "--json"), time.perf_counter() - start


def scores_of_lists(listed: Path, test: Path) -> tuple[float, float]:
    """Recall and NDCG by source, from the two files alone."""
    lists, wanted = pd.read_csv(listed), pd.read_csv(test).set_axis(["src", "dst"], axis=1)
    gains = 1 / np.log2(np.arange(TOP) + 2)
    lists["gain"] = gains[lists.groupby("src").cumcount()]
    found = wanted.merge(lists, how="left").groupby("src")["gain"]
    best = gains.cumsum()[found.size().clip(upper=TOP) - 1]
    return (found.count() / found.size()).mean(), (found.sum() / best).mean()


def gowalla(graphs: Path, folder: Path, flags: list[str]) -> None:
    data, run, listed = folder / "gowalla", folder / "run", folder / "top.csv"
    sluice("import", data, "--schema", graphs / "gowalla/graph.yaml")
    report, seconds = sluice("train", data, "--out", run, *flags)
    sluice("predict", run, "--top", TOP, "--out", listed)
    scores = [report["test_scores"][f"{name}@{TOP}"] for name in ("recall", "ndcg")]
    scores += scores_of_lists(listed, graphs / "gowalla/test.csv.gz")
    header = ["Epochs", "Seconds", "Recall", "NDCG", "Recall of --top", "NDCG of --top"]
    table(header, [[len(report["epochs"]), f"{seconds:.0f}", *(f"{s:.4f}" for s in scores)]])


def seconds_of_products(users: int, items: int) -> float:
    """PyTorch's time for all the scores, in the block shape that is fastest on a sample."""
    queries, keys = torch.randn(users, DIM), torch.randn(items, DIM)

    def multiply(rows: int, columns: int, most_users: int, most_items: int) -> float:
        out, start = torch.empty(rows * columns), time.perf_counter()
        for some in torch.split(queries[:most_users], rows):
            for tile in torch.split(keys[:most_items], columns):
                torch.mm(some, tile.T, out=out[: len(some) * len(tile)].view(len(some), -1))
        return time.perf_counter() - start

    shapes = [(rows, columns) for rows in (256, 1024, 4096) for columns in (256, 1024, 4096)]
    rows, columns = min(shapes, key=lambda shape: multiply(shape[0], shape[1], 4096, 65536))
    return multiply(rows, columns, users, items)


def top(folder: Path, users: int, items: int) -> None:
    """Each item has two buyers, at random. One epoch gives every node a vector."""
    buyers = np.random.default_rng(0).permutation(2 * items) % users
    edges = pd.DataFrame({"user": buyers, "item": np.arange(2 * items) % items})
    edges.to_parquet(folder / "bought.parquet")
    (folder / "graph.yaml").write_text(
        "nodes: {users: {}, items: {}}\n"
        "edges: {bought: {file: bought.parquet, src: {user: users}, dst: {item: items}}}\n"
        "tasks: {will_buy: {edges: bought, split: [1, 0, 0]}}\n"
    )
    sluice("import", folder / "shop", "--schema", folder / "graph.yaml")
    quick = ["--model", "none", "--negatives", 16, "--epochs", 1, "--edge-split", "1,0,0"]
    sluice("train", folder / "shop", "--out", folder / "run", "--dim", DIM, *quick)
    flags = ["--top", TOP, "--memory", "1GiB", "--out", folder / "top.parquet"]
    report, seconds = sluice("predict", folder / "run", *flags)
    products = seconds_of_products(users, items)
    cells = [users, f"{seconds:.1f}", f"{products:.1f}", f"{seconds / products:.2f}"]
    header = ["Users", "--top, s", "Products, s", "Ratio", "Peak RSS, MiB"]
    table(header, [[*cells, report["peak_rss_bytes"] >> 20]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = parser.add_subparsers(dest="job", required=True)
    training, listing = jobs.add_parser("gowalla"), jobs.add_parser("top")
    training.add_argument("graphs", type=Path)
    for job in (training, listing):
        job.add_argument("folder", type=Path)
    training.add_argument("flags", nargs=argparse.REMAINDER)
    listing.add_argument("--users", type=int, default=100_000)
    listing.add_argument("--items", type=int, default=1_000_000)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    if args.job == "gowalla":
        gowalla(args.graphs, args.folder, args.flags)
    else:
        top(args.folder, args.users, args.items)


if __name__ == "__main__":
    main()
