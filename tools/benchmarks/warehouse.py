#!/usr/bin/env python3
"""A generated warehouse: import, train and append from disk, beside PyG in RAM. Prints Markdown.

scale   Imports a tenth of the rows, and all of them, at a fifth of the data set's size.
train   After `scale`, epochs in Sluice and in PyG.
append  After `scale`, 30 daily appends, and an epoch on them and on one import of it all.

It needs `make pyg`, about 20 GB in FOLDER, 16 GB of RAM for PyG, and an otherwise idle machine.
Exits with 1 if a target is missed.
"""

import argparse
import re
import shutil
import statistics
from pathlib import Path

from job import HERE, ROOT, Benchmark, Report, mean_epoch, report_of, table

DAYS = 30


def inode_sizes(folder: Path) -> dict[int, int]:
    return {path.stat().st_ino: path.stat().st_size for path in folder.iterdir()}


class Warehouse(Benchmark):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(args.sluice)
        self.args = args
        self.tables, self.data = args.folder / "tables", args.folder / "data"
        self.imported: Report = {}

    def generate(self, folder: Path, rows: int, days: int) -> None:
        self.plain("generate", folder, "--tables", "--rows", rows, "--days", days)

    def load(self, data: Path, schema: Path) -> Report:
        return self.capped(self.args.mib, "import", data, "--schema", schema)

    def epochs(self, data: Path, count: int) -> Report:
        flags = ["--out", self.args.folder / "run", "--epochs", count]
        return self.capped(self.args.mib, "train", data, *flags)

    def scale(self) -> None:
        small = self.args.folder / "small"
        self.generate(small, self.args.rows // 10, 0)
        self.generate(self.tables, self.args.rows, DAYS)
        tenth = self.load(self.data, small / "graph.yaml")
        self.imported = self.load(self.data, self.tables / "graph.yaml")
        self.expect(5 * (self.args.mib << 20) <= self.imported["bytes"], "a fifth of the size")
        self.expect(self.imported["seconds"] <= 13 * tenth["seconds"], "13 times as long")
        table(
            ["Nodes", "Data set, MiB", "Import, s", "Peak RSS, MiB"],
            (
                [r["nodes"], r["bytes"] >> 20, f"{r['seconds']:.2f}", r["peak_rss_bytes"] >> 20]
                for r in (tenth, self.imported)
            ),
        )

    def train(self) -> None:
        ours = self.epochs(self.data, 2)
        dates = re.findall(r"_from: ([\d-]+)", (self.tables / "graph.yaml").read_text())
        peer = report_of(
            *(ROOT / ".deps/pyg/bin/python", HERE / "peers/pyg_warehouse.py", self.tables),
            *("--valid-from", dates[0], "--test-from", dates[1]),
        )
        best = min(epoch["seconds"] for epoch in peer["epochs"])
        self.expect(3 * mean_epoch(ours) <= best, "3 times as fast as PyG")
        table(
            ["", "Epoch, s", "Speed-up", "Test ROC AUC", "Peak RSS, MiB"],
            (
                [
                    name,
                    f"{epoch:.1f}",
                    f"{best / epoch:.2f}",
                    f"{auc:.4f}",
                    r["peak_rss_bytes"] >> 20,
                ]
                for name, epoch, auc, r in (
                    ("PyG in RAM", best, peer["roc-auc"], peer),
                    ("Sluice from disk", mean_epoch(ours), ours["test_scores"]["roc-auc"], ours),
                )
            ),
        )

    def append(self) -> None:
        parent, times, sizes = self.data, [], []
        for day in range(1, DAYS + 1):
            child = self.args.folder / f"day-{day}"
            flags = ["--schema", self.tables / f"day-{day}/graph.yaml", "--out", child]
            report = self.plain("append", parent, *flags, "--memory", f"{self.args.mib}MiB")
            self.expect(report["peak_rss_bytes"] <= self.args.mib << 20, "an append in the budget")
            old = inode_sizes(parent)
            new = sum(size for inode, size in inode_sizes(child).items() if inode not in old)
            times.append(report["seconds"] / self.imported["seconds"])
            sizes.append(new / self.imported["bytes"])
            shutil.rmtree(parent)
            parent = child
        self.expect(max(times[0], sizes[0]) <= 0.05, "an append at 5% of the import")
        table(
            ["Share of the import's", "First append", "Median", "Mean", "Largest"],
            (
                [
                    name,
                    *(f"{f(shares):.1%}" for f in (first, statistics.median, statistics.mean, max)),
                ]
                for name, shares in (("Time", times), ("Disk", sizes))
            ),
        )
        self.load(self.data, self.tables / "all.yaml")
        appended, whole = (mean_epoch(self.epochs(data, 1)) for data in (parent, self.data))
        self.expect(appended <= 1.2 * whole, "an epoch after appends at 1.2 times")
        table(
            ["Epoch after one import, s", f"After {DAYS} appends, s", "Ratio"],
            [[f"{whole:.1f}", f"{appended:.1f}", f"{appended / whole:.2f}"]],
        )


def first(values: list[float]) -> float:
    return values[0]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="a folder to make, and then remove")
    parser.add_argument("--jobs", default="scale,train,append")
    parser.add_argument("--rows", type=int, default=52_000_000)
    parser.add_argument("--mib", type=int, default=640, help="the budget")
    parser.add_argument("--sluice", type=Path, default=ROOT / "build/bin/sluice")
    args = parser.parse_args()
    Warehouse(args).run_in(args.folder, args.jobs)


if __name__ == "__main__":
    main()
