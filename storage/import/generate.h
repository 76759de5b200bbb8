#pragma once

#include "sluice/dataset.h"
#include "storage/resources.h"

namespace sluice {

// Makes the synthetic benchmark graph: undirected, with nested communities, heavy-tailed degrees
// and shuffled ids. A node's own features say little about its label, and its neighbours' say much.
// The bytes depend on the options alone, and no memory grows with the graph.
ImportReport Generate(const Resources& resources, const Path& dataset,
                      const GenerateOptions& options);

}  // namespace sluice
