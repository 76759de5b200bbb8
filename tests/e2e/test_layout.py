"""Dependencies run one way, and each vendor's headers stay where they are wrapped."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# The folders that each may include from. "sluice" is the public headers.
MAY_INCLUDE = {
    "include": {"sluice"},
    "storage": {"sluice", "storage"},
    "net": {"sluice", "storage", "net"},
    "engine": {"sluice", "storage", "net", "engine"},
    "tools": {"sluice", "tools"},
}

# Within a layer, a folder may include only the folders before it. A file that is in no folder comes
# last, unless it is named here.
ORDER = {
    "storage": "base memory io resources.h format sort scan dataset input output parquet open ids "
    "table shards verify import parts schema segments relational append",
    "net": "rpc thrift ranks mpi",
    "engine": "engine_options.h budget.h kernels device batch sample rows nn typed pipeline "
    "remote table run node link events train embed partition infer serve host",
}

VENDOR_HOMES = {
    r"ATen/|c10/|torch/|omp\.h": ["include/sluice/torch.h"],
    r"Python\.h": ["tools/python/objects.h"],
    r"cublas|cuda_|nccl\.h": ["engine/device/cuda/"],
    r"liburing": ["storage/io/"],
    r"boost/": ["storage/io/", "net/ranks/shared_memory.cc"],
    r"mpi\.h": ["net/mpi/"],
    r"thrift/|Sluice\.h": ["net/thrift/"],
    r"openssl/": ["net/thrift/tls.cc"],
    r"zlib\.h|zstd\.h": ["storage/input/decoders.cc"],
    r"unicode/": ["storage/input/unicode.cc"],
    r"arrow/|parquet/": ["storage/parquet/"],
    r"yaml-cpp/": ["storage/import/graphbolt_layout.cc", "storage/schema/yaml.cc"],
    r"fast_float/": ["storage/input/cell.cc"],
    r"xxhash": ["storage/format/"],
    r"hwy/": ["engine/kernels/", "storage/sort/", "storage/format/"],
    r"metis\.h": ["engine/partition/bisect.cc"],
    r"CLI/": ["tools/cli/flags.cc"],
}


def includes(bracket):
    found = [
        (path.relative_to(ROOT).as_posix(), header)
        for folder in MAY_INCLUDE
        for path in (ROOT / folder).rglob("*")
        if path.suffix in {".cc", ".cu", ".h"}
        for header in re.findall(rf'^#include {bracket}(.+?)[">]', path.read_text(), re.MULTILINE)
    ]
    assert found
    return found


def test_each_layer_includes_only_those_below_it():
    for file, header in includes('"'):
        assert header.split("/")[0] in MAY_INCLUDE[file.split("/")[0]], (file, header)
        if not file.startswith("net/"):
            assert not header.startswith(("net/mpi/", "net/thrift/")), (file, header)
        if file.startswith(("storage/", "net/")):
            assert header != "sluice/engine.h", file


def place(path):
    layer, name, *inside = path.split("/")
    order = ORDER[layer].split()
    assert name in order or not inside, f"give {layer}/{name} its place in ORDER"
    return order.index(name) if name in order else len(order)


def test_each_folder_includes_only_those_before_it():
    upward = [
        (file, header)
        for file, header in includes('"')
        if (layer := file.split("/")[0]) in ORDER
        and header.startswith(f"{layer}/")
        and place(header) > place(file)
    ]
    assert not upward, upward


def test_the_engine_sees_graphs_and_not_the_files_of_a_data_set():
    for file, header in includes('"'):
        assert header != "storage/dataset/manifest.h" or file.startswith("storage/"), file


def test_vendors_stay_at_home():
    for file, header in includes("<") + includes('"'):
        for vendor, homes in VENDOR_HOMES.items():
            assert not re.match(vendor, header) or file.startswith(tuple(homes)), (file, header)


def test_public_headers_need_only_the_standard_library():
    for file, header in includes("<"):
        if file.startswith("include/") and file != "include/sluice/torch.h":
            assert re.fullmatch(r"\w+", header), (file, header)
    for file, header in includes('"'):
        assert header != "sluice/torch.h" or file.startswith("tools/examples/"), file


def test_nothing_that_runs_beside_pypis_libtorch_calls_its_remove_all():
    """It exports a copy of its own, which crashes."""
    folders = [*MAY_INCLUDE, "tests/engine", "tests/support"]
    sources = [path for top in folders for path in (ROOT / top).rglob("*.cc")]
    assert sources
    assert not [path for path in sources if "remove_all(" in path.read_text()]


def test_no_two_headers_define_a_type_of_one_name():
    """The linker would keep one's inline members for both, without a word."""
    homes = {}
    for path in (
        path for top in ("storage", "net", "engine") for path in (ROOT / top).rglob("*.h")
    ):
        text = path.read_text()
        space = re.search(r"^namespace (\S+)", text, re.MULTILINE)
        for name in re.findall(r"^(?:class|struct) (\w+)[^;{]*\{", text, re.MULTILINE):
            assert homes.setdefault((space[1], name), path) == path, name
    assert ("sluice", "Graph") in homes
