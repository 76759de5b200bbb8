"""The Python package's Engine: imports from memory, callbacks, Ctrl-C and errors."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sluice as api
import torch
from conftest import ROOT
from torch_geometric.data import Data

NODES = 300
RECIPE = {"fanout": [4, 4], "hidden": 16, "batch_size": 64}


@pytest.fixture(scope="module")
def arrays():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((NODES, 6), np.float32)
    parts = dict(zip(("train", "valid", "test"), np.split(np.arange(NODES), 3), strict=True))
    edges = rng.integers(NODES, size=(2000, 2))
    return {"edges": edges, "features": x, "labels": x[:, :3].argmax(1), **parts}


def python(code, *arguments, **options):
    env = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=300, **options)


def test_every_kind_of_input_gives_the_data_set_that_files_do(sluice, arrays, tmp_path):
    for name, array in arrays.items():
        np.save(tmp_path / f"{name}.npy", array)
    paths = {name: tmp_path / f"{name}.npy" for name in arrays}
    sluice("import", tmp_path / "files", *[w for n, p in paths.items() for w in (f"--{n}", p)])
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    masks = [torch.isin(torch.arange(NODES), tensors[name]) for name in ("train", "valid", "test")]
    data = Data(tensors["features"], tensors["edges"].T, y=tensors["labels"])
    data.train_mask, data.val_mask, data.test_mask = masks
    columns = {"src": arrays["edges"][:, 0], "dst": arrays["edges"][:, 1]}
    forms = {
        "paths": paths,
        "numpy": arrays,
        "halves": arrays | {"edges": np.split(arrays["edges"], 2)},
        "tensors": tensors,
        "pandas": arrays | {"edges": pd.DataFrame(columns)},
        "arrow": arrays | {"edges": pa.table(columns)},
        "pyg": {"data": data},
    }
    for name, inputs in forms.items():
        api.Engine().import_graph(tmp_path / name, **inputs)
        for file in (tmp_path / "files").glob("*.bin"):
            assert (tmp_path / name / file.name).read_bytes() == file.read_bytes(), (name, file)
    assert not list(tmp_path.glob("sluice-inputs*"))


def test_tables_with_text_ids_go_through_every_operation(sluice, arrays, tmp_path):
    names = np.array([f"user {i}" for i in range(NODES)])
    nodes = pd.DataFrame(arrays["features"], pd.Index(names, name="id"), list("abcdef"))
    nodes["label"] = np.array(["x", "y", "z"])[arrays["labels"]]
    edges = pd.DataFrame(names[arrays["edges"]], columns=["src", "dst"])
    engine = api.Engine("256MiB", threads=2)
    data, run = tmp_path / "data", tmp_path / "run"
    engine.import_graph(data, edges=edges, features=nodes, split_ratio=[0.6, 0.2, 0.2])
    assert engine.partition(data, parts=2)["parts"] == 2
    report = engine.train(data, run, epochs=2, **RECIPE)
    flags = ["--fanout", "4,4", "--hidden", 16, "--batch-size", 64, "--epochs", 2]
    same = sluice("train", data, "--out", tmp_path / "same", *flags)
    assert report["weights_digest"] == same["weights_digest"]
    engine.predict(run, tmp_path / "out.csv")
    assert set(pd.read_csv(tmp_path / "out.csv").node) == set(names)
    engine.embed(data, tmp_path / "walks", dim=16, walks=1)
    engine.export(tmp_path / "walks", tmp_path / "vectors.npy")
    assert np.load(tmp_path / "vectors.npy").shape == (NODES, 16)
    assert engine.verify(run)["files"] == sluice("verify", run)["files"]
    assert os.path.exists(engine.report(run)["page"])


@pytest.mark.parametrize(
    ("memory", "flags", "kind", "text"),
    [
        (None, {"lr": -1}, "usage", "--lr"),
        (None, {"no_such_thing": 1}, "usage", "--no-such-thing"),
        (None, {"edge_weights": False}, "usage", "no flag --edge-weights"),
        (None, {"hidden": True, "force": True}, "usage", '--hidden "true"'),
        (None, {"help": True}, "usage", "help"),
        ("1MiB", {}, "budget", "raise it to"),
        ("plenty", {}, "usage", "plenty"),
    ],
)
def test_errors_are_exceptions(small_graph, tmp_path, capfd, memory, flags, kind, text):
    with pytest.raises(api.Error, match=text) as raised:
        api.Engine(memory).train(small_graph, tmp_path / "run", **flags)
    assert raised.value.kind == kind
    assert capfd.readouterr() == ("", "")


def test_a_pandas_index_is_never_ignored_in_silence(tmp_path):
    edges, table = [[0, 1], [1, 2], [2, 0]], pd.DataFrame({"a": [0.5, 1.5, 2.5]}).iloc[::-1]
    with pytest.raises(api.Error, match="rename_axis"):
        api.Engine().import_graph(tmp_path / "data", edges=edges, features=table)
    table = table.rename_axis("id")
    labels = pd.Series([7, 7, 2], table.index, name="label")
    inputs = {"edges": edges, "features": table, "labels": labels}
    api.Engine().import_graph(tmp_path / "data", **inputs, feature_scaling="none")
    loader = api.Loader(tmp_path / "data", [1], batch_size=3)
    (batch,) = loader
    assert (batch.x.ravel().tolist(), batch.y.tolist()) == ([0.5, 1.5, 2.5], [2, 7, 7])
    assert loader.labels[7] == "7"


def test_a_callback_may_look_at_a_run_but_not_start_a_job(small_graph, tmp_path):
    def notice(_):
        assert engine.info(small_graph)["nodes"] > 0
        engine.verify(small_graph)

    engine = api.Engine(notice=notice)
    with pytest.raises(api.Error, match="a callback cannot start a job"):
        engine.train(small_graph, tmp_path / "run", epochs=2, **RECIPE)


def test_predict_takes_a_list_of_nodes(small_graph, tmp_path):
    api.Engine().train(small_graph, tmp_path / "run", epochs=1, **RECIPE)
    api.Engine().predict(tmp_path / "run", tmp_path / "out.csv", nodes=[3, 5])
    assert pd.read_csv(tmp_path / "out.csv").node.tolist() == [3, 5]


def test_a_callback_that_raises_stops_the_job_and_it_resumes(small_graph, tmp_path):
    def progress(now):
        if now.stage.startswith("epoch 2"):
            raise ZeroDivisionError

    recipe = RECIPE | {"epochs": 6}
    with pytest.raises(ZeroDivisionError):
        api.Engine(progress=progress).train(small_graph, tmp_path / "run", **recipe)
    resumed = api.Engine().train(small_graph, tmp_path / "run", resume=True, **recipe)
    whole = api.Engine().train(small_graph, tmp_path / "whole", **recipe)
    assert resumed["resumed_at_step"] > 0
    assert resumed["weights_digest"] == whole["weights_digest"]


def test_another_thread_runs_during_a_job_and_its_ctrl_c_ends_it(small_graph, tmp_path):
    code = f"""
