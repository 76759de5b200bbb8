"""Seeded random graphs, written in every format and read back."""

import gzip
import io
import random
import subprocess
import uuid
import zipfile
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from stored import Stored

SEEDS = range(2)
NODES = 60

ID_STYLES = {
    "dense": lambda rng, node: str(node),
    "gaps": lambda rng, node: str(7 * node + 3),
    "int64": lambda rng, node: str(rng.randrange(-(2**63), 2**63)),
    "beyond 64 bits": lambda rng, node: str(rng.randrange(2**70)),
    "padded": lambda rng, node: "0" * (node % 3) + str(node // 3),
    "uuid": lambda rng, node: str(uuid.UUID(int=rng.getrandbits(128))),
    "awkward": lambda rng, node: (
        rng.choice(['a "b"', "x,y", "two\nlines", " é ", "=1"]) + str(node)
    ),
}


def random_edges(seed, ids=range(NODES), count=300):
    rng = random.Random(seed)
    return [(rng.choice(ids), rng.choice(ids)) for _ in range(count)]


def simple(edges, both=False):
    pairs = {(str(src), str(dst)) for src, dst in edges if src != dst}
    return pairs | {(dst, src) for src, dst in pairs} if both else pairs


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def parquet(columns, **options):
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink, **options)
    return sink.getvalue()


def npy(array, version=None):
    sink = io.BytesIO()
    np.lib.format.write_array(sink, array, version)
    return sink.getvalue()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("style", ID_STYLES)
def test_ids_of_any_kind_come_back_alike_from_text_parquet_and_arrays(load, style, seed):
    rng = random.Random(seed)
    edges = random_edges(seed, [ID_STYLES[style](rng, node) for node in range(NODES)])
    quoted = [['"' + end.replace('"', '""') + '"' for end in edge] for edge in edges]
    data = load("--edges", load.write("e.csv", "src,dst\n" + lines(quoted)))
    assert data.edges() == simple(edges)
    assert load.report["self_loops"] == sum(src == dst for src, dst in edges)
    assert load.report["edges"] + load.report["duplicate_edges"] + load.report["self_loops"] == 300

    rng.shuffle(edges)
    typed = np.array(edges).astype(np.int64 if style in ("dense", "gaps", "int64") else str)
    load.write("e.parquet", parquet({"dst": typed[:, 1], "src": typed[:, 0]}, row_group_size=70))
    for name in ("e.parquet", load.write("e.npy", typed)):
        assert load("--edges", name).manifest == data.manifest


ARRAYS = {
    "(2, E)": lambda edges: npy(np.ascontiguousarray(edges.T)),
    "a saved transpose": lambda edges: npy(edges.T),
    "Fortran order, gzip": lambda edges: gzip.compress(npy(np.asfortranarray(edges))),
    "big-endian, version 2": lambda edges: npy(edges.astype(">i4"), (2, 0)),
    "bytes, version 3": lambda edges: npy(edges.astype("u1"), (3, 0)),
    "floats": lambda edges: npy(edges.astype("f8")),
    "zstd": lambda edges: pa.compress(npy(edges), "zstd", asbytes=True),
    "odd padding": lambda edges: npy(edges).replace(b"v\0{", b"s\0{").replace(b"   \n", b"\n", 1),
}


@pytest.mark.parametrize("form", ARRAYS)
def test_arrays_of_edges(load, form):
    edges = random_edges(1, count=40_000, ids=range(250))
    assert load("--edges", load.write("e", ARRAYS[form](np.array(edges)))).edges() == simple(edges)


@pytest.mark.parametrize("dtype", ["<f2", ">f4", "<f8", "<i2", ">u8", "?"])
@pytest.mark.parametrize("order", "CF")
def test_feature_matrices_of_any_type_in_shards(load, dtype, order):
    matrix = np.random.default_rng(0).integers(0, 9, (3000, 37)).astype(dtype, order=order)
    load.write("x/part-2.npy", matrix[:1000].copy(order))
    load.write("x/part-10.npy.gz", gzip.compress(npy(matrix[1000:].copy(order))))
    data = load(
        "--edges", load.write("e.csv", "0,1\n"), "--features", "x", "--feature-type", "bf16"
    )
    assert list(data.features().values()) == matrix.astype(float).tolist()


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_members_of_a_zip64_archive(load, monkeypatch, method):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    edges, matrix = random_edges(2), np.random.default_rng(0).random((NODES, 3), np.float32)
    with zipfile.ZipFile(load.folder / "g.npz", "w", method) as archive:
        archive.writestr("x.npy", npy(matrix))
        archive.writestr("edge_index.npy", npy(np.array(edges).T.copy()))
    data = load("--edges", "g.npz:edge_index", "--features", "g.npz:x")
    assert data.edges() == simple(edges)
    assert list(data.features().values()) == matrix.tolist()
    assert '"x", "edge_index"' in load.fails("--edges", "g.npz")
    damaged = bytearray((load.folder / "g.npz").read_bytes())
    damaged[400] ^= 1
    load.write("g.npz", bytes(damaged))
    assert "g.npz:x: is damaged" in load.fails(
        "--edges", "g.npz:edge_index", "--features", "g.npz:x"
    )


