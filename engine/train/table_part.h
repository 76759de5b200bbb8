// The training loop's dealings with a table of learned inputs.
#pragma once

#include <optional>

#include "engine/table/warm_start.h"
#include "engine/train/learned_rows.h"
#include "engine/train/training_job.h"

namespace sluice {

struct TablePlan {
  TablePlan() = default;  // For a job with no table.
  // Before the strategy is planned. It takes its share of what the job does not need otherwise.
  explicit TablePlan(const TrainingJob& job);

  TableReport report;
  uint64_t buffer_rows = 0;
  uint64_t bytes = 0;
  uint64_t least_bytes = 0;  // With a smaller budget.
};

// Every rank makes each call.
class TablePart {
 public:
  // `plan` and `job` outlive it.
  TablePart(TrainingJob& job, const TablePlan& plan, const NetworkOptions& network);

  // Once the run exists. Only rank 0 has `warm`, and only if the table has never been saved.
  void Open(RunProgress& progress, const WarmStart* warm);

  // See RunTable::Save.
  void Save(RunProgress& progress, const std::function<void()>& record);

  // Returns once the table has every rank's changes.
  void Barrier();

  // On one rank, after Barrier.
  void Scan(const TrainingJob::VectorSink& sink);

  void Record(TableReport& report) const { table_.table().Record(report); }
  const Traffic* traffic() const { return table_.traffic(); }
  void Trim() { table_.table().Trim(); }

 private:
  // Zeroes the rows of the nodes that no training link touches.
  void ClearUnlinked();

  TrainingJob& job_;
  const TablePlan& plan_;
  RunTable table_;
  std::optional<LearnedRows> rows_;
};

}  // namespace sluice
