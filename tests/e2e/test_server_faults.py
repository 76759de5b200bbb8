"""Servers that die, stall, come back and join."""

import contextlib
import signal
import socket

import pytest
from cluster import HANG, SMALL, finished, make_graph, until

FLAG = {"features": "--feature-servers", "batches": "--batch-servers"}
UNCACHED = [*SMALL, "--group", 2, "--cache", 0]
MID_EPOCH = 1_500_000  # Bytes from one server.


@pytest.fixture(scope="module")
def local(sluice, weighted_graph, tmp_path_factory):
    report = sluice("train", weighted_graph, "--out", tmp_path_factory.mktemp("local"), *SMALL)
    return report["weights_digest"]


@pytest.mark.parametrize("role", FLAG)
@pytest.mark.parametrize("where", ["same address", "new address"])
def test_a_server_is_killed_and_replaced_in_mid_epoch(
    sluice, servers, weighted_graph, local, tmp_path, role, where
):
    shard = ["--shard", "0/2"] if role == "features" else []
    doomed = servers.start(weighted_graph, role, *shard)
    relay = servers.relay(doomed, MID_EPOCH)
    listed = tmp_path / "servers.txt"
    listed.write_text(f"# Servers\r\n{relay.address}\r\n")
    flags = [FLAG[role], f"@{listed}", "--timeout", HANG]
    if shard:
        flags += [FLAG[role], servers.start(weighted_graph, role, "--shard", "1/2").address]
    run = tmp_path / "run"
    trainer = servers.train(weighted_graph, "--out", run, *UNCACHED, *flags)
    assert relay.stalled.wait(HANG)
    assert sluice("info", run)["epochs"] == []
    doomed.kill()
    relay.close()
    listen = relay.address if where == "same address" else "127.0.0.1:0"
    new = servers.start(weighted_graph, role, *shard, listen=listen)
    if where == "new address":
        with listed.open("a") as file:
            print(new.address, file=file)
    report = finished(trainer)[0]
    assert report["weights_digest"] == local
    assert report["profile"]["retries"] > 0
    assert sluice("info", run)["steps"] == 2 * 17
    assert new.counters()["rows_sent"] > 0


def test_a_stream_of_sums_goes_on_at_a_spare(sluice, servers, weighted_graph, tmp_path):
    first, spare, other = (
        servers.start(weighted_graph, "features", "--shard", shard)
        for shard in ("0/2", "0/2", "1/2")
    )
    relay = servers.relay(first, MID_EPOCH)
    train = [weighted_graph, "--force", *SMALL, "--fetch", "sums", "--feature-servers"]
    listed = f"{other.address},{spare.address}"
    expected = sluice("train", *train, listed, "--out", tmp_path / "a")
    trainer = servers.train(*train, f"{relay.address},{listed}", "--out", tmp_path / "b")
    assert relay.stalled.wait(HANG)
    relay.close()
    assert finished(trainer)[0]["weights_digest"] == expected["weights_digest"]


@pytest.mark.parametrize("how", ["stalls", "leaves the list"])
def test_a_lost_batch_servers_batches_are_made_by_one_that_joins(
    servers, weighted_graph, local, tmp_path, how
):
    relay = servers.relay(servers.start(weighted_graph, "batches"), MID_EPOCH)
    joiner = servers.start(weighted_graph, "batches")
    listed = tmp_path / "servers.txt"
    listed.write_text(relay.address)
    flags = ["--batch-servers", f"@{listed}", "--timeout", 6 if how == "stalls" else 1000]
    trainer = servers.train(weighted_graph, "--out", tmp_path / "run", *UNCACHED, *flags)
    assert relay.stalled.wait(HANG)
    listed.write_text(f"{joiner.address}\n{relay.address if how == 'stalls' else ''}")
    report, notices = finished(trainer)
    assert report["weights_digest"] == local
    assert f"batch server {joiner.address} has joined" in notices


def test_dead_addresses_in_the_file_take_no_servers_place(servers, weighted_graph, local, tmp_path):
    with contextlib.ExitStack() as stack:
        # They are bound and do not listen, so connections to them are refused.
        dead = [stack.enter_context(socket.socket()) for _ in range(70)]
        for one in dead:
            one.bind(("127.0.0.1", 0))
        addresses = [f"127.0.0.1:{one.getsockname()[1]}" for one in dead]
        listed = tmp_path / "servers.txt"
        listed.write_text("\n".join([*addresses, servers.start(weighted_graph, "batches").address]))
        flags = ["--batch-servers", f"@{listed}"]
        trainer = servers.train(weighted_graph, "--out", tmp_path / "run", *SMALL, *flags)
        assert finished(trainer)[0]["weights_digest"] == local


