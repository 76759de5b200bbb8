// Recall@K and NDCG@K, by source, as in LightGCN (He et al. 2020).
//
// Each source that has held-out links gets one list of its K best destinations, without those that
// it had before. With H of its N held-out destinations in the list, at the places p (from 1):
//
//   recall  H / N
//   ndcg    the sum of 1 / log2(1 + p), over that sum for the places from 1 to min(N, K)
//
// The scores are the means over those sources. Of two nodes that tie, the lower comes first. A
// node whose vector is zero has no list and is in none, so its links are misses.
#pragma once

#include "engine/link/ranking.h"
#include "engine/link/recall_sums.h"

namespace sluice {

// The host bytes that RecallBySource takes beside the scorer's HostFootprint.
uint64_t RecallFootprint(const LinkShape& shape, const LinkOptions& options);

// `before` gives the links that lists leave out. The job's scorer finds RecallListLength nodes. The
// MPI ranks of `ranks` share out the sources, and each gets the scores.
std::map<std::string, double> RecallBySource(const RankingJob& job, const LinkSource& before,
                                             Channel& ranks);

}  // namespace sluice
