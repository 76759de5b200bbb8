"""Reads a data set as docs/format.md describes it, with none of Sluice's own code."""

import json
from itertools import pairwise

import numpy as np


class Stored:
    def __init__(self, folder):
        self.folder = folder
        self.manifest = json.loads((folder / "manifest.json").read_text())
        self.id_type = f"<u{self.manifest['ids']['bytes']}"
        self.schema = json.loads(self.bytes("schema") or "{}")
        if self.manifest["ids"]["kind"] == "row":
            first = self.manifest["ids"].get("first", 0)
            self.ids = [str(first + node) for node in range(self.manifest["nodes"])]
        else:
            text, ends = self.bytes("ids"), self.array("id-offsets", "<u8")
            self.ids = [text[a:b].decode() for a, b in pairwise(ends)]
        if "ranks" in self.manifest["files"]:
            self.ids = [self.ids[rank] for rank in self.array("ranks", self.id_type)]

    def bytes(self, name):
        if name not in self.manifest["files"]:
            return b""
        return (self.folder / f"{name}.bin").read_bytes()[: self.manifest["files"][name]["bytes"]]

    def array(self, name, dtype):
        return np.frombuffer(self.bytes(name), dtype)

    def edge_list(self):
        degrees = np.diff(self.array("offsets", "<u8")).astype(int)
        destinations = np.repeat(np.arange(len(self.ids)), degrees)
        pairs = zip(self.array("neighbours", self.id_type), destinations, strict=True)
        return [(self.ids[src], self.ids[dst]) for src, dst in pairs]

    def edges(self):
        return set(self.edge_list())

    def weights(self):
        return dict(zip(self.edge_list(), self.array("weights", "<f4").tolist(), strict=True))

    def relation(self, number):
        return (self.schema.get("relations") or {number: str(number)})[number]

    def triples(self, held_out=None):
        if held_out:
            rows = self.array(f"{held_out}-triples", self.id_type).reshape(-1, 3).tolist()
            return [(self.ids[h], self.relation(r), self.ids[t]) for h, r, t in rows]
        pairs = zip(self.edge_list(), self.array("relations", "<u4").tolist(), strict=True)
        return {(head, self.relation(number), tail) for (head, tail), number in pairs}

    def features(self):
        kind = self.manifest["features"][0]["type"]
        if kind == "bf16":
            values = (self.array("features", "<u2").astype("<u4") << 16).view("<f4")
        else:
            values = self.array("features", {"f32": "<f4", "f16": "<f2"}[kind])
        return dict(zip(self.ids, values.reshape(len(self.ids), -1).tolist(), strict=True))

    def labels(self):
        """A name, a set of names or a list of floats, for each node that has a label."""
        kind, classes = self.manifest["labels"]["kind"], self.manifest["labels"]["classes"]
        names = self.schema.get("labels") or [str(number) for number in range(classes)]
        if kind == "class":
            found = [names[c] if c >= 0 else None for c in self.array("labels", "<i4")]
        elif kind == "real":
            rows = self.array("labels", "<f4").reshape(-1, classes)
            found = [None if np.isnan(row).all() else row.tolist() for row in rows]
        else:
            rows = self.array("labels", "u1").reshape(len(self.ids), -1)
            bits = np.unpackbits(rows, axis=1, bitorder="little")
            found = [{names[c] for c in np.flatnonzero(row)} for row in bits]
        return {node: label for node, label in zip(self.ids, found, strict=True) if label}

    def splits(self):
        names = ("train", "valid", "test")
        return {self.ids[node]: name for name in names for node in self.array(name, self.id_type)}


class Importer:
    """Writes files in a folder, and imports them from there."""

    def __init__(self, sluice, folder):
        self.sluice, self.folder = sluice, folder

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            np.save(path, content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def __call__(self, *flags, name="set", **options):
        self.report = self.sluice("import", name, "--force", *flags, cwd=self.folder, **options)
        return Stored(self.folder / name)

    def fails(self, *flags, **options):
        before = set(self.folder.iterdir())
        message = self.sluice.fails(
            "import", "refused", "--quiet", *flags, cwd=self.folder, **options
        )
        assert set(self.folder.iterdir()) == before
        return message
