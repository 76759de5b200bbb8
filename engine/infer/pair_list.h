// A user's list of pairs, which may give each a time and features.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sluice/predict.h"
#include "storage/dataset/link_view.h"

namespace sluice {

struct PairList {
  uint64_t count = 0;
  std::unique_ptr<BlockFile> links;  // In the order given. Read them with ScanLinks.
  std::unique_ptr<BlockFile> times;  // A Time for each. Null unless the list has times.
  std::unique_ptr<BlockFile> cells;  // The cells of each.
};

// The memory that ReadPairList takes at the least, in bytes.
uint64_t LeastPairListMemory(const Graph& view, IoBackend io);

// Reads options.pairs, whose ids are those of the link view `view`. The list must have a column for
// each of `fields`. If the view's edges have times and options.at is empty, its times are in
// options.time_column, or else in a column that is named as the edges' was, or "time".
PairList ReadPairList(const Resources& resources, const Graph& view, const PredictOptions& options,
                      std::span<const Field> fields = {});

}  // namespace sluice
