// Random walks over an adjacency that stays on disk.
//
// A wave of walkers takes each step together. They are sorted by where they stand, and then by the
// edge that each has drawn, so a step is two scans in file order whatever their number. node2vec's
// bias is applied by rejection, as in KnightKing (Yang et al. 2019): a third scan tells whether a
// drawn node is a neighbour of the walker's last, and those that are rejected draw again.
#pragma once

#include "engine/embed/walk_graph.h"
#include "engine/embed/walks.h"

namespace sluice {

// The memory for a wave of `wave` walks, without the scanner.
uint64_t WalkerFootprint(const Recipe& recipe, uint64_t wave);

// Makes the walks of `stretch`. `wave` is a multiple of its tile, and does not affect the walks.
Walks Walk(Scanner& scanner, const Recipe& recipe, const WalkGraph& graph, const Stretch& stretch,
           uint64_t wave);

}  // namespace sluice
