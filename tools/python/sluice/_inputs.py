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
    value = value.detach().cpu()
    return (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy()


def inputs_of_data(data: Any) -> dict[str, Any]:
    """Of a PyG `Data`."""
    if hasattr(data, "node_types") or getattr(data, "edge_index", None) is None:
        raise Error("only a Data that has an edge_index, and one type of node, imports", "usage")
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
        is_path(v) or hasattr(v, "shape") and v.shape for v in value
    )  # noqa: RUF021
    values = value if several and name in ("edges", "features", "triples") else [value]
    return [
        to_file(one, folder / f"{name}-{i}" if i else folder / name) for i, one in enumerate(values)
    ]


def to_file(value: Any, stem: Path) -> Any:
    if is_path(value):
        return value
    if isinstance(value, dict) or hasattr(value, "columns") or hasattr(value, "schema"):
        import pyarrow as pa
        import pyarrow.parquet as pq

        # A named index of pandas becomes a column, and any other is left out.
        if hasattr(value, "reset_index"):
            named = any(value.index.names)
            value = pa.Table.from_pandas(value.reset_index(drop=not named), preserve_index=False)
        pq.write_table(
            pa.table(value),
            stem.with_suffix(".parquet"),
            compression="none",
            row_group_size=1 << 16,
        )
        return stem.with_suffix(".parquet")
    array = to_numpy(value)
    np.save(stem.with_suffix(".npy"), array.astype(str) if array.dtype == object else array)
    return stem.with_suffix(".npy")
