"""`sluice partition`, checked against the raw files with none of Sluice's own code."""

import csv
import random
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pyarrow.parquet
import pytest
from stored import Stored

METHODS = ["multilevel", "grem", "grem-frozen", "spring", "dbh", "greedy", "hdrf", "2ps-l", "hash"]
NODES = 900


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def read_assignment(path):
    rows = read_csv(path)
    assert list(rows[0]) == ["node", "part"]
    part = {row["node"]: int(row["part"]) for row in rows}
    assert len(part) == len(rows)
    return part


def figures(edges, part, parts):
    cut = [(src, dst) for src, dst in edges if part[src] != part[dst]]
    return {
        "parts": parts,
        "cut": len(cut) / len(edges),
        "balance": max(Counter(part.values()).values()) * parts / len(part),
        "edge_balance": max(Counter(part[dst] for _, dst in edges).values()) * parts / len(edges),
        "replication": 1 + len({(src, part[dst]) for src, dst in cut}) / len(part),
    }


def assert_reports(report, edges, part, parts):
    expected = figures(edges, part, parts)
    assert {key: report[key] for key in expected} == pytest.approx(expected, rel=1e-12)


class Town:
    """Nine communities of text ids, with weights, features, labels, splits and isolated nodes."""

    def __init__(self, sluice, folder):
        rng = random.Random(0)
        self.ids = [f"u{rng.getrandbits(40):x}" for _ in range(NODES)]
        self.weights = {}
        while len(self.weights) < 5000:
            src = rng.randrange(NODES - 20)
            near = src // 100 * 100 + rng.randrange(100 if src < 800 else 80)
            dst = near if rng.random() < 0.9 else rng.randrange(NODES - 20)
            if src < dst:
                ends = rng.sample([self.ids[src], self.ids[dst]], 2)
                self.weights.pop(tuple(reversed(ends)), None)
                self.weights[tuple(ends)] = float(rng.randrange(1, 9))
        self.directed = set(self.weights)
        self.undirected = self.directed | {(dst, src) for src, dst in self.directed}
        lines = [f"{src},{dst},{weight}\n" for (src, dst), weight in self.weights.items()]
        (folder / "edges.csv").write_text("src,dst,weight\n" + "".join(lines))
        splits = ["train", "valid", "test"]
        lines = [
            f"{node},{i // 100},{i},{rng.random()},c{i // 100},{splits[i % 3]}\n"
            for i, node in enumerate(self.ids)
        ]
        (folder / "nodes.csv").write_text("id,a,b,c,label,split\n" + "".join(lines))
        files = ["--edges", folder / "edges.csv", "--features", folder / "nodes.csv"]
        files += ["--feature-columns", "a,b,c"]  # The first is a copy of the label.
        self.data, self.directed_data = folder / "town", folder / "directed"
        sluice("import", self.data, *files, "--undirected", "--feature-scaling", "standard")
        sluice("import", self.directed_data, *files)


@pytest.fixture(scope="module")
def town(sluice, tmp_path_factory):
    return Town(sluice, tmp_path_factory.mktemp("town"))


@pytest.mark.parametrize("method", METHODS)
def test_the_reported_figures_are_those_of_the_assignment(sluice, town, tmp_path, method):
    out = tmp_path / "parts.csv"
    flags = ["--parts", 7, "--method", method, "--chunk", 0.2, "--assignment", out]
    report = sluice("partition", town.data, *flags)
    part = read_assignment(out)
    assert set(part) == set(town.ids)
    assert set(part.values()) == set(range(7))
    assert_reports(report, town.undirected, part, 7)
    assert report["most_edges_held"] <= report["chunk_edges"] == 1000


def test_a_directed_graph_is_cut_as_undirected_and_measured_as_stored(sluice, town, tmp_path):
    out = tmp_path / "parts.csv"
    report = sluice("partition", town.directed_data, "--parts", 4, "--assignment", out)
    assert report["digest"] == sluice("partition", town.data, "--parts", 4)["digest"]
    assert_reports(report, town.directed, read_assignment(out), 4)


