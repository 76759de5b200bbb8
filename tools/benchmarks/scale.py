#!/usr/bin/env python3
"""The benchmark job at 2 GiB as the graph grows. Prints Markdown tables.

growth  One epoch at scales 0.03 and 0.3. It needs 60 GB in FOLDER.
large   Generates, partitions, trains and predicts at scale 0.7 with f16 features: 29 GB, and more
        than 2^31 stored edges. It needs 60 GB.
"""

import argparse
import shutil
import threading
from pathlib import Path

from job import RECIPE, ROOT, Benchmark, Report, mean_epoch, table

MIB = 2048
LIMIT = ["--scratch-limit", "20GiB"]


def plan_of(report: Report) -> str:
    plan = report["plan"]
    return "sliced" if plan["slices"] else "packed" if plan["packed_batches"] else "passes"


class Scale(Benchmark):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(args.sluice)
        self.folder: Path = args.folder
        self.data = self.folder / "data"
        self.train = ["train", self.data, "--out", self.folder / "run", *RECIPE, "--epochs", 1]

    def watched(self, *arguments: object, mib: int = MIB) -> Report:
        """Adds the most that the disk held beyond what it held before."""
        used, done = [shutil.disk_usage(self.folder).used], threading.Event()

        def watch() -> None:
            while not done.wait(0.2):
                used.append(shutil.disk_usage(self.folder).used)

        threading.Thread(target=watch).start()
        try:
            report = self.capped(mib, *arguments)
        finally:
            done.set()
        return report | {"disk_bytes": max(used) - used[0]}

    def growth(self) -> None:
        runs = {}
        for scale in (0.03, 0.3):
            self.plain("generate", self.data, "--scale", scale)
            runs[scale] = self.watched(*self.train)
            shutil.rmtree(self.data)
        seconds = {scale: mean_epoch(one) / one["plan"]["batches"] for scale, one in runs.items()}
        self.expect(seconds[0.3] <= 1.3 * seconds[0.03], "at most 1.3 times the time for a batch")
        table(
            ["Scale", "Plan", "Seconds a batch", "Rows a batch", "Peak RSS, MiB", "Disk, GB"],
            (
                [
                    scale,
                    plan_of(one),
                    f"{seconds[scale]:.3f}",
                    f"{one['profile']['rows_per_batch']:,}",
                    f"{one['peak_rss_bytes'] >> 20:,}",
                    f"{one['disk_bytes'] / 1e9:.1f}",
                ]
                for scale, one in runs.items()
            ),
        )

    def large(self) -> None:
        flags = ["--scale", 0.7, "--feature-type", "f16", *LIMIT]
        made = self.capped(MIB, "generate", self.data, *flags)
        self.expect(made["edges"] > 2**31, "more than 2^31 stored edges")
        self.stages()

    def stages(self) -> None:
        """The default partitioner runs by itself, with no limit on its scratch space."""
        parts = ["partition", self.data, "--parts", 8, "--assignment", self.folder / "parts.csv"]
        test = [
            "predict",
            self.folder / "run",
            "--split",
            "test",
            "--out",
            self.folder / "test.csv",
        ]
        runs = {
            "`partition --method dbh`": self.watched(*parts, "--method", "dbh", *LIMIT),
            "`train`": self.watched(*self.train, *LIMIT),
            "`predict --split test`": self.watched(*test, *LIMIT),
            "`partition` at 3 GiB": self.watched(*parts, mib=3072),
        }
        table(
            ["", "Seconds", "Peak RSS, MiB", "Most disk, GB"],
            (
                [
                    name,
                    f"{one['seconds']:.0f}",
                    f"{one['peak_rss_bytes'] >> 20:,}",
                    f"{one['disk_bytes'] / 1e9:.1f}",
                ]
                for name, one in runs.items()
            ),
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="for its files, which it removes")
    parser.add_argument("--jobs", default="growth,large")
    parser.add_argument("--sluice", type=Path, default=ROOT / "build/bin/sluice")
    args = parser.parse_args()
    Scale(args).run_in(args.folder, args.jobs)


if __name__ == "__main__":
    main()
