"""Writes sluice/_keywords.py, which tells type checkers and editors each method's keywords.

They come from the option tables of the built package, which must be on the path.
"""

import sys
from pathlib import Path

import sluice
from sluice._options import listed_options

HEAD = """# Written by tools/dev/write_keywords.py from the option tables. `make format` runs it.
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

from ._inputs import PathLike
from ._text import Time
"""


def stub() -> str:
    lines = [HEAD]
    for method in vars(sluice.Engine).values():
        if command := getattr(method, "command", None):
            lines.append(f"class {command.title()}Options(TypedDict, total=False):")
            for option in listed_options(command, method):
                lines.append(f"    {option.keyword}: {option.annotation(command)}")
            lines.append("")
    return "\n".join(lines).replace("'", '"')


if __name__ == "__main__":
    default = Path(__file__).parent.parent / "python/sluice/_keywords.py"
    Path(sys.argv[1] if len(sys.argv) > 1 else default).write_text(stub())
