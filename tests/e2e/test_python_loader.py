"""sluice.Loader against the graph's own arrays, and under PyG's models."""

import gc
import itertools
import os
import re
import subprocess
import sys

import numpy as np
import pytest
import sluice as api
import torch
from conftest import ROOT
from test_python import python

NODES, DIM = 30000, 40


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    """Directed, with hubs and with nodes that have no edges."""
    rng = np.random.default_rng(0)
    src, dst = rng.integers(NODES, size=200000), (rng.random(200000) ** 2 * 29000).astype(int)
    edges = np.unique(np.stack([src, dst])[:, src != dst], axis=1)
    x = rng.standard_normal((NODES, DIM), np.float32)
    y = rng.integers(5, size=NODES)
    data = tmp_path_factory.mktemp("loader") / "data"
    train = np.arange(0, NODES, 11)
    api.Engine().import_graph(data, edges=edges.T, features=x, labels=y, train=train)
    return data, edges, x, y


def least_memory(*arguments, loader=api.Loader, **options):
    with pytest.raises(api.Error) as raised:
        loader(*arguments, **options, memory=1)
    return int(re.search(r"raise it to (\d+)MiB", str(raised.value))[1]) << 20


def contents(loader):
    return [[batch[key].clone() for key in ("n_id", "edge_index", "x", "y")] for batch in loader]


def same(left, right):
    return len(left) == len(right) and all(
        map(torch.equal, itertools.chain(*left), itertools.chain(*right))
    )


