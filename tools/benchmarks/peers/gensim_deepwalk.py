#!/usr/bin/env python3
"""DeepWalk with gensim, and the usual score for any embedding of a multi-label graph.

FOLDER holds edges.csv.gz (src,dst), labels.csv (node,label) and split.csv (node,split).
The recipe: 10 walks of 40 nodes from each node, window 10 (shrunk at random), 128 dimensions,
5 negatives, one pass, 2 threads. The score: one-vs-rest logistic regression on the train split;
each test node takes its top k labels, k being how many it has.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from gensim.models import KeyedVectors, Word2Vec
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier


def table(path: Path, dtype: Any = np.int64) -> Any:
    return np.loadtxt(path, dtype, delimiter=",", skiprows=1)


def train(folder: Path, seed: int) -> tuple[Any, float]:
    """The time leaves out reading the edges, and turning the walks into lists of words."""
    src, dst = table(folder / "edges.csv.gz").T
    graph = scipy.sparse.csr_matrix((np.ones(2 * len(src)), (np.r_[src, dst], np.r_[dst, src])))
    degree, random, start = np.diff(graph.indptr), np.random.default_rng(seed), time.monotonic()
    steps = [random.permutation(np.tile(np.flatnonzero(degree), 10))]
    for _ in range(39):
        steps.append(graph.indices[graph.indptr[steps[-1]] + random.integers(degree[steps[-1]])])
    walking = time.monotonic() - start
    walks = np.stack(steps, axis=1).astype(str).tolist()
    start = time.monotonic()
    recipe = {"vector_size": 128, "window": 10, "sg": 1, "negative": 5, "min_count": 0, "sample": 0}
    model = Word2Vec(walks, epochs=1, workers=2, seed=seed + 1, **recipe)
    return model.wv, walking + time.monotonic() - start


def micro_f1(folder: Path, vectors: Any) -> float:
    nodes, labels = table(folder / "labels.csv").T
    rows = table(folder / "split.csv", str)
    truth = np.zeros((len(rows), labels.max() + 1), bool)
    truth[nodes, labels] = True
    absent = np.zeros(vectors.vector_size)
    nodes = map(str, range(len(truth)))
    x = np.stack([vectors[node] if vectors.has_index_for(node) else absent for node in nodes])
    fit, test = (rows[rows[:, 1] == name, 0].astype(int) for name in ("train", "test"))
    classifier = OneVsRestClassifier(LogisticRegression(max_iter=500)).fit(x[fit], truth[fit])
    top = (-classifier.decision_function(x[test])).argsort(1).argsort(1) < truth[test].sum(
        1, keepdims=True
    )
    return float(f1_score(truth[test], top, average="micro"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("--score", type=Path, help="a word2vec text file made elsewhere")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.score:
        vectors, seconds = KeyedVectors.load_word2vec_format(args.score), None
    else:
        vectors, seconds = train(args.folder, args.seed)
    print(json.dumps({"micro_f1": micro_f1(args.folder, vectors), "seconds": seconds}))


if __name__ == "__main__":
    main()
