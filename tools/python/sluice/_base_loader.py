"""What `Loader` and `LinkLoader` share: PyG's arguments, epochs, ranks and processes."""

import os
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from . import _core
from ._batches import Arrays, Names, Stores, batch_of, one_type_store, typed_stores
from ._checks import whole
from ._error import Error
from ._hetero import EdgeType
from ._inputs import PathLike, to_numpy
from ._torch import random_seed, rank_and_ranks
from ._types import Types

SPLITS = ("train", "valid", "test")
STRATEGIES = ("last", "uniform")  # In the order of the library's enum.
# These tune PyG's worker processes. A loader prepares its next batch on threads of its own.
WITHOUT_EFFECT = {
    "filter_per_worker",
    "is_sorted",
    "multiprocessing_context",
    "num_workers",
    "persistent_workers",
    "prefetch_factor",
    "timeout",
}
# These are taken only with PyG's defaults.
ONLY_DEFAULTS = {"directed": True, "replace": False, "subgraph_type": "directional"}
ONLY_NONE = {
    "batch_sampler",
    "generator",
    "neighbor_sampler",
    "sampler",
    "transform_sampler_output",
    "weight_attr",
    "worker_init_fn",
}


def is_split(value: Any) -> bool:
    return isinstance(value, str) and value in SPLITS


def check_other_arguments(others: dict[str, Any]) -> None:
    for name, value in others.items():
        if name in WITHOUT_EFFECT:
            continue
        if name not in ONLY_DEFAULTS and name not in ONLY_NONE:
            raise Error(f"a loader has no argument {name!r}", "usage")
        if getattr(value, "value", value) != ONLY_DEFAULTS.get(name):
            raise Error(f"a loader does not take {name}={value!r}; leave it out", "usage")


