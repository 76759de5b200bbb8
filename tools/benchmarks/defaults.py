#!/usr/bin/env python3
"""Import, train and predict with no flag but --undirected, over several seeds, as a Markdown table.

Each FOLDER holds edges.csv.gz (src,dst), features.npy.gz, labels.csv (node,label) and split.csv
(node,split). The last score is computed here, from what `predict` writes for the test nodes: ROC
AUC if the run has a rare class, and otherwise accuracy.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import pandas as pd
from job import ROOT, Benchmark, Report, table

FILES = {
    "--edges": "edges.csv.gz",
    "--features": "features.npy.gz",
    "--labels": "labels.csv",
    "--split": "split.csv",
}


def predicted_score(folder: Path, predictions: Path, report: Report) -> float:
    labels, split, written = (
        pd.read_csv(path, index_col="node")
        for path in (folder / "labels.csv", folder / "split.csv", predictions)
    )
    test = written.join(labels).loc[split.index[split["split"] == "test"]]
    if "rare_class" not in report:
        return float((test["prediction"] == test["label"]).mean())
    rare = report["rare_class"]["label"]
    ranks = test[f"score_{rare}"].rank()[test["label"].astype(str) == rare]
    return float((ranks.mean() - (len(ranks) + 1) / 2) / (len(test) - len(ranks)))


def summary(scores: list[float]) -> str:
    return f"{statistics.mean(scores):.3f} ± {statistics.pstdev(scores):.3f}"


def measure(benchmark: Benchmark, folder: Path, seeds: int, flags: list[str]) -> list[object]:
    reports, predicted = [], []
    with tempfile.TemporaryDirectory() as work:
        data, run, out = (Path(work) / name for name in ("data", "run", "out.csv"))
        files = [word for flag, name in FILES.items() for word in (flag, folder / name)]
        benchmark.plain("import", data, "--undirected", *files)
        for seed in range(seeds):
            reports.append(benchmark.plain("train", data, "--out", run, "--seed", seed, *flags))
            benchmark.plain("predict", run, "--out", out)
            predicted.append(predicted_score(folder, out, reports[-1]))
    epochs = [len(report["epochs"]) for report in reports]
    return [
        folder.name,
        reports[0]["metric"],
        f"{min(epochs)} to {max(epochs)}",
        f"{statistics.mean(report['seconds'] for report in reports):.0f}",
        summary([report["epochs"][report["best_epoch"] - 1]["valid"] for report in reports]),
        summary([report["test"] for report in reports]),
        f"{reports[0]['trivial']['test']:.3f}",
        summary(predicted),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", metavar="FOLDER", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--flags", default="", help="for `train`, to compare with the defaults")
    parser.add_argument("--sluice", type=Path, default=ROOT / "build/bin/sluice")
    args = parser.parse_args()
    benchmark = Benchmark(args.sluice)
    table(
        ["Graph", "Metric", "Epochs", "Seconds", "Valid", "Test", "Trivial", "From `predict`"],
        [measure(benchmark, folder, args.seeds, args.flags.split()) for folder in args.folders],
    )


if __name__ == "__main__":
    main()
