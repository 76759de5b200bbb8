"""Training under mpirun."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from cluster import (
    HANG,
    MODELS,
    MPIRUN,
    SMALL,
    assert_close,
    gradients,
    make_graph,
    on_ranks,
    report_on_ranks,
    until,
)

ONE_STEP = ["--batch-size", 5000, "--epochs", 1, "--threads", 1]
PUSH_PULL = ["--strategy", "push-pull"]
LONG = ["--fanout", "4,3", "--hidden", 16, "--batch-size", 16, "--epochs", 3, "--threads", 1]


@pytest.fixture
def train(sluice, tmp_path):
    def on(ranks, data, *flags):
        command = ["train", data, "--out", tmp_path / "run", "--force", *flags]
        return sluice(*command) if ranks == 1 else report_on_ranks(sluice, ranks, *command)

    return on


@pytest.mark.parametrize(
    "model",
    [
        *([name, "--hidden", 16, "--fanout", "4,3,3"] for name in MODELS),
        ["gat", "--hidden", 128, "--fanout", "10,10", "--residual"],
        ["sage", "--hidden", 16, "--fanout", "all,2", "--residual", "--layer-norm"],
        ["gcn", "--fanout", "5"],
    ],
    ids=str,
)
def test_two_ranks_have_the_gradients_of_one_process(train, weighted_graph, tmp_path, model):
    flags = [weighted_graph, *ONE_STEP, "--model", *model]
    alone = train(1, *flags, "--device", "cpu,cpu")
    expected = gradients(tmp_path / "run")
    assert train(2, *flags)["weights_digest"] == alone["weights_digest"]
    # With no cache, half of every hop is sampled by the other rank.
    pushed = train(2, *flags, *PUSH_PULL, "--cache", 0)
    assert_close(gradients(tmp_path / "run"), expected)
    assert pushed["epochs"][0]["loss"] == pytest.approx(alone["epochs"][0]["loss"], rel=1e-5)
    assert pushed["test"] == pytest.approx(alone["test"], abs=0.002)


@pytest.mark.parametrize("flags", [[], [*PUSH_PULL, "--cache", 0], [*PUSH_PULL, "--staleness", 3]])
def test_4097_seeds_and_three_validation_nodes_finish_on_four_ranks(train, weighted_graph, flags):
    recipe = [weighted_graph, "--fanout", "4,3", "--hidden", 16, "--epochs", 2, "--threads", 1]
    report = train(4, *recipe, *flags)
    assert report["profile"]["ranks"] == 4
    stale = [*PUSH_PULL, "--staleness", 3] if "--staleness" in flags else None
    alone = train(1, *recipe, *(stale or ["--device", "cpu,cpu,cpu,cpu"]))
    for epoch, expected in zip(report["epochs"], alone["epochs"], strict=True):
        assert epoch["loss"] == pytest.approx(expected["loss"], rel=0.02 if stale else 1e-4)
        assert stale or epoch["valid"] == expected["valid"]


@pytest.mark.parametrize("every", [0, 2])
def test_averaging_gives_the_same_run_on_any_number_of_ranks(train, weighted_parts, every):
    flags = [weighted_parts, *SMALL, "--strategy", "partition", "--sync", "average"]
    flags += ["--sync-every", every]
    reports = [train(ranks, *flags) for ranks in (1, 3 if every else 6)]
    assert len({(report["weights_digest"], report["test"]) for report in reports}) == 1


@pytest.mark.parametrize(("mix", "every", "most"), [(0, 0, 2), (3, 0, 4), (0, 3, 4)])
def test_mixing_gives_the_same_run_on_up_to_four_ranks(train, weighted_parts, mix, every, most):
    flags = [weighted_parts, *SMALL, "--strategy", "partition", "--sync", "mixed"]
    reports = [train(ranks, *flags, "--mix", mix, "--sync-every", every) for ranks in (1, most)]
    assert len({(report["weights_digest"], report["test"]) for report in reports}) == 1


def test_ranks_on_one_host_read_the_data_once_between_them(sluice, train, small_graph):
    alone = train(1, small_graph, *SMALL, "--device", "cpu,cpu")
    shared = train(2, small_graph, *SMALL)
    assert shared["weights_digest"] == alone["weights_digest"]
    assert shared["profile"]["shared_bytes"] > 0.9 * sluice("info", small_graph)["bytes"]
    assert shared["profile"]["bytes_read"] < 0.6 * alone["profile"]["bytes_read"]


@pytest.mark.parametrize("strategy", [[], [*PUSH_PULL, "--staleness", 2]])
def test_the_budget_changes_no_weight(sluice, train, tmp_path, strategy):
    data = make_graph(sluice, tmp_path, nodes=30_000, dim=600, train=1000)
    flags = [data, *SMALL, "--model", "gcn", *strategy]
    roomy = train(2, *flags)
    least = roomy["plan"]["minimum_memory"] + (2 << 20)
    tight = train(2, *flags, "--memory", least)
    assert tight["weights_digest"] == roomy["weights_digest"]
    assert tight["peak_rss_bytes"] <= least
    assert tight["plan"]["passes"] > 0 == roomy["plan"]["passes"]
    assert not strategy or tight["profile"]["rank_bytes"] > roomy["profile"]["rank_bytes"]


@pytest.fixture(scope="module")
def wide_graph(sluice, tmp_path_factory):
    """Its 601 columns do not divide among the ranks, nor its 3,001 seeds among their batches."""
    folder = tmp_path_factory.mktemp("wide")
    return make_graph(sluice, folder, nodes=40_000, dim=601, train=3001, valid=3, test=500)


@pytest.mark.parametrize("plan", ["packed", "sliced"])
@pytest.mark.parametrize(
    ("ranks", "flags"),
    [(2, ["--model", "gcn"]), (3, ["--staleness", 2, "--cache", 0]), (2, ["--model", "gat"])],
    ids=str,
)
def test_push_pull_packs_and_slices_with_the_same_weights(train, wide_graph, plan, ranks, flags):
    recipe = [wide_graph, *PUSH_PULL, *flags, "--fanout", "4,3", "--hidden", 16, "--threads", 1]
    recipe += ["--batch-size", 32, "--epochs", 1, "--precision", "fp32"]
    roomy = train(ranks, *recipe)
    memory = roomy["plan"]["minimum_memory"] + (14 << 20)
    tight = train(ranks, *recipe, "--memory", memory, "--read-plan", plan)
    assert tight["profile"]["packed_windows"] > 1
    assert (tight["plan"]["slices"] > 1) == (plan == "sliced")
    assert tight["peak_rss_bytes"] <= memory
    assert (tight["weights_digest"], tight["test"]) == (roomy["weights_digest"], roomy["test"])


def test_push_pull_at_staleness_3_is_within_a_point_and_a_half(train, real_graph):
    recipe = [real_graph("pubmed"), "--hidden", 64, "--lr", 0.01, "--weight-decay", 5e-4]
    # Ten steps in an epoch, so that the pipeline fills.
    recipe += ["--fanout", "10,10", "--batch-size", 6, "--epochs", 20, "--threads", 1]
    stale = [*PUSH_PULL, "--staleness", 3]
    exact = sum(train(1, *recipe, "--seed", seed)["test"] for seed in range(3)) / 3
    assert (
        sum(train(2, *recipe, "--seed", seed, *stale)["test"] for seed in range(3)) / 3
        >= exact - 0.015
    )


def ranks_of(launcher):
    """Process ids, by rank."""
    found = {}
    for task in Path(f"/proc/{launcher.pid}/task").iterdir():
        for pid in (task / "children").read_text().split():
            for variable in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                if variable.startswith(b"OMPI_COMM_WORLD_RANK="):
                    found[int(variable.split(b"=")[1])] = int(pid)
    return found


def disturb(sluice, servers, run, flags, rank, number):
    """Signals one of two ranks once the run has a step, and returns what the job printed."""
    # Only a frozen rank is found by its silence. A short timeout could also find a slow one.
    timeout = 3 if number == signal.SIGSTOP else HANG
    train = ["train", *flags, "--out", run, "--checkpoint-seconds", 0, "--timeout", timeout]
    launcher = servers.spawn(on_ranks(sluice, 2, *train))
    until(lambda: (run / "run.json").exists() or launcher.poll() is not None)
    victim = ranks_of(launcher)[rank]
    until(lambda: sluice("info", run)["steps"] > 0)
    os.kill(victim, number)
    errors = launcher.communicate(timeout=HANG)[1]
    assert launcher.returncode != 0
    assert ("has not answered for 3 s" in errors) == (number == signal.SIGSTOP), errors
    return errors


@pytest.mark.parametrize(
    ("rank", "number", "words"),
    [
        (1, signal.SIGSTOP, "rank 1 on"),
        (0, signal.SIGSTOP, "rank 0 on"),
        (1, signal.SIGKILL, "rank 1"),
        (1, signal.SIGTERM, "interrupted after step"),
    ],
)
def test_a_dead_rank_ends_the_job_which_resumes_on_another_number(
    sluice, servers, weighted_graph, tmp_path, rank, number, words
):
    run = tmp_path / "run"
    flags = [weighted_graph, *LONG[:-4], "--epochs", 10_000, "--threads", 1]
    before = set(os.listdir("/dev/shm"))
    assert words in disturb(sluice, servers, run, flags, rank, number)
    assert not [name for name in set(os.listdir("/dev/shm")) - before if "sluice" in name]
    info = sluice("info", run)
    epochs = len(info["epochs"]) + 1
    report = report_on_ranks(
        sluice, 3, "train", flags[0], "--out", run, "--resume", "--epochs", epochs
    )
    assert report["resumed_at_step"] == info["steps"] > 0
    assert sluice("info", run)["steps"] == epochs * 257


@pytest.mark.parametrize("flags", [[], [*PUSH_PULL, "--staleness", 3, "--cache", 0]])
def test_a_resume_on_the_same_ranks_changes_nothing(
    sluice, servers, train, weighted_graph, tmp_path, flags
):
    run = tmp_path / "broken"
    recipe = [weighted_graph, *LONG[:-4], *flags, "--threads", 1]
    disturb(sluice, servers, run, [*recipe, "--epochs", 10_000], 1, signal.SIGTERM)
    epochs = ["--epochs", len(sluice("info", run)["epochs"]) + 1]
    resumed = report_on_ranks(sluice, 2, "train", recipe[0], "--out", run, "--resume", *epochs)
    assert resumed["weights_digest"] == train(2, *recipe, *epochs)["weights_digest"]


def test_one_ranks_error_is_printed_once_and_names_it(
    sluice, weighted_graph, weighted_parts, tmp_path
):
    def errors(*second):
        first = sluice.command("train", weighted_graph, "--out", tmp_path / "run", *SMALL)
        other = sluice.command("train", *second, "--out", tmp_path / "run", *SMALL)
        command = [*MPIRUN, "-np", "1", *first, ":", "-np", "1", *other]
        done = subprocess.run(command, capture_output=True, text=True, timeout=HANG)
        assert done.returncode == 2
        assert done.stderr.count("error: rank 1 on ") == done.stderr.count("error: ") == 1
        return done.stderr

    assert "not the data set that rank 0 has" in errors(weighted_parts)
    assert "raise it to" in errors(weighted_graph, "--memory", "1MiB")
    assert not (tmp_path / "run").exists()


def test_ranks_with_outputs_of_their_own_are_told_to_work_alone(sluice, weighted_graph, tmp_path):
    def launch(*flags):
        first, second = (
            sluice.command("train", weighted_graph, "--out", tmp_path / name, *SMALL, *flags)
            for name in "ab"
        )
        command = [*MPIRUN, "-np", "1", *first, ":", "-np", "1", *second]
        return subprocess.run(command, capture_output=True, text=True, timeout=HANG)

    together = launch()
    assert together.returncode == 2
    assert "pass --alone" in together.stderr
    assert not list(tmp_path.iterdir())
    assert launch("--alone").returncode == 0
    assert sluice("info", tmp_path / "a")["steps"] == sluice("info", tmp_path / "b")["steps"] > 0


@pytest.mark.parametrize(
    "launcher",
    [
        {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "4"},
        {"OMPI_COMM_WORLD_RANK": "3", "OMPI_COMM_WORLD_SIZE": "4"},
        {"PMI_RANK": "2", "PMI_SIZE": "4"},
    ],
)
def test_no_rank_succeeds_without_writing_its_output(sluice, small_run, tmp_path, launcher):
    env = os.environ | launcher
    for command, out in (
        (["predict", small_run, "--split", "test", "--out"], tmp_path / "out.csv"),
        (["generate", "--scale", 0.00001], tmp_path / "data"),
    ):
        assert "--alone" in sluice.fails(*command, out, env=env)
        assert not out.exists()
        sluice(*command, out, "--alone", env=env)
        assert out.exists()


def test_rank_zero_writes_the_one_output(sluice, tmp_path):
    env = os.environ | {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4"}
    made = sluice("generate", tmp_path / "data", "--scale", 0.00001, env=env)
    assert sluice("info", tmp_path / "data")["digest"] == made["digest"]
