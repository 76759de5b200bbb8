"""Tasks whose rows are pairs: a rating, or a payment that may be a fraud."""

import numpy as np
import pandas as pd
import pytest
import sluice as api

START = pd.Timestamp("2026-01-01")
PAYMENTS = """
nodes:
  accounts: {file: accounts.csv, id: account, time: opened}
edges:
  paid: {file: %s, src: {payer: accounts}, dst: {payee: accounts}, time: at}
tasks:
  fraud: {edges: paid, label: is_fraud, split: {valid_from: 2026-03-01, test_from: 2026-03-20}}
"""
RATINGS = """
nodes: {users: {}, films: {}}
edges:
  rated: {file: rated.csv, src: {user: users}, dst: {film: films}%s}
tasks:
  stars: {edges: rated, label: stars, kind: real}
"""


def payments():
    """A fraud is a large payment from an old account to a risky one."""
    random = np.random.default_rng(0)
    accounts = pd.DataFrame({"account": [f"a{i}" for i in range(200)], "opened": "2025-12-01"})
    accounts[["age", "risk"]] = random.random((200, 2)).round(3)
    payer, payee = random.integers(0, 200, (2, 4000))
    paid = pd.DataFrame({"payer": accounts.account.values[payer]})
    paid["payee"] = accounts.account.values[payee]
    paid["at"] = START + pd.to_timedelta(np.sort(random.integers(0, 100, 4000)), "D")
    paid["amount"] = random.random(4000).round(3)
    signs = [accounts.age.values[payer], accounts.risk.values[payee], paid.amount]
    paid["is_fraud"] = (np.min(signs, 0) > 0.4).astype(int)
    return accounts, paid


ACCOUNTS, PAID = payments()
IS_TEST = PAID["at"] >= "2026-03-20"


def import_payments(sluice, folder, paid):
    folder.mkdir(exist_ok=True)
    ACCOUNTS.to_csv(folder / "accounts.csv", index=False)
    paid.to_csv(folder / "paid.csv", index=False)
    (folder / "graph.yaml").write_text(PAYMENTS % "paid.csv")
    sluice("import", folder / "data", "--schema", folder / "graph.yaml")
    return folder / "data"


def predicted(sluice, run, *flags):
    sluice("predict", run, "--out", run.parent / "out.csv", "--force", *flags)
    return pd.read_csv(run.parent / "out.csv")


@pytest.fixture(scope="module")
def trained(sluice, tmp_path_factory):
    """A run on the payments, and its report. Do not change it."""
    data = import_payments(sluice, tmp_path_factory.mktemp("payments"), PAID)
    flags = ["--out", data.parent / "run", "--epochs", 12, "--fanout", "1,4,2", "--lr", 0.01]
    return data.parent / "run", sluice("train", data, *flags)


def test_a_label_is_learnt_from_both_ends_and_the_edges_own_columns(sluice, trained):
    run, report = trained
    assert 0.93 < report["test_scores"]["roc-auc"] < 0.9999
    assert sluice("evaluate", run)["test_scores"] == report["test_scores"]
    found = predicted(sluice, run, "--split", "test")
    assert list(found.columns[:5]) == ["src", "dst", "time", "prediction", "score"]
    wanted = PAID[IS_TEST]
    assert found[["src", "dst"]].values.tolist() == wanted[["payer", "payee"]].values.tolist()
    assert pd.to_datetime(found.time).tolist() == wanted["at"].tolist()
    right = np.mean(found.prediction.values == wanted.is_fraud.values)
    assert right == pytest.approx(report["test_scores"]["accuracy"])
    sluice("verify", run.parent / "data")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_pair_that_is_not_stored_gets_the_answer_that_it_would_have(
    sluice, trained, tmp_path, suffix
):
    """So an example sees neither its own edge nor any later one."""
    run, _ = trained
    day = PAID[PAID["at"] == "2026-03-25"].drop(columns="is_fraud")
    stored = predicted(sluice, run).loc[day.index]
    before = import_payments(sluice, tmp_path, PAID[PAID["at"] < "2026-03-25"])
    file = tmp_path / f"day.{suffix}"
    getattr(day[::-1], f"to_{suffix}")(file, index=False)
    command = ["predict", run, "--pairs", file, "--dataset", before, "--out", tmp_path / "o.csv"]
    budget = sluice.least_memory(*command)
    assert sluice(*command, "--memory", budget)["peak_rss_bytes"] <= budget
    assert pd.read_csv(tmp_path / "o.csv")[::-1].values.tolist() == stored.values.tolist()
    one = api.Predictor(run, dataset=before).predict_row(day.iloc[0])
    assert one.score == pytest.approx(stored.score.iloc[0])
    day[:1].drop(columns="at").to_csv(tmp_path / "now.csv", index=False)
    now = api.Predictor(run).predict_row(day.iloc[0].drop("at"))
    assert now.score == pytest.approx(
        predicted(sluice, run, "--pairs", tmp_path / "now.csv").score[0]
    )


