#!/usr/bin/env python3
"""The benchmark job on a GPU, with each strategy and with much and little device memory.

It makes the graph in FOLDER/raw unless it is there, and needs about 30 GB in FOLDER. Prints a
Markdown table. Exits with 1 if a run does not learn, or if the device's budget changes the weights.
"""

import argparse
from pathlib import Path

from job import RECIPE, ROOT, Benchmark, import_flags, mean_epoch, table

# The data set, and flags. Those that end in a budget must match the one before.
RUNS = [
    ("bench", "--model sage"),
    ("bench", "--model sage --device-memory 3GiB"),
    ("bench", "--model sage --precision bf16"),
    ("bench", "--model gcn"),
    ("bench", "--model gat"),
    ("parts", "--strategy partition"),
    ("parts", "--strategy partition --device-memory 4GiB"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=0.1)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--sluice", type=Path, default=ROOT / "build-cuda/bin/sluice")
    args = parser.parse_args()
    benchmark = Benchmark(args.sluice)
    folder = args.folder
    benchmark.plain(
        "import", folder / "bench", *import_flags(folder / "raw", "--scale", args.scale)
    )
    benchmark.plain("partition", folder / "bench", "--parts", 32, "--out", folder / "parts")

    rows: list[list[object]] = []
    digest = ""
    for data, flags in RUNS:
        train = ["train", folder / data, "--out", folder / "run", *RECIPE, *flags.split()]
        report = benchmark.plain(*train, "--epochs", 3, "--device", args.device, "--memory", "8GiB")
        first, *_, last = report["epochs"]
        benchmark.expect(last["loss"] < first["loss"], f"{flags}: learns")
        if flags.endswith("GiB"):
            benchmark.expect(report["weights_digest"] == digest, f"{flags}: the same weights")
        digest = report["weights_digest"]
        profile = report["profile"]
        sizes = [profile["peak_device_bytes"], report["peak_rss_bytes"], profile["context_bytes"]]
        rows.append(
            [
                flags,
                f"{mean_epoch(report):.1f}",
                f"{last['valid']:.3f}",
                *(f"{size >> 20:,}" for size in sizes),
            ]
        )
    table(["", "Epoch, s", "Valid", "Device, MiB", "Peak RSS, MiB", "CUDA's start, MiB"], rows)
    benchmark.finish()


if __name__ == "__main__":
    main()
