"""Each example reaches the score that it has with PyG's own loader.

That loader needs pyg-lib, which needs another PyTorch, so its scores are those that
docs/benchmarks.md records. The margin of each is three deviations of one seed.
"""

import importlib
import os
import subprocess
import sys

import pytest
import torch
from conftest import ROOT

EXAMPLES = ROOT / "tools/examples"


@pytest.mark.parametrize(
    ("example", "data", "with_pyg", "margin"),
    [
        ("pyg_hetero", "imdb", 0.590, 0.042),
        ("pyg_temporal", "f1", 0.922, 0.006),
        ("pyg_links", "cora", 0.885, 0.022),
    ],
)
def test_one_process(real_data, tmp_path, monkeypatch, example, data, with_pyg, margin):
    monkeypatch.syspath_prepend(EXAMPLES)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        arguments = [str(real_data / data), "--dataset", str(tmp_path / "data")]
        assert importlib.import_module(example).main(arguments) >= with_pyg - margin
    finally:
        torch.set_num_threads(threads)


def test_lightning_with_two_ranks(real_data, tmp_path):
    """The ranks meet in a file and talk over loopback, so that nothing listens elsewhere."""
    code = """
import os, sys, torch, pyg_lightning
rank = int(os.environ["LOCAL_RANK"])
torch.distributed.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
pyg_lightning.main()
"""
    env = os.environ | {"PYTHONPATH": f"{ROOT / 'build/python'}:{EXAMPLES}", "OMP_NUM_THREADS": "1"}
    env |= {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "1"}
    command = [sys.executable, "-B", "-c", code, real_data / "cora", "--dataset", tmp_path / "data"]
    ranks = [
        subprocess.Popen(
            command, cwd=tmp_path, env=env | {"LOCAL_RANK": rank}, stdout=subprocess.PIPE, text=True
        )
        for rank in "01"
    ]
    try:
        out = [rank.communicate(timeout=300)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0, 0]
    accuracy, tested = out[0].split()[-2:]
    assert tested == "1000"
    assert float(accuracy) >= 0.785 - 0.026