def test_a_warehouse_export_and_standard_input(load):
    edges = random_edges(3)
    load.write("out/_SUCCESS", "")
    load.write("out/.part-0.csv.crc", b"\0\1")
    load.write("out/part-0.csv", "")
    load.write("out/part-1.csv", "user,friend\n")
    halves = ["user,friend\n" + lines(edges[:50]), lines(edges[50:100])]
    load.write("out/part-2.csv.gz", b"".join(gzip.compress(half.encode()) for half in halves))
    load.write(
        "out/day=2/part-3.csv.zst",
        pa.compress(lines(edges[100:200]).encode(), "zstd", asbytes=True),
    )
    src, dst = ([Decimal(edge[end]) for edge in edges[200:]] for end in (0, 1))
    load.write("out/part-4.parquet", parquet({"user": src, "friend": dst}))
    load.write(
        "out/part-5.parquet",
        parquet({"user": pa.array([], "int64"), "friend": pa.array([], "int64")}),
    )
    data = load("--edges", "out", "--undirected")
    assert data.edges() == simple(edges, both=True)
    assert load("--edges", "-", "--undirected", input=lines(edges, " ")).manifest == data.manifest


@pytest.mark.parametrize("seed", SEEDS)
def test_graph_formats(load, seed):
    edges = sorted(
        {
            (max(edge), min(edge))
            for edge in random_edges(seed, range(2, NODES))
            if edge[0] != edge[1]
        }
    )
    weighted = [(src, dst, src + dst) for src, dst in edges]
    weights = {(src, dst): int(src) + int(dst) for src, dst in simple(edges, both=True)}
    every_node = [str(node) for node in range(1, NODES + 1)]

    snap = f"# Undirected graph: g\n# Nodes: 3 Edges: {len(edges)}\n# FromNodeId\tToNodeId\n"
    assert load("--edges", load.write("g.txt", snap + lines(edges, "\t"))).edges() == set(weights)
    timed = [(*edge, 1234567890) for edge in weighted]
    assert (
        load("--edges", load.write("out.g", "% sym posweighted\n" + lines(timed, " "))).weights()
        == weights
    )
    assert load("--edges", load.write("g.cites", lines(edges, "\t"))).edges() == simple(
        e[::-1] for e in edges
    )

    market = f"%%MatrixMarket matrix coordinate real symmetric\n%\n{NODES} {NODES} {len(edges)}\n"
    data = load("--edges", load.write("g.mtx", market + lines(weighted, " ")))
    assert (data.ids, data.weights()) == (every_node, weights)
    lists = [
        [9, 5, 6, *(f"{dst} {w}" for (src, dst), w in weights.items() if src == node)]
        for node in every_node
    ]
    metis = f"% a comment\n{NODES} {len(edges)} 111 2\n" + lines(lists, " ")
    assert load("--edges", load.write("g.graph", metis)).manifest == data.manifest


def test_a_rectangular_matrix_is_bipartite_and_a_blank_metis_line_is_a_node(load):
    data = load(
        "--edges",
        load.write("r.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 3 2\n1 1\n2 1\n"),
    )
    assert data.ids == ["dst:1", "dst:2", "dst:3", "src:1", "src:2"]
    assert data.edges() == {("src:1", "dst:1"), ("src:2", "dst:1")}
    data = load("--edges", load.write("g.graph", "4 1\n3\n\n1\n\n"))
    assert (len(data.ids), data.edges()) == (4, {("1", "3"), ("3", "1")})


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (1, 0, 2)])
@pytest.mark.parametrize("entity", ['"Big" Joe {}', "{}"])
def test_triples_in_any_column_order_after_a_count_line(load, order, entity):
    rng = random.Random(4)
    relations = ["0", "1", "2"] if entity == "{}" else ["born in", "likes", "/a/b"]
    triples = [
        (entity.format(h), rng.choice(relations), entity.format(t)) for h, t in random_edges(4)
    ]
    triples.append((entity.format(999), relations[0], entity.format(0)))
    parts = {"train": triples[:280], "valid": triples[280:290], "test": triples[290:]}
    for name, rows in parts.items():
        load.write(name, f"{len(rows)}\n" + lines([[row[i] for i in order] for row in rows], "\t"))
    data = load("--triples", *parts)
    assert data.triples() == set(parts["train"])
    assert (data.triples("valid"), data.triples("test")) == (parts["valid"], parts["test"])
    load.sluice("verify", data.folder)


