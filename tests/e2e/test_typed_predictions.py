"""`predict`, `export` and `evaluate` for runs on typed data sets."""

import json

import numpy as np
import pandas as pd
import pytest
from shop import DAYS, TEST_FROM, VALID_FROM, Shop, date, write_csv

RECIPE = ["--hidden", 16, "--epochs", 2, "--fanout", "4,2", "--batch-size", 64]
USERS = 60


class Place:
    """The shop's data set and its child, and runs that are trained when they are first used."""

    def __init__(self, sluice, home):
        self.sluice, self.home, self.reports = sluice, home, {}
        self.shop, self.data, self.child = Shop(USERS), home / "data", home / "child"
        sluice("import", self.data, "--schema", self.shop.write(home / "tables"))
        later = self.shop.write_later(home / "later")
        sluice("append", self.data, "--schema", later, "--out", self.child)

    def run(self, task="keen"):
        if task not in self.reports:
            flags = ["--target", task, "--out", self.home / task, *RECIPE]
            self.reports[task] = self.sluice("train", self.data, *flags)
        return self.home / task

    def predict(self, *flags, task="keen", command="predict"):
        out = self.home / "out.csv"
        self.sluice(command, self.run(task), "--out", out, "--force", *flags)
        return pd.read_csv(out, dtype=str)

    def fails(self, *flags, task="keen"):
        return self.sluice.fails("predict", self.run(task), "--out", self.home / "no.csv", *flags)

    def labels(self, folder="tables"):
        table = pd.read_csv(self.home / folder / "labels.csv")
        return table.rename(columns={"user_id": "node", "as_of": "time"})


@pytest.fixture(scope="module")
def place(sluice, tmp_path_factory):
    return Place(sluice, tmp_path_factory.mktemp("shop"))


def listed(tmp_path, header, rows):
    write_csv(tmp_path / "nodes.csv", header, rows)
    return ["--nodes", tmp_path / "nodes.csv"]


def test_a_split_has_the_users_ids_and_times_and_the_score_of_training(place):
    written = place.predict("--split", "test")
    assert list(written) == ["node", "time", "prediction", "score"]
    truth = place.labels()[lambda rows: rows.time >= date(TEST_FROM)]
    both = written.merge(truth, on=["node", "time"], validate="one_to_one")
    assert len(both) == len(written) == len(truth)
    accuracy = place.reports["keen"]["test_scores"]["accuracy"]
    assert (both.prediction == both.keen).mean() == pytest.approx(accuracy)
    scores = place.predict("--split", "test", "--scores")
    assert list(scores) == ["node", "time", "score_no", "score_yes"]
    assert (
        written.score == scores.score_yes.where(written.prediction == "yes", scores.score_no)
    ).all()

    real = place.predict("--split", "test", task="spend").merge(truth, on=["node", "time"])
    error = (real.prediction.astype(float) - real.spend).abs().mean()
    assert error == pytest.approx(place.reports["spend"]["test_scores"]["mae"], rel=1e-5)


def test_a_node_at_a_time_has_one_answer_however_it_is_asked(place, tmp_path):
    expected = place.predict("--split", "test")
    least = place.sluice.least_memory(
        "predict", place.run(), "--out", tmp_path / "x.csv", "--split", "test"
    )
    for flags in (["--batch-size", 1], ["--batch-size", 999, "--threads", 1], ["--memory", least]):
        assert place.predict("--split", "test", *flags).equals(expected)

    # An output is itself a list, and a list keeps its order and its repeats.
    shuffled = expected.sample(300, replace=True, random_state=0).reset_index(drop=True)
    shuffled.to_csv(tmp_path / "again.csv", index=False)
    assert place.predict("--nodes", tmp_path / "again.csv").equals(shuffled)
    table = pd.DataFrame({"as_of": pd.to_datetime(shuffled.time), "user_id": shuffled.node})
    table.to_parquet(tmp_path / "again.parquet")
    flags = ["--nodes", tmp_path / "again.parquet", "--time-column", "as_of"]
    least = place.sluice(
        "predict", place.run(), "--out", tmp_path / "x.csv", "--dry-run", *flags, "--batch-size", 1
    )
    assert place.predict(*flags, "--memory", least["plan"]["minimum_memory"]).equals(shuffled)

    day = expected.time[0]
    then = expected[expected.time == day].reset_index(drop=True)
    assert place.predict(*listed(tmp_path, "user_id", zip(then.node)), "--at", day).equals(then)
    everyone = place.predict("--at", day)
    assert sorted(everyone.node) == sorted(f"u{user}" for user in range(USERS))
    assert then[["node"]].merge(everyone).equals(then)


