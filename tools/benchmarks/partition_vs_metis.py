#!/usr/bin/env python3
"""Every partitioner beside METIS, on graphs whose ids are shuffled. Prints Markdown tables.

real     The seven graphs in --data at 8, 32 and 128 parts. Also writes --plot.
large    make_graph.py at scale 0.01 beside METIS, and at scale 0.1 (12 GB of disk) alone.
budgets  `generate` at scales 0.03 and 0.3 (12 GB of disk), in less and less memory.

Run it with the Python of `make peers`, on an idle machine. Exits with 1 if a target is missed.
"""

import argparse
import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

import matplotlib.pyplot as plt

HERE = Path(__file__).resolve().parent
SKEWED = ["cnr-2000", "ego-twitter", "github-developers", "email-enron", "cit-hepph"]
GRAPHS = [*SKEWED, "road-northeast", "mesh-wing"]
PARTS = [8, 32, 128]
REPLICATING = ["spring", "dbh", "greedy", "hdrf", "2ps-l"]
METHODS = {
    "multilevel": "",
    "multilevel 10%": "--chunk 0.1",
    "refined 10%": "--chunk 0.1 --refine",
    "grem 10%": "--method grem --chunk 0.1",
    "frozen 10%": "--method grem-frozen --chunk 0.1",
    "grem 1%": "--method grem --chunk 0.01",
    "frozen 1%": "--method grem-frozen --chunk 0.01",
    **{name: f"--method {name}" for name in [*REPLICATING, "hash"]},
}

Report = dict[str, Any]
Case = tuple[str, int]  # A graph and a number of parts.
Results = dict[Case, dict[str, Report]]


def reports_of(*command: object) -> list[Report]:
    words = [str(word) for word in command]
    out = subprocess.check_output(words, text=True)
    print("$", *words, f"\n{out}", end="", file=sys.stderr, flush=True)
    return [json.loads(line) for line in out.splitlines() if line.startswith("{")]


def table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    names = [str(name) for name in header]
    lines = [names, ["---", *["--:"] * (len(names) - 1)], *([str(c) for c in r] for r in rows)]
    print("".join(f"| {' | '.join(line)} |\n" for line in lines), flush=True)


