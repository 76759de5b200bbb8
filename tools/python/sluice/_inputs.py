"""From arrays and tables in memory to files that `sluice import` reads."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from ._error import Error

MASKS = {"train": "train_mask", "valid": "val_mask", "test": "test_mask"}


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def to_numpy(value: Any) -> Any:
    if not hasattr(value, "detach"):
        return np.asarray(value)
    value = value.detach().cpu().to_dense()
    return (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy()


def inputs_of_data(data: Any) -> dict[str, Any]:
    """Of a PyG `Data`."""
    if hasattr(data, "node_types") or getattr(data, "edge_index", None) is None:
        raise Error(
            "`data` must be a PyG Data with an edge_index and one type of node; "
            "give files, arrays and tables by keyword, such as edges=",
            "usage",
        )
    inputs = {"edges": to_numpy(data.edge_index).T, "node_count": data.num_nodes}
    weights = getattr(data, "edge_weight", None)
    # Two edges alone could be read either way round, unless the columns have names.
    if weights is not None or data.num_edges <= 2:
        inputs["edges"] = dict(zip(("src", "dst"), to_numpy(data.edge_index), strict=True))
    if weights is not None:
        inputs["edges"]["weight"] = to_numpy(weights)
    names = {"features": "x", "labels": "y"} | MASKS
    return inputs | {flag: getattr(data, name, None) for flag, name in names.items()}


def to_files(value: Any, folder: Path, name: str) -> list[Any]:
    """Paths stay as they are. Anything else is written under `folder`."""
    several = isinstance(value, list) and all(
        is_path(v) or getattr(v, "shape", None) for v in value
    )
    values = value if several and name in ("edges", "features", "triples") else [value]
    return [
        to_file(one, folder / f"{name}-{i}" if i else folder / name) for i, one in enumerate(values)
    ]


def without_index(table: Any, name: str) -> Any:
    """A named index of pandas becomes a column. Any other must not look as if it held the ids."""
    if any(table.index.names):
        return table.reset_index()
    by_position = name.startswith(("features", "labels", "split"))
    if by_position and not np.array_equal(table.index, np.arange(len(table))):
        raise Error(
            f"{name}: its index has no name, and is not 0, 1, 2 and so on; use it as the ids with "
            '.rename_axis("id"), or drop it with .reset_index(drop=True)',
            "input",
        )
    return table.reset_index(drop=True)


def to_file(value: Any, stem: Path) -> Any:
    if is_path(value):
        return value
    if hasattr(value, "reset_index"):
        value = without_index(value, stem.name)
    if isinstance(value, dict) or hasattr(value, "columns") or hasattr(value, "schema"):
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            table = pa.table(value)
        except pa.ArrowException as error:
            raise Error(f"{stem.name}: {error}", "input") from error
        pq.write_table(  # type: ignore[no-untyped-call]
            table, stem.with_suffix(".parquet"), compression="none", row_group_size=1 << 16
        )
        return stem.with_suffix(".parquet")
    array = to_numpy(value)
    np.save(stem.with_suffix(".npy"), array.astype(str) if array.dtype == object else array)
    return stem.with_suffix(".npy")