def test_the_default_time_is_the_latest_and_is_told(place, tmp_path):
    done = place.sluice.run("predict", place.run(), "--out", tmp_path / "all.csv")
    assert f"predicting at {date(DAYS - 1)}, the latest" in done.stderr
    assert pd.read_csv(tmp_path / "all.csv", dtype=str).equals(
        place.predict("--at", date(DAYS - 1))
    )
    later = place.predict("--dataset", place.child)
    assert (len(later), set(later.time)) == (USERS + 20, {date(DAYS + 29)})
    flags = listed(tmp_path, "node", zip(later.node[::-1]))
    assert (
        place.predict(*flags, "--dataset", place.child)[::-1].reset_index(drop=True).equals(later)
    )


def test_a_task_with_no_times_has_none_in_its_results(place):
    written = place.predict("--split", "test", task="member")
    assert list(written)[:3] == ["node", "prediction", "score"]
    assert written[["node"]].merge(place.predict(task="member")).equals(written)
    assert "is for a task with times" in place.fails("--at", date(5), task="member")


def test_typed_files_have_typed_times(place, tmp_path):
    expected = place.predict("--split", "valid")
    for name in ("out.parquet", "out.npy"):
        place.sluice("predict", place.run(), "--split", "valid", "--out", tmp_path / name)
    table, array = pd.read_parquet(tmp_path / "out.parquet"), np.load(tmp_path / "out.npy")
    assert list(table.time.dt.strftime("%Y-%m-%d")) == list(expected.time)
    assert list(array["time"].astype("datetime64[D]").astype(str)) == list(expected.time)
    assert list(table.node) == list(array["node"]) == list(expected.node)
    assert list(table.score) == list(array["score"]) == list(expected.score.astype("float32"))


def test_bad_lists_and_flags_name_their_cause(place, tmp_path):
    for header, rows, words in [
        ("node", [["u1"], ["i1"]], 'nodes.csv:3: "i1" is not among the "users"'),
        ("node,time", [["u1", date(9)], ["u2", "soon"]], 'nodes.csv:3: column "time" is "soon"'),
        ("node,time", [["u1", date(9)], ["u2", ""]], 'nodes.csv:3: column "time"'),
        ("node,time", [["u1", 2026]], "a number, and the task's times are dates"),
        ("user_id,as_of", [["u1", date(9)]], 'pass --time-column "as_of"'),
        ("node", [], "lists no nodes"),
    ]:
        assert words in place.fails(*listed(tmp_path, header, rows))
    assert "--at is" in place.fails("--at", "03/04/2026")
    assert "--at is" in place.fails("--at", "2026")
    assert "clubs, items, orders, users" in place.fails("--type", "user")
    assert "only --embeddings" in place.fails("--type", "items")
    assert not (place.home / "no.csv").exists()


def test_runs_and_data_sets_of_the_other_kind_are_refused(sluice, place, social, tmp_path):
    assert "is a graph of one type" in place.fails("--dataset", social)
    run, out = tmp_path / "run", ["--out", tmp_path / "out.csv"]
    sluice("train", social, "--out", run, "--epochs", 1, "--hidden", 8, "--fanout", "2,2")
    assert "imported with --schema" in sluice.fails("predict", run, *out, "--at", date(1))
    assert "with types" in sluice.fails("predict", run, *out, "--dataset", place.data)


