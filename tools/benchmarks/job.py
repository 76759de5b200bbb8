"""What the training benchmarks share: the job, its graph, and running commands."""

import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
RECIPE = [
    "--fanout",
    "10,10,10",
    "--hidden",
    256,
    "--batch-size",
    1024,
    "--lr",
    0.003,
    "--dropout",
    0.5,
]

Report = dict[str, Any]


def run(*command: object) -> str:
    """No system gets a BLAS that the environment has pinned to older kernels."""
    words = [str(word) for word in command]
    print("$", *words, file=sys.stderr, flush=True)
    env = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
    out = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, env=env).stdout
    print(out, end="", file=sys.stderr, flush=True)
    return out


def report_of(*command: object) -> Report:
    report: Report = json.loads(run(*command).splitlines()[-1])
    return report


def mean_epoch(report: Report) -> float:
    return float(statistics.mean(epoch["seconds"] for epoch in report["epochs"]))


def table_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(header: list[str], rows: Iterable[Iterable[object]]) -> None:
    print()
    for row in (header, ["---", *["--:"] * (len(header) - 1)], *rows):
        table_row(row)


def import_flags(raw: Path, *make_flags: object) -> list[object]:
    """Makes the graph in `raw` unless it is there."""
    if not raw.exists():
        run(sys.executable, HERE / "make_graph.py", f"{raw}.partial", *make_flags)
        Path(f"{raw}.partial").rename(raw)
    names = ("edges", "features", "labels", "train", "valid", "test")
    return [
        "--undirected",
        *(word for name in names for word in (f"--{name}", raw / f"{name}.npy")),
    ]


class Benchmark:
    def __init__(self, sluice: Path) -> None:
        self.sluice = sluice
        self.missed: list[str] = []

    def expect(self, met: bool, target: str) -> None:
        if not met:
            self.missed.append(target)

    def plain(self, *arguments: object) -> Report:
        return report_of(self.sluice, *arguments, "--force", "--json")

    def capped(self, mib: int, *arguments: object) -> Report:
        """With that budget, and only 1 GiB of RAM beyond it, page cache included."""
        limit = [sys.executable, HERE / "with_ram.py", mib / 1024 + 1]
        report = report_of(
            *limit, self.sluice, *arguments, "--memory", f"{mib}MiB", "--force", "--json"
        )
        self.expect(report["peak_rss_bytes"] <= mib << 20, f"{arguments[0]} within {mib} MiB")
        return report

    def run_in(self, folder: Path, jobs: str) -> None:
        """Calls the methods of those names, in a folder that it makes and removes."""
        folder.mkdir(parents=True)
        try:
            for job in jobs.split(","):
                getattr(self, job)()
        finally:
            shutil.rmtree(folder)
        self.finish()

    def finish(self) -> None:
        if self.missed:
            sys.exit("missed: " + "; ".join(self.missed))
