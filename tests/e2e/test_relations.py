"""Messages that depend on their edges' relations, in link runs on triples."""

import json
import shutil
import signal

import numpy as np
import pytest
from cluster import HANG, report_on_ranks, table_checkpoint, until
from conftest import ROOT
from links import exported, name, write
from safetensors.numpy import load_file

LINK = ["--task", "link", "--batch-size", 256, "--negatives", 32, "--threads", 1, "--hidden", 8]
MODELS = {name: ["--model", name, "--relations"] for name in ("sage", "gcn")}
MODELS["unmixed"] = [*MODELS["gcn"], "--bases", 0]
NODES = 90
RANDOM = np.random.default_rng(3)
X = RANDOM.standard_normal((NODES, 4)).round(3)
# So few nodes have loops, and pairs with several triples, in both directions.
TRIPLES = sorted({(s, r, d) for s, r, d in RANDOM.integers(0, (NODES, 3, NODES), (900, 3))})
HELD = TRIPLES[::20]
KEPT = [triple for triple in TRIPLES if triple not in HELD]


def triples_file(path, triples):
    return write(path, "src,rel,dst", [(name(s), f"r{r}", name(d)) for s, r, d in triples])


def with_features(sluice, folder, *splits, x=X):
    folder.mkdir()
    files = [triples_file(folder / f"{i}.csv", triples) for i, triples in enumerate(splits)]
    header = ",".join(["id", *(f"x{column}" for column in range(x.shape[1]))])
    table = write(folder / "x.csv", header, [(name(node), *row) for node, row in enumerate(x)])
    flags = ["--features", table, "--feature-scaling", "none"]
    sluice("import", folder / "data", "--triples", *files, *flags)
    return folder / "data"


def plain_encoder(weights, messages):
    """Two layers, a message at a time. A message is (source, row of the relation, destination)."""
    rows = X
    for layer in range(2):
        own = {key[8:]: value for key, value in weights.items() if f"convs.{layer}." in key}
        left = own["lin_l.weight"].astype(float)
        bases = left.reshape(len(left), -1, rows.shape[1])
        sums, counts = np.zeros((NODES, len(left))), np.zeros((NODES, 1))
        for src, relation, dst in messages:
            if "gates" in own:
                sums[dst] += left @ (own["gates"][relation] * rows[src] + own["shifts"][relation])
            elif "comp" in own:
                sums[dst] += np.einsum("b,obi,i", own["comp"][relation], bases, rows[src])
            else:
                sums[dst] += bases[:, relation] @ rows[src]
            counts[dst] += 1
        rows = sums / np.maximum(counts, 1) + rows @ own["lin_r.weight"].T + own["lin_l.bias"]
        rows = rows if layer else np.maximum(rows, 0)
    return rows


@pytest.mark.parametrize("model", MODELS)
def test_vectors_come_from_every_triple_both_ways_but_those_between_held_out_ends(
    sluice, tmp_path, model
):
    stored = [*KEPT, *((d, (r + 1) % 3, s) for s, r, d in HELD)]
    data = with_features(sluice, tmp_path / "graph", stored, HELD[::2], HELD[1::2])
    flags = [*LINK, *MODELS[model], "--fanout", "all,all", "--epochs", 2, "--lr", 0.05]
    sluice("train", data, "--out", tmp_path / "run", *flags)

    hidden = {frozenset((s, d)) for s, _, d in HELD}
    seen = {(s, r, d) for s, r, d in stored if frozenset((s, d)) not in hidden}
    messages = seen | {(d, r + 3, s) for s, r, d in seen}
    expected = plain_encoder(load_file(tmp_path / "run/model.safetensors"), messages)
    found = exported(sluice, tmp_path / "run")
    assert np.stack([found[name(n)] for n in range(NODES)]) == pytest.approx(expected, abs=1e-4)


def test_a_held_out_triple_changes_no_weight_by_being_among_the_edges(sluice, tmp_path):
    flags = [*LINK, "--relations", "--fanout", "3,3", "--epochs", 2]
    flags += ["--test-edges", triples_file(tmp_path / "held.csv", HELD)]
    clean, planted = (
        sluice("train", with_features(sluice, folder, stored), "--out", folder / "run", *flags)
        for folder, stored in ((tmp_path / "clean", KEPT), (tmp_path / "planted", KEPT + HELD))
    )
    assert planted["links"]["hidden_edges"] == clean["links"]["hidden_edges"] + len(HELD)
    assert planted["weights_digest"] == clean["weights_digest"]


