"""From a schema that is a dict, whose tables may be in memory, to the YAML that import reads."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from . import _core
from ._inputs import is_path
from ._lending import Lender
from ._text import text_of

Keys = tuple[str, ...]


def names_files(keys: Keys) -> bool:
    """Whether the value at this place of a schema is a table, or several."""
    match keys:
        case (_, _, "file" | "vectors") | ("tasks", _, "split", "train" | "valid" | "test"):
            return True
    return False


def place_of(keys: Keys) -> str:
    return "schema" + "".join(f"[{key!r}]" for key in keys)


def yaml_of(value: Any) -> str:
    """A value on one line. JSON is YAML, and its quotes keep any name as it is."""
    return json.dumps(
        value,
        ensure_ascii=False,
        default=lambda other: list(other) if isinstance(other, Iterable) else text_of(other),
    )


class LentSchema:
    """Lends `schema`, and each of its tables that is in memory, to a job."""

    def __init__(self, schema: Mapping[str, Any], lender: Lender) -> None:
        self._lender, self.path = lender, _core.MEMORY_FOLDER + "schema.yaml"
        self._places: dict[str, Keys] = {}  # What each line, and each lent table, stands for.
        lines = list(self._lines(schema, ()))
        self._places |= {f"{self.path}:{i}": keys for i, (keys, _) in enumerate(lines, 1)}
        self._places[self.path] = ()
        lender.add_file("schema.yaml", "".join(f"{text}\n" for _, text in lines).encode())

    def in_users_terms(self, message: str) -> str:
        """`message`, with places in the dict for the files and lines that the user never saw."""
        longest_first = sorted(self._places, key=len, reverse=True)
        pattern = "|".join(map(re.escape, longest_first))
        return re.sub(pattern, lambda found: place_of(self._places[found[0]]), message)

    def _lines(self, mapping: Mapping[str, Any], above: Keys) -> Iterator[tuple[Keys, str]]:
        for key, value in mapping.items():
            keys = (*above, str(key))
            start = f"{'  ' * len(above)}{yaml_of(keys[-1])}:"
            if names_files(keys):
                yield keys, f"{start} {yaml_of(self._files(value, keys))}"
            elif isinstance(value, Mapping) and value:
                yield keys, start
                yield from self._lines(value, keys)
            else:
                yield keys, f"{start} {yaml_of(value)}"

    def _files(self, value: Any, keys: Keys) -> Any:
        if isinstance(value, list) and keys[-1] != "vectors":
            return [self._files(one, keys) for one in value]
        if is_path(value):
            return os.fspath(Path(value).absolute())
        name = re.sub(r"\W", "-", f"{len(self._places)}-{keys[1]}"[:64], flags=re.ASCII)
        file = self._lender.path_of(value, name, place_of(keys))
        self._places[file] = keys
        return file
