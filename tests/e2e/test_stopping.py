"""Without --epochs, training goes on until it stops improving."""

import signal
import subprocess

import numpy as np
import pytest
from node_tables import SMALL, import_nodes

NODES = 500
X, Y, NOISE = np.random.default_rng(0).standard_normal((3, NODES))
FEATURES = {"x": X, "y": Y}
QUADRANTS = {"label": 2 * (X > 0) + (Y > 0)}


@pytest.fixture(scope="module")
def data(sluice, tmp_path_factory):
    """It has one step in an epoch, and ten steps are far too few."""
    return import_nodes(sluice, tmp_path_factory.mktemp("stopping") / "data", FEATURES, QUADRANTS)


@pytest.mark.parametrize("strategy", ["exact", "partition", "push-pull"])
def test_a_small_graph_gets_the_steps_that_it_needs(sluice, data, tmp_path, strategy):
    sluice("partition", data, "--parts", 2, "--out", tmp_path / "parts")
    train = ["train", tmp_path / "parts", "--out", tmp_path / "run", *SMALL, "--force"]
    train += ["--strategy", strategy, "--lr", 0.01]
    short, report = sluice(*train, "--epochs", 10), sluice(*train)
    assert len(short["epochs"]) == 10
    assert short["test"] < 0.8 < 0.9 < report["test"]
    assert 50 < len(report["epochs"]) < 1000
    assert report["advice"] == []


def test_many_steps_in_an_epoch_mean_few_epochs(sluice, tmp_path):
    data = import_nodes(sluice, tmp_path / "data", FEATURES, {"label": (NOISE > 0) * 1})
    report = sluice("train", data, "--out", tmp_path / "run", *SMALL, "--batch-size", 3)
    assert 4 <= len(report["epochs"]) < 15


def test_without_validation_it_trains_until_the_loss_levels_off(sluice, tmp_path):
    split = np.where(np.arange(NODES) % 5 == 0, "test", "train")
    data = import_nodes(sluice, tmp_path / "data", FEATURES, QUADRANTS, split=split)
    report = sluice("train", data, "--out", tmp_path / "run", *SMALL, "--lr", 0.03)
    assert report["best_epoch"] == len(report["epochs"]) < 1000
    assert report["test"] > 0.9
    assert "Nothing was validated" in report["advice"][0]


def test_links_stop_by_themselves_too(sluice, social, tmp_path):
    train = ["train", social, "--out", tmp_path / "run", "--task", "link", "--model", "none"]
    train += ["--dim", 8, "--negatives", 16, "--batch-size", 256, "--threads", 1, "--force"]
    report = sluice(*train)
    scores = [epoch["valid"] for epoch in report["epochs"]]
    assert report["best_epoch"] == 1 + np.argmax(scores) < len(scores) < 1000


def test_a_run_that_is_killed_and_starved_stops_at_the_same_epoch(sluice, data, tmp_path):
    flags = [*SMALL, "--lr", 0.01]
    whole = sluice("train", data, "--out", tmp_path / "whole", *flags)
    train = ["train", data, "--out", tmp_path / "run"]
    with subprocess.Popen(sluice.command(*train, *flags), stderr=subprocess.PIPE, text=True) as job:
        next(line for line in job.stderr if "epoch 70: loss" in line)
        job.send_signal(signal.SIGKILL)
    memory = sluice.least_memory(*train, "--resume")
    for _ in range(2):  # The second finds nothing left to do.
        resumed = sluice(*train, "--resume", "--memory", memory + (4 << 20))
        for key in ("weights_digest", "best_epoch", "test"):
            assert resumed[key] == whole[key]
    sluice("verify", tmp_path / "run")
    more = len(whole["epochs"]) + 3
    assert len(sluice(*train, "--resume", "--epochs", more)["epochs"]) == more


def test_a_run_keeps_its_epochs_and_says_if_they_were_too_few(sluice, data, tmp_path):
    train = ["train", data, "--out", tmp_path / "run"]
    sluice(*train, *SMALL, "--epochs", 3, "--lr", 0.03)
    report = sluice(*train, "--resume")
    assert len(report["epochs"]) == 3
    assert any("still improving" in advice for advice in report["advice"])


def test_only_open_ended_training_decays_the_weights_unasked(sluice, data, tmp_path):
    def decay(*flags):
        sluice("train", data, "--out", tmp_path / "run", *flags)
        return sluice("info", tmp_path / "run")["weight_decay"]

    assert decay(*SMALL, "--patience", 1) == 0.05 / 300
    assert decay("--resume", "--epochs", 60) == 0.05 / 300
    assert decay(*SMALL, "--force", "--epochs", 1) == 0
    assert decay(*SMALL, "--force", "--patience", 1, "--weight-decay", 0) == 0


def test_a_long_run_spares_files_that_only_have_a_runs_names(sluice, data, tmp_path):
    run = tmp_path / "run"
    train = ["train", data, "--out", run]
    sluice(*train, *SMALL, "--epochs", 1)
    names = ["history.jsonl", "embeddings-2024.bin", "embeddings-2024.sum", "inputs-1.bin"]
    for name in names:
        (run / name).write_text("mine")
        assert "is not a file of the run" in sluice.fails(*train, "--force")
        (run / name).unlink()
    for name in names:
        (run / name).write_text("mine")
    assert "move it" in sluice.fails(*train, "--resume", "--epochs", 70)
    assert [(run / name).read_text() for name in names] == ["mine"] * 4
    for name in names:
        (run / name).unlink()
    sluice(*train, "--resume", "--epochs", 70)
    sluice(*train, *SMALL, "--epochs", 1, "--force")
    assert not (run / "history.jsonl").exists()


def test_a_negative_weight_decay_is_refused(sluice, data, tmp_path):
    train = ["train", data, "--out", tmp_path / "run"]
    assert "at least 0" in sluice.fails(*train, "--weight-decay=-1")
