#!/usr/bin/env python3
"""How many cores each stage could keep busy: its work over its longest chain of tasks.

Both are processor time, so any machine can measure them for 32 threads. Prints Markdown tables.

train  Two epochs of the benchmark job at 4 GiB. It needs 10 GB in FOLDER.
csv    Imports 20 million edges, and a million rows of 32 features, from CSV. It also times that on
       this machine's own cores.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
from job import RECIPE, ROOT, Benchmark, Report, table
from pyarrow.csv import write_csv  # type: ignore[attr-defined]

THREADS = ["--threads", 32]


class Cores(Benchmark):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(args.sluice)
        self.folder: Path = args.folder
        self.data = self.folder / "data"

    def project(self, job: str, stages: dict[str, Report], target: int) -> None:
        """The stages' chains are added up, as if none overlapped another."""
        rows = {name: (one["work_seconds"], one["chain_seconds"]) for name, one in stages.items()}
        work, chain = (sum(column) for column in zip(*rows.values(), strict=True))
        rows["all"] = (work, chain)
        self.expect(work >= target * chain, f"{job}: work {target} times the longest chain")
        table(
            [job, "Work, s", "Longest chain, s", "Ratio"],
            ([name, f"{w:.1f}", f"{c:.2f}", f"{w / c:.1f}"] for name, (w, c) in rows.items()),
        )

    def train(self) -> None:
        self.plain("generate", self.data, "--scale", 0.1)
        flags = [*RECIPE, *THREADS, "--epochs", 2, "--memory", "4GiB"]
        profile = self.plain("train", self.data, "--out", self.folder / "run", *flags)["profile"]
        stages = {name: profile[f"{name}_effort"] for name in ("sampling", "gather", "compute")}
        self.project("Training", stages, 24)

    def csv(self) -> None:
        random, nodes = np.random.default_rng(0), 1_000_000
        edges, features = self.folder / "edges.csv", self.folder / "nodes.csv"
        ends = {end: random.integers(nodes, size=20 * nodes) for end in ("src", "dst")}
        write_csv(pa.table(ends), edges)
        columns = {f"x{i}": random.standard_normal(nodes, np.float32) for i in range(32)}
        write_csv(pa.table({"id": np.arange(nodes)} | columns), features)
        command = ["import", self.data, "--edges", edges, "--features", features, "--undirected"]
        command += ["--memory", "2GiB"]
        self.project("Importing CSV", self.plain(*command, *THREADS)["effort"], 12)
        seconds = [self.plain(*command, *flags)["seconds"] for flags in (["--threads", 1], [])]
        table(["", "One thread", "Every core"], [["Seconds", *(f"{s:.1f}" for s in seconds)]])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="for its files, which it removes")
    parser.add_argument("--jobs", default="train,csv")
    parser.add_argument("--sluice", type=Path, default=ROOT / "build/bin/sluice")
    args = parser.parse_args()
    Cores(args).run_in(args.folder, args.jobs)


if __name__ == "__main__":
    main()
