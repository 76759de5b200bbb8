"""Who may call a server, and that no client harms another."""

import contextlib
import random
import socket
import struct
import subprocess
import threading

import numpy as np
import pytest
import wire
from cluster import HANG, SMALL, until, with_token
from stored import Stored
from wire import BOOL, I32, I64, LIST, STRUCT


def greeted(server):
    connection = wire.Connection(server.address)
    connection.call(wire.hello())
    return connection


def sample(batches=(0,), batch_size=256, hops=((4, 1, True), (3, 1, True)), split=0):
    listed = [{1: (I32, n), 2: (I32, rule), 3: (BOOL, roots)} for n, rule, roots in hops]
    call = {1: (I32, split), 2: (I32, batch_size), 3: (I32, 1), 4: (LIST, (STRUCT, listed))}
    return wire.message("sample", call | {7: (LIST, (I64, batches))})


def test_rows_and_sums_are_as_the_protocol_describes(servers, weighted_graph):
    features = Stored(weighted_graph).array("features", "<f4").reshape(6000, -1)
    connection = greeted(servers.start(weighted_graph, "features"))
    answer = connection.call(wire.rows(wire.varints([3, 0, 200, 5796])))
    assert answer == features[[3, 3, 203, 5999]].tobytes()
    answer = connection.call(wire.rows(bytes([0, 0, 0, 0, 0, 1] * 5999)))  # Several slices.
    assert answer == features[np.cumsum([0, 0, 0, 0, 0, 1] * 5999)].tobytes()
    answer = connection.call(wire.rows(wire.varints([2, 7, 1, 1, 4000]), sums=True))
    assert answer == np.stack([features[7] + features[8], features[4000]]).tobytes()


def test_another_protocol_version_is_refused(servers, weighted_graph):
    connection = wire.Connection(servers.start(weighted_graph, "features").address)
    with pytest.raises(wire.Refusal, match="protocol 1 and not 2"):
        connection.call(wire.hello(protocol=2))


@pytest.mark.parametrize("attempt", range(3))
def test_a_server_stops_cleanly_while_clients_come_and_go(servers, weighted_graph, attempt):
    server = servers.start(weighted_graph, "batches")
    greetings = []

    def greet():
        with contextlib.suppress(OSError, wire.Refusal):
            while True:
                greeted(server).socket.close()
                greetings.append(True)

    clients = [threading.Thread(target=greet) for _ in range(4)]
    for client in clients:
        client.start()
    until(lambda: len(greetings) > 50)
    server.process.terminate()
    assert server.process.wait(HANG) == 0
    for client in clients:
        client.join()


def test_other_addresses_than_loopback_need_a_token(sluice, weighted_graph):
    serve = ["serve", weighted_graph, "--role", "features", "--dry-run", "--listen"]
    for address in ("0.0.0.0:0", "[::]:0"):
        assert "needs a token" in sluice.fails(*serve, address, **with_token(""))
        assert sluice(*serve, address, **with_token("x"))["rows"] == 6000
    assert "127.0.0.1:" in sluice.run("serve", "--help").stdout


def test_a_token_is_required_and_never_shown(sluice, servers, weighted_graph, tmp_path):
    secret = "0f9c-the-secret"
    (tmp_path / "token").write_text(secret + "\n")
    server = servers.start(weighted_graph, "features", "--token-file", tmp_path / "token")
    train = ["train", weighted_graph, "--out", tmp_path / "run", *SMALL]
    train += ["--feature-servers", server.address]
    shown = ""
    for wrong in ("", secret[:-1], secret + "x"):
        shown += sluice.fails(*train, **with_token(wrong))
        shown += sluice.fails("status", server.address, **with_token(wrong))
    assert (shown.count("the token is missing"), shown.count("the token is wrong")) == (2, 4)
    with pytest.raises(wire.Refusal, match="must be hello"):
        wire.Connection(server.address).call(wire.rows(b"\0"))
    done = sluice.run(*train, **with_token(secret))
    assert done.returncode == 0
    server.process.terminate()
    shown += done.stdout + done.stderr + "".join(server.process.communicate())
    shown += "".join(path.read_text("latin1") for path in (tmp_path / "run").iterdir())
    assert secret[:-1] not in shown


