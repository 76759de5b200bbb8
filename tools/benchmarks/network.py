#!/usr/bin/env python3
"""Bytes and seconds for each way of training over a network, with each technique on and off.

techniques  Consolidation, grouping, caching and partial sums, on the benchmark's recipe.
partition   Shards that follow a good partition, against hashed ones.
push-pull   Against pulling rows and partial sums, on two ranks, where it wins and where it loses.
scaling     A cheap trainer, as batch servers with a quarter of a core each are added.
link        Overlap and pipelining, on a link of limited bandwidth.
rate        One feature server, against a bare TCP stream.

Everything runs on the loopback of a network namespace that the script makes, whose counter gives
the bytes on the wire. It needs `unshare`, `ip` and `tc`, two idle cores, and 15 GB free in FOLDER.
"""

import argparse
import os
import socket
import statistics
import time
from pathlib import Path

import numpy as np
import wire
from job import ROOT, Benchmark, Report, import_flags, mean_epoch, table
from local_cluster import Cluster, enter_namespace, limited_link, quarter_cores

DEEP = ["--fanout", "10,10,10", "--batch-size", 1024]
CHEAP = ["--hidden", 16]


def megabytes(report: Report) -> str:
    return f"{report['wire_bytes_per_batch'] / 1e6:,.1f}"


def seconds(report: Report) -> str:
    return f"{mean_epoch(report):.1f}"


def median_epoch(cluster: Cluster, *flags: object, ranks: int = 1) -> float:
    return statistics.median(mean_epoch(cluster.train(*flags, ranks=ranks)) for _ in range(3))