@pytest.mark.parametrize("batches", [1, 2])
def test_a_link_of_the_batch_sends_no_message_either_way(sluice, tmp_path, batches):
    """One batch of all the links leaves no edge, so nothing teaches the gates and the shifts."""
    data = with_features(sluice, tmp_path / "graph", KEPT)
    flags = [
        "--task",
        "link",
        "--relations",
        "--fanout",
        "all,all",
        "--hidden",
        8,
        "--negatives",
        32,
    ]
    flags += ["--edge-split", "1,0,0", "--epochs", 2, "--batch-size", len(KEPT) // batches]
    sluice("train", data, "--out", tmp_path / "run", *flags)
    weights = load_file(tmp_path / "run/model.safetensors")
    for layer in range(2):
        moved = (weights[f"convs.{layer}.gates"] != 1) & (weights[f"convs.{layer}.shifts"] != 0)
        assert moved.any(axis=1).tolist() == [batches > 1] * 6


@pytest.mark.parametrize("model", MODELS)
def test_relations_tell_apart_nodes_that_are_otherwise_alike(sluice, tmp_path, model):
    """All have the same features, and relation r joins the nodes of group r."""
    pairs = np.random.default_rng(0).integers(0, 30, (1500, 2))
    triples = {(3 * s + i % 3, i % 3, 3 * d + i % 3) for i, (s, d) in enumerate(pairs) if s != d}
    data = with_features(sluice, tmp_path / "graph", sorted(triples), x=np.ones((NODES, 4)))
    train = ["train", data, "--out", tmp_path / "run", "--force", *LINK, "--fanout", 5]
    train += ["--epochs", 10, "--lr", 0.03]
    aware = sluice(*train, *MODELS[model])["epochs"][-1]["loss"]
    blind = sluice(*train, *MODELS[model][:2])["epochs"][-1]["loss"]
    assert blind > np.log(33) - 0.1  # The loss of a guess among the link's end and its rivals.
    assert aware < np.log(33 / 3) + 0.2


@pytest.mark.parametrize("model", ["sage", "gcn"])
def test_the_weights_are_the_same_however_the_job_is_run(sluice, servers, tmp_path, model):
    data = with_features(sluice, tmp_path / "graph", KEPT, HELD[::2], HELD[1::2])
    train = ["train", data, "--out", tmp_path / "run", "--force", *MODELS[model], "--task", "link"]
    train += ["--fanout", "3,2", "--hidden", 8, "--batch-size", 64, "--epochs", 2]
    digest = sluice(*train, "--threads", 1)["weights_digest"]
    budget = sluice.least_memory(*train)
    tight = sluice(*train, "--memory", budget)
    assert tight["peak_rss_bytes"] <= budget
    assert tight["weights_digest"] == digest
    for role, flag in (("batches", "--batch-servers"), ("features", "--feature-servers")):
        assert sluice(*train, flag, servers.start(data, role).address)["weights_digest"] == digest
    if model == "sage":
        ranks, devices = report_on_ranks(sluice, 2, *train), sluice(*train, "--device", "cpu,cpu")
        assert ranks["weights_digest"] == devices["weights_digest"]


def test_a_killed_job_resumes_to_the_same_weights(sluice, servers, triples, tmp_path):
    flags = ["--task", "link", "--fanout", 3, "--hidden", 8, "--dim", 8, "--batch-size", 32]
    flags += ["--negatives", 16, "--epochs", 2, "--threads", 1, "--relations"]
    whole = sluice("train", triples[0], "--out", tmp_path / "whole", *flags)
    run = tmp_path / "run"
    job = servers.train(triples[0], "--out", run, *flags, "--checkpoint-seconds", 0)
    until(lambda: table_checkpoint(run) >= 10)
    job.send_signal(signal.SIGKILL)
    assert job.wait(HANG) != 0
    resumed = sluice("train", triples[0], "--out", run, "--resume")
    assert resumed["resumed_at_step"] > 0
    assert (resumed["weights_digest"], resumed["test"]) == (whole["weights_digest"], whole["test"])


def test_a_released_run_goes_on_without_relations(sluice, tmp_path):
    home = ROOT / "tests/formats/1"
    run = shutil.copytree(home / "links", tmp_path / "run")
    resume = ["train", home / "triples", "--out", run, "--resume", "--epochs", 3]
    assert "--relations" in sluice.fails(*resume, "--relations")
    assert len(sluice(*resume)["epochs"]) == 3
    tensors = load_file(run / "model.safetensors").keys()
    assert tensors == load_file(home / "links/model.safetensors").keys()
    assert "relations" not in json.loads((run / "run.json").read_text())["recipe"]


@pytest.mark.parametrize("model", MODELS)
def test_a_warm_start_finds_the_relations_weights_by_name(sluice, tmp_path, model):
    """The new graph has a relation that sorts first, between two new nodes."""
    flags = [*LINK, *MODELS[model], "--fanout", "all,all", "--edge-split", "1,0,0", "--epochs", 1]
    old = with_features(sluice, tmp_path / "old", KEPT)
    sluice("train", old, "--out", tmp_path / "parent", *flags, "--lr", 0.05)
    more = [*KEPT, (NODES, -1, NODES + 1)]
    new = with_features(sluice, tmp_path / "new", more, x=np.concatenate([X, X[:2]]))
    flags += ["--lr", 1e-20, "--init-from", tmp_path / "parent"]
    sluice("train", new, "--out", tmp_path / "run", *flags)
    before, after = (exported(sluice, tmp_path / run) for run in ("parent", "run"))
    for node, vector in before.items():
        assert after[node] == pytest.approx(vector, abs=1e-5)


def test_what_cannot_carry_relations_goes_without_or_is_refused_by_name(
    sluice, triples, social, tmp_path
):
    train = ["train", "--out", tmp_path / "run", *LINK, "--fanout", 2, "--dim", 8, "--epochs", 1]
    for flags, text in [
        ([social, "--relations"], "triples"),
        ([triples[0], "--relations", "--model", "gat"], "--model gat"),
        ([triples[0], "--bases", 2], "--model gcn"),
        ([triples[0], "--bases", 2, "--model", "gcn"], "--relations"),
    ]:
        assert text in sluice.fails(train[0], *flags, *train[1:]), flags
    sluice(train[0], triples[0], *train[1:], "--model", "gat")
    assert "relations" not in sluice("info", tmp_path / "run")
