"""Tables and arrays that the engine reads where they are, and results that stay in memory."""

import datetime
import gc
import sqlite3
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet as pq
import pytest
import sluice as api
from test_python import python

ROWS = 60
NUMBERS = np.arange(ROWS) * 7 % 11
WORDS = [
    None if i % 13 == 0 else f"a word of more than twelve bytes {n}"[-n - 6 :]
    for i, n in enumerate(NUMBERS)
]
PAIRS = [None if i % 13 == 0 else [float(n), n / 2] for i, n in enumerate(NUMBERS)]
DAYS = [datetime.datetime(2026, 1, 1 + n) for n in NUMBERS]


def with_nulls(values, kind):
    return pa.array([None if i % 7 == 3 else value for i, value in enumerate(values)], kind)


def decimals(kind, factor="1.25"):
    return with_nulls([(int(n) - 5) * Decimal(factor) for n in NUMBERS], kind)


def spark_vector(n):
    if n % 2:
        return {"type": 1, "size": None, "indices": None, "values": [1.0, 2.0, float(n)]}
    return {"type": 0, "size": 3, "indices": [n % 3], "values": [float(n)]}


SPARK = {
    "type": pa.int8(),
    "size": pa.int32(),
    "indices": pa.list_(pa.int32()),
    "values": pa.list_(pa.float64()),
}
COLUMNS = {
    **{kind: with_nulls((NUMBERS - 5) * 20, kind) for kind in ("int8", "int16", "int32", "int64")},
    **{kind: with_nulls(NUMBERS * 24, kind) for kind in ("uint8", "uint16", "uint32", "uint64")},
    **{kind: pa.array((NUMBERS / 4).astype(kind)) for kind in ("float16", "float32", "float64")},
    "bool": with_nulls(NUMBERS % 2 == 0, pa.bool_()),
    **{kind: pa.array(WORDS, kind) for kind in ("string", "large_string", "binary")},
    "string view": pa.array(WORDS, pa.string_view()),
    "dictionary": pa.array(WORDS).dictionary_encode(),
    "fixed bytes": with_nulls([b"%03d" % n for n in NUMBERS], pa.binary(3)),
    "uuid": pa.array([uuid.UUID(int=int(n) << 120 | 0xAB).bytes for n in NUMBERS], pa.uuid()),
    "decimal32": decimals(pa.decimal32(8, 2)),
    "decimal128": decimals(pa.decimal128(38, 9)),
    "decimal256": decimals(pa.decimal256(60, 2), "1e30"),
    "date32": with_nulls([day.date() for day in DAYS], pa.date32()),
    "date64": with_nulls([day.date() for day in DAYS], pa.date64()),
    **{f"timestamp {unit}": with_nulls(DAYS, pa.timestamp(unit)) for unit in ("s", "ms", "ns")},
    "zoned": with_nulls(DAYS, pa.timestamp("us", "Asia/Tokyo")),
    "duration": with_nulls(NUMBERS.tolist(), pa.duration("s")),
    "list": pa.array(PAIRS, pa.list_(pa.float32())),
    "large list": pa.array(PAIRS, pa.large_list(pa.float64())),
    "fixed list": pa.array([pair or [0, 0] for pair in PAIRS], pa.list_(pa.float32(), 2)),
    "struct": with_nulls([{"a": int(n), "b": {"c": n / 2}} for n in NUMBERS], None),
    "spark vector": with_nulls([spark_vector(int(n)) for n in NUMBERS], pa.struct(SPARK)),
}
# Parquet takes neither of these, so its file has the plain form.
ENCODED = {
    "runs": (pa.compute.run_end_encode, pa.array(np.sort(NUMBERS))),
    "list view": (lambda a: pa.array(a.to_pylist(), pa.list_view(pa.float32())), COLUMNS["list"]),
}


