"""Real labels train as well in any units, and everything that leaves the run is in the user's."""

import numpy as np
import pytest
import sluice as api
from node_tables import SMALL, import_nodes, predictions, thirds

NODES = 1000
SPLIT = thirds(NODES)
X, Z, NOISE = np.random.default_rng(0).standard_normal((3, NODES))
REAL = ["--label-kind", "real"]


@pytest.mark.parametrize(
    ("centre", "spread"), [(350_000, 90_000), (0.002, 1e-5), (-1e12, 1e11), (2000, 0.5)]
)
def test_any_units_are_learnt_and_given_back(sluice, tmp_path, centre, spread):
    y = (centre + spread * (X + NOISE / 10)).astype(np.float32).astype(float)
    data = import_nodes(sluice, tmp_path / "data", {"x": X}, {"price": y}, *REAL)
    run = tmp_path / "run"
    report = sluice("train", data, "--out", run, *SMALL, "--model", "none", "--lr", 0.02)
    test = SPLIT == "test"
    written = predictions(sluice, run).prediction.to_numpy()
    for scores, errors in (
        (report["test_scores"], (written - y)[test]),
        (report["trivial"]["test_scores"], y[SPLIT == "train"].mean() - y[test]),
    ):
        expected = {"rmse": np.sqrt((errors**2).mean()), "mae": np.abs(errors).mean()}
        assert scores == pytest.approx(expected, rel=1e-3)
    assert report["trivial"]["name"] == "the mean"
    assert report["test"] < 0.3 * spread
    assert api.Predictor(run).predict(["7"])[0].values[0] == pytest.approx(written[7])


@pytest.mark.parametrize("model", ["sage", "gcn", "gat", "gin", "sgc", "none"])
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_change_of_units_changes_only_the_units(sluice, tmp_path, model, precision):
    def learnt(units, shifts):
        labels = np.round(np.stack([X, Z], 1) * 64) / 64 * units + shifts
        data = import_nodes(sluice, tmp_path / "data", {"x": X, "z": Z}, labels, *REAL)
        flags = ["--model", model, "--precision", precision, "--epochs", 1, "--batch-size", 100]
        sluice("train", data, "--out", tmp_path / "run", *SMALL, *flags, "--force")
        return (predictions(sluice, tmp_path / "run").to_numpy() - shifts) / units

    np.testing.assert_allclose(learnt([4096, 1 / 256], [8192, -0.125]), learnt(1, 0), atol=5e-3)


def test_held_out_labels_have_no_say_in_the_scale(sluice, tmp_path):
    def digest(held_out):
        labels = {"y": np.where(SPLIT == "train", X + NOISE, held_out)}
        data = import_nodes(sluice, tmp_path / "data", {"x": X}, labels, *REAL)
        flags = ["--out", tmp_path / "run", *SMALL, "--epochs", 2, "--force"]
        return sluice("train", data, *flags)["weights_digest"]

    assert digest(X) == digest(1e6 * Z)


def test_a_constant_column_and_an_empty_one_do_no_harm(sluice, tmp_path):
    labels = {"price": 100 * X, "same": 7.5, "late": np.where(SPLIT == "train", np.nan, 0.5)}
    data = import_nodes(sluice, tmp_path / "data", {"x": X}, labels, *REAL)
    flags = ["--out", tmp_path / "run", *SMALL, "--metric", "mae", "--lr", 0.02]
    report = sluice("train", data, *flags)
    columns = {row["label"]: row for row in report["breakdown"]["labels"]}
    assert columns["price"]["rmse"] < 30 < columns["price"]["trivial-rmse"]
    assert columns["same"]["rmse"] < 0.1
    assert report["best_epoch"] == 1 + np.argmin([epoch["valid"] for epoch in report["epochs"]])


def test_a_resumed_run_keeps_its_scale(sluice, tmp_path):
    data = import_nodes(sluice, tmp_path / "data", {"x": X}, {"y": 5e4 + 1e3 * X}, *REAL)
    whole = sluice("train", data, "--out", tmp_path / "whole", *SMALL, "--epochs", 4)
    sluice("train", data, "--out", tmp_path / "run", *SMALL, "--epochs", 2)
    resumed = sluice("train", data, "--out", tmp_path / "run", "--resume", "--epochs", 4)
    assert (resumed["weights_digest"], resumed["test"]) == (whole["weights_digest"], whole["test"])
