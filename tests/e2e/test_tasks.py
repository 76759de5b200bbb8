"""Each kind of label trains, and the reported scores can be recomputed from the predictions."""

import csv

import numpy as np
import pyarrow.parquet as pq
import pytest

NODES = 3000
TEST = np.arange(2000, NODES)
MODEL = ["--fanout", "3,3", "--hidden", 32, "--batch-size", 100, "--lr", 0.01, "--dropout", 0.1]
X = np.random.default_rng(0).standard_normal((NODES, 6), np.float32)
NOISE = np.random.default_rng(1).standard_normal((NODES, 6), np.float32)


@pytest.fixture
def trained(sluice, tmp_path):
    """`trained(labels, *flags)` gives the report, and the predictions for the test nodes."""
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "edges.npy", np.random.default_rng(2).integers(NODES, size=(9000, 2)))
    files = ["--edges", tmp_path / "edges.npy", "--features", tmp_path / "x.npy"]
    for name, ids in {"train": range(1500), "valid": range(1500, 2000), "test": TEST}.items():
        np.save(tmp_path / f"{name}.npy", np.array(ids))
        files += [f"--{name}", tmp_path / f"{name}.npy"]

    def train(labels, *flags):
        if isinstance(labels, str):
            (path := tmp_path / "y.csv").write_text(labels)
        else:
            np.save(path := tmp_path / "y.npy", labels)
        sluice("import", tmp_path / "data", *files, "--labels", path, "--force")
        flags = flags if "--epochs" in flags else [*flags, "--epochs", 10]
        report = sluice(
            "train", tmp_path / "data", "--out", tmp_path / "run", *MODEL, *flags, "--force"
        )
        for name in ("out.csv", "out.parquet"):
            sluice(
                "predict",
                tmp_path / "run",
                "--out",
                tmp_path / name,
                "--split",
                "test",
                "--scores",
                "--force",
            )
        with (tmp_path / "out.csv").open(newline="") as file:
            header, *rows = csv.reader(file)
        values = np.array(rows, np.float32)
        table = pq.read_table(tmp_path / "out.parquet").to_pydict()
        assert list(table) == header
        np.testing.assert_array_equal(np.array(list(table.values()), np.float32).T, values)
        np.testing.assert_array_equal(values[:, 0], TEST)
        return report, header[1:], values[:, 1:]

    return train


def expected_scores(truth, predicted, scores):
    def f1(axis):
        return 2 * (truth & predicted).sum(axis) / (truth.sum(axis) + predicted.sum(axis))

    def auc(actual, score):
        return (np.sign(score[actual][:, None] - score[~actual]).mean() + 1) / 2

    aucs = list(map(auc, truth.T, scores.T))
    return {"micro-f1": f1(None), "macro-f1": f1(0).mean(), "roc-auc": np.mean(aucs)}


def test_classes_are_scored_over_the_labelled_nodes(trained):
    labels = (X + NOISE)[:, :4].argmax(1)
    labels[::7] = -1
    report, header, scores = trained(labels, "--metric", "roc-auc")
    assert header == [f"score_{i}" for i in range(4)]
    known = labels[TEST] >= 0
    truth, predicted = (
        np.eye(4, dtype=bool)[column[known]] for column in (labels[TEST], scores.argmax(1))
    )
    expected = expected_scores(truth, predicted, scores[known])
    expected["accuracy"] = expected["micro-f1"]
    assert report["test_scores"] == pytest.approx(expected, abs=1e-5)
    assert report["test"] == report["test_scores"]["roc-auc"] > 0.75


def test_several_labels_get_a_probability_each(trained):
    labels = X[:, :5] + NOISE[:, :5] / 2 > np.linspace(-1, 1, 5)
    report, _, scores = trained(labels, "--metric", "roc-auc")
    assert report["test_scores"] == pytest.approx(
        expected_scores(labels[TEST], scores > 0.5, scores), abs=1e-5
    )
    assert report["test"] > 0.9
    assert trained(labels)[0]["metric"] == "micro-f1"


def test_ties_count_half_in_roc_auc(trained, tmp_path):
    np.save(tmp_path / "x.npy", np.sign(X[:, :2]))
    labels = (X + NOISE)[:, 0] > 0
    report, _, scores = trained(labels.astype(int), "--model", "none", "--metric", "roc-auc")
    assert len(np.unique(scores[:, 1])) == 4
    truth = np.stack([~labels[TEST], labels[TEST]], 1)
    assert report["test"] == pytest.approx(expected_scores(truth, truth, scores)["roc-auc"])


@pytest.mark.parametrize("columns", [1, 2])
def test_real_values_are_fitted_and_the_least_error_is_best(trained, columns):
    labels = (3 * X + NOISE / 4)[:, :columns].copy()
    labels[::5] = np.nan
    report, header, values = trained(labels)
    assert header == (["prediction"] if columns == 1 else ["prediction_0", "prediction_1"])
    assert report["metric"] == "rmse"
    assert report["test"] == pytest.approx(np.sqrt(np.nanmean((values - labels[TEST]) ** 2)), 1e-5)
    assert report["test"] < 0.6
    assert report["best_epoch"] == 1 + np.argmin([epoch["valid"] for epoch in report["epochs"]])


def test_class_weights_make_a_rare_class_count(trained):
    rare = (X + NOISE)[:, 0] > 2.2
    labels = "node,label\n" + "\n".join(
        f'{i},"{"=fraud, rare" if y else "ok"}"' for i, y in enumerate(rare)
    )

    def recall(*flags):
        report, header, scores = trained(labels, "--metric", "roc-auc", "--epochs", 3, *flags)
        found = scores[rare[TEST], header.index("score_=fraud, rare")] > 0.5
        return found.mean(), report["epochs"][0]["loss"]

    balanced = recall("--class-weights", "balanced")
    assert recall()[0] < 0.4 < 0.6 < balanced[0]
    share = rare[:1500].mean()
    assert recall("--class-weights", f"ok={share / (1 - share)}")[1] == pytest.approx(
        balanced[1], 1e-3
    )