class BaseLoader:
    def __init__(
        self,
        dataset: PathLike,
        types: Types,
        inputs: dict[str, Any],
        shares: bool,
        *,
        batch_size: int = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        disjoint: bool = False,
        time_attr: str | None = None,
        temporal_strategy: str = "uniform",
        transform: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        task: str | None = None,
        edge_ids: bool = True,
        distributed: bool | None = None,
        seed: int | None = None,
        memory: int | str | None = None,
        threads: int | None = None,
        **others: Any,
    ) -> None:
        """`inputs` has the library's options for the inputs and the fan-out. `shares` says whether
        ranks share those inputs, unless `distributed` does."""
        check_other_arguments(others)
        if temporal_strategy not in STRATEGIES:
            raise Error(f"temporal_strategy must be one of {STRATEGIES}", "usage")
        if transform is not None and not callable(transform):
            raise Error("transform must be a function from a batch to a batch", "usage")
        self._options: dict[str, Any] = inputs | {
            "batch_size": whole("batch_size", batch_size, 1),
            "shuffle": bool(shuffle),
            "drop_last": bool(drop_last),
            "seed": random_seed() if seed is None else whole("seed", seed, 0, 64),
            "edge_ids": bool(edge_ids),
            "task": str(task or ""),
            "own_times": time_attr is not None and "times" not in inputs,
            "temporal": STRATEGIES.index(temporal_strategy),
            "disjoint": bool(disjoint),
        }
        self._budget = None if memory is None else str(memory), whole("threads", threads or 0, 0)
        self._types, self._dataset = types, os.path.abspath(dataset)
        self._open(dataset)
        self._timed = isinstance(self._core, _core.TypedLoader) and self._core.timed()
        self._edge_time = "edge_time" if time_attr == "edge_time" else "time"
        self._pin = bool(pin_memory)
        self._shares = shares if distributed is None else bool(distributed)
        self._may_repeat = distributed is None and not shares and bool(shuffle)
        self._epoch = 0  # The next one.
        self._labels = Names(self._core.labels(), self._core.has_classes())
        self._relations = Names(
            self._core.relations() if isinstance(self._core, _core.Loader) else []
        )
        self.labels, self.relations = self._labels.names, self._relations.names
        self.columns = types.columns()
        self.batch_size, self.transform = self._options["batch_size"], transform

    def _open(self, dataset: PathLike) -> None:
        opener = _core.TypedLoader if self._types.nodes else _core.Loader
        self._core: _core.Loader | _core.TypedLoader = opener(dataset, self._options, *self._budget)
        self._locks: dict[int, threading.Lock] = {}
        self._iterations = 0

    def __getstate__(self) -> dict[str, Any]:
        """A copy opens the data set for itself, as in a process that was spawned."""
        return {name: one for name, one in vars(self).items() if name not in ("_core", "_locks")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open(self._dataset)

    def _turn(self) -> threading.Lock:
        """Each process has its own, since a child of fork() may inherit one that is held."""
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def _rank(self) -> tuple[int, int]:
        """This is asked anew each time, since a loader may be older than its process group."""
        rank, ranks = rank_and_ranks()
        if self._may_repeat and ranks > 1:
            self._may_repeat = False
            warnings.warn(
                "each rank goes through all of this loader's inputs; pass distributed=True to "
                "share them among the ranks, or distributed=False if each rank has its own",
                stacklevel=3,
            )
        return (rank, ranks) if self._shares else (0, 1)

    def __len__(self) -> int:
        return self._core.batches(*self._rank())

    def set_epoch(self, epoch: int) -> None:
        """Makes the next iteration that epoch, as after resuming from a checkpoint."""
        self._epoch = whole("epoch", epoch, 0, 63)

    # Lightning, and scripts that had a DistributedSampler, call loader.sampler.set_epoch.
    batch_sampler = None

    @property
    def sampler(self) -> Self:
        return self

    def __iter__(self) -> Iterator[Any]:
        """An iteration that takes no batch is no epoch: Lightning makes some only as a check."""
        with self._turn():
            self._iterations += 1
            iteration = self._iterations
        started_in: list[int] = []

        def take() -> Arrays | None:
            with self._turn():
                if iteration != self._iterations:
                    raise Error("a newer iteration has ended this one; use two loaders", "usage")
                if not started_in:
                    self._core.start(self._epoch, *self._rank())
                    self._epoch += 1
                    started_in.append(os.getpid())
                if started_in != [os.getpid()]:
                    raise Error("an iteration does not go on after fork(); start another", "usage")
                return self._core.next()

        # Unlike a generator, this holds no batch while the next is made.
        return map(self._batch_of, iter(take, None))

    def _batch_of(self, arrays: Arrays) -> Any:
        edge_ids = self._options["edge_ids"]
        if self._types.nodes:
            disjoint = self._timed or self._options["disjoint"]
            stores = typed_stores(arrays, self._types, disjoint, edge_ids, self._edge_time)
        else:
            stores = {None: one_type_store(arrays, self._types, self._relations, edge_ids)}
        self._add_inputs(arrays, stores)
        batch = batch_of(stores, self._pin)
        return batch if self.transform is None else self.transform(batch)

    def _add_inputs(self, arrays: Arrays, stores: Stores) -> None:
        raise NotImplementedError

    def metadata(self) -> tuple[list[str], list[EdgeType]]:
        """The node types and the edge types, as `to_hetero` takes them."""
        return list(self._types.nodes), list(self._types.edges)

    def ids(self, n_id: Any, node_type: str | None = None) -> list[str]:
        """The ids that these nodes were imported with. A typed data set needs their type."""
        nodes = np.ascontiguousarray(to_numpy(n_id), np.int64)
        with self._turn():
            if node_type is None and isinstance(self._core, _core.Loader):
                return self._core.ids(nodes)
            index = list(self._types.nodes).index(self._types.node_type(node_type))
            assert isinstance(self._core, _core.TypedLoader)
            return self._core.ids(index, nodes)
