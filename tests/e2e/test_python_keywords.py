"""The Engine's keywords, which come from the option tables, and its progress for a person."""

import ast
import inspect
import os
import pty
import re
import subprocess
import sys

import pytest
import sluice as api
from conftest import ROOT
from jupyter_client.manager import start_new_kernel

ENV = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
METHODS = {"import_graph": "import", "draft_schema": "schema"}
METHODS |= {name: name for name in ("append", "generate", "partition", "train", "embed")}
METHODS |= {name: name for name in ("predict", "export", "evaluate", "report")}


@pytest.mark.parametrize(("name", "command"), METHODS.items())
def test_each_flag_is_a_documented_keyword(sluice, name, command):
    flags = re.findall(r"^ {1,12}--([a-z][a-z0-9-]*)", sluice.run(command, "--help").stdout, re.M)
    method = getattr(api.Engine(), name)
    parameters = inspect.signature(method).parameters
    keywords = {one.rstrip("_").replace("_", "-") for one in parameters}
    assert set(flags) - keywords <= {"json", "alone"}
    for one in parameters.values():
        if one.kind == one.KEYWORD_ONLY and one.name != "drop":
            assert f"\n    {one.name}: " in method.__doc__


def test_keywords_have_their_types_and_defaults():
    parameters = inspect.signature(api.Engine.train).parameters
    assert str(parameters["batch_size"]) == "batch_size: int | None = None"
    assert "Literal['sage', 'gcn'" in str(parameters["model"])
    assert re.search(r"hidden: .*\[\d+\]", api.Engine.train.__doc__)


def test_the_stub_for_type_checkers_is_current(tmp_path):
    script = ROOT / "tools/dev/write_keywords.py"
    subprocess.run([sys.executable, script, tmp_path / "stub"], env=ENV, check=True)
    saved = (ROOT / "tools/python/sluice/_keywords.py").read_text()
    same = ast.dump(ast.parse(saved)) == ast.dump(ast.parse((tmp_path / "stub").read_text()))
    assert same, "run `make format`"


def test_a_mistyped_keyword_gets_a_suggestion(small_graph, tmp_path):
    with pytest.raises(api.Error, match="did you mean batch_size"):
        api.Engine().train(small_graph, tmp_path / "run", batchsize=5)
    with pytest.raises(api.Error, match="did you mean fanout"):
        api.Engine().train(small_graph, tmp_path / "run", num_neighbors=[5])
    with pytest.raises(api.Error, match="with import_graph"):
        api.Engine().train({"x": [1]}, tmp_path / "run")
    with pytest.raises(api.Error, match="must be True or False"):
        api.Engine().train(small_graph, tmp_path / "run", force="no")


def test_an_error_gives_the_keywords_of_the_flags_that_it_names(small_graph, tmp_path):
    with pytest.raises(api.Error, match="lower --batch-size") as raised:
        api.Engine("1MiB").train(small_graph, tmp_path / "run")
    assert raised.value.__notes__ == [
        "In Python, --memory is memory=, --batch-size is batch_size=, --fanout is fanout="
    ]


def test_keywords_win_over_a_config_file(small_graph, tmp_path):
    (tmp_path / "job.toml").write_text('epochs = 3\nhidden = 8\nfanout = "2,2"\ndry-run = true\n')
    options = {"config": tmp_path / "job.toml", "epochs": 1, "dry_run": False}
    report = api.Engine().train(small_graph, tmp_path / "run", **options)
    same = api.Engine().train(small_graph, tmp_path / "same", epochs=1, hidden=8, fanout=[2, 2])
    assert report["weights_digest"] == same["weights_digest"]


def training(graph, run, engine="", options=""):
    recipe = f"fanout=[2], epochs=2, {options}"
    return f"import sluice; _ = sluice.Engine({engine}).train('{graph}', '{run}', {recipe})"


@pytest.mark.parametrize(
    ("engine", "options", "shown"),
    [("", "", True), ("progress=False", "", False), ("", "quiet=True", False)],
)
def test_progress_in_a_terminal(small_graph, tmp_path, engine, options, shown):
    ours, theirs = pty.openpty()
    code = training(small_graph, tmp_path / "run", engine, options)
    subprocess.run([sys.executable, "-c", code], env=ENV, stderr=theirs, check=True, timeout=300)
    os.write(theirs, b"end")
    text = ""
    while not text.endswith("end"):
        text += os.read(ours, 1 << 16).decode()
    assert bool(re.search(r"epoch 2/2: \[[#.]{20}\]", text)) == shown
    assert text.endswith("\r\x1b[Kend") if shown else text == "end"


def test_progress_in_a_notebook(small_graph, tmp_path):
    manager, client = start_new_kernel(env=ENV)
    messages = []
    try:
        code = training(small_graph, tmp_path / "run")
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=300)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok"
    kinds = [one["msg_type"] for one in messages]
    assert kinds.count("display_data") == 1
    texts = [one["content"]["data"]["text/plain"] for one in messages if "data" in one["content"]]
    assert any(re.search(r"epoch 2/2: \[[#.]{20}\]", text) for text in texts)
    assert "loss" in texts[-1]
    assert "[." not in texts[-1]
