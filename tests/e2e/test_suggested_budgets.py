"""What a refusal suggests works, and the defaults keep to the process's share of the machine."""

import os
import re
import resource

import pytest


def figure(message):
    return int(re.search(r"raise it to (\d+)MiB", message)[1]) << 20


def test_the_tasks_of_a_node_divide_its_memory_and_cores(sluice, tmp_path):
    tasks = {"SLURM_PROCID": "5", "SLURM_STEP_NUM_TASKS": "128", "SLURM_GTIDS": "4,5,6,7"}
    report = sluice("doctor", tmp_path, env=os.environ | tasks)
    assert 1 <= report["threads"] <= max(os.cpu_count() // 4, 1)
    done = sluice.run(
        "generate", tmp_path / "data", "--scale", 0.00001, "--alone", env=os.environ | tasks
    )
    size, unit = re.search(r"peak memory .* of ([\d.]+) ([MG])iB", done.stdout).groups()
    budget = float(size) * (1 << {"M": 20, "G": 30}[unit])
    # An eighth, though other processes change what is free. A half would be a lone task's.
    assert report["free_memory"] / 16 < budget < report["free_memory"] / 4


@pytest.mark.parametrize("short_by", [3, 17, 40])
def test_a_suggested_chunk_has_room_to_spare(sluice, small_graph, short_by):
    command = ["partition", small_graph, "--parts", 8, "--method", "grem", "--dry-run"]
    budget = sluice.least_memory(*command, "--chunk", 1) - (short_by << 20)
    share = sluice.fails(*command, "--chunk", 1, "--memory", budget).split("--chunk ")[1].strip()
    sluice(*command, "--chunk", share, "--memory", budget - (1 << 20))


def test_a_batch_server_names_the_budget_for_a_batch_that_it_refuses(
    sluice, servers, small_graph, tmp_path
):
    serve = ["--max-connections", 2]
    least = sluice.least_memory("serve", small_graph, "--role", "batches", "--threads", 1, *serve)
    train = ["train", small_graph, "--out", tmp_path / "run", "--force", "--epochs", 1]
    train += ["--hidden", 4, "--fanout", "all,all,all", "--batch-size", 5000, "--batch-servers"]
    small = servers.start(small_graph, "batches", *serve, "--memory", least)
    message = sluice.fails(*train, small.address)
    assert small.address in message
    enough = servers.start(small_graph, "batches", *serve, "--memory", figure(message))
    sluice(*train, enough.address)
    assert enough.counters()["peak_rss_bytes"] <= figure(message)


def test_a_scratch_limit_is_refused_with_one_that_does(sluice, tmp_path):
    command = ["generate", tmp_path / "data", "--scale", 0.001]
    command += ["--memory", sluice.least_memory(*command)]
    limit = figure(sluice.fails(*command, "--scratch-limit", "1MiB"))
    assert 1 << 20 < sluice(*command, "--scratch-limit", limit)["scratch_bytes"] <= limit


def test_shard_keeps_within_the_limit_on_open_files(sluice, weighted_parts, tmp_path):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    command = ["shard", weighted_parts, "--shards", 40, "--out"]
    sluice(*command, tmp_path / "tight", preexec_fn=few_files)
    sluice(*command, tmp_path / "roomy")
    for shard in range(40):
        tight, roomy = (
            (tmp_path / name / f"shard-{shard}/features.bin").read_bytes()
            for name in ("tight", "roomy")
        )
        assert tight == roomy
