"""Loaders and predictors among ranks, and in processes that were forked or spawned."""

import itertools
import pickle

import numpy as np
import pytest
import sluice as api
import torch
from shop_tables import contents, import_shop, make_tables
from test_python import RECIPE, python

SMALL = {"memory": "128MiB", "threads": 1}


@pytest.fixture
def as_rank(monkeypatch):
    """`as_rank(rank, ranks)` is all that a loader sees of a process group."""

    def become(rank, ranks):
        monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
        monkeypatch.setattr(torch.distributed, "get_rank", lambda: rank)
        monkeypatch.setattr(torch.distributed, "get_world_size", lambda: ranks)

    return become


@pytest.mark.parametrize("drop_last", [False, True])
def test_ranks_get_equally_many_batches_and_each_input_once(small_graph, as_rank, drop_last):
    """Each rank has a seed of its own, and the loader is older than the process group."""
    for count, size in [(9, 2), (2, 3), (13, 4), (7, 1)]:
        options = {"batch_size": size, "shuffle": True, "drop_last": drop_last, **SMALL}
        loaders = [
            api.Loader(small_graph, [1], range(count), distributed=True, **options)
            for _ in range(3)
        ]
        for ranks in (2, 3):
            shares = []
            for rank in range(ranks):
                as_rank(rank, ranks)
                shares.append([batch.input_id.tolist() for batch in loaders[rank]])
                steps = count // (size * ranks) if drop_last else -(-count // (size * ranks))
                assert len(shares[-1]) == len(loaders[rank]) == steps
            batches = list(itertools.chain(*shares))
            inputs = list(itertools.chain(*batches))
            assert all((size if drop_last else 1) <= len(batch) <= size for batch in batches)
            assert drop_last or set(inputs) == set(range(count))
            assert len(inputs) == max(len(set(inputs)), len(batches))


def test_a_split_is_shared_and_a_list_is_not(small_graph, tmp_path, as_rank):
    shop = import_shop(tmp_path, make_tables())
    as_rank(1, 2)

    def inputs(loader):
        stores = (batch[loader.input_type] if loader.input_type else batch for batch in loader)
        return [one for store in stores for one in store.input_id.tolist()]

    for make, data in [(api.Loader, small_graph), (api.Loader, shop), (api.LinkLoader, shop)]:
        whole = inputs(make(data, [1], "train", batch_size=64, distributed=False, **SMALL))
        assert inputs(make(data, [1], "train", batch_size=64, **SMALL)) == whole[1::2]
    with pytest.warns(UserWarning, match="each rank goes through all"):
        assert len(inputs(api.Loader(small_graph, [1], [4, 5, 6], shuffle=True, **SMALL))) == 3


def test_an_epoch_can_be_set_and_an_unused_iteration_is_none(small_graph):
    def loader():
        return api.Loader(small_graph, [2], "train", batch_size=200, shuffle=True, seed=1, **SMALL)

    first, second = loader(), loader()
    epochs = [list(map(contents, first)) for _ in range(3)]
    iter(second)
    assert list(map(contents, second)) == epochs[0] != epochs[1]
    second.sampler.set_epoch(2)
    assert list(map(contents, pickle.loads(pickle.dumps(second)))) == epochs[2]


def test_pygs_arguments_for_workers_change_no_batch(small_graph, monkeypatch):
    pinned = []
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: pinned.append(tensor) or tensor)
    options = {"input_nodes": "valid", "batch_size": 1000, "seed": 0, **SMALL}
    (plain,) = api.Loader(small_graph, [2], **options)
    assert not pinned
    options |= {"num_workers": 4, "persistent_workers": True, "pin_memory": True, "replace": False}
    assert list(api.Loader(small_graph, [2], transform=contents, **options)) == [contents(plain)]
    assert len(pinned) == sum(torch.is_tensor(value) for _, value in plain)
    assert np.array_equal(plain.input_id, plain.n_id[: plain.batch_size])


def test_a_forked_child_gets_its_parents_answers_and_harms_nothing(small_graph, tmp_path):
    """The fork comes in the middle of an epoch, and the child leaves the working folder."""
    api.Engine().train(small_graph, tmp_path / "run", epochs=1, **RECIPE)
    import_shop(tmp_path, make_tables())
    code = """
import os, sluice, sys, torch
os.chdir(sys.argv[1])
predictor = sluice.Predictor("run", memory="256MiB")
options = {"batch_size": 16, "shuffle": True, "memory": "128MiB"}
loaders = [sluice.Loader(sys.argv[2], [2], "train", **options)]
loaders += [make("shop", [2], "train", **options) for make in (sluice.Loader, sluice.LinkLoader)]
def edges(batches):
    return [store.edge_index.tolist() for batch in batches for store in batch.edge_stores]
def answers():
    for loader in loaders:
        loader.set_epoch(5)
    return predictor.predict([3, 5]), list(map(edges, loaders)), loaders[0].ids([7])
wanted = answers()
loaders[0].set_epoch(5)
begun = iter(loaders[0])
first = edges([next(begun)])
if os.fork() == 0:
    os.chdir("/")
    try:
        next(begun)
    except sluice.Error as error:
        print(error, answers() == wanted, flush=True)
    del predictor, loaders, begun
    os._exit(0)
print(os.wait()[1], first + edges(begun) == wanted[1][0], answers() == wanted)

class Wrapped(torch.utils.data.IterableDataset):
    def __iter__(self):
        loaders[1].set_epoch(5)
        return iter(loaders[1])
print(edges(torch.utils.data.DataLoader(Wrapped(), None, num_workers=1)) == wanted[1][1])
"""
    done = python(code, tmp_path, small_graph)
    refusal = "an iteration does not go on after fork(); start another"
    assert done.stdout == f"{refusal} True\n0 True True\nTrue\n", done.stderr
