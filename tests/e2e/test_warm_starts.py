"""--init-from finds columns and classes by name, and is not scored on what it has trained on."""

import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from node_tables import SMALL, import_nodes, predictions, thirds

NODES = 300
IDS = np.array([f"n{i}" for i in range(NODES)])
SPLIT = thirds(NODES)
AGE, SPEND, NOISE = np.random.default_rng(0).standard_normal((3, NODES))
COUNTRY = np.random.default_rng(1).choice(["DE", "FR", "US"], NODES)
FEATURES = pd.DataFrame({"age": 40 + 9 * AGE, "spend": 500 * SPEND, "country": COUNTRY})
LABELS = {"label": np.where(COUNTRY == "FR", "mid", np.where(AGE > 0, "old", "young"))}
BRIEF = ["--epochs", 5, "--lr", 0.03]
FROZEN = ["--epochs", 1, "--lr", 1e-12]


@pytest.fixture
def day(sluice, tmp_path):
    """`day(name, ...)` imports a data set with text ids and a column of categories."""

    def imported(name, features=FEATURES, labels=LABELS, *flags, scaling="standard", **options):
        flags = [*flags, "--categorical", "country", "--feature-scaling", scaling]
        options = {"ids": IDS} | options
        return import_nodes(sluice, tmp_path / name, features, labels, *flags, **options)

    return imported


def train(sluice, data, *flags):
    run = data.with_name(f"{data.name}-run")
    model = SMALL[2:] if "--fanout" in flags else SMALL
    return run, sluice("train", data, "--out", run, *model, *flags)


@pytest.mark.parametrize(
    "model",
    [
        *(["--model", kind] for kind in ("sage", "gcn", "gat", "gin", "sgc", "none")),
        ["--model", "gin", "--residual", "--layer-norm"],
        ["--fanout", 3],
        ["--inputs", "both", "--dim", 4, "--table-lr", 1e-12],
    ],
    ids=lambda flags: " ".join(map(str, flags)),
)
def test_columns_and_classes_are_found_by_name(sluice, day, model):
    """The second day has its columns in another order, one more of them, and one more class."""
    parent, _ = train(sluice, day("first"), *model, *BRIEF)
    features = FEATURES[["country", "spend", "age"]].assign(calls=NOISE)
    labels = {"label": np.where(np.arange(NODES) % 10 == 0, "baby", LABELS["label"])}
    child, _ = train(
        sluice, day("second", features, labels), *model, *FROZEN, "--init-from", parent
    )
    before = predictions(sluice, parent, "--scores")
    after = predictions(sluice, child, "--scores").drop(columns="score_baby")
    pd.testing.assert_frame_equal(after.div(after.sum(axis=1), axis=0), before, atol=1e-4)


@pytest.mark.parametrize("scalings", [("standard", "standard"), ("none", "standard")])
@pytest.mark.parametrize("model", [["--residual"], ["--model", "none"], ["--model", "gin"]])
def test_other_means_deviations_and_categories_are_allowed_for(sluice, day, scalings, model):
    """The child gives on the second day what the parent does. In a ring all degrees are alike."""
    small = FEATURES.assign(age=2 + AGE, spend=SPEND)
    parent, _ = train(sluice, day("first", small, scaling=scalings[0]), *model, *BRIEF)
    later = small.assign(age=3 + 2 * AGE, country=np.where(COUNTRY == "DE", "GB", COUNTRY))
    second = day("second", later, scaling=scalings[1])
    child, _ = train(sluice, second, *model, *FROZEN, "--init-from", parent)
    expected = predictions(sluice, parent, "--scores", "--dataset", second)
    pd.testing.assert_frame_equal(predictions(sluice, child, "--scores"), expected, atol=1e-3)


@pytest.mark.parametrize("model", ["sage", "gat"])
def test_real_labels_start_in_the_parents_units(sluice, day, model):
    real = ["--label-kind", "real"]
    first = day("first", FEATURES, {"rent": 900 + 80 * AGE, "rate": SPEND / 50}, *real)
    parent, _ = train(sluice, first, "--model", model, *BRIEF)
    second = day("second", FEATURES, {"rate": SPEND, "rent": 1500 + 700 * AGE}, *real)
    child, _ = train(sluice, second, "--model", model, *FROZEN, "--init-from", parent)
    before, after = predictions(sluice, parent), predictions(sluice, child)
    pd.testing.assert_frame_equal(after[list(before)], before, rtol=1e-4, atol=1e-5)


def moved(by):
    """A split in which some of the first day's training nodes are held out."""
    return np.where(np.arange(NODES) < 200, np.roll(SPLIT, by), SPLIT)


