"""A Predictor agrees with `sluice predict`, from Python and from the C++ examples."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sluice as api
from conftest import ROOT

NODES, DIM = 500, 12
NAMES = np.array([f"n{i * 7919 % 1000}" for i in range(NODES)])


def make(folder, nodes=NODES, **flags):
    """Node 499 only receives messages, so without it the others compute the same."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((NODES, DIM), np.float32) * 3 + 1
    edges = np.stack([rng.integers(NODES - 1, size=4000), rng.integers(NODES, size=4000)], 1)
    table = pd.DataFrame(x, pd.Index(NAMES, name="id"), [f"f{i}" for i in range(DIM)])
    table["label"] = np.array(["red", "green", "blue"])[x[:, :3].argmax(1)]
    kept = pd.DataFrame(NAMES[edges[edges[:, 1] < nodes]], columns=["src", "dst"])
    api.Engine().import_graph(
        folder, edges=kept, features=table[:nodes], split_ratio=[0.6, 0.2, 0.2], **flags
    )
    return x[-1], NAMES[edges[edges[:, 1] == NODES - 1, 0]]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("predictor")
    make(home / "data")
    api.Engine().train(
        home / "data", home / "run", fanout=[3, 3], hidden=16, epochs=3, batch_size=50
    )
    return home / "run"


def values(predictions):
    return np.array([one.values for one in predictions])


@pytest.mark.parametrize("model", ["sage", "gcn", "gat", "gin", "sgc", "none"])
def test_known_and_new_nodes_get_what_predict_gives(tmp_path, model):
    engine = api.Engine()
    features, neighbours = make(tmp_path / "data", feature_scaling="standard")
    make(tmp_path / "older", NODES - 1)
    run, out = tmp_path / "run", tmp_path / "out.csv"
    engine.train(tmp_path / "data", run, model=model, fanout=[3, 3], hidden=16, epochs=2)
    engine.predict(run, out, scores=True)
    expected = pd.read_csv(out, index_col=0).loc[NAMES].to_numpy()
    known = api.Predictor(run, fanout=[-1, -1]).predict(NAMES)
    np.testing.assert_allclose(values(known), expected, atol=1e-5)
    older = api.Predictor(run, fanout=[-1, -1], dataset=tmp_path / "older")
    new = older.predict_new(features, neighbours)
    np.testing.assert_allclose(new.values, expected[-1], atol=1e-5)
    assert (new.label, new.score) == (older.labels[np.argmax(new.values)], max(new.values))


def test_an_answer_is_the_same_alone_in_a_list_from_any_thread_and_at_any_budget(run):
    expected = api.Predictor(run).predict(NAMES)
    with pytest.raises(api.Error) as raised:
        api.Predictor(run, memory="512KiB")
    least = int(re.search(r"raise it to (\d+)MiB", str(raised.value))[1])
    for memory in (least, least + 1, least + 8, 256):
        predictor = api.Predictor(run, memory=f"{memory}MiB", threads=4)
        with ThreadPoolExecutor(8) as pool:
            found = list(pool.map(predictor.predict, NAMES[:, None]))
        assert [one for (one,) in found] == expected
        assert predictor.predict([*NAMES[::-1], NAMES[0]]) == [*expected[::-1], expected[0]]


def test_partitioned_data_embeddings_and_learned_inputs(social, tmp_path):
    engine = api.Engine()
    engine.partition(social, parts=3, out=tmp_path / "parts")
    run, out = tmp_path / "run", tmp_path / "out.csv"
    engine.train(tmp_path / "parts", run, dim=16, fanout=[3, 3], hidden=8, epochs=1)
    engine.predict(run, out, embeddings=True)
    expected = pd.read_csv(out, index_col=0)
    predictor = api.Predictor(run, fanout=[-1, -1], embeddings=True)
    np.testing.assert_allclose(values(predictor.predict(expected.index)), expected, atol=1e-4)
    with pytest.raises(api.Error, match="learned inputs"):
        predictor.predict_new([], [])


def test_a_bad_request_harms_no_other(run):
    predictor = api.Predictor(run, threads=1)
    before = predictor.predict(NAMES[:5])
    for request in (
        lambda: predictor.predict([NAMES[0], "nobody"]),
        lambda: predictor.predict([""]),
        lambda: predictor.predict(NAMES[0]),
        lambda: predictor.predict_new([1.0], []),
        lambda: predictor.predict_new([np.nan] * DIM, []),
        lambda: predictor.predict_new([0] * DIM, ["nobody"]),
    ):
        with pytest.raises(api.Error):
            request()
    assert predictor.predict(NAMES[:5]) == before
    assert predictor.predict_new([0] * DIM, []).label in predictor.labels


def test_the_service_example(run):
    new = f"new {'0.5 ' * DIM}from n0 n919"
    requests = "\n".join([*NAMES, "nobody", new]) + "\n"
    out = subprocess.check_output(
        [ROOT / "build/bin/sluice_service_example", run], input=requests, text=True
    )
    replies = dict(line.split("\t")[:2] for line in out.splitlines())
    predictor = api.Predictor(run)
    assert [replies[name] for name in NAMES] == [one.label for one in predictor.predict(NAMES)]
    assert replies[new] == predictor.predict_new([0.5] * DIM, ["n0", "n919"]).label
    assert replies["nobody"] == "error"


def test_the_example_with_its_own_model_and_layer_learns(tmp_path):
    out = subprocess.check_output(
        [ROOT / "build/bin/sluice_own_model_example", tmp_path], text=True
    )
    scores = [float(line.split()[-1]) for line in out.splitlines()]
    assert len(scores) == 2
    assert min(scores) > 0.85  # Its own features tell a node's class 0.7 of the time.
