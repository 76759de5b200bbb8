// SPRING's baselines. They give each edge a part; each node then goes to the part that has most of
// its edges.
#pragma once

#include <span>

#include "engine/partition/weighted_graph.h"

namespace sluice::partition {

// Degree-based hashing (Xie, Yan, Li and Zhang 2014).
Needs DbhNeeds(const Sizes& sizes);
void Dbh(const Job& job, const Level& graph, std::span<Part> parts);

// Greedy, Hdrf and TwoPsL keep a bit for each node and part.
Needs ReplicatingNeeds(const Sizes& sizes);
// PowerGraph's greedy rule (Gonzalez, Low, Gu, Bickson and Guestrin 2012).
void Greedy(const Job& job, const Level& graph, std::span<Part> parts);
// High-degree replicated first (Petroni, Querzoni, Daudjee, Kamali and Iacoboni 2015).
void Hdrf(const Job& job, const Level& graph, std::span<Part> parts);

// Two-phase streaming in linear time (Mayer, Orujzade and Jacobsen 2022).
Needs TwoPsLNeeds(const Sizes& sizes);
void TwoPsL(const Job& job, const Level& graph, std::span<Part> parts);

}  // namespace sluice::partition
