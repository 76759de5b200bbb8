#pragma once

#include <memory>

#include "storage/format/stored_dataset.h"
#include "storage/resources.h"

namespace sluice {

// Reads a user's list of node ids: an array, or the first column of a table. Returns a scratch file
// of uint64 internal ids in the order given, repeats kept. An unknown id is an error that names its
// file and line.
std::unique_ptr<BlockFile> ReadNodeList(const Resources& resources, const StoredDataset& dataset,
                                        const Path& file);

}  // namespace sluice
