// Predicting the labels of edges that a data set lacks.
#pragma once

#include "engine/infer/prediction_time.h"
#include "sluice/predict.h"

namespace sluice {

// The memory that WithListedPairs takes at the least, in bytes.
uint64_t ListedPairsFootprint(const Graph& graph, NodeSetId pairs, IoBackend io);

// A variant of `graph` in which the nodes of `pairs`, a set with NodeSet::pairs_of, are the rows of
// options.pairs. No edge leads from those nodes, so nothing else changes. A row with no time of its
// own has options.at, or else is just after the data set's latest.
Graph WithListedPairs(const Resources& resources, const Graph& graph, NodeSetId pairs,
                      const PredictOptions& options);

}  // namespace sluice
