import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from . import _core
from ._checks import check_folder, fanout_of, whole
from ._error import Error
from ._inputs import PathLike, to_numpy
from ._text import Time, cell_of, text_of

IDS_IN_CALL = 256  # Python sees Ctrl-C between calls.


class Prediction(NamedTuple):
    label: str  # The likeliest class, and its probability, if the labels are classes.
    score: float
    # The probability of each of `Predictor.labels`, real values, or embeddings.
    values: list[float]


class ScoredNode(NamedTuple):
    id: str
    score: float


def texts_of(ids: Any) -> Iterable[str]:
    if isinstance(ids, str):
        raise Error(f"give a list of ids, such as [{ids!r}]", "usage")
    return map(str, ids.tolist() if hasattr(ids, "tolist") else ids)


class Predictor:
    """A run of `train` that stays open. Any number of threads may call it."""

    def __init__(
        self,
        run: PathLike,
        *,
        dataset: PathLike | None = None,
        fanout: Sequence[int] = (),
        embeddings: bool = False,
        other_edges: bool = False,
        memory: int | str | None = None,
        threads: int | None = None,
    ) -> None:
        check_folder("run", run, "train")
        hops, threads = fanout_of("fanout", fanout), whole("threads", threads or 0, 0)
        budget = None if memory is None else str(memory)
        self._core = _core.Predictor(
            run, dataset, hops, bool(embeddings), bool(other_edges), budget, threads
        )
        self.columns: list[str] = self._core.columns()
        self.labels: list[str] = self._core.labels()

    def predict(self, ids: Iterable[str | int], *, at: Time | None = None) -> list[Prediction]:
        """On a typed data set, `at` is the time to predict at. By default it is the latest."""
        texts, found = iter(texts_of(ids)), []
        while some := list(itertools.islice(texts, IDS_IN_CALL)):
            found += self._core.predict(some, None if at is None else text_of(at))
        return [Prediction(*one) for one in found]

    def predict_new(self, features: Any, neighbours: Iterable[str | int]) -> Prediction:
        """For a node that the data set lacks. `features` are in `columns`, unscaled."""
        one = self._core.predict_new(
            to_numpy(features).astype(float).ravel().tolist(), list(texts_of(neighbours))
        )
        return Prediction(*one)

    def predict_row(self, row: Mapping[str, Any], *, at: Time | None = None) -> Prediction:
        """For a row that a typed data set lacks: a dict, or a pandas Series, of its raw `columns`.

        A column that is left out, None or NaN is missing. `at` is by default the row's own time.
        """
        if not hasattr(row, "items"):
            raise Error("give the row as a dict from the names of its columns to values", "usage")
        cells = {str(column): cell_of(value) for column, value in row.items()}
        one = self._core.predict_row(cells, "" if at is None else text_of(at))
        return Prediction(*one)

    def score(
        self,
        sources: Iterable[str | int],
        destinations: Iterable[str | int],
        *,
        relation: str | int = "",
    ) -> list[float]:
        """For a run on links: the score of the link from each source to its destination."""
        return self._core.score(
            list(texts_of(sources)), list(texts_of(destinations)), str(relation)
        )

    def top(
        self, source: str | int, k: int = 20, *, keep_known: bool = False, relation: str | int = ""
    ) -> list[ScoredNode]:
        """For a run on links: the best `k` destinations, without those that `source` has."""
        found = self._core.top(str(source), whole("k", k, 1), bool(keep_known), str(relation))
        return [ScoredNode(*one) for one in found]