class Network(Benchmark):
    def __init__(self, sluice: Path, folder: Path) -> None:
        super().__init__(sluice)
        self.folder = folder

    def graph(self, name: str, *make_flags: object) -> Path:
        """With only training nodes, so that no evaluation crosses the wire."""
        if not (self.folder / name).exists():
            flags = import_flags(self.folder / f"raw-{name}", *make_flags)
            self.plain("import", self.folder / name, *flags[: flags.index("--valid")])
        return self.folder / name

    def cluster(self, data: Path) -> Cluster:
        return Cluster(self.sluice, data, self.folder / "run")

    def narrow(self) -> Path:
        return self.graph("narrow", "--scale", 0.03)

    def wide(self) -> Path:
        return self.graph("wide", "--scale", 0.01, "--dim", 512, "--train-share", 0.03)

    def techniques(self) -> None:
        rows = []
        job = [*DEEP, *CHEAP, "--memory", "6GiB"]
        roles: dict[str, dict[str, list[object]]] = {
            "features": {
                "a row for each edge": ["--no-consolidation"],
                "one request a batch": ["--group", 1],
                "one request a window": [],
                "partial sums": ["--fetch", "sums"],
            },
            "batches": {
                "no grouping or cache": ["--group", 1, "--cache", 0],
                "groups of 8": ["--group", 8, "--cache", 0],
                "a cache of a tenth of the rows": ["--group", 1, "--cache", "168MiB"],
                "defaults": [],
                "sums": ["--fetch", "sums"],
            },
        }
        for role, ways in roles.items():
            with self.cluster(self.narrow()) as cluster:
                listed = cluster.feature_servers(2) if role == "features" else cluster.batches(1)
                for name, flags in ways.items():
                    report = cluster.train(*job, *listed, *flags)
                    requests = report["profile"]["requests"]
                    rows.append([f"{role}: {name}", megabytes(report), requests, seconds(report)])
        with self.cluster(self.narrow()) as cluster:
            rows.append(["local", 0, 0, seconds(cluster.train(*job))])
        table(["Way", "MB a batch", "Requests", "Seconds"], rows)

    def partition(self) -> None:
        flags = ["--scale", 0.01, "--communities", "strong", "--train-share", 0.1]
        whole, parts = self.graph("communities", *flags), self.folder / "parts"
        rows = []
        for method in ("hash", "multilevel"):
            cut = self.plain("partition", whole, "--parts", 4, "--method", method, "--out", parts)
            job = ["--fanout", "10,10", *CHEAP, "--memory", "4GiB", "--cache", 0]
            with self.cluster(parts) as cluster:
                sums = cluster.train(*job, *cluster.feature_servers(4), "--fetch", "sums")
            rows.append([method, f"{cut['cut']:.3f}", megabytes(sums)])
        table(["4 shards", "Cut", "MB a batch, as partial sums"], rows)

    def push_pull(self) -> None:
        rows, errors = [], []
        for data, hidden in ((self.wide(), 32), (self.wide(), 256), (self.narrow(), 1024)):
            job = ["--fanout", "10,10", "--hidden", hidden, "--memory", "5GiB"]
            with self.cluster(data) as cluster:
                listed = [*cluster.feature_servers(2), "--group", 1]
                estimates = cluster.train(*job, "--dry-run")["traffic"]["bytes_per_batch"]
                reports = {
                    "feature-rows": cluster.train(*job, *listed, ranks=2),
                    "feature-sums": cluster.train(*job, *listed, "--fetch", "sums", ranks=2),
                    "push-pull": cluster.train(
                        *job, "--strategy", "push-pull", "--cache", 0, ranks=2
                    ),
                    "exact": cluster.train(*job, ranks=2),
                }
            sent = {name: report["wire_bytes_per_batch"] for name, report in reports.items()}
            ratio = sent["feature-rows"] / sent["push-pull"]
            self.expect(hidden != 32 or ratio >= 5, "push-pull sends 5 times less than rows")
            label = f"{512 if data == self.wide() else 128}, {hidden}"
            rows.append([label, *map(megabytes, reports.values()), f"{ratio:.1f}"])
            errors.append([label, *(f"{estimates[name] / sent[name]:.3f}" for name in sent)])
        table(["Features, hidden", *reports, "Rows over push-pull"], rows)
        table(["Estimate over measured", *reports], errors)

    def scaling(self) -> None:
        rates = []
        for count in (1, 2, 3, 4):
            with self.cluster(self.narrow()) as cluster:
                listed = cluster.batches(count)
                job = ["--hidden", 8, "--threads", 1, "--memory", "6GiB", "--fetch", "sums"]
                for address in str(listed[1]).split(","):  # Each reads its lists into memory.
                    cluster.train(*job, "--fanout", 2, "--batch-servers", address)
                with quarter_cores(cluster.servers):
                    report = cluster.train(*job, *DEEP, *listed, "--group", 1)
            rates.append(report["plan"]["batches"] / mean_epoch(report))
        rows = [[i + 1, f"{rate:.2f}", f"{rate / rates[0]:.2f}"] for i, rate in enumerate(rates)]
        table(["Batch servers", "Batches a second", "Speed-up"], rows)

    def link(self) -> None:
        job = ["--fanout", "10,10", "--hidden", 256, "--threads", 1, "--memory", "5GiB"]
        rows = []
        with self.cluster(self.wide()) as cluster:
            fetch = [*job, *cluster.feature_servers(2), "--group", 1]
            with limited_link("8gbit"):
                apart = median_epoch(cluster, *fetch, "--no-overlap")
                overlapped = median_epoch(cluster, *fetch)
        self.expect(overlapped < apart, "overlap shortens the epoch")
        rows += [["Rows, no overlap", 8, f"{apart:.2f}"], ["Rows", 8, f"{overlapped:.2f}"]]
        with self.cluster(self.wide()) as cluster, limited_link("2gbit"):
            job += ["--strategy", "push-pull", "--staleness"]
            times = [median_epoch(cluster, *job, stale, ranks=2) for stale in range(4)]
        self.expect(times[3] < times[0], "pipelining shortens the epoch")
        rows += [[f"Push-pull, staleness {i}", 2, f"{time:.2f}"] for i, time in enumerate(times)]
        table(["Way", "Gbit/s", "Seconds"], rows)

    def rate(self) -> None:
        """The same receiver takes both. The rows are a random third of the graph's."""
        nodes = np.flatnonzero(np.random.default_rng(0).random(3_300_000) < 1 / 3)
        request = wire.rows(wire.varints(np.diff(nodes, prepend=0).tolist()))
        served, bare = [], []
        with self.cluster(self.narrow()) as cluster:
            cluster.threads = 2
            connection = wire.Connection(str(cluster.feature_servers(1)[1]))
            connection.call(wire.hello())
            for _ in range(7):
                start = time.perf_counter()
                connection.socket.sendall(request)
                size = sum(len(frame) for frame in connection.frames())
                served.append(size / (time.perf_counter() - start) / 1e9)
                assert size == 512 * len(nodes)
                bare.append(bare_rate(size) / 1e9)
        ours, theirs = statistics.median(served), statistics.median(bare)
        self.expect(ours >= theirs / 2, "half the rate of a bare stream")
        row = [f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"]
        table(["Feature server, GB/s", "Bare TCP", "Ratio"], [row])


def bare_rate(size: int) -> float:
    """Of another process that sends one buffer again and again."""
    piece = 1 << 20
    with socket.create_server(("127.0.0.1", 0)) as listener:
        if (child := os.fork()) == 0:
            sender, data = listener.accept()[0], os.urandom(piece)
            sender.recv(1)
            for _ in range(size // piece):
                sender.sendall(data)
            os._exit(0)
        connection = wire.Connection(f"127.0.0.1:{listener.getsockname()[1]}")
    start = time.perf_counter()
    connection.socket.sendall(b".")
    received = sum(len(connection.read(piece)) for _ in range(size // piece))
    elapsed = time.perf_counter() - start
    os.waitpid(child, 0)
    return received / elapsed


def main() -> None:
    names = ["techniques", "partition", "push-pull", "scaling", "link", "rate"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--sluice", type=Path, default=ROOT / "build/bin/sluice")
    args = parser.parse_args()
    enter_namespace()
    args.folder.mkdir(parents=True, exist_ok=True)
    benchmark = Network(args.sluice, args.folder)
    for name in args.only:
        getattr(benchmark, name.replace("-", "_"))()
    benchmark.finish()


if __name__ == "__main__":
    main()
