"""Nothing that became known after a time has any effect on a prediction at that time."""

import json
import random

import pyarrow.parquet
import pytest
from random_warehouse import DAY, LAST_DAY, RandomWarehouse, write_csv


@pytest.mark.parametrize("seed", range(12))
def test_later_rows_change_no_bit(sluice, tmp_path, seed):
    warehouse = RandomWarehouse(seed, untimed_grow=seed >= 9)
    base, again, child, run = (tmp_path / name for name in ("base", "again", "child", "run"))
    sluice("import", base, "--schema", warehouse.write(tmp_path / "a", lambda table: table.rows))
    sluice("import", again, "--schema", warehouse.write(tmp_path / "b", warehouse.mixed))
    tomorrow = warehouse.write(tmp_path / "c", warehouse.changed, with_task=False)
    sluice("append", base, "--schema", tomorrow, "--out", child)

    recipe = ["--model", ["sage", "gcn", "gat"][seed % 3], "--hidden", 16, "--epochs", 2]
    recipe += ["--temporal", ["latest", "uniform"][seed % 2]]
    recipe += ["--fanout", "3,2,2" if seed % 4 == 0 else "4,3"]
    trained = sluice("train", base, "--out", run, *recipe)
    # New rows with no time count as always known, so a new run's encoders do learn from those.
    for other in () if warehouse.untimed_grow else (again, child):
        report = sluice("train", other, "--out", tmp_path / "other", "--force", *recipe)
        assert report["weights_digest"] == trained["weights_digest"]
        assert report["test_scores"] == trained["test_scores"]

    def predict(dataset, day):
        nodes, out = tmp_path / "nodes.csv", tmp_path / "out.parquet"
        write_csv(nodes, [{"node": row["id"]} for row in warehouse.known(min(day, LAST_DAY))])
        flags = ["--dataset", dataset, "--nodes", nodes, "--at", day * DAY, "--scores"]
        sluice("predict", run, *flags, "--out", out, "--force")
        return pyarrow.parquet.read_table(out).to_pydict()

    for day in (12, LAST_DAY):
        expected = predict(base, day)
        assert predict(again, day) == expected
        assert predict(child, day) == expected
    # The later rows are there, and are seen once their time has come.
    without = predict(base, 2 * LAST_DAY)
    assert predict(again, 2 * LAST_DAY) != without
    assert predict(child, 2 * LAST_DAY) != without


def plant_labels(folder, where, delay):
    """Writes users whose labels are coin flips, each told in a row `delay` seconds after its time.

    The row is a note that refers to the user, a tag two hops away on an old note, or an edge.
    """
    flips = random.Random(0)
    labels, notes, tags, marks = [], [], [], []
    for user in range(2400):
        now, label = (100 + user // 24) * DAY, flips.randint(0, 1)
        told = {place: label if place == where else 0 for place in ("note", "tag", "edge")}
        labels.append({"user": user, "day": now, "label": label})
        notes.append({"id": 2 * user, "user": user, "at": 0, "says": 0})
        notes.append({"id": 2 * user + 1, "user": user, "at": now + delay, "says": told["note"]})
        tags.append({"note": 2 * user, "at": now + delay, "says": told["tag"]})
        marks.append({"note": 2 * user, "user": user, "at": now + delay, "says": told["edge"]})
    for name, rows in {"labels": labels, "notes": notes, "tags": tags, "marks": marks}.items():
        write_csv(folder / f"{name}.csv", rows)
    ends = {"src": {"note": "notes"}, "dst": {"user": "users"}}
    task = {"file": "labels.csv", "node": {"user": "users"}, "time": "day", "label": "label"}
    schema = {
        "nodes": {
            "users": {},
            "notes": {
                "file": "notes.csv",
                "id": "id",
                "time": "at",
                "references": {"user": "users"},
            },
            "tags": {"file": "tags.csv", "time": "at", "references": {"note": "notes"}},
        },
        "edges": {"marks": {"file": "marks.csv", "time": "at", "features": ["says"]} | ends},
        "tasks": {"flip": task | {"split": [0.5, 0.1, 0.4]}},
    }
    (folder / "graph.yaml").write_text(json.dumps(schema))
    return folder / "graph.yaml"


@pytest.mark.parametrize("where", ["note", "tag", "edge"])
def test_a_label_that_is_told_a_second_too_late_leaves_the_score_at_chance(sluice, tmp_path, where):
    def score(delay):
        data, run = tmp_path / "data", tmp_path / "run"
        sluice("import", data, "--schema", plant_labels(tmp_path, where, delay), "--force")
        report = sluice("train", data, "--out", run, "--epochs", 8, "--force")
        return report["test_scores"]["roc-auc"]

    assert score(delay=0) > 0.99
    assert score(delay=1) == pytest.approx(0.5, abs=0.06)  # Chance has a deviation of 0.019.
