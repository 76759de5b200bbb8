"""With no flags, features, labels and splits mean what their files do, or the import asks."""

import re

import numpy as np
import pandas as pd
import pytest

COUNT = 60
IDS = [str(node) for node in range(COUNT)]


def table(header, row, nodes=range(COUNT)):
    rows = [",".join(map(str, row(node))) for node in nodes]
    return "".join(line + "\n" for line in ([header] if header else []) + rows)


@pytest.fixture
def ring(load):
    """The flags for the edges of a ring of the nodes."""
    return ["--edges", load.write("e.csv", table("src,dst", lambda i: (i, (i + 1) % COUNT)))]


def names(data):
    return [column["name"] for column in data.schema["columns"]]


ANSWERS = {
    "the label file's name": ("churned", lambda i: i % 2 if i % 7 else "", "churned"),
    "that name in other letters": ("Is Churned", lambda i: i % 3, "is_churned"),
    "a copy under another name": ("left_us", lambda i: i % 2, "label"),
    "a copy with other codes": ("status", lambda i: 7 - 4 * (i % 2), "label"),
    "a copy with a gap": ("left_us", lambda i: "" if i in (0, 9) else i % 2, "label"),
    "a numbered split": ("split", lambda i: i % 3, "label"),
    "a second usual name": ("target", lambda i: i % 5, "label"),
    "a mask": ("train_mask", lambda i: int(i < 9), "label"),
}


