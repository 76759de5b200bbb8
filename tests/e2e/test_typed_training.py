"""`sluice train` on typed and timed data sets."""

import json
import signal

import numpy as np
import pytest
from cluster import report_on_ranks, stop_after
from safetensors.numpy import load_file
from shop import RECENT, Shop, by_time

# One hop, which takes just the orders that the labels are made from.
LATEST = ["--fanout", RECENT, "--hidden", 16, "--lr", 0.01]
TWO_HOPS = ["--fanout", "3,2", "--hidden", 16, "--epochs", 2]


def latest_of(*flags):
    """Flags and their values, with only the last value of each."""
    return [
        word for pair in dict(zip(flags[::2], flags[1::2], strict=True)).items() for word in pair
    ]


@pytest.fixture(scope="module")
def tables():
    return Shop()


@pytest.fixture(scope="module")
def shop(sluice, tables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    sluice("import", folder / "data", "--schema", tables.write(folder / "tables"))
    return folder / "data"


@pytest.fixture(scope="module")
def later(sluice, tables, shop):
    schema = tables.write_later(shop.parent / "later")
    sluice("append", shop, "--schema", schema, "--out", shop.parent / "child")
    return shop.parent / "child"


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def train(sluice, shop, run):
    def on(target, *flags, data=shop, out=run):
        return sluice("train", data, "--target", target, "--out", out, "--force", *flags)

    return on


@pytest.mark.parametrize("model", ["sage", "gcn", "gat"])
def test_two_classes_are_learnt_from_the_latest_orders(train, model):
    report = train("keen", *LATEST, "--model", model, "--epochs", 6)
    assert report["metric"] == "roc-auc"
    assert report["test_scores"]["roc-auc"] > 0.97
    assert report["test_scores"]["pr-auc"] > 0.97


@pytest.mark.parametrize(
    ("flags", "most"),
    [
        (["--temporal", "uniform"], 0.75),
        (["--fanout-of", "orders.user_id=0"], 0.62),
        (["--model", "none"], 0.62),
    ],
    ids=str,
)
def test_without_the_latest_orders_they_are_not(train, flags, most):
    assert train("keen", *LATEST, "--epochs", 6, *flags)["test"] < most


def test_one_edge_type_takes_its_own_fanout(train):
    flags = ["--fanout", 1, "--hidden", 16, "--lr", 0.01, "--epochs", 6]
    assert train("keen", *flags)["test"] < 0.9
    assert train("keen", *flags, "--fanout-of", f"orders.user_id={RECENT}")["test"] > 0.97


def test_real_labels_are_scored_by_their_absolute_error_in_the_users_units(train):
    report = train("spend", *LATEST, "--epochs", 8)
    assert report["metric"] == "mae"
    assert 10 < report["trivial"]["test"] < 18
    assert report["test_scores"]["mae"] < 3


def test_several_labels_are_learnt_from_two_hops(train):
    flags = ["--hidden", 16, "--lr", 0.01, "--epochs", 8, "--fanout", "1,1"]
    near, far = train("colours", *flags[:-1], 1), train("colours", *flags)
    red = [
        next(one["f1"] for one in report["breakdown"]["labels"] if one["label"] == "red")
        for report in (near, far)
    ]
    assert red[0] < 0.8
    assert red[1] > 0.97


def test_a_type_with_no_file_is_a_constant_unless_its_inputs_are_learned(sluice, train, run):
    flags = ["--fanout", 1, "--hidden", 16, "--lr", 0.02, "--epochs", 30, "--dropout", 0]
    assert train("member", *flags)["test"] < 0.8
    learned = train("member", *flags, "--inputs", "learned", "--dim", 4)
    assert learned["test"] > 0.97
    assert sluice("info", run)["learned_types"] == ["clubs"]
    named = train("member", *flags, "--learned-types", "clubs", "--dim", 4)
    assert named["weights_digest"] == learned["weights_digest"]


def test_encoders_know_only_the_training_period(sluice, train, tables, tmp_path, run):
    expected = train("keen", *TWO_HOPS)
    encoders = (run / "encoders.json").read_text()
    changed = Shop()
    changed.orders = [(*rest, day, 9999 if day >= 80 else x) for *rest, day, x in tables.orders]
    sluice("import", tmp_path / "data", "--schema", changed.write(tmp_path / "tables"))
    found = train("keen", *TWO_HOPS, data=tmp_path / "data")
    assert (run / "encoders.json").read_text() == encoders
    assert found["weights_digest"] == expected["weights_digest"]
    assert found["valid_losses"] != expected["valid_losses"]


def test_a_split_that_trains_on_the_future_is_pointed_out(sluice, shop, tables, tmp_path, run):
    sluice("import", tmp_path / "data", "--schema", tables.write(tmp_path / "tables", "by_user"))
    flags = ["--target", "keen", "--out", run, "--force", *LATEST, "--epochs", 1]
    assert "training examples later than" in sluice.run("train", tmp_path / "data", *flags).stderr
    assert "later than" not in sluice.run("train", shop, *flags).stderr


def test_info_report_and_verify_take_a_typed_run(sluice, shop, train, run):
    report = train("keen", "--epochs", 1, "--fanout-of", "follows=2,0")
    info = sluice("info", run)
    assert (info["target"], info["type"], info["temporal"]) == ("keen", "users", "latest")
    assert info["fanout_of"] == {"follows": "2,0"}
    assert (info["fanout"], info["batch_size"]) == ("16,16", 256)
    assert info["test_scores"] == report["test_scores"]
    weights = load_file(run / "model.safetensors")
    assert 0 <= info["parameters"] - sum(one.size for one in weights.values()) < 16 * len(weights)
    assert sluice("info", shop)["tasks"]["keen"]["train"] > 2000

    sluice("report", run)
    page = (run / "report.html").read_text()
    assert "on the test examples" in page
    assert "2,0 for follows" in page
    sluice("verify", run)
    encoders = run / "encoders.json"
    encoders.write_text(encoders.read_text().replace("amount", "amounT"))
    assert "encoders.json" in sluice.run("verify", run).stderr


@pytest.mark.parametrize(
    "flags",
    [[], ["--model", "gat", "--temporal", "uniform", "--learned-types", "items", "--dim", 4]],
    ids=str,
)
def test_no_budget_reader_or_number_of_threads_changes_a_weight(sluice, shop, train, run, flags):
    flags = [*TWO_HOPS, *flags]
    roomy = train("keen", *flags, "--threads", 3)
    tight = [*flags, "--threads", 1, "--io", "pread"]
    least = sluice.least_memory("train", shop, "--target", "keen", "--out", run, "--force", *tight)
    found = train("keen", *tight, "--memory", least)
    assert found["peak_rss_bytes"] <= least
    assert found["weights_digest"] == roomy["weights_digest"]
    assert found["test_scores"] == roomy["test_scores"]


def test_kills_and_resumes_change_nothing(sluice, shop, train, tmp_path, run):
    flags = [*TWO_HOPS, "--temporal", "uniform", "--batch-size", 16]
    unbroken = train("spend", *flags, out=tmp_path / "unbroken")
    command = ["train", shop, "--target", "spend", "--out", run, *flags, "--resume"]
    command += ["--checkpoint-seconds", 0]
    tight = ["--memory", sluice.least_memory(*command)]
    batches = unbroken["plan"]["batches"]
    for steps, more in [(5, tight), (batches + 5, ["--threads", 1])]:
        assert stop_after(sluice, command + more, run, steps, signal.SIGKILL)[0] == -signal.SIGKILL
    resumed = sluice("train", shop, "--out", run, "--resume")
    assert batches < resumed["resumed_at_step"] < 2 * batches
    assert resumed["weights_digest"] == unbroken["weights_digest"]
    assert resumed["test_scores"] == unbroken["test_scores"]


@pytest.mark.parametrize(
    "flags",
    [["--target", "spend"], ["--temporal", "uniform"], ["--fanout-of", "follows=1,1"]],
    ids=str,
)
def test_a_resume_cannot_change_the_recipe(sluice, shop, train, run, flags):
    train("keen", *TWO_HOPS)
    message = sluice.fails("train", shop, "--out", run, "--resume", *flags)
    assert f"was started with {flags[0]}" in message


@pytest.mark.parametrize("target", ["spend", "member"])
def test_two_ranks_have_the_weights_of_two_devices(sluice, shop, train, run, target):
    flags = [*TWO_HOPS, "--threads", 1, "--temporal", "uniform", "--learned-types", "clubs"]
    alone = train(target, *flags, "--device", "cpu,cpu")
    command = ["train", shop, "--target", target, "--out", run, "--force", *flags]
    ranks = report_on_ranks(sluice, 2, *command)
    assert ranks["profile"]["ranks"] == 2
    assert ranks["weights_digest"] == alone["weights_digest"]
    assert ranks["test_scores"] == alone["test_scores"]


def test_a_run_of_one_process_resumes_on_three_ranks(sluice, shop, train, tmp_path, run):
    # The latest edges are no random draw, so with no dropout only the order of sums differs.
    flags = ["--fanout", "3,2", "--hidden", 16, "--dropout", 0, "--threads", 1]
    flags += ["--fanout-of", "users.club_id=all,all"]  # These have no times.
    alone = train("keen", *flags, "--epochs", 2, out=tmp_path / "alone")
    train("keen", *flags, "--epochs", 1)
    command = ["train", shop, "--out", run, "--resume", "--epochs", 2, "--threads", 1]
    ranks = report_on_ranks(sluice, 3, *command)
    assert ranks["resumed_at_step"] == alone["plan"]["batches"]
    assert ranks["valid_losses"] == pytest.approx(alone["valid_losses"], rel=1e-3)


@pytest.mark.parametrize("target", ["keen", "spend"])
def test_init_from_goes_on_with_an_appended_child(train, later, tmp_path, run, target):
    parent = tmp_path / "parent"
    before = train(target, *LATEST, "--epochs", 6, out=parent)
    barely = ["--fanout", RECENT, "--hidden", 16, "--lr", 1e-7, "--epochs", 1]
    cold = train(target, *barely, data=later)
    warm = train(target, *barely, "--init-from", parent, data=later)
    assert warm["test"] == pytest.approx(before["test"], rel=0.2 if target == "spend" else 0.02)
    assert cold["valid_losses"][0] > 2 * warm["valid_losses"][0]
    encoders = [json.loads((one / "encoders.json").read_text()) for one in (parent, run)]
    assert encoders[0]["encoders"] == encoders[1]["encoders"]


def test_init_from_keeps_learned_inputs_and_starts_new_nodes_at_zero(train, later, tmp_path, run):
    flags = [*LATEST, "--learned-types", "users", "--dim", 4, "--epochs", 1]
    train("keen", *flags, out=tmp_path / "parent")
    train("keen", *latest_of(*flags, "--lr", 1e-9), "--init-from", tmp_path / "parent", data=later)
    old, new = (
        next(v for name, v in load_file(one / "model.safetensors").items() if ".learned." in name)
        for one in (tmp_path / "parent", run)
    )
    assert (len(old), len(new)) == (200, 220)
    assert np.abs(old).max() > 0.01
    np.testing.assert_allclose(new, np.pad(old, [(0, 20), (0, 0)]), atol=1e-6)


def test_init_from_scores_nothing_that_the_parent_trained_on(sluice, train, tables, tmp_path, run):
    parent, earlier = tmp_path / "parent", tmp_path / "earlier"
    train("keen", *LATEST, "--epochs", 1, out=parent)
    sluice("import", earlier, "--schema", tables.write(tmp_path / "tables", by_time(70, 90)))
    flags = ["--target", "keen", "--out", run, *LATEST, "--epochs", 1, "--init-from", parent]
    done = sluice.run("train", earlier, *flags, "--json")
    seen = sum(70 <= day < 80 for _, day, *_ in tables.labels)
    assert json.loads(done.stdout)["left_out"] == {"valid": seen, "test": 0}
    assert "the run of --init-from trained on examples later than" in done.stderr


def test_init_from_refuses_a_parent_that_does_not_fit(
    sluice, shop, train, small_graph, small_run, tmp_path, run
):
    parent = tmp_path / "parent"
    train("keen", *TWO_HOPS, out=parent)
    command = ["train", shop, "--target", "keen", "--out", run, *TWO_HOPS, "--init-from", parent]
    for flags, words in [
        (["--hidden", 32], "was trained with --hidden 16, not 32"),
        (["--fanout", 3], "has 2 layers"),
        (["--fanout-of", "follows=0,2"], 'drew "follows" in other hops'),
        (["--target", "member"], "labels users with times"),
        (["--init-from", small_run], "was not trained on a typed data set"),
    ]:
        assert words in sluice.fails(*latest_of(*command, *flags))
    message = sluice.fails("train", small_graph, "--out", run, "--init-from", parent)
    assert "was trained on a typed data set" in message
    assert not run.exists()


def test_what_a_typed_data_set_does_not_take_is_refused_by_name(sluice, shop, run):
    command = ["train", shop, "--out", run]
    assert "--target: colours, keen, member, spend, will_follow" in sluice.fails(*command)
    for flags, words in [
        (["--target", "kean"], 'has no task "kean"'),
        (["--target", "will_follow", "--model", "sage"], "predicts links in time"),
        (["--task", "link"], "--task link"),
        (["--strategy", "partition"], "--strategy partition"),
        (["--strategy", "push-pull"], "--strategy push-pull"),
        (["--read-plan", "packed"], "--read-plan packed"),
        (["--model", "gin"], "--model gin"),
        (["--model", "sgc"], "--model sgc"),
        (["--bases", 2], "--bases"),
        (["--metric", "mae"], "--metric"),
        (["--fanout-of", "orders.usr_id=4,4"], "orders.user_id"),
        (["--fanout-of", "follows=4"], "--fanout-of follows lists 1 hops"),
        (["--fanout-of", "4,4"], "such as orders.user_id=32,8"),
        (["--learned-types", "shops"], "clubs, items, orders, users"),
        (["--learned-types", "items", "--fanout", 4], "does not reach it"),
        (["--learned-types", "items", "--inputs", "learned"], "--inputs both"),
        (["--learned-types", "clubs", "--table-lr", 0.5], "--table-lr"),
    ]:
        assert words in sluice.fails(*command, *latest_of("--target", "keen", *flags)), flags
    assert not run.exists()


def test_servers_of_rows_are_refused_by_name(sluice, shop, small_graph, servers, run):
    address = servers.start(small_graph, "features").address
    for flag in ("--feature-servers", "--table-servers"):
        message = sluice.fails("train", shop, "--target", "keen", "--out", run, flag, address)
        assert f"{flag} does not take a data set with types" in message
    assert "--role features` does not take" in sluice.fails("serve", shop, "--role", "features")


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("keen", "--temporal uniform --fanout-of follows=0,4"),
        ("spend", "--model gat --device cpu,cpu"),
        ("colours", "--model none"),
        ("member", "--learned-types clubs"),
    ],
)
def test_batch_servers_give_the_weights_of_training_alone(train, later, servers, target, flags):
    flags = [*TWO_HOPS, "--batch-size", 32, *flags.split()]
    alone = train(target, *flags, data=later)
    both = [servers.start(later, "batches") for _ in range(2)]
    listed = ",".join(server.address for server in both)
    served = train(target, *flags, "--batch-servers", listed, data=later)
    assert served["weights_digest"] == alone["weights_digest"]
    assert served["test_scores"] == alone["test_scores"]
    assert sum(server.counters()["batches_sent"] for server in both) > 0


def test_batches_that_are_cut_off_are_asked_for_again(train, shop, servers):
    cutter = servers.cutter(servers.start(shop, "batches"), 5)
    flags = [*TWO_HOPS, "--batch-size", 32]
    served = train("keen", *flags, "--batch-servers", cutter.address)
    assert served["profile"]["retries"] > 0
    assert served["weights_digest"] == train("keen", *flags)["weights_digest"]


def test_a_data_set_of_one_type_refuses_the_flags_of_types(sluice, small_graph, run):
    for flags in (
        ["--target", "keen"],
        ["--temporal", "uniform"],
        ["--fanout-of", "follows=1,1,1"],
        ["--learned-types", "users"],
    ):
        message = sluice.fails("train", small_graph, "--out", run, *flags)
        assert f"{flags[0]} goes with a typed data set" in message