def test_every_format_names_both_ends(sluice, trained, tmp_path):
    run, _ = trained
    text = predicted(sluice, run, "--split", "test", "--scores")
    for suffix, flags in [("parquet", []), ("parquet", ["--scores"]), ("npy", [])]:
        out = tmp_path / f"out.{suffix}"
        sluice("predict", run, "--split", "test", "--out", out, "--force", *flags)
        table = pd.read_parquet(out) if suffix == "parquet" else pd.DataFrame(np.load(out))
        assert list(table.columns[:3]) == ["src", "dst", "time"]
        assert table[["src", "dst"]].values.tolist() == text[["src", "dst"]].values.tolist()
        assert table.time.dt.strftime("%F").tolist() == text.time.tolist()
    sluice("predict", run, "--split", "test", "--out", tmp_path / "m.npy", "--scores")
    assert np.load(tmp_path / "m.ids.npy")["dst"].tolist() == text.dst.tolist()


def test_appended_edges_are_examples_too(sluice, trained, tmp_path):
    run, report = trained
    early = PAID["at"] < "2026-04-01"
    parent = import_payments(sluice, tmp_path, PAID[early])
    PAID[~early].to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "new.yaml").write_text("edges:" + (PAYMENTS % "new.csv").split("edges:", 1)[1])
    sluice("append", parent, "--schema", tmp_path / "new.yaml", "--out", tmp_path / "child")
    flags = ["--dataset", tmp_path / "child"]
    assert sluice("evaluate", run, *flags)["test_scores"] == pytest.approx(report["test_scores"])
    assert predicted(sluice, run, *flags).equals(predicted(sluice, run))


def test_pairs_that_a_run_trained_on_are_known_by_their_ends(sluice, trained, tmp_path):
    run, _ = trained
    data = import_payments(sluice, tmp_path, PAID[::-1])
    message = sluice.fails("evaluate", run, "--dataset", data, "--split", "train")
    assert "trained on" in message


def test_ratings_are_learnt_from_ids_and_keep_their_splits(sluice, tmp_path):
    random = np.random.default_rng(0)
    rated = pd.DataFrame(random.integers(0, 80, (5000, 2)), columns=["user", "film"])
    rated["stars"] = 3 + (rated.user % 2 == rated.film % 2) + random.normal(size=80)[rated.film] / 2
    tests = []
    for name, rows in {"a": rated, "b": rated[::-1]}.items():
        (folder := tmp_path / name).mkdir()
        rows.to_csv(folder / "rated.csv", index=False)
        (folder / "graph.yaml").write_text(RATINGS % "")
        sluice("import", folder / "data", "--schema", folder / "graph.yaml")
        flags = ["--out", folder / "run", "--epochs", 25 if name == "a" else 1, "--fanout", "1,4"]
        report = sluice("train", folder / "data", *flags, "--lr", 0.01)
        assert name == "b" or report["test"] < report["trivial"]["test"] / 2
        found = predicted(sluice, folder / "run", "--split", "test")
        assert list(found.columns) == ["src", "dst", "prediction"]
        tests.append(sorted(found[["src", "dst"]].values.tolist()))
    assert tests[0] == tests[1]


def test_labels_cannot_reach_the_model_and_bad_lists_are_named(sluice, trained, tmp_path):
    run, _ = trained
    (tmp_path / "rated.csv").write_text("user,film,stars\n1,2,3\n")
    for more, words in [
        (", weight: stars", "cannot be the weight"),
        (", features: [stars]", "cannot be a feature"),
    ]:
        (tmp_path / "graph.yaml").write_text(RATINGS % more)
        assert words in sluice.fails("import", tmp_path / "d", "--schema", tmp_path / "graph.yaml")
    (tmp_path / "graph.yaml").write_text(PAYMENTS % "paid.csv")
    ACCOUNTS.to_csv(tmp_path / "accounts.csv", index=False)
    PAID.assign(refund=7 * PAID.is_fraud).to_csv(tmp_path / "paid.csv", index=False)
    message = sluice.fails("import", tmp_path / "d", "--schema", tmp_path / "graph.yaml")
    assert 'column "refund" follows from the labels' in message
    predict = ["predict", run, "--out", tmp_path / "o.csv"]
    for text, words in [
        ("payer,payee,at\na1,a2,2026-05-01\n", 'no column "amount"'),
        ("payer,payee,at,amount\na1,zed,2026-05-01,1\n", ':2: "zed" is not among'),
        ("payer,payee,at,amount\na1,a2,soon,1\n", ":2: the time"),
        ("payer,payee,at,amount\na1,a2,20260501,1\n", "is a number"),
        ("payer,payee,when,amount\na1,a2,2026-05-01,1\n", "seems to hold times"),
    ]:
        (tmp_path / "pairs.csv").write_text(text)
        assert words in sluice.fails(*predict, "--pairs", tmp_path / "pairs.csv")
    assert "list them with --pairs" in sluice.fails(*predict, "--nodes", tmp_path / "pairs.csv")