@pytest.mark.parametrize("layout", ["ogb csv", "ogb binary", "graphbolt"])
def test_layouts(load, layout):
    edges, rng = random_edges(5, range(NODES - 3)), np.random.default_rng(5)
    matrix, labels = rng.integers(0, 99, (NODES, 4)) / 8, np.arange(NODES) % 5
    splits = {"train": np.arange(30)[::-1], "valid": np.arange(30, 40), "test": np.arange(40, 50)}
    column = np.where(np.arange(NODES) < 50, labels, np.nan)[:, None]
    tables = {f"split/time/{name}": nodes[:, None] for name, nodes in splits.items()}
    if layout == "ogb csv":
        tables |= {
            "raw/edge": edges,
            "raw/num-node-list": [[NODES]],
            "raw/node-feat": matrix,
            "raw/node-label": column,
        }
    for name, rows in tables.items():
        load.write(f"ogbn_products/{name}.csv.gz", gzip.compress(lines(rows).encode()))
    flags = ["--ogb", "ogbn_products"]
    if layout == "ogb binary":
        raw = load.folder / "ogbn_products/raw"
        raw.mkdir()
        np.savez_compressed(
            raw / "data",
            edge_index=np.array(edges).T.copy(),
            node_feat=matrix,
            num_nodes_list=[NODES],
        )
        np.savez(raw / "node-label", node_label=column.astype("f4"))
    if layout == "graphbolt":
        flags = ["--graphbolt", "gb", "--undirected"]
        load.write("gb/edges/e.csv", lines(edges))
        load.write("gb/feat.npy", matrix)
        text = f"graph:\n  nodes:\n    - num: {NODES}\n"
        text += "  edges:\n    - {format: csv, path: edges/e.csv}\n"
        text += "feature_data:\n"
        text += "  - {domain: node, type: null, name: feat, format: numpy, path: feat.npy}\n"
        text += "tasks:\n  - name: nodes\n"
        for key, (name, nodes) in zip(["train", "validation", "test"], splits.items(), strict=True):
            text += f"    {key}_set:\n      - data:\n"
            for part, values in {"seeds": nodes, "labels": labels[nodes]}.items():
                load.write(f"gb/{name}-{part}.npy", values)
                text += f"          - {{name: {part}, format: numpy, path: {name}-{part}.npy}}\n"
        load.write("gb/metadata.yaml", text)
    data = load(*flags)
    assert data.edges() == simple(edges, both=True)
    assert list(data.features().values()) == matrix.tolist()
    assert data.labels() == {str(node): str(labels[node]) for node in range(50)}
    assert data.splits() == {str(node): name for name in splits for node in splits[name]}


def test_a_parquet_table_whose_open_pages_would_not_fit_the_budget(load):
    matrix = np.random.default_rng(6).random((20_000, 150), np.float32)
    ids = [uuid.UUID(int=node * 2**100 + 1) for node in range(len(matrix))]
    columns = {f"f{i}": matrix[:, i] for i in range(147)} | {"rest": matrix[:, 147:].tolist()}
    load.write("n.parquet", parquet({"id": pa.array([u.bytes for u in ids], pa.uuid()), **columns}))
    flags = [
        "--edges",
        load.write("e.csv", f"src,dst\n{ids[0]},{ids[1]}\n"),
        "--features",
        "n.parquet",
        "--feature-scaling",
        "none",
    ]
    budget = load.sluice.least_memory("import", load.folder / "set", *flags) + (8 << 20)
    assert load(*flags, "--memory", budget).features() == dict(
        zip(map(str, ids), matrix.tolist(), strict=True)
    )
    assert load.report["peak_rss_bytes"] <= budget


RAW_SAMPLES = [
    (["wiki-Vote.txt"], 7115, 103_689),
    (["foodweb-baydry.konect"], 128, 2137),
    (["chesapeake.mtx"], 39, 340),
    (["lesmis.graph"], 77, 508),
    (["4elt.graph"], 15_606, 91_756),
    (["flights-airport.csv"], 305, 5366),
    (["flights-airport.csv", "--features", "airports.csv"], 3376, 5366),
    (["cora/cora.cites", "--features", "cora/cora.content.gz"], 2708, 5429),
    (["cora/cora.cites", "--undirected"], 2708, 10_556),
]


@pytest.mark.parametrize(("flags", "nodes", "edges"), RAW_SAMPLES)
def test_files_as_their_makers_saved_them(sluice, real_data, tmp_path, flags, nodes, edges):
    report = sluice("import", tmp_path / "set", "--edges", *flags, cwd=real_data / "raw-samples")
    assert (report["nodes"], report["edges"]) == (nodes, edges)
    sluice("verify", tmp_path / "set")


def test_fb15k_237(sluice, real_data, tmp_path):
    files = [real_data / f"fb15k-237/{name}.csv.gz" for name in ("train", "valid", "test")]
    report = sluice("import", tmp_path / "set", "--triples", *files)
    assert (report["nodes"], report["edges"]) == (14_541, 272_115)
    assert Stored(tmp_path / "set").manifest["relations"] == {
        "count": 237,
        "valid": 17_535,
        "test": 20_466,
    }


def test_edges_from_a_named_pipe(load):
    load.write("e.csv", lines(random_edges(7)))
    command = '"$0" import set --quiet --edges <(gzip -c e.csv)'
    subprocess.run(
        ["bash", "-c", command, load.sluice.path], cwd=load.folder, check=True, timeout=60
    )
    assert Stored(load.folder / "set").edges() == simple(random_edges(7))
