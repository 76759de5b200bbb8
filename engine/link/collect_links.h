// Works out the links that a new run will have trained on.
#pragma once

#include "engine/link/fingerprints.h"
#include "engine/run/trained_links.h"

namespace sluice {

// The bytes of working memory of CollectTrainedLinks for a run that starts afresh, and for one with
// a parent.
inline constexpr uint64_t kCollectLinksBytes = Fingerprints::kFootprint + kScanEdgesBytes;
inline constexpr uint64_t kCollectWarmLinksBytes = MiB(20);

// Returns the links behind a new run on `dataset` that trains on `links`, if it has any, and starts
// from `parent`, if that is not empty. A parent that has kept no links has them worked out from its
// data set.
TrainedLinks CollectTrainedLinks(const Resources& resources, const Graph& dataset,
                                 const LinkSource& links, const Path& parent);

}  // namespace sluice
