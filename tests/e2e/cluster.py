"""Real servers and ranks on loopback."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import threading
import time

import numpy as np
from safetensors.numpy import load_file

MODELS = ["sage", "gcn", "gat", "gin", "sgc", "none"]
SMALL = ["--fanout", "4,3", "--hidden", 16, "--batch-size", 256, "--epochs", 2, "--threads", 1]

# Shared memory is all that ranks on one host need, and the quickest to start.
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
MPIRUN += ["--mca", "pml", "ob1", "--mca", "btl", "self,sm", "--mca", "coll", "^ucc"]


def make_graph(sluice, folder, nodes=6000, dim=37, train=4097, valid=3, test=None):
    """Neighbours mostly share a class. Node 0 has no neighbours, and node 1 is a hub."""
    random = np.random.default_rng(0)
    labels = np.arange(nodes) * 5 // nodes
    dst = np.concatenate([random.integers(1, nodes, 6 * nodes), np.ones(nodes // 4, int)])
    near = (dst + random.integers(-100, 100, len(dst))) % nodes
    src = np.where(random.random(len(dst)) < 0.7, near, random.integers(0, nodes, len(dst)))
    weights = random.uniform(0.5, 2, len(dst))
    lines = (f"{s},{d},{w:.3f}\n" for s, d, w in zip(src, dst, weights, strict=True))
    (folder / "edges.csv").write_text("src,dst,weight\n" + "".join(lines))
    features = random.normal(size=(5, dim))[labels] / 3 + random.normal(size=(nodes, dim))
    order = random.permutation(nodes)
    arrays = {"features": features.astype("f4"), "labels": labels, "train": order[:train]}
    arrays |= {"valid": order[train : train + valid], "test": order[train + valid :][:test]}
    flags = ["--edges", folder / "edges.csv", "--duplicate-weights", "min"]
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
        flags += [f"--{name}", folder / f"{name}.npy"]
    assert sluice("import", folder / "data", *flags)["weighted"]
    return folder / "data"


def on_ranks(sluice, ranks, *arguments):
    return [*MPIRUN, "-np", str(ranks), *sluice.command(*arguments)]


def report_on_ranks(sluice, ranks, *arguments):
    command = on_ranks(sluice, ranks, *arguments, "--json")
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def gradients(run):
    """Of a run of one step, after which Adam's first moment is a tenth of them."""
    tensors = load_file(run / "checkpoint.safetensors")
    return {name: 10 * value for name, value in tensors.items() if name.startswith("adam.exp_avg.")}


def assert_close(found, expected):
    assert found.keys() == expected.keys()
    whole = np.linalg.norm(np.concatenate([value.ravel() for value in expected.values()]))
    assert whole > 0
    for name, value in expected.items():
        # A tensor whose terms all but cancel is held to the size of those terms.
        size = max(np.linalg.norm(value), whole / 100)
        assert np.linalg.norm(found[name] - value) <= 1e-5 * size, name


# Seconds after which a wait counts as a hang. No test passes because something was quick.
HANG = 400


def until(condition):
    deadline = time.monotonic() + HANG
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def stop_after(sluice, command, run, steps, number):
    """Sends a signal once a checkpoint holds `steps`, and returns the exit code and stderr."""
    with subprocess.Popen(sluice.command(*command), stderr=subprocess.PIPE, text=True) as process:
        try:
            # The process runs in short turns, so it cannot finish while its checkpoint is read.
            while not (run / "run.json").exists() or sluice("info", run)["steps"] < steps:
                assert process.poll() is None, process.stderr.read()
                process.send_signal(signal.SIGCONT)
                time.sleep(0.03 if (run / "run.json").exists() else 0.01)
                process.send_signal(signal.SIGSTOP)
            process.send_signal(number)
        finally:
            process.send_signal(signal.SIGCONT)
        return process.wait(timeout=60), process.stderr.read()


def table_checkpoint(folder):
    """The number of the newest checkpoint of any table below `folder`. It never falls."""
    names = (name for _, _, files in os.walk(folder) for name in files)
    return max((int(name[4:]) for name in names if re.fullmatch(r"map-\d+", name)), default=0)


class Server:
    def __init__(self, sluice, process):
        self.sluice, self.process = sluice, process
        line = process.stdout.readline()
        assert line, process.stderr.read()
        self.address = json.loads(line)["address"]

    def counters(self):
        return self.sluice("status", self.address)["counters"]

    def kill(self):
        self.process.kill()
        self.process.wait()


class Servers(contextlib.ExitStack):
    def __init__(self, sluice):
        super().__init__()
        self.sluice = sluice

    def spawn(self, command, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = self.enter_context(subprocess.Popen(command, **pipes, **options))
        self.callback(process.kill)
        return process

    def start(self, folder, role, *flags, listen="127.0.0.1:0", **options):
        memory = ["--threads", 1] if "--memory" in flags else ["--memory", "1GiB", "--threads", 2]
        serve = ["serve", folder, "--role", role, "--listen", listen, "--json"]
        return Server(
            self.sluice, self.spawn(self.sluice.command(*serve, *memory, *flags), **options)
        )

    def train(self, *arguments):
        return self.spawn(self.sluice.command("train", *arguments, "--json"))

    def relay(self, server, limit):
        return self.enter_context(contextlib.closing(Relay(server.address, limit)))

    def cutter(self, server, every):
        return self.enter_context(contextlib.closing(Cutter(server.address, every)))


def finished(process):
    out, errors = process.communicate(timeout=HANG)
    assert process.returncode == 0, errors
    return json.loads(out), errors


class Relay:
    """Passes one connection on to a server, and stalls in the middle of an answer."""

    def __init__(self, address, limit):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.sockets = [self.listener]
        self.stalled = threading.Event()
        threading.Thread(target=self.run, args=(address, limit), daemon=True).start()

    def run(self, address, limit):
        host, port = address.split(":")
        with contextlib.suppress(OSError):
            client, server = self.listener.accept()[0], socket.create_connection((host, int(port)))
            self.sockets += [client, server]
            threading.Thread(target=self.copy, args=(client, server, 1 << 60), daemon=True).start()
            self.copy(server, client, limit)

    def copy(self, source, sink, limit):
        with contextlib.suppress(OSError):
            while limit > 0 and (data := source.recv(min(limit, 1 << 16))):
                sink.sendall(data)
                limit -= len(data)
            if limit == 0:
                self.stalled.set()

    def close(self):
        for one in self.sockets:
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()


class Cutter(Relay):
    """Passes connections on to a server, and breaks each in place of one of its replies."""

    def run(self, address, limit):
        host, port = address.split(":")
        with contextlib.suppress(OSError):
            while True:
                client, server = (
                    self.listener.accept()[0],
                    socket.create_connection((host, int(port))),
                )
                self.sockets += [client, server]
                for one in (client, server):
                    one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(
                    target=self.copy, args=(client, server, 1 << 60), daemon=True
                ).start()
                replies = 0
                with server.makefile("rb") as answers:
                    while header := answers.read(4):
                        size = int.from_bytes(header)
                        replies += size < 1 << 31
                        if replies == limit:
                            break
                        client.sendall(header + answers.read(size % (1 << 31)))
                client.shutdown(socket.SHUT_RDWR)
                limit += 1


def with_token(token):
    return {"env": os.environ | {"SLUICE_TOKEN": token}}
