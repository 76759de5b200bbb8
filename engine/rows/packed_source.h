#pragma once

#include <deque>

#include "engine/batch/batch_source.h"
#include "engine/rows/packed_window.h"
#include "engine/rows/rounds.h"
#include "engine/sample/lookahead.h"

namespace sluice {

// Makes the batches that a Producer would, with one pass over the features for many windows.
//
// It samples a round of windows into scratch files, and then copies each row that a window wants
// into that window's file. The new files grow as the old ones go, so a round can take nearly all
// the scratch space. Rows keep their order, so the sums are the same to the bit.
class PackedSource final : public BatchSource {
 public:
  // Beside the batches.
  static uint64_t Footprint(const ScanShape& scan, const PackingPlan& plan);

  PackedSource(const Graph& dataset, const LoaderPlan& plan, const PackingPlan& packing,
               Scanner& scanner, const BatchSpec& spec, uint64_t first);

  void Run(BatchQueue& queue, const std::stop_token& stop, Profile& profile) override;

 private:
  using Round = std::deque<PackedWindow>;

  // On the packing thread.
  Round PackRound(const std::stop_token& stop, Profile& profile);
  void SampleWindows(const std::stop_token& stop, Profile& profile);
  void CopyRows(Round& round, const std::stop_token& stop, Profile& profile);

  void Deliver(PackedWindow window, BatchQueue& queue, const std::stop_token& stop,
               Profile& profile);

  const Graph& dataset_;
  const LoaderPlan& plan_;
  const PackingPlan& packing_;
  const BatchSpec& spec_;
  RowTable packed_;  // With no file.
  Scanner& reading_;
  BatchQueue scratch_;  // Only its claims are used.

  Scanner scanner_;
  Sampler sampler_;
  Lookahead ahead_;
  Round sampled_;
};

}  // namespace sluice
