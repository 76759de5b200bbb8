"""Arguments of the loader and the predictor, for which the module's own errors are unreadable."""

import operator
from typing import Any

from ._error import Error
from ._inputs import is_path


def whole(name: str, value: Any, least: int, bits: int = 31) -> int:
    if not hasattr(value, "__index__") or not least <= value < 1 << bits:
        raise Error(f"{name} is {value!r}, and must be a whole number from {least}", "usage")
    return operator.index(value)


def fanout_of(name: str, hops: Any) -> list[int]:
    if isinstance(hops, str | dict) or not hasattr(hops, "__iter__"):
        raise Error(f"{name} must be a list with a number for each hop, or -1 for all", "usage")
    return [-1 if hop == "all" else whole(f"a hop of {name}", hop, -1) for hop in hops]


def check_folder(name: str, value: Any, maker: str) -> None:
    if not is_path(value):
        raise Error(f"{name} must be the path of a folder that Engine.{maker} has made", "usage")
