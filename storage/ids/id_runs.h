// Sorted runs of ids on scratch space: their records, and their merge.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "storage/sort/run_set.h"

namespace sluice {

struct IdRecord {
  std::string_view id;
  uint32_t run = 0;  // The run that the id was first written to.
  bool declared = false;
};

inline constexpr uint32_t kMaxIdRuns = uint32_t{1} << 23;

void AppendRecord(BlockFileWriter& writer, const IdRecord& record);

// Visits the records of all `runs` in IdLess order. Each is valid during its visit.
void MergeRecords(Streams runs, const std::function<void(const IdRecord&)>& visit);

}  // namespace sluice
