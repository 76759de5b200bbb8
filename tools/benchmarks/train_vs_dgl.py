#!/usr/bin/env python3
"""The benchmark job: Sluice from disk, beside DGL with everything in RAM. Prints Markdown tables.

sage    Imports, trains at several budgets and with pread, and measures the machine's limits.
predict After `sage`, the test nodes and then every node.
models  GCN and GAT at 4 GiB. DGL's epoch is reckoned from some of its batches.

It makes the graph in FOLDER/raw unless it is there. Run it with the Python of `make peers`. It
needs about 45 GB in FOLDER, 16 GB of RAM for DGL, no swap, and an otherwise idle machine. Exits
with 1 if a target is missed.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

from job import HERE, RECIPE, ROOT, Benchmark, Report, import_flags, mean_epoch, report_of, table

Setting = tuple[int, str, str]  # GiB, precision and reader.
# The speed-up to reach. A setting that has none is run once.
SETTINGS = {
    (1, "fp32", "uring"): 3.3,
    (2, "fp32", "uring"): 3.5,
    (2, "fp32", "pread"): 0,
    (4, "fp32", "uring"): 4,
    (4, "bf16", "uring"): 5,
}
WIDTHS = [128, 256, 256, 64]
# With Sluice's epochs and DGL's batches.
MODELS = {"gcn": (2, 30), "gat": (1, 10)}


def product_seconds(layer_rows: list[int]) -> float:
    """The best time of PyTorch's BLAS for the products of one GraphSAGE step."""
    import torch

    operands = []
    for layer, rows in enumerate(layer_rows):
        shape = (2 * WIDTHS[layer], WIDTHS[layer + 1])
        x, weights, y = torch.rand(rows, shape[0]), torch.rand(shape), torch.rand(rows, shape[1])
        operands += [(x, weights), (x.T, y)] + [(y, weights.T)] * (layer > 0)
    outputs = [a @ b for a, b in operands]
    times = []
    for _ in range(10):
        start = time.perf_counter()
        for (a, b), out in zip(operands, outputs, strict=True):
            torch.mm(a, b, out=out)
        times.append(time.perf_counter() - start)
    return min(times)


def plot(path: Path, dgl: Report, runs: dict[Setting, Report]) -> None:
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sluice"})
    figure, axes = pyplot.subplots(figsize=(6, 3.4), layout="constrained")
    for precision in ("fp32", "bf16"):
        some = [one for key, one in runs.items() if key[1:] == (precision, "uring")]
        gib = [one["peak_rss_bytes"] / 2**30 for one in some]
        axes.plot(gib, list(map(mean_epoch, some)), "o-", label=f"Sluice from disk, {precision}")
    axes.plot(dgl["peak_rss_mib"] / 1024, dgl["epoch_seconds"], "ks", label="DGL in RAM, fp32")
    axes.set(xlabel="Peak RSS, GiB", ylabel="Seconds an epoch", xlim=0, ylim=0)
    axes.legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


