"""The recipes of datasets/README.md for OGB's link sets, run as written on small folders."""

import gzip
import json
import os
import re
import subprocess

import numpy as np
import pytest
import torch
from conftest import ROOT
from links import Scorer, rank_among

NODES, HELD, RIVALS = 60, 12, 7
SPLITS = {"ddi": "target", "ppassoc": "throughput", "collab": "time"}
SPLITS |= {"citation-v2": "time", "wikikg-v2": "time"}
HITS = {"ddi": 20, "ppassoc": 100, "collab": 50}


def save_table(path, array):
    with gzip.open(path.with_name(f"{path.name}.csv.gz"), "wt") as file:
        np.savetxt(file, array, "%g", ",")


def make_folder(folder):
    """Laid out as OGB's archive of that name. Returns the test split."""
    random = np.random.default_rng(0)
    pairs = random.permutation(np.column_stack(np.triu_indices(NODES, 1)))
    parts = {"train": pairs[:400], "valid": pairs[400 : 400 + HELD], "test": pairs[-HELD:]}
    raw, split = folder / "raw", folder / "split" / SPLITS[folder.name]
    raw.mkdir(parents=True)
    split.mkdir(parents=True)
    save_table(raw / "edge", parts["train"])
    save_table(raw / "num-node-list", [NODES])
    save_table(raw / "num-edge-list", [400])
    if folder.name in ("ppassoc", "collab", "citation-v2"):
        save_table(raw / "node-feat", random.random((NODES, 5)))
    if folder.name == "collab":
        save_table(raw / "edge_weight", random.integers(1, 4, 400))
    if folder.name == "wikikg-v2":
        save_table(raw / "edge_reltype", np.arange(400) % 3)
    for name, links in parts.items():
        rows = random.integers(NODES, size=(2, len(links), RIVALS))
        if folder.name in HITS:
            saved = {"edge": links, "edge_neg": pairs[500:700]}
        elif folder.name == "citation-v2":
            saved = {"source_node": links[:, 0], "target_node": links[:, 1]}
            saved["target_node_neg"] = rows[0]
        else:
            saved = {
                "head": links[:, 0],
                "tail": links[:, 1],
                "relation": np.arange(len(links)) % 3,
            }
            saved |= {"head_neg": rows[0], "tail_neg": rows[1]}
        torch.save(saved, split / f"{name}.pt")
    return saved


def ogb_score(name, test, scorer):
    def score(anchor, node, relation="", backwards=False):
        return scorer.all(anchor, relation, backwards)[node]

    if name in HITS:
        bar = sorted(score(*pair) for pair in test["edge_neg"])[-HITS[name]]
        return np.mean([score(*pair) > bar for pair in test["edge"]])
    if name == "citation-v2":
        rows = zip(test["source_node"], test["target_node"], test["target_node_neg"], strict=True)
        return np.mean([1 / rank_among(score(s, d), score(s, rivals)) for s, d, rivals in rows])
    ranks = []
    for i, (s, r, d) in enumerate(zip(test["head"], test["relation"], test["tail"], strict=True)):
        ranks.append(rank_among(score(s, d, r), score(s, test["tail_neg"][i], r)))
        ranks.append(rank_among(score(d, s, r, True), score(d, test["head_neg"][i], r, True)))
    return np.mean(1 / np.array(ranks))


class RowScorer(Scorer):
    """For a graph whose ids are its rows, so that `export` writes no file of them."""

    def vectors(self, sluice, run):
        sluice("export", run, "--out", run.with_suffix(".npy"))
        return dict(enumerate(np.load(run.with_suffix(".npy"))))


@pytest.fixture(scope="module")
def recipes(sluice, tmp_path_factory):
    """Runs them all, with a small model for one epoch. Returns the folder and the test splits."""
    home = tmp_path_factory.mktemp("ogb")
    tests = {name: make_folder(home / name) for name in SPLITS}
    section = (ROOT / "datasets/README.md").read_text().split("### Links")[1].split("\n## ")[0]
    script, shell = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    (home / "ogb_links.py").write_text(script)
    wrapper = """sluice() {
      if [ $1 = train ]; then "$SLUICE" "$@" --epochs 1 --negatives 16 --json > $2.json
      else "$SLUICE" "$@"; fi
    }\n"""
    env = os.environ | {"SLUICE": str(sluice.path)}
    subprocess.run(["sh", "-ec", wrapper + shell], cwd=home, env=env, check=True, timeout=500)
    return home, tests


@pytest.mark.parametrize("name", SPLITS)
def test_each_recipe_reports_what_ogbs_evaluator_would(sluice, recipes, name):
    home, tests = recipes
    report = json.loads((home / f"{name}-set.json").read_text())
    assert report["metric"] == (f"hits@{HITS[name]}" if name in HITS else "mrr")
    assert report["links"] == {"train": 400, "valid": HELD, "test": HELD, "hidden_edges": 0}
    assert sluice("info", home / f"{name}-set")["edges"] == (800 if name in HITS else 400)
    scorer = RowScorer(sluice, home / f"{name}-run", range(3) if name == "wikikg-v2" else [""])
    assert report["test"] == pytest.approx(ogb_score(name, tests[name], scorer))


def test_rows_of_negatives_must_match_the_links(sluice, recipes, tmp_path):
    home, split = recipes[0], recipes[0] / "citation-v2/split/time"
    train = ["train", home / "citation-v2-set", "--out", tmp_path / "run", "--task", "link"]
    train += ["--test-edges", split / "test-edges.npy", "--test-negatives"]
    np.save(tmp_path / "short.npy", np.load(split / "test-negatives.npy")[1:])
    assert "11 rows of 7 negatives, for 12" in sluice.fails(*train, tmp_path / "short.npy")
    error = sluice.fails(*train, split / "test-negatives.npy", "--shared-negatives")
    assert "drop --shared-negatives" in error
