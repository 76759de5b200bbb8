# Written by tools/dev/write_keywords.py from the option tables. `make format` runs it.
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

from ._inputs import PathLike
from ._text import Time


class ImportOptions(TypedDict, total=False):
    schema: Any
    edges: Any
    ogb: PathLike | None
    graphbolt: PathLike | None
    triples: Any
    undirected: bool | None
    directed: bool | None
    bipartite: bool | None
    same_nodes: bool | None
    node_count: int | None
    first_id: int | None
    text_ids: bool | None
    features: Any
    feature_scaling: Literal["none", "standard", "l1", "l2"] | None
    labels: Any
    label_kind: Literal["class", "multi-label", "real"] | None
    unlabelled: int | str | None
    split: Any
    train: Any
    valid: Any
    test: Any
    split_ratio: Iterable[float] | str | None
    seed: int | None
    ogb_split: str | None
    src_column: int | str | None
    dst_column: int | str | None
    weight_column: int | str | None
    relation_column: int | str | None
    id_column: int | str | None
    feature_columns: Iterable[int | str] | int | str | None
    categorical: Iterable[int | str] | int | str | None
    label_column: Iterable[int | str] | int | str | None
    label_id_column: int | str | None
    split_column: int | str | None
    split_id_column: int | str | None
    format: str | None
    separator: str | None
    header: bool | str | None
    skip_lines: int | str | None
    comments: str | None
    decimal: Literal["point", "comma"] | str | None
    encoding: str | None
    edge_axis: Literal["rows", "columns"] | str | None
    unknown_nodes: Literal["fail", "drop", "keep"] | None
    duplicate_nodes: Literal["fail", "first", "last"] | None
    missing_values: Literal["fail", "fill"] | None
    overflow: Literal["fail", "clamp"] | None
    ragged_rows: Literal["fail", "drop", "keep"] | None
    overlapping_splits: Literal["fail", "first", "last"] | None
    duplicate_weights: Literal["fail", "sum", "min", "max"] | None
    mixed_spellings: Literal["fail", "merge", "keep"] | None
    unlabelled_nodes: Literal["fail", "drop", "keep"] | None
    feature_type: Literal["f32", "f16", "bf16"] | None
    force: bool | None
    dry_run: bool | None
    memory: int | str | None
    threads: int | None
    io: Literal["auto", "uring", "pread", "mmap"] | None
    scratch: PathLike | None
    scratch_limit: int | str | None
    quiet: bool | None
    config: PathLike | None


class SchemaOptions(TypedDict, total=False):
    force: bool | None
    memory: int | str | None
    threads: int | None
    io: Literal["auto", "uring", "pread", "mmap"] | None
    scratch: PathLike | None
    scratch_limit: int | str | None
    quiet: bool | None
    config: PathLike | None


class AppendOptions(TypedDict, total=False):
    schema: Any
    edges: Any
    ogb: PathLike | None
    graphbolt: PathLike | None
    triples: Any
    undirected: bool | None
    directed: bool | None
    bipartite: bool | None
    same_nodes: bool | None
    node_count: int | None
    first_id: int | None
    text_ids: bool | None
    features: Any
    feature_scaling: Literal["none", "standard", "l1", "l2"] | None
    labels: Any
    label_kind: Literal["class", "multi-label", "real"] | None
    unlabelled: int | str | None
    split: Any
    train: Any
    valid: Any
    test: Any
    split_ratio: Iterable[float] | str | None
    seed: int | None
    ogb_split: str | None
    src_column: int | str | None
    dst_column: int | str | None
    weight_column: int | str | None
    relation_column: int | str | None
    id_column: int | str | None
    feature_columns: Iterable[int | str] | int | str | None
    categorical: Iterable[int | str] | int | str | None
    label_column: Iterable[int | str] | int | str | None
    label_id_column: int | str | None
    split_column: int | str | None
    split_id_column: int | str | None
    format: str | None
    separator: str | None
    header: bool | str | None
    skip_lines: int | str | None
    comments: str | None
    decimal: Literal["point", "comma"] | str | None
    encoding: str | None
    edge_axis: Literal["rows", "columns"] | str | None
    unknown_nodes: Literal["fail", "drop", "keep"] | None
    duplicate_nodes: Literal["fail", "first", "last"] | None
    missing_values: Literal["fail", "fill"] | None
    overflow: Literal["fail", "clamp"] | None
    ragged_rows: Literal["fail", "drop", "keep"] | None
    overlapping_splits: Literal["fail", "first", "last"] | None
    duplicate_weights: Literal["fail", "sum", "min", "max"] | None
    mixed_spellings: Literal["fail", "merge", "keep"] | None
    unlabelled_nodes: Literal["fail", "drop", "keep"] | None
    feature_type: Literal["f32", "f16", "bf16"] | None
    force: bool | None
    dry_run: bool | None
    memory: int | str | None
    threads: int | None
    io: Literal["auto", "uring", "pread", "mmap"] | None
    scratch: PathLike | None
    scratch_limit: int | str | None
    quiet: bool | None
    config: PathLike | None


