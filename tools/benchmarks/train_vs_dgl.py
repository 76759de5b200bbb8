#!/usr/bin/env python3
"""The benchmark job: Sluice from disk at several budgets, beside DGL with everything in RAM.

Makes the graph in FOLDER/raw unless it is there, imports it, trains with both systems, predicts,
and prints Markdown tables. Each Sluice command runs with only 1 GiB of RAM beyond its budget, page
cache included. Needs `make build peers`, about 45 GB in FOLDER, 12 GB of RAM for DGL, no swap, and
an otherwise idle machine. Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
EPOCHS = 3
RECIPE = "--model sage --fanout 10,10,10 --hidden 256 --batch-size 1024 --lr 0.003 --dropout 0.5"

Report = dict[str, Any]


@dataclass(frozen=True)
class Setting:
    gib: int
    precision: str
    speedup: float  # The target.


SETTINGS = [
    Setting(1, "fp32", 1),
    Setting(2, "fp32", 2),
    Setting(4, "fp32", 3),
    Setting(4, "bf16", 5),
]


def run(*command: object) -> str:
    """Neither system gets a BLAS that the environment has pinned to older kernels."""
    words = [str(word) for word in command]
    print("$", *words, file=sys.stderr, flush=True)
    env = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
    out = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, env=env).stdout
    print(out, end="", file=sys.stderr, flush=True)
    return out


def report_of(*command: object) -> Report:
    report: Report = json.loads(run(*command).splitlines()[-1])
    return report


class Benchmark:
    def __init__(self, sluice: Path, folder: Path) -> None:
        self.sluice = sluice
        self.folder = folder
        self.missed: list[str] = []

    def expect(self, met: bool, target: str) -> None:
        if not met:
            self.missed.append(target)

    def capped(self, gib: int, *arguments: object) -> Report:
        limit = [sys.executable, HERE / "with_ram.py", gib + 1]
        flags = ["--memory", f"{gib}GiB", "--force", "--json"]
        report = report_of(*limit, self.sluice, *arguments, *flags)
        self.expect(report["peak_rss_bytes"] <= gib << 30, f"{arguments[0]} within {gib} GiB")
        return report

    def import_graph(self) -> Report:
        names = ("edges", "features", "labels", "train", "valid", "test")
        files = [word for name in names for word in (f"--{name}", self.folder / f"raw/{name}.npy")]
        return self.capped(1, "import", self.folder / "bench", "--undirected", *files)

    def train(self, setting: Setting) -> Report:
        flags = [*RECIPE.split(), "--epochs", EPOCHS, "--precision", setting.precision]
        out = self.folder / f"run-{setting.precision}"
        return self.capped(setting.gib, "train", self.folder / "bench", "--out", out, *flags)

    def predict(self, *flags: str) -> Report:
        out = self.folder / "predictions.csv"
        return self.capped(1, "predict", self.folder / "run-fp32", "--out", out, *flags)

    def row(self, setting: Setting, report: Report, dgl: Report) -> str:
        name = f"Sluice from disk, {setting.gib} GiB, {setting.precision}"
        epoch = statistics.mean(epoch["seconds"] for epoch in report["epochs"])
        speedup = dgl["epoch_seconds"] / epoch
        rows, valid = report["profile"]["rows_per_batch"], report["epochs"][-1]["valid"]
        self.expect(speedup >= setting.speedup, f"{name}: {setting.speedup} times DGL")
        self.expect(abs(rows / dgl["rows_per_batch"] - 1) <= 0.02, f"{name}: DGL's rows within 2%")
        self.expect(valid >= 0.95, f"{name}: validation accuracy 0.95")
        return (
            f"| {name} | {epoch:.1f} | {speedup:.2f} | {report['seconds']:.0f} | {valid:.3f} "
            f"| {rows:,} | {report['peak_rss_bytes'] >> 20:,} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=0.1)
    parser.add_argument("--sluice", type=Path, default=ROOT / "build/bin/sluice")
    parser.add_argument("--peer-python", type=Path, default=ROOT / ".deps/peers/bin/python")
    parser.add_argument("--peer-script", type=Path, default=HERE / "peers/dgl_train.py")
    args = parser.parse_args()

    raw = args.folder / "raw"
    if not raw.exists():
        run(args.peer_python, HERE / "make_graph.py", f"{raw}.partial", "--scale", args.scale)
        Path(f"{raw}.partial").rename(raw)
    benchmark = Benchmark(args.sluice, args.folder)
    others = {"import": benchmark.import_graph()}
    dgl = report_of(args.peer_python, args.peer_script, raw, "--epochs", EPOCHS)
    reports = {setting: benchmark.train(setting) for setting in SETTINGS}
    others["predict --split test"] = benchmark.predict("--split", "test")
    others["predict, every node"] = benchmark.predict()
    digests = {reports[s]["weights_digest"] for s in SETTINGS if s.precision == "fp32"}
    benchmark.expect(len(digests) == 1, "the same fp32 weights at every budget")

    print(f"| | Epoch, s | Speed-up | {EPOCHS} epochs, s | Valid | Rows a batch | Peak RSS, MiB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    print(
        f"| DGL in RAM, fp32 | {dgl['epoch_seconds']} | 1 | {dgl.get('wall_seconds', 0):.0f} "
        f"| {dgl['valid'][-1]:.3f} | {dgl['rows_per_batch']:,} | {dgl['peak_rss_mib']:,} |"
    )
    for setting, report in reports.items():
        print(benchmark.row(setting, report, dgl))
    print("\n| At 1 GiB | Seconds | Peak RSS, MiB |\n|---|--:|--:|")
    for name, report in others.items():
        print(f"| {name} | {report['seconds']:.1f} | {report['peak_rss_bytes'] >> 20:,} |")
    if benchmark.missed:
        sys.exit("missed: " + "; ".join(benchmark.missed))


if __name__ == "__main__":
    main()