@pytest.mark.parametrize("role", FLAG)
@pytest.mark.parametrize("how", ["dies", "stalls"])
def test_a_dead_server_ends_the_job_by_name_with_a_checkpoint(
    sluice, servers, weighted_graph, local, tmp_path, role, how
):
    relay = servers.relay(servers.start(weighted_graph, role), 2 * MID_EPOCH)
    train = [weighted_graph, "--out", tmp_path / "run", *UNCACHED]
    trainer = servers.train(*train, FLAG[role], relay.address, "--timeout", 2)
    assert relay.stalled.wait(HANG)
    if how == "dies":
        relay.close()
    error = trainer.communicate(timeout=HANG)[1].splitlines()[-1]
    steps = sluice("info", tmp_path / "run")["steps"]
    assert trainer.returncode == 1
    assert relay.address in error
    assert "in 2 s (--timeout)" in error
    assert f"Step {steps} is saved" in error
    assert steps % 17 > 0
    assert sluice("train", *train[:3], "--resume")["weights_digest"] == local


def test_a_trainer_that_waits_for_a_server_can_be_interrupted(servers, weighted_graph, tmp_path):
    relay = servers.relay(servers.start(weighted_graph, "features"), MID_EPOCH)
    flags = ["--feature-servers", relay.address, "--timeout", 1000]
    trainer = servers.train(weighted_graph, "--out", tmp_path / "run", *UNCACHED, *flags)
    assert relay.stalled.wait(HANG)
    trainer.send_signal(signal.SIGINT)
    assert "which is saved" in trainer.communicate(timeout=HANG)[1]


def test_a_trainer_waits_for_servers_to_start(servers, weighted_graph, local, tmp_path):
    listed = tmp_path / "servers.txt"
    flags = ["--feature-servers", f"@{listed}", "--timeout", HANG]
    trainer = servers.train(weighted_graph, "--out", tmp_path / "run", *SMALL, *flags)
    assert any("does not exist" in line for line in trainer.stderr)
    assert not (tmp_path / "run").exists()
    listed.write_text(servers.start(weighted_graph, "features").address)
    assert finished(trainer)[0]["weights_digest"] == local


def test_servers_that_will_not_do_are_refused_before_a_run_is_made(
    sluice, servers, weighted_graph, weighted_parts, tmp_path
):
    def refusal(data, *flags, code=2):
        return sluice.fails("train", data, "--out", tmp_path / "run", *SMALL, *flags, code=code)

    half = servers.start(weighted_graph, "features", "--shard", "0/2").address
    third = servers.start(weighted_graph, "features", "--shard", "1/3").address
    assert "another data set" in refusal(weighted_parts, "--feature-servers", half)
    assert "--role features" in refusal(weighted_graph, "--batch-servers", half)
    assert "list one set" in refusal(weighted_graph, "--feature-servers", f"{half},{third}")
    missing = refusal(weighted_graph, "--feature-servers", half, "--timeout", 1, code=1)
    assert "shard 1/2" in missing
    whole = servers.start(weighted_parts, "batches").address
    by_parts = ["--strategy", "partition", "--sync", "average", "--batch-servers", whole]
    assert "--hold parts" in refusal(weighted_parts, *by_parts)
    assert not (tmp_path / "run").exists()


def test_a_damaged_shard_is_reported_to_the_trainer_and_by_status(sluice, servers, tmp_path):
    data = make_graph(sluice, tmp_path, nodes=6000, dim=700, train=600)
    serve = ["--max-connections", 2]
    least = sluice.least_memory("serve", data, "--role", "features", "--threads", 1, *serve)
    server = servers.start(data, "features", *serve, "--memory", least)
    assert sluice("status", server.address)["health"] == "ok"
    with (data / "features.bin").open("r+b") as file:
        file.seek(-(1 << 20), 2)
        file.write(bytes(1 << 19))
    train = ["train", data, "--out", tmp_path / "run", *SMALL, "--feature-servers", server.address]
    assert f"server {server.address}: {data}/features.bin" in sluice.fails(*train)
    assert "features.bin" in sluice("status", server.address)["health"]


def test_a_server_stops_cleanly_on_a_signal(servers, weighted_graph):
    server = servers.start(weighted_graph, "batches")
    server.process.terminate()
    until(lambda: server.process.poll() is not None)
    assert (server.process.returncode, server.process.stdout.read()) == (0, "")
