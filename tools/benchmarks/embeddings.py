#!/usr/bin/env python3
"""Embeddings beside gensim, link prediction, and a table eight times the budget, as Markdown.

DATA holds blogcatalog/ (see peers/gensim_deepwalk.py) and fb15k-237/ (train.csv.gz, valid.csv.gz
and test.csv.gz, as src,rel,dst). `large` needs 60 GB in FOLDER, and 12 GiB of memory.
"""

import argparse
import contextlib
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from job import HERE, ROOT, Benchmark, Report, report_of, table

SEEDS = range(3)
LONGER = ["--walks", 80]
BARE = ["--model", "none", "--dim", 256, "--regularise", 0.05, "--lr", 0.01, "--epochs", 20]
SAGE = ["--model", "sage", "--fanout", 10, "--dim", 256, "--hidden", 256, "--regularise", 0.05]
SAGE += ["--epochs", 10]
SMALL_STEPS = [
    "--batch-size",
    512,
    "--negatives",
    512,
]  # One step's rows fit an eighth of the table.


class Embeddings(Benchmark):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(args.sluice)
        self.raw: Path = args.data
        self.folder: Path = args.folder
        self.out: Path = args.folder / "run"
        self.walks: int = args.walks

    def start(self, *arguments: object) -> subprocess.Popen[str]:
        command = [str(word) for word in (self.sluice, *arguments, "--quiet")]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    @contextlib.contextmanager
    def shards(
        self, data: Path, *flags: object
    ) -> Iterator[tuple[list[object], list[subprocess.Popen[str]]]]:
        """Two servers, on what they had before."""
        serve = [
            "serve",
            data,
            "--role",
            "table",
            "--listen",
            "127.0.0.1:0",
            "--max-connections",
            4,
            *flags,
        ]
        servers = [
            self.start(*serve, "--shard", f"{i}/2", "--out", self.folder / f"shard-{i}")
            for i in range(2)
        ]
        try:
            addresses = (server.stdout.readline().strip() for server in servers if server.stdout)
            yield ["--table-servers", ",".join(addresses)], servers
        finally:
            for server in servers:
                server.kill()
                server.communicate()

    def gensim(self, *flags: object) -> Report:
        return report_of(
            sys.executable, HERE / "peers/gensim_deepwalk.py", self.raw / "blogcatalog", *flags
        )

    def embed(self, data: Path, *flags: object) -> Report:
        report = self.plain("embed", data, "--out", self.out, "--threads", 2, *flags)
        self.plain("export", self.out, "--out", self.folder / "vectors.txt")
        return report | {
            "micro_f1": self.gensim("--score", self.folder / "vectors.txt")["micro_f1"]
        }

    def blog(self) -> None:
        data = self.folder / "blog"
        self.plain("import", data, "--edges", self.raw / "blogcatalog/edges.csv.gz", "--undirected")
        eighth = self.plain("embed", data, "--out", self.out, "--dry-run")["table"]["bytes"] // 8
        with self.shards(data) as (served, _):
            ways: dict[str, list[object]] = {
                "Sluice, in memory": [],
                "Sluice, on disk": ["--table-memory", eighth],
                "Sluice, on two servers": served,
                "Sluice, `--walks 80`": LONGER,
            }
            runs = {"gensim": [self.gensim("--seed", seed) for seed in SEEDS]}
            for name, flags in ways.items():
                runs[name] = [self.embed(data, *flags, "--seed", seed) for seed in SEEDS]
        f1, seconds = (
            {name: statistics.mean(one[key] for one in some) for name, some in runs.items()}
            for key in ("micro_f1", "seconds")
        )
        rows = (
            [
                name,
                f"{f1[name]:.3f}",
                f"{seconds[name]:.1f}",
                f"{seconds['gensim'] / seconds[name]:.1f}",
            ]
            for name in runs
        )
        table(["", "Micro-F1", "Seconds", "Speed-up"], rows)
        memory, disk, servers, longer = ways
        self.expect(f1[memory] >= f1["gensim"], "gensim's micro-F1")
        self.expect(3 * seconds[memory] <= seconds["gensim"], "3 times gensim's speed")
        self.expect(f1[longer] >= 0.38, "0.38 with the longer recipe")
        for name in (disk, servers):
            self.expect(abs(f1[name] - f1[memory]) <= 0.01, f"{name} within 0.01")

    def links(self) -> None:
        data = self.folder / "fb15k-237"
        self.plain(
            "import",
            data,
            "--triples",
            *(self.raw / f"fb15k-237/{name}.csv.gz" for name in ("train", "valid", "test")),
        )
        train = ["train", data, "--out", self.out, "--task", "link", "--threads", 2]
        runs = {
            name: self.plain(*train, *BARE, "--decoder", name)
            for name in ("distmult", "complex", "transe")
        }
        runs["sage with distmult"] = self.plain(*train, *SAGE)
        runs["... with relations"] = self.plain(*train, *SAGE, "--relations")
        self.expect(runs["... with relations"]["test"] > 0.294, "relations: above 0.294")
        for name, least in (("distmult", 0.3), ("complex", 0.3), ("sage with distmult", 0.25)):
            self.expect(
                runs[name]["test"] >= least and runs[name]["seconds"] < 900,
                f"{name}: {least} in 15 minutes",
            )
        short = [*train, *BARE[:-1], 5, *SMALL_STEPS]
        memory = runs["short, in memory"] = self.plain(*short)
        runs["short, on disk"] = self.plain(*short, "--table-memory", memory["table"]["bytes"] // 8)
        with self.shards(data) as (served, _):
            runs["short, on two servers"] = self.plain(*short, *served)
        for name in list(runs)[-2:]:
            self.expect(abs(runs[name]["test"] - memory["test"]) <= 0.01, f"{name} within 0.01")
        keys = ("mrr", "hits@1", "hits@10")
        rows = (
            [name, *(f"{one['test_scores'][key]:.3f}" for key in keys), f"{one['seconds']:.0f}"]
            for name, one in runs.items()
        )
        table(["", "MRR", "Hits@1", "Hits@10", "Whole run, s"], rows)

    def large_graph(self) -> list[object]:
        """The command for a table of 8 GiB."""
        if not (self.folder / "large").exists():
            self.plain("generate", self.folder / "large", "--scale", 0.076, "--dim", 1)
        shutil.rmtree(self.out, ignore_errors=True)
        return ["embed", self.folder / "large", "--out", self.out, "--threads", 2]

    def large(self) -> None:
        runs = {
            "In memory": self.plain(*self.large_graph(), "--walks", self.walks, "--memory", "12GiB")
        }
        runs["On disk, 1 GiB"] = self.capped(1024, *self.large_graph(), "--walks", self.walks)
        memory, disk = (one["epochs"][0] for one in runs.values())
        self.expect(memory["pairs"] == disk["pairs"], "every pair once")
        self.expect(2 * memory["seconds"] >= disk["seconds"], "half the pairs a second")
        rows = []
        for name, one in runs.items():
            pairs, seconds = one["epochs"][0]["pairs"], one["epochs"][0]["seconds"]
            times = (
                f"{one['profile'][f'{key}_seconds']:.0f}"
                for key in ("walking", "dealing", "training", "paging_wait")
            )
            rows += [
                [
                    name,
                    f"{pairs:,}",
                    f"{pairs / seconds / 1e6:.1f}",
                    *times,
                    one["peak_rss_bytes"] >> 20,
                ]
            ]
        table(
            [
                "",
                "Pairs",
                "Million a second",
                "Walking, s",
                "Dealing",
                "Training",
                "Waiting",
                "Peak RSS, MiB",
            ],
            rows,
        )

    def kill_and_resume(self, embed: list[object], victim: subprocess.Popen[str] | None) -> None:
        """Kills the trainer, or else `victim`, some time after a checkpoint."""
        job = self.start(*embed, "--checkpoint-seconds", 10)
        while not (self.out / "metrics.jsonl").exists() and job.poll() is None:
            time.sleep(0.1)
        time.sleep(4)
        (victim or job).kill()
        job.communicate()
        self.expect(job.returncode != 0, "a kill before the end")

    def kills(self) -> None:
        """With one thread, only the optimiser's own state gives the same vectors."""
        embed = [
            *self.large_graph()[:-1],
            1,
            "--walks",
            1,
            "--walk-length",
            4,
            "--optimiser",
            "adagrad",
        ]
        embed += ["--sweeps", 1, "--memory", "1GiB", "--resume"]
        whole = report_of(self.sluice, *embed, "--json")
        shutil.rmtree(self.out)
        self.kill_and_resume(embed, None)
        resumed = report_of(self.sluice, *embed, "--json")
        self.expect(resumed["weights_digest"] == whole["weights_digest"], "the same vectors")
        shutil.rmtree(self.out)
        embed[embed.index("--walk-length") + 1] = 2
        with self.shards(self.folder / "large", "--memory", "6GiB") as (served, servers):
            self.kill_and_resume([*embed, *served], servers[1])
        with self.shards(self.folder / "large", "--memory", "6GiB") as (served, _):
            sharded = report_of(self.sluice, *embed, *served, "--json")
        self.expect(sharded["resumed_at_pair"] > 0, "a resume on servers")
        rows = (
            [name, f"{one['resumed_at_pair']:,}", f"{one['epochs'][0]['pairs']:,}"]
            for name, one in (("Trainer", resumed), ("Shard", sharded))
        )
        table(["Killed", "Resumed at pair", "Pairs"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument(
        "folder", metavar="FOLDER", type=Path, help="for its files, which it removes"
    )
    parser.add_argument("--jobs", default="blog,links,large,kills")
    parser.add_argument("--walks", type=int, default=1, help="for `large`; each is a sweep")
    parser.add_argument("--sluice", type=Path, default=ROOT / "build/bin/sluice")
    args = parser.parse_args()
    Embeddings(args).run_in(args.folder, args.jobs)


if __name__ == "__main__":
    main()
