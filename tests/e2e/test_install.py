"""Each way of installing Sluice, from outside the checkout.

Those that compile all of it again, from the last commit, run only with SLUICE_TEST_SLOW=1.
"""

import os
import subprocess
import sys
import zipfile

import pytest
from conftest import ROOT

PREFIX = sys.prefix
COMPILER = f"{PREFIX}/bin/x86_64-conda-linux-gnu-g++"
CMAKE = ["cmake", "-G", "Ninja", f"-DCMAKE_CXX_COMPILER={COMPILER}"]
JOB = """
import sluice
assert "site-packages" in sluice.__file__
engine = sluice.Engine("256MiB")
engine.train("graph", "other", fanout=[3, 3], epochs=1)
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


def main_job(command, folder):
    run(command, "generate", "graph", "--scale", 0.0002, cwd=folder)
    run(command, "train", "graph", "--out", "run", "--fanout", "3,3", "--epochs", 1, cwd=folder)
    run(command, "predict", "run", "--out", "out.csv", cwd=folder)
    assert (folder / "out.csv").read_text().startswith("node,prediction,score\n")


def needs_no_build_folder(*files):
    for file in files:
        assert str(ROOT / "build") not in run("x86_64-conda-linux-gnu-readelf", "-d", file), file


def install_and_use(package, folder, *flags, **options):
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", folder / "venv")
    python = folder / "venv/bin/python"
    run(python, "-m", "pip", "install", "--no-deps", *flags, package, cwd=folder, **options)
    main_job(folder / "venv/bin/sluice", folder)
    run(python, "-I", "-c", JOB, cwd=folder)
    (site,) = (folder / "venv/lib").glob("python*/site-packages")
    needs_no_build_folder(*site.glob("sluice/**/*.so"), site / "sluice/bin/sluice")
    return site


def test_an_installed_prefix_that_has_been_moved(tmp_path):
    run("cmake", "--install", ROOT / "build", "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "prefix")
    needs_no_build_folder(prefix / "bin/sluice", prefix / "lib/libsluice.so")
    main_job(prefix / "bin/sluice", tmp_path)
    run(
        *CMAKE,
        "-S",
        ROOT / "tools/examples",
        "-B",
        tmp_path / "host",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        "-DCMAKE_DISABLE_FIND_PACKAGE_Torch=ON",
    )
    run("cmake", "--build", tmp_path / "host")
    assert "test accuracy" in run(tmp_path / "host/sluice_embed_example", tmp_path / "job")
    # Names that list every portable kernel are longer than nm demangles by default.
    nm = ["x86_64-conda-linux-gnu-nm", "-DC", "--no-recurse-limit", "--defined-only"]
    names = run(*nm, prefix / "lib/libsluice.so")
    assert all("sluice::" in line for line in names.splitlines())


def test_a_wheel(tmp_path):
    run(ROOT / "tools/dev/build_wheel.sh", tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as files:
        assert {"sluice/py.typed", "sluice/_core.pyi"} <= set(files.namelist())
        (metadata,) = (name for name in files.namelist() if name.endswith("METADATA"))
        assert b"Requires-Dist: torch==2.10.*" in files.read(metadata)
    site = install_and_use(wheel, tmp_path, "--no-index")

    (site / "torch-2.3.1.dist-info").mkdir()
    (site / "torch-2.3.1.dist-info/METADATA").write_text("Name: torch\nVersion: 2.3.1\n")
    done = subprocess.run(
        [tmp_path / "venv/bin/sluice", "--version"], capture_output=True, text=True
    )
    assert "PyTorch 2.3.1 is installed; run `pip install 'torch==2.10.*'`" in done.stderr


@slow
def test_pip_from_git(tmp_path):
    env = os.environ | {"CXX": COMPILER}
    install_and_use(f"git+file://{ROOT}", tmp_path, "-Ccmake.build-type=None", env=env)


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
    run(*CMAKE, "-S", tmp_path, "-B", tmp_path / "out", f"-DCMAKE_PREFIX_PATH={PREFIX}")
    run("cmake", "--build", tmp_path / "out", "--target", "host")
    assert "test accuracy" in run(tmp_path / "out/host", tmp_path / "job")
