"""The engine's jobs, as methods. Their keywords come from the library's option tables."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple, Unpack, overload

from . import _core
from . import _keywords as k
from ._display import open_display
from ._error import Error
from ._hetero import inputs_of_hetero_data
from ._inputs import PathLike, inputs_of_data, is_path
from ._lending import Lender
from ._options import INPUTS, add_keywords, options_of, settings_of, with_options
from ._results import Results
from ._schema import LentSchema

Report = dict[str, Any]


class Progress(NamedTuple):
    stage: str
    unit: str
    done: int
    total: int  # 0 if it is unknown.


def lend_inputs(command: str, keywords: dict[str, Any], lender: Lender) -> Callable[[str], str]:
    """Puts paths in place of the inputs that are in memory. Returns a function that takes those
    paths out of a message again."""
    schema = None
    for option in options_of(command):
        name, value = option.keyword, keywords.get(option.keyword)
        if name not in INPUTS.get(command, ()) or value is None or is_path(value):
            continue
        if name == "schema":
            if not isinstance(value, Mapping):
                raise Error("schema must be the path of a YAML file, or a dict", "usage")
            schema = LentSchema(value, lender)
            keywords[name] = schema.path
        elif option.repeated:
            keywords[name] = lender.paths_of(value, name)
        else:
            keywords[name] = lender.path_of(value, name, name)
    return lambda text: (schema.in_users_terms(text) if schema else text).replace(
        _core.MEMORY_FOLDER, ""
    )


class Engine:
    """Runs jobs, one at a time, inside one budget for what it allocates.

    Each method's keywords are its command's flags, and it returns what `--json` prints. It releases
    the GIL. Ctrl-C, or an exception in a callback, stops the job as SIGINT would, and is then
    raised. In a terminal or a notebook, progress and notices are shown unless `progress` is False.
    """

    def __init__(
        self,
        memory: int | str | None = None,
        *,
        threads: int | None = None,
        io: Literal["auto", "uring", "pread", "mmap"] | None = None,
        scratch: PathLike | None = None,
        scratch_limit: int | str | None = None,
        progress: Callable[[Progress], object] | bool | None = None,
        notice: Callable[[str], object] | None = None,
    ) -> None:
        given = {"memory": memory, "threads": threads, "io": io, "scratch": scratch}
        given |= {"scratch_limit": scratch_limit}
        self._resources = {name: value for name, value in given.items() if value is not None}
        self._progress = progress if callable(progress) else None
        self._notice, self._shows = notice, progress is None or progress is True
        self._turn = threading.Lock()
        self._thread = threading.local()

    def _calling(self, callback: Callable[[Any], object], argument: Any) -> None:
        self._thread.in_callback = True
        try:
            callback(argument)
        finally:
            self._thread.in_callback = False

    def _job(self, command: str, folder: PathLike, keywords: Mapping[str, Any]) -> Results:
        is_job = command not in ("info", "report")
        if is_job and getattr(self._thread, "in_callback", False):
            raise Error("a callback cannot start a job on its own engine; use another", "usage")
        lender, keywords = Lender(), self._resources | dict(keywords)
        in_users_terms = lend_inputs(command, keywords, lender)
        settings = settings_of(command, folder, keywords)
        with contextlib.ExitStack() as stack:
            if is_job:
                stack.enter_context(self._turn)
            display = (
                open_display() if is_job and self._shows and not keywords.get("quiet") else None
            )
            if display:
                stack.callback(display.close)
            progress, notice = self._progress, self._notice or (display.say if display else None)
            try:
                text, columns = _core.run(
                    command,
                    settings,
                    lender.files,
                    lender.tables,
                    progress and (lambda *now: self._calling(progress, Progress(*now))),
                    notice and (lambda line: self._calling(notice, in_users_terms(line))),
                    display.show if display else None,
                )
            except Error as error:
                error.args = in_users_terms(str(error)), error.kind
                add_keywords(error, command)
                raise
        return Results(columns, json.loads(text))

    def _run(self, command: str, folder: PathLike, keywords: Mapping[str, Any]) -> Report:
        return self._job(command, folder, keywords).report

    def _rows(
        self, command: str, run: PathLike, out: PathLike | None, keywords: Mapping[str, Any]
    ) -> Report | Results:
        results = self._job(command, run, {**keywords, "out": out})
        return results if out is None else results.report

    @with_options("import")
    def import_graph(
        self,
        dataset: PathLike,
        data: Any = None,
        *,
        drop: str | Iterable[str] = (),
        **options: Unpack[k.ImportOptions],
    ) -> Report:
        """Imports a graph into the folder `dataset`.

        `data` is a PyG `Data` or `HeteroData`. An attribute of it that a data set has no place for
        is an error, unless `drop` names it. `edges`, `features`, `labels`, `split`, `train`,
        `valid`, `test` and `triples` take paths, arrays, tensors and tables. `schema` takes a path,
        or a dict of the file's form, with any of those for its tables.
        """
        keywords = dict(options)
        if data is not None:
            inputs_of = inputs_of_hetero_data if hasattr(data, "node_types") else inputs_of_data
            keywords = inputs_of(data, drop, keywords)
        return self._run("import", dataset, keywords)

    @with_options("schema")
    def draft_schema(
        self, folder: PathLike, out: PathLike | None = None, **options: Unpack[k.SchemaOptions]
    ) -> Report:
        """Drafts the schema of a folder of tables. Its YAML is the result's "text"."""
        return self._run("schema", folder, {**options, "out": out})

    @with_options("append")
    def append(self, parent: PathLike, out: PathLike, **options: Unpack[k.AppendOptions]) -> Report:
        """Writes `out`, which is `parent` with more rows. They are given as to `import_graph`."""
        return self._run("append", parent, {**options, "out": out})

    @with_options("generate")
    def generate(self, dataset: PathLike, **options: Unpack[k.GenerateOptions]) -> Report:
        """Makes a synthetic data set in the folder `dataset`."""
        return self._run("generate", dataset, options)

    @with_options("partition")
    def partition(self, dataset: PathLike, **options: Unpack[k.PartitionOptions]) -> Report:
        """Cuts a data set into balanced parts."""
        return self._run("partition", dataset, options)

    @with_options("train")
    def train(self, dataset: PathLike, out: PathLike, **options: Unpack[k.TrainOptions]) -> Report:
        """Trains a model on a data set, into the run folder `out`."""
        return self._run("train", dataset, {**options, "out": out})

    @with_options("embed")
    def embed(self, dataset: PathLike, out: PathLike, **options: Unpack[k.EmbedOptions]) -> Report:
        """Learns a vector for each node from the edges, into the run folder `out`."""
        return self._run("embed", dataset, {**options, "out": out})

    @overload
    def predict(
        self, run: PathLike, out: None = None, **options: Unpack[k.PredictOptions]
    ) -> Results: ...
    @overload
    def predict(
        self, run: PathLike, out: PathLike, **options: Unpack[k.PredictOptions]
    ) -> Report: ...
    @with_options("predict")
    def predict(
        self, run: PathLike, out: PathLike | None = None, **options: Unpack[k.PredictOptions]
    ) -> Report | Results:
        """Writes a run's predictions to the file `out`. Without one, returns `Results`."""
        return self._rows("predict", run, out, options)

    @overload
    def export(
        self, run: PathLike, out: None = None, **options: Unpack[k.ExportOptions]
    ) -> Results: ...
    @overload
    def export(
        self, run: PathLike, out: PathLike, **options: Unpack[k.ExportOptions]
    ) -> Report: ...
    @with_options("export")
    def export(
        self, run: PathLike, out: PathLike | None = None, **options: Unpack[k.ExportOptions]
    ) -> Report | Results:
        """Writes the nodes' embeddings to the file `out`. Without one, returns `Results`."""
        return self._rows("export", run, out, options)

    @with_options("evaluate")
    def evaluate(self, run: PathLike, **options: Unpack[k.EvaluateOptions]) -> Report:
        """Scores a run on a split, with no training."""
        return self._run("evaluate", run, options)

    @with_options("report")
    def report(self, run: PathLike, **options: Unpack[k.ReportOptions]) -> Report:
        """Writes a page of charts about a run. Its path is the result's "page"."""
        return self._run("report", run, options)

    def info(self, folder: PathLike) -> Report:
        """Describes a data set or a run."""
        return self._run("info", folder, {})

    def verify(self, folder: PathLike) -> Report:
        """Checks every byte of a data set or a run."""
        return self._run("verify", folder, {})
