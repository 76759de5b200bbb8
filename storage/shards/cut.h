// Cutting a data set into what each machine of a cluster holds.
#pragma once

#include "sluice/cluster.h"
#include "storage/dataset/graph.h"

namespace sluice {

// Writes the folders for feature servers and their trainers.
ShardReport CutShards(const Resources& resources, const Path& dataset, const ShardOptions& options);

}  // namespace sluice
