"""Links in time: `--model history`, its scores and its predictions."""

import signal
from collections import defaultdict

import numpy as np
import pytest
import sluice as api
import torch
from cluster import stop_after
from history_model import History
from links import list_scores, rank_among, read, scores_of, write
from safetensors.torch import load_file

NODES, FANOUT, START = 60, 12, 1_700_000_000
VALID_FROM, TEST_FROM = START + 7_000_000, START + 8_500_000
QUICK = ["--fanout", FANOUT, "--dim", 8, "--batch-size", 64, "--epochs", 3]
BY_TIME = f"{{valid_from: {VALID_FROM}, test_from: {TEST_FROM}}}"


def make_events(count=900, nodes=NODES):
    """Most links repeat one of the source's last few. Many share a time, and nodes arrive."""
    random, partners, events = np.random.default_rng(0), defaultdict(list), []
    for i, time in enumerate(np.sort(random.integers(0, 400, count)) * 25_000 + START):
        src, dst = random.choice(min(nodes, 10 + nodes * i // count), 2, replace=False)
        if partners[src] and random.random() < 0.7:
            dst = random.choice(partners[src][-3:])
        partners[src].append(dst)
        events.append((int(time), int(src), int(dst)))
    return events


EVENTS = make_events()
TEST = [event for event in EVENTS if event[0] >= TEST_FROM]
EDGES = "edges:\n  sent: {{file: {}, src: {{a: users}}, dst: {{b: {}}}, time: at{}}}\n"


def make_log(sluice, folder, events=EVENTS, dst="users", split=BY_TIME, more=""):
    """Each type has a table, so a node's id is its number."""
    folder.mkdir(exist_ok=True)
    write(folder / "events.csv", "at,a,b", events)
    write(folder / "nodes.csv", "id", [[node] for node in range(NODES)])
    nodes = "".join(f"  {name}: {{file: nodes.csv, id: id}}\n" for name in {"users", dst})
    task = f"tasks:\n  will_send: {{edges: sent, split: {split}}}\n"
    (folder / "graph.yaml").write_text(
        f"nodes:\n{nodes}{EDGES.format('events.csv', dst, more)}{task}"
    )
    sluice("import", folder / "data", "--schema", folder / "graph.yaml")
    return folder / "data"


def weights_in(path, prefix=""):
    tensors = load_file(path)
    names = ["slopes", "targets.weight", "partners.weight"]
    return {name: tensors[prefix + name].double() for name in names}


def predicted(sluice, run, *flags):
    sluice("predict", run, "--out", run.parent / "out.csv", "--force", *flags)
    return [(src, dst, float(score)) for src, dst, score in read(run.parent / "out.csv")]


@pytest.fixture(scope="module", params=["users", "items"])
def trained(sluice, tmp_path_factory, request):
    """A run, its report, and the reference for its data set. Do not change the run."""
    data = make_log(sluice, tmp_path_factory.mktemp("events"), dst=request.param)
    report = sluice("train", data, "--out", data.parent / "run", *QUICK)
    return data.parent / "run", report, History(EVENTS, NODES, request.param == "users", FANOUT)


def test_scores_by_event_and_by_source_follow_their_definitions(sluice, trained):
    run, report, history = trained
    weights = weights_in(run / "model.safetensors")
    ranks = []
    for time, src, dst in TEST:
        scores, may = history.scores(weights, src, time)
        rivals = scores[may & (np.arange(NODES) != dst)].numpy()
        ranks.append(rank_among(scores[dst].item(), rivals) if may[dst] else np.inf)
    start = TEST[0][0]
    known = {(src, dst) for _, src, dst in history.past(start)}
    lists = {}
    for src in {src for _, src, _ in TEST}:
        scores, may = history.scores(weights, src, start)
        order = np.argsort(-scores.numpy(), kind="stable")
        lists[src] = [dst for dst in order if may[dst] and (src, dst) not in known][:20]
    new = [(src, dst) for _, src, dst in TEST if (src, dst) not in known]
    expected = scores_of(ranks, [1, 3, 10, 20]) | list_scores(lists, new, [20])
    assert report["test_scores"] == pytest.approx(expected, abs=2e-3)
    assert report["unseen_links"]["test"] == ranks.count(np.inf) > 0
    assert report["metric"] == "mrr"
    assert report["test"] > 2 * report["trivial"]["test"]
    assert sluice("evaluate", run)["test_scores"] == report["test_scores"]

    listed = defaultdict(list)
    for src, dst, _ in predicted(sluice, run, "--top", 20, "--split", "test"):
        listed[int(src)].append(int(dst))
    assert listed.keys() == lists.keys()
    assert np.mean([listed[src] == lists[src] for src in lists]) > 0.9
    assert sluice("info", run)["model"] == "history"
    sluice("verify", run)


def test_pairs_are_scored_at_their_own_times_in_any_order(sluice, trained, tmp_path):
    run, _, history = trained
    weights = weights_in(run / "model.safetensors")
    pairs = [EVENTS[i] for i in np.random.default_rng(1).permutation(len(EVENTS))[:120]]
    file = write(tmp_path / "pairs.csv", "at,src,dst", pairs)
    for flags, times in [
        ([], [time for time, _, _ in pairs]),
        (["--at", VALID_FROM], [VALID_FROM] * len(pairs)),
    ]:
        found = predicted(sluice, run, "--pairs", file, *flags)
        assert [(int(src), int(dst)) for src, dst, _ in found] == [pair[1:] for pair in pairs]
        expected = [
            history.scores(weights, src, time)[0][dst].item()
            for time, (_, src, dst) in zip(times, pairs, strict=True)
        ]
        assert [score for _, _, score in found] == pytest.approx(expected, abs=1e-3)


def test_a_step_follows_the_gradient_of_the_cross_entropy(sluice, tmp_path):
    events = EVENTS[:200]
    data = make_log(sluice, tmp_path, events, split="[1, 0, 0]")
    flags = ["--out", tmp_path / "run", "--fanout", FANOUT, "--dim", 8, "--edge-split", "1,0,0"]
    checkpoint = tmp_path / "run/checkpoint.safetensors"
    sluice("train", data, *flags, "--epochs", 3)
    before, squares, moments = (
        weights_in(checkpoint, prefix) for prefix in ("", "adam.exp_avg_sq.", "adam.exp_avg.")
    )
    report = sluice("train", data, *flags, "--epochs", 4, "--resume")

    history, losses = History(events, NODES, True, FANOUT), []
    for tensor in before.values():
        tensor.requires_grad_()
    for time, src, dst in events:
        scores, may = history.scores(before, src, time)
        if may[dst]:
            losses.append(scores[may].logsumexp(0) - scores[dst])
    sum(losses).backward()
    assert report["epochs"][3]["loss"] == pytest.approx(sum(losses).item() / len(losses), rel=1e-4)
    after = weights_in(checkpoint)
    for name in ("targets.weight", "partners.weight"):
        gradient = before[name].grad
        step = 0.1 * gradient / (0.1 + squares[name] + gradient**2).sqrt()
        assert step.abs().max() > 0.01
        assert torch.allclose(after[name], before[name] - step, atol=1e-4)
    moment = 0.9 * moments["slopes"] + 0.1 * before["slopes"].grad / len(losses)
    assert torch.allclose(weights_in(checkpoint, "adam.exp_avg.")["slopes"], moment, atol=1e-5)


def test_later_links_and_nodes_change_no_bit_of_a_prediction(sluice, tmp_path):
    """Nodes have no table here, and the later ones shift the others' numbers."""
    early = [(t, f"n{s}", f"n{d}") for t, s, d in EVENTS if t < TEST_FROM]
    late = [(TEST_FROM + i // 2, f"n{i % 20}", f"a{i}") for i in range(50)]
    found = []
    for name, events in {"early": early, "all": early + late}.items():
        (folder := tmp_path / name).mkdir()
        write(folder / "events.csv", "at,a,b", events)
        (folder / "graph.yaml").write_text(
            f"nodes: {{users: {{}}}}\n{EDGES.format('events.csv', 'users', '')}"
            f"tasks: {{will_send: {{edges: sent, split: {BY_TIME}}}}}"
        )
        sluice("import", folder / "data", "--schema", folder / "graph.yaml")
        sluice("train", folder / "data", "--out", folder / "run", *QUICK, "--negatives", 16)
        found.append(predicted(sluice, folder / "run", "--top", 10, "--at", TEST_FROM))
    assert found[0] == [row for row in found[1] if row[0] in {src for src, _, _ in found[0]}]
    assert not any(dst.startswith("a") for _, dst, _ in found[1])


def test_neither_the_budget_nor_the_threads_nor_a_stop_change_a_bit(sluice, tmp_path):
    data = make_log(sluice, tmp_path, make_events(20_000))
    train = ["train", data, "--dim", 8, "--epochs", 6, "--negatives", 16, "--fanout", 32]
    roomy = sluice(*train, "--out", tmp_path / "a", "--threads", 3)
    command = [*train, "--out", tmp_path / "b", "--threads", 1, "--checkpoint-seconds", 0.01]
    budget = sluice.least_memory(*command)
    stop_after(sluice, command, tmp_path / "b", 2, signal.SIGKILL)
    tight = sluice(*command, "--resume", "--memory", budget)
    for key in ("weights_digest", "test_scores"):
        assert tight[key] == roomy[key]
    assert tight["peak_rss_bytes"] <= budget
    for job in (["evaluate"], ["predict", "--top", 5, "--out", tmp_path / "t.csv"]):
        command = [job[0], tmp_path / "b", *job[1:]]
        budget = sluice.least_memory(*command)
        assert sluice(*command, "--memory", budget)["peak_rss_bytes"] <= budget


def test_held_out_files_count_once_whether_or_not_the_edges_have_them(sluice, tmp_path):
    reports = []
    for name, edges in {"with": EVENTS, "without": EVENTS[: -len(TEST)]}.items():
        (tmp_path / name).mkdir()
        write(tmp_path / name / "test.csv", "at,a,b", TEST)
        data = make_log(sluice, tmp_path / name, edges, split="{test: test.csv}")
        reports.append(sluice("train", data, "--out", tmp_path / name / "run", *QUICK))
    assert reports[0]["test_scores"] == reports[1]["test_scores"]
    links = reports[0]["links"]
    assert links["test"] == len(TEST)
    assert links["train"] + links["valid"] == len(EVENTS) - len(TEST)
    assert links["valid"] == pytest.approx(links["train"] / 19, abs=8)


def test_an_append_that_holds_out_training_links_moves_them(sluice, tmp_path):
    parent = make_log(sluice, tmp_path / "parent", split="[1, 0, 0]")
    write(tmp_path / "test.csv", "at,a,b", TEST)
    write(tmp_path / "new.csv", "at,a,b", [(TEST[-1][0] + 1, 1, 2)])
    task = "tasks: {will_send: {edges: sent, split: {test: test.csv}}}"
    (tmp_path / "new.yaml").write_text(EDGES.format("new.csv", "users", "") + task)
    child = sluice("append", parent, "--schema", tmp_path / "new.yaml", "--out", tmp_path / "child")
    task = child["tasks"]["will_send"]
    assert (task["train"], task["test"]) == (len(EVENTS) - len(TEST) + 1, len(TEST))


def test_a_link_counts_once_and_only_when_both_its_ends_are_known(sluice, tmp_path):
    joined = [START + 100_000 * node for node in range(NODES)]
    write(tmp_path / "events.csv", "at,a,b", EVENTS)
    write(tmp_path / "users.csv", "id,joined", enumerate(joined))
    (tmp_path / "graph.yaml").write_text(
        "nodes: {users: {file: users.csv, id: id, time: joined}}\n"
        + EDGES.format("events.csv", "users", "")
        + f"tasks: {{will_send: {{edges: sent, split: {BY_TIME}}}}}"
    )
    sluice("import", tmp_path / "data", "--schema", tmp_path / "graph.yaml")
    known = [(max(time, joined[src], joined[dst]), src, dst) for time, src, dst in EVENTS]
    assert known != EVENTS
    digests = {
        sluice("train", data, "--out", data.parent / "run", *QUICK)["weights_digest"]
        for data in (tmp_path / "data", make_log(sluice, tmp_path / "plain", known))
    }
    assert len(digests) == 1


def test_an_undirected_link_is_predicted_from_both_ends(sluice, tmp_path):
    data = make_log(sluice, tmp_path, more=", undirected: true")
    report = sluice("train", data, "--out", tmp_path / "run", *QUICK)
    assert report["links"]["test"] == 2 * len(TEST)
    both = EVENTS + [(time, dst, src) for time, src, dst in EVENTS]
    weights = weights_in(tmp_path / "run/model.safetensors")
    scores, _ = History(both, NODES, False, FANOUT).scores(weights, 3, TEST_FROM)
    file = write(tmp_path / "pairs.csv", "src,dst", [(3, dst) for dst in range(NODES)])
    found = predicted(sluice, tmp_path / "run", "--pairs", file, "--at", TEST_FROM)
    assert [score for _, _, score in found] == pytest.approx(scores.tolist(), abs=1e-3)


def test_candidates_bound_training_and_lists(sluice, trained, tmp_path):
    run, report, _ = trained
    even = write(tmp_path / "even.csv", "id", [[node] for node in range(0, NODES, 2)])
    listed = predicted(sluice, run, "--top", 10, "--candidates", even, "--keep-known")
    assert {int(dst) % 2 for _, dst, _ in listed} == {0}
    share = np.mean([dst % 2 == 0 for _, _, dst in TEST])
    flags = ["--out", tmp_path / "run", "--candidates", even, *QUICK]
    bounded = sluice("train", run.parent / "data", *flags)["test_scores"]["hits@20"]
    assert 0.8 * share < bounded <= share < report["test_scores"]["hits@20"]


def test_a_child_is_predicted_scored_and_trained_on(sluice, trained, tmp_path):
    run, _, history = trained
    dst, last = "users" if history.one_type else "items", EVENTS[-1][0]
    new = [(last + 100 * i, NODES, [7, 7, NODES + 1][i % 3]) for i in range(1, 31)]
    write(tmp_path / "new.csv", "at,a,b", new)
    write(tmp_path / "nodes.csv", "id", [[NODES], [NODES + 1]])
    nodes = "".join(f"  {name}: {{file: nodes.csv, id: id}}\n" for name in {"users", dst})
    split = f"{{valid_from: {last + 1}, test_from: {last + 2000}}}"
    (tmp_path / "new.yaml").write_text(
        f"nodes:\n{nodes}{EDGES.format('new.csv', dst, '')}"
        f"tasks: {{will_send: {{edges: sent, split: {split}}}}}"
    )
    child = tmp_path / "child"
    sluice("append", run.parent / "data", "--schema", tmp_path / "new.yaml", "--out", child)
    only = write(tmp_path / "one.csv", "id", [[NODES]])
    best = predicted(sluice, run, "--dataset", child, "--top", 2, "--nodes", only, "--keep-known")
    assert {int(dst) for _, dst, _ in best} == {7, NODES + 1}
    scored = sluice("evaluate", run, "--dataset", child)
    assert (scored["examples"], scored["test_scores"]["hits@3"]) == (11, 1)

    flags = ["--out", tmp_path / "warm", "--init-from", run, *QUICK[:4], "--epochs", 1]
    warm = sluice("train", child, *flags, "--lr", 1e-9, "--table-lr", 1e-9)
    assert warm["test_scores"] == pytest.approx(scored["test_scores"])
    again = ["train", run.parent / "data", "--out", tmp_path / "again", *QUICK]
    assert 'has other "' in sluice.fails(*again, "--init-from", tmp_path / "warm")


def test_a_warm_start_is_not_scored_on_what_its_parent_trained_on(sluice, tmp_path):
    later = f"{{valid_from: {TEST_FROM}}}"
    sluice("train", make_log(sluice, tmp_path / "a", split=later), "--out", tmp_path / "ra", *QUICK)
    middle = (VALID_FROM + TEST_FROM) // 2
    data = make_log(sluice, tmp_path / "b", split=f"{{valid_from: {middle}}}")
    flags = ["--init-from", tmp_path / "ra", *QUICK]
    assert sluice("train", data, "--out", tmp_path / "rb", *flags)["links"]["valid"] == len(TEST)
    assert "no held-out score is left" in sluice.fails(
        "train", make_log(sluice, tmp_path / "c"), "--out", tmp_path / "rc", *flags
    )


def test_a_predictor_answers_as_predict_does(sluice, trained):
    run, _, _ = trained
    predictor = api.Predictor(run)
    for keep, flags in [(False, []), (True, ["--keep-known"])]:
        rows = [row for row in predicted(sluice, run, "--top", 5, *flags) if row[0] == "3"]
        best = predictor.top(3, 5, keep_known=keep)
        assert [one.id for one in best] == [dst for _, dst, _ in rows]
        scores = pytest.approx([score for _, _, score in rows], abs=1e-4)
        assert [one.score for one in best] == scores
        assert predictor.score([3] * 5, [one.id for one in best]) == scores
    with pytest.raises(api.Error, match='"nobody" is not among'):
        predictor.top("nobody")


def test_what_does_not_suit_links_in_time_is_refused_by_name(sluice, trained, social, tmp_path):
    run, _, _ = trained
    train = ["train", run.parent / "data", "--out", tmp_path / "run"]
    predict = ["predict", run, "--out", tmp_path / "out.csv"]
    stamped = write(run.parent / "stamped.csv", "timestamp,src,dst", TEST)
    for command, words in [
        ([*train, "--model", "lightgcn"], "would see their future"),
        ([*train, "--fanout", "8,8"], "one --fanout"),
        ([*train, "--loss", "bpr"], "--loss"),
        ([*train, "--strategy", "partition"], "--strategy"),
        (["train", social, *train[2:], "--model", "history"], "have a `time`"),
        ([*predict, "--embeddings"], "one of --pairs and --top"),
        ([*predict, "--top", 3, "--at", "soon"], "--at"),
        ([*predict, "--pairs", stamped], "seems to hold times"),
    ]:
        assert words in sluice.fails(*command), command
    assert not list(tmp_path.iterdir())


def test_college_messages_beat_recency_and_ease(sluice, real_data, tmp_path):
    """The two baselines' scores are in docs/benchmarks.md."""
    sluice("import", tmp_path / "data", "--schema", real_data / "collegemsg/graph.yaml")
    scores = sluice("train", tmp_path / "data", "--out", tmp_path / "run")["test_scores"]
    assert scores["hits@20"] > 0.797
    assert scores["recall@20"] > 0.065