def test_export_writes_each_type_that_the_model_reads(place, tmp_path):
    users = place.predict("--at", date(50), command="export").set_index("node")
    assert users.shape == (USERS, 16)
    chosen = place.predict(*listed(tmp_path, "node", [["u7"]]), "--at", date(50), "--embeddings")
    assert list(chosen.iloc[0]) == ["u7", date(50), *users.loc["u7"]]

    # Orders that were not yet known are left out, so later rows change nothing.
    flags = ["--type", "orders", "--at", date(50)]
    orders = place.predict(*flags, command="export")
    known = [str(number) for number, order in enumerate(place.shop.orders) if order[2] <= 50]
    assert list(orders.node) == known
    assert len(orders.drop(columns="node").drop_duplicates()) > 0.9 * len(orders)
    assert place.predict(*flags, "--dataset", place.child, command="export").equals(orders)

    # Items are met in the last hop alone, and have one column, their colour.
    items = place.predict("--type", "items", command="export").set_index("node")
    red = place.shop.red[items.index.str[1:].astype(int)]
    assert (items.eq(items[red].iloc[0]).all(axis=1) == red).all()
    twice = listed(tmp_path, "node,time", [["i3", date(9)], ["i1", date(8)], ["i3", date(7)]])
    chosen = place.predict(*twice, "--type", "items", "--embeddings")
    assert chosen.drop(columns="time").set_index("node").equals(items.loc[["i3", "i1", "i3"]])


@pytest.mark.parametrize("task", ["keen", "spend", "colours", "member"])
def test_evaluate_repeats_the_scores_of_training(sluice, place, task):
    run, trained = place.run(task), place.reports[task]
    report = sluice("evaluate", run)
    for key in ("metric", "test", "test_scores", "breakdown"):
        assert report[key] == trained[key]
    assert report["trivial"]["test_scores"] == trained["trivial"]["test_scores"]
    least = sluice("evaluate", run, "--batch-size", 1)["plan"]["minimum_memory"]
    valid = sluice("evaluate", run, "--split", "valid", "--memory", least)
    assert valid["test"] == trained["epochs"][trained["best_epoch"] - 1]["valid"]


def test_evaluate_scores_a_child_or_another_import(sluice, place, tmp_path):
    run = place.run()
    report = sluice("evaluate", run, "--dataset", place.child)
    truth = pd.concat([place.labels(), place.labels("later")])
    both = place.predict("--dataset", place.child, "--split", "test").merge(truth)
    assert report["examples"] == len(both)
    assert both.time.max() > date(DAYS + 20)
    assert report["test_scores"]["accuracy"] == pytest.approx((both.prediction == both.keen).mean())

    # Split by user, most of the test's examples are ones that the run has trained on.
    sluice("import", tmp_path / "other", "--schema", place.shop.write(tmp_path / "t", "by_user"))
    report = sluice("evaluate", run, "--dataset", tmp_path / "other")
    test = place.labels().query("by_user == 'test'")
    assert report["left_out"] == (test.time < date(VALID_FROM)).sum()
    assert report["examples"] == len(test) - report["left_out"]


def test_rows_that_are_labelled_as_they_arrive_are_predicted_at_their_own_times(sluice, tmp_path):
    """The times are numbers of days, and so are those of the results."""
    random = np.random.default_rng(0)
    rows = [(i * 37 % 300, i // 10, random.integers(9), random.integers(2)) for i in range(300)]
    write_csv(tmp_path / "orders.csv", "id,day,user,fraud", rows)
    orders = {"file": "orders.csv", "id": "id", "time": "day", "time_unit": "days"}
    schema = {
        "nodes": {"users": {}, "orders": orders | {"references": {"user": "users"}}},
        "tasks": {"fraud": {"node": "orders", "label": "fraud", "split": [0.6, 0.2, 0.2]}},
    }
    (tmp_path / "graph.yaml").write_text(json.dumps(schema))
    sluice("import", tmp_path / "data", "--schema", tmp_path / "graph.yaml")
    sluice("train", tmp_path / "data", "--out", tmp_path / "run", *RECIPE)

    def predict(*flags):
        sluice("predict", tmp_path / "run", "--out", tmp_path / "out.parquet", "--force", *flags)
        return pd.read_parquet(tmp_path / "out.parquet")

    everything, test = predict(), predict("--split", "test")
    assert everything.time.dtype == "int64"
    assert dict(zip(everything.node, everything.time, strict=True)) == {r[0]: r[1] for r in rows}
    assert test[["node"]].merge(everything).equals(test)
    assert predict(*listed(tmp_path, "id", zip(test.node))).equals(test)
    early = predict("--at", 4.5)
    assert (len(early), set(early.time)) == (50, {4.5})