def stored(folder):
    files = {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.bin")}
    assert files
    return files


def import_nodes(folder, table):
    links = {"a": np.arange(5, 20), "b": np.arange(6, 21)}
    schema = {
        "nodes": {"things": {"file": table, "id": "id"}},
        "edges": {"next": {"file": links, "src": {"a": "things"}, "dst": {"b": "things"}}},
    }
    api.Engine().import_graph(folder, schema=schema)
    return api.Loader(folder, [1], "things").columns, stored(folder)


@pytest.mark.parametrize("name", [*COLUMNS, *ENCODED])
def test_a_column_in_memory_imports_as_its_parquet_file_does(tmp_path, name):
    encode, column = ENCODED.get(name) or (lambda same: same, COLUMNS[name])

    def in_slices(values):
        whole = pa.table({"id": np.arange(ROWS), "value": values})
        return pa.concat_tables([whole.slice(3, 18), whole.slice(21, 0), whole.slice(21)])

    pq.write_table(in_slices(column), tmp_path / "things.parquet")
    columns, files = import_nodes(tmp_path / "file", tmp_path / "things.parquet")
    assert "value" in str(columns)
    assert import_nodes(tmp_path / "memory", in_slices(encode(column))) == (columns, files)


def test_a_dict_of_arrays_imports_as_its_arrow_table_does(tmp_path):
    times = np.array([*DAYS[1:], "NaT"], "datetime64[ms]")
    columns = {"id": np.arange(2 * ROWS)[::2] // 2, "word": np.array(WORDS, object), "day": times}
    columns |= {"even": NUMBERS % 2 == 0, "half": NUMBERS.astype("f2"), "text": NUMBERS.astype(str)}
    assert import_nodes(tmp_path / "a", columns) == import_nodes(tmp_path / "b", pa.table(columns))


def test_the_index_that_pandas_leaves_in_an_arrow_table_holds_the_ids(tmp_path):
    frame = pd.DataFrame({"a": [0.5, 1.5, 2.5]}, pd.Index([2, 0, 1], name="who"))
    inputs = {"edges": [[0, 1], [1, 2], [2, 0]], "features": pa.Table.from_pandas(frame)}
    api.Engine().import_graph(tmp_path / "data", **inputs, feature_scaling="none")
    (batch,) = api.Loader(tmp_path / "data", [1], batch_size=3)
    assert batch.x.ravel().tolist() == [1.5, 2.5, 0.5]


def test_an_error_names_the_keyword_and_the_row(tmp_path):
    edges = pa.table({"src": [0, 1, None], "dst": [1, 2, 0]})
    with pytest.raises(api.Error, match=r"^edges: row 2"):
        api.Engine().import_graph(tmp_path / "data", edges=edges)
    nested = pa.table({"id": [0, 1], "deep": [[[1.0]], [[2.0]]]})
    with pytest.raises(api.Error, match=r"^features: .*deep.* lists of lists"):
        api.Engine().import_graph(
            tmp_path / "data", edges=[[0, 1]], features=nested, feature_columns="deep"
        )


def test_a_stream_that_fails_imports_nothing(tmp_path):
    table = pa.table({"src": [0, 1], "dst": [1, 2]})

    def batches():
        yield from table.to_batches()
        raise OSError("the warehouse went away")

    class Stream:
        def __arrow_c_stream__(self, requested_schema=None):
            return pa.RecordBatchReader.from_batches(table.schema, batches()).__arrow_c_stream__()

    with pytest.raises(api.Error, match=r"^edges: .*the warehouse went away"):
        api.Engine().import_graph(tmp_path / "data", edges=Stream())
    assert not list(tmp_path.iterdir())


def test_inputs_in_memory_need_no_file_no_pyarrow_and_no_arrow_library(tmp_path):
    """The features are larger than any file may be, until they are stored as float32."""
    code = """
import resource, sys
sys.modules.update(pyarrow=None)
import numpy as np, sluice
resource.setrlimit(resource.RLIMIT_FSIZE, (24 << 20, 24 << 20))
edges = {"src": np.arange(1000), "dst": np.arange(1, 1001)}
x = np.random.default_rng(0).random((4096, 1024))
assert x.nbytes > 24 << 20
assert sluice.Engine().import_graph(sys.argv[1], edges=edges, features=x)["feature_dim"] == 1024
assert "libarrow" not in open("/proc/self/maps").read()
"""
    done = python(code, tmp_path / "data")
    assert done.returncode == 0, done.stderr


def test_an_import_lets_go_of_its_tables(tmp_path):
    gc.collect()
    before = pa.total_allocated_bytes()
    edges = pa.table({"src": list(range(1000)), "dst": list(range(1, 1001))})
    assert pa.total_allocated_bytes() > before
    api.Engine().import_graph(tmp_path / "data", edges=edges)
    del edges
    gc.collect()
    assert pa.total_allocated_bytes() == before


def check_results_match_the_file(method, run, folder, **options):
    report = method(run, folder / "out.parquet", force=True, **options)
    results, file = method(run, **options), pq.read_table(folder / "out.parquet")
    assert results.report["nodes"] == report["nodes"]
    assert file.num_rows > 0
    assert list(results) == file.column_names
    assert pa.table(results).to_pydict() == file.to_pydict()
    assert results.to_pandas().shape == file.shape
    with pytest.raises(TypeError, match="to_pandas"):
        pd.DataFrame(results)
    for name in set(results) - {"time"}:
        assert results[name].tolist() == file[name].to_pylist()
    return results


@pytest.mark.parametrize("options", [{}, {"scores": True}, {"embeddings": True}])
def test_results_of_nodes(small_run, tmp_path, options):
    check_results_match_the_file(api.Engine().predict, small_run, tmp_path, split="test", **options)


def test_results_with_text_ids_and_pairs(social, tmp_path):
    engine, run = api.Engine(), tmp_path / "run"
    engine.embed(social, run, dim=8, walks=1)
    vectors = check_results_match_the_file(engine.export, run, tmp_path)
    assert vectors["embedding"].shape == (640, 8)
    top = check_results_match_the_file(engine.predict, run, tmp_path, top=3)
    assert list(top.to_pandas()) == ["src", "dst", "score"]


def test_results_with_times(tmp_path):
    engine = api.Engine()
    engine.generate(tmp_path / "raw", tables=True, rows=3000)
    engine.draft_schema(tmp_path / "raw", tmp_path / "graph.yaml")
    engine.import_graph(tmp_path / "shop", schema=tmp_path / "graph.yaml")
    engine.train(tmp_path / "shop", tmp_path / "run", epochs=1)
    results = check_results_match_the_file(engine.predict, tmp_path / "run", tmp_path, split="test")
    assert results["time"].dtype == "datetime64[us]"


def test_a_list_of_tables_and_a_reader_that_needs_the_callers_thread(tmp_path):
    database = sqlite3.connect(":memory:")

    def batches():
        for src, dst in database.execute("select 5, 6"):
            yield pa.record_batch({"src": [src], "dst": [dst]})

    reader = pa.RecordBatchReader.from_batches(next(batches()).schema, batches())
    edges = [{"src": np.arange(3), "dst": np.arange(1, 4)}, reader]
    assert api.Engine().import_graph(tmp_path / "data", edges=edges)["edges"] == 4
