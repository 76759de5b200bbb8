"""With no flags, the graph is the one that the file holds, or the import asks."""

import gzip
import io
import json
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

PAIRS = [(a, (a * 5 + step) % 24) for a in range(24) for step in (1, 2, 7)]
PAIRS = [(a, b) for a, b in PAIRS if a != b]
EDGES = {(str(a), str(b)) for a, b in PAIRS}
BOTH = EDGES | {(b, a) for a, b in EDGES}


def table(header, row, separator=","):
    """A row for each pair, from `row(index, src, dst)`."""
    rows = [separator.join(map(str, row(i, a, b))) for i, (a, b) in enumerate(PAIRS)]
    return "".join(line + "\n" for line in ([header] if header else []) + rows)


def stamp(index):
    return 1_800_000_000 + index // 3


ONE_READING = {
    "Neptune": table("~id,~from,~to,~label", lambda i, a, b: (500 + i, a, b, "knows")),
    "Neo4j": table("since:int,:START_ID(User),:END_ID(User)", lambda i, a, b: (i, a, b)),
    "a time first": table("timestamp,payer,payee", lambda i, a, b: (stamp(i), a, b)),
    "the far end first": table("date,payee,payer", lambda i, a, b: ("2026-01-01", b, a)),
    "a subject": table("subject,sender,recipient", lambda i, a, b: (f"re{i}", a, b)),
    "dated ends": table("from_date,to_date,user,friend", lambda i, a, b: (1, 2, a, b)),
    "numbered ends": table("foo,user1,user2", lambda i, a, b: (i, a, b)),
    "typed ends": table("source_type,source,target_type,target", lambda i, a, b: (0, a, 1, b)),
    "no header, fractions": table("", lambda i, a, b: (a, b, i + 0.5), " "),
    "no header, stars and times": table("", lambda i, a, b: (a, b, i % 5, stamp(i)), "\t"),
    "NetworkX's attributes": table("", lambda i, a, b: (a, b, "{}"), " "),
    "two colons": table("", lambda i, a, b: (a, b, 3, stamp(i)), "::"),
}


@pytest.mark.parametrize("form", ONE_READING)
def test_the_ends_are_found_where_one_reading_is_possible(load, form):
    assert load("--edges", load.write("e.txt", ONE_READING[form])).edges() == EDGES