@pytest.mark.parametrize(
    "name", ["a.csv", "a.parquet", "a.npy", "a.NPY", "a.part", "a.graph.part.5"]
)
def test_an_assignment_reads_back(sluice, town, tmp_path, name):
    written = sluice("partition", town.data, "--parts", 5, "--assignment", tmp_path / name)
    read = sluice("partition", town.data, "--from", tmp_path / name)
    assert (read["digest"], read["parts"]) == (written["digest"], 5)


def test_arrays_of_integer_ids_read_back_in_any_layout(sluice, small_graph, tmp_path):
    written = sluice("partition", small_graph, "--parts", 3, "--assignment", tmp_path / "a.npy")
    ours = np.load(tmp_path / "a.npy")[::-1]
    swapped = np.zeros(len(ours), [("part", "u1"), ("shape", "<f4"), ("node", "<i4")])
    swapped["node"], swapped["part"] = ours["node"], ours["part"]
    np.save(tmp_path / "swapped.npy", swapped)
    np.save(tmp_path / "plain.npy", np.stack([ours["node"], ours["part"]], axis=1))
    for name in ["a.npy", "swapped.npy", "plain.npy"]:
        read = sluice("partition", small_graph, "--from", tmp_path / name)
        assert read["digest"] == written["digest"]


@pytest.mark.parametrize(
    "part", [("part", ">i8"), ("part", "<i8", (2,)), ("part", [("inner", "<i8")])]
)
def test_records_whose_fields_are_not_plain_are_refused(sluice, town, tmp_path, part):
    np.save(tmp_path / "a.npy", np.zeros(NODES, [("node", "<U12"), part]))
    assert "array of records" in sluice.fails("partition", town.data, "--from", tmp_path / "a.npy")


def test_only_an_assignment_may_be_an_array_of_records(sluice, small_graph, tmp_path):
    sluice("train", small_graph, "--out", tmp_path / "run", "--epochs", 1, "--fanout", "2")
    np.save(tmp_path / "mask.npy", np.ones(8, [("test_mask", "?")]))
    predict = ["predict", tmp_path / "run", "--out", tmp_path / "p.csv"]
    assert "array of records" in sluice.fails(*predict, "--nodes", tmp_path / "mask.npy")


def test_every_format_holds_the_same_assignment(sluice, town, tmp_path):
    for name in ["a.csv", "a.parquet", "a.npy", "a.part"]:
        sluice("partition", town.data, "--parts", 5, "--assignment", tmp_path / name)
    part = read_assignment(tmp_path / "a.csv")
    table = pyarrow.parquet.ParquetFile(tmp_path / "a.parquet").read().to_pydict()
    assert dict(zip(table["node"], table["part"], strict=True)) == part
    assert dict(np.load(tmp_path / "a.npy").tolist()) == part
    in_order = sorted(part, key=lambda node: (len(node), node))
    assert (tmp_path / "a.part").read_text().split() == [str(part[node]) for node in in_order]


def test_ids_that_look_like_formulas_stay_text_and_read_back(sluice, load, tmp_path):
    load("--edges", load.write("e.csv", "src,dst\n@ann,=b\n=b,c\nc,@ann\n"))
    for flags, ann in [([], "'@ann"), (["--raw-text", "--force"], "@ann")]:
        written = sluice(
            "partition", "set", "--parts", 2, "--assignment", "a.csv", *flags, cwd=tmp_path
        )
        assert ann in read_assignment(tmp_path / "a.csv")
        assert (
            sluice("partition", "set", "--from", "a.csv", cwd=tmp_path)["digest"]
            == written["digest"]
        )


def test_a_metis_partition_matches_the_lines_of_its_graph(sluice, load, tmp_path):
    load("--edges", load.write("path.graph", "4 3\n2\n1 3\n2 4\n3\n"))
    load.write("path.graph.part.2", "1\n1\n0\n0\n")
    flags = ["--from", "path.graph.part.2", "--assignment", "a.csv"]
    report = sluice("partition", "set", *flags, cwd=tmp_path)
    assert read_assignment(tmp_path / "a.csv") == {"1": 1, "2": 1, "3": 0, "4": 0}
    assert report["cut"] == pytest.approx(1 / 3)