@pytest.mark.parametrize("case", ANSWERS)
def test_a_label_is_no_feature_whichever_file_names_it(load, ring, case):
    column, value, label = ANSWERS[case]
    nodes = load.write(
        "n.csv", table(f"node,age,{column},flag", lambda i: (i, i, value(i), i // 7 % 2))
    )
    labels = load.write("l.csv", table(f"node,{label}", lambda i: (i, i % 2)))
    fill = ["--missing-values", "fill"] if "gap" in case else []
    data = load(*ring, "--features", nodes, "--labels", labels, *fill)
    assert names(data) == ["age", "flag"]
    assert [row[1] for row in data.features().values()] == [i // 7 % 2 for i in range(COUNT)]


def test_a_label_is_no_feature_from_an_array_a_range_or_a_flag(load, ring):
    nodes = load.write("n.csv", table("node,a,price,b", lambda i: (i, i % 7, i + 0.5, i % 5)))
    flags = [*ring, "--features", nodes]
    assert names(
        load(
            *flags,
            "--labels",
            load.write("y.npy", np.arange(COUNT) + 0.5),
            "--id-column",
            "none",
            "--feature-columns",
            "a..b",
        )
    ) == ["a", "b"]
    assert names(load(*flags, "--label-column", "price", "--feature-columns", "a..b")) == ["a", "b"]
    asked = ["--label-column", "price", "--feature-columns", "a,price"]
    assert "cannot be a feature" in load.fails(*flags, *asked)


def test_two_usual_names_for_the_labels_are_asked_about_but_y_gives_way(load, ring):
    def flags(header):
        text = table(header, lambda i: (i, i % 3, i % 2, "ab"[i // 30]))
        return [*ring, "--features", load.write("n.csv", text), "--categorical", "plan"]

    assert "choose one with --label-column" in load.fails(*flags("id,class,target,plan"))
    assert load(*flags("id,y,label,plan")).labels() == {node: str(int(node) % 2) for node in IDS}


def test_dummies_and_copies_of_several_labels_are_no_features(load, ring):
    dummies = table("node,age,a,b,c,label", lambda i: (i, i, *np.eye(3)[i % 3], "xyz"[i % 3]))
    assert names(load(*ring, "--features", load.write("n.csv", dummies))) == ["age"]
    tags = load.write("n.csv", table("node,age,p,q", lambda i: (i, i, i % 2, i // 2 % 2)))
    labels = table("node,tag_p,tag_q", lambda i: (i, i % 2, i // 2 % 2))
    assert names(load(*ring, "--features", tags, "--labels", load.write("l.csv", labels))) == [
        "age"
    ]
    piped = table("node,p,q", lambda i: (i, i % 3 // 2, i % 5 // 3))
    assert names(load(*ring, "--features", tags, "--labels", "-", input=piped)) == ["age"]


def test_a_copy_of_a_rare_class_is_found_in_a_large_table(load, ring):
    def row(i):
        return i, i % 7, int(i % 5000 == 77), int(i % 5000 == 77)

    nodes = load.write("n.csv", table("node,age,chargeback,label", row, range(150_000)))
    assert names(load(*ring, "--features", nodes)) == ["age"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (",customer,size", lambda i: (i, COUNT - 1 - i, COUNT - 0.5 - i)),
        ("size,account", lambda i: (COUNT - 0.5 - i, COUNT - 1 - i)),
    ],
)
def test_a_column_that_may_hold_the_ids_is_asked_about(load, ring, header, row):
    flags = [*ring, "--features", load.write("n.csv", table(header, row))]
    assert "pass --id-column 2" in load.fails(*flags)
    data = load(*flags, "--id-column", 2, "--feature-scaling", "none")
    assert data.features() == {node: [int(node) + 0.5] for node in IDS}


def test_parquet_shards_follow_their_own_headers_and_text_stays_text(load, ring):
    frame = pd.DataFrame({"Unnamed: 0": 0, "id": range(COUNT), "a": 1.5, "b": 2.5, "zip": "90210"})
    (load.folder / "n").mkdir()
    frame[:30].to_parquet(load.folder / "n/0.parquet", index=False)
    frame[30:].iloc[:, [0, 1, 3, 2, 4]].to_parquet(load.folder / "n/1.parquet", index=False)
    data = load(*ring, "--features", "n", "--feature-scaling", "none")
    assert data.features() == {node: [1.5, 2.5] for node in IDS}


def test_the_tables_of_a_bipartite_graph_name_a_side(load):
    flags = ["--edges", load.write("e.csv", "user,item\n1,1\n2,1\n"), "--bipartite"]
    for flag in ("--labels", "--features"):
        assert "write src:ID" in load.fails(*flags, flag, load.write("t.csv", "id,label\n1,a\n"))
    assert load(*flags, "--labels", load.write("t.csv", "id,label\ndst:1,a\n")).labels() == {
        "dst:1": "a"
    }


@pytest.mark.parametrize("name", ["{}", "user-{}", "{}0007"])
def test_a_node_keeps_its_drawn_split_when_the_graph_changes(load, name):
    def drawn(nodes, labelled):
        load.write("e.csv", table("src,dst", lambda i: (name.format(i), name.format(500)), nodes))
        load.write("l.csv", table("node,label", lambda i: (name.format(i), i % 2), labelled))
        flags = ["--edges", "e.csv", "--undirected", "--labels", "l.csv"]
        return load(*flags, "--split-ratio", "0.6,0.2,0.2").splits()

    before = drawn(range(100, 2100), range(100, 2100))
    assert len(before) == 2000
    assert [load.report[s] for s in ("train", "valid", "test")] == pytest.approx(
        [1200, 400, 400], abs=70
    )
    after = drawn(range(2500, 0, -1), range(3, 2500, 3))
    assert len(after.keys() & before.keys()) > 600
    assert all(after[node] == before[node] for node in after.keys() & before.keys())


def test_scalar_columns_are_standardised_and_vectors_and_flags_are_not(load, ring):
    text = table("id,income,member,v", lambda i: (i, 50_000 + i * i, i % 3 // 2, f'"[{i}, 2]"'))
    rows = np.array(list(load(*ring, "--features", load.write("n.csv", text)).features().values()))
    income = 50_000.0 + np.arange(COUNT) ** 2
    np.testing.assert_allclose(rows[:, 0], (income - income.mean()) / income.std(), atol=1e-6)
    assert rows[:, 1:].tolist() == [[i % 3 // 2, i, 2] for i in range(COUNT)]
    matrix = np.arange(2.0 * COUNT).reshape(-1, 2)
    assert (
        list(load(*ring, "--features", load.write("x.npy", matrix)).features().values())
        == matrix.tolist()
    )


INDEXES = {
    "a range": pd.RangeIndex(COUNT - 1, -1, -1, name="node"),
    "a range with an unusual name": pd.RangeIndex(COUNT - 1, -1, -1, name="account"),
    "a range with no name": pd.RangeIndex(COUNT - 1, -1, -1),
    "shuffled": pd.Index(np.random.default_rng(0).permutation(COUNT), name="account"),
}


@pytest.mark.parametrize("kind", INDEXES)
def test_the_index_of_a_data_frame_holds_the_ids(load, ring, kind):
    index = INDEXES[kind]
    pd.DataFrame({"size": index.to_numpy() + 0.5}, index).to_parquet(load.folder / "n.parquet")
    pd.DataFrame({"gone": index.to_numpy() % 3}, index).to_parquet(load.folder / "l.parquet")
    data = load(
        *ring, "--features", "n.parquet", "--labels", "l.parquet", "--feature-scaling", "none"
    )
    assert data.features() == {node: [int(node) + 0.5] for node in IDS}
    assert data.labels() == {node: str(int(node) % 3) for node in IDS}


def test_the_slices_of_a_data_frame_are_shards(load, ring):
    frame = pd.DataFrame({"size": np.arange(COUNT) + 0.5, "gone": np.arange(COUNT) % 3})
    for column in frame:
        (load.folder / column).mkdir()
        for start in (0, 20, 40):
            frame[[column]][start : start + 20].to_parquet(
                load.folder / f"{column}/{start}.parquet"
            )
    data = load(*ring, "--features", "size", "--labels", "gone", "--feature-scaling", "none")
    assert data.features() == {node: [int(node) + 0.5] for node in IDS}
    assert data.labels() == {node: str(int(node) % 3) for node in IDS}


def test_a_label_file_has_its_ids_where_the_node_table_has_its_name(load):
    nodes = load.write("n.csv", table("account,age,gone", lambda i: (f"a{i}", i, i % 3 or "")))
    labels = load.write("l.csv", table("gone,account", lambda i: (i % 2, f"a{i}")))
    data = load(
        "--edges", load.write("e.csv", "src,dst\na0,a1\n"), "--features", nodes, "--labels", labels
    )
    assert (names(data), data.labels()["a7"]) == (["age"], "1")


@pytest.mark.parametrize("between", [", ", ",", " ", ";", "|"])
def test_a_vector_in_one_cell_is_read_and_text_of_digits_is_not(load, ring, between):
    def row(i):
        vector = between.join(["0.5", f"{i}.25", "-1"])
        return i, f'"{vector}"', f"10.0.2.{i}", f"555 01{i:02} 77", f"{i % 28 + 1:02}.11.2026"

    data = load(*ring, "--features", load.write("n.csv", table("id,v,address,phone,seen", row)))
    assert data.features() == {node: [0.5, int(node) + 0.25, -1] for node in IDS}


@pytest.mark.parametrize("marker", ["?", "-", ".", "#DIV/0!"])
def test_a_numeric_column_that_is_mostly_missing_is_kept(load, ring, marker):
    text = table("id,dose", lambda i: (i, marker if i % 10 else i + 1))
    flags = [*ring, "--features", load.write("n.csv", text), "--feature-scaling", "none"]
    assert "--missing-values fill" in load.fails(*flags)
    features = load(*flags, "--missing-values", "fill").features()
    assert (features["20"], features["21"]) == ([21], [0])
    load.write("n.csv", text.replace(f",{marker}", ",pending"))
    assert '"pending" in column "dose" is not a number' in load.fails(*flags)


@pytest.mark.parametrize("classes", [[-1, 1], [-1, 0], [-1, 0, 1], [-1, 0, 1, 2]])
def test_minus_one_may_be_a_class(load, ring, classes):
    labels = {node: str(classes[int(node) % len(classes)]) for node in IDS}
    known = {node: label for node, label in labels.items() if label != "-1"}
    flags = [*ring, "--labels", load.write("l.csv", table("node,y", lambda i: (i, labels[str(i)])))]
    assert "--unlabelled" in load.fails(*flags)
    assert "--unlabelled" in load.fails(*flags, "--train", load.write("t.txt", "\n".join(IDS)))
    assert load(*flags, "--unlabelled", "").labels() == labels
    assert load(*flags, "--unlabelled=-1").labels() == known
    assert load(*flags, "--train", load.write("t.txt", "\n".join(known))).labels() == known


def test_minus_one_is_a_class_on_a_scale_and_none_in_an_array_of_classes(load, ring):
    scale = load(*ring, "--labels", load.write("y.npy", np.arange(COUNT) % 5 - 2))
    assert scale.schema["labels"] == ["-2", "-1", "0", "1", "2"]
    marked = load(*ring, "--labels", load.write("y.npy", np.arange(COUNT) % 5 - 1))
    assert len(marked.labels()) == COUNT * 4 // 5


@pytest.mark.parametrize(
    "labels",
    [
        ("1", "2", "unknown"),
        ("cat", "dog", "?"),
        ("cat", "dog", "NA"),
        ("0", "1", "tbd"),
        ("0", "1", "-100"),
    ],
)
def test_a_word_that_may_mean_no_label_is_asked_about(load, ring, labels):
    flags = [
        *ring,
        "--labels",
        load.write("l.csv", table("node,label", lambda i: (i, labels[i % 3]))),
    ]
    assert f'--unlabelled="{labels[2]}"' in load.fails(*flags)
    assert set(load(*flags, f"--unlabelled={labels[2]}").labels().values()) == set(labels[:2])


@pytest.mark.parametrize(
    "value",
    [
        lambda i: 90_000 + 131 * i,
        lambda i: 18 + i % 25,
        lambda i: f"{2000 + i % 20}.0",
        lambda i: i,
    ],
)
def test_whole_measurements_are_no_classes(load, ring, value):
    flags = [*ring, "--labels", load.write("l.csv", table("node,y", lambda i: (i, value(i))))]
    assert "--label-kind real" in load.fails(*flags)
    assert load(*flags, "--label-kind", "real").labels()["7"] == [float(value(7))]


@pytest.mark.parametrize("stray", ["about 12.5", "EUR", "12.5 kg"])
def test_one_word_does_not_turn_measurements_into_classes(load, ring, stray):
    text = table("node,price", lambda i: (i, stray if i == 3 else i % 9 + 0.25))
    assert f'but "{stray}" is not' in load.fails(*ring, "--labels", load.write("l.csv", text))


def test_many_numbered_classes_are_classes_and_names_are_not(load, ring):
    load(*ring, "--labels", load.write("l.csv", table("node,y", lambda i: (i, i % 20))))
    assert (load.report["label_kind"], load.report["classes"]) == ("class", 20)
    gephi = load.write("n.csv", table("Id,Label,size", lambda i: (i, f"Person {i}", i)))
    assert "--label-column none" in load.fails(*ring, "--features", gephi)


@pytest.mark.parametrize(
    "spellings",
    [("Fraud", "fraud"), ("not fraud", "not_fraud"), ("TRUE", "true"), ("Caf\u00e9", "cafe\u0301")],
)
def test_one_value_in_two_spellings(load, ring, spellings):
    words = [*spellings, "ok"]
    text = table("node,kind", lambda i: (i, words[i % 3]))
    for flags, count in [
        (["--labels", load.write("l.csv", text)], "classes"),
        (["--features", "l.csv", "--categorical", "kind"], "feature_dim"),
    ]:
        assert f'"{spellings[0]}" and "' in load.fails(*ring, *flags)
        for remedy, expected in {"merge": 2, "keep": 3}.items():
            load(*ring, *flags, "--mixed-spellings", remedy)
            assert load.report[count] == expected


@pytest.mark.parametrize("word", ["Total", "TOTAL", "Grand Total", "Summe"])
def test_a_total_is_no_node(load, word):
    edges = table("src,dst", lambda i: (f"u{i}", f"u{(i + 1) % COUNT}"))
    nodes = table("id,amount", lambda i: (f"u{i}", i)) + f"{word},1770\n"
    flags = ["--edges", load.write("e.csv", edges), "--features", load.write("n.csv", nodes)]
    assert f'n.csv:62: "{word}"' in load.fails(*flags)
    assert len(load(*flags, "--text-ids").ids) == COUNT + 1
    assert "e.csv:62" in load.fails("--edges", load.write("e.csv", f"{edges}{word},60\n"))
    assert word in load("--edges", load.write("e.csv", f"{edges}{word},u1\nu2,{word}\n")).ids


@pytest.mark.parametrize(
    ("flag", "text", "line"),
    [
        ("--labels", "1\n0\n\n1\n0\n", 3),
        ("--labels", "\n1\n0\n1\n0\n", 1),
        ("--labels", "label\n\n1\n0\n1\n0\n", 2),
        ("--features", "a,b\n0.5,1\n,\n0.7,2\n0.1,1\n0.2,2\n", 3),
    ],
)
def test_a_blank_row_shifts_no_later_one(load, flag, text, line):
    flags = ["--edges", load.write("e.csv", "0,1\n2,3\n"), flag, load.write("t.csv", text)]
    assert f"t.csv:{line}: is blank" in load.fails(*flags)
    assert f"t.csv:{line}: is blank" in load.fails(*flags, "--node-count", 5)
    assert len(load(*flags, "--node-count", 4).ids) == 4


def test_no_row_is_dropped_where_row_i_is_node_i(load):
    flags = ["--edges", load.write("e.csv", "0,1\n")]
    short = load.write("n.csv", "a,b\n0.5,1.5\n0.25\n0.7,2.5\n0.1,3.5\n")
    for remedy in ("fail", "drop"):
        message = load.fails(*flags, "--features", short, "--ragged-rows", remedy)
        assert "n.csv:3" in message
        assert "--ragged-rows drop" not in message
    assert "l.txt:2" in load.fails(*flags, "--labels", load.write("l.txt", "1\n#N/A\n0\n1\n"))


@pytest.mark.parametrize(
    ("label", "extra"),
    [
        (lambda i: "abc"[i % 3], "4,c\n"),
        (lambda i: i % 2 == 1, table("", lambda i: (i, True), range(0, COUNT, 4))),
        (lambda i: i % 4, "4,1\n5,2\n9,0\n"),
        (lambda i: i % 2, table("", lambda i: (i, 1), range(0, COUNT, 2))),
    ],
)
def test_a_conflicting_row_does_not_make_the_labels_multi_label(load, ring, label, extra):
    text = table("node,label", lambda i: (i, label(i))) + extra
    flags = [*ring, "--labels", load.write("l.csv", text)]
    assert re.search(
        r"l.csv:62: .* --label-kind multi-label .* --duplicate-nodes", load.fails(*flags)
    )
    first = load(*flags, "--duplicate-nodes", "first").labels()
    assert first == {node: str(label(int(node))) for node in IDS}


@pytest.mark.parametrize(
    "text",
    [
        "node,label\n0,a\n0,b\n1,a\n1,b\n2,a\n2,b\n3,\n",
        "node,label\n0,\"['a', 'b']\"\n1,[]\n2,['a']\n",
        "node,a,b\n0,1,1\n1,0,0\n2,1,0\n",
    ],
)
def test_a_node_with_no_row_of_labels_is_no_negative(load, ring, text):
    flags = [*ring, "--labels", load.write("l.csv", text)]
    listed = [*flags, "--train", load.write("t.txt", "0\n1\n2\n3\n4\n")]
    assert 'node "3" is in train but has no label (2 such' in load.fails(*listed)
    assert set(load(*listed, "--unlabelled-nodes", "drop").splits()) == set("012")
    assert set(load(*listed, "--unlabelled-nodes", "keep").splits()) == set("01234")
    assert set(load(*flags, "--split-ratio", "1").splits()) == set("012")


def test_values_in_the_names_of_folders_are_columns(load, ring):
    parts = {"train/country=DE": range(30), "train/country=C%2FI": range(30, 50)}
    parts["test/country=__HIVE_DEFAULT_PARTITION__"] = range(50, COUNT)
    for folder, nodes in parts.items():
        load.write(f"csv/split={folder}/0.csv", table("id,v", lambda i: (i, i % 2), nodes))
        path = load.folder / f"parquet/split={folder}"
        path.mkdir(parents=True)
        pd.read_csv(load.folder / f"csv/split={folder}/0.csv").to_parquet(path / "0.parquet")
    for folder in ("csv", "parquet"):
        data = load(*ring, "--features", folder, "--categorical", "country")
        assert [data.features()[n] for n in ("1", "30", "51")] == [[1, 0, 1], [0, 1, 0], [1, 0, 0]]
        assert data.schema["columns"][1]["category"] == "C/I"
        assert data.splits() == {node: "train" if int(node) < 50 else "test" for node in IDS}
    load.write("l/label=cat/0.csv", "node\n1\n2\n")
    load.write("l/label=dog/0.csv", "node\n3\n")
    assert load(*ring, "--labels", "l").labels() == {"1": "cat", "2": "cat", "3": "dog"}
    load.write("e/src=1/0.csv", "dst\n2\n3\n")
    assert load("--edges", "e").edges() == {("1", "2"), ("1", "3")}


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_one_of_several_masks_is_chosen(load, ring, turn):
    masks = np.arange(COUNT) % 10 == np.arange(10)[:, None]
    flags = [*ring, "--train", load.write("m.npy", turn(masks))]
    assert "holds 10 masks or lists; choose one with --split-column" in load.fails(*flags)
    assert set(load(*flags, "--split-column", 3).splits()) == set(IDS[2::10])


def test_a_list_may_be_a_file_of_predictions(load):
    listed = load.write("p.csv", "node,prediction,score\n'=a,0,0.5\nb,1,0.75\n")
    data = load("--edges", load.write("e.csv", "src,dst\n=a,b\nb,c\n"), "--test", listed)
    assert data.splits() == {"=a": "test", "b": "test"}


def test_masks_side_by_side_are_found_by_name(load, ring):
    text = table("test_mask,train_mask", lambda i: (int(i >= 50), int(i < 20)))
    splits = load(*ring, "--train", load.write("m.csv", text), "--test", "m.csv").splits()
    assert splits == dict.fromkeys(IDS[:20], "train") | dict.fromkeys(IDS[50:], "test")


def test_files_that_write_ids_differently_get_no_advice_to_drop_their_rows(load, ring):
    padded = load.write("n.csv", table("node,label", lambda i: (f"{i:04}", i % 2)))
    for flag in ("--features", "--labels"):
        assert "write ids differently" in load.fails(*ring, flag, padded)


def wide(columns):
    header = "node," + ",".join(f"measurement_{i}" for i in range(columns))
    return table(header, lambda i: (i, *[i + 0.5] * columns), range(3))


MANY_NAMES = {
    "columns": (lambda: wide(60_000), ["--features"]),
    "labels": (lambda: wide(30_000), ["--label-kind", "real", "--labels"]),
    "classes": (
        lambda: table("node,label", lambda i: (i, f"class {i % 60_000}"), range(130_000)),
        ["--labels"],
    ),
    "categories": (
        lambda: table("node,city", lambda i: (i, f"city {i}"), range(3000)),
        ["--categorical", "city", "--features"],
    ),
}


@pytest.mark.parametrize("kind", MANY_NAMES)
def test_many_names_stay_inside_the_budget_that_a_refusal_gives(load, kind):
    text, flags = MANY_NAMES[kind]
    flags = ["--edges", load.write("e.csv", "0,1\n"), *flags, load.write("t.csv", text())]
    mib = 1
    for _ in range(3):
        done = load.sluice.run("import", "try", *flags, "--memory", f"{mib}MiB", cwd=load.folder)
        if done.returncode == 0:
            break
        mib = int(re.search(r"raise it to (\d+)MiB", done.stderr)[1])
    load(*flags, "--memory", f"{mib}MiB")
    assert load.report["peak_rss_bytes"] <= mib << 20
