"""The commands, as methods. Their keywords are the flags, so the manual describes both."""

import contextlib
import functools
import json
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from . import _core
from ._error import Error
from ._hetero import inputs_of_hetero_data
from ._inputs import inputs_of_data, is_path, to_files
from ._schema import SchemaFiles
from ._text import text_of

PathLike = str | os.PathLike[str]
Report = dict[str, Any]
FILE_LISTS = ("edges", "features", "triples")
GRAPH_INPUTS = (*FILE_LISTS, "labels", "split", "train", "valid", "test", "schema")
# The keywords that also take what is in memory.
INPUTS = {
    "import": GRAPH_INPUTS,
    "append": GRAPH_INPUTS,
    "predict": ("nodes", "pairs"),
    "export": ("nodes",),
}


class Progress(NamedTuple):
    stage: str
    unit: str
    done: int
    total: int  # 0 if it is unknown.


@functools.cache
def flags_of(command: str) -> dict[str, bool]:
    """Whether each of the command's flags is a switch."""
    try:
        text = _core.run([command.encode(), b"--help"], None, None)
    except Error as error:
        text = str(error)
    flags = re.findall(r"^ {1,12}(--[a-z][a-z0-9-]*)( \S)?", text, re.MULTILINE)
    return {flag: not value for flag, value in flags}


def list_of(value: Any) -> str:
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return ",".join(map(str, value)) if several else text_of(value)


def words_of(command: str, name: str, value: Any) -> list[str]:
    flag = "--" + name.rstrip("_").replace("_", "-")
    if name == "header" and isinstance(value, bool):
        value = "yes" if value else "no"
    if value is None or value is False:
        if flag not in flags_of(command):
            raise Error(f"{name}: `sluice {command}` has no flag {flag}", "usage")
        return [f"{flag}=false"] if value is False and flags_of(command)[flag] else []
    if value is True:
        return [f"{flag}=true"]
    if is_path(value):  # After a bare "=", the parser would take the next word as the value.
        return [f"{flag}={os.fspath(value)}"] if os.fspath(value) else [flag, ""]
    if isinstance(value, dict):
        return [f"{flag}=" + ",".join(f"{key}={list_of(item)}" for key, item in value.items())]
    if name in FILE_LISTS:
        return [f"{flag}={os.fspath(path)}" for path in value]
    return [f"{flag}={list_of(value)}"]


