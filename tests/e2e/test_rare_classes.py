"""With a rare class, a model that flags nothing does not look good, and nodes can be ranked."""

import numpy as np
import pandas as pd
import pytest
import sluice as api
from node_tables import SMALL, import_nodes, predictions, thirds

NODES = 3000
SPLIT = thirds(NODES)
RISK, NOISE = np.random.default_rng(0).standard_normal((2, NODES))


def rare_share(share):
    return np.quantile(RISK + NOISE, 1 - share) < RISK + NOISE


def average_precision(truth, score):
    """By its definition: over each distinct threshold, the gain in recall times the precision."""
    found = np.array([truth[score >= least].sum() for least in np.unique(score)[::-1]])
    flagged = np.array([(score >= least).sum() for least in np.unique(score)[::-1]])
    return (np.diff(found, prepend=0) / truth.sum() * found / flagged).sum()


def roc_auc(truth, score):
    return (np.sign(score[truth][:, None] - score[~truth]).mean() + 1) / 2


def f1(truth, flagged):
    return 2 * (truth & flagged).sum() / (truth.sum() + flagged.sum())


@pytest.mark.parametrize(
    ("share", "rare", "common", "feature"),
    [
        (0.03, "fraud", "honest", RISK),
        (0.3, 0, 1, RISK),
        (0.1, "z", "a", np.round(RISK)),  # Seven scores in all, so nearly every node ties.
        (0.05, 1, 0, 1e6 + 1e5 * RISK),
    ],
)
def test_the_rare_class_is_ranked_flagged_and_scored(
    sluice, tmp_path, share, rare, common, feature
):
    truth = rare_share(share)
    labels = {"label": np.where(truth, rare, common)}
    scaling = ["--feature-scaling", "standard"]
    data = import_nodes(sluice, tmp_path / "data", {"risk": feature}, labels, *scaling)
    run = tmp_path / "run"
    report = sluice("train", data, "--out", run, *SMALL, "--model", "none")
    written = predictions(sluice, run)
    assert list(written) == ["prediction", "score", f"score_{rare}"]
    risk, flagged = written[f"score_{rare}"].to_numpy(), (written.prediction == rare).to_numpy()
    test, valid = SPLIT == "test", SPLIT == "valid"

    assert report["metric"] == "pr-auc"
    assert report["test"] == pytest.approx(average_precision(truth[test], risk[test]), abs=1e-4)
    scores = report["test_scores"]
    assert scores["roc-auc"] == pytest.approx(roc_auc(truth[test], risk[test]), abs=1e-4)
    assert scores["roc-auc"] > 0.8
    assert scores["accuracy"] == pytest.approx((flagged == truth)[test].mean())
    trivial = report["trivial"]
    assert trivial["test"] == pytest.approx(truth[test].mean())
    assert trivial["valid"] == pytest.approx(truth[valid].mean())
    assert trivial["test_scores"]["accuracy"] == pytest.approx(1 - truth[test].mean())

    assert report["rare_class"]["label"] == str(rare)
    np.testing.assert_array_equal(flagged, risk > report["rare_class"]["threshold"])
    np.testing.assert_allclose(written.score, np.where(flagged, risk, 1 - risk), atol=1e-6)
    best = max(f1(truth[valid], risk[valid] >= least) for least in np.unique(risk[valid]))
    assert f1(truth[valid], flagged[valid]) == pytest.approx(best)
    row = report["breakdown"]["labels"][1]
    assert row["recall"] == pytest.approx(flagged[test & truth].mean())
    assert row["precision"] == pytest.approx(truth[test & flagged].mean())
    assert row["recall"] > 0.2

    answers = api.Predictor(run).predict([str(node) for node in range(200)])
    assert [answer.label == str(rare) for answer in answers] == flagged[:200].tolist()


def test_each_format_has_the_rare_classs_probability(sluice, tmp_path):
    data = import_nodes(sluice, tmp_path / "data", {"risk": RISK}, {"label": rare_share(0.1) * 1})
    sluice("train", data, "--out", tmp_path / "run", *SMALL, "--epochs", 2)
    expected = predictions(sluice, tmp_path / "run").reset_index()
    for name, read in {"out.parquet": pd.read_parquet, "out.npy": np.load}.items():
        sluice("predict", tmp_path / "run", "--out", tmp_path / name)
        written = pd.DataFrame(read(tmp_path / name))
        pd.testing.assert_frame_equal(written, expected, check_dtype=False)


def test_only_the_training_nodes_decide_the_metric(sluice, tmp_path):
    def report(rare_in_training, rare_elsewhere):
        place = pd.Series(SPLIT).groupby(SPLIT).cumcount()
        rare = place < np.where(SPLIT == "train", rare_in_training, rare_elsewhere)
        data = import_nodes(sluice, tmp_path / "data", {"risk": RISK}, {"label": rare * 1})
        return sluice("train", data, "--out", tmp_path / "run", *SMALL, "--epochs", 1, "--force")

    assert report(599, 300)["metric"] == "pr-auc"
    a_third = report(600, 6)
    assert a_third["metric"] == "accuracy"
    assert {"pr-auc", "roc-auc"} <= set(a_third["test_scores"])
    assert list(predictions(sluice, tmp_path / "run")) == ["prediction", "score"]


def test_pr_auc_of_many_classes_is_their_mean(sluice, tmp_path):
    labels = np.digitize(RISK + NOISE, [-1, 2])
    data = import_nodes(sluice, tmp_path / "data", {"risk": RISK}, {"label": labels})
    run = tmp_path / "run"
    report = sluice("train", data, "--out", run, *SMALL, "--epochs", 5, "--metric", "pr-auc")
    scores = predictions(sluice, run, "--split", "test", "--scores")
    each = [average_precision(labels[scores.index] == i, scores.iloc[:, i]) for i in range(3)]
    assert report["test"] == pytest.approx(np.mean(each), abs=1e-4)


def test_a_model_that_has_learnt_nothing_is_called_so(sluice, tmp_path):
    labels = {"label": np.where(np.quantile(NOISE, 0.95) < NOISE, "fraud", "honest")}
    data = import_nodes(sluice, tmp_path / "data", {"risk": RISK}, labels)
    train = ["train", data, "--out", tmp_path / "run", *SMALL, "--force"]
    assert "not clearly better than the commonest class" in sluice(*train)["advice"][0]
    text = sluice.run(*train, "--metric", "accuracy").stdout
    accuracy = (labels["label"][SPLIT == "test"] == "honest").mean()
    assert f"test accuracy   {accuracy:.4f}    the commonest class gets {accuracy:.4f}" in text
    assert 'flags nothing as "fraud"' in text


@pytest.mark.parametrize("others", ["", "honest"])
def test_training_nodes_of_one_class_are_refused(sluice, tmp_path, others):
    labels = {"label": np.where((SPLIT == "train") | (RISK > 0), "fraud", others)}
    data = import_nodes(sluice, tmp_path / "data", {"risk": RISK}, labels)
    assert "nothing to tell apart" in sluice.fails("train", data, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()
