"""Python's values as the text that a flag, or a cell of a CSV file, would hold."""

import datetime
from typing import Any

import numpy as np

from ._inputs import to_numpy

Time = str | float | datetime.date | np.datetime64
MISSING = ("nan", "NaN", "NaT", "<NA>")  # How NumPy's, pandas' and Decimal's missing values print.


def text_of(value: Any) -> str:
    """A time becomes ISO 8601. It is in UTC unless it has a zone."""
    return str(value.isoformat() if isinstance(value, datetime.date) else value)


def cell_of(value: Any) -> str:
    """Empty for a missing value."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple) or hasattr(value, "shape"):
        value = to_numpy(value)[()]
    if isinstance(value, np.ndarray):
        return "[" + ", ".join(map(str, value.astype(float).ravel())) + "]"
    if value is None or str(value) in MISSING:
        return ""
    # pandas makes floats of a column of integer keys that has a gap.
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return text_of(value)
