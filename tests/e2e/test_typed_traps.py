"""Tables as warehouses really export them give the right data set, or an error with the cause."""

import json

import numpy as np
import pandas as pd
import pytest

DAY = 86400
START = pd.Timestamp("2026-01-01")
NODES = {"users": {"file": "users.csv", "id": "id", "time": "joined"}}
FOLLOWS = {"file": "follows.csv", "src": {"a": "users"}, "dst": {"b": "users"}}
OWN = {"node": "users", "label": "bad"}


def users(ids, first_day=0):
    ids = np.array(ids)
    joined = START + pd.to_timedelta(first_day + ids, "D")
    return pd.DataFrame({"id": ids, "joined": joined, "size": ids * 7 % 11, "bad": ids % 3 == 0})


def follows(days):
    return pd.DataFrame({"a": np.arange(len(days)) % 50, "b": 7, "since": days})


class Place:
    def __init__(self, sluice, folder):
        self.sluice, self.folder = sluice, folder

    def write(self, schema, **tables):
        for name, table in tables.items():
            table.to_csv(self.folder / f"{name}.csv", index=False)
        (self.folder / "graph.yaml").write_text(json.dumps(schema, indent=1))
        return ["--schema", self.folder / "graph.yaml", "--force"]

    def load(self, schema, **tables):
        return ["import", self.folder / "parent", *self.write(schema, **tables)]

    def append(self, schema, **tables):
        flags = self.write(schema, **tables)
        return ["append", self.folder / "parent", "--out", self.folder / "child", *flags]

    def manifest(self, name):
        return json.loads((self.folder / name / "manifest.json").read_text())


@pytest.fixture
def place(sluice, tmp_path):
    return Place(sluice, tmp_path)


def counts(report):
    (task,) = report["tasks"].values()
    return task["classes"], task["train"], task["valid"], task["test"]


@pytest.mark.parametrize(
    ("keys", "written"),
    [({}, 20_700), ({"time": "since"}, 20_700), ({"time_unit": "seconds"}, 20_700 * DAY)],
)
def test_appended_edges_have_the_parents_time_and_unit_unless_told(sluice, place, keys, written):
    timed = {"follows": FOLLOWS | {"time": "since", "time_unit": "days"}}
    schema = {"nodes": NODES, "edges": timed}
    sluice(*place.load(schema, users=users(range(50)), follows=follows([20_600] * 9)))
    sluice(*place.append({"edges": {"follows": FOLLOWS | keys}}, follows=follows([written] * 9)))
    assert place.manifest("child")["latest_time"] == 20_700 * DAY * 10**6


def test_an_append_cannot_change_the_direction_or_add_a_time(sluice, place):
    both = FOLLOWS | {"undirected": True, "features": []}
    tables = {"users": users(range(50)), "follows": follows([20_600] * 9)}
    sluice(*place.load({"nodes": NODES, "edges": {"follows": both}}, **tables))
    for entry, words in [
        (FOLLOWS | {"reverse": False}, "follows is undirected"),
        (both | {"time": "since"}, "follows has no time in the parent"),
    ]:
        assert words in sluice.fails(*place.append({"edges": {"follows": entry}}))


@pytest.mark.parametrize(
    ("written", "remedy"),
    [(20260905, {"time_format": "%Y%m%d"}), (20_701, {"time_unit": "days"})],
)
def test_numbers_that_are_hardly_seconds_are_refused(sluice, place, written, remedy):
    tables = {"users": users(range(50)), "follows": follows([written] * 9)}
    timed = FOLLOWS | {"time": "since"}
    message = sluice.fails(*place.load({"nodes": NODES, "edges": {"follows": timed}}, **tables))
    assert 'column "since"' in message
    assert next(iter(remedy)) in message
    sluice(*place.load({"nodes": NODES, "edges": {"follows": timed | remedy}}))
    assert place.manifest("parent")["latest_time"] == pd.Timestamp("2026-09-05").value // 1000
    later = users([60]).assign(joined=written)
    assert 'column "joined"' in sluice.fails(*place.append({"nodes": NODES}, users=later))


