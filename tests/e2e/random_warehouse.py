"""Random schemas with random tables, and rows for them that come after LAST_DAY."""

import csv
import json
import random
from dataclasses import dataclass, field

DAY = 86400
LAST_DAY = 30  # No example is later, and every row of `later` is.
WORDS = ["red", "green", "blue", "small", "large", "old", "new", "round", "flat", "soft"]


@dataclass
class Table:
    spec: dict
    rows: list = field(default_factory=list)
    later: list = field(default_factory=list)


class RandomWarehouse:
    """Times are whole days, so that many rows tie. A key may name a row that is known later."""

    def __init__(self, seed, untimed_grow):
        """With `untimed_grow`, a table with no times gains rows too, which no old row names."""
        self.untimed_grow = untimed_grow
        self.random = random.Random(seed)
        self.nodes, self.edges = {}, {}
        names = self.random.sample(["ants", "bees", "cats", "dogs"], self.random.randint(2, 4))
        self.target = names[0]
        for name in names:
            self.add_nodes(name, self.random.randint(20, 60), has_ids=True)
        self.add_nodes("events", 900, has_ids=self.random.random() < 0.5)
        self.add_edges("meets", self.target, self.random.choice(names))
        for name in names[1:]:
            if self.random.random() < 0.5:
                self.add_edges(f"visits_{name}", self.random.choice(names), name)
        self.examples = [
            {"who": row["id"], "day": day * DAY, "label": self.random.choice(["no", "yes"])}
            for day in (15, 20, 25, LAST_DAY)
            for row in self.known(day)
        ]

    def known(self, day):
        """The rows of the target's table that were known on that day."""
        return [row for row in self.nodes[self.target].rows if row.get("at", 0) <= day * DAY]

    def cells(self, later):
        """Later rows have other means and other categories, which must not be learnt."""
        number = self.random.gauss(500 if later else 0, 3)
        return {
            "size": "" if self.random.random() < 0.1 else round(number, 3),
            "colour": self.random.choice(WORDS[2:] if later else WORDS[:4]),
            "note": " ".join(self.random.sample(WORDS, 3)),
        }

    def time(self, later):
        first, last = (LAST_DAY + 1, 2 * LAST_DAY) if later else (0, LAST_DAY + 5)
        return self.random.randint(first, last) * DAY

    def key(self, name, later):
        table = self.nodes[name]
        rows = table.rows + table.later if later else table.rows
        return rows[int(len(rows) * self.random.random() ** 3)]["id"]  # The first few are hubs.

    def add_nodes(self, name, count, has_ids):
        timed = name == "events" or self.random.random() < 0.6
        others = [other for other in self.nodes if name == "events" or self.random.random() < 0.6]
        table = Table({"encode": {"size": "number", "colour": "category", "note": "text"}})
        table.spec |= {"id": "id"} if has_ids else {}
        table.spec |= {"time": "at"} if timed else {}
        table.spec |= {"references": {f"to_{other}": other for other in others}} if others else {}
        spell = self.random.choice([str, "k{}".format])
        # The ids of later rows fall between the others, so a new import renumbers the nodes.
        more = count // 2 if timed or self.untimed_grow else 0
        for i, number in enumerate(self.random.sample(range(10 * count), count + more)):
            later = i >= count
            row = self.cells(later) | ({"id": spell(number)} if has_ids else {})
            row |= {"at": self.time(later)} if timed else {}
            for other in others:
                # A key of a row with no time would be an edge that was always known.
                empty = self.random.random() < 0.1 or (later and not timed)
                row[f"to_{other}"] = "" if empty else self.key(other, later)
            (table.later if later else table.rows).append(row)
        self.nodes[name] = table

    def add_edges(self, name, src, dst):
        table = Table({"src": {"a": src}, "dst": {"b": dst}, "time": "at", "features": ["size"]})
        weighted = self.random.random() < 0.5
        table.spec |= {"weight": "strength"} if weighted else {}
        table.spec |= {"undirected": True} if src == dst and self.random.random() < 0.5 else {}
        for later in [False] * 400 + [True] * 200:
            row = {"a": self.key(src, later), "b": self.key(dst, later), "at": self.time(later)}
            row |= {"size": self.cells(later)["size"]}
            row |= {"strength": self.random.randint(1, 5)} if weighted else {}
            (table.later if later else table.rows).append(row)
        self.edges[name] = table

    def write(self, folder, rows_of, with_task=True):
        """Writes rows_of(table) for each table, and returns the schema's path."""
        folder.mkdir()
        schema = {"nodes": {}, "edges": {}}
        for kind, tables in (("nodes", self.nodes), ("edges", self.edges)):
            for name, table in tables.items():
                write_csv(folder / f"{name}.csv", rows_of(table))
                schema[kind][name] = {"file": f"{name}.csv"} | table.spec
        if with_task:
            write_csv(folder / "task.csv", self.examples)
            split = {"valid_from": 25 * DAY, "test_from": LAST_DAY * DAY}
            task = {"file": "task.csv", "node": {"who": self.target}, "time": "day"}
            schema["tasks"] = {"task": task | {"label": "label", "split": split}}
        (folder / "graph.yaml").write_text(json.dumps(schema, indent=1))
        return folder / "graph.yaml"

    def mixed(self, table):
        """All the table's rows, with the later ones at random places among the others."""
        rows = list(table.rows)
        for row in table.later:
            rows.insert(self.random.randint(0, len(rows)), row)
        return rows

    def changed(self, table):
        """The later rows, and other cells for some of the nodes that are there already."""
        old = table.rows[::3] if "id" in table.spec else []
        return table.later + [row | self.cells(later=True) for row in old]


def write_csv(path, rows):
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