class GenerateOptions(TypedDict, total=False):
    scale: float | None
    dim: int | None
    seed: int | None
    tables: bool | None
    rows: int | None
    days: int | None
    feature_type: Literal["f32", "f16", "bf16"] | None
    force: bool | None
    dry_run: bool | None
    memory: int | str | None
    threads: int | None
    io: Literal["auto", "uring", "pread", "mmap"] | None
    scratch: PathLike | None
    scratch_limit: int | str | None
    quiet: bool | None
    config: PathLike | None


class PartitionOptions(TypedDict, total=False):
    parts: int | None
    method: (
        Literal[
            "multilevel", "grem", "grem-frozen", "spring", "dbh", "greedy", "hdrf", "2ps-l", "hash"
        ]
        | None
    )
    from_: PathLike | None
    refine: bool | None
    chunk: float | None
    imbalance: float | None
    balance: Iterable[str] | str | None
    seed: int | None
    assignment: PathLike | None
    raw_text: bool | None
    out: PathLike | None
    halo_rows: bool | None
    force: bool | None
    dry_run: bool | None
    format: str | None
    separator: str | None
    header: bool | str | None
    skip_lines: int | str | None
    comments: str | None
    decimal: Literal["point", "comma"] | str | None
    encoding: str | None
    edge_axis: Literal["rows", "columns"] | str | None
    memory: int | str | None
    threads: int | None
    io: Literal["auto", "uring", "pread", "mmap"] | None
    scratch: PathLike | None
    scratch_limit: int | str | None
    quiet: bool | None
    config: PathLike | None


class TrainOptions(TypedDict, total=False):
    resume: bool | None
    force: bool | None
    dry_run: bool | None
    checkpoint_seconds: float | None
    init_from: PathLike | None
    task: Literal["node", "link"] | None
    model: Literal["sage", "gcn", "gat", "gin", "sgc", "none", "lightgcn", "history"] | None
    fanout: Iterable[int | float | str] | int | str | None
    hidden: int | None
    heads: int | None
    dropout: float | None
    layer_norm: bool | None
    residual: bool | None
    ignore_edge_weights: bool | None
    relations: bool | None
    bases: int | None
    inputs: Literal["auto", "features", "learned", "both"] | None
    dim: int | None
    table_lr: float | None
    optimiser: Literal["sgd", "momentum", "adagrad"] | None
    table_memory: int | str | None
    table_servers: Iterable[int | float | str] | int | str | None
    epochs: int | None
    patience: int | None
    batch_size: int | None
    lr: float | None
    weight_decay: float | None
    precision: Literal["fp32", "bf16", "tf32"] | None
    read_plan: Literal["auto", "passes", "packed", "sliced"] | None
    seed: int | None
    metric: (
        Literal[
            "auto",
            "accuracy",
            "micro-f1",
            "macro-f1",
            "roc-auc",
            "rmse",
            "mrr",
            "hits",
            "pr-auc",
            "mae",
            "recall",
            "ndcg",
        ]
        | None
    )
    class_weights: Iterable[int | float | str] | int | str | None
    target: str | None
    fanout_of: Mapping[str, Iterable[int]] | str | None
    temporal: Literal["latest", "uniform"] | None
    learned_types: Iterable[int | float | str] | int | str | None
    decoder: Literal["auto", "dot", "distmult", "complex", "transe"] | None
    negatives: int | None
    links_per_draw: int | None
    corrupt: Literal["both", "dst"] | None
    negatives_by: Literal["uniform", "popularity"] | None
    candidates: PathLike | None
    loss: Literal["softmax", "bpr"] | None
    temperature: float | None
    length_power: float | None
    regularise: float | None
    edge_split: Iterable[int | float | str] | int | str | None
    valid_edges: PathLike | None
    test_edges: PathLike | None
    valid_negatives: PathLike | None
    test_negatives: PathLike | None
    shared_negatives: bool | None
    eval_links: int | None
    hits: int | None
    given: str | None
    freeze: str | None
    format: str | None
    separator: str | None
    header: bool | str | None
    skip_lines: int | str | None
    comments: str | None
    decimal: Literal["point", "comma"] | str | None
    encoding: str | None
    edge_axis: Literal["rows", "columns"] | str | None
    strategy: Literal["exact", "partition", "push-pull"] | None
    sync: Literal["average", "sequential", "mixed", "auto"] | None
    mix: int | None
    sync_every: int | None
    halo_limit: int | None
    staleness: int | None
    feature_servers: Iterable[int | float | str] | int | str | None
    batch_servers: Iterable[int | float | str] | int | str | None
    fetch: Literal["rows", "sums"] | None
    group: int | None
    cache: int | str | None
    ranks: int | None
    no_consolidation: bool | None
    no_overlap: bool | None
    timeout: float | None
    tls: bool | None
    tls_ca: PathLike | None
    token_file: PathLike | None
    device: Iterable[int | float | str] | int | str | None
    device_memory: int | str | None
    memory: int | str | None
    threads: int | None
    io: Literal["auto", "uring", "pread", "mmap"] | None
    scratch: PathLike | None
    scratch_limit: int | str | None
    quiet: bool | None
    config: PathLike | None