import os, signal, sluice, sys, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt():
    while not os.path.exists(sys.argv[2] + "/metrics.jsonl"):
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt).start()
try:
    sluice.Engine().train(sys.argv[1], sys.argv[2], epochs=100000, **{RECIPE})
except KeyboardInterrupt:
    print("stopped")
"""
    done = python(code, small_graph, tmp_path / "run")
    assert (done.stdout, done.stderr) == ("stopped\n", "")
    assert (tmp_path / "run/checkpoint.safetensors").exists()


def test_two_engines_run_at_once_and_leave_the_host_alone(small_graph, tmp_path, capfd):
    def signal_masks():
        with open("/proc/self/status") as status:
            return [line for line in status if line.startswith(("SigCgt", "SigIgn"))]

    def host():
        return signal_masks(), torch.get_num_threads(), torch.get_rng_state().tolist()

    meeting, reports = threading.Barrier(2, timeout=120), {}

    def work(memory):
        met = []
        engine = api.Engine(memory, progress=lambda _: met or met.append(meeting.wait()))
        reports[memory] = engine.train(small_graph, tmp_path / memory, epochs=2, **RECIPE)
        engine.partition(small_graph, parts=2, memory="256MiB")

    threads = [threading.Thread(target=work, args=(memory,)) for memory in ("24MiB", "512MiB")]
    threading.Thread(target=signal.getsignal, args=(1,)).start()  # The first sets up libc's own.
    before = host()
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert host() == before
    assert [reports[memory]["plan"]["dataset_fits"] for memory in ("24MiB", "512MiB")] == [0, 1]
    assert len({report["weights_digest"] for report in reports.values()}) == 1
    assert capfd.readouterr() == ("", "")
    with open("/proc/self/maps") as maps:
        assert "libmimalloc" not in maps.read()


def test_the_package_and_its_loader_need_only_numpy(small_graph):
    code = """
import sys
sys.modules.update(torch=None, torch_geometric=None, pyarrow=None, pandas=None)
import numpy, sluice
batch = next(iter(sluice.Loader(sys.argv[1], [3], batch_size=8, shuffle=True)))
assert type(batch.x) is numpy.ndarray and batch.x.shape[1] == 128
"""
    done = python(code, small_graph)
    assert done.returncode == 0, done.stderr


def test_a_daemon_thread_in_a_loader_does_not_abort_the_exit(small_graph):
    code = """
import sys, threading
sys.modules.update(torch=None, torch_geometric=None)
import sluice
loader, started = sluice.Loader(sys.argv[1], [3], batch_size=8), threading.Event()
def prefetch():
    while True:
        for _ in loader:
            started.set()
threading.Thread(target=prefetch, daemon=True).start()
started.wait()
"""
    done = python(code, small_graph)
    assert (done.returncode, done.stderr) == (0, "")


def test_false_turns_off_a_switch_that_is_on_by_default(tmp_path):
    engine = api.Engine()
    engine.generate(tmp_path / "raw", tables=True, rows=2000)
    engine.import_graph(tmp_path / "shop", schema=tmp_path / "raw/graph.yaml")
    for value, expected in [(None, True), (False, False)]:
        engine.train(tmp_path / "shop", tmp_path / "run", epochs=1, layer_norm=value, force=True)
        assert engine.info(tmp_path / "run")["layer_norm"] is expected
