"""Parquet as pandas, Spark, BigQuery and DuckDB write it."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

AS_IS = ["--feature-scaling", "none"]
VECTOR = pa.struct(
    [
        ("type", pa.int8()),
        ("size", pa.int32()),
        ("indices", pa.list_(pa.int32())),
        ("values", pa.list_(pa.float64())),
    ]
)


def save(load, name, columns, **options):
    pq.write_table(pa.table(columns), load.folder / name, **options)
    return name


def chain(load, ids):
    rows = "".join(f"{ids[i - 1]},{ids[i]}\n" for i in range(1, len(ids)))
    return ["--edges", load.write("e.csv", "src,dst\n" + rows), "--undirected"]


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(29, -1, -1, name="node"),
        pd.RangeIndex(1, 31, name="id"),
        pd.RangeIndex(100, 190, 3),
        pd.RangeIndex(30, name="customer"),
        pd.RangeIndex(-5, 54, 2, name="customer"),
        pd.Index([f"u{i * 7 % 30}" for i in range(30)], name="customer"),
        pd.Index([i * 7 % 30 for i in range(30)]),
    ],
    ids=str,
)
def test_the_index_of_a_frame_holds_its_ids(load, index):
    frame = pd.DataFrame({"age": np.arange(30) + 0.5, "spend": np.arange(30) / 4}, index)
    frame.to_parquet(load.folder / "n.parquet", row_group_size=7)
    data = load(*chain(load, index), "--features", "n.parquet", *AS_IS)
    assert data.features() == dict(zip(map(str, index), frame.to_numpy().tolist(), strict=True))


def test_a_default_index_is_no_column_and_a_stale_one_is_not_believed(load):
    frame = pd.DataFrame({"age": [0.5, 1.5, 2.5]})
    frame.to_parquet(load.folder / "default.parquet")
    longer = pd.DataFrame({"age": [9.5, 0.5, 1.5, 2.5]}, pd.RangeIndex(10, 14, name="node"))
    pq.write_table(pa.Table.from_pandas(longer).slice(1), load.folder / "stale.parquet")
    for name in ("default.parquet", "stale.parquet"):
        data = load(*chain(load, range(3)), "--features", name, *AS_IS)
        assert data.features() == {"0": [0.5], "1": [1.5], "2": [2.5]}


def spark_vector(row, sparse):
    if not sparse:
        return {"type": 1, "values": row}
    indices = np.flatnonzero(row).tolist()
    return {"type": 0, "size": len(row), "indices": indices, "values": [row[i] for i in indices]}


@pytest.mark.parametrize("form", ["sparse", "dense", "by row", "nested", "old lists"])
def test_spark_vectors_are_lists(load, form):
    random = np.random.default_rng(0)
    matrix = (random.integers(1, 9, (300, 12)) * (random.random((300, 12)) < 0.15) / 2).tolist()
    assert [0] * 12 in matrix
    sparse = {"sparse": [1] * 300, "dense": [0] * 300}.get(form, random.integers(2, size=300))
    column = pa.array(map(spark_vector, matrix, sparse), VECTOR)
    if form == "nested":
        column = pa.StructArray.from_arrays([column], ["scaled"])
    columns = {"id": range(300), "features": column, "age": np.arange(300) + 0.5}
    options = {"row_group_size": 128, "use_compliant_nested_type": form != "old lists"}
    name = save(load, "n.parquet", columns, **options)
    data = load(*chain(load, range(300)), "--features", name, *AS_IS)
    assert data.features() == {str(i): [*row, i + 0.5] for i, row in enumerate(matrix)}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"indices": [0, 4]}, "outside its size"),
        ({"indices": [-1, 2]}, "outside its size"),
        ({"indices": [2, 2]}, "do not ascend"),
        ({"values": [1.0]}, "as many indices"),
        ({"size": None}, "no size"),
        ({"size": 1 << 18}, "limit is 65536"),
        ({"type": 2}, "neither"),
    ],
)
def test_an_unsound_spark_vector_is_named(load, change, words):
    sound = spark_vector([1.0, 0, 2.0, 0], sparse=True)
    name = save(load, "n.parquet", {"id": [0, 1], "v": pa.array([sound, sound | change], VECTOR)})
    message = load.fails(*chain(load, [0, 1]), "--features", name)
    assert 'column "v": row 1' in message
    assert words in message


@pytest.mark.parametrize(
    ("kind", "ids"),
    [
        (pa.decimal128(38, 9), [0, 10, 7, 2**63 + 1, 10**25]),
        (pa.decimal256(76, 38), [0, 100, -3, 2**64 - 1, 2**64]),
        (pa.decimal128(9, 2), [5, 0, -20, 1000, 3]),
        (pa.decimal128(18, 0), [10**17, 1, 0, -1, 20]),
    ],
    ids=str,
)
def test_whole_decimals_are_integers_and_others_keep_their_value(load, kind, ids):
    def column(values):
        return pa.array(map(Decimal, values), kind)

    prices = ["0.25", "-0.75", "0", "12.5", "3"] if kind.scale else ["1", "-7", "0", "120", "3"]
    options = {"store_decimal_as_integer": True}
    save(load, "e.parquet", {"src": column(ids[:-1]), "dst": column(ids[1:])}, **options)
    save(load, "n.parquet", {"id": column(ids), "price": column(prices)}, **options)
    features = {str(node): [float(price)] for node, price in zip(ids, prices, strict=True)}
    as_text = load(*chain(load, ids)).edges()
    for edges in ("e.parquet", "e.csv"):
        data = load("--edges", edges, "--undirected", "--features", "n.parquet", *AS_IS)
        assert data.edges() == as_text
        assert data.features() == features


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (pa.date32(), {}),
        (pa.time32("ms"), {}),
        (pa.timestamp("us", "UTC"), {}),
        (pa.timestamp("ns"), {"use_deprecated_int96_timestamps": True}),
    ],
    ids=str,
)
def test_times_are_neither_ids_nor_numbers(load, kind, options):
    times = pa.array(range(500, 510), kind)
    save(load, "n.parquet", {"seen": times, "user_id": range(10), "age": [1.5] * 10}, **options)
    data = load(*chain(load, range(10)), "--features", "n.parquet", *AS_IS)
    assert data.features() == {str(node): [1.5] for node in range(10)}


@pytest.mark.parametrize(
    ("compression", "dictionary"), [("snappy", False), ("none", False), ("zstd", True)]
)
def test_large_pages_import_at_the_suggested_budget_and_all_above(load, compression, dictionary):
    matrix = np.random.default_rng(0).random((3, 4096, 256))  # A page of 8 MiB for each column.
    columns = {
        f"v{i}": pa.FixedSizeListArray.from_arrays(part.ravel(), 256)
        for i, part in enumerate(matrix)
    }
    pages = {"data_page_size": 1 << 30, "dictionary_pagesize_limit": 1 << 30}
    pages |= {"compression": compression, "use_dictionary": dictionary}
    save(load, "n.parquet", {"id": range(4096), **columns}, **pages)
    flags = [*chain(load, range(4096)), "--features", "n.parquet", "--threads", 1]
    budget = load.sluice.least_memory("import", load.folder / "set", *flags)
    message = load.fails(*flags, "--memory", budget)
    assert "with a page of 8" in message
    least = int(re.search(r"raise it to (\d+)MiB", message)[1])
    for mib in (least, least + 25, least + 60, least + 200):
        data = load(*flags, "--memory", f"{mib}MiB")
        assert load.report["peak_rss_bytes"] <= mib << 20
        assert (data.array("features", "<f4") == np.hstack(matrix).astype("f4").ravel()).all()


def test_the_row_groups_of_scores_do_not_multiply_with_the_classes(sluice, load):
    nodes, groups = 3000, set()
    for classes in (1500, 3000):
        labels = load.write("l.npy", np.arange(nodes) % classes)
        features = load.write("f.npy", np.random.default_rng(0).random((nodes, 2), "f4"))
        flags = ["--features", features, "--labels", labels, "--label-kind", "class"]
        load(*chain(load, range(nodes)), *flags, "--train", load.write("t.npy", np.arange(64)))
        run, out = load.folder / f"run-{classes}", load.folder / f"scores-{classes}"
        sluice("train", load.folder / "set", "--out", run, "--epochs", 1, "--fanout", 2)
        sluice("predict", run, "--scores", "--out", f"{out}.npy")
        predict = ["predict", run, "--scores", "--out", f"{out}.parquet"]
        least = sluice(*predict, "--dry-run")["plan"]["minimum_memory"]
        assert sluice(*predict, "--memory", least)["peak_rss_bytes"] <= least
        file = pq.ParquetFile(f"{out}.parquet")
        assert (np.column_stack(file.read().columns[1:]) == np.load(f"{out}.npy")).all()
        groups.add(file.num_row_groups)
    assert max(groups) <= 5