IN_DOUBT = {
    "an order first": table("order,buyer,shop", lambda i, a, b: (900 + i, a, b)),
    "rival ends": table("id,user,friend,source,target", lambda i, a, b: (i, a, b, i % 2, i % 3)),
    "a short header": table("n,user_id,item_id,vector", lambda i, a, b: (i, a, b, 0.5, 1.5, 2.5)),
    "columns that count": table("c1,c2,c3", lambda i, a, b: (900 + i, a, b)),
    "no header, an id first": table("", lambda i, a, b: (900 + i, a, b)),
    "no header, a time first": table("", lambda i, a, b: (stamp(i), a, b)),
    "no header, a step first": table("", lambda i, a, b: (i // 9, a, b)),
    "an array": np.array([(900 + i, a, b) for i, (a, b) in enumerate(PAIRS)]),
}


@pytest.mark.parametrize("form", IN_DOUBT)
def test_ends_in_doubt_are_asked_for(load, form):
    name = load.write("e.npy" if form == "an array" else "e.csv", IN_DOUBT[form])
    assert "--src-column and --dst-column" in load.fails("--edges", name)
    chosen = ["--src-column", 2, "--dst-column", 3, "--same-nodes"]
    assert load("--edges", name, *chosen).edges() == EDGES


def test_a_parquet_time_is_no_end(load):
    src, dst = zip(*PAIRS, strict=True)
    moment = pa.array(range(len(PAIRS)), pa.timestamp("ms"))
    pq.write_table(
        pa.table({"seen": moment, "user": src, "friend": dst}), load.folder / "e.parquet"
    )
    assert load("--edges", "e.parquet").edges() == EDGES


@pytest.mark.parametrize("relation", ["binds", "r{}", "{}"])
def test_a_relation_in_the_middle_is_no_node(load, relation):
    def row(i, a, b):
        return a, relation.format(i % 3), b

    assert "--triples" in load.fails("--edges", load.write("e.txt", table("", row, "\t")))
    expected = {tuple(map(str, row(i, a, b))) for i, (a, b) in enumerate(PAIRS)}
    assert load("--triples", "e.txt").triples() == expected


@pytest.mark.parametrize(
    "header",
    ["user_id,item_id", "doctor,hospital", "from_user,to_movie", ":START_ID(Gene),:END_ID(Drug)"],
)
def test_two_kinds_of_thing_with_one_id_are_asked_about(load, header):
    flags = ["--edges", load.write("e.csv", table(header, lambda i, a, b: (a, b)))]
    assert "pass --bipartite if those are two nodes" in load.fails(*flags)
    assert load(*flags, "--bipartite").edges() == {(f"src:{a}", f"dst:{b}") for a, b in EDGES}
    assert load(*flags, "--same-nodes").edges() == EDGES


def test_two_kinds_are_compared_over_the_whole_file(load):
    apart = "user,item\n" + "".join(f"{i},{10**6 + i % 50}\n" for i in range(30_000))
    data = load("--edges", load.write("e.csv", apart))
    assert (len(data.ids), data.schema["side_starts"]) == (30_050, [0, 30_000])
    assert 'the id "29999"' in load.fails("--edges", load.write("e.csv", apart + "5,29999\n"))


def dense(size=24):
    matrix = np.zeros((size, size), int)
    matrix[tuple(zip(*(pair for pair in PAIRS if max(pair) < size), strict=True))] = 1
    return matrix


@pytest.mark.parametrize("matrix", [dense(), dense() * 0.5, dense(4), dense(3)])
def test_a_dense_matrix_is_no_edge_list(load, matrix):
    np.savetxt(load.folder / "m.csv", matrix, "%g", ",")
    for name in ("m.csv", load.write("m.npy", matrix)):
        assert "adjacency matrix" in load.fails("--edges", name)


def save_sparse(path, matrix, layout):
    """Writes the members that scipy.sparse.save_npz does."""
    matrix = np.asarray(matrix)
    lines = matrix.T if layout == "csc" else matrix
    major, minor = np.nonzero(lines)
    members = {"indptr": np.searchsorted(major, np.arange(len(lines) + 1)), "indices": minor}
    if layout == "coo":
        members = {"row": major, "col": minor}
    members |= {"format": layout.encode(), "shape": matrix.shape, "data": lines[major, minor]}
    np.savez_compressed(path, **members)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_a_scipy_matrix(load, layout):
    def saved(matrix):
        save_sparse(load.folder / "m.npz", matrix, layout)
        return load("--edges", "m.npz")

    data = saved(np.pad(dense(), (0, 2)))
    assert (len(data.ids), data.edges(), load.report["weighted"]) == (26, EDGES, False)
    assert saved(dense() * 2.5).weights() == dict.fromkeys(EDGES, 2.5)
    assert saved([[0, 0, 1], [1, 0, 0]]).edges() == {("src:0", "dst:2"), ("src:1", "dst:0")}


def test_scipy_features_keep_their_empty_rows(load):
    matrix = np.array([[0, 0, 0], [0, 2, 0], [0, 0, 0], [1, 0, 3], [0, 0, 0]], np.float32)
    save_sparse(load.folder / "x.npz", matrix, "csr")
    data = load("--edges", load.write("e.csv", "0,1\n"), "--features", "x.npz")
    assert list(data.features().values()) == matrix.tolist()


LISTS = {node: [b for a, b in PAIRS if a == node][: node % 4] for node in range(24)} | {99: []}


@pytest.mark.parametrize(
    "line",
    [
        lambda node, rest: " ".join(map(str, [node, *rest])),
        lambda node, rest: ",".join(map(str, [node, *rest])),
        lambda node, rest: f"{node}: {rest}",
        lambda node, rest: f'{node},"{rest}"',
    ],
)
def test_an_adjacency_list(load, line):
    text = "".join(line(*entry) + "\n" for entry in LISTS.items())
    expected = {(str(node), str(other)) for node, rest in LISTS.items() for other in rest}
    data = load("--edges", load.write("g.adjlist", "# A comment\n" + text))
    assert (data.edges(), len(data.ids), load.report["self_loops"]) == (expected, 25, 0)
    assert "--format edges=adjlist" in load.fails("--edges", load.write("g.txt", text))
    assert load("--edges", "g.txt", "--format", "edges=adjlist").edges() == expected


def test_gephi_says_which_edges_are_undirected(load):
    def imported(kind):
        text = table("Source,Target,Type,Id", lambda i, a, b: (a, b, kind(i), i))
        return load("--edges", load.write("e.csv", text)).edges(), load.report["undirected"]

    assert imported(lambda i: "Undirected") == (BOTH, True)
    assert "leave --directed out" in load.fails("--edges", "e.csv", "--directed")
    assert imported(lambda i: "Directed") == (EDGES, False)
    assert imported(lambda i: "friend") == (EDGES, False)
    back = {(str(b), str(a)) for a, b in PAIRS[10:]}
    assert imported(lambda i: "directed" if i < 10 else "undirected") == (EDGES | back, False)


@pytest.mark.parametrize("rows", [24, 25])
@pytest.mark.parametrize("flag", ["--labels", "--features"])
def test_ids_from_one_are_not_shifted(load, flag, rows):
    edges = load.write("e.csv", table("src,dst", lambda i, a, b: (a + 1, b + 1)))
    flags = ["--edges", edges, flag, load.write("y.npy", np.arange(rows) % 7)]
    message = load.fails(*flags)
    assert "--first-id 1" in message
    assert "--unknown-nodes" not in message
    data = load(*flags, "--first-id", 1)
    assert data.labels()["3"] == "2" if flag == "--labels" else data.features()["3"] == [2]


@pytest.mark.parametrize("separator", ["::", "||", "~|~", ", "])
def test_a_separator_of_several_characters(load, separator):
    text = f'src{separator}dst\na:b{separator}"c{separator}d"\n|x{separator}y~z\n'
    data = load("--edges", load.write("e.dat", text), "--separator", separator)
    assert data.edges() == {("a:b", f"c{separator}d"), ("|x", "y~z")}


def workbook():
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") as archive:
        for name in ("[Content_Types].xml", "xl/workbook.xml"):
            archive.writestr(name, "<a/>")
    return sink.getvalue()


FOREIGN = {
    "GraphML": '<?xml version="1.0"?>\n<!-- yEd -->\n<graphml>\n<edge source="a" target="b"/>\n',
    "GEXF": '<?xml version="1.0"?>\n<gexf version="1.3">\n<graph>\n'.encode("utf-16"),
    "GML": 'Creator "a tool"\ngraph\n[\n  node\n  [\n    id 1\n  ]\n]\n',
    "Pajek": '% A note\n*Vertices 2\n1 "a"\n2 "b"\n*Arcs\n1 2\n',
    "DIMACS": gzip.compress(b"c Roads\nc\np sp 3 2\na 1 2 7\na 2 3 4\n"),
    "DOT": "digraph g {\n a -> b;\n b -> c;\n}\n",
    "JSON": json.dumps({"src": 1, "dst": 2}) + "\n" + json.dumps({"src": 2, "dst": 3}),
    "Excel": workbook(),
    "Feather": b"ARROW1\0\0",
}


@pytest.mark.parametrize("name", FOREIGN)
def test_another_format_is_named_whatever_the_file_is_called(load, name):
    assert name in load.fails("--edges", load.write("graph.txt", FOREIGN[name]))


@pytest.mark.parametrize(
    ("marker", "named", "kind"),
    [
        (".hoodie/hoodie.properties", "t", "Hudi"),
        (".hoodie/hoodie.properties", "t/data/day=1", "Hudi"),
        ("_delta_log/0.json", "t/data/day=1", "Delta"),
        ("metadata/v1.metadata.json", "t", "Iceberg"),
        ("metadata/v1.metadata.json", "t/data", "Iceberg"),
    ],
)
def test_old_versions_of_a_table_are_not_rows(load, marker, named, kind):
    load.write(f"t/{marker}", "{}")
    load.write("t/data/day=1/a.csv", "src,dst\n1,2\n")
    assert kind in load.fails("--edges", named)


def test_a_shard_may_start_with_an_underscore(load):
    for name, row in {"a.csv": "1,2", "_b.csv": "2,3", "_c.csv.gz": "3,4"}.items():
        text = f"src,dst\n{row}\n".encode()
        load.write(f"out/{name}", gzip.compress(text) if name.endswith("gz") else text)
    for name in ("_SUCCESS", "_committed_7", "_temporary/0/part.csv", "._a.csv"):
        load.write(f"out/{name}", "8,9\n")
    assert load("--edges", "out").edges() == {("1", "2"), ("2", "3"), ("3", "4")}
    load.write("out/_files.csv", "file,owner\nf1,u1\nf2,u2\nf3,u3\nf4,u4\n")
    assert "is not a shard" in load.fails("--edges", "out")


@pytest.mark.parametrize(
    "opening",
    [
        "# Nodes: 24 Edges: {}\n# FromNodeId ToNodeId\n",
        "# Undirected graph\n# Nodes: 24 Edges: {}\n",
        "% asym unweighted\n% {} 24 24\n",
    ],
)
def test_a_file_cut_short_is_refused(load, opening):
    rows = table("", lambda i, a, b: (a, b), " ").splitlines(keepends=True)
    text = opening.format(len(rows))
    assert "e.txt: has 40 edges" in load.fails(
        "--edges", load.write("e.txt", text + "".join(rows[:40]))
    )
    assert load("--edges", load.write("e.txt", text + "".join(rows))).edges() >= EDGES


@pytest.mark.parametrize("mark", [" ", "\u00a0", "\u202f", "'"])
@pytest.mark.parametrize("separator", "\t;")
def test_ids_with_thousands_separators_are_refused(load, mark, separator):
    text = table("", lambda i, a, b: (f"1{mark}{a:03}", f"1{mark}{b:03}"), separator)
    assert "thousands separators" in load.fails("--edges", load.write("e.csv", text))
    listed = load.write("t.txt", f"1{mark}001\n1{mark}002\n")
    edges = load.write("e.csv", "1,1001\n1001,1002\n")
    assert "thousands separators" in load.fails("--edges", edges, "--train", listed)


def test_an_empty_file_is_not_a_graph_with_no_edges(load):
    flags = ["--features", load.write("x.npy", np.ones((3, 2))), "--edges"]
    assert "e.csv: is empty" in load.fails(*flags, load.write("e.csv", ""))
    assert load(*flags, load.write("e.csv", "src,dst\n")).edges() == set()


def test_a_square_array_of_edges_is_asked_about(load):
    square = np.array([[0, 1], [2, 3]])
    flags = ["--edges", load.write("e.npy", square)]
    assert "--edge-axis" in load.fails(*flags)
    assert load(*flags, "--edge-axis", "rows").edges() == {("0", "1"), ("2", "3")}
    assert load(*flags, "--edge-axis", "columns").edges() == {("0", "2"), ("1", "3")}
    np.savez(load.folder / "g.npz", edge_index=square, x=square)
    assert load("--edges", "g.npz:edge_index").edges() == {("0", "2"), ("1", "3")}


UNREACHED = {
    "leaves point at hubs": [(leaf, leaf % 3) for leaf in range(3, 300)],
    "each pair once": [(a, a + step) for a in range(290) for step in (1, 2) if (a + step) % 8],
    "users point at items": [(user, 280 + user % 20) for user in range(280)],
}


@pytest.mark.parametrize("graph", UNREACHED)
def test_training_nodes_that_no_edge_reaches_are_asked_about(load, graph):
    flags = ["--edges", load.write("e.npy", np.array(UNREACHED[graph]))]
    flags += ["--labels", load.write("y.npy", np.arange(300) % 2), "--split-ratio", "1"]
    assert "pass --undirected" in load.fails(*flags)
    assert len(load(*flags, "--directed").edges()) == len(UNREACHED[graph])
    assert len(load(*flags, "--undirected").edges()) == 2 * len(UNREACHED[graph])


def ogb_folder(load, folder, **tables):
    tables = {"edge": PAIRS, "num-node-list": [[24]], **tables}
    for name, rows in tables.items():
        text = "".join(",".join(map(str, row)) + "\n" for row in rows)
        load.write(f"{folder}/raw/{name}.csv.gz", gzip.compress(text.encode()))
    return ["--ogb", folder]


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("ppassoc", BOTH),
        ("ogbl_ddi_pyg", BOTH),
        ("ogbn_products_dgl", BOTH),
        ("ogbn_arxiv_pyg", EDGES),
    ],
)
def test_ogb_folders_get_the_reverse_edges_that_ogb_adds(load, folder, expected):
    assert load(*ogb_folder(load, folder)).edges() == expected


def test_ogb_relations_and_weights_are_read(load):
    kinds = [[i % 4] for i in range(len(PAIRS))]
    data = load(*ogb_folder(load, "wikikg-v2", edge_reltype=kinds))
    assert data.triples() == {(str(a), str(i % 4), str(b)) for i, (a, b) in enumerate(PAIRS)}
    flags = ogb_folder(load, "collab", edge=[(0, 1), (1, 2), (0, 1)], edge_weight=[[2], [1], [3]])
    assert load(*flags).weights() == {("0", "1"): 5, ("1", "0"): 5, ("1", "2"): 1, ("2", "1"): 1}
    assert "one row for each edge" in load.fails(*ogb_folder(load, "collab", edge_weight=[[2]]))
