"""Parquet and the GPU back end load only when used, and say what is wrong if they cannot."""

import os
import re
import shutil
import subprocess

import pytest
from conftest import Sluice

TRAIN = ["--fanout", "3,3", "--epochs", 1]


@pytest.fixture
def copy(sluice, tmp_path):
    """The command and the library in another folder, without the modules."""
    built = sluice.path.parent.parent
    (tmp_path / "lib").mkdir()
    for library in (built / "lib").glob("libsluice.so.*"):
        shutil.copy(library, tmp_path / "lib")
    command = Sluice()
    command.path = shutil.copy(sluice.path, tmp_path)
    rpath = f"{tmp_path}/lib:{rpath_of(sluice.path)}"
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", rpath, command.path], check=True)
    return command


@pytest.fixture
def driver(tmp_path):
    """An environment in which NVIDIA's driver seems to be installed, though it offers nothing."""
    (tmp_path / "driver").mkdir()
    command = ["x86_64-conda-linux-gnu-g++", "-shared", "-x", "c++", "/dev/null", "-o"]
    subprocess.run([*command, tmp_path / "driver/libcuda.so.1"], check=True)
    return os.environ | {"LD_LIBRARY_PATH": str(tmp_path / "driver")}


def rpath_of(file):
    return subprocess.check_output(["patchelf", "--print-rpath", file], text=True).strip()


def module_of(sluice, name):
    module = sluice.path.parent.parent / f"lib/libsluice_{name}.so"
    if not module.exists():
        pytest.skip(f"the {name} module is not built")
    return module


def loaded_by(sluice, *arguments):
    done = sluice.run(*arguments, env=os.environ | {"LD_DEBUG": "files"})
    assert done.returncode == 0
    return " ".join(re.findall(r"calling init: \S*/(\S+)", done.stderr))


def test_arrow_loads_only_for_parquet(sluice, small_run, tmp_path):
    predict = ["predict", small_run, "--split", "test", "--device", "cpu", "--out"]
    libraries = loaded_by(sluice, *predict, tmp_path / "out.csv")
    assert "libsluice" in libraries
    assert not re.search("arrow|parquet|torch|(lib|_)cuda|nccl|mpi", libraries)
    assert "libarrow" in loaded_by(sluice, *predict, tmp_path / "out.parquet")


@pytest.mark.parametrize(
    ("name", "flags", "remedy"),
    [
        ("parquet", ["--out", "out.parquet"], "pip install --force-reinstall sluice-gnn"),
        ("cuda", ["--out", "out.csv", "--device", "cuda"], "pip install 'sluice-gnn[cuda]=="),
    ],
)
def test_a_module_that_is_missing_damaged_or_of_another_version(
    sluice, copy, driver, small_run, tmp_path, name, flags, remedy
):
    def message():
        text = copy.fails("predict", small_run, *flags, cwd=tmp_path, env=driver)
        assert remedy in text
        return text

    assert "is not installed" in message()
    module = tmp_path / f"lib/libsluice_{name}.so"
    module.write_text("Not a library, though it is long enough for the header of one." * 2)
    assert "cannot be loaded" in message()
    real = module_of(sluice, name).read_bytes()
    module.write_bytes(re.sub(rb"sluice-build-[0-9a-f]{8}", b"sluice-build-00000000", real))
    assert "is from another version" in message()
    assert not list(tmp_path.glob("out.*"))


def test_the_cuda_module_loads_and_a_useless_driver_leaves_the_cpu(
    sluice, driver, small_graph, tmp_path
):
    module_of(sluice, "cuda")
    train = ["train", small_graph, "--out", tmp_path / "run", *TRAIN]
    assert "GPU back end" not in sluice.fails(*train, "--device", "cuda", env=driver)
    refusal = sluice.fails(*train, "--memory", "1MiB", env=driver)
    memory = int(re.search(r"raise it to (\d+)MiB", refusal)[1]) << 20
    report = sluice(*train, "--memory", memory, env=driver)
    assert report["profile"]["devices"] == ["cpu"]
    assert report["peak_rss_bytes"] <= memory
