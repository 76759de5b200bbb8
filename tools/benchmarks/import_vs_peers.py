#!/usr/bin/env python3
"""Times `sluice import` under a memory budget beside peers that have all the RAM they want.

    import_vs_peers.py WORK_DIR --peer-python PYTHON [--raw DIR] [--jobs arrays,uuids,scaling]

arrays   The benchmark job's edges against SciPy's CSC, and its features against the disk.
uuids    CSV edges between UUIDs against pandas' read_csv and factorize and a SciPy CSR.
scaling  A tenth of that CSV, to set against the whole.

Inputs are made in WORK_DIR if they are not there. Sluice reads them from the disk; the peers find
them in the page cache, and are not timed while they start or save.
"""

import argparse
import json
import mmap
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
Report = dict[str, Any]


def write_uuid_edges(path: Path, nodes: int, edges: int) -> None:
    """Both ends are uniform, so that no cache or chunk of the file sees an id often."""
    rng = np.random.default_rng(0)
    digits = np.frombuffer(b"0123456789abcdef", np.uint8)
    ids = digits[rng.integers(16, size=(nodes, 37), dtype=np.uint8)]
    ids[:, [8, 13, 18, 23]] = ord("-")
    partial = path.with_suffix(".partial")
    with partial.open("wb") as out:
        out.write(b"src,dst\n")
        for done in range(0, edges, 1_000_000):
            rows = ids[rng.integers(nodes, size=(min(1_000_000, edges - done), 2))]
            rows[:, :, -1] = [ord(","), ord("\n")]
            rows.tofile(out)
        os.fsync(out.fileno())
    partial.rename(path)


def disk_copy_seconds(source: Path, target: Path) -> tuple[float, float]:
    """To read `source`, and to write as many bytes and flush them: direct I/O, 8 MiB at a time."""
    buffer = mmap.mmap(-1, 8 << 20, mmap.MAP_PRIVATE)
    buffer.madvise(mmap.MADV_HUGEPAGE)
    blocks = source.stat().st_size // len(buffer)
    seconds = []
    for path, flags, move in [
        (source, os.O_RDONLY, os.readv),
        (target, os.O_WRONLY | os.O_CREAT, os.writev),
    ]:
        start = time.monotonic()
        descriptor = os.open(path, flags | os.O_DIRECT)
        for _ in range(blocks):
            move(descriptor, [buffer])
        os.fsync(descriptor)
        os.close(descriptor)
        seconds.append(time.monotonic() - start)
    target.unlink()
    return seconds[0], seconds[1]


class Bench:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.work: Path = args.work

    def sluice(self, label: str, *flags: str | Path) -> Report:
        target = self.work / "data"
        command = [self.args.sluice, "import", target, "--memory", self.args.memory, *flags]
        start = time.monotonic()
        report: Report = json.loads(subprocess.check_output([*command, "--json", "--quiet"]))
        report["seconds"] = time.monotonic() - start
        shutil.rmtree(target)
        self.show(f"Sluice, {label}", report)
        return report

    def peer(self, job: str, path: Path, ours: Report) -> None:
        with path.open("rb") as file:
            while file.read(8 << 20):
                pass
        command = [self.args.peer_python, HERE / "peers/scipy_import.py", job, path]
        report: Report = json.loads(subprocess.check_output(command))
        self.show("peer", report)
        if report["edges"] != ours["edges"]:
            sys.exit("the peer built another graph")
        print(f"  Sluice is {report['seconds'] / ours['seconds']:.2f} times as fast", flush=True)

    @staticmethod
    def show(label: str, report: Report) -> None:
        size = f"{report['nodes']:,} nodes, {report['edges']:,} edges"
        cost = f"{report['seconds']:.1f} s, peak {report['peak_rss_bytes'] / 2**20:,.0f} MiB"
        scratch = f"scratch {report.get('scratch_bytes', 0) / 1e9:.2f} GB"
        print(f"{label}: {size}, {cost}, {scratch}", flush=True)

    def arrays(self) -> None:
        raw: Path = self.args.raw or self.work / "raw"
        if not (raw / "features.npy").exists():
            subprocess.check_call([sys.executable, HERE / "make_graph.py", raw, "--scale", "0.1"])
        edges, features = raw / "edges.npy", raw / "features.npy"
        self.peer("arrays", edges, self.sluice("edges.npy", "--edges", edges, "--undirected"))

        np.save(self.work / "one-edge.npy", [[0, 1]])
        copy = self.sluice(
            "features.npy", "--edges", self.work / "one-edge.npy", "--features", features
        )
        read, write = disk_copy_seconds(features, self.work / "probe")
        gigabytes = features.stat().st_size / 1e9
        rates = [gigabytes / seconds for seconds in (copy["seconds"], read, write)]
        print(
            "  copied at {:.2f} GB/s; the disk reads at {:.2f} and writes at {:.2f}".format(*rates)
        )

    def uuid_edges(self, millions: int) -> Path:
        path = self.work / f"uuids-{millions}m.csv"
        if not path.exists():
            write_uuid_edges(path, millions * 200_000, millions * 1_000_000)
        return path

    def uuids(self) -> None:
        path = self.uuid_edges(50)
        self.peer("csv", path, self.sluice(path.name, "--edges", path))

    def scaling(self) -> None:
        small, large = (self.sluice(p.name, "--edges", p) for p in map(self.uuid_edges, (5, 50)))
        ratios = [large[key] / small[key] for key in ("seconds", "peak_rss_bytes")]
        print(
            "  ten times the input: {:.1f} times the time, {:.2f} times the memory".format(*ratios)
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path, help="needs 25 GB")
    parser.add_argument("--peer-python", default=sys.executable, help="has pandas and SciPy")
    parser.add_argument("--sluice", type=Path, default=HERE.parents[1] / "build/bin/sluice")
    parser.add_argument("--raw", type=Path, help="from make_graph.py --scale 0.1")
    parser.add_argument("--memory", default="512MiB")
    parser.add_argument("--jobs", default="arrays,uuids,scaling")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    bench = Bench(args)
    jobs = {"arrays": bench.arrays, "uuids": bench.uuids, "scaling": bench.scaling}
    for name in args.jobs.split(","):
        jobs[name]()


if __name__ == "__main__":
    main()