def check_scores(sluice, run, report, split, seen, ids=IDS):
    labels = pd.Series(LABELS["label"], IDS)
    for name in ("valid", "test"):
        held_out = set(ids[split == name])
        assert report["left_out"][name] == len(held_out & seen) > 0
        written = predictions(sluice, run, "--split", name).prediction[sorted(held_out - seen)]
        score = report["test"] if name == "test" else report["epochs"][-1]["valid"]
        assert score == pytest.approx((written == labels[written.index]).mean())


@pytest.mark.parametrize(
    "flags",
    [[], ["--batch-size", 7, "--device", "cpu,cpu"], ["--strategy", "partition"]],
    ids=["exact", "devices", "parts"],
)
def test_what_the_parent_trained_on_is_not_scored(sluice, day, tmp_path, flags):
    first = day("first")
    parent, _ = train(sluice, first, *BRIEF)
    shutil.rmtree(first)
    # Some nodes are gone, so the others have new numbers.
    split, labels = moved(2)[9:], {"label": LABELS["label"][9:]}
    second = day("second", FEATURES[9:], labels, split=split, ids=IDS[9:])
    sluice("partition", second, "--parts", 3, "--out", tmp_path / "parts")
    child, report = train(sluice, tmp_path / "parts", *FROZEN, *flags, "--init-from", parent)
    check_scores(sluice, child, report, split, set(IDS[SPLIT == "train"]), IDS[9:])

    shutil.rmtree(parent)
    resumed = sluice("train", tmp_path / "parts", "--out", child, "--resume", *flags)
    assert (resumed["test"], resumed["left_out"]) == (report["test"], report["left_out"])


@pytest.mark.parametrize("between", ["nodes", "links", "embed"])
def test_nor_is_what_earlier_runs_trained_on(sluice, day, tmp_path, between):
    learned = ["--inputs", "both", "--dim", 4]
    first, _ = train(sluice, day("first"), *BRIEF, *learned)
    seen = set(IDS[SPLIT == "train"])
    if between == "nodes":
        split = np.where(np.arange(NODES) < 20, "train", "test")
        second, _ = train(
            sluice, day("second", split=split), *BRIEF, *learned, "--init-from", first
        )
        seen |= set(IDS[:20])
    elif between == "links":
        flags = ["--task", "link", "--negatives", 8, "--edge-split", "1,0,0", "--init-from", first]
        second, _ = train(sluice, day("second"), *BRIEF, *learned, *flags)
    else:
        second = tmp_path / "walks"
        flags = ["--dim", 4, "--walks", 1, "--threads", 1, "--init-from", first]
        sluice("embed", day("second"), "--out", second, *flags)
    shutil.rmtree(first)
    sluice("verify", second)
    third = day("third", split=moved(2))
    run, report = train(sluice, third, *FROZEN, *learned, "--init-from", second)
    check_scores(sluice, run, report, moved(2), seen)


def test_a_split_with_nothing_left_to_score_is_refused(sluice, day, tmp_path):
    parent, _ = train(sluice, day("first"), *BRIEF)
    second = day("second", split=np.roll(SPLIT, 2))
    error = sluice.fails("train", second, "--out", tmp_path / "run", *SMALL, "--init-from", parent)
    assert "every valid node" in error
    assert "drop --init-from" in error
    assert not (tmp_path / "run").exists()


def test_a_parent_of_the_first_format_needs_its_data_set(sluice, tmp_path):
    home = shutil.copytree(ROOT / "tests/formats/1", tmp_path / "home")
    parent, about = home / "nodes", sluice("info", home / "nodes")
    flags = ["--fanout", about["fanout"], "--hidden", about["hidden"], *FROZEN, "--force"]
    flags += ["--out", tmp_path / "run", "--init-from", parent]
    assert sluice("train", home / "parts", *flags)["left_out"] == {"valid": 0, "test": 0}

    trained = predictions(sluice, parent, "--dataset", home / "parts", "--split", "train").index
    ids = [*trained, "new-a", "new-b", "new-c"]
    split = ["test"] * (len(ids) - 2) + ["train"] * 2
    columns = {"x": NOISE[: len(ids)]}, {"label": np.arange(len(ids)) % 2}
    other = import_nodes(sluice, tmp_path / "other", *columns, split=split, ids=ids)
    sluice("train", home / "parts", "--out", parent, "--resume")
    (home / "parts").rename(home / "moved")
    assert "--resume" in sluice.fails("train", other, *flags)
    sluice("train", home / "moved", "--out", parent, "--resume")
    assert sluice("train", other, *flags)["left_out"]["test"] == len(trained)


def test_a_parent_of_the_first_format_needs_its_own_parent_too(sluice, tmp_path):
    home = ROOT / "tests/formats/1"
    flags = ["--fanout", "3,3", "--hidden", 4, "--init-from", home / "warm"]
    error = sluice.fails("train", home / "parts", "--out", tmp_path / "run", *flags)
    assert "the run that it started from is no longer at" in error