@pytest.mark.parametrize("fanout", [[3, 4, 2], [-1, 2]])
def test_each_node_is_expanded_once_at_the_hop_that_first_reaches_it(graph, fanout):
    data, edges, x, y = graph
    degree = np.bincount(edges[1], minlength=NODES)
    known = edges[0] * NODES + edges[1]
    loader = api.Loader(data, fanout, input_nodes="train", batch_size=200, shuffle=True)
    seeds = []
    for batch in loader:
        nodes, (src, dst) = batch.n_id.numpy(), batch.edge_index.numpy()
        seeds += list(nodes[: batch.batch_size])
        assert len(set(nodes)) == len(nodes) == sum(batch.num_sampled_nodes) == batch.num_nodes
        assert np.array_equal(batch.x, x[nodes])
        assert np.array_equal(batch.y, y[nodes])
        keys = nodes[src] * NODES + nodes[dst]
        assert np.isin(keys, known).all()
        assert len(set(keys)) == len(keys) == sum(batch.num_sampled_edges)
        ends = np.cumsum([0, *batch.num_sampled_nodes])
        for hop, part in enumerate(
            np.split(np.arange(len(src)), np.cumsum(batch.num_sampled_edges))[:-1]
        ):
            wanted = np.zeros(len(nodes), int)
            new = slice(ends[hop], ends[hop + 1])
            wanted[new] = degree[nodes[new]].clip(max=fanout[hop] % NODES)
            assert np.array_equal(np.bincount(dst[part], minlength=len(nodes)), wanted)
            assert set(src[part]) - set(range(new.stop)) == set(range(new.stop, ends[hop + 2]))
    assert sorted(seeds) == list(range(0, NODES, 11)) != seeds
    assert len(loader) == -(-len(seeds) // 200)


def test_the_budget_and_the_threads_change_no_batch(graph):
    options = {"input_nodes": "train", "batch_size": 64, "shuffle": True, "seed": 5}
    least = least_memory(graph[0], [4, 3], **options)
    roomy = api.Loader(graph[0], [4, 3], **options, memory="1GiB", threads=1)
    epochs = [contents(roomy), contents(roomy)]
    assert not same(*epochs)
    for extra in (0, 1, 3, 8, 20):
        loader = api.Loader(graph[0], [4, 3], **options, memory=least + (extra << 20), threads=3)
        assert all(same(contents(loader), epoch) for epoch in epochs), extra


def test_batches_that_are_kept_outlive_later_ones_and_the_loader(graph):
    data, _, x, _ = graph
    batches = list(api.Loader(data, [3], input_nodes="train", batch_size=100))
    gc.collect()
    assert all(np.array_equal(batch.x, x[batch.n_id]) for batch in batches)


def test_seeds_come_in_their_order_from_numbers_or_a_mask(graph):
    def seeds(**options):
        loader = api.Loader(graph[0], [2], batch_size=2, **options)
        return [batch.n_id[: batch.batch_size].tolist() for batch in loader]

    assert seeds(input_nodes=[29999, 3, 1]) == [[29999, 3], [1]]
    assert seeds(input_nodes=[29999, 3, 1], drop_last=True) == [[29999, 3]]
    assert seeds(input_nodes=torch.arange(NODES) < 3) == [[0, 1], [2]]
    for bad in ([1, 1], [NODES], [-1], [], [0.5], "tset", "test", torch.ones(3, dtype=bool)):
        with pytest.raises(api.Error):
            seeds(input_nodes=bad)


def test_a_new_iteration_ends_the_last(graph):
    loader = api.Loader(graph[0], [2], input_nodes="train", batch_size=100)
    first = iter(loader)
    next(first)
    assert len(list(loader)) == len(loader)
    with pytest.raises(api.Error, match="newer iteration"):
        next(first)


def test_other_ids_labels_and_types_of_feature(social, tmp_path):
    loader = api.Loader(social, [2], batch_size=1000)
    (batch,) = loader
    assert batch.x is None
    assert len(set(loader.ids(batch.n_id))) == 640
    x = np.arange(8, dtype=np.float32).reshape(4, 2)
    for name, y in {"multi-label": x % 3 < 2, "real": x / 7}.items():
        api.Engine().import_graph(
            tmp_path / name,
            edges=np.array([[0, 1], [2, 3], [1, 2]]),
            features=x,
            labels=y,
            feature_type="bf16",
        )
        (batch,) = api.Loader(tmp_path / name, [1], batch_size=4)
        assert np.array_equal(batch.x, x)
        assert np.array_equal(batch.y, y)


def test_it_stays_inside_its_budget(sluice, tmp_path):
    sluice("generate", tmp_path / "data", "--scale", 0.003)
    code = """
import sluice, sys, torch_geometric
def resident(key):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(key))
next(iter(sluice.Loader(sys.argv[1], [1], memory="16MiB")))
open("/proc/self/clear_refs", "w").write("5")
before = resident("VmRSS")
loader = sluice.Loader(sys.argv[1], [10, 10], input_nodes="train", batch_size=128, memory="64MiB")
print(sum(batch.x.nbytes for batch in loader) >> 20, (resident("VmHWM") - before) >> 10)
"""
    done = python(code, tmp_path / "data")
    assert done.returncode == 0, done.stderr
    moved, growth = map(int, done.stdout.split())
    assert growth <= 64 < moved


@pytest.mark.parametrize(("model", "usual"), [("sage", 0.768), ("gat", 0.782)])
def test_pygs_models_reach_their_usual_accuracy(real_graph, model, usual):
    assert example(real_graph("pubmed"), "--model", model) > usual - 0.025


def test_the_example_learns_a_generated_graph_as_well_as_train_does(sluice, small_graph, tmp_path):
    """There are 64 classes, and each of the 55 test nodes is 0.018 of a score."""
    recipe = ["--fanout", "10,10", "--hidden", 64, "--lr", 0.01, "--weight-decay", 5e-4]
    own = sluice("train", small_graph, "--out", tmp_path / "run", *recipe, "--epochs", 10)["test"]
    assert example(small_graph, "--epochs", 10) >= max(own - 0.06, 0.7)


def example(*arguments):
    command = [sys.executable, ROOT / "tools/examples/pyg_training.py", *map(str, arguments)]
    env = os.environ | {"PYTHONPATH": str(ROOT / "build/python"), "OMP_NUM_THREADS": "1"}
    return float(subprocess.check_output(command, env=env, timeout=500))