class Engine:
    """Runs jobs, one at a time, inside one budget for what it allocates.

    Each method takes its command's flags as keywords (`batch_size=512`, `fanout=[15, 10]`,
    `force=True`, `from_="parts.csv"`), and returns what `--json` prints. It releases the GIL.
    Ctrl-C, or an exception in a callback, stops the job as SIGINT would, and is then raised.
    """

    def __init__(
        self,
        memory: int | str | None = None,
        *,
        threads: int | None = None,
        io: str | None = None,
        scratch: PathLike | None = None,
        scratch_limit: int | str | None = None,
        progress: Callable[[Progress], object] | None = None,
        notice: Callable[[str], object] | None = None,
    ) -> None:
        self._flags: dict[str, Any] = {"memory": memory, "threads": threads, "io": io}
        self._flags |= {"scratch": scratch and os.fspath(scratch), "scratch_limit": scratch_limit}
        self._progress, self._notice = progress, notice
        self._turn = threading.Lock()
        self._thread = threading.local()

    def _calling(self, callback: Callable[[], object]) -> None:
        self._thread.in_callback = True
        try:
            callback()
        finally:
            self._thread.in_callback = False

    def _run(self, command: str, folder: PathLike, flags: dict[str, Any]) -> Report:
        """Inputs that are in memory go through a temporary folder."""
        names = [name for name in INPUTS.get(command, ()) if flags.get(name) is not None]
        if all(is_path(flags[name]) for name in names):
            return self._run_on_files(command, folder, flags)
        home = Path(str(self._flags["scratch"] or Path(flags.get("out", folder)).absolute().parent))
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="sluice-inputs-", dir=home) as inputs:
            schema = None
            if "schema" in names and not is_path(flags["schema"]):
                if not isinstance(flags["schema"], Mapping):
                    raise Error("schema must be the path of a YAML file, or a dict", "usage")
                schema = SchemaFiles(flags["schema"], Path(inputs).absolute())
                flags["schema"] = schema.path
            for name in names:
                files = to_files(flags[name], Path(inputs), name)
                flags[name] = files if name in FILE_LISTS else files[0]
            try:
                return self._run_on_files(command, folder, flags)
            except Error as error:
                text = schema.in_users_terms(str(error)) if schema else str(error)
                raise Error(text.replace(inputs + os.sep, ""), error.kind) from None

    def _run_on_files(self, command: str, folder: PathLike, flags: dict[str, Any]) -> Report:
        path = os.fspath(folder)
        words = [command, os.path.join(os.curdir, path) if path.startswith("-") else path]
        own = {name: value for name, value in self._flags.items() if value is not None}
        for name, value in (own | flags).items():
            words += words_of(command, name, value)
        is_job = command not in ("info", "report")
        if is_job and getattr(self._thread, "in_callback", False):
            raise Error("a callback cannot start a job on its own engine; use another", "usage")
        progress, notice = self._progress, self._notice
        with self._turn if is_job else contextlib.nullcontext():
            text = _core.run(
                [os.fsencode(word) for word in words],
                progress and (lambda *now: self._calling(lambda: progress(Progress(*now)))),
                notice and (lambda line: self._calling(lambda: notice(line))),
            )
        report: Report = json.loads(text)
        return report

    def import_graph(
        self, dataset: PathLike, data: Any = None, *, drop: str | Iterable[str] = (), **flags: Any
    ) -> Report:
        """`data` is a PyG `Data` or `HeteroData`. `edges`, `features`, `labels`, `split`, `train`,
        `valid`, `test` and `triples` take paths, arrays, tensors, and pandas or Arrow tables.
        `schema` takes a path, or a dict of the file's form, with any of those for its tables.

        An attribute of `data` that a data set has no place for is an error, unless `drop` names it.

        Those in memory are first written to a temporary folder, beside `dataset` or in `scratch`.
        """
        if data is not None:
            inputs_of = inputs_of_hetero_data if hasattr(data, "node_types") else inputs_of_data
            flags = inputs_of(data, drop, flags)
        return self._run("import", dataset, flags)

    def draft_schema(self, folder: PathLike, out: PathLike | None = None, **flags: Any) -> Report:
        """Drafts the schema of a folder of tables. Its YAML is the result's "text"."""
        return self._run("schema", folder, flags | {"out": out})

    def append(self, parent: PathLike, out: PathLike, **flags: Any) -> Report:
        """Writes `out`, which is `parent` with more rows. They are given as to `import_graph`."""
        return self._run("append", parent, flags | {"out": out})

    def generate(self, dataset: PathLike, **flags: Any) -> Report:
        return self._run("generate", dataset, flags)

    def partition(self, dataset: PathLike, **flags: Any) -> Report:
        return self._run("partition", dataset, flags)

    def train(self, dataset: PathLike, out: PathLike, **flags: Any) -> Report:
        return self._run("train", dataset, flags | {"out": out})

    def embed(self, dataset: PathLike, out: PathLike, **flags: Any) -> Report:
        return self._run("embed", dataset, flags | {"out": out})

    def predict(self, run: PathLike, out: PathLike, **flags: Any) -> Report:
        return self._run("predict", run, flags | {"out": out})

    def evaluate(self, run: PathLike, **flags: Any) -> Report:
        return self._run("evaluate", run, flags)

    def export(self, run: PathLike, out: PathLike, **flags: Any) -> Report:
        return self._run("export", run, flags | {"out": out})

    def report(self, run: PathLike, **flags: Any) -> Report:
        return self._run("report", run, flags)

    def info(self, folder: PathLike) -> Report:
        return self._run("info", folder, {})

    def verify(self, folder: PathLike) -> Report:
        return self._run("verify", folder, {})
