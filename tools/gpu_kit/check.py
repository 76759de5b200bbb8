#!/usr/bin/env python3
"""Tests and times Sluice on this machine's GPU. Its Python needs PyTorch 2.11 and NumPy.

Progress goes to standard error, and two Markdown tables to standard output. It exits with 1 if a
step fails, runs out of time or misses a target. Its files, about 30 GB, are removed at the end.
"""

import argparse
import contextlib
import importlib.metadata
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

KIT = Path(__file__).resolve().parent
TORCH = "2.11."
OUT_OF_TIME = "out of time; raise --minutes"
REHEARSAL = ": a rehearsal, whose times and scores mean nothing"
# The suites that launch every kernel, and are short enough for a sanitizer.
KERNEL_SUITES = ["LearnerMatches", "LossAndAdam", "RelationLayers", "TypedModelOn"]


class StepError(Exception):
    """Why a step did not pass."""


def torch_libraries(packages: Path) -> list[Path]:
    """The folders of LibTorch, and of the CUDA libraries that pip installs with it."""
    return [packages / "torch/lib", *sorted(packages.glob("nvidia/*/lib"))]


class Checks:
    """The steps. Each returns what it found, or raises StepError."""

    def __init__(self, programs: Path, folder: Path, device: str, env: dict[str, str]) -> None:
        self.programs, self.folder, self.device = programs, folder, device
        self.gpu = device != "cpu"
        self.env = env | {"TMPDIR": str(folder), "SLUICE_TEST_GPU": "1"}
        self.deadline = float("inf")

    @contextlib.contextmanager
    def start(self, *command: object, out: int = 2) -> Iterator["subprocess.Popen[str]"]:
        """Nothing that the command starts outlives the block."""
        words = [str(word) for word in command]
        print("$", *words, file=sys.stderr, flush=True)
        with subprocess.Popen(
            words, stdout=out, text=True, env=self.env, start_new_session=True
        ) as process:
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def wait(self, process: "subprocess.Popen[str]") -> str:
        left = self.deadline - time.monotonic()
        try:
            out, _ = process.communicate(timeout=min(left, 1e6))
        except subprocess.TimeoutExpired:
            raise StepError(OUT_OF_TIME) from None
        if process.returncode != 0:
            raise StepError(f"exit status {process.returncode}; the reason is above")
        return out

    def sluice(self, *arguments: object) -> Any:
        with self.start(self.programs / "sluice", *arguments, "--json", out=subprocess.PIPE) as job:
            return json.loads(self.wait(job))

    def tests(self, suites: Sequence[str] = ("",), under: Sequence[str] = ()) -> str:
        hardware = ["RealGpu"] if self.gpu else ["Cpu", "Emulated"]
        chosen = ":".join(f"{suite}*/{kind}" for suite in suites for kind in hardware)
        results = self.folder / "tests.json"
        flags = [f"--gtest_filter={chosen}", f"--gtest_output=json:{results}", "--gtest_brief=1"]
        with self.start(*under, self.programs / "engine_tests", *flags) as job:
            self.wait(job)
        report = json.loads(results.read_text())
        ends = [test["result"] for suite in report["testsuites"] for test in suite["testsuite"]]
        if "COMPLETED" not in ends:
            raise StepError(f"no test of {chosen} ran")
        return f"{ends.count('COMPLETED')} passed, {ends.count('SKIPPED')} skipped"

    def sanitizer(self) -> str:
        if not self.gpu:
            return "not run: it needs a GPU"
        tool = shutil.which("compute-sanitizer")
        if tool is None:
            return "not run: the CUDA toolkit's compute-sanitizer is not on PATH"
        return self.tests(KERNEL_SUITES, [tool, "--tool", "memcheck", "--error-exitcode", "1"])

    def kill_in_training(self, run: Path, *job: object) -> None:
        """Waits for a second checkpoint, since the first is from before any step."""
        checkpoint, written = run / "checkpoint.safetensors", set[int]()
        flags = ["--out", run, "--checkpoint-seconds", 0]
        with self.start(self.programs / "sluice", *job, *flags) as process:
            while process.poll() is None and len(written) < 2:
                if time.monotonic() > self.deadline:
                    raise StepError(OUT_OF_TIME)
                if checkpoint.exists():
                    written.add(checkpoint.stat().st_mtime_ns)
                time.sleep(0.005)
        if process.returncode != -signal.SIGKILL:
            raise StepError(f"the run to kill ended first, with exit status {process.returncode}")

    def same_weights(self) -> str:
        data = self.folder / "small"
        self.sluice("generate", data, "--scale", 0.002, "--quiet")
        job = ["train", data, "--device", self.device, "--memory", "2GiB", "--quiet", "--epochs", 4]
        job += ["--fanout", "5,5", "--hidden", 64, "--batch-size", 64]
        ample = ["--device-memory", "1GiB"]
        whole = self.sluice(*job, *ample, "--out", self.folder / "whole")
        peak, least = whole["profile"]["peak_device_bytes"], whole["plan"]["minimum_device_memory"]
        tight = ["--device-memory", least + (data / "features.bin").stat().st_size // 2]
        paged = self.sluice(*job, *tight, "--out", self.folder / "paged")
        if paged["weights_digest"] != whole["weights_digest"]:
            raise StepError("the device's budget changed the weights")

        run = self.folder / "killed"
        self.kill_in_training(run, *job, *tight)
        resumed = self.sluice(*job, *ample, "--out", run, "--resume")
        if not (step := resumed["resumed_at_step"]):
            raise StepError("a run that was killed began again")
        if resumed["weights_digest"] != whole["weights_digest"]:
            raise StepError(f"a run that was killed at step {step} came to other weights")
        less = paged["profile"]["peak_device_bytes"]
        sizes = f"{peak >> 20} and {less >> 20} MiB of the device"
        return f"the same in {sizes}, and across a kill at step {step}"

    def run_all(self, scale: float, seconds: float) -> bool:
        script = [sys.executable, KIT / "benchmarks/train_on_gpu.py", self.folder]
        script += ["--sluice", self.programs / "sluice", "--device", self.device]
        make = [sys.executable, KIT / "benchmarks/make_graph.py", self.folder / "raw"]

        def benchmark() -> str:
            self.wait(graph)
            with self.start(*script, out=1) as job:
                self.wait(job)
            return f"at scale {scale}" + (", every target met" if self.gpu else REHEARSAL)

        # Each step must end by a share of the time, so a quick one leaves more to the rest.
        steps: list[tuple[str, Callable[[], str], float]] = [
            ("Tests", self.tests, 0.25),
            ("compute-sanitizer", self.sanitizer, 0.4),
            ("Weights", self.same_weights, 0.5),
            ("Benchmark", benchmark, 0.98),
        ]
        passed, rows, began = True, [], time.monotonic()
        with self.start(*make, "--scale", scale) as graph:  # Made during the untimed steps.
            for name, step, share in steps:
                start, self.deadline = time.monotonic(), began + share * seconds
                try:
                    found = step()
                except StepError as error:
                    passed, found = False, f"**failed:** {error}"
                rows.append(f"| {name} | {found} | {time.monotonic() - start:.0f} |")
        print("", "| Step | Result | Seconds |", "|---|---|--:|", *rows, sep="\n")
        return passed


def environment() -> dict[str, str]:
    """One in which the kit's programs find this Python's PyTorch, and the peer finds PyG."""
    try:
        torch = importlib.metadata.distribution("torch")
        importlib.metadata.distribution("numpy")
    except importlib.metadata.PackageNotFoundError as missing:
        sys.exit(
            f"{sys.executable} has no {missing.name}. The kit needs PyTorch {TORCH}x and NumPy."
        )
    if not torch.version.startswith(TORCH):
        sys.exit(f"{sys.executable} has PyTorch {torch.version}. The kit needs {TORCH}x.")
    env = dict(os.environ)
    libraries = torch_libraries(Path(str(torch.locate_file(""))))
    for name, first in (("LD_LIBRARY_PATH", libraries), ("PYTHONPATH", [KIT / "packages"])):
        env[name] = ":".join(filter(None, [*map(str, first), env.get(name)]))
    return env


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=".", help="on the disk to time [.]")
    parser.add_argument("--device", default="cuda:0", help="cpu rehearses it with no GPU [cuda:0]")
    parser.add_argument("--scale", type=float, help="of the graph [0.1, and 0.002 on the CPU]")
    parser.add_argument("--minutes", type=float, default=8, help="the most that it takes [8]")
    args = parser.parse_args()
    env = environment()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    args.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="sluice-kit-", dir=args.folder.resolve()) as folder:
        checks = Checks(KIT / "bin", Path(folder), args.device, env)
        checks.deadline = time.monotonic() + 60
        try:
            gpus = checks.sluice("doctor", folder, "--quiet")["gpus"]
        except StepError as error:
            sys.exit(f"`sluice doctor` failed: {error}. The kit needs PyTorch's build for CUDA 13.")
        if checks.gpu and not gpus:
            sys.exit(
                "This machine has no GPU with a driver. --device cpu runs the kit without one."
            )
        scale = args.scale or (0.1 if checks.gpu else 0.002)
        sys.exit(0 if checks.run_all(scale, 60 * args.minutes) else 1)


if __name__ == "__main__":
    main()
