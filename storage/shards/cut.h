// Cutting a data set into what each machine of a cluster holds.
#pragma once

#include <cstdint>
#include <memory>

#include "sluice/cluster.h"
#include "storage/dataset/graph.h"

namespace sluice {

// Writes the folders for feature servers and their trainers.
ShardReport CutShards(const Resources& resources, const Path& dataset, const ShardOptions& options);

// A scratch file with those columns of every feature row, as they are stored. It works in less
// memory than any scanner.
std::unique_ptr<BlockFile> CutColumns(const Resources& resources, const Graph& dataset,
                                      Range columns);

}  // namespace sluice
