#!/usr/bin/env python3
"""sluice.Loader from disk beside GraphBolt's loader from RAM, and a Predictor's latency.

The two loaders take turns, and each one's rate is the median of its runs. It uses the graph of
train_vs_dgl.py in FOLDER, and makes it unless it is there. Run it with tools/dev/in_env.sh, after
`make build peers`.
"""

import argparse
import importlib
import json
import resource
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from job import HERE, RECIPE, ROOT, Benchmark, Report, import_flags, report_of, table

EPOCHS = 2
RUNS = 3
TARGET = 1.5  # Times GraphBolt's rate.
CALLS = 1000


def time_loader(sluice: Any, folder: Path) -> Report:
    start = time.monotonic()
    loader = sluice.Loader(
        folder / "bench",
        [10, 10, 10],
        input_nodes="train",
        batch_size=1024,
        shuffle=True,
        memory="4GiB",
    )
    rows = [len(batch.x) for _ in range(EPOCHS) for batch in loader]
    return {
        "batches_per_second": len(rows) / (time.monotonic() - start),
        "rows_per_batch": int(np.median(rows)),
    }


def time_predictor(sluice: Any, folder: Path) -> Report:
    """Cold calls ask for nodes that are new to it, and warm ones for the node just asked for."""
    predictor = sluice.Predictor(folder / "run-fp32", memory="512MiB")
    count = sluice.Engine().info(folder / "bench")["nodes"]
    times: dict[str, list[float]] = {"cold": [], "warm": []}
    for node in np.random.default_rng(0).choice(count, CALLS, replace=False).tolist():
        for some in times.values():
            start = time.perf_counter()
            predictor.predict([node])
            some.append(1e3 * (time.perf_counter() - start))
    return {name: np.percentile(some, [50, 99]).tolist() for name, some in times.items()}


def measure(what: str, folder: Path) -> None:
    sys.path.insert(0, str(ROOT / "build/python"))
    sluice = importlib.import_module("sluice")
    importlib.import_module("torch_geometric")
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    report = {"loader": time_loader, "predictor": time_predictor}[what](sluice, folder)
    after = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps(report | {"peak_rss_mib": after >> 10, "grown_mib": (after - before) >> 10}))


def compare(folder: Path) -> None:
    benchmark = Benchmark(ROOT / "build/bin/sluice")
    if not (folder / "bench").exists():
        benchmark.plain("import", folder / "bench", *import_flags(folder / "raw", "--scale", 0.1))
    if not (folder / "run-fp32").exists():
        benchmark.plain(
            "train", folder / "bench", "--out", folder / "run-fp32", *RECIPE, "--epochs", 1
        )

    def capped(gib: float, what: str) -> Report:
        script = [sys.executable, __file__, folder, "--measure", what]
        report = report_of(sys.executable, HERE / "with_ram.py", gib + 1, *script)
        benchmark.expect(report["grown_mib"] <= gib * 1024, f"the {what} within {gib} GiB")
        return report

    peer = [ROOT / ".deps/peers/bin/python", HERE / "peers/dgl_train.py", folder / "raw"]
    turns = [(report_of(*peer, "--model", "none"), capped(4, "loader")) for _ in range(RUNS)]
    names = ("GraphBolt, in RAM", "`sluice.Loader`, from disk at 4 GiB")
    rows, medians = [], []
    for name, runs in zip(names, zip(*turns, strict=True), strict=True):
        rates = [run["batches_per_second"] for run in runs]
        medians.append(statistics.median(rates))
        each = ", ".join(f"{rate:.2f}" for rate in rates)
        peak = max(run["peak_rss_mib"] for run in runs)
        rows.append([name, f"{medians[-1]:.2f}", each, runs[0]["rows_per_batch"], peak])
    table(["", "Batches a second", "Each run", "Rows a batch", "Peak RSS, MiB"], rows)
    print(f"\nThat is {medians[1] / medians[0]:.2f} times GraphBolt's rate.")
    benchmark.expect(medians[1] >= TARGET * medians[0], f"{TARGET} times GraphBolt's rate")
    latency = capped(0.5, "predictor")
    table(
        ["One node at 512 MiB", "Median, ms", "99th percentile, ms"],
        ([name, *(f"{ms:.1f}" for ms in latency[name])] for name in ("cold", "warm")),
    )
    benchmark.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--measure", choices=["loader", "predictor"], help="only that, as JSON")
    args = parser.parse_args()
    if args.measure:
        measure(args.measure, args.folder)
    else:
        compare(args.folder)


if __name__ == "__main__":
    main()
