"""A job's progress and notices, for a person at a terminal or in a notebook."""

import html
import importlib
import shutil
import sys
from typing import Any

from . import _core

ERASE_LINE = "\r\x1b[K"


class TerminalDisplay:
    """A bar on stderr, which each notice pushes down."""

    def show(self, line: str) -> None:
        self._write(line[: shutil.get_terminal_size().columns - 1])

    def say(self, notice: str) -> None:
        self._write(_core.printable(notice) + "\n")

    def close(self) -> None:
        self._write("")

    def _write(self, text: str) -> None:
        print(ERASE_LINE + text, end="", file=sys.stderr, flush=True)


class NotebookDisplay:
    """One output of the running cell, with the notices so far and then the bar."""

    def __init__(self) -> None:
        self._handle: Any = importlib.import_module("IPython.display").DisplayHandle()
        self._notices: list[str] = []
        # On the cell's own thread, since the job's threads belong to no cell.
        self._handle.display(self._bundle(""), raw=True)

    def show(self, line: str) -> None:
        self._handle.update(self._bundle(line), raw=True)

    def say(self, notice: str) -> None:
        self._notices.append(_core.printable(notice))
        self.show("")

    def close(self) -> None:
        self.show("")

    def _bundle(self, line: str) -> dict[str, str]:
        text = "\n".join([*self._notices, line]).strip()
        return {"text/plain": text, "text/html": f"<pre>{html.escape(text)}</pre>"}


def open_display() -> TerminalDisplay | NotebookDisplay | None:
    """None if nobody is watching, as when stderr is a file."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        return NotebookDisplay()
    return TerminalDisplay() if sys.stderr is not None and sys.stderr.isatty() else None
