// A training job's table of learned inputs, from its plan to the vectors of its best epoch.
#pragma once

#include <memory>
#include <string>

#include "engine/table/warm_start.h"
#include "engine/train/best_vectors.h"
#include "engine/train/forward_pass.h"
#include "engine/train/learned_rows.h"

namespace sluice {

struct TablePlan {
  TablePlan() = default;  // For a job with no table.
  // Comes before the strategy's plan, and takes a share of what the job does not need otherwise.
  explicit TablePlan(const TrainingJob& job);

  TableReport report;
  uint64_t buffer_rows = 0;   // Rows that are borrowed at once from a table that is not in memory.
  uint64_t bytes = 0;         // Host memory for the table and that buffer.
  uint64_t least_bytes = 0;   // What `bytes` would be at the least budget.
  uint64_t device_bytes = 0;  // Device memory for keeping the table there. 0 if it is not kept.
  uint64_t least_device_budget = 0;  // If it is kept: the least that would do without keeping it.
};

// Every rank makes each call, unless its comment says otherwise.
class InputTable {
 public:
  // `job` and `plan` outlive the table.
  InputTable(const TrainingJob& job, const TablePlan& plan, const NetworkOptions& network);

  // Comes once the run exists. Only rank 0 has `warm`, and only if the table has never been saved.
  void Open(RunProgress& progress, const WarmStart* warm);

  // How batches read and change the open table.
  LearnedRows& rows() { return *rows_; }

  // See RunTable::Save.
  void Save(RunProgress& progress, const std::function<void()>& record);

  // Returns once the table has every rank's changes.
  void Barrier();

  // On rank 0, after Barrier: as BestVectors::Replace, with the table's vectors as they are now.
  void KeepBest(const RunProgress& progress, RunVectors& kept);
  // From now on batches get the vectors that KeepBest last kept, and nothing trains.
  void UseBest(const RunProgress& progress) { rows_->ReadInstead(best_.Share(progress)); }

  // After Barrier: a digest of the table's vectors as they are now.
  std::string Digest();

  void Record(TableReport& report) const { table_.table().Record(report); }
  // Null unless servers hold the table.
  const Traffic* traffic() const { return table_.traffic(); }
  void Trim() { table_.table().Trim(); }

 private:
  void FillTable(RunProgress& progress, const WarmStart* warm);
  void Scan(const VectorSink& sink);

  const TrainingJob& job_;
  const TablePlan& plan_;
  RunTable table_;
  BestVectors best_;
  std::unique_ptr<LearnedRows> rows_;
};

}  // namespace sluice