def test_tls_checks_the_servers_name_and_changes_nothing(sluice, servers, weighted_graph, tmp_path):
    def certificate(name, subject):
        files = [tmp_path / f"{name}.pem", tmp_path / f"{name}.key"]
        request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=sluice"]
        request += ["-addext", f"subjectAltName={subject}", "-out", files[0], "-keyout", files[1]]
        subprocess.run(request, check=True, capture_output=True)
        flags = ["--tls", "--tls-certificate", files[0], "--tls-key", files[1]]
        return servers.start(weighted_graph, "batches", *flags).address, files[0]

    address, authority = certificate("right", "IP:127.0.0.1")
    misnamed, its_authority = certificate("misnamed", "DNS:elsewhere")
    train = ["train", weighted_graph, "--out", tmp_path / "run", "--force", *SMALL]
    secure = sluice(*train, "--batch-servers", address, "--tls", "--tls-ca", authority)
    assert secure["weights_digest"] == sluice(*train)["weights_digest"]
    status = ["status", "--tls", "--tls-ca", its_authority]
    assert "certificate is refused" in sluice.fails(*status, address)
    assert "mismatch" in sluice.fails(*status, misnamed)
    assert "--tls" in sluice.fails("status", address, code=1)
    assert "--tls" in sluice.fails(
        *status, servers.start(weighted_graph, "batches").address, code=1
    )


MALFORMED = [
    b"GET / HTTP/1.1\r\n\r\n",
    struct.pack(">I", (1 << 31) | (300 << 20)),
    struct.pack(">I", 0),
    struct.pack(">I", 8) + b"\x80\x01\x00\x02\0\0\0\0",
    wire.message("shutdown"),
    wire.message("rows", {2: (I64, 1 << 40)}),
    wire.message("rows", {2: (I64, -1)}),
    wire.rows(wire.varints([6000])),
    wire.rows(wire.varints([5, (1 << 64) - 1])),
    wire.rows(b"\xff" * 11),
    wire.rows(wire.varints([0]), sums=True),
    wire.rows(wire.varints([1 << 50, 1]), sums=True),
    wire.message("rows", {5: (STRUCT, {1: (I32, 0)})}),
    sample(batches=[17]),
    sample(batches=[-1]),
    sample(batches=[]),
    sample(batches=[0] * 2000),
    sample(batch_size=0),
    sample(split=3),
    sample(hops=[]),
    sample(hops=[(4, 1, False), (4, 1, False)]),
    sample(hops=[(4, 3, False), (4, 1, True)]),
    sample(hops=[(-7, 1, True)]),
    sample(hops=[(1, 1, True)] * 20),
]


def test_malformed_calls_harm_no_other_client(sluice, servers, weighted_graph):
    server = servers.start(weighted_graph, "batches", "--timeout", 1)
    bystander = greeted(server)
    expected = bystander.call(sample())
    for request in MALFORMED:
        with pytest.raises((wire.Refusal, ConnectionError)):
            greeted(server).call(request)
    chance = random.Random(0)
    for _ in range(600):
        request = bytearray(chance.choice([sample(), wire.rows(bytes(9), True), wire.hello()]))
        for _ in range(chance.randint(1, 3)):
            request[chance.randrange(len(request))] = chance.choice([0, 1, 2, 4, 127, 128, 255])
        connection = greeted(server)
        connection.socket.sendall(request)
        try:
            connection.socket.shutdown(socket.SHUT_WR)
            list(connection.frames())
        except (wire.Refusal, OSError):
            pass
    assert bystander.call(sample()) == expected
    assert sluice("status", server.address)["health"] == "ok"


def test_slow_clients_harm_no_other(sluice, servers, weighted_graph, tmp_path):
    serve = ["--max-connections", 6, "--timeout", 1000, "--scratch", tmp_path]
    least = sluice.least_memory(
        "serve", weighted_graph, "--role", "batches", "--threads", 1, *serve
    )
    server = servers.start(weighted_graph, "batches", *serve, "--memory", least)
    mute = [wire.Connection(server.address) for _ in range(40)]
    idle = [greeted(server) for _ in range(10)]
    # These ask for far more than a socket holds, and never read. Two fill the room to sample in.
    large = sample(batches=[0] * 1000, batch_size=4097, hops=[(-1, 1, True)] * 3)
    deaf = [greeted(server) for _ in range(3)]
    for connection, request in zip(
        deaf, [large * 9, large * 9, wire.rows(bytes(400_000))], strict=True
    ):
        connection.socket.sendall(request)
    trickling = greeted(server)
    trickling.socket.sendall(sample()[:20])
    until(lambda: server.counters()["calls"] >= 3)

    train = ["train", weighted_graph, "--out", tmp_path / "run", "--force", *SMALL]
    served = sluice(*train, "--batch-servers", server.address)
    assert served["weights_digest"] == sluice(*train)["weights_digest"]
    counters = server.counters()
    assert counters["connections"] <= 6
    assert counters["peak_rss_bytes"] <= least
    assert mute[0].socket.recv(1) == idle[0].socket.recv(1) == b""


def test_a_client_that_stalls_is_dropped_at_the_timeout(servers, weighted_graph):
    server = servers.start(weighted_graph, "features", "--timeout", 0.5)
    trickling, deaf = greeted(server), greeted(server)
    trickling.socket.sendall(wire.rows(bytes(100))[:-50])
    deaf.socket.sendall(wire.rows(bytes(400_000)))
    until(lambda: server.counters()["dropped_clients"] == 2)
