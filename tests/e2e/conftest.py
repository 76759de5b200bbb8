"""Fixtures for tests that run the `sluice` command as a user would."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from cluster import Servers, make_graph
from links import make_social, make_triples
from stored import Importer

ROOT = Path(__file__).resolve().parents[2]


class Sluice:
    """`sluice("info", data)` returns the command's JSON; `sluice.fails(...)` its error text."""

    path = Path(os.environ.get("SLUICE_BIN", ROOT / "build/bin/sluice"))

    def command(self, *arguments):
        return [str(word) for word in (self.path, *arguments)]

    def run(self, *arguments, **options):
        return subprocess.run(
            self.command(*arguments), capture_output=True, text=True, timeout=500, **options
        )

    def __call__(self, *arguments, **options):
        done = self.run(*arguments, "--json", **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def fails(self, *arguments, code=2, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == code, done.stderr
        assert done.stdout == ""
        assert "error: " in done.stderr
        return done.stderr

    def least_memory(self, *arguments):
        """In bytes: what a command that is refused at 1 MiB says it needs."""
        message = self.fails(*arguments, "--memory", "1MiB")
        return int(message.split("raise it to ")[1].split("MiB")[0]) << 20


@pytest.fixture(scope="session")
def sluice():
    return Sluice()


@pytest.fixture
def servers(sluice):
    """`servers.start(folder, role, *flags)` starts one on loopback, until the test ends."""
    with Servers(sluice) as started:
        yield started


@pytest.fixture(scope="session")
def weighted_graph(sluice, tmp_path_factory):
    """6,000 nodes with 37 features, weighted edges, a hub, and 4,097 to train. Do not change it."""
    return make_graph(sluice, tmp_path_factory.mktemp("weighted"))


@pytest.fixture(scope="session")
def weighted_parts(sluice, weighted_graph):
    sluice("partition", weighted_graph, "--parts", 5, "--out", weighted_graph.parent / "parts")
    return weighted_graph.parent / "parts"


@pytest.fixture(scope="session")
def social(sluice, tmp_path_factory):
    """640 nodes in 8 groups, with text ids, labels and no features. Do not change it."""
    return make_social(sluice, tmp_path_factory.mktemp("social"))


@pytest.fixture(scope="session")
def triples(sluice, tmp_path_factory):
    """A data set of 320 nodes and 3 relations, and its lists of triples. Do not change it."""
    return make_triples(sluice, tmp_path_factory.mktemp("triples"))


@pytest.fixture
def load(sluice, tmp_path):
    """`load(*flags)` imports files that `load.write` has made, and reads the data set back."""
    return Importer(sluice, tmp_path)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SLUICE_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SLUICE_TEST_DATA names no folder of real graphs")
    return Path(folder)


@pytest.fixture(scope="session")
def real_graph(sluice, real_data, tmp_path_factory):
    """A function from the name of a real graph to its data set."""
    home = tmp_path_factory.mktemp("real")

    def imported(name):
        if not (home / name).exists():
            raw = real_data / name
            files = ["--edges", raw / "edges.csv.gz", "--features", raw / "features.npy.gz"]
            files += ["--labels", raw / "labels.csv", "--split", raw / "split.csv"]
            sluice("import", home / name, "--undirected", *files)
        return home / name

    return imported


@pytest.fixture(scope="session")
def small_graph(sluice, tmp_path_factory):
    """A generated data set of 55,500 nodes and 35 MB. Do not change it."""
    data = tmp_path_factory.mktemp("small") / "data"
    sluice("generate", data, "--scale", 0.0005)
    return data


@pytest.fixture(scope="session")
def small_run(sluice, small_graph):
    """A finished run on `small_graph`. Do not change it."""
    run = small_graph.parent / "run"
    sluice("train", small_graph, "--out", run, "--fanout", "4,4", "--hidden", 32, "--epochs", 2)
    return run
