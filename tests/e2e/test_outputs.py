"""Predictions and embeddings under the user's ids and label names."""

import csv
import gzip
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from stored import Importer

IDS = ["=1+1", "@cmd", "-x", "-7", 'say "hi", all', "two\nlines", " zoë ", "007", "7"]
IDS += [f"n{i}" for i in range(91)]
CLASSES = ["+good", "bad, very"]
RECIPE = ["--fanout", "all,all", "--hidden", 8, "--epochs", 40, "--lr", 0.05, "--dropout", 0]


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
    return path


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))[1:]


def graph_flags(folder, count, columns):
    """The class shows only in `size`, which is far from 0. Each part of the graph has two nodes."""
    nodes = [
        {
            "id": name,
            "size": 5000 + i // 50 * 90 + i % 10,
            "kind": "abc"[i * 3 // 100],
            "label": CLASSES[i // 50],
        }
        for i, name in enumerate(IDS[:count])
    ]
    write_csv(
        folder / "n.csv", [columns, *([node[column] for column in columns] for node in nodes)]
    )
    write_csv(folder / "e.csv", [("src", "dst"), *zip(IDS[:count:2], IDS[1:count:2], strict=True)])
    return ["--edges", "e.csv", "--features", "n.csv", "--categorical", "kind", "--undirected"]


@pytest.fixture(scope="module")
def run(sluice, tmp_path_factory):
    folder = tmp_path_factory.mktemp("named")
    flags = graph_flags(folder, 100, ["id", "size", "kind", "label"])
    data = Importer(sluice, folder)(*flags, "--feature-scaling", "standard", "--split-ratio", "1")
    sluice("train", data.folder, "--out", folder / "run", *RECIPE)
    return folder / "run"


@pytest.fixture
def predict(sluice, run, tmp_path):
    def to(name, *flags, command="predict"):
        sluice(command, run, "--out", tmp_path / name, "--force", *flags)
        return tmp_path / name

    return to


def test_predictions_carry_ids_and_labels_in_every_format(predict):
    expected = {name: CLASSES[i // 50] for i, name in enumerate(IDS)}
    rows = read_csv(predict("p.csv", "--raw-text"))
    assert {node: label for node, label, _ in rows} == expected
    rows = [(node, label, float(np.float32(score))) for node, label, score in rows]
    assert [tuple(row.values()) for row in pq.read_table(predict("p.parquet")).to_pylist()] == rows
    assert np.load(predict("p.npy")).tolist() == rows


def test_text_that_a_spreadsheet_would_run_stays_text(predict):
    labels = {node: label for node, label, _ in read_csv(predict("p.csv"))}
    assert set(labels) == {"'=1+1", "'@cmd", "'-x", *IDS[3:]}
    assert set(labels.values()) == {"'+good", "bad, very"}


def test_listed_nodes_keep_their_order_and_an_unknown_one_is_named(sluice, run, predict, tmp_path):
    listed = ["n90", "7", "=1+1", "n90", "007", "two\nlines"]
    nodes = write_csv(tmp_path / "nodes.csv", [["node"], *([name] for name in listed)])
    assert [row[0] for row in read_csv(predict("p.csv", "--nodes", nodes, "--raw-text"))] == listed
    nodes.write_text("n1\n\n07\n")
    assert 'nodes.csv:3: node "07" is not in' in sluice.fails(
        "predict", run, "--out", tmp_path / "q.csv", "--nodes", nodes
    )


def test_export_writes_the_same_embeddings_in_every_format(sluice, run, predict, tmp_path):
    matrix = np.load(predict("e.npy", command="export"))
    ids = np.load(tmp_path / "e.ids.npy").tolist()
    assert (sorted(ids), matrix.shape) == (sorted(IDS), (100, 8))
    assert pq.read_table(predict("e.parquet", command="export")).to_pydict() == {
        "node": ids,
        "embedding": matrix.tolist(),
    }
    rows = read_csv(predict("e.csv", "--raw-text", command="export"))
    assert [row[0] for row in rows] == ids
    assert np.array_equal(np.float32([row[1:] for row in rows]), matrix)
    assert "write .parquet instead" in sluice.fails("export", run, "--out", tmp_path / "e.txt")
    assert not list(tmp_path.glob("e.txt*"))


def test_integer_ids_stay_integers_over_many_batches(sluice, small_run, tmp_path):
    for name in ("e.txt", "e.npy", "e.parquet"):
        sluice("export", small_run, "--out", tmp_path / name)
    matrix = np.load(tmp_path / "e.npy")
    assert not (tmp_path / "e.ids.npy").exists()
    assert (tmp_path / "e.txt").read_text().startswith("55500 32\n0 ")
    assert np.array_equal(np.loadtxt(tmp_path / "e.txt", np.float32, skiprows=1)[:, 1:], matrix)
    table = pq.read_table(tmp_path / "e.parquet").to_pydict()
    assert table == {"node": list(range(55_500)), "embedding": matrix.tolist()}


@pytest.mark.parametrize("scaling", ["none", "standard"])
def test_another_data_set_is_given_the_columns_and_scaling_of_training(load, predict, scaling):
    # It has other means, lacks a category and the labels, and has its columns in another order.
    other = load(
        *graph_flags(load.folder, 60, ["kind", "size", "id"]), "--feature-scaling", scaling
    )
    trained = {node: (label, float(score)) for node, label, score in read_csv(predict("a.csv"))}
    rows = read_csv(predict("b.csv", "--dataset", other.folder))
    assert len(rows) == 60
    for node, label, score in rows:
        assert (label, float(score)) == (
            trained[node][0],
            pytest.approx(trained[node][1], abs=1e-5),
        )


def test_features_that_cannot_be_matched_and_a_lost_schema_are_errors(load, run):
    flags = graph_flags(load.folder, 60, ["id", "size", "kind"])
    command = ["predict", run, "--out", load.folder / "p.csv", "--dataset", load.folder / "set"]
    load(*flags, "--feature-columns", "none")
    assert 'lacks the model\'s numeric column "size"' in load.sluice.fails(*command)
    load(*flags, "--feature-scaling", "l2")
    assert "no --feature-scaling" in load.sluice.fails(*command)
    (shutil.copytree(run, load.folder / "copy") / "schema.json").unlink()
    assert "schema.json" in load.sluice.fails("verify", load.folder / "copy")


def test_missing_values_become_the_training_mean_or_are_refused(load):
    def imported(name, values, *flags):
        rows = "".join(f"{i},{value},{i % 2},train\n" for i, value in enumerate(values))
        files = ["--edges", load.write("e.csv", "2,3\n")]
        files += ["--features", load.write("n.csv", "id,x,label,split\n" + rows)]
        return load(*files, "--missing-values", "fill", *flags, name=name).folder

    def first_score(data):
        load.sluice(*predict, data, "--force")
        return read_csv(load.folder / "p.csv")[0]

    standard = ["--feature-scaling", "standard"]
    run, trained = load.folder / "run", imported("a", ["", 10, 20, 60], *standard)
    load.sluice("train", trained, "--out", run, "--fanout", 2, "--epochs", 1)
    predict = ["predict", run, "--out", load.folder / "p.csv", "--dataset"]
    unscaled = imported("b", ["", 1, 2, 6], "--feature-scaling", "none")
    assert "--feature-scaling standard" in load.sluice.fails(*predict, unscaled)
    assert first_score(imported("c", ["", 1, 2, 6], *standard)) == first_score(trained)
    for values in (["", "", "", ""], ["", 1, 0, 1]):
        filled = [value if value != "" else 30 for value in values]
        assert first_score(imported("d", values)) == first_score(imported("e", filled))


def test_linqs_cora_trains_from_its_raw_files_and_answers_in_words(load, real_data):
    raw, run = real_data / "raw-samples/cora", load.folder / "run"
    flags = ["--edges", raw / "cora.cites", "--features", raw / "cora.content.gz", "--undirected"]
    data = load(*flags, "--split-ratio", "0.6,0.2,0.2")
    load.sluice(
        "train",
        data.folder,
        "--out",
        run,
        "--fanout",
        "all,all",
        "--hidden",
        32,
        "--epochs",
        15,
        "--lr",
        0.01,
    )
    load.sluice("predict", run, "--out", load.folder / "p.csv", "--split", "test")
    with gzip.open(raw / "cora.content.gz", "rt") as file:
        truth = {row[0]: row[-1] for row in map(str.split, file)}
    rows = read_csv(load.folder / "p.csv")
    assert {row[0] for row in rows} == {n for n, split in data.splits().items() if split == "test"}
    assert np.mean([truth[node] == label for node, label, _ in rows]) > 0.8
