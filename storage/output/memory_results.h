// Results that stay in the host's memory.
#pragma once

#include "sluice/in_memory.h"
#include "storage/io/overlay.h"
#include "storage/output/result_file.h"

namespace sluice {

// The disk, except that results which are written to path() go to a table.
class ResultCollector final : public FileSystemOverlay {
 public:
  using FileSystemOverlay::FileSystemOverlay;

  static Path path() { return std::string(kMemoryFolder) + "results"; }

  // A writer that fills the table. `spec` must outlive it.
  std::unique_ptr<ResultFile> Collect(const ResultSpec& spec);
  ResultTable Take() { return std::move(table_); }

 private:
  ResultTable table_;
};

}  // namespace sluice
