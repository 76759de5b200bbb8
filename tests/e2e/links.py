"""Small graphs with communities, and the plain arithmetic that scores their links."""

import csv

import numpy as np
from safetensors.numpy import load_file

GROUPS = 8


def name(node):
    return f"n{node}"


def make_edges(nodes, count, seed=0):
    """Distinct pairs with no loops. Nine in ten stay in a group, which is a node's remainder."""
    random = np.random.default_rng(seed)
    src = random.integers(0, nodes, count)
    near = (src + GROUPS * random.integers(1, nodes // GROUPS, count)) % nodes
    dst = np.where(random.random(count) < 0.9, near, random.integers(0, nodes, count))
    return sorted({(min(s, d), max(s, d)) for s, d in zip(src, dst, strict=True) if s != d})


def write(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def read(path):
    with path.open() as file:
        return list(csv.reader(file))[1:]


def make_social(sluice, folder, nodes=640):
    """Undirected, with text ids, labels and no features."""
    folder.mkdir(exist_ok=True)
    edges = [(name(s), name(d)) for s, d in make_edges(nodes, 8 * nodes)]
    labels = [(name(node), node % GROUPS) for node in range(nodes)]
    flags = ["--edges", write(folder / "edges.csv", "src,dst", edges), "--undirected"]
    flags += ["--labels", write(folder / "labels.csv", "node,label", labels)]
    sluice("import", folder / "data", *flags, "--split-ratio", "0.3,0.2,0.5")
    return folder / "data"


def make_triples(sluice, folder, nodes=320):
    """Relation r leads r groups on. Returns the data set and its three lists of triples."""
    random = np.random.default_rng(1)
    src, rel = random.integers(0, nodes, 5000), random.integers(0, 3, 5000)
    dst = (src + rel + GROUPS * random.integers(0, 4, 5000)) % nodes
    found = zip(src, rel, dst, strict=True)
    triples = list(dict.fromkeys((name(s), f"=r{r}", name(d)) for s, r, d in found))
    splits = {"train": triples[300:], "valid": triples[:150], "test": triples[150:300]}
    files = [write(folder / f"{split}.csv", "src,rel,dst", rows) for split, rows in splits.items()]
    sluice("import", folder / "data", "--triples", *files)
    return folder / "data", splits


def exported(sluice, run):
    out = run.parent / f"{run.name}.npy"
    sluice("export", run, "--out", out, "--force")
    return dict(zip(np.load(out.with_suffix(".ids.npy")), np.load(out), strict=True))


def purity(vectors):
    """The share of nodes whose nearest other is in their group."""
    matrix = np.stack(list(vectors.values()))
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
    groups = np.array([int(node[1:]) % GROUPS for node in vectors])
    return np.mean(groups[(matrix @ matrix.T - 2 * np.eye(len(matrix))).argmax(1)] == groups)


class Scorer:
    """Scores from a run's files, in doubles."""

    def __init__(self, sluice, run, relations=("",)):
        vectors = self.vectors(sluice, run)
        self.nodes, self.relations = list(vectors), list(relations)
        self.matrix = np.stack(list(vectors.values())).astype(float)
        self.decoder = sluice("info", run)["decoder"]
        self.table = load_file(run / "model.safetensors").get("decoder.relations")

    def vectors(self, sluice, run):
        return exported(sluice, run)

    def all(self, anchor, relation="", backwards=False):
        a, t = self.matrix[self.nodes.index(anchor)], self.matrix
        if self.decoder == "dot":
            return t @ a
        r = self.table[
            (self.relations.index(relation) + backwards * len(self.relations)) % len(self.table)
        ]
        if self.decoder == "distmult":
            return t @ (a * r)
        if self.decoder == "transe":
            return -np.square(a + r - t).sum(1)
        a, r, t = (np.split(x, 2, -1)[0] + 1j * np.split(x, 2, -1)[1] for x in (a, r, t))
        return (t.conj() @ (a * r)).real

    def one(self, src, relation, dst):
        return self.all(src, relation)[self.nodes.index(dst)]

    def list_scores(self, links, known):
        """For links with no relations. A node whose vector is zero is in no list."""
        trained = {n: row for n, row in zip(self.nodes, self.matrix, strict=True) if row.any()}
        sources = [src for src, _ in links if src in trained]
        hidden = [*known, *((src, src) for src in sources)]
        lists = lists_by(lambda src, node: trained[src] @ trained[node], sources, trained, hidden)
        return list_scores(lists, links)

    def filtered_ranks(self, links, known):
        known = set(known)
        for src, relation, dst in links:
            for backwards in (False, True):
                anchor, answer = (dst, src) if backwards else (src, dst)
                scores = self.all(anchor, relation, backwards)
                made = (
                    (n, relation, anchor) if backwards else (anchor, relation, n)
                    for n in self.nodes
                )
                rivals = scores[[link not in known for link in made]]
                yield rank_among(scores[self.nodes.index(answer)], rivals)


def rank_among(score, rivals):
    return 1 + np.sum(np.array(rivals) > score) + np.sum(np.array(rivals) == score) / 2


def scores_of(ranks, cutoffs=(1, 3, 10)):
    ranks = np.array(list(ranks))
    return {"mrr": np.mean(1 / ranks)} | {f"hits@{k}": np.mean(ranks <= k) for k in cutoffs}


def list_scores(lists, links, cutoffs=(10, 20)):
    """Recall and NDCG by source. `lists` maps a source to its destinations, best first."""
    wanted = {src: set() for src, _ in links}
    for src, dst in links:
        wanted[src].add(dst)
    scores = {}
    for k in cutoffs:
        gains = 1 / np.log2(np.arange(k) + 2)
        recalls, ndcgs = [], []
        for src, true in wanted.items():
            hits = [place for place, dst in enumerate(lists.get(src, [])[:k]) if dst in true]
            recalls.append(len(hits) / len(true))
            ndcgs.append(gains[hits].sum() / gains[: len(true)].sum())
        scores |= {f"recall@{k}": np.mean(recalls), f"ndcg@{k}": np.mean(ndcgs)}
    return scores


def lists_by(score, sources, nodes, known):
    """Each source's nodes by score(source, node), but for `known` pairs. Ties keep their order."""
    known = set(known)
    return {
        src: sorted((n for n in nodes if (src, n) not in known), key=lambda n: -score(src, n))
        for src in set(sources)
    }
