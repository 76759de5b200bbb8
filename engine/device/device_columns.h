#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "engine/device/slab_pager.h"

namespace sluice {

// A graph's columns as the kernels of some devices see them: each is kept whole, or else is paged
// whenever it is wanted.
class DeviceColumns {
 public:
  explicit DeviceColumns(SlabPager& pager) : pager_(pager) {}

  // From now on every device has a copy of `column`.
  void Keep(const Column& column) {
    if (column.bytes() == 0 || kept_.contains(column.file().id())) return;
    kept_.emplace(column.file().id(), pager_.Upload(column, {0, column.rows}));
  }

  // Calls `visit` for slabs on that device, which ascend and make up the column.
  void ForSlabs(size_t device, const Column& column,
                const std::function<void(const portable::Slab&)>& visit) const {
    ForSlabs(device, column, {0, column.rows}, UINT64_MAX, visit);
  }
  // ForSlabs for one device, as a function that this object outlives.
  auto On(size_t device) const {
    return [this, device](const Column& column, const auto& visit) {
      ForSlabs(device, column, visit);
    };
  }
  // As ForSlabs, for some rows. A slab that is paged has at most `most_rows`.
  void ForSlabs(size_t device, const Column& column, Range rows, uint64_t most_rows,
                const std::function<void(const portable::Slab&)>& visit) const {
    const uint64_t row_bytes = column.row_bytes();
    if (rows.size() * row_bytes == 0) return;
    if (const auto kept = kept_.find(column.file().id()); kept != kept_.end())
      return visit({kept->second[device].data + (rows.begin * row_bytes), row_bytes, rows});
    pager_.Pass(
        column, rows, {device, device + 1},
        [&](size_t, const portable::Slab& slab) { visit(slab); }, most_rows);
  }

 private:
  SlabPager& pager_;
  std::map<uint64_t, std::vector<DeviceBuffer>> kept_;  // By the id of the column's file.
};

}  // namespace sluice