def plot(results: Results, path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sluice"})
    figure, panels = plt.subplots(1, 2, figsize=(10, 4.4), sharey=True, layout="constrained")
    for panel, key in zip(panels, ["cut", "replication"], strict=True):
        for graph, marker in zip(GRAPHS, "osD^vPX", strict=True):
            points = [
                (results[graph, parts][name][key] / results[graph, parts]["METIS"][key], row)
                for row, name in enumerate(METHODS)
                for parts in PARTS
            ]
            ratios, rows = zip(*points, strict=True)
            panel.scatter(ratios, rows, s=18, marker=marker, alpha=0.7, label=graph)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.set_xlabel(f"{key} over METIS's, at 8, 32 and 128 parts (less is better)")
    panels[0].set_yticks(range(len(METHODS)), list(METHODS))
    panels[0].invert_yaxis()
    panels[0].legend(fontsize=7, loc="upper right", ncols=2)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


class Benchmark:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.work: Path = args.work
        self.missed: list[str] = []

    def expect(self, met: bool, target: str) -> None:
        if not met:
            self.missed.append(target)

    def sluice(self, command: str, *flags: object) -> Report:
        data = self.work / "data"
        return reports_of(self.args.sluice, command, data, *flags, "--json", "--quiet")[0]

    def partition(self, parts: int, flags: str) -> Report:
        return self.sluice("partition", "--parts", parts, *flags.split())

    def load(self, edges: Path, nodes: int) -> None:
        flags = ["--undirected", "--node-count", nodes, "--memory", "1GiB", "--force"]
        self.sluice("import", "--edges", edges, *flags)

    def metis(self, edges: Path, parts: list[int]) -> list[Report]:
        """Also imports the graph as METIS saw it."""
        reports = reports_of(sys.executable, HERE / "peers/metis_cuts.py", edges, self.work, *parts)
        self.load(self.work / "edges.npy", reports[0]["nodes"])
        return reports

    def real(self) -> None:
        results: Results = {}
        for graph in GRAPHS:
            for metis in self.metis(self.args.data / graph / "edges.csv.gz", PARTS):
                parts = metis["parts"]
                ours = {name: self.partition(parts, flags) for name, flags in METHODS.items()}
                results[graph, parts] = {"METIS": metis, **ours}
        self.summarise(results)
        if self.args.plot:
            plot(results, self.args.plot)

    def summarise(self, results: Results) -> None:
        def over(graphs: list[str], figure: Callable[[dict[str, Report]], float]) -> list[float]:
            return [figure(case) for (graph, _), case in results.items() if graph in graphs]

        def ratio(name: str, key: str, graphs: list[str] = GRAPHS, to: str = "METIS") -> float:
            return geometric_mean(over(graphs, lambda case: case[name][key] / case[to][key]))

        def summary(name: str) -> list[str]:
            keys = ["replication", "seconds", "peak_rss_bytes"]
            ratios = [
                ratio(name, "cut"),
                ratio(name, "cut", SKEWED),
                *(ratio(name, k) for k in keys),
            ]
            balance = max(case[name]["balance"] for case in results.values())
            return [name, *(f"{value:.2f}" for value in [*ratios, balance])]

        header = ["Cut", "Cut, first five", "Replication", "Time", "Peak RSS", "Worst balance"]
        table(["Over METIS", *header], map(summary, ["METIS", *METHODS]))
        table(
            ["Cut, %", "Parts", "METIS", *METHODS],
            ([*key, *(f"{100 * r['cut']:.3g}" for r in c.values())] for key, c in results.items()),
        )
        self.expect(ratio("multilevel 10%", "cut") <= 1.05, "multilevel: 1.05 times METIS")
        self.expect(ratio("multilevel 10%", "cut", SKEWED) <= 1, "multilevel: METIS on five graphs")
        for chunk in ("10%", "1%"):
            for key, case in results.items():
                gains = case[f"grem {chunk}"]["cut"] < case[f"frozen {chunk}"]["cut"]
                self.expect(gains, f"grem {chunk} below frozen on {key}")
        gap = 100 * mean(over(SKEWED, lambda case: case["grem 10%"]["cut"] - case["METIS"]["cut"]))
        print(f"On the first five graphs, grem 10% cuts {gap:.1f} points more than METIS.\n")
        self.expect(gap <= 5, "grem: within 5 points of METIS")

    def make_graph(self, scale: float) -> Path:
        raw = self.work / "raw"
        reports_of(sys.executable, HERE / "make_graph.py", raw, "--scale", scale, "--dim", 0)
        return raw / "edges.npy"

    def large(self) -> None:
        rows: list[tuple[float, str, Report]] = []
        seconds = {}
        for metis in self.metis(self.make_graph(0.01), [8, 32]):
            parts = metis["parts"]
            ours = self.partition(parts, "--memory 384MiB")
            seconds[parts] = ours["seconds"]
            self.expect(ours["cut"] <= 1.02 * metis["cut"], f"{parts} parts: METIS's cut")
            self.expect(3 * ours["seconds"] <= metis["seconds"], f"{parts} parts: 3 times as fast")
            self.expect(ours["peak_rss_bytes"] <= 384 << 20, f"{parts} parts: within 384 MiB")
            rows += [(0.01, "METIS", metis), (0.01, "multilevel", ours)]
            if parts == 8:
                others = ["grem 10%", "grem 1%", *REPLICATING]
                rows += [(0.01, name, self.partition(parts, METHODS[name])) for name in others]
        self.load(self.make_graph(0.1), 11_100_000)
        for parts, small in seconds.items():
            ours = self.partition(parts, "--memory 768MiB")
            self.expect(ours["seconds"] <= 15 * small, f"{parts} parts: 15 times the time")
            self.expect(ours["peak_rss_bytes"] <= 768 << 20, f"{parts} parts: within 768 MiB")
            rows.append((0.1, "multilevel", ours))

        def cells(scale: float, name: str, report: Report) -> list[object]:
            figures = [f"{report[key]:.3f}" for key in ("cut", "balance", "replication")]
            cost = [f"{report['seconds']:.1f}", f"{report['peak_rss_bytes'] >> 20:,}"]
            return [name, scale, report["parts"], *figures, *cost]

        header = ["Scale", "Parts", "Cut", "Balance", "Replication", "Seconds", "Peak RSS, MiB"]
        table(["Method", *header], (cells(*row) for row in rows))

    def budgets(self) -> None:
        rows = []
        for scale, budgets in [(0.03, ["8GiB", "least"]), (0.3, ["8GiB", "512MiB"])]:
            self.sluice("generate", "--scale", scale, "--dim", 1, "--force")
            least = str(self.partition(8, "--dry-run")["minimum_memory"])
            runs = [self.partition(8, f"--memory {b.replace('least', least)}") for b in budgets]
            ample, tight = runs
            self.expect(tight["digest"] == ample["digest"], f"scale {scale}: the same assignment")
            if scale == 0.3:
                self.expect(tight["seconds"] <= 2 * ample["seconds"], "512 MiB: twice the time")
                self.expect(tight["peak_rss_bytes"] <= 512 << 20, "512 MiB: within the budget")
            for budget, run in zip(budgets, runs, strict=True):
                cost = [f"{run['seconds']:.1f}", f"{run['peak_rss_bytes'] >> 20:,}"]
                rows.append([scale, budget, f"{run['cut']:.3f}", *cost])
        table(["Scale", "`--memory`", "Cut", "Seconds", "Peak RSS, MiB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path, help="a folder to create, and to remove at the end")
    parser.add_argument("--data", type=Path, help="has a folder with edges.csv.gz for each graph")
    parser.add_argument("--plot", type=Path, help="an .svg or .png to write")
    parser.add_argument("--sluice", type=Path, default=HERE.parents[1] / "build/bin/sluice")
    parser.add_argument("--jobs", default="real,large,budgets")
    args = parser.parse_args()
    if "real" in args.jobs and not args.data:
        parser.error("the job `real` needs --data")
    args.work.mkdir(parents=True)
    benchmark = Benchmark(args)
    for name in args.jobs.split(","):
        {"real": benchmark.real, "large": benchmark.large, "budgets": benchmark.budgets}[name]()
    shutil.rmtree(args.work)
    if benchmark.missed:
        sys.exit("missed: " + "; ".join(benchmark.missed))


if __name__ == "__main__":
    main()
