#!/usr/bin/env python3
"""The benchmark job on a GPU, beside PyG with everything in its memory.

It makes the graph in FOLDER/raw unless it is there, and needs about 30 GB in FOLDER. Prints a
Markdown table, each row as its run ends. Exits with 1 if a run does not learn, if a budget changes
the weights, or if a GPU misses a target.
"""

import argparse
import statistics
import sys
from pathlib import Path

from job import HERE, RECIPE, ROOT, Benchmark, Report, import_flags, report_of, table, table_row

EPOCHS = 3
COLUMNS = ["", "Epoch, s", "Batch, ms", "Speed-up", "Valid", "Device, MiB", "Peak RSS, MiB"]


def warm_epoch(report: Report) -> float:
    """A first epoch also loads kernels, and for Sluice the rows that the device keeps."""
    return float(statistics.mean(epoch["seconds"] for epoch in report["epochs"][1:]))


class OnDevice(Benchmark):
    def __init__(self, sluice: Path, folder: Path, device: str) -> None:
        super().__init__(sluice)
        self.folder, self.device = folder, device
        self.gpu = device != "cpu"
        script = HERE / "peers/pyg_on_device.py"
        self.peer = report_of(
            sys.executable, script, folder / "raw", "--device", device, "--epochs", EPOCHS
        )
        print(f"On {self.peer['device']}, with {self.peer['batches']} batches in an epoch.")
        table(COLUMNS, [])
        self.add_row("PyG, all on the device", self.peer, [self.peer["peak_device_bytes"], 0])

    def batch_ms(self, report: Report) -> float:
        return float(1000 * warm_epoch(report) / self.peer["batches"])

    def speed_up(self, report: Report) -> float:
        return warm_epoch(self.peer) / warm_epoch(report)

    def add_row(self, name: str, report: Report, sizes: list[int], same_job: bool = True) -> None:
        first, *_, last = report["epochs"]
        self.expect(last["loss"] < first["loss"], f"{name}: learns")
        times = [f"{warm_epoch(report):.2f}", f"{self.batch_ms(report):.1f}"]
        ratio = f"{self.speed_up(report):.2f}" if same_job else ""
        mib = (f"{size >> 20:,}" if size else "" for size in sizes)
        table_row([name, *times, ratio, f"{last['valid']:.3f}", *mib])

    def train(self, data: str, flags: str, host_gib: int = 8, device_gib: int = 0) -> Report:
        # A CPU's device memory is a part of --memory.
        budgets = ["--memory", f"{host_gib + (0 if self.gpu else device_gib)}GiB"]
        if device_gib:
            budgets += ["--device-memory", f"{device_gib}GiB"]
        job = [*RECIPE, "--epochs", EPOCHS, "--device", self.device, *flags.split(), *budgets]
        report = self.plain("train", self.folder / data, "--out", self.folder / "run", *job)
        sizes = [report["profile"]["peak_device_bytes"], report["peak_rss_bytes"]]
        self.add_row(f"`{' '.join([flags, *budgets])}`", report, sizes, "sage" in flags)
        return report

    def expect_same_weights(self, one: Report, other: Report, job: str) -> None:
        self.expect(one["weights_digest"] == other["weights_digest"], f"{job}: the same weights")

    def train_by_parts(self, parts: int) -> None:
        self.plain(
            "partition", self.folder / "bench", "--parts", parts, "--out", self.folder / "parts"
        )
        by_parts = [self.train("parts", "--strategy partition", device_gib=gib) for gib in (0, 4)]
        self.expect_same_weights(by_parts[0], by_parts[1], "partition")

    def run_all(self, parts: int) -> None:
        resident = self.train("bench", "--model sage")
        paged = self.train("bench", "--model sage", host_gib=2, device_gib=4)
        self.expect_same_weights(resident, paged, "exact")
        disk = report_of(self.sluice, "doctor", self.folder, "--json")
        for model in ("sage --precision tf32", "sage --precision bf16", "gcn", "gat"):
            self.train("bench", f"--model {model}")
        if parts:
            self.train_by_parts(parts)

        speed, profile = disk["sequential_bytes_per_second"], paged["profile"]
        busy = sum(epoch["seconds"] for epoch in paged["epochs"]) + profile["evaluation_seconds"]
        over_reads = busy / (profile["bytes_read"] / speed)
        print(
            f"\nThe second run of Sluice read {profile['bytes_read'] / 1e9:.1f} GB from a disk of "
            f"{speed / 1e9:.1f} GB/s, and took {over_reads:.2f} times as long as those reads."
        )
        if self.gpu:
            print(f"CUDA's start took {profile['context_bytes'] >> 20:,} MiB of host memory.")
            self.expect(self.speed_up(resident) >= 3, "3 times PyG's speed")
            self.expect(over_reads <= 1.25, "within 1.25 times the reads")
        if "H100" in self.peer["device"]:
            self.expect(self.batch_ms(resident) <= 4, "4 ms a batch")
        self.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=0.1)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--parts", type=int, default=0, help="also train by that many parts: slow")
    parser.add_argument("--sluice", type=Path, default=ROOT / "build/bin/sluice")
    args = parser.parse_args()
    files = import_flags(args.folder / "raw", "--scale", args.scale)
    Benchmark(args.sluice).plain("import", args.folder / "bench", *files)
    OnDevice(args.sluice, args.folder, args.device).run_all(args.parts)


if __name__ == "__main__":
    main()
