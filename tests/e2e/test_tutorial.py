"""The commands of the README and docs/tutorial.md run as they are written."""

import json

import numpy as np
import pandas as pd
from manual import blocks_of, run_blocks


def test_the_tutorial_goes_from_parquet_files_to_tomorrows_scores(sluice, tmp_path):
    run_blocks(blocks_of("docs/tutorial.md"), sluice.path.parent, tmp_path)
    assert sluice("evaluate", tmp_path / "run")["test_scores"]["roc-auc"] > 0.8
    users = {
        name: sluice("info", tmp_path / name)["node_types"]["users"] for name in ("shop", "shop2")
    }
    scores, today = (pd.read_csv(tmp_path / name) for name in ("scores.csv", "today.csv"))
    assert len(scores) == users["shop"] < len(today) == users["shop2"]
    assert list(today) == ["node", "time", "prediction", "score", "score_1"]
    assert json.loads((tmp_path / "run2/run.json").read_text())["recipe"]["init_from"]


def test_the_readmes_commands_and_program(sluice, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    nodes = np.arange(300)
    edges = pd.DataFrame(random.integers(300, size=(2000, 2)), columns=["src", "dst"])
    edges.to_csv(tmp_path / "edges.csv", index=False)
    np.save(tmp_path / "features.npy", random.standard_normal((300, 4), np.float32))
    pd.DataFrame({"node": nodes, "label": nodes % 3}).to_csv(tmp_path / "labels.csv", index=False)
    split = pd.DataFrame({"node": nodes, "split": np.repeat(["train", "valid", "test"], 100)})
    split.to_csv(tmp_path / "split.csv", index=False)
    # The other block runs `make`, whose packing test_install.py covers.
    blocks = [block for block in blocks_of("README.md") if block.startswith("sluice ")]
    assert len(blocks) == 2
    run_blocks(blocks, sluice.path.parent, tmp_path)
    assert "score_1" in pd.read_csv(tmp_path / "scores.csv")
    assert len(pd.read_csv(tmp_path / "predictions.csv")) == 300

    monkeypatch.chdir(tmp_path)
    (program,) = blocks_of("README.md", "python")
    names = {}
    exec(program, names)
    assert len(names["scores"]["node"]) == 100
