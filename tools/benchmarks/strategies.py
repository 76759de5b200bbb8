#!/usr/bin/env python3
"""Validation accuracy against time and bytes read, for each strategy as the parts grow in number.

bench        The benchmark job at 2 GiB. Its halos are large.
communities  A graph with strong communities and half its nodes training, at 512 MiB.

Prints Markdown tables, and draws --plot. Run it with the Python of `make peers`, on an idle machine
with about 30 GB free in FOLDER.
"""

import argparse
import itertools
import shutil
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
from job import RECIPE, ROOT, Benchmark, Report, import_flags, mean_epoch, table


@dataclass(frozen=True)
class Job:
    raw: str
    graph: list[object]
    recipe: list[object]
    mib: int
    parts: list[int]
    epochs: int


JOBS = {
    "bench": Job("raw", ["--scale", 0.1], RECIPE, 2048, [32, 64], 2),
    "communities": Job(
        "raw-communities",
        ["--scale", 0.01, "--communities", "strong", "--train-share", 0.5],
        ["--fanout", "10,10", "--hidden", 128],
        512,
        [8, 64],
        2,
    ),
}


def measure(benchmark: Benchmark, folder: Path, job: Job) -> dict[str, Report]:
    whole, parts = folder / "whole", folder / "parts"
    benchmark.plain("import", whole, *import_flags(folder / job.raw, *job.graph))

    def train(data: Path, *flags: str) -> Report:
        return benchmark.capped(
            job.mib,
            "train",
            data,
            "--out",
            folder / "run",
            *job.recipe,
            "--epochs",
            job.epochs,
            *flags,
        )

    reports = {"exact": train(whole)}
    for count in job.parts:
        shutil.rmtree(parts, ignore_errors=True)
        cut = benchmark.plain("partition", whole, "--parts", count, "--out", parts)
        for sync in ("mixed", "average", "sequential"):
            report = train(parts, "--strategy", "partition", "--sync", sync)
            reports[f"{sync}, {count} parts"] = report | {"replication": cut["replication"]}
    for data in (whole, parts):
        shutil.rmtree(data)
    return reports


def gigabytes(report: Report) -> float:
    return float(report["profile"]["bytes_read"] / 1e9 / len(report["epochs"]))


def plot(results: dict[str, dict[str, Report]], path: Path) -> None:
    figure, panels = plt.subplots(
        len(results), 2, figsize=(9, 3 * len(results)), squeeze=False, layout="constrained"
    )
    for (job, reports), (by_time, by_bytes) in zip(results.items(), panels, strict=True):
        for name, report in reports.items():
            valid = [epoch["valid"] for epoch in report["epochs"]]
            seconds = itertools.accumulate(epoch["seconds"] for epoch in report["epochs"])
            by_time.plot(list(seconds), valid, "o-", label=name)
            by_bytes.plot([gigabytes(report) * (i + 1) for i in range(len(valid))], valid, "o-")
        by_time.set(
            xlabel="seconds of training",
            ylabel=f"{job}: validation accuracy",
            xlim=0,
            ylim=(0, 1.02),
        )
        by_bytes.set(xlabel="GB read, spread evenly over the epochs", xlim=0, ylim=(0, 1.02))
        by_time.legend(fontsize=7)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", default=",".join(JOBS))
    parser.add_argument("--plot", type=Path, help="an .svg or .png to write")
    parser.add_argument("--sluice", type=Path, default=ROOT / "build/bin/sluice")
    args = parser.parse_args()
    benchmark = Benchmark(args.sluice)
    results = {}
    for job in args.jobs.split(","):
        results[job] = measure(benchmark, args.folder, JOBS[job])
        table(
            [
                job,
                "Replication",
                "Epoch, s",
                "GB read an epoch",
                "Valid, by epoch",
                "Peak RSS, MiB",
            ],
            (
                [
                    name,
                    f"{r.get('replication', 1):.2f}",
                    f"{mean_epoch(r):.1f}",
                    f"{gigabytes(r):.1f}",
                    ", ".join(f"{epoch['valid']:.3f}" for epoch in r["epochs"]),
                    f"{r['peak_rss_bytes'] >> 20:,}",
                ]
                for name, r in results[job].items()
            ),
        )
    if args.plot:
        plot(results, args.plot)
    benchmark.finish()


if __name__ == "__main__":
    main()
