"""The GPU kit's packing, its checks and its peer, with the CPU build."""

import os
import shutil
import subprocess
import sys
import time

import pytest
import torch
from check import Checks, StepError
from pack import copy_programs
from peers.pyg_on_device import FANOUT, Graph


def compile_c(out, source, *flags):
    out.parent.mkdir(exist_ok=True)
    command = ["x86_64-conda-linux-gnu-g++", "-x", "c++", "-", "-o", out, *flags]
    subprocess.run(command, input=source, text=True, check=True)


def test_a_packed_program_needs_only_the_kit_and_pytorchs_libraries(tmp_path):
    ours, theirs, kit = tmp_path / "ours", tmp_path / "theirs", tmp_path / "kit"
    link = [f"-L{ours}", f"-Wl,-rpath,{ours},-rpath-link,{ours}"]
    compile_c(ours / "libboth.so", "int both() { return 10; }", "-shared")
    compile_c(theirs / "libboth.so", "int both() { return 20; }", "-shared")
    compile_c(ours / "libfar.so", "int far() { return 3; }", "-shared")
    source = "int far(), both(); int near() { return far() + both(); }"
    compile_c(ours / "libnear.so", source, "-shared", "-fPIC", *link, "-lfar", "-lboth")
    compile_c(ours / "program", "int near(); int main() { return near(); }", *link, "-lnear")
    assert subprocess.run([ours / "program"]).returncode == 13

    copy_programs({"bin/program": ours / "program"}, [ours], [theirs], kit)
    assert sorted(path.name for path in (kit / "lib").iterdir()) == ["libfar.so", "libnear.so"]
    moved = kit.rename(tmp_path / "moved") / "bin/program"
    assert subprocess.run([moved], env={"LD_LIBRARY_PATH": theirs}).returncode == 23
    shutil.rmtree(ours)
    assert subprocess.run([moved], env={"LD_LIBRARY_PATH": theirs}).returncode == 23


def checks_of(programs, tmp_path, device="cpu"):
    (tmp_path / "scratch").mkdir()
    return Checks(programs, tmp_path / "scratch", device, dict(os.environ))


def test_the_weights_check_passes_on_the_cpu(sluice, tmp_path):
    assert "across a kill" in checks_of(sluice.path.parent, tmp_path).same_weights()


@pytest.mark.parametrize(
    ("word", "message"), [("/paged", "budget changed"), ("--resume", "to other weights")]
)
def test_the_weights_check_finds_other_weights(sluice, tmp_path, word, message):
    (tmp_path / "sluice").write_text(
        f'#!/bin/sh\ncase "$*" in *{word}*) ;; *) exec {sluice.path} "$@";; esac\n'
        f'{sluice.path} "$@" | sed -E \'s/("weights_digest": ?")/\\1x/\'\n'
    )
    (tmp_path / "sluice").chmod(0o755)
    with pytest.raises(StepError, match=message):
        checks_of(tmp_path, tmp_path).same_weights()


def test_running_no_test_is_a_failure(sluice, tmp_path):
    checks = checks_of(sluice.path.parent, tmp_path)
    assert checks.tests(["LossAndAdam"]).endswith("passed, 0 skipped")
    with pytest.raises(StepError, match="no test of"):
        checks.tests(["Renamed"])


def test_gpu_tests_fail_without_a_gpu(sluice, tmp_path):
    """The CPU build sees none."""
    with pytest.raises(StepError, match="exit status 1"):
        checks_of(sluice.path.parent, tmp_path, "cuda:0").tests(["LossAndAdam"])


def test_a_step_that_is_out_of_time_is_stopped(tmp_path):
    checks = checks_of(tmp_path, tmp_path)
    checks.deadline = time.monotonic()
    with (
        pytest.raises(StepError, match="out of time"),
        checks.start(sys.executable, "-c", "import signal; signal.pause()") as job,
    ):
        checks.wait(job)
    assert job.returncode == -9


def test_the_peer_draws_distinct_neighbours_evenly():
    torch.manual_seed(0)
    edges = torch.cat([torch.randint(1, 59, (400, 2)), torch.tensor([[0, i] for i in range(41)])])
    wanted = [set() for _ in range(60)]
    for a, b in edges.tolist():
        if a != b:
            wanted[a].add(b)
            wanted[b].add(a)
    graph, nodes = Graph(edges, 60), torch.randperm(60)
    sources, (own, (src, dst)) = graph.hop(nodes)
    assert torch.equal(sources[own], nodes)
    for row, node in enumerate(nodes.tolist()):
        drawn = sources[src[dst == row]].tolist()
        assert len(set(drawn)) == len(drawn) == min(FANOUT, len(wanted[node]))
        assert set(drawn) <= wanted[node]

    # Each of node 0's 40 neighbours is drawn 1,000 times on average, with a deviation of 27.
    sources, (_, (src, _)) = graph.hop(torch.zeros(4000, dtype=torch.long))
    counts = sources[src].bincount()[1:]
    assert len(counts) == 40
    assert (counts - 1000).abs().max() < 120
