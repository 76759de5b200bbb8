"""Kills at random moments: 12 of them, or 102 with SLUICE_TEST_SLOW=1."""

import os
import random
import shutil
import subprocess

import numpy as np
import pytest

KILLS = 34 if os.environ.get("SLUICE_TEST_SLOW") else 4


def commands(sluice, small_graph, social, folder):
    """Each with the key of its result."""
    edges = np.random.default_rng(0).integers(200_000, size=(600_000, 2))
    (folder / "edges.csv").write_text(
        "src,dst\n" + "".join(f"u{a},u{b}\n" for a, b in edges.tolist())
    )
    resumed = ["--out", folder / "out", "--checkpoint-seconds", 0.02, "--resume"]
    return {
        "import": [
            "import",
            folder / "out",
            "--edges",
            folder / "edges.csv",
            "--undirected",
            "--force",
        ],
        "train": [
            "train",
            small_graph,
            *resumed,
            "--fanout",
            "5,5",
            "--batch-size",
            16,
            "--epochs",
            4,
        ],
        "embed": [
            "embed",
            social,
            *resumed,
            "--threads",
            1,
            "--walks",
            3,
            "--sweeps",
            3,
            "--dim",
            32,
            "--epochs",
            2,
            "--table-memory",
            "64KiB",
        ],
    }


@pytest.mark.parametrize("name", ["import", "train", "embed"])
def test_a_killed_job_resumes_and_ends_as_an_unbroken_one(
    sluice, small_graph, social, tmp_path, name
):
    command = commands(sluice, small_graph, social, tmp_path)[name]
    key = "digest" if name == "import" else "weights_digest"
    unbroken = sluice(*command)
    files = sorted(os.listdir(tmp_path))
    moments, kills, span = random.Random(0), 0, unbroken["seconds"]
    for _ in range(10 * KILLS):
        shutil.rmtree(tmp_path / "out")
        with subprocess.Popen(
            sluice.command(*command, "--json", "--quiet"), stdout=subprocess.DEVNULL
        ) as job:
            moment = moments.uniform(0, span)
            try:
                assert job.wait(0.1 + moment) == 0
                span = moment  # The machine was busier when the job was timed.
            except subprocess.TimeoutExpired:
                job.kill()
                kills += 1
        if (tmp_path / "out").exists():
            sluice("verify", tmp_path / "out")
        assert sluice(*command)[key] == unbroken[key]
        assert sorted(os.listdir(tmp_path)) == files
        if kills == KILLS:
            return
    pytest.fail(f"only {kills} kills came before the end")
