"""Predictions and embeddings that stay in memory."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._inputs import import_pyarrow


class Results(Mapping[str, NDArray[Any]]):
    """The columns that a Parquet file of the results would have, as NumPy arrays by name.

    An embedding is one array, with a row for each node. `pyarrow.table`, Polars and DuckDB take
    this object as it is. `report` holds what the job would otherwise have returned.
    """

    def __init__(self, columns: Sequence[Any], report: dict[str, Any]) -> None:
        self._columns = {name: rest for name, *rest in columns}
        self._texts: dict[str, NDArray[Any]] = {}
        self.report = report

    def __getitem__(self, name: str) -> NDArray[Any]:
        values, width, offsets = self._columns[name]
        if offsets is None:
            return np.asarray(values.reshape(-1, width) if width else values)
        if name not in self._texts:
            text, spans = values.tobytes(), itertools.pairwise(offsets.tolist())
            words = [text[start:end].decode(errors="backslashreplace") for start, end in spans]
            self._texts[name] = np.array(words, object)
        return self._texts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        """The number of columns."""
        return len(self._columns)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """Without this, `pandas.DataFrame(results)` would quietly hold the columns' names."""
        raise TypeError("Results has several columns; take one by name, or call to_pandas()")

    def __repr__(self) -> str:
        return f"<sluice.Results with the columns {', '.join(self)}>"

    def to_arrow(self) -> Any:
        """A `pyarrow.Table`, which shares this object's memory."""
        pa = import_pyarrow("to_arrow")
        arrays = {}
        for name, (values, width, offsets) in self._columns.items():
            if offsets is not None:
                buffers = pa.py_buffer(offsets), pa.py_buffer(values)
                arrays[name] = pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)
            elif width:
                arrays[name] = pa.FixedSizeListArray.from_arrays(pa.array(values), width)
            else:
                is_time = values.dtype.kind == "M"
                arrays[name] = pa.array(values, pa.timestamp("us", "UTC") if is_time else None)
        return pa.table(arrays)

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame`."""
        return self.to_arrow().to_pandas()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)
