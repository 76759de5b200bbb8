#include "engine/rows/pooled_source.h"

#include <algorithm>
#include <iterator>

namespace sluice {

uint64_t PooledSource::WaitingBytes() const {
  uint64_t bytes = 0;
  for (const Batch& batch : waiting_) bytes += batch.Charge();
  return bytes;
}

uint64_t PooledSource::Lookahead(size_t admitted, uint64_t left) {
  if (admitted > 0) return 0;
  const uint64_t room = scan_ ? bytes_beside_scan_ : plan_.sampling_bytes;
  return bounds_.MostWithin(room - std::min(room, WaitingBytes()),
                            std::min(left, kMaxWindowBatches));
}

void PooledSource::Fill(std::span<Batch> window) {
  std::ranges::move(window, std::back_inserter(waiting_));
}

bool PooledSource::WantsBatches() const {
  if (plan_.keeps_all) return waiting_.empty();
  return !scan_ || (scan_->WillRead() && waiting_.size() < scan_->plan().ahead);
}

bool PooledSource::Load() {
  if (waiting_.empty() || all_rows_) return true;
  if (plan_.keeps_all) {
    auto rows = std::make_unique<RowPool>(scanner_.resources().memory, graph_, graph_.info().nodes);
    rows->ReadAll(scanner_);
    all_rows_ = std::move(rows);
    return true;
  }
  if (!scan_) PlanScan();
  if (!scan_->StartLoad(waiting_)) {
    scan_.reset();
    return false;
  }
  reading_ = std::async(std::launch::async, &CircularScan::FinishLoad, scan_.get());
  return true;
}

void PooledSource::Await() {
  if (reading_.valid()) reading_.get();
}

// The waiting batches show how to divide the budget between rows and sampling.
void PooledSource::PlanScan() {
  // One set of blocks is for this source's scans, and one for looking up ids.
  const uint64_t scans = 2 * BlockSet::Footprint(graph_.largest_column_bytes());
  const uint64_t held = WaitingBytes();
  const uint64_t room = std::max(scanner_.resources().memory.available() + held, scans) - scans;
  const CircularScanPlan plan = CircularScan::Plan(graph_, bounds_, waiting_, plan_.batches, room,
                                                   std::max(held, bounds_.Footprint(1)));
  const uint64_t taken = std::min(room, CircularScan::Footprint(graph_, bounds_, plan));
  bytes_beside_scan_ = std::clamp(room - taken, bounds_.Footprint(1), plan_.most_sampling_bytes);
  planned_at_start_ = waiting_.front().index == 0;
  scan_ = std::make_unique<CircularScan>(scanner_, graph_, bounds_.shift(), plan);
}

void PooledSource::Pop() {
  waiting_.pop_front();
  if (scan_) scan_->Advance();
}

void PooledSource::Restart(uint64_t batches) {
  reading_ = {};
  waiting_.clear();
  // A later plan may have had only the last few batches to go by.
  if (!planned_at_start_ || batches != plan_.batches) scan_.reset();
  plan_.batches = batches;
  if (scan_) scan_->Clear();
}

}  // namespace sluice
