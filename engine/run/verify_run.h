#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/run/run_results.h"
#include "engine/table/run_table.h"

namespace sluice {

// What a job's checkpoint says of the files that every kind of run may have.
struct SharedRunFiles {
  const RunResults& results;
  std::string metrics;                    // The log of the epochs so far.
  std::optional<TableShape> table_shape;  // Unset if the run has no learned table.
  const TableMark& table;
  std::vector<std::string_view>
      checked;          // The job's own files, which it has checked. Any may be missing.
  bool has_ids = true;  // Whether a run that has a table also keeps its nodes' ids.
};

// Checks every byte of the shared files, and counts them in `report`.
void VerifySharedFiles(const Resources& resources, const Path& folder, SharedRunFiles files,
                       VerifyReport& report);

}  // namespace sluice
