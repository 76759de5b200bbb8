"""What `predict` is given: lists of ids that Sluice wrote itself, and another data set."""

import numpy as np
import pandas as pd
import pytest
import sluice as api
from links import read, write

FORMULAS = ["=sum", "+44 20", "-x", "@ann", "-7", "plain"]
GUARDED = ["'=sum", "'+44 20", "'-x", "'@ann", "-7", "plain"]


def imported(sluice, folder, ids, *flags, weighted=False):
    folder.mkdir(exist_ok=True)
    ring = [(a, b, 2.5)[: 2 + weighted] for a, b in zip(ids, np.roll(ids, 1), strict=True)]
    edges = write(folder / "e.csv", "src,dst,weight" if weighted else "src,dst", ring)
    nodes = [(node, i / 7, i % 2, "train") for i, node in enumerate(ids)]
    features = write(folder / "n.csv", "node,x,label,split", nodes)
    sluice("import", folder / "data", "--edges", edges, "--features", features, *flags)
    return folder / "data"


@pytest.mark.parametrize("ids", [FORMULAS, GUARDED], ids=["formulas", "apostrophes of their own"])
@pytest.mark.parametrize("flags", [[], ["--scores"], ["--embeddings"], ["--raw-text"]], ids=str)
def test_our_own_csv_is_a_list_of_nodes(sluice, tmp_path, ids, flags):
    data, run = imported(sluice, tmp_path, ids, "--undirected"), tmp_path / "run"
    sluice("train", data, "--out", run, "--fanout", "all,all", "--hidden", 4, "--epochs", 1)
    sluice("predict", run, "--out", tmp_path / "all.csv", *flags)
    sluice("predict", run, "--nodes", tmp_path / "all.csv", "--out", tmp_path / "again.parquet")
    assert sorted(pd.read_parquet(tmp_path / "again.parquet").node) == sorted(ids)
    predictor = api.Predictor(run, memory="256MiB")
    assert predictor.predict(GUARDED) == predictor.predict(ids)


def test_our_own_links_are_pairs_queries_and_held_out_links(sluice, tmp_path):
    data, run = imported(sluice, tmp_path, FORMULAS, "--undirected"), tmp_path / "run"
    train = ["train", data, "--task", "link", "--model", "none", "--hidden", 4, "--epochs", 1]
    sluice(*train, "--out", run, "--edge-split", "1,0,0")
    top = tmp_path / "top.csv"
    sluice("predict", run, "--top", 1, "--out", top)
    assert {row[0] for row in read(top)} == set(GUARDED)
    sluice("predict", run, "--pairs", top, "--out", tmp_path / "pairs.csv")
    sluice("predict", run, "--top", 1, "--nodes", top, "--out", tmp_path / "again.csv")
    assert read(tmp_path / "pairs.csv") == read(tmp_path / "again.csv") == read(top)
    assert sluice(*train, "--out", tmp_path / "held", "--test-edges", top)["links"]["test"] == 6
    swapped = write(tmp_path / "swapped.csv", "target,user", [("-7", "plain")])
    assert "needs src, dst" in sluice.fails(
        "predict", run, "--pairs", swapped, "--out", top, "--force"
    )


@pytest.mark.parametrize(
    ("model", "direction", "weighted", "missing"),
    [
        ("gcn", "--undirected", False, "no edge weights"),
        ("sage", "--directed", True, "without --undirected"),
        ("sage", "--undirected", False, None),
        ("none", "--directed", False, None),
    ],
)
def test_edges_that_lack_what_the_model_relies_on_are_refused(
    sluice, tmp_path, model, direction, weighted, missing
):
    old = imported(sluice, tmp_path / "old", FORMULAS, "--undirected", weighted=True)
    new = imported(sluice, tmp_path / "new", FORMULAS, direction, weighted=weighted)
    run = tmp_path / "run"
    sluice("train", old, "--out", run, "--model", model, "--fanout", 2, "--epochs", 1)
    predict = ["predict", run, "--dataset", new, "--out", tmp_path / "p.csv"]
    if missing:
        assert missing in sluice.fails(*predict)
        with pytest.raises(api.Error, match=missing):
            api.Predictor(run, dataset=new, memory="256MiB")
    assert sluice(*predict, *["--other-edges"] * bool(missing))["nodes"] == 6
    predictor = api.Predictor(run, dataset=new, other_edges=bool(missing), memory="256MiB")
    expected = next(float(row[2]) for row in read(tmp_path / "p.csv") if row[0] == "plain")
    assert predictor.predict(["plain"])[0].score == pytest.approx(expected, abs=1e-5)


def test_a_mask_chooses_rows_and_is_never_read_as_ids(sluice, tmp_path):
    mask = np.array([False, False, True, False, True, False])
    for name, ids in (("rows", list("012345")), ("names", FORMULAS)):
        data = imported(sluice, tmp_path / name, ids, "--undirected")
        sluice("train", data, "--out", tmp_path / name / "run", "--fanout", 2, "--epochs", 1)
    engine = api.Engine("256MiB")
    engine.predict(tmp_path / "rows/run", tmp_path / "p.csv", nodes=mask)
    assert [row[0] for row in read(tmp_path / "p.csv")] == ["2", "4"]
    for name, nodes in (("rows", mask[1:]), ("names", mask)):
        with pytest.raises(api.Error, match="is a mask"):
            engine.predict(tmp_path / name / "run", tmp_path / "q.csv", nodes=nodes)
