"""One memory limit for the whole process, and the same answer whatever happens to it."""

import resource
import shutil
import signal

import pytest
from cluster import stop_after

MODEL = ["--fanout", "5,5,5", "--hidden", 64, "--batch-size", 16, "--epochs", 3]


@pytest.fixture(scope="module")
def unbroken(sluice, small_graph, tmp_path_factory):
    return sluice("train", small_graph, "--out", tmp_path_factory.mktemp("unbroken"), *MODEL)


def losses(report):
    return [epoch["loss"] for epoch in report["epochs"]]


@pytest.mark.parametrize("io", ["uring", "pread", "mmap"])
def test_each_reader_gives_the_same_weights_within_the_least_budget(
    sluice, small_graph, unbroken, tmp_path, io
):
    if io == "uring" and unbroken["profile"]["io"] != "uring":
        pytest.skip("io_uring does not work on this machine")
    train = ["train", small_graph, "--out", tmp_path / "run", *MODEL, "--io", io]
    memory = sluice.least_memory(*train)
    report = sluice(*train, "--memory", memory)
    assert report["peak_rss_bytes"] <= memory
    assert report["weights_digest"] == unbroken["weights_digest"]
    tight, roomy = report["profile"], unbroken["profile"]
    assert tight["io"] == io
    assert tight["largest_window"] < roomy["largest_window"]
    assert tight["cached_windows"] == 0 < roomy["cached_windows"]
    assert tight["bytes_read"] > 10 * roomy["bytes_read"]


def test_every_command_stays_within_a_budget_far_below_the_data(sluice, tmp_path):
    data, run, out = tmp_path / "data", tmp_path / "run", tmp_path / "out.csv"
    commands = [
        ["generate", data, "--scale", 0.005],
        ["verify", data],
        ["train", data, "--out", run, "--fanout", "10,10", "--batch-size", 256, "--epochs", 2],
        ["predict", run, "--out", out, "--split", "test", "--force"],
        ["predict", run, "--out", out, "--force"],
    ]
    for command in commands:
        memory = sluice.least_memory(*command) + (48 << 20)
        assert sluice(*command, "--memory", memory)["peak_rss_bytes"] <= memory, command
        assert memory < sluice("info", data)["bytes"]


def test_cora_trains_in_96_mib(sluice, real_graph, tmp_path):
    train = ["train", real_graph("cora"), "--epochs", 3, "--threads", 2, "--out"]
    tight = sluice(*train, tmp_path / "tight", "--memory", "96MiB")
    assert tight["peak_rss_bytes"] <= 96 << 20
    assert tight["weights_digest"] == sluice(*train, tmp_path / "roomy")["weights_digest"]


def test_kills_in_mid_epoch_and_resumes_at_other_budgets_change_nothing(
    sluice, small_graph, unbroken, tmp_path
):
    run = tmp_path / "run"
    train = ["train", small_graph, "--out", run, *MODEL, "--checkpoint-seconds", 0, "--resume"]
    tight = ["--memory", sluice.least_memory(*train)]
    batches = unbroken["plan"]["batches"]
    stops = []
    for steps, flags in [(5, tight), (batches + 5, [*tight, "--io", "pread", "--threads", 1])]:
        assert stop_after(sluice, train + flags, run, steps, signal.SIGKILL)[0] == -signal.SIGKILL
        info = sluice("info", run)
        assert not info["finished"]
        stops.append(info["steps"])
    assert any(steps % batches for steps in stops)

    report = sluice("train", small_graph, "--out", run, "--resume")
    assert report["resumed_at_step"] == stops[-1]
    assert report["weights_digest"] == unbroken["weights_digest"]
    assert losses(report) == losses(unbroken)
    assert report["test"] == unbroken["test"]
    assert sluice("verify", run)["files"] == len(list(run.iterdir()))


def test_a_graph_eight_times_the_device_is_paged_within_both_budgets_and_survives_kills(
    sluice, tmp_path
):
    device = 24 << 20
    sluice("generate", tmp_path / "whole", "--scale", 0.004)
    data, run = tmp_path / "parts", tmp_path / "run"
    flags = ["--out", run, "--strategy", "partition", "--device-memory", device, "--model", "gcn"]
    flags += [
        "--fanout",
        "5,5",
        "--hidden",
        32,
        "--batch-size",
        50,
        "--epochs",
        2,
        "--halo-limit",
        10_000,
    ]
    sluice("partition", tmp_path / "whole", "--parts", 8, "--out", data)
    advice = sluice.fails("train", data, *flags).split("partition into about ")[1].split()[0]
    sluice("partition", tmp_path / "whole", "--parts", advice, "--out", data, "--force")
    assert sluice("info", data)["bytes"] >= 8 * device

    train = ["train", data, *flags, "--device", "cpu,cpu", "--checkpoint-seconds", 0]
    memory = sluice(*train, "--dry-run")["plan"]["minimum_memory"]
    assert sluice.least_memory("train", data, "--out", run, "--strategy", "partition") > 1 << 20
    train += ["--memory", memory]
    unbroken = sluice(*train)
    assert unbroken["peak_rss_bytes"] <= memory
    assert 0 < unbroken["profile"]["peak_device_bytes"] <= device
    assert unbroken["profile"]["parts_paged"] > int(advice)
    shutil.rmtree(run)
    for steps in (10, unbroken["plan"]["batches"] + 10):
        assert (
            stop_after(sluice, [*train, "--resume"], run, steps, signal.SIGKILL)[0]
            == -signal.SIGKILL
        )
    report = sluice("train", data, "--out", run, "--resume")
    assert 0 < report["resumed_at_step"] < 2 * unbroken["plan"]["batches"]
    assert report["weights_digest"] == unbroken["weights_digest"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_checkpoints_and_stops(sluice, small_graph, unbroken, tmp_path, number):
    run = tmp_path / "run"
    train = ["train", small_graph, "--out", run, *MODEL]
    tight = ["--memory", sluice.least_memory(*train)]
    code, stderr = stop_after(sluice, train + tight, run, 1, number)
    assert code == 1
    assert f"after step {sluice('info', run)['steps']}, which is saved" in stderr
    assert sluice(*train, "--resume")["weights_digest"] == unbroken["weights_digest"]


@pytest.mark.parametrize("open_files", [128, 1024])
def test_slicing_keeps_to_the_budget_and_the_limit_on_open_files(sluice, tmp_path, open_files):
    sluice("generate", tmp_path / "data", "--scale", 0.003)
    train = ["train", tmp_path / "data", "--out", tmp_path / "run", "--force", "--epochs", 1]
    train += ["--fanout", "10,10,10", "--hidden", 16, "--batch-size", 16]
    memory = sluice.least_memory(*train) + (64 << 20)
    sliced = sluice(
        *train,
        *("--memory", memory, "--read-plan", "sliced"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files)),
    )
    assert sliced["plan"]["slices"] > 1
    assert sliced["profile"]["packing_passes"] > 1
    assert (sliced["profile"]["largest_window"] > 16) == (open_files > 128)
    assert sliced["peak_rss_bytes"] <= memory
    assert sliced["weights_digest"] == sluice(*train)["weights_digest"]