@pytest.mark.parametrize(
    ("keys", "written"),
    [
        ({"time_format": "%m/%d/%Y %I:%M:%S.%f %p"}, "04/01/2026 03:15:00.250 PM"),
        ({"time_format": "%d.%m.%y %H:%M:%S.%f%z"}, "01.04.26 17:15:00.25+0200"),
        ({}, "2026-04-01 10:15:00.250-05"),
        ({}, "20260401T151500.25Z"),
        ({}, "1775056500.25"),
        ({"time_unit": "ms"}, 1775056500250),
        ({"time_unit": "ns"}, 1775056500249999001),
    ],
)
def test_each_way_to_write_a_time_gives_the_same_one(sluice, place, keys, written):
    schema = {"nodes": {"users": NODES["users"] | keys}, "tasks": {"bad": OWN}}
    sluice(*place.load(schema, users=users(range(9)).assign(joined=written)))
    sluice("verify", place.folder / "parent")
    assert place.manifest("parent")["latest_time"] == 1775056500250000


@pytest.mark.parametrize("spelling", [("f", "t"), (0, 1), ("NO", "YES")])
def test_appended_truths_join_the_parents_however_they_are_spelt(sluice, place, spelling):
    schema = {"nodes": NODES, "tasks": {"bad": OWN}}
    sluice(*place.load(schema, users=users(range(100))))
    more = users(range(100, 120))
    plain = sluice(*place.append(schema, users=more))
    more["bad"] = np.array(spelling)[more.bad.astype(int)]
    assert sluice(*place.append(schema, users=more))["digest"] == plain["digest"]
    assert counts(plain) == (2, 80, 10, 30)


def test_a_row_that_comes_again_later_is_no_new_example(sluice, place):
    schema = {"nodes": NODES, "tasks": {"bad": OWN}}
    before = sluice(*place.load(schema, users=users(range(100))))
    again = users(range(30), first_day=200)
    assert counts(sluice(*place.append(schema, users=again))) == counts(before)


def test_a_corrected_label_stays_in_its_split(sluice, place):
    table = users(range(60)).assign(part=np.repeat(["train", "valid", "test"], [30, 10, 20]))
    task = {"file": "labels.csv", "node": {"id": "users"}, "label": "bad"}
    schema = {"nodes": {"users": {}}, "tasks": {"bad": task | {"split": "part"}}}
    sluice(*place.load(schema, labels=table))
    flipped = table[40:].assign(bad=~table.bad)
    assert counts(sluice(*place.append({"tasks": {"bad": task}}, labels=flipped))) == (
        2,
        30,
        10,
        20,
    )


def test_a_new_task_cannot_take_a_feature_as_its_label_in_any_case(sluice, place):
    sluice(*place.load({"nodes": NODES, "tasks": {"bad": OWN}}, users=users(range(50))))
    schema = {"nodes": NODES, "tasks": {"big": {"node": "users", "label": "SIZE"}}}
    assert "would give the labels away" in sluice.fails(*place.append(schema))


def test_a_column_that_is_filled_in_for_one_class_only_is_no_feature(sluice, place):
    table = users(range(90))
    table["refund"] = (table.id * 1.5).where(table.bad)
    table["reason"] = pd.Series(np.where(table.id % 2, "card", "login")).where(table.bad)
    table["age"] = (table.id * 1.5).where(table.id % 4 > 0)
    sluice(*place.load({"nodes": NODES, "tasks": {"bad": OWN}}, users=table))
    (stored,) = place.manifest("parent")["node_sets"]
    assert [field["name"] for field in stored["fields"]] == ["age", "size"]


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ("nodes:\n  users:\n    fiel: users.csv\n", 'graph.yaml:3: unknown key "fiel"'),
        ("nodes:\n  shops: {}\n", 'graph.yaml:2: nothing reaches "shops"'),
        ("nodes:\n  a: {file: users.csv, references: {id: b}}\n", 'graph.yaml:2: "b" is not among'),
        ("nodes:\n  a: {}\n  a: {}\n", "graph.yaml:3: "),
        ("nodes:\n  a: {file: users.csv, id: id,\n    references: {boss: a}}\n", "graph.yaml:3: "),
    ],
)
def test_a_fault_of_the_schema_has_its_line(sluice, place, schema, words):
    command = place.load({}, users=users(range(5)))
    (place.folder / "graph.yaml").write_text(schema)
    assert words in sluice.fails(*command)
