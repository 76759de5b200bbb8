"""`import --schema` and `append`, as commands. tests/storage/relational checks what they store."""

import os
import random
import shutil
import subprocess

import numpy as np
import pytest

SHOP = """
nodes:
  users: {file: users.csv, id: user_id, time: joined}
  orders: {file: orders.csv, time: placed_at, references: {user_id: users}}
"""


def write_shop(folder, users, orders):
    """`users` is a range. The orders name any user up to its end."""
    folder.mkdir()
    (folder / "graph.yaml").write_text(SHOP)
    (folder / "users.csv").write_text(
        "user_id,joined,age\n" + "".join(f"u{i},{i},{i % 60}.5\n" for i in users)
    )
    buyers = np.random.default_rng(0).integers(users.stop, size=orders).tolist()
    (folder / "orders.csv").write_text(
        "user_id,placed_at,price\n"
        + "".join(f"u{user},{1000 * users.stop + i},{i % 90}.5\n" for i, user in enumerate(buyers))
    )
    return folder / "graph.yaml"


def inodes(folder):
    return {path.stat().st_ino: path.stat().st_size for path in folder.iterdir()}


def test_a_child_shares_its_parents_bytes_and_outlives_it(sluice, tmp_path):
    parent, child = tmp_path / "parent", tmp_path / "child"
    sluice("import", parent, "--schema", write_shop(tmp_path / "all", range(10_000), 100_000))
    more = write_shop(tmp_path / "more", range(10_000, 10_100), 1000)
    report = sluice("append", parent, "--schema", more, "--out", child)
    assert report["node_types"] == {"orders": 101_000, "users": 10_100}
    assert report["edge_types"] == {"orders.user_id": 101_000, "rev_orders.user_id": 101_000}
    old = inodes(parent)
    new = sum(size for inode, size in inodes(child).items() if inode not in old)
    assert new < 0.05 * sum(old.values())
    shutil.rmtree(parent)
    sluice("verify", child.rename(tmp_path / "moved"))


def test_bad_rows_are_refused_by_file_and_line_and_leave_nothing(sluice, tmp_path):
    parent = tmp_path / "parent"
    digest = sluice("import", parent, "--schema", write_shop(tmp_path / "all", range(50), 50))[
        "digest"
    ]
    more = write_shop(tmp_path / "more", range(50, 55), 5)
    with open(tmp_path / "more/orders.csv", "a") as orders:
        orders.write("u77,9000,1.5\nu3,03/04/2026,1.5\n")
    error = sluice.fails("append", parent, "--schema", more, "--out", tmp_path / "child")
    assert 'orders.csv:7: node "u77"' in error
    assert 'orders.csv:8: column "placed_at"' in error
    sluice.fails("append", parent, "--schema", more, "--out", parent, "--force")
    assert sorted(os.listdir(tmp_path)) == ["all", "more", "parent"]
    sluice("verify", parent)
    assert sluice("info", parent)["digest"] == digest


def test_a_killed_append_resumes_and_ends_as_an_unbroken_one(sluice, tmp_path):
    parent, child = tmp_path / "parent", tmp_path / "child"
    sluice("import", parent, "--schema", write_shop(tmp_path / "all", range(1000), 1000))
    more = write_shop(tmp_path / "more", range(1000, 50_000), 200_000)
    command = ["append", parent, "--schema", more, "--out", child, "--force"]
    unbroken = sluice(*command)
    moments = random.Random(0)
    for _ in range(3):
        shutil.rmtree(child)
        with subprocess.Popen(
            sluice.command(*command, "--quiet"), stdout=subprocess.DEVNULL
        ) as job:
            try:
                job.wait(0.1 + moments.uniform(0, unbroken["seconds"]))
            except subprocess.TimeoutExpired:
                job.kill()
        sluice("verify", parent)
        assert sluice(*command)["digest"] == unbroken["digest"]
        assert sorted(os.listdir(tmp_path)) == ["all", "child", "more", "parent"]


@pytest.mark.parametrize(
    ("name", "node_types", "edge_types"),
    [("f1", 9, 26), ("imdb", 3, 4), ("collegemsg", 1, 2), ("gowalla", 2, 2)],
)
def test_real_tables_import_as_they_are(sluice, real_data, tmp_path, name, node_types, edge_types):
    report = sluice("import", tmp_path / name, "--schema", real_data / name / "graph.yaml")
    assert (len(report["node_types"]), len(report["edge_types"])) == (node_types, edge_types)
    assert all(report["edge_types"].values())
    sluice("verify", tmp_path / name)
