#!/usr/bin/env python3
"""Packs the GPU kit: an archive that tests and times Sluice wherever PyTorch is installed.

BUILD has the GPU back end, and gpu_tests linked to the PyTorch of PYTHON. The kit takes the
libraries of the build and of this Python's environment that its programs need, except those that
PyTorch brings.
"""

import argparse
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from check import torch_libraries

TOOLS = Path(__file__).resolve().parent.parent
BENCHMARK = ["job.py", "make_graph.py", "train_on_gpu.py", "peers/pyg_on_device.py"]
# PyG, and what it imports at its start beyond PyTorch's own requirements and NumPy.
PEER = ["torch-geometric==2.7.*", "psutil", "tqdm", "xxhash"]
PEER += ["requests", "certifi", "charset-normalizer", "idna", "urllib3"]
PYTHONS = ["3.10", "3.11", "3.12", "3.13", "3.14"]  # Those that PyTorch 2.11 runs on.
MOST_BYTES = 25_000_000


def output(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def find(name: str, folders: list[Path]) -> Path | None:
    return next((folder / name for folder in folders if (folder / name).exists()), None)


def copy_programs(
    programs: dict[str, Path], ours: list[Path], theirs: list[Path], kit: Path
) -> None:
    """Copies each program to its place in the kit, and to kit/lib all that it needs from `ours` and
    cannot find in `theirs`."""
    waiting = [(program, kit / place) for place, program in programs.items()]
    while waiting:
        source, copy = waiting.pop()
        if copy.exists():
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        output("x86_64-conda-linux-gnu-strip", "--strip-unneeded", "-o", copy, source)
        # An RPATH, unlike a RUNPATH, comes before the machine's own LD_LIBRARY_PATH.
        output("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib", copy)
        for name in output("patchelf", "--print-needed", copy).split():
            if not find(name, theirs) and (library := find(name, ours)):
                waiting.append((library, kit / "lib" / name))


def unpack_peer(wheels: Path, packages: Path) -> None:
    """Compiled modules are named for their Python, so those of all versions share one folder."""
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", wheels]
    for version in PYTHONS:
        output(*download, "--only-binary", ":all:", "--python-version", version, *PEER)
    for wheel in sorted(wheels.iterdir()):
        shutil.unpack_archive(wheel, packages, "zip")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("python", type=Path)
    parser.add_argument("archive", type=Path)
    args = parser.parse_args()
    where = "from importlib.metadata import *; print(distribution('torch').locate_file(''), end='')"
    theirs = torch_libraries(Path(output(args.python, "-c", where)))
    with tempfile.TemporaryDirectory() as folder:
        kit = Path(folder) / "sluice-gpu-kit"
        programs = {
            "bin/sluice": args.build / "bin/sluice",
            "bin/engine_tests": args.build / "bin/gpu_tests",
            "lib/libsluice_cuda.so": args.build / "lib/libsluice_cuda.so",
        }
        ours = [args.build / "lib", Path(sys.prefix) / "lib"]
        copy_programs(programs, ours, theirs, kit)
        for name in ("check.py", "command.py"):
            shutil.copy(TOOLS / "gpu_kit" / name, kit)
        shutil.copy(TOOLS.parent / "LICENSE", kit)
        (kit / "benchmarks/peers").mkdir(parents=True)
        for name in BENCHMARK:
            shutil.copy(TOOLS / "benchmarks" / name, kit / "benchmarks" / name)
        unpack_peer(Path(folder) / "wheels", kit / "packages")
        with tarfile.open(args.archive, "w:xz") as archive:
            archive.add(kit, kit.name)
    size = args.archive.stat().st_size
    print(f"{args.archive}: {size / 1e6:.1f} MB")
    if size > MOST_BYTES:
        sys.exit(f"That is over {MOST_BYTES / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
