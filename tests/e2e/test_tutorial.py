"""The commands of docs/tutorial.md run as they are written."""

import json
import os
import re
import subprocess

import pandas as pd
from conftest import ROOT


def test_the_tutorial_goes_from_parquet_files_to_tomorrows_scores(sluice, tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    env = os.environ | {"PATH": f"{sluice.path.parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-ec", "".join(blocks)], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert sluice("evaluate", tmp_path / "run")["test_scores"]["roc-auc"] > 0.8
    users = {
        name: sluice("info", tmp_path / name)["node_types"]["users"] for name in ("shop", "shop2")
    }
    scores, today = (pd.read_csv(tmp_path / name) for name in ("scores.csv", "today.csv"))
    assert len(scores) == users["shop"] < len(today) == users["shop2"]
    assert list(today) == ["node", "time", "prediction", "score", "score_1"]
    assert json.loads((tmp_path / "run2/run.json").read_text())["recipe"]["init_from"]
