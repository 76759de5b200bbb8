#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "engine/batch/batch.h"

namespace sluice {

// Takes some nodes, or returns false if it has no room for them.
using WantedRowSink = std::function<bool(std::span<const NodeId>)>;

// Gives `add` the nodes whose learned rows the batches from `batch` on may want, soonest first. The
// table's buffer has `room` rows. Returns false if it has given none.
using RowPreview = std::function<bool(const Batch& batch, uint64_t room, const WantedRowSink& add)>;

}  // namespace sluice
