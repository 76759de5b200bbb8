"""An append to a data set of one type holds what one import of all the files does."""

import shutil

import numpy as np
import pandas as pd
import pytest

NODES, OLD = 300, 240


def write_graph(folder, nodes, pairs, table, spell):
    folder.mkdir()
    edges = pd.DataFrame({"src": map(spell, pairs[:, 0]), "dst": map(spell, pairs[:, 1])})
    edges.assign(weight=1 + pairs.sum(1) % 5).to_csv(folder / "edges.csv", index=False)
    table.iloc[nodes].to_csv(folder / "nodes.csv", index=False)
    files = ["--edges", folder / "edges.csv", "--features", folder / "nodes.csv"]
    return [*files, "--label-column", "label", "--split-ratio", "0.6,0.2,0.2"]


@pytest.mark.parametrize(
    "spell", [int, lambda i: i * 7 % 307, "n{}".format], ids=["rows", "integers", "text"]
)
@pytest.mark.parametrize("direction", ["--undirected", "--directed"])
def test_a_run_predicts_the_same_on_a_child_and_on_one_import(sluice, tmp_path, spell, direction):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(NODES, 3)).round(2), columns=["x", "y", "z"])
    table.insert(0, "id", [spell(i) for i in range(NODES)])
    table["label"] = random.choice(["a", "b", "c"], NODES)
    old, new = random.integers(OLD, size=(1500, 2)), random.integers(NODES, size=(600, 2))
    changed = table.assign(x=table.x + (np.arange(NODES) >= OLD - 10))
    parent, child, whole, run = (tmp_path / name for name in ("parent", "child", "whole", "run"))
    plain = [direction, "--feature-scaling", "none"]
    sluice("import", parent, *write_graph(tmp_path / "a", range(OLD), old, table, spell), *plain)
    overlapping = np.vstack([old[:50], new])
    more = write_graph(tmp_path / "b", range(OLD - 10, NODES), overlapping, changed, spell)
    appended = sluice("append", parent, "--out", child, *more)
    everything = write_graph(tmp_path / "c", range(NODES), np.vstack([old, new]), changed, spell)
    imported = sluice("import", whole, *everything, *plain)
    for key in ("nodes", "edges", "max_degree", "classes", "train", "valid", "test"):
        assert appended[key] == imported[key], key

    sluice("train", parent, "--out", run, "--model", "gcn", "--hidden", 8, "--epochs", 2)
    shutil.rmtree(parent)
    sluice("verify", child)
    scores = []
    for data in (child, whole):
        sluice(
            "predict", run, "--dataset", data, "--scores", "--out", tmp_path / "p.csv", "--force"
        )
        scores.append(pd.read_csv(tmp_path / "p.csv", index_col="node").sort_index())
    pd.testing.assert_frame_equal(*scores, atol=1e-5)


def test_held_out_triples_that_come_again_are_held_out_once(sluice, tmp_path):
    def files(stop):
        paths = [tmp_path / f"{name}.csv" for name in ("train", "valid", "test")]
        for step, path in enumerate(paths, 1):
            rows = (f"n{i},r{i % 2},n{(i + step) % 20}\n" for i in range(20 if step == 1 else stop))
            path.write_text("head,relation,tail\n" + "".join(rows))
        return ["--triples", *paths]

    sluice("import", tmp_path / "parent", *files(5))
    report = sluice("append", tmp_path / "parent", "--out", tmp_path / "child", *files(7))
    assert (report["edges"], report["valid_triples"], report["test_triples"]) == (20, 7, 7)
