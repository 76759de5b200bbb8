#!/usr/bin/env python3
"""Imports each SCHEMA, and trains each of its node tasks with the defaults. Prints Markdown."""

import argparse
import statistics
import tempfile
from pathlib import Path

from defaults import summary
from job import ROOT, Benchmark, Report, table


def row_of(task: str, reports: list[Report]) -> list[object]:
    usual = next(
        name for name in ("roc-auc", "mae", "accuracy") if name in reports[0]["test_scores"]
    )
    return [
        task,
        reports[0]["metric"],
        summary([report["epochs"][report["best_epoch"] - 1]["valid"] for report in reports]),
        usual,
        summary([report["test_scores"][usual] for report in reports]),
        f"{statistics.mean(report['seconds'] for report in reports):.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("schemas", metavar="SCHEMA", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--flags", default="", help="for `train`, to compare with the defaults")
    parser.add_argument("--sluice", type=Path, default=ROOT / "build/bin/sluice")
    args = parser.parse_args()
    benchmark, rows = Benchmark(args.sluice), []
    with tempfile.TemporaryDirectory() as work:
        data, run = Path(work, "data"), Path(work, "run")
        for schema in args.schemas:
            for task in benchmark.plain("import", data, "--schema", schema)["tasks"]:
                train = ["train", data, "--target", task, "--out", run, *args.flags.split()]
                reports = [benchmark.plain(*train, "--seed", seed) for seed in range(args.seeds)]
                rows.append(row_of(task, reports))
    table(["Task", "Chosen by", "Valid", "Metric", "Test", "Seconds"], rows)


if __name__ == "__main__":
    main()
