"""OGB's and GraphBolt's folders of several types import as the same graph in tables does."""

import numpy as np
import pandas as pd
import pytest
import yaml

RANDOM = np.random.default_rng(0)
COUNTS = {"author": 45, "paper": 60}  # The last five authors have no edges.
FEATURES = RANDOM.integers(-8, 8, (60, 4)).astype(np.float32) / 4
LABELS = RANDOM.integers(3, size=60)
SPLITS = dict(
    zip(("train", "valid", "test"), np.split(RANDOM.permutation(55), [35, 45]), strict=True)
)
EDGES = {
    (src, name, "paper"): np.stack(np.divmod(RANDOM.choice(40 * 60, 200, replace=False), 60))
    for src, name in (("author", "writes"), ("paper", "cites"))
}


def save(path, array, header=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(array).to_csv(path, header=header, index=False)


def write_ogb(folder):
    save(folder / "raw/num-node-dict.csv.gz", [COUNTS], header=True)
    save(folder / "raw/triplet-type-list.csv.gz", list(EDGES))
    for key, pairs in EDGES.items():
        save(folder / "raw/relations" / "___".join(key) / "edge.csv.gz", pairs.T)
    save(folder / "raw/node-feat/paper/node-feat.csv.gz", FEATURES)
    save(folder / "raw/node-label/paper/node-label.csv.gz", LABELS)
    for name, nodes in SPLITS.items():
        save(folder / f"split/time/paper/{name}.csv.gz", nodes)
    return "--ogb"


def write_graphbolt(folder, edges=EDGES):
    def array(name, values, /, **more):
        np.save(folder / f"{name}.npy", values)
        return {"format": "numpy", "path": f"{name}.npy", **more}

    folder.mkdir()
    task = {"name": "paper"}
    for key, (name, nodes) in zip(
        ("train_set", "validation_set", "test_set"), SPLITS.items(), strict=True
    ):
        data = [array(name, nodes, name="seeds"), array(f"{name}-y", LABELS[nodes], name="labels")]
        task[key] = [{"type": "paper", "data": data}]
    metadata = {
        "graph": {
            "nodes": [{"type": name, "num": count} for name, count in COUNTS.items()],
            "edges": [array(key[1], pairs, type=":".join(key)) for key, pairs in edges.items()],
        },
        "feature_data": [
            array(name, values, domain="node", type="paper", name=name)
            for name, values in (("feat", FEATURES), ("label", LABELS))
        ],
        "tasks": [task],
    }
    (folder / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    return "--graphbolt"


def write_tables(folder):
    folder.mkdir()
    pd.DataFrame({"id": range(45)}).to_parquet(folder / "author.parquet")
    pd.DataFrame({"id": range(60), "feat": list(FEATURES)}).to_parquet(folder / "paper.parquet")
    rows = [(node, name, LABELS[node]) for name, nodes in SPLITS.items() for node in nodes]
    save(folder / "task.csv", rows, header=["id", "split", "label"])
    schema = {
        "nodes": {name: {"file": f"{name}.parquet", "id": "id"} for name in COUNTS},
        "edges": {},
        "tasks": {
            "paper": {
                "file": "task.csv",
                "node": {"id": "paper"},
                "label": "label",
                "split": "split",
            }
        },
    }
    for (src, name, dst), pairs in EDGES.items():
        save(folder / f"{name}.csv", pairs.T, header=["a", "b"])
        schema["edges"][name] = {"file": f"{name}.csv", "src": {"a": src}, "dst": {"b": dst}}
    (folder / "graph.yaml").write_text(yaml.safe_dump(schema))
    return folder / "graph.yaml"


@pytest.mark.parametrize("write", [write_ogb, write_graphbolt])
def test_a_typed_layout_trains_to_the_weights_that_its_tables_do(sluice, tmp_path, write):
    report = sluice("import", tmp_path / "data", write(tmp_path / "raw"), tmp_path / "raw")
    known = sluice("import", tmp_path / "known", "--schema", write_tables(tmp_path / "tables"))
    assert report["node_types"] == COUNTS
    assert report["edge_types"] == known["edge_types"]
    digests = {
        sluice("train", tmp_path / name, "--out", tmp_path / f"{name}-run", "--epochs", 2)[
            "weights_digest"
        ]
        for name in ("data", "known")
    }
    assert len(digests) == 1


@pytest.mark.parametrize(
    ("file", "values", "words"),
    [
        ("raw/node-feat/paper/node-feat.csv.gz", FEATURES[:-1], "the counts differ from row 59"),
        ("split/time/paper/test.csv.gz", [60], 'test.csv.gz:1: node "60" is not among'),
        ("split/time/paper/test.csv.gz", SPLITS["train"][:1], "in two splits"),
        ("raw/relations/paper___cites___paper/edge.csv.gz", [[1, 2], [3, 60]], "edge.csv.gz"),
    ],
)
def test_arrays_that_disagree_are_named(sluice, tmp_path, file, values, words):
    write_ogb(tmp_path / "raw")
    save(tmp_path / "raw" / file, values)
    assert words in sluice.fails("import", tmp_path / "data", "--ogb", tmp_path / "raw")
    assert not (tmp_path / "data").exists()


def test_a_stored_reverse_is_kept_and_no_other_is_added(sluice, tmp_path):
    turned = {("paper", "rev_writes", "author"): EDGES["author", "writes", "paper"][::-1, :150]}
    write_graphbolt(tmp_path / "raw", EDGES | turned)
    counts = sluice("import", tmp_path / "data", "--graphbolt", tmp_path / "raw")["edge_types"]
    assert counts.keys() == {"cites", "rev_cites", "writes", "paper__rev_writes__author"}
    assert (counts["writes"], counts["paper__rev_writes__author"]) == (200, 150)
