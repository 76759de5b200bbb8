// The join of a column of keys with the times of the nodes that it names.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "storage/relational/tables_job.h"

namespace sluice {

// It holds the set's times if they fit in a quarter of the free memory. If not, the keys are sorted
// by node, meet their times in one pass, and are put back in the order of the rows.
class KeyTimes {
 public:
  // `keys` has `rows` rows, and names the nodes of `set`, which are all written.
  KeyTimes(const TablesJob& job, const SpooledKeys& keys, uint64_t rows, NodeSetId set);

  // Call it once for each row in turn, with the row's node or kNoNode. A node of a set with no
  // times has kAlways.
  Time Next(NodeId node) {
    if (joined_) return joined_->NextOr(kAlways);
    return node < times_.size() ? times_[node] : kAlways;
  }

 private:
  Array<Time> times_;
  std::unique_ptr<BlockFile> file_;
  std::optional<ValueCursor> joined_;
};

}  // namespace sluice
