"""Packs the build in build/ for other machines, with the libraries that it needs.

`make wheel`, `make cuda-wheel`, `make archive` and `make install` run this, in .deps/env.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PLATFORM = "manylinux_2_35_x86_64"
# The conda packages whose code is in the wheel, as libraries or from their headers.
CARRIED = ["cli11", "fast_float", "fmt", "icu", "libboost-headers", "libhwy", "libthrift"]
CARRIED += [
    "liburing",
    "metis",
    "mimalloc",
    "nlohmann_json",
    "openssl",
    "xxhash",
    "yaml-cpp",
    "zstd",
]
# NVIDIA's own wheels, and the main wheel, have these.
BESIDE_CUDA_WHEEL = ["libsluice.so*", "libcudart.so*", "libcublas*.so*", "libnccl.so*"]
NVIDIA_FOLDERS = "$ORIGIN:$ORIGIN/../../nvidia/cu13/lib:$ORIGIN/../../nvidia/nccl/lib"


def run(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def gather_licenses(folder: Path) -> None:
    for file in (Path(sys.prefix) / "conda-meta").glob("*.json"):
        record = json.loads(file.read_text())
        if record["name"] in CARRIED:
            texts = Path(record["link"]["source"]) / "info/licenses"
            shutil.copytree(texts, folder / record["name"])
    (folder / "arrow").mkdir()
    for path in distribution("pyarrow").files or []:
        if path.parent.name == "licenses":
            shutil.copy(path.locate(), folder / "arrow")


def use_systems_certificates(tree: Path) -> None:
    """OpenSSL holds the paths of its certificates and settings, which conda has pointed into the
    build environment. As conda does, this writes others over them, and pads those with zeros."""
    (library,) = tree.glob("*.libs/libcrypto-*")

    def moved(found: re.Match[bytes]) -> bytes:
        path = (b"/etc" if found[1].startswith(b"/ssl") else b"/usr") + found[1]
        return path.ljust(len(found[0]), b"\0")

    pattern = re.escape(sys.prefix.encode()) + rb"([^\0]*)"
    library.write_bytes(re.sub(pattern, moved, library.read_bytes()))


def find_nvidias_wheels(tree: Path) -> None:
    run("patchelf", "--force-rpath", "--add-rpath", NVIDIA_FOLDERS, *tree.glob("sluice/lib/*.so"))


def wheel_tree(
    project: Path, work: Path, excluded: list[str], mend: Callable[[Path], None]
) -> Path:
    """The files of the project's wheel, once auditwheel has added the libraries."""
    gather_licenses(work / "licenses")
    settings = [f"-Ccmake.source-dir={ROOT}/packaging/prebuilt", f"-Ccmake.define.BUILD={BUILD}"]
    settings += [f"-Ccmake.define.LICENSES={work}/licenses", f"-Cbuild-dir={work}/build"]
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    run(sys.executable, "-m", "pip", "wheel", project, *offline, "-w", work / "raw", *settings)
    options = ["--plat", PLATFORM, "--only-plat", "--zip-compression-level", 0]
    # The C library's start-up code marks the command as needing x86-64-v2, of 2009.
    options += ["--disable-isa-ext-check"]
    options += [f"--exclude={name}" for name in excluded]
    run("auditwheel", "repair", *options, "-w", work / "whole", *(work / "raw").iterdir())
    run("wheel", "unpack", "--dest", work / "tree", *(work / "whole").iterdir())
    (tree,) = (work / "tree").iterdir()
    mend(tree)
    return tree


def fill_prefix(tree: Path, prefix: Path) -> None:
    """Lays the wheel's command and libraries out for C++, with headers and a CMake package."""
    run("cmake", "--install", BUILD, "--prefix", prefix, "--component", "development")
    places = {"sluice/bin": "bin", "sluice/lib": "lib", "sluice_gnn.libs": "lib/sluice"}
    for source, folder in (places | {"sluice/licenses": "share/licenses/sluice"}).items():
        shutil.copytree(tree / source, prefix / folder, dirs_exist_ok=True)
    shutil.copy(ROOT / "LICENSE", prefix / "share/licenses/sluice")
    for file in [prefix / "bin/sluice", *(prefix / "lib").glob("libsluice*.so*")]:
        run(
            "patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib:$ORIGIN/../lib/sluice", file
        )


def install(staged: Path, prefix: Path) -> None:
    """Each old file is unlinked first, since a program may be running it."""
    for file in (path for path in staged.rglob("*") if not path.is_dir()):
        target = prefix / file.relative_to(staged)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        shutil.copy(file, target, follow_symlinks=False)


def pack(kind: str, tree: Path, out: Path) -> None:
    if kind in ("wheel", "cuda-wheel"):
        print(run("wheel", "pack", "--dest-dir", out, tree), end="")
        return
    staged = tree.with_name(tree.name.replace("sluice_gnn", "sluice") + "-linux-x86_64")
    fill_prefix(tree, staged)
    if kind == "prefix":
        install(staged, out)
        print(f"Installed in {out}")
        return
    with tarfile.open(out / f"{staged.name}.tar.gz", "w:gz", compresslevel=6) as archive:
        archive.add(staged, staged.name)
    print(archive.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="+", choices=["wheel", "cuda-wheel", "archive", "prefix"])
    parser.add_argument("out", type=Path, help="the folder for the result, or the prefix")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        trees: dict[bool, Path] = {}
        for kind in args.kinds:
            cuda = kind == "cuda-wheel"
            work = Path(folder) / kind
            if cuda not in trees:
                trees[cuda] = (
                    wheel_tree(
                        ROOT / "packaging/cuda", work, BESIDE_CUDA_WHEEL, find_nvidias_wheels
                    )
                    if cuda
                    else wheel_tree(ROOT, work, [], use_systems_certificates)
                )
            pack(kind, trees[cuda], args.out)


if __name__ == "__main__":
    main()
