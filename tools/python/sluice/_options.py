"""The library's tables of options, as Python's keywords: their names, types and documentation."""

import functools
import inspect
import keyword
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from . import _core
from ._error import Error
from ._inputs import is_path
from ._text import text_of

Method = TypeVar("Method", bound=Callable[..., Any])

GRAPH_INPUTS = ("edges", "features", "triples", "labels", "split", "train", "valid", "test")
# The keywords that take arrays and tables as well as paths.
INPUTS = {
    "import": (*GRAPH_INPUTS, "schema"),
    "append": (*GRAPH_INPUTS, "schema"),
    "predict": ("nodes", "pairs", "candidates"),
    "evaluate": ("candidates",),
}
# Flags that mean nothing to a Python program. They are taken, and not listed.
UNLISTED = ("--json", "--alone")
CONFIG = ("--config", "PATH", "Read more options from a TOML file; keywords win", "", "Reporting")
# Python's type for each way in which a table writes a value. Any other is text.
TYPES = {
    "N": "int",
    "K": "int",
    "X": "float",
    "SIZE": "int | str",
    "PATH": "PathLike",
    "LIST": "Iterable[int | float | str] | int | str",
    "X,X,X": "Iterable[float] | str",
    "A,B,C..F": "Iterable[int | str] | int | str",
    "COLUMN": "int | str",
    "TYPE=LIST": "Mapping[str, Iterable[int]] | str",
    "nodes,edges,train": "Iterable[str] | str",
    "yes|no": "bool",
}
PYG_NAMES = {"num_neighbors": "fanout", "num_layers": "fanout", "hidden_channels": "hidden"}
TYPES_BY_FLAG = {"--at": "Time", "--unlabelled": "int | str"}


class Option(NamedTuple):
    flag: str  # Such as "--batch-size". A positional argument has a name without dashes.
    spelling: str  # How the table writes the value: "N", "SIZE", "fp32|bf16".
    help: str
    default: str
    section: str
    switch: bool = False
    repeated: bool = False
    speed_only: bool = False

    @property
    def keyword(self) -> str:
        name = self.flag.removeprefix("--").replace("-", "_")
        return name + "_" if keyword.iskeyword(name) else name

    def annotation(self, command: str) -> str:
        if self.keyword in INPUTS.get(command, ()):
            return "Any"
        if self.switch:
            return "bool | None"
        known = TYPES_BY_FLAG.get(self.flag) or TYPES.get(self.spelling)
        if known is None and "|" in self.spelling:
            known = f"Literal{self.spelling.split('|')}"
        if known is None:
            return "str | None"
        # An option that is repeated may be limited to one input, as in "edges=yes".
        return (
            f"{known} | str | None" if self.repeated and "str" not in known else f"{known} | None"
        )

    def texts_of(self, value: Any) -> list[str]:
        """What the table's setter takes for a value. No text leaves the option as it is."""
        if value is None:
            return []
        if self.switch:
            if not isinstance(value, int | np.bool_) and value not in ("true", "false"):
                raise Error(f"{self.keyword} is {value!r}, and must be True or False", "usage")
            return ["true" if value and value != "false" else "false"]
        if isinstance(value, bool) and self.spelling == "yes|no":
            return ["yes" if value else "no"]
        if isinstance(value, bool):
            return ["true"] if value else []
        if is_path(value):
            return [os.fspath(value)]
        if isinstance(value, Mapping):
            return [",".join(f"{key}={list_of(item)}" for key, item in value.items())]
        if self.repeated and self.spelling == "PATH":
            return [os.fspath(path) for path in value]
        return [list_of(value)]


def list_of(value: Any) -> str:
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return ",".join(map(str, value)) if several else text_of(value)


@functools.cache
def options_of(command: str) -> tuple[Option, ...]:
    """The command's options. The first is its positional argument."""
    return (*(Option(*row) for row in _core.options_of(command)), Option(*CONFIG))


def add_keywords(error: Error, command: str) -> None:
    """Adds a note that gives Python's keyword for each of the command's flags in the message."""
    keywords = {option.flag: option.keyword for option in options_of(command)}
    flags = dict.fromkeys(re.findall(r"--[a-z][a-z0-9-]*", str(error)))
    if named := [f"{flag} is {keywords[flag]}=" for flag in flags if flag in keywords]:
        error.add_note(f"In Python, {', '.join(named)}")


def listed_options(command: str, method: Callable[..., Any]) -> list[Option]:
    """Those that `method` takes as `**options`."""
    own = inspect.signature(inspect.unwrap(method)).parameters
    return [
        option
        for option in options_of(command)[1:]
        if option.flag not in UNLISTED and option.keyword not in own
    ]


def settings_of(command: str, folder: Any, keywords: Mapping[str, Any]) -> dict[str, list[bytes]]:
    """The settings of a job, by flag."""
    first, *options = options_of(command)
    by_name = {option.keyword.rstrip("_"): option for option in options}
    if not is_path(folder):
        advice = "; import data that is in memory with import_graph" * (first.flag != "RUN")
        raise Error(f"{first.flag.lower()} must be the path of a folder{advice}", "usage")
    texts = {first.flag: [os.fspath(folder)]}
    for name, value in keywords.items():
        option = by_name.get(name.rstrip("_"))
        if option is None:
            nearest = _core.nearest(name, [option.keyword for option in options])
            if PYG_NAMES.get(name) in by_name:
                nearest = PYG_NAMES[name]
            advice = f"did you mean {nearest}?" if nearest else "see the method's help()"
            flag = "--" + name.replace("_", "-")
            raise Error(f"{name}: `sluice {command}` has no flag {flag}; {advice}", "usage")
        texts[option.flag] = option.texts_of(value)
    return {flag: list(map(os.fsencode, some)) for flag, some in texts.items() if some}


def describe(options: Iterable[Option]) -> str:
    lines, section = [], None
    for option in options:
        if option.section != section:
            section = option.section
            lines += ["", f"{section}:"]
        default = f" [{option.default}]" if option.default else ""
        text = f"{option.keyword}: {'(speed) ' * option.speed_only}{option.help}{default}"
        lines += textwrap.wrap(text, 100, initial_indent=" " * 4, subsequent_indent=" " * 8)
    return "\n".join(lines)


class Annotation(str):
    """Shows in a signature without quotes."""

    __repr__ = str.__str__


def with_options(command: str) -> Callable[[Method], Method]:
    """Puts the command's options in a method's signature, in place of `**options`, and in its
    docstring."""

    def decorate(method: Method) -> Method:
        @functools.wraps(method)
        def documented(*arguments: Any, **keywords: Any) -> Any:
            return method(*arguments, **keywords)

        options, signature = listed_options(command, method), inspect.signature(method)
        *own, _ = signature.parameters.values()
        only = inspect.Parameter.KEYWORD_ONLY
        more = [
            inspect.Parameter(
                one.keyword, only, default=None, annotation=Annotation(one.annotation(command))
            )
            for one in options
        ]
        vars(documented).update(__signature__=signature.replace(parameters=own + more))
        vars(documented).update(command=command)
        documented.__doc__ = f"{inspect.getdoc(method)}\n{describe(options)}"
        return documented  # type: ignore[return-value]

    return decorate
