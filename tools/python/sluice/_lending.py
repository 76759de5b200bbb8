"""Arrays and tables that a job reads where they are, each under a path of its own."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core
from ._error import Error
from ._inputs import import_pyarrow, is_path, to_numpy

# The formats of Arrow's C data interface, by NumPy's type.
ARROW_FORMATS = {
    np.dtype(name): letters
    for name, letters in (
        dict(zip(("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"), "csilCSIL", strict=True))
        | {"f2": "e", "f4": "f", "f8": "g", "?": "b"}
        | {f"M8[{unit}]": f"ts{unit[0]}:" for unit in ("s", "ms", "us", "ns")}
    ).items()
}


def without_index(table: Any, name: str) -> Any:
    """A named index of pandas becomes a column. Any other must not look as if it held the ids."""
    if any(table.index.names):
        return table.reset_index()
    is_mask = table.ndim == 1 and table.dtype.kind == "b"
    by_position = is_mask or name.startswith(("features", "labels", "split"))
    if by_position and not np.array_equal(table.index, np.arange(len(table))):
        raise Error(
            f"{name}: its index has no name, and is not 0, 1, 2 and so on; use it as the ids with "
            '.rename_axis("id"), or drop it with .reset_index(drop=True)',
            "input",
        )
    return table.reset_index(drop=True)


def is_table(value: Any) -> bool:
    """A lone column of Polars or Arrow has a stream too, and is an array."""
    if isinstance(value, Mapping) or hasattr(value, "columns") or hasattr(value, "schema"):
        return True
    return hasattr(value, "__arrow_c_stream__") and not hasattr(value, "__array__")


def bytes_of(array: Any) -> Any:
    """The array's bytes in C order. They are copied only if they are not in that order."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def npy_pieces(array: Any) -> list[Any]:
    """The header and the values of an .npy file."""
    facts, header = np.lib.format.header_data_from_array_1_0(array), io.BytesIO()
    np.lib.format.write_array_header_2_0(header, facts)
    return [header.getvalue(), bytes_of(array.T if facts["fortran_order"] else array)]


def arrow_column(array: Any) -> tuple[str, int, list[Any]] | None:
    """The format, length and buffers of a flat NumPy array of numbers, times or text. Otherwise
    None."""
    if type(array) is not np.ndarray or array.ndim != 1:
        return None

    def bits(mask: Any) -> Any:
        return np.packbits(mask, bitorder="little")

    if array.dtype in ARROW_FORMATS:
        valid = bits(~np.isnat(array)) if array.dtype.kind == "M" else None
        values = bits(array) if array.dtype == bool else bytes_of(array)
        return ARROW_FORMATS[array.dtype], len(array), [valid, values]
    words = array.tolist()
    if array.dtype.kind not in "UO" or not all(isinstance(word, str | None) for word in words):
        return None
    # Import reads empty text as a null.
    texts = [(word or "").encode() for word in words]
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int64)
    return "U", len(array), [None, bytes_of(offsets), b"".join(texts)]


def arrow_stream(table: Any, name: str) -> Any:
    """What `_core.run` takes for a table. A dict of plain arrays needs no pyarrow."""
    if isinstance(table, dict):
        columns = [arrow_column(values) for values in table.values()]
        plain = [column for column in columns if column is not None]
        if len(plain) == len(table) and len({length for _, length, _ in plain}) == 1:
            return [(str(key), *column) for key, column in zip(table, plain, strict=True)]
    elif hasattr(table, "read_all"):  # Its batches may come from code that needs this thread.
        return table.read_all().__arrow_c_stream__()
    elif hasattr(table, "__arrow_c_stream__") and not hasattr(table, "reset_index"):
        return table.__arrow_c_stream__()
    pa = import_pyarrow(f"{name}, which is a {type(table).__name__},")
    try:
        return pa.table(table).__arrow_c_stream__()
    except (pa.ArrowException, TypeError) as error:
        raise Error(f"{name}: {error}", "input") from error


class Lender:
    """The inputs of one job that are in memory."""

    def __init__(self) -> None:
        self.files: dict[str, list[Any]] = {}
        self.tables: dict[str, Any] = {}

    def add_file(self, name: str, *pieces: Any) -> str:
        """Lends the file that consists of these buffers, and returns its path."""
        self.files[name] = list(pieces)
        return _core.MEMORY_FOLDER + name

    def path_of(self, value: Any, name: str, label: str) -> Any:
        """A path stays as it is. Anything else is lent as `name`. Errors here call it `label`."""
        if is_path(value):
            return value
        if hasattr(value, "reset_index"):
            value = without_index(value, label)
        if is_table(value):
            self.tables[name] = arrow_stream(value, label)
            return _core.MEMORY_FOLDER + name
        array = to_numpy(value)
        return self.add_file(
            name, *npy_pieces(array.astype(str) if array.dtype.hasobject else array)
        )

    def paths_of(self, value: Any, name: str) -> list[Any]:
        """As `path_of`, for a keyword that also takes a list of inputs."""
        several = isinstance(value, list) and all(
            is_path(one) or is_table(one) or getattr(one, "shape", None) for one in value
        )
        values = value if several else [value]
        names = [f"{name}-{i}" if i else name for i in range(len(values))]
        return [self.path_of(one, own, own) for one, own in zip(values, names, strict=True)]
