"""Node tables, labels and splits, and the ways in which people save them."""

from collections import Counter

import numpy as np
import pytest

UNSCALED = ("--feature-scaling", "none")
EDGES = "src,dst\nann,bob\nbob,cy\ncy,zoë\n"
NODES = """id,age,score,city,label,split
zoë,40,-0.5,Oslo,b,test
ann,10,1.25,Rome,a,train
cy,30,1000.125,Oslo,b,valid
bob,20,2.0,Bern,a,train
"""
FEATURES = {"ann": [10, 1.25], "bob": [20, 2], "cy": [30, 1000.125], "zoë": [40, -0.5]}
LABELS = {"ann": "a", "bob": "a", "cy": "b", "zoë": "b"}
SPLITS = {"ann": "train", "bob": "train", "cy": "valid", "zoë": "test"}


def each_row(text, change):
    return "".join(change(row) + "\n" for row in text.splitlines())


def with_header(text, change):
    header, rest = text.split("\n", 1)
    return change(header) + "\n" + rest


def padding(text):
    return "," * text.split("\n")[0].count(",") + "\n"


SAVED_AS = {
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "runs of spaces": lambda text: text.replace(",", "   "),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: each_row(
        text, lambda row: '"' + row.replace(",", '","').replace(".", ",") + '"'
    ),
    "capitals": lambda text: with_header(text, str.upper),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "a doubled CR": lambda text: text.replace("\n", "\r\r\n"),
    "mixed line ends": lambda text: text.replace("\n", "\r", 2).replace("\n", "\r\n", 1),
    "CR alone": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n" + padding(text)),
    "a title": lambda text: "Our graph, as of May\nExported by Ann\n\n" + text,
    "a padded title": lambda text: "Our graph" + padding(text) + padding(text) + text,
    "comments": lambda text: "# one\n% two\n" + text.replace("\n", "\n# three\n", 2),
    "a commented header": lambda text: "# " + text,
    "Excel's hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "spaces round cells": lambda text: each_row(text, lambda row: f" {row.replace(',', ' , ')} "),
    "a last separator": lambda text: text.replace("\n", ",\n"),
    "an index column": lambda text: "".join(
        f"{i or ''},{row}\n" for i, row in enumerate(text.splitlines())
    ),
    "columns reversed": lambda text: each_row(text, lambda row: ",".join(row.split(",")[::-1])),
    "the header again": lambda text: text + text.split("\n")[0] + "\n",
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(load, way):
    edges, nodes = (
        load.write("e.csv", SAVED_AS[way](EDGES)),
        load.write("n.csv", SAVED_AS[way](NODES)),
    )
    data = load("--edges", edges, "--features", nodes, "--feature-columns", "age,score", *UNSCALED)
    assert data.edges() == {("ann", "bob"), ("bob", "cy"), ("cy", "zoë")}
    assert (data.features(), data.labels(), data.splits()) == (FEATURES, LABELS, SPLITS)


IN_DOUBT = {
    "user,item\nann,teapot\n": ("e.csv:1", "--header", "yes", {("ann", "teapot")}),
    "a,b\nb,a\n#c,a\n": ("e.csv:3", "--comments", "none", {("a", "b"), ("b", "a"), ("#c", "a")}),
    "a b 0,5\nb a 1,5\n": ("decimal commas", "--separator", "space", {("a", "b"), ("b", "a")}),
    "src,dst\nzoë,a\n".encode("cp1252"): ("e.csv:2", "--encoding", "cp1252", {("zoë", "a")}),
    "src,dst\nzoë,a\n".encode("utf-16-le"): ("UTF-16", "--encoding", "utf-16le", {("zoë", "a")}),
    "src;dst;weight\n1;2;1,234\n": ("e.csv:2", "--decimal", "comma", {("1", "2")}),
    "1,2.0\n2,1.0\n": ("as a float", "--text-ids", "--quiet", {("1", "2.0"), ("2", "1.0")}),
    "1,2\n" * 20 + "Total,20\n": ("e.csv:21", "--unknown-nodes", "drop", {("1", "2")}),
}


@pytest.mark.parametrize("text", IN_DOUBT, ids=[case[1] for case in IN_DOUBT.values()])
def test_a_file_in_doubt_is_refused_with_the_flag_that_settles_it(load, text):
    cause, flag, value, edges = IN_DOUBT[text]
    message = load.fails("--edges", load.write("e.csv", text))
    assert cause in message
    assert flag in message
    assert load("--edges", "e.csv", flag, value).edges() == edges


@pytest.mark.parametrize("cell", ["oops", "", "NULL"])
def test_keeping_is_not_offered_for_a_cell_that_names_no_node(load, cell):
    edges = load.write("e.csv", "1,2\n" * 40 + f"2,{cell}\n" + "2,1\n" * 40)
    message = load.fails("--edges", edges)
    assert "--unknown-nodes drop" in message
    assert "--unknown-nodes keep" not in message


def test_it_says_what_it_detected_and_overrides_can_be_for_one_input(load):
    flags = [
        "--edges",
        load.write("e.csv", "0;1\n1;2\n2;3\n"),
        "--labels",
        load.write("l.csv", "1,x\n2,y\n"),
    ]
    said = load.sluice.run("import", "set", *flags, cwd=load.folder).stderr
    assert "e.csv: text, 2 semicolon-separated columns, no header; edges from column 1" in said
    data = load(*flags, "--header", "edges=yes", "--src-column", "-1")
    assert (data.edges(), data.labels()) == ({("2", "1"), ("3", "2")}, {"1": "x", "2": "y"})


def test_tables_join_by_id_with_lists_categories_and_scaling(load):
    load.write("v.csv", 'node,v\nbob,"[3, 4]"\nzoë,[0 0]\nann,"[-6,8]"\ncy,"[1e0, 0]"\n')
    flags = [
        "--edges",
        load.write("e.csv", EDGES),
        "--features",
        load.write("n.csv", NODES),
        "v.csv",
    ]
    data = load(*flags, "--categorical", "city", *UNSCALED)
    assert data.features()["ann"] == [10, 1.25, 0, 0, 1, -6, 8]
    assert data.schema["columns"][4:6] == [{"name": "city", "category": "Rome"}, {"name": "v[0]"}]

    raw = np.array(list(data.features().values()))
    expected = (raw - raw.mean(0)) / raw.std(0)
    expected[:, 2:5] = raw[:, 2:5]
    scaled = load(*flags, "--categorical", "city", "--feature-scaling", "standard").features()
    np.testing.assert_allclose(list(scaled.values()), expected, rtol=1e-6)
    for scaling, bob in {"l1": [3 / 7, 4 / 7], "l2": [0.6, 0.8]}.items():
        rows = load(*flags, "--feature-columns", "v", "--feature-scaling", scaling).features()
        assert (rows["bob"], rows["zoë"]) == (pytest.approx(bob), [0, 0])


def test_a_first_column_of_distinct_integers_may_be_ids_or_a_feature(load):
    flags = [
        "--edges",
        load.write("e.csv", "0,1\n"),
        "--features",
        load.write("n.csv", "2,0.5\n0,1.5\n1,2.5\n"),
        *UNSCALED,
    ]
    assert "--id-column" in load.fails(*flags)
    assert load(*flags, "--id-column", 1).features()["0"] == [1.5]
    assert load(*flags, "--id-column", "none").features()["0"] == [2, 0.5]


SETS = {"0": {"a", "b"}, "2": {"b"}}
LABEL_FILES = {
    "gaps": (
        "node,label\n0,500\n1,-1\n2,7.0\n3,NA\n",
        ["--unlabelled", "-1"],
        {"0": "500", "2": "7"},
    ),
    "text": (
        "node,label\n0,NA\n1,\n2,New York\n",
        ["--unlabelled", ""],
        {"0": "NA", "2": "New York"},
    ),
    "signs": ("0,-1\n1,1\n", ["--unlabelled", ""], {"0": "-1", "1": "1"}),
    "vector": (np.array([2, np.nan, 0, -1]), [], {"0": "2", "2": "0"}),
    "repeated rows": ("node,label\n0,b\n2,b\n0,a\n", ["--label-kind", "multi-label"], SETS),
    "many repeated rows": (
        "node,label\n0,b\n1,b\n2,b\n0,a\n1,a\n2,a\n",
        [],
        {node: {"a", "b"} for node in "012"},
    ),
    "lists": ("node,label\n0,\"['a', 'b']\"\n1,[]\n2,['b']\n", [], SETS),
    "joined": ("node,label\n0,a|b\n2,b\n", ["--label-kind", "multi-label"], SETS),
    "matrix": ("node,a,b\n0,1,1\n1,0,0\n2,0,1\n", [], SETS),
    "one-hot": (np.eye(3, dtype=bool)[[2, 0, 1, 1]], [], dict(zip("0123", "2011", strict=True))),
    "real": ("node,price\n0,1.5\n1,\n3,-1\n", [], {"0": [1.5], "3": [-1]}),
    "several reals": (
        np.arange(8.0).reshape(4, 2),
        [],
        {str(i): [2 * i, 2 * i + 1] for i in range(4)},
    ),
}


@pytest.mark.parametrize("form", LABEL_FILES)
def test_labels(load, form):
    content, flags, expected = LABEL_FILES[form]
    labels = load.write("l.csv" if isinstance(content, str) else "l.npy", content)
    data = load("--edges", load.write("e.csv", "0,1\n2,3\n"), "--labels", labels, *flags)
    assert data.labels() == expected
    if flags:
        assert flags[0] in load.fails("--edges", "e.csv", "--labels", labels)


def test_splits_from_lists_masks_and_a_seeded_ratio(load):
    labels = np.where(np.arange(200) % 2 == 0, np.arange(200) % 3, -1)
    flags = ["--edges", load.write("e.csv", "0,1\n"), "--labels", load.write("l.npy", labels)]
    lists = [
        "--train",
        load.write("t.txt", "node\n5\n3\n5\n"),
        "--test",
        load.write("m.npy", np.arange(200) == 9),
    ]
    assert load(*flags, *lists).splits() == {"3": "train", "5": "train", "9": "test"}

    drawn = load(*flags, "--split-ratio", "0.7,0.2,0.1").splits()
    assert Counter(drawn.values()) == {
        name: load.report[name] for name in ("train", "valid", "test")
    }
    assert set(drawn) == {str(node) for node in range(0, 200, 2)}
    assert load(*flags, "--split-ratio", "0.7,0.2,0.1").splits() == drawn
    assert load(*flags, "--split-ratio", "0.7,0.2,0.1", "--seed", 1).splits() != drawn


def test_the_data_check_reports_every_problem_at_once_and_each_flag_mends_its_own(load):
    load.write("n.csv", "id,x\na,1\nb,\nc,70000\n\na,2\nd,inf\ne,1,2\n")
    load.write("e.csv", "src,dst\na,b\n# gone\nq,r\nb,c\nc,q\n")
    load.write("s.csv", "node,split\na,test\nb,valid\na,train\n")
    flags = ["--edges", "e.csv", "--features", "n.csv", "--split", "s.csv", "--feature-type", "f16"]
    flags += UNSCALED
    message = load.fails(*flags)
    for line in [
        'e.csv:4: node "q" is not in n.csv (2 such rows); pass --unknown-nodes drop',
        'also e.csv:6: node "q"',
        'n.csv:6: node "a" already has a row (1 such row); pass --duplicate-nodes first',
        'n.csv:3: column "x" is NaN or empty (2 such values); pass --missing-values fill',
        'n.csv:4: column "x" holds 70000, which overflows f16 (1 such value); '
        "pass --overflow clamp",
        "n.csv:8: has 3 cells, but the table has 2 columns (1 such row); pass --ragged-rows drop",
        's.csv:4: node "a" is in both test and train (1 such row); pass --overlapping-splits first',
    ]:
        assert line in message

    def mended(unknown, which, ragged):
        remedies = ["--missing-values", "fill", "--overflow", "clamp", "--ragged-rows", ragged]
        remedies += ["--duplicate-nodes", which, "--overlapping-splits", which]
        return load(*flags, *remedies, "--unknown-nodes", unknown)

    data = mended("drop", "first", "drop")
    assert data.features() == {"a": [1], "b": [0], "c": [65504], "d": [0]}
    assert (data.edges(), data.splits()["a"]) == ({("a", "b"), ("b", "c")}, "train")
    assert load.report["data_check"]["unknown-nodes"]["count"] == 2
    data = mended("keep", "last", "keep")
    assert [data.features()[node] for node in "aeq"] == [[2], [1], [0]]
    assert (len(data.edges()), data.splits()["a"]) == (4, "test")


def test_problems_in_arrays_are_placed_by_row(load):
    matrix = np.ones((5000, 8))
    matrix[4321, 2], matrix[17, 0] = np.nan, 1e300
    edges = load.write("e.npy", np.array([[0, 1], [2, 5000], [-1, 3]]))
    message = load.fails("--edges", edges, "--features", load.write("x.npy", matrix))
    assert 'e.npy: row 1: node "5000" is not from 0 to 4999, the nodes of x.npy (2 such' in message
    assert "x.npy: row 4321: column 3 is NaN" in message
    assert "x.npy: row 17: column 1 holds 1e+300, which overflows f32" in message
    labels = load.write("l.npy", np.zeros(7))
    assert "l.npy: gives 7 nodes, but x.npy gives 5000" in load.fails(
        "--edges", edges, "--features", "x.npy", "--labels", labels
    )


def test_a_repeated_edge_with_another_weight_needs_a_rule(load):
    flags = [
        "--edges",
        load.write("e.csv", "src,dst,weight\na,b,2\nb,c,1\nb,a,-3\nb,c,1\n"),
        "--undirected",
    ]
    assert (
        'e.csv:4: the edge from "a" to "b" is repeated, with the weights -3 and 2 (1 such'
        in load.fails(*flags)
    )
    for rule, expected in {"sum": [-1, 2], "min": [-3, 1], "max": [2, 1]}.items():
        weights = load(*flags, "--duplicate-weights", rule).weights()
        assert [weights["b", "a"], weights["c", "b"]] == expected
