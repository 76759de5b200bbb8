"""`--model history` as docs/events.md defines it, one query at a time."""

import numpy as np
import torch

HALF_LIVES = {"received": [2**7, 2**11, 2**15, 2**19, np.inf], "sent": [2**9, np.inf]}


def rough_log2(value):
    power = np.floor(np.log2(value))
    return power + value / 2**power - 1


def curves_at(slopes, positions):
    """A curve's value is the sum of each slope times how much of its unit the position covers."""
    positions = torch.tensor(np.array(positions, float)).clamp(0, 32 - 1 / 64)
    return (slopes * (positions[..., None] - torch.arange(32)).clamp(0, 1)).sum((-1, -2))


class History:
    """`events` has rows of time, src and dst. Within `one_type`, links count for both ends."""

    def __init__(self, events, nodes, one_type, fanout):
        self.events = np.array(sorted(events))
        self.nodes, self.one_type, self.fanout = nodes, one_type, fanout

    def past(self, time):
        return self.events[self.events[:, 0] < time]

    def activity(self, time):
        past = self.past(time)
        clocks = np.searchsorted(past[:, 0], past[:, 0])
        ends = {"received": past[:, 2], "sent": past[:, 1] if self.one_type else None}
        columns, last = [], np.full(self.nodes, -1)
        for kind, nodes in ends.items():
            for life in HALF_LIVES[kind]:
                counts = np.zeros(self.nodes)
                if nodes is not None and len(past):
                    np.add.at(counts, nodes, 2.0 ** ((clocks - clocks[-1]) / life))
                    np.maximum.at(last, nodes, clocks)
                columns.append(8 + np.log2(counts.clip(1e-30)))
        columns.append(np.where(last < 0, 0, 31 - rough_log2(len(past) - last)))
        return np.stack(columns, 1), last >= 0

    def partners(self, src, time):
        """Returns each partner's weight and its positions on the pair curves."""
        contacts = [(t, d, 0) for t, s, d in self.past(time) if s == src]
        if self.one_type:
            contacts += [(t, s, 1) for t, s, d in self.past(time) if d == src]
        contacts = sorted(contacts)[-self.fanout :]
        last = {node: t for t, node, _ in contacts}

        def age(times):
            return 31 - rough_log2(1 + time - max(times)) if times else 0

        def count(number):
            return 2 * rough_log2(1 + number)

        found = {}
        for node, latest in last.items():
            newer = sum(t > latest for t in last.values())
            ways = [[t for t, n, w in contacts if (n, w) == (node, way)] for way in (0, 1)]
            own = [32 - count(newer), *map(age, ways), *(count(len(way)) for way in ways)]
            shared = [age(list(last.values())), count(len(last)), count(len(contacts) - len(last))]
            found[node] = 1 / (4 + newer), own + shared
        total = sum(square for square, _ in found.values())
        return {node: ((square / total) ** 0.5, at) for node, (square, at) in found.items()}

    def scores(self, weights, src, time):
        """A score for every node, and which of them may be the destination."""
        positions, seen = self.activity(time)
        scores = curves_at(weights["slopes"][:8], positions)
        for node, (weight, at) in self.partners(src, time).items():
            scores = scores + weight * weights["targets.weight"] @ weights["partners.weight"][node]
            is_it = torch.arange(self.nodes) == node
            scores = scores + is_it * curves_at(weights["slopes"][8:], at)
        if self.one_type:
            seen[src] = False
        return scores, seen
