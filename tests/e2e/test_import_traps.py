"""Files that look like something else: each is read rightly, or refused with the way out."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

UNSCALED = ("--feature-scaling", "none")
PATH = {("1", "2"), ("2", "3")}
EDGES = {
    "node1,node2\nnode2,node3\n": {("node1", "node2"), ("node2", "node3")},
    "node0,node1\nnode1,node2\n": {("node0", "node1"), ("node1", "node2")},
    "transaction_id,sender_id,receiver_id\n91,1,2\n92,2,3\n": PATH,
    "id,from_account,to_account\n91,1,2\n92,2,3\n": PATH,
    "index,source,dest_user\n0,1,2\n1,2,3\n": PATH,
    "userTo,userFrom\n2,1\n3,2\n": PATH,
    "user_id,friend_id,rating\n1,2,5\n2,3,4\n": PATH,
    '"from" "to"\n"1" 1 2\n"2" 2 3\n': PATH,
    "src, dst\n1, 2\n2, 3\n": PATH,
    "0,1\nann,bob\nbob,cy\n": {("ann", "bob"), ("bob", "cy")},
}


@pytest.mark.parametrize("text", EDGES)
def test_edges(load, text):
    assert load("--edges", load.write("e.csv", text)).edges() == EDGES[text]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("order_id,buyer_id,seller_id\n91,1,2\n", "pass --src-column and --dst-column"),
        ("src,dst\n1,2\n#N/A,3\n", 'e.csv:3: "#N/A,3" may be a comment or a row'),
        ("src,dst\nplay,run\n##ing,play\n", "--comments edges=none"),
        ("src,dst\nu1,u2\nu2,NULL\nNone,u1\n", "only --text-ids makes it a node (2 such"),
    ],
)
def test_refused_edges(load, text, message):
    assert message in load.fails("--edges", load.write("e.csv", text))


def test_shards_follow_the_first_and_strangers_are_refused(load):
    load.write("out/a.csv", "user,friend\nu1,u2\nu2,u3\n")
    load.write("out/b.csv", "friend,user\nu4,u3\n")
    assert load("--edges", "out").edges() == {("u1", "u2"), ("u2", "u3"), ("u3", "u4")}
    other = load.write("f.csv", "buyer,seller\nann,bob\nbob,carl\n")
    assert "f.csv:1" in load.fails("--edges", "out/a.csv", other)
    load.write("out/notes.txt", "Exported nightly\n")
    assert "is not a shard" in load.fails("--edges", "out")


@pytest.fixture
def nodes(load):
    """Imports with the edges of a path over the nodes 0 to 3."""
    return lambda *flags: load("--edges", load.write("e.csv", "0,1\n1,2\n2,3\n"), *flags)


def test_a_label_never_becomes_a_feature(load, nodes):
    table = load.write("n.csv", "id,age,churned\n0,30,1\n1,41,0\n2,25,1\n3,33,0\n")
    data = nodes("--features", table, "--labels", table, "--label-column", "churned", *UNSCALED)
    assert data.features()["1"] == [41]


def test_ids_may_be_in_any_column(load, nodes):
    table = load.write("n.csv", "score,age,user_id\n0.5,30,3\n0.25,41,0\n0.5,25,2\n1,33,1\n")
    labels = load.write("l.csv", "row,user_id,label\n0,2,a\n1,3,b\n")
    data = nodes("--features", table, "--labels", labels, *UNSCALED)
    assert (data.features()["0"], data.labels()) == ([0.25, 41], {"2": "a", "3": "b"})
    names = load.write("m.csv", "score,name\n0.5,ann\n0.25,bob\n0.5,cy\n")
    assert "--id-column 2" in load.fails("--edges", "e.csv", "--features", names)


def test_labels_that_look_like_names_or_nulls(load, nodes):
    edges = load.write("u.csv", "src,dst\nu1,u2\nu3,u4\n")
    data = load("--edges", edges, "--labels", load.write("l.csv", "u1,N\nu2,N\nu3,Y\nu4,N\n"))
    assert data.labels() == {"u1": "N", "u2": "N", "u3": "Y", "u4": "N"}
    nulls = load.write("l.csv", "node,label\n0,cat\n1,null\n2,#N/A\n3,<NA>\n")
    assert nodes("--labels", nulls).labels() == {"0": "cat"}
    two = load.write("l.csv", "user_id,churned,year\n0,1,2020\n1,0,2021\n")
    assert "--label-column" in load.fails("--edges", "e.csv", "--labels", two)
    doubtful = load.write("l.csv", "user,2024\n1,0\n2,1\n3,0\n")
    assert "--header labels=yes" in load.fails("--edges", "e.csv", "--labels", doubtful)


@pytest.mark.parametrize(
    "content",
    [
        np.array([0, 0, 1, 1], np.uint8),
        "0\n0\n1\n1\n",
        "node,test_mask,train_mask\n3,False,True\n0,True,False\n2,False,True\n",
        "node,label\n2,0\n3,1\n",
        "node,\n2,\n3,\n",
    ],
)
def test_masks_and_lists(load, nodes, content):
    name = load.write("t.csv" if isinstance(content, str) else "t.npy", content)
    assert nodes("--train", name).splits() == {"2": "train", "3": "train"}


def test_triples_with_every_cell_quoted(load):
    data = load("--triples", load.write("t.txt", '"a"\t"r"\t"b"\n"b"\t"r"\t"c"\n'))
    assert data.triples() == {("a", "r", "b"), ("b", "r", "c")}


def test_what_is_left_out_gets_a_notice(load):
    flags = ["--edges", load.write("e.txt", "0 1\n1 2\n")]
    flags += ["--features", load.write("n.csv", "a,class\n0.5,1\n0.7,2\n0.1,1\n")]
    flags += ["--label-column", "none", "--valid", load.write("v.txt", "")]
    done = load.sluice.run("import", "set", *flags, cwd=load.folder)
    assert done.returncode == 0, done.stderr
    for notice in ["v.txt: is empty", 'column "class"']:
        assert notice in done.stderr


def test_parquet_columns_are_judged_by_their_types(load):
    def features(**columns):
        table = pa.table({"id": range(9000), "x": [0.5] * 9000, **columns})
        pyarrow.parquet.write_table(table, load.folder / "n.parquet")
        return ["--edges", load.write("e.csv", "0,1\n"), "--features", "n.parquet", *UNSCALED]

    assert load(*features(note=[None] * 8999 + ["late"])).features()["8999"] == [0.5]
    assert "lists of lists" in load.fails(*features(grid=[[[1.0]]] * 9000))
    assert "length is unknown" in load.fails(*features(v=[None] * 8999 + [[1.0]]))


def test_a_list_of_millions_is_refused_without_being_held(load):
    table = load.write("n.csv", 'id,v\na,"[' + "1," * 3_000_000 + '1]"\n')
    message = load.fails("--edges", load.write("e.csv", "src,dst\na,a\n"), "--features", table)
    assert "65537 feature columns" in message
