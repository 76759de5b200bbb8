"""Servers and ranks on one machine, in a network namespace whose loopback is their network."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from job import Report, report_of, run

# Ranks talk by TCP, as they would between machines.
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
MPIRUN += ["--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]
INSIDE = "SLUICE_BENCHMARK_NAMESPACE"


def enter_namespace() -> None:
    """Starts this script again in a new one, unless it is in it."""
    if INSIDE not in os.environ:
        user = [] if os.geteuid() == 0 else ["--map-root-user"]
        command = ["unshare", "--net", *user, sys.executable, *sys.argv]
        os.execvpe(command[0], command, os.environ | {INSIDE: "1"})
    if {line.split(":")[0].strip() for line in interfaces() if int(line.split()[1])} - {"lo"}:
        sys.exit(f"this is not a namespace of the benchmark's own; unset {INSIDE}")
    run("ip", "link", "set", "lo", "up")


def interfaces() -> list[str]:
    return Path("/proc/net/dev").read_text().replace(":", ": ").splitlines()[2:]


def wire_bytes() -> int:
    return next(int(line.split()[1]) for line in interfaces() if line.split()[0] == "lo:")


@contextlib.contextmanager
def limited_link(rate: str) -> Iterator[None]:
    """Both directions of every connection share it."""
    limit = ["tbf", "rate", rate, "burst", "512kb", "limit", "16mb"]
    run("tc", "qdisc", "add", "dev", "lo", "root", *limit)
    try:
        yield
    finally:
        run("tc", "qdisc", "del", "dev", "lo", "root")


@contextlib.contextmanager
def quarter_cores(processes: list[subprocess.Popen[str]]) -> Iterator[None]:
    """Up to four take turns on the last core, and what starts meanwhile has the other cores."""
    cores = os.sched_getaffinity(0)
    done = threading.Event()

    def take_turns() -> None:
        for turn in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle(range(4))):
            for process in processes[turn : turn + 1]:
                process.send_signal(signal.SIGCONT)
            time.sleep(0.01)
            for process in processes[turn : turn + 1]:
                process.send_signal(signal.SIGSTOP)

    for process in processes:
        for task in Path(f"/proc/{process.pid}/task").iterdir():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(task.name), {max(cores)})
        process.send_signal(signal.SIGSTOP)
    clock = threading.Thread(target=take_turns)
    clock.start()
    os.sched_setaffinity(0, cores - {max(cores)})
    try:
        yield
    finally:
        done.set()
        clock.join()
        os.sched_setaffinity(0, cores)


class Cluster(contextlib.AbstractContextManager["Cluster"]):
    def __init__(self, sluice: Path, data: Path, out: Path) -> None:
        self.sluice, self.data, self.out = sluice, data, out
        self.threads = 1  # Of each server.
        self.servers: list[subprocess.Popen[str]] = []

    def __exit__(self, *_: object) -> None:
        for server in self.servers:
            server.kill()
            server.communicate()

    def serve(self, *flags: object) -> str:
        command = [self.sluice, "serve", self.data, "--listen", "127.0.0.1:0", *flags]
        command += [
            "--memory",
            "4GiB",
            "--threads",
            self.threads,
            "--max-connections",
            4,
            "--quiet",
        ]
        server = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
        self.servers.append(server)
        assert server.stdout
        return server.stdout.readline().strip()

    def feature_servers(self, count: int) -> list[object]:
        shards = (self.serve("--role", "features", "--shard", f"{i}/{count}") for i in range(count))
        return ["--feature-servers", ",".join(shards)]

    def batches(self, count: int, *flags: object) -> list[object]:
        addresses = (self.serve("--role", "batches", *flags) for _ in range(count))
        return ["--batch-servers", ",".join(addresses)]

    def train(self, *flags: object, ranks: int = 1) -> Report:
        """One epoch."""
        launcher = [] if ranks == 1 else [*MPIRUN, "-np", ranks]
        train = [self.sluice, "train", self.data, "--out", self.out, "--force", "--epochs", 1]
        before = wire_bytes()
        report = report_of(*launcher, *train, *flags, "--json", "--quiet")
        steps = (
            1
            if "--dry-run" in flags
            else report_of(self.sluice, "info", self.out, "--json")["steps"]
        )
        return report | {"wire_bytes_per_batch": (wire_bytes() - before) / steps}
