"""Input that is damaged or past the limits, the memory budget, dry runs, and kills."""

import gzip
import io
import signal
import subprocess

import numpy as np
import pytest


def npy_header(shape, descr="<i8"):
    sink = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        sink, {"descr": descr, "fortran_order": False, "shape": shape}
    )
    return sink.getvalue()


MARKET = "%%MatrixMarket matrix coordinate pattern general\n"
REFUSED = {
    "huge.npy": (
        npy_header((10**12, 2)) + bytes(64),
        "claims (1000000000000, 2) of int64, which is 14.6 TiB",
    ),
    "huge.npy.gz": (gzip.compress(npy_header((2, 10**12)) + bytes(64)), "is truncated"),
    "short.npy.gz": (gzip.compress(npy_header((9, 2)) + bytes(64)), "is truncated"),
    "vast.npy": (npy_header((2**62, 2)), "the limit is 2^48"),
    "wide.npy": (npy_header((5, 70_000)), "the limit is 65536"),
    "header.npy": (b"\x93NUMPY\2\0\xff\xff\xff\xff{", "its header claims 4 GiB"),
    "objects.npy": (npy_header((1, 2), "|O"), "pickled"),
    "rounded.npy": (
        npy_header((1, 2), "<f4") + np.float32([1, 2**25]).tobytes(),
        "not surely an integer",
    ),
    "cut.csv.gz": (gzip.compress(b"1,2\n" * 999)[:-9], "is truncated"),
    "long-id.csv": ("src,dst\na," + "b" * 4097, ':2: "bbb'),
    "quote.csv": ('src,dst\n1,2\n3,"4\n5,6\n', ":3: a quote opens here"),
    "empty.csv": ("src,dst\n", "no nodes"),
    "binary.dat": (bytes(range(256)), "is not text"),
    "cut.parquet": (b"PAR1\x15" + bytes(99), "is damaged"),
    "cut.npz": (b"PK\3\4" + bytes(99), "is truncated"),
    "cut.mtx": (MARKET + "3 3 2\n1 2\n", "promises 2 entries, but it has 1"),
    "zero.mtx": (MARKET + "3 3 1\n0 2\n", ':3: the index "0" is not from 1 to 3'),
    "vast.mtx": (MARKET + f"{2**41} {2**41} 1\n1 2\n", "the limits are 2^40"),
    "cut.graph": ("3 2\n2\n1\n", "lists 2 ends"),
    "one-way.graph": ("3 1\n2\n3\n\n", "only one of its ends"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_bad_input_is_refused_by_name_and_leaves_nothing(load, name):
    content, reason = REFUSED[name]
    message = load.fails("--edges", load.write(name, content))
    assert f"error: {name}" in message
    assert reason in message


@pytest.mark.parametrize("spare", [0, 256 << 20])
def test_an_endless_line_is_refused(load, spare):
    budget = (
        load.sluice.least_memory("import", load.folder / "set", "--edges", "-") + (1 << 20) + spare
    )
    with subprocess.Popen(["bash", "-c", "yes | tr -d '\\n'"], stdout=subprocess.PIPE) as source:
        message = load.fails("--edges", "-", "--memory", budget, stdin=source.stdout)
    assert "standard input:1: a line here is longer than the limit of 64 MiB" in message


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    """The flags for 1.5 million edges over 300,000 text ids, with a node table: 100 MB."""
    folder, rng = tmp_path_factory.mktemp("warehouse"), np.random.default_rng(0)
    ids = [f"user-{value:020x}" for value in rng.integers(2**62, size=300_000).tolist()]
    ends = rng.integers(len(ids), size=(1_500_000, 2)).tolist()
    (folder / "e.csv").write_text("".join(f"{ids[a]},{ids[b]}\n" for a, b in ends))
    rows = (f"{name},{i % 7}.5,{i % 11},{i % 13},c{i % 5}\n" for i, name in enumerate(ids))
    (folder / "n.csv").write_text("id,a,b,c,label\n" + "".join(rows))
    return [
        "--edges",
        folder / "e.csv",
        "--features",
        folder / "n.csv",
        "--undirected",
        "--split-ratio",
        "0.5",
    ]


@pytest.fixture(scope="module")
def roomy(sluice, warehouse, tmp_path_factory):
    return sluice(
        "import",
        tmp_path_factory.mktemp("roomy") / "set",
        *warehouse,
        "--memory",
        "2GiB",
        "--threads",
        1,
    )


def test_the_smallest_budget_holds_and_gives_the_same_bytes_as_the_dry_run_foretold(
    load, warehouse, roomy
):
    budget = load.sluice.least_memory("import", load.folder / "set", *warehouse) + (1 << 20)
    estimate = load.sluice(
        "import", load.folder / "set", *warehouse, "--memory", budget, "--dry-run"
    )
    assert list(load.folder.iterdir()) == []
    load(*warehouse, "--memory", budget)
    assert load.report["digest"] == roomy["digest"]
    assert load.report["peak_rss_bytes"] <= budget
    assert load.report["scratch_bytes"] > 2 * roomy["scratch_bytes"]
    for key in ("nodes", "edges", "bytes", "scratch_bytes"):
        assert estimate[key] == pytest.approx(load.report[key], rel=0.25), key
    assert "--scratch-limit is 4 MiB" in load.fails(*warehouse, "--scratch-limit", "4MiB")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_import_resumes_and_leaves_no_litter(load, warehouse, roomy, ending):
    command = load.sluice.command("import", "set", *warehouse, "--quiet")
    with subprocess.Popen(command, cwd=load.folder) as process:
        while process.poll() is None and not any(load.folder.glob("*/journal.json")):
            pass
        process.send_signal(ending)
    assert process.returncode != 0
    assert "no such data set" in load.sluice.fails("info", load.folder / "set")
    load(*warehouse)
    assert load.report["resumed_stages"] >= 1
    assert load.report["digest"] == roomy["digest"]
    assert [path.name for path in load.folder.iterdir()] == ["set"]
