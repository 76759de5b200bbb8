"""The commands, as methods. Their keywords are the flags, so the manual describes both."""

import contextlib
import functools
import json
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from . import _core
from ._error import Error
from ._inputs import inputs_of_data, is_path, to_files

PathLike = str | os.PathLike[str]
Report = dict[str, Any]
FILE_LISTS = ("edges", "features", "triples")
# The keywords that also take arrays and tables.
INPUTS = {
    "import": (*FILE_LISTS, "labels", "split", "train", "valid", "test"),
    "predict": ("nodes", "pairs"),
    "export": ("nodes",),
}


class Progress(NamedTuple):
    stage: str
    unit: str
    done: int
    total: int  # 0 if it is unknown.


@functools.cache
def flags_of(command: str) -> set[str]:
    try:
        text = _core.run([command.encode(), b"--help"], None, None)
    except Error as error:
        text = str(error)
    return set(re.findall(r"--[a-z][a-z0-9-]*", text))


def words_of(command: str, name: str, value: Any) -> list[str]:
    flag = "--" + name.rstrip("_").replace("_", "-")
    if name == "header" and isinstance(value, bool):
        value = "yes" if value else "no"
    if value is None or value is False:
        if flag not in flags_of(command):
            raise Error(f"{name}: `sluice {command}` has no flag {flag}", "usage")
        return []
    if value is True:
        return [f"{flag}=true"]
    if is_path(value):
        return [f"{flag}={os.fspath(value)}"]
    if isinstance(value, dict):
        return [f"{flag}=" + ",".join(f"{key}={item}" for key, item in value.items())]
    if not isinstance(value, Iterable):
        return [f"{flag}={value}"]
    if name in FILE_LISTS:
        return [f"{flag}={os.fspath(path)}" for path in value]
    return [f"{flag}=" + ",".join(map(str, value))]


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
            for name in names:
                files = to_files(flags[name], Path(inputs), name)
                flags[name] = files if name in FILE_LISTS else files[0]
            try:
                return self._run_on_files(command, folder, flags)
            except Error as error:
                raise Error(str(error).replace(inputs + os.sep, ""), error.kind) from None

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
        """`data` is a PyG `Data`. `edges`, `features`, `labels`, `split`, `train`, `valid`, `test`
        and `triples` take paths, arrays, tensors, and pandas or Arrow tables.

        An attribute of `data` that a data set has no place for is an error, unless `drop` names it.

        Those in memory are first written to a temporary folder, beside `dataset` or in `scratch`.
        """
        return self._run(
            "import", dataset, flags if data is None else inputs_of_data(data, drop, flags)
        )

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

    def export(self, run: PathLike, out: PathLike, **flags: Any) -> Report:
        return self._run("export", run, flags | {"out": out})

    def report(self, run: PathLike, **flags: Any) -> Report:
        return self._run("report", run, flags)

    def info(self, folder: PathLike) -> Report:
        return self._run("info", folder, {})

    def verify(self, folder: PathLike) -> Report:
        return self._run("verify", folder, {})
