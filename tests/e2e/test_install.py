"""Each way of installing Sluice, used from outside the checkout.

Those that compile all of it again, from the last commit, run only with SLUICE_TEST_SLOW=1.
"""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest
from cluster import Servers, report_on_ranks
from conftest import ROOT, Sluice
from manual import blocks_of, run_blocks

PREFIX = sys.prefix
COMPILER = f"{PREFIX}/bin/x86_64-conda-linux-gnu-g++"
JOB = """
import numpy, sluice
assert "site-packages" in sluice.__file__
engine = sluice.Engine("256MiB")
engine.train("graph", "other", fanout=[3, 3], epochs=1)
assert len(engine.predict("other", nodes=numpy.arange(5))["score"]) == 5
assert len(sluice.Predictor("run").predict([0, 1])) == 2
assert next(iter(sluice.Loader("graph", [3], batch_size=8))).x.shape[1] == 128
"""

slow = pytest.mark.skipif(
    not os.environ.get("SLUICE_TEST_SLOW"), reason="SLUICE_TEST_SLOW is not set"
)


def run(*command, **options):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def systems(program):
    """The program that a shell outside the build environment would find."""
    folders = [one for one in os.environ["PATH"].split(":") if not one.startswith(PREFIX)]
    return shutil.which(program, path=":".join(folders))


def main_job(command, folder):
    run(command, "generate", "graph", "--scale", 0.0002, cwd=folder)
    run(command, "train", "graph", "--out", "run", "--fanout", "3,3", "--epochs", 1, cwd=folder)
    run(command, "predict", "run", "--out", "out.parquet", cwd=folder)
    assert (folder / "out.parquet").read_bytes().startswith(b"PAR1")


def check_needs_no_checkout(folder):
    """No program or library in `folder` loads anything from the checkout, or names a path in it."""
    files = [path for path in folder.rglob("*") if ".so" in path.name or path.parent.name == "bin"]
    assert len(files) > 10
    for file in files:
        assert str(ROOT) not in run("x86_64-conda-linux-gnu-readelf", "-d", file), file
        assert f"{PREFIX}/ssl".encode() not in file.read_bytes(), file
        if "sluice" in file.name:
            assert not re.search(f"not found|{re.escape(str(ROOT))}", run("ldd", file)), file


def new_venv(python, folder, *packages, **options):
    run(python, "-m", "venv", "--without-pip", folder)
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        folder / "bin/python",
        "install",
        *packages,
        **options,
    )
    return folder / "bin"


def use_wheel(wheel, folder):
    assert re.fullmatch(r"sluice_gnn-.*-cp311-abi3-manylinux_2_35_x86_64\.whl", wheel.name)
    assert wheel.stat().st_size < 60e6
    with zipfile.ZipFile(wheel) as files:
        files.extractall(folder / "files")
    (metadata,) = (folder / "files").glob("*.dist-info/METADATA")
    assert re.findall(r"Requires-Dist: (\w+)[^;\n]*\n", metadata.read_text()) == ["numpy"]
    for name in ("py.typed", "_keywords.py", "licenses/arrow/NOTICE.txt", "licenses/openssl"):
        assert (folder / "files/sluice" / name).exists()
    check_needs_no_checkout(folder / "files")

    python = systems("python3")
    if (
        not python
        or run(python, "-c", "import sys; print(sys.hexversion >= 0x30B0000)") != "True\n"
    ):
        python = sys.executable
    programs = new_venv(python, folder / "venv", wheel)
    main_job(programs / "sluice", folder)
    run(programs / "python", "-I", "-c", JOB, cwd=folder)
    (folder / "tutorial").mkdir()
    run_blocks(blocks_of("docs/tutorial.md"), programs, folder / "tutorial")

    command = Sluice()
    command.path = programs / "sluice"
    train = ["train", folder / "graph", "--fanout", "3,3", "--epochs", 1, "--out"]
    local = command(*train, folder / "local")
    with Servers(command) as servers:
        address = servers.start(folder / "graph", "batches").address
        served = command(*train, folder / "served", "--batch-servers", address)
    assert served["weights_digest"] == local["weights_digest"]
    assert len(report_on_ranks(command, 2, *train, folder / "ranks")["epochs"]) == 1


def use_archive(archive, folder):
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    prefix = (folder / archive.name.removesuffix(".tar.gz")).rename(folder / "moved")
    check_needs_no_checkout(prefix)
    main_job(prefix / "bin/sluice", folder)
    options = [
        f"-DCMAKE_CXX_COMPILER={systems('g++') or COMPILER}",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    ]
    options += ["-G", "Ninja", "-DCMAKE_DISABLE_FIND_PACKAGE_Torch=ON"]
    run("cmake", "-S", ROOT / "tools/examples", "-B", folder / "host", *options)
    run("cmake", "--build", folder / "host")
    assert "test accuracy" in run(folder / "host/sluice_embed_example", folder / "job")
    # Names that list every portable kernel are longer than nm demangles by default.
    nm = ["x86_64-conda-linux-gnu-nm", "-DC", "--no-recurse-limit", "--defined-only"]
    assert all("sluice::" in line for line in run(*nm, prefix / "lib/libsluice.so").splitlines())


def test_the_wheel_the_archive_and_an_installed_prefix(tmp_path):
    """They are one test, since packing them together takes a third of the time."""
    dist = tmp_path / "dist"
    run(sys.executable, ROOT / "packaging/bundle.py", "wheel", "archive", "prefix", dist)
    use_wheel(*dist.glob("*.whl"), tmp_path / "wheel")
    use_archive(*dist.glob("*.tar.gz"), tmp_path / "archive")
    main_job(dist / "bin/sluice", dist)
    shutil.rmtree(tmp_path)


def test_the_gpu_wheel_goes_with_this_version(sluice):
    version = run(sluice.path, "--version").split()[1]
    assert f'"sluice-gnn-cuda=={version}"' in (ROOT / "pyproject.toml").read_text()
    back_end = (ROOT / "packaging/cuda/pyproject.toml").read_text()
    assert f'version = "{version}"' in back_end
    assert f'"sluice-gnn=={version}"' in back_end


@slow
def test_pip_from_git(tmp_path):
    env = os.environ | {"CXX": COMPILER}
    url, quick = f"git+file://{ROOT}", "-Ccmake.build-type=None"
    programs = new_venv(sys.executable, tmp_path / "venv", url, quick, env=env)
    main_job(programs / "sluice", tmp_path)
    run(programs / "python", "-I", "-c", JOB, cwd=tmp_path)


@slow
def test_fetch_content(tmp_path):
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    (tmp_path / "CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.28)
project(Host LANGUAGES CXX)
include(FetchContent)
FetchContent_Declare(Sluice GIT_REPOSITORY file://{ROOT} GIT_TAG {commit})
FetchContent_MakeAvailable(Sluice)
add_executable(host ${{sluice_SOURCE_DIR}}/tools/examples/embed.cc)
target_link_libraries(host PRIVATE Sluice::sluice)
""")
    options = ["-G", "Ninja", f"-DCMAKE_CXX_COMPILER={COMPILER}", f"-DCMAKE_PREFIX_PATH={PREFIX}"]
    run("cmake", "-S", tmp_path, "-B", tmp_path / "out", *options)
    run("cmake", "--build", tmp_path / "out")
    assert "test accuracy" in run(tmp_path / "out/host", tmp_path / "job")
    main_job(tmp_path / "out/_deps/sluice-build/bin/sluice", tmp_path)
