"""Training through feature servers and batch servers gives what a local run does."""

import shutil

import pytest
from cluster import MODELS, SMALL, Servers, assert_close, gradients, make_graph, report_on_ranks

ONE_STEP = ["--fanout", "6,5", "--hidden", 16, "--batch-size", 5000, "--epochs", 1]


@pytest.fixture(scope="module")
def shards(sluice, weighted_graph, tmp_path_factory):
    out = tmp_path_factory.mktemp("cut") / "shards"
    assert sum(sluice("shard", weighted_graph, "--shards", 3, "--out", out)["rows"]) == 6000
    return out


@pytest.fixture(scope="module")
def through(sluice, weighted_graph, shards):
    """The flags for each kind of server. One feature server has the whole data set."""
    with Servers(sluice) as servers:
        features = [servers.start(shards / f"shard-{i}", "features") for i in (2, 0)]
        features.append(servers.start(weighted_graph, "features", "--shard", "1/3"))
        batches = [servers.start(weighted_graph, "batches") for _ in range(2)]
        yield {
            "features": ["--feature-servers", ",".join(server.address for server in features)],
            "batches": ["--batch-servers", ",".join(server.address for server in batches)],
        }


@pytest.fixture
def train(sluice, tmp_path):
    return lambda data, *flags: sluice("train", data, "--out", tmp_path / "run", "--force", *flags)


def outcome(report):
    scores = [(epoch["loss"], epoch["valid"]) for epoch in report["epochs"]]
    return report["weights_digest"], scores, report["test"]


@pytest.mark.parametrize("model", [*([name] for name in MODELS), ["sage", "--precision", "bf16"]])
def test_servers_give_the_weights_of_a_local_run(train, weighted_graph, shards, through, model):
    flags = [*SMALL, "--model", *model]
    local = outcome(train(weighted_graph, *flags))
    ways = [through["features"], through["batches"]]
    if model != ["gat"]:
        ways.append([*through["batches"], "--fetch", "sums"])
    for way in ways:
        report = train(shards / "graph", *flags, *way)
        assert outcome(report) == local, way
        assert report["profile"]["rows_fetched"] > 0


@pytest.mark.parametrize("model", ["sage", "gcn", "gin", "sgc"])
def test_partial_sums_agree_with_rows(train, shards, through, tmp_path, model):
    flags = [shards / "graph", *ONE_STEP, "--model", model, *through["features"]]
    rows = train(*flags)
    expected = gradients(tmp_path / "run")
    assert train(*flags, "--fetch", "sums")["weights_digest"] != rows["weights_digest"]
    assert_close(gradients(tmp_path / "run"), expected)


def test_each_technique_sends_less_and_changes_nothing(train, shards, through):
    def sent(kind, *flags):
        report = train(shards / "graph", *SMALL, *through[kind], *flags)
        digests.add(report["weights_digest"])
        return report["profile"]

    digests = set()
    loose, single = sent("features", "--no-consolidation"), sent("features", "--group", 1)
    assert 3 * 2 * 16 < single["requests"] <= 3 * 2 * 17  # The last batch has one seed.
    assert single["rows_from_cache"] == 0
    grouped = sent("features", "--group", 6, "--no-overlap")
    assert grouped["requests"] == 3 * 2 * 3
    assert loose["server_bytes"] > single["server_bytes"] > 1.5 * grouped["server_bytes"]

    plain = sent("batches", "--group", 1, "--cache", 0)
    assert sent("batches", "--group", 6, "--cache", 0)["rows_fetched"] < plain["rows_fetched"] / 1.5
    cached = sent("batches", "--group", 1, "--cache", "100KiB")  # A tenth of the rows.
    assert cached["rows_fetched"] + cached["rows_from_cache"] == plain["rows_fetched"]
    assert cached["rows_from_cache"] > 0.1 * plain["rows_fetched"]
    assert sent("batches")["rows_fetched"] < 3 * 6000
    assert len(digests) == 1


def test_shards_follow_a_partition_and_so_send_fewer_sums(
    sluice, servers, train, weighted_graph, tmp_path
):
    fetched = {}
    for method in ("multilevel", "hash"):
        parts, out = tmp_path / method, tmp_path / f"{method}-shards"
        sluice("partition", weighted_graph, "--parts", 4, "--method", method, "--out", parts)
        assert sluice("shard", parts, "--shards", 2, "--out", out)["by_parts"]
        listed = ",".join(servers.start(out / f"shard-{i}", "features").address for i in range(2))
        flags = [out / "graph", *SMALL, "--feature-servers", listed]
        assert outcome(train(*flags)) == outcome(train(parts, *SMALL))
        fetched[method] = train(*flags, "--fetch", "sums")["profile"]["rows_fetched"]
    assert fetched["multilevel"] < 0.95 * fetched["hash"]


@pytest.mark.parametrize(
    "flags",
    [[], ["--mix", 2], ["--sync", "average"], ["--sync", "sequential", "--halo-limit", 500]],
)
def test_parts_are_dealt_to_batch_servers(sluice, servers, train, weighted_parts, flags):
    serve = [weighted_parts, "batches", "--hold", "parts"]
    least = sluice.least_memory("serve", serve[0], "--role", *serve[1:], "--threads", 1)
    started = [servers.start(*serve), servers.start(*serve, "--memory", least)]
    recipe = [weighted_parts, *SMALL, "--strategy", "partition", "--model", "gcn", *flags]
    listed = ",".join(server.address for server in started)
    local = outcome(train(*recipe))
    for fetch in ("rows", "sums"):
        assert outcome(train(*recipe, "--batch-servers", listed, "--fetch", fetch)) == local
    # Mixed parts are sampled from the whole graph's lists, so only parts that take turns are dealt.
    paged = sum(server.counters()["parts_paged"] for server in started)
    assert paged >= 5 if "--sync" in flags else paged == 0