class Training(Benchmark):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(args.sluice)
        self.folder: Path = args.folder
        self.epochs: int = args.epochs
        self.runs: int = args.runs
        self.plot: Path | None = args.plot
        self.peer = [sys.executable, args.peer_script, self.folder / "raw"]
        flags = import_flags(self.folder / "raw", "--scale", args.scale)
        self.imported = self.capped(1024, "import", self.folder / "bench", *flags)

    def train(self, gib: int, name: str, *flags: object) -> Report:
        return self.capped(
            gib << 10,
            "train",
            self.folder / "bench",
            "--out",
            self.folder / f"run-{name}",
            *RECIPE,
            *flags,
        )

    def median_runs(self) -> tuple[Report, dict[Setting, Report]]:
        """The jobs take turns, so that a slow spell of the machine meets them all."""
        dgl: list[Report] = []
        ours: dict[Setting, list[Report]] = {setting: [] for setting in SETTINGS}
        for turn in range(self.runs):
            # DGL's epoch is reckoned from its median batch, so later turns need only one.
            dgl.append(report_of(*self.peer, "--epochs", self.epochs if turn == 0 else 1))
            print(f"DGL: {dgl[-1]['epoch_seconds']} s", file=sys.stderr)
            for (gib, precision, io), reports in ours.items():
                if turn == 0 or SETTINGS[gib, precision, io]:
                    flags = ["--epochs", self.epochs, "--precision", precision, "--io", io]
                    reports.append(self.train(gib, precision, *flags))
                    print(gib, precision, io, f"{mean_epoch(reports[-1]):.1f} s", file=sys.stderr)
        fp32 = [one for key, some in ours.items() if key[1] == "fp32" for one in some]
        digests = {one["weights_digest"] for one in fp32}
        self.expect(len(digests) == 1, "the same fp32 weights at every budget")
        medians = {key: sorted(some, key=mean_epoch)[len(some) // 2] for key, some in ours.items()}
        seconds = statistics.median(one["epoch_seconds"] for one in dgl)
        return dgl[0] | {"epoch_seconds": seconds}, medians

    def sage(self) -> None:
        dgl, runs = self.median_runs()
        rows: list[list[object]] = [
            [
                "DGL in RAM, fp32",
                dgl["epoch_seconds"],
                1,
                f"{dgl.get('wall_seconds', 0):.0f}",
                f"{dgl['valid'][-1]:.3f}",
                f"{dgl['rows_per_batch']:,}",
                f"{dgl['peak_rss_mib']:,}",
                0,
            ]
        ]
        for (gib, precision, io), target in SETTINGS.items():
            report = runs[gib, precision, io]
            name = f"Sluice from disk, {gib} GiB, {precision}, {io}"
            speedup = dgl["epoch_seconds"] / mean_epoch(report)
            read, valid = report["profile"]["rows_per_batch"], report["epochs"][-1]["valid"]
            self.expect(speedup >= target, f"{name}: {target} times DGL")
            self.expect(
                abs(read / dgl["rows_per_batch"] - 1) <= 0.02, f"{name}: DGL's rows within 2%"
            )
            self.expect(valid >= 0.95, f"{name}: validation accuracy 0.95")
            times = [f"{mean_epoch(report):.1f}", f"{speedup:.2f}", f"{report['seconds']:.0f}"]
            space = [f"{report['peak_rss_bytes'] >> 20:,}"]
            space += [f"{report['plan']['scratch_bytes'] / 1e9:.0f}"]
            rows.append([name, *times, f"{valid:.3f}", f"{read:,}", *space])
        table(
            [
                "",
                "Epoch, s",
                "Speed-up",
                f"{self.epochs} epochs, s",
                "Valid",
                "Rows a batch",
                "Peak RSS, MiB",
                "Scratch, GB",
            ],
            rows,
        )

        uring, pread = (mean_epoch(runs[2, "fp32", io]) for io in ("uring", "pread"))
        self.expect(pread <= 1.25 * uring, "pread within 1.25 times io_uring")
        self.limits(dgl, runs[4, "fp32", "uring"])
        if self.plot:
            plot(self.plot, dgl, runs)

    def limits(self, dgl: Report, run: Report) -> None:
        limits = {
            "Its matrix products": product_seconds(dgl["layer_rows"]) * run["plan"]["batches"],
            "One sequential read": self.imported["bytes"]
            / report_of(self.sluice, "doctor", self.folder, "--json")[
                "sequential_bytes_per_second"
            ],
        }
        self.expect(mean_epoch(run) <= 2 * max(limits.values()), "within 2 times the limit")
        table(
            ["", "Seconds", "The 4 GiB epoch over that"],
            ([name, f"{s:.1f}", f"{mean_epoch(run) / s:.2f}"] for name, s in limits.items()),
        )

    def predict(self) -> None:
        predict = ["predict", self.folder / "run-fp32", "--out", self.folder / "predictions.csv"]
        others = {
            "import": self.imported,
            "predict --split test": self.capped(1024, *predict, "--split", "test"),
            "predict, every node": self.capped(1024, *predict),
        }
        table(
            ["At 1 GiB", "Seconds", "Peak RSS, MiB"],
            (
                [name, f"{r['seconds']:.1f}", f"{r['peak_rss_bytes'] >> 20:,}"]
                for name, r in others.items()
            ),
        )

    def models(self) -> None:
        rows: list[list[object]] = []
        for model, (epochs, batches) in MODELS.items():
            dgl = report_of(*self.peer, "--model", model, "--batches", batches)
            report = self.train(4, model, "--model", model, "--epochs", epochs)
            speedup = dgl["epoch_seconds"] / mean_epoch(report)
            self.expect(speedup >= 2, f"{model}: 2 times DGL")
            theirs = [dgl["epoch_seconds"], f"{dgl['peak_rss_mib']:,}"]
            ours = [f"{mean_epoch(report):.1f}", f"{report['peak_rss_bytes'] >> 20:,}"]
            rows.append(
                [model, *theirs, *ours, f"{speedup:.2f}", f"{report['epochs'][-1]['valid']:.3f}"]
            )
        table(
            [
                "",
                "DGL, s an epoch",
                "Peak RSS, MiB",
                "Sluice, s",
                "Peak RSS, MiB",
                "Speed-up",
                "Valid",
            ],
            rows,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--runs", type=int, default=3, help="of `sage`; the median counts")
    parser.add_argument("--scale", type=float, default=0.1)
    parser.add_argument("--jobs", default="sage,predict,models")
    parser.add_argument("--plot", type=Path, help="where to draw the epoch against memory")
    parser.add_argument("--sluice", type=Path, default=ROOT / "build/bin/sluice")
    parser.add_argument("--peer-script", type=Path, default=HERE / "peers/dgl_train.py")
    args = parser.parse_args()
    training = Training(args)
    for job in args.jobs.split(","):
        getattr(training, job)()
    training.finish()


if __name__ == "__main__":
    main()