class EmbedOptions(TypedDict, total=False):
    resume: bool | None
    force: bool | None
    dry_run: bool | None
    checkpoint_seconds: float | None
    init_from: PathLike | None
    method: Literal["deepwalk", "node2vec", "line"] | None
    walks: int | None
    walk_length: int | None
    window: int | None
    p: float | None
    q: float | None
    order: Literal["first", "second", "both"] | None
    samples: int | None
    ignore_edge_weights: bool | None
    dim: int | None
    negatives: int | None
    epochs: int | None
    lr: float | None
    seed: int | None
    optimiser: Literal["sgd", "momentum", "adagrad"] | None
    table_memory: int | str | None
    table_servers: Iterable[int | float | str] | int | str | None
    sweeps: int | None
    timeout: float | None
    tls: bool | None
    tls_ca: PathLike | None
    token_file: PathLike | None
    memory: int | str | None
    threads: int | None
    io: Literal["auto", "uring", "pread", "mmap"] | None
    scratch: PathLike | None
    scratch_limit: int | str | None
    quiet: bool | None
    config: PathLike | None


class PredictOptions(TypedDict, total=False):
    dataset: PathLike | None
    other_edges: bool | None
    raw_text: bool | None
    force: bool | None
    dry_run: bool | None
    embeddings: bool | None
    scores: bool | None
    split: Literal["train", "valid", "test"] | None
    nodes: Any
    fanout: Iterable[int | float | str] | int | str | None
    batch_size: int | None
    seed: int | None
    type: str | None
    at: Time | None
    time_column: str | None
    pairs: Any
    top: int | None
    keep_known: bool | None
    candidates: Any
    format: str | None
    separator: str | None
    header: bool | str | None
    skip_lines: int | str | None
    comments: str | None
    decimal: Literal["point", "comma"] | str | None
    encoding: str | None
    edge_axis: Literal["rows", "columns"] | str | None
    device: Iterable[int | float | str] | int | str | None
    device_memory: int | str | None
    memory: int | str | None
    threads: int | None
    io: Literal["auto", "uring", "pread", "mmap"] | None
    scratch: PathLike | None
    scratch_limit: int | str | None
    quiet: bool | None
    config: PathLike | None


class ExportOptions(TypedDict, total=False):
    dataset: PathLike | None
    other_edges: bool | None
    raw_text: bool | None
    force: bool | None
    dry_run: bool | None
    type: str | None
    at: Time | None
    device: Iterable[int | float | str] | int | str | None
    device_memory: int | str | None
    memory: int | str | None
    threads: int | None
    io: Literal["auto", "uring", "pread", "mmap"] | None
    scratch: PathLike | None
    scratch_limit: int | str | None
    quiet: bool | None
    config: PathLike | None


class EvaluateOptions(TypedDict, total=False):
    split: Literal["train", "valid", "test"] | None
    dataset: PathLike | None
    other_edges: bool | None
    other_nodes: bool | None
    batch_size: int | None
    candidates: Any
    device: Iterable[int | float | str] | int | str | None
    device_memory: int | str | None
    memory: int | str | None
    threads: int | None
    io: Literal["auto", "uring", "pread", "mmap"] | None
    scratch: PathLike | None
    scratch_limit: int | str | None
    quiet: bool | None
    config: PathLike | None


class ReportOptions(TypedDict, total=False):
    out: PathLike | None
    force: bool | None
    memory: int | str | None
    threads: int | None
    io: Literal["auto", "uring", "pread", "mmap"] | None
    scratch: PathLike | None
    scratch_limit: int | str | None
    quiet: bool | None
    config: PathLike | None