@pytest.mark.parametrize("kind", ["features", "batches"])
def test_ranks_and_devices_share_servers(sluice, train, shards, through, tmp_path, kind):
    flags = [shards / "graph", *SMALL, *through[kind]]
    ranks = report_on_ranks(sluice, 2, "train", *flags, "--out", tmp_path / "ranks")
    assert outcome(ranks) == outcome(train(*flags, "--device", "cpu,cpu"))


@pytest.mark.parametrize("role", ["features", "batches"])
def test_the_least_budgets_hold_with_rows_on_the_disk(sluice, servers, train, tmp_path, role):
    data = make_graph(sluice, tmp_path, nodes=12_000, dim=700, train=600)
    serve = ["--max-connections", 2]
    least = sluice.least_memory("serve", data, "--role", role, "--threads", 1, *serve)
    server = servers.start(data, role, *serve, "--memory", least)
    listed = ["--feature-servers" if role == "features" else "--batch-servers", server.address]
    for recipe in (["--model", "gcn"], ["--precision", "bf16"]):
        local = train(data, *SMALL, *recipe)
        for fetch in ("rows", "sums"):
            flags = [*SMALL, *recipe, *listed, "--fetch", fetch]
            memory = sluice.least_memory("train", data, "--out", tmp_path / "other", *flags)
            report = train(data, *flags, "--memory", memory)
            assert outcome(report) == outcome(local)
            assert report["peak_rss_bytes"] <= memory
    counters = server.counters()
    assert counters["rows_in_memory"] < counters["rows"] / 4
    assert counters["peak_rss_bytes"] <= least


def test_the_estimates_are_near_what_is_sent(sluice, weighted_graph, through, tmp_path):
    train = ["train", weighted_graph, "--out", tmp_path / "run", "--force", "--fanout", "5,5"]
    train += ["--hidden", 16, "--batch-size", 241, "--epochs", 1]  # 17 whole steps.
    traffic = sluice(*train, "--dry-run", "--ranks", 3)["traffic"]
    assert traffic["recommended"] == "exact"
    alone = ["--group", 1, "--cache", 0]
    ways = {
        "exact": [],
        "feature-rows": [*through["features"], *alone],
        "feature-sums": [*through["features"], *alone, "--fetch", "sums"],
        "batch-rows": [*through["batches"], *alone],
        "batch-sums": [*through["batches"], *alone, "--fetch", "sums"],
        "push-pull": ["--strategy", "push-pull", "--cache", 0],
    }
    assert traffic["bytes_per_batch"].keys() == ways.keys()
    for name, flags in ways.items():
        profile = report_on_ranks(sluice, 3, *train, *flags)["profile"]
        sent = (profile["rank_bytes"] + profile["server_bytes"]) / 17
        assert traffic["bytes_per_batch"][name] == pytest.approx(sent, rel=0.1), name


def test_portions_say_what_they_are_and_what_they_are_for(sluice, weighted_graph, shards, tmp_path):
    whole, rows = sluice("info", weighted_graph), sluice("info", shards / "shard-1")
    assert (rows["portion"], rows["shard"], rows["shards"]) == ("rows", 1, 3)
    assert rows["digest"] == whole["digest"]
    assert not (shards / "graph" / "features.bin").exists()
    for name in ("graph", "shard-1"):
        assert sluice("verify", shards / name)["bytes"] < whole["bytes"]
    out = ["--out", tmp_path / "out"]
    assert "--feature-servers" in sluice.fails("train", shards / "graph", *out)
    assert "only a shard" in sluice.fails("partition", shards / "shard-0", "--parts", 2)
    assert "only a shard" in sluice.fails("serve", shards / "shard-0", "--role", "batches")
    serve = ["serve", shards / "shard-0", "--role", "features"]
    assert "holds shard 0/3" in sluice.fails(*serve, "--shard", "1/3")
    assert "--force" in sluice.fails("shard", weighted_graph, "--shards", 2, "--out", shards)

    mixed = shutil.copytree(shards / "shard-0", tmp_path / "mixed")
    shutil.copy(shards / "shard-1" / "features.bin", mixed)
    assert "features.bin" in sluice.fails("verify", mixed)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--feature-servers", "node"], "is not an address"),
        (["--feature-servers", "a:1,,b:2"], "is not an address"),
        (["--batch-servers", "127.0.0.1:70000"], "is not an address"),
        (["--feature-servers", "a:1", "--batch-servers", "a:1"], "do not combine"),
        (["--feature-servers", "a:1", "--strategy", "partition"], "does not combine"),
        (["--batch-servers", "a:1", "--strategy", "push-pull"], "takes no"),
        (["--batch-servers", "a:1", "--fetch", "sums", "--model", "gat"], "--model gat"),
        (["--fetch", "sums"], "go with"),
        (["--staleness", 1], "--strategy push-pull"),
        (["--strategy", "push-pull", "--staleness", 4], "from 0 to 3"),
        (["--timeout", 0], "--timeout"),
    ],
)
def test_what_does_not_combine_is_refused_by_name(sluice, weighted_graph, tmp_path, flags, words):
    train = ["train", weighted_graph, "--out", tmp_path / "run", "--dry-run"]
    assert words in sluice.fails(*train, *flags)
