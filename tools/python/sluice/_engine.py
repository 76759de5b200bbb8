"""The commands, as methods. Their keywords are the flags, so the manual describes both."""

import json
import os
import tempfile
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from . import _core
from ._inputs import inputs_of_data, is_path, to_files

PathLike = str | os.PathLike[str]
Report = dict[str, Any]
FILE_LISTS = ("edges", "features", "triples")
INPUTS = (*FILE_LISTS, "labels", "split", "train", "valid", "test")


class Progress(NamedTuple):
    stage: str
    unit: str
    done: int
    total: int  # 0 if it is unknown.


def words_of(name: str, value: Any) -> list[str]:
    flag = "--" + name.rstrip("_").replace("_", "-")
    if value is None or value is False:
        return []
    if value is True:
        return [flag]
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
    `force=True`, `from_="parts.csv"`), and returns what `--json` prints. It releases the GIL. Ctrl-C,
    or an exception in a callback, stops the job as SIGINT stops the command, and is then raised.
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
        self._flags = {"memory": memory, "threads": threads, "io": io}
        self._flags |= {"scratch": scratch and os.fspath(scratch), "scratch_limit": scratch_limit}
        self._progress, self._notice = progress, notice
        self._turn = threading.Lock()

    def _run(self, command: str, folder: PathLike, flags: dict[str, Any]) -> Report:
        words = [
            command,
            os.path.join(os.curdir, folder)
            if os.fspath(folder).startswith("-")
            else os.fspath(folder),
        ]
        words += [
            word for name, value in (self._flags | flags).items() for word in words_of(name, value)
        ]
        progress = self._progress
        with self._turn:
            text = _core.run(
                [os.fsencode(word) for word in words],
                None if progress is None else lambda *now: progress(Progress(*now)),
                self._notice,
            )
        report: Report = json.loads(text)
        return report

    def import_graph(self, dataset: PathLike, data: Any = None, **flags: Any) -> Report:
        """`data` is a PyG `Data`. `edges`, `features`, `labels`, `split`, `train`, `valid`, `test`
        and `triples` take paths, arrays, tensors, and pandas or Arrow tables.

        Those in memory are first written to a temporary folder, beside `dataset` or in `scratch`.
        """
        flags = ({} if data is None else inputs_of_data(data)) | flags
        home = Path(str(self._flags["scratch"] or Path(dataset).absolute().parent))
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="sluice-inputs-", dir=home) as folder:
            for name in INPUTS:
                if flags.get(name) is not None:
                    files = to_files(flags[name], Path(folder), name)
                    flags[name] = files if name in FILE_LISTS else files[0]
            return self._run("import", dataset, flags)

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