def test_refining_balances_and_improves_an_imported_assignment(sluice, town, tmp_path):
    rows = [f"{node};{max(i % 6 - 2, 0)}\r\n" for i, node in enumerate(town.ids)]
    (tmp_path / "mine.csv").write_text("Node;Part\r\n" + "".join(reversed(rows)))
    given = sluice("partition", town.data, "--from", tmp_path / "mine.csv")
    refined = sluice("partition", town.data, "--from", tmp_path / "mine.csv", "--refine")
    assert given["balance"] == 2
    assert refined["balance"] <= 1.03
    assert refined["cut"] < given["cut"] / 2


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "node,part\na,0\nb,1\n", 'node "c" has no part (1 such'),
        ("a.csv", "node,part\na,0\nb,1\nc,1\nd,0\n", 'a.csv:5: node "d" is not in'),
        ("a.csv", "node,part\na,0\nb,1\nc,1\na,1\n", 'node "a" is in parts 0 and 1'),
        ("a.csv", "node,part\na,0\nb,0.5\nc,1\n", "a.csv:3: the part is"),
        ("a.csv", "node,part\na,0\nb,\nc,1\n", "a.csv:3: the part is"),
        ("a.csv", "node,part\na,0\nb,2\nc,1\n", "from 0 to 1"),
        ("a.csv", "", 'node "a" has no part (3 such'),
        ("a.part", "0\n1\n", "has 2 lines, but set has 3 nodes"),
        ("a.part", "0\n1\n1\n0\n", "has 4 lines"),
        ("a.part", "0\n-1\n1\n", "a.part:2: the part is"),
        ("a.part", "a,0\nb,1\nc,1\n", "has 2 columns"),
    ],
)
def test_a_bad_assignment_is_refused(sluice, load, tmp_path, name, text, message):
    load("--edges", load.write("edges.csv", "src,dst\na,b\nb,c\n"))
    flags = ["--from", load.write(name, text), "--parts", 2, "--out", "out"]
    assert message in sluice.fails("partition", "set", *flags, cwd=tmp_path)
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--parts must be given"),
        (["--parts", 70000], "limit of 65536"),
        (["--parts", NODES + 1], "has only 900 nodes"),
        (["--parts", 2, "--chunk", 10], "--chunk is 10"),
        (["--parts", 2, "--imbalance", 3], "such as 0.03"),
        (["--parts", 2, "--balance", "bytes"], "nodes, edges and train"),
        (["--parts", 2, "--halo-rows"], "needs --out"),
        (["--parts", 2, "--assignment", "a.txt"], "--assignment is"),
        (["--parts", 2, "--out", "o", "--assignment", "o/a.csv"], "is inside --out"),
        (["--method", "hash", "--from", "a.csv"], "give one of them"),
    ],
)
def test_bad_options_are_refused(sluice, town, tmp_path, flags, message):
    assert message in sluice.fails("partition", town.data, *flags, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_nothing_is_replaced_without_force(sluice, town, tmp_path):
    for flag, name in [("--assignment", "a.csv"), ("--out", "out")]:
        command = ["partition", town.data, "--parts", 2, flag, tmp_path / name]
        sluice(*command, "--dry-run")
        sluice(*command)
        assert "--force" in sluice.fails(*command)
        sluice(*command, "--force")


def test_a_chunk_that_does_not_fit_is_refused_with_one_that_does(sluice, small_graph):
    command = ["partition", small_graph, "--parts", 8, "--method", "grem"]
    budget = sluice.least_memory(*command, "--chunk", 1) - (30 << 20)
    message = sluice.fails(*command, "--chunk", 1, "--memory", budget)
    share = message.split("pass --chunk ")[1].strip()
    report = sluice(*command, "--chunk", share, "--memory", budget)
    assert 0.1 < float(share) < 1
    assert report["peak_rss_bytes"] <= budget


@pytest.mark.parametrize("method", ["multilevel", "grem", "spring", "hdrf"])
def test_the_least_budget_holds_and_changes_nothing(sluice, small_graph, tmp_path, method):
    command = ["partition", small_graph, "--parts", 6, "--method", method, "--halo-rows"]
    least = sluice.least_memory(*command, "--out", tmp_path / "tight")
    tight = sluice(*command, "--out", tmp_path / "tight", "--memory", least)
    roomy = sluice(*command, "--out", tmp_path / "roomy", "--threads", 3, "--io", "mmap")
    assert tight["peak_rss_bytes"] <= least
    assert tight["digest"] == roomy["digest"]
    manifests = [(tmp_path / name / "manifest.json").read_text() for name in ("tight", "roomy")]
    assert manifests[0] == manifests[1]


def test_millions_of_nodes_are_cut_in_a_budget_that_does_not_follow_them(sluice, tmp_path):
    edges = np.random.default_rng(0).integers(3_000_000, size=(20_000, 2))
    np.save(tmp_path / "edges.npy", edges)
    least = {}
    for nodes in (3_000_000, 9_000_000):
        data = tmp_path / str(nodes)
        flags = ["--edges", tmp_path / "edges.npy", "--node-count", nodes, "--undirected"]
        sluice("import", data, *flags)
        least[nodes] = sluice.least_memory("partition", data, "--parts", 8)
    assert least[9_000_000] <= least[3_000_000] + (2 << 20)
    command = ["partition", tmp_path / "3000000", "--parts", 8]
    tight = sluice(*command, "--memory", least[3_000_000])
    assert tight["peak_rss_bytes"] <= least[3_000_000]
    assert tight["digest"] == sluice(*command)["digest"]


def assert_laid_out(stored, part):
    starts = stored.array("part-offsets", "<u8").tolist()
    halo_starts = stored.array("halo-offsets", "<u8").tolist()
    halo = [stored.ids[node] for node in stored.array("halo", stored.id_type)]
    edges = stored.edges()
    for p in range(len(starts) - 1):
        assert set(stored.ids[starts[p] : starts[p + 1]]) == {n for n in part if part[n] == p}
        expected = {src for src, dst in edges if part[dst] == p != part[src]}
        assert sorted(halo[halo_starts[p] : halo_starts[p + 1]]) == sorted(expected)
    return halo


@pytest.mark.parametrize("directed", [False, True])
def test_a_rewritten_data_set_is_the_same_under_the_users_ids(sluice, town, tmp_path, directed):
    source = town.directed_data if directed else town.data
    original = Stored(source)
    # The second turn starts from the first one's result.
    for name, parts, flags in [("first", 6, ["--halo-rows"]), ("second", 4, ["--method", "hash"])]:
        outputs = ["--out", tmp_path / name, "--assignment", tmp_path / f"{name}.csv"]
        report = sluice("partition", source, "--parts", parts, *flags, *outputs)
        source = tmp_path / name
        stored = Stored(source)
        assert stored.ids != original.ids
        for view in (Stored.weights, Stored.features, Stored.labels, Stored.splits):
            assert view(stored) == view(original)
        assert stored.schema == original.schema
        halo = assert_laid_out(stored, read_assignment(tmp_path / f"{name}.csv"))
        assert report["replication"] == pytest.approx(1 + len(halo) / NODES)
        features = original.features()
        copies = stored.array("halo-features", "<f4").reshape(-1, 3).tolist()
        assert copies == ([features[node] for node in halo] if name == "first" else [])
        info = sluice("info", source)
        assert (info["parts"], info["halo_nodes"]) == (parts, len(halo))
        sluice("verify", source)


def test_triples_survive_a_rewrite(sluice, load, tmp_path):
    rng = random.Random(1)
    names = [f"e{i}" for i in range(60)]

    def triples(name, count):
        rows = {(rng.choice(names), rng.choice("rst"), rng.choice(names)) for _ in range(count)}
        return load.write(name, "".join("\t".join(row) + "\n" for row in sorted(rows)))

    original = load("--triples", triples("a.txt", 400), triples("b.txt", 30), triples("c.txt", 30))
    sluice("partition", tmp_path / "set", "--parts", 3, "--out", tmp_path / "out")
    sluice("verify", tmp_path / "out")
    for held_out in (None, "valid", "test"):
        assert Stored(tmp_path / "out").triples(held_out) == original.triples(held_out)


@pytest.mark.parametrize("ids", ["text", "rows"])
def test_training_and_predicting_accept_a_rewritten_data_set(
    sluice, town, small_graph, tmp_path, ids
):
    data = town.data if ids == "text" else small_graph
    out, run = tmp_path / "out", tmp_path / "run"
    sluice("partition", data, "--parts", 5, "--out", out)
    sluice("train", out, "--out", run, "--fanout", "5,5", "--hidden", 16, "--epochs", 2)

    def predict(name, *flags):
        sluice("predict", run, "--out", tmp_path / name, *flags)
        return read_csv(tmp_path / name)

    rewritten = {row["node"]: float(row["score"]) for row in predict("a.csv")}
    original = {row["node"]: float(row["score"]) for row in predict("b.csv", "--dataset", data)}
    assert list(rewritten) != list(original)
    assert rewritten == pytest.approx(original, abs=1e-4)

    chosen = random.Random(2).choices(list(original), k=40)
    (tmp_path / "nodes.csv").write_text("node\n" + "\n".join(chosen))
    flags = ["--nodes", tmp_path / "nodes.csv", "--fanout", "all,all", "--batch-size", 8]
    rows = predict("c.csv", *flags)
    assert [row["node"] for row in rows] == chosen
    scores = [float(row["score"]) for row in rows]
    assert scores == pytest.approx([original[node] for node in chosen], abs=1e-4)

    sluice("export", run, "--out", tmp_path / "e.npy")
    assert [str(node) for node in np.load(tmp_path / "e.ids.npy")] == list(rewritten)


def plain_grem(edges, nodes, share):
    """The cut of one bisection by GREM's rules, if the first chunk is all small pieces.

    They are dealt to the sides whole, which cuts none of that chunk, so METIS could do no better.
    """
    edges = random.Random(0).sample(edges, len(edges))
    step = int(share * len(edges))
    side, scores, loads = {}, {}, [0, 0]
    for start in range(0, len(edges), step):
        lists = defaultdict(list)
        for u, v in edges[start : start + step]:
            lists[u].append(v)
            lists[v].append(u)
        for node in sorted(lists):
            if start == 0:
                piece, emptier = [node], int(loads[1] < loads[0])
                while piece:
                    if (member := piece.pop()) not in side:
                        side[member] = emptier
                        loads[emptier] += 1
                        piece += lists[member]
            counts = [sum(side.get(other) == s for other in lists[node]) for s in (0, 1)]
            old = scores.get(node, counts)
            scores[node] = score = [(a + b) / 2 for a, b in zip(old, counts, strict=True)]
            if node in side:
                loads[side[node]] -= 1
            best = int(score[1] > score[0])
            fits = score[0] != score[1] and loads[best] + 1 <= 1.03 * nodes / 2
            side[node] = best if fits else int(loads[1] < loads[0])
            loads[side[node]] += 1
    return sum(side[u] != side[v] for u, v in edges) / len(edges)


def test_grem_cuts_a_grid_as_poorly_as_its_rules_do_and_refining_mends_it(sluice, load, tmp_path):
    ids = np.random.default_rng(0).permutation(150 * 150).reshape(150, 150)
    edges = [pair for line in [*ids, *ids.T] for pair in pairwise(line.tolist())]
    text = "src,dst\n" + "".join(f"{u},{v}\n" for u, v in edges)
    load("--edges", load.write("grid.csv", text), "--undirected")
    command = ["partition", tmp_path / "set", "--parts", 2, "--method", "grem", "--chunk", 0.1]
    cut = sluice(*command)["cut"]
    assert cut == pytest.approx(plain_grem(edges, ids.size, 0.1), abs=0.015)
    assert sluice(*command, "--refine")["cut"] < cut / 5


# METIS 5.2.1 cuts these shares at 8 parts, with the ids shuffled.
@pytest.mark.parametrize(("graph", "metis"), [("cit-hepph", 0.152204), ("mesh-wing", 0.026525)])
def test_real_graphs_are_cut_about_as_well_as_by_metis(sluice, real_data, tmp_path, graph, metis):
    data = tmp_path / "data"
    sluice("import", data, "--edges", real_data / graph / "edges.csv.gz", "--undirected")
    cuts = {
        method: sluice("partition", data, "--parts", 8, "--chunk", 0.1, "--method", method)["cut"]
        for method in ("multilevel", "grem", "grem-frozen")
    }
    assert cuts["multilevel"] <= 1.1 * metis
    assert cuts["grem"] < cuts["grem-frozen"]
