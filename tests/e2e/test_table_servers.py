"""A learned table on servers."""

import contextlib
import shutil
import subprocess

import numpy as np
import pytest
import wire
from cluster import HANG, finished, on_ranks, report_on_ranks, table_checkpoint, until
from links import exported, purity
from wire import DOUBLE, I32, I64, STRING, STRUCT

EMBED = ["--dim", 32, "--threads", 1, "--optimiser", "adagrad", "--window", 3]
LINK = ["--task", "link", "--model", "none", "--dim", 16, "--batch-size", 256, "--negatives", 64]
LINK += ["--threads", 1, "--lr", 0.03]
OPEN, READ, ADD, SAVE = range(4)


def start_shard(servers, data, folder, shard, *flags, **options):
    out = ["--out", folder / f"shard-{shard}"]
    return servers.start(data, "table", "--shard", f"{shard}/2", *out, *flags, **options)


def start_shards(servers, data, folder):
    shards = [start_shard(servers, data, folder, shard) for shard in range(2)]
    return shards, ["--table-servers", ",".join(shard.address for shard in shards)]


def call(action, session=1, ids=(), changes=b"", sequence=0, checkpoint=0, table=b"0" * 16):
    shape = {1: (I64, 10), 2: (I32, 16), 3: (I32, 0), 4: (I64, 0), 5: (DOUBLE, 0.0), 6: (I64, 0)}
    fields = {1: (I32, action), 2: (I64, session), 3: (STRING, table), 4: (STRUCT, shape)}
    fields |= {5: (I64, checkpoint), 6: (I64, len(ids)), 8: (I64, sequence)}
    return wire.message("table", fields, np.array(ids, "u8").tobytes() + changes)


def test_an_update_counts_once_and_only_in_its_session(servers, social, tmp_path):
    server = start_shard(servers, social, tmp_path, 0)

    def ask(request):
        connection = wire.Connection(server.address)
        connection.call(wire.hello())
        with contextlib.closing(connection.socket):
            return set(np.frombuffer(connection.call(request), "f4"))

    def add(sequence):
        return call(ADD, ids=[1, 4], changes=np.ones(32, "f4").tobytes(), sequence=sequence)

    for request in (
        call(OPEN),
        add(1),
        add(1),
        call(OPEN),
        add(2),
        add(1),
        call(SAVE, checkpoint=1),
        add(3),
    ):
        ask(request)
    assert ask(call(READ, ids=[1, 4])) == {3}
    assert server.counters()["repeats_ignored"] == 2
    for request in (
        call(READ, ids=[5]),
        call(READ, ids=[4, 1]),
        call(9),
        call(OPEN, 2, table=b"../" + b"0" * 13),
    ):
        with pytest.raises(wire.Refusal, match="malformed"):
            ask(request)
    ask(call(OPEN, session=2, checkpoint=1))
    with pytest.raises(wire.Refusal, match="another job"):
        ask(add(4))
    assert ask(call(READ, session=2, ids=[1, 4])) == {2}


def test_connections_that_break_in_mid_call_change_nothing(sluice, servers, social, tmp_path):
    shards, flags = start_shards(servers, social, tmp_path)
    embed = ["embed", social, "--out", tmp_path / "run", "--force", *EMBED]
    whole = sluice(*embed, *flags)
    assert whole["table"]["home"] == "servers"
    assert purity(exported(sluice, tmp_path / "run")) > 0.95
    cutter = servers.cutter(shards[0], every=7)
    broken = sluice(*embed, "--table-servers", f"{cutter.address},{shards[1].address}")
    assert shards[0].counters()["repeats_ignored"] > 0
    assert broken["weights_digest"] == whole["weights_digest"]


def test_a_shard_that_outgrows_its_server_goes_to_disk(sluice, servers, small_graph, tmp_path):
    serve = ["serve", small_graph, "--role", "table", "--max-connections", 2]
    budget = sluice.least_memory(*serve)
    embed = [
        "embed",
        small_graph,
        "--out",
        tmp_path / "run",
        "--force",
        "--dim",
        64,
        "--threads",
        1,
    ]
    embed += ["--walks", 1, "--walk-length", 2, "--negatives", 1]
    digests = set()
    for memory, kept in ((budget, False), (1 << 30, True)):
        server = servers.start(
            small_graph, "table", *serve[4:], "--memory", memory, "--out", tmp_path / str(kept)
        )
        digests.add(sluice(*embed, "--table-servers", server.address)["weights_digest"])
        counters = server.counters()
        assert (counters["rows_in_memory"] > 0) == kept
        assert counters["peak_rss_bytes"] <= memory
    assert len(digests) == 1


@pytest.mark.parametrize("victim", ["trainer", "shard"])
@pytest.mark.parametrize(
    "job",
    [["embed", *EMBED, "--walks", 20, "--epochs", 4], ["train", *LINK, "--epochs", 8]],
    ids=["embed", "link"],
)
def test_a_kill_is_resumed_with_the_optimisers_state(
    sluice, servers, social, tmp_path, job, victim
):
    shards, flags = start_shards(servers, social, tmp_path)
    whole = sluice(job[0], social, "--out", tmp_path / "whole", *job[1:], *flags)
    shutil.rmtree(next((tmp_path / "shard-1").glob("*-1-of-2")))
    command = [job[0], social, "--out", tmp_path / "run", *job[1:], *flags, "--resume"]
    command += ["--timeout", HANG]
    trainer = servers.spawn(sluice.command(*command, "--checkpoint-seconds", 0))
    until(lambda: table_checkpoint(tmp_path / "shard-1") >= 2)
    if victim == "trainer":
        trainer.kill()
    else:
        shards[1].kill()
        start_shard(servers, social, tmp_path, 1, listen=shards[1].address)
    errors = trainer.communicate(timeout=HANG)[1]
    assert trainer.returncode != 0
    assert victim == "trainer" or f"server {shards[1].address}: it has restarted" in errors
    resumed = sluice(*command)
    assert resumed.get("resumed_at_pair", resumed.get("resumed_at_step")) > 0
    assert resumed["weights_digest"] == whole["weights_digest"]


def test_momentum_stays_bounded_with_many_borrowers(sluice, servers, social, tmp_path):
    flags = ["--dim", 32, "--optimiser", "momentum", "--threads", 6, "--lr", 0.01]
    sluice(
        "embed",
        social,
        "--out",
        tmp_path / "run",
        *flags,
        *start_shards(servers, social, tmp_path)[1],
    )
    assert purity(exported(sluice, tmp_path / "run")) > 0.95


def test_ranks_split_the_walks(sluice, servers, social, tmp_path):
    embed = [
        "embed",
        social,
        "--out",
        tmp_path / "run",
        "--force",
        *EMBED,
        "--walks",
        24,
    ]
    refused = subprocess.run(
        on_ranks(sluice, 2, *embed), capture_output=True, text=True, timeout=HANG
    )
    assert "only through --table-servers" in refused.stderr
    alone = sluice(*embed)
    flags = start_shards(servers, social, tmp_path)[1]
    together = report_on_ranks(sluice, 2, *embed, *flags, "--checkpoint-seconds", 0)
    assert together["epochs"][0]["pairs"] == alone["epochs"][0]["pairs"]
    assert purity(exported(sluice, tmp_path / "run")) > 0.95


def test_links_train_as_well_on_servers_and_on_ranks(sluice, servers, triples, tmp_path):
    data = triples[0]
    train = [
        "train",
        data,
        "--out",
        tmp_path / "run",
        "--force",
        *LINK,
        "--decoder",
        "complex",
        "--epochs",
        20,
    ]
    local = sluice(*train)
    flags = start_shards(servers, data, tmp_path)[1]
    served = finished(servers.train(*train[1:], *flags))[0]
    assert served["test"] == pytest.approx(local["test"], abs=0.01)
    assert served["table"]["bytes_written"] > 0
    together = report_on_ranks(sluice, 2, *train, *flags, "--checkpoint-seconds", 0.1)
    assert together["test"] > local["test"] - 0.03  # Seeds differ by about 0.02.
    resume = ["train", data, "--out", tmp_path / "run", "--resume", "--epochs", 21]
    assert "on 2 table servers" in sluice.fails(*resume)
    assert sluice("info", tmp_path / "run")["test"] == together["test"]
    assert len(sluice(*resume, *flags)["epochs"]) == 21
    assert len(exported(sluice, tmp_path / "run")) == 320


def test_servers_of_the_wrong_kind_or_folder_are_named(
    sluice, servers, social, weighted_graph, tmp_path
):
    embed = ["embed", social, "--out", tmp_path / "run", *EMBED, "--resume"]
    batches = servers.start(social, "batches")
    assert "it has --role batches" in sluice.fails(*embed, "--table-servers", batches.address)
    other = servers.start(weighted_graph, "table", "--out", tmp_path / "other")
    assert "another data set" in sluice.fails(*embed, "--table-servers", other.address)
    assert "it has --role table" in sluice.fails(
        "train", weighted_graph, *embed[2:4], "--feature-servers", other.address
    )
    assert not (tmp_path / "run").exists()
    sluice(*embed, *start_shards(servers, social, tmp_path)[1])
    elsewhere = start_shards(servers, social, tmp_path / "empty")[1]
    assert "start it with the --out" in sluice.fails(*embed, "--epochs", 2, *elsewhere)
    assert sluice("info", tmp_path / "run")["pairs"] > 0
