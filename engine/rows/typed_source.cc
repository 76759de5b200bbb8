#include "engine/rows/typed_source.h"

#include <algorithm>
#include <utility>

#include "engine/rows/scan_profile.h"
#include "engine/rows/typed_rows.h"
#include "engine/sample/typed_seeds.h"
#include "storage/base/fail.h"

namespace sluice {

void TypedSource::StartWindow() {
  permits_.clear();
  held_ = expected_ = 0;
}

uint64_t TypedSource::Lookahead(size_t admitted, uint64_t /*left*/) {
  return admitted < context_.plan.most_batches ? context_.plan.lookahead : 0;
}

TypedFootprint TypedSource::FootprintOf(const Batch& batch) const {
  const TypedSampling& sampling = *context_.typed;
  std::vector<uint64_t> frontiers;
  for (const Frontier& frontier : batch.typed.hops.back().frontiers)
    frontiers.push_back(frontier.nodes.size());
  const TypedBounds bounds(context_.graph, sampling, batch.seeds.times.size(),
                           HasSeveralTimes(batch.seeds));
  return {context_.graph, sampling,
          bounds.WithLastFrontiers(context_.graph, sampling, std::move(frontiers)), 0};
}

// A window takes three quarters of the plan's bytes. Its hops then overlap with the compute on the
// window before, and its pass with the last third of that compute.
bool TypedSource::Admit(const Batch& batch, size_t admitted) {
  const WindowPlan& plan = context_.plan;
  if (admitted == plan.most_batches) return false;
  const TypedFootprint footprint = FootprintOf(batch);
  const uint64_t inner = batch.Charge();
  if (inner + (footprint.peak() - footprint.inner) > plan.batch_bytes) {
    Fail(ErrorKind::kDamaged, "{}: has larger degrees than its manifest says; import it again",
         context_.graph.folder().string());
  }
  const bool with_scratch = std::cmp_less(admitted, context_.resources().pool.threads());
  const uint64_t cost = inner + footprint.last_hop_peak + (with_scratch ? plan.extra_bytes : 0);
  const uint64_t expected =
      std::max(cost, mean_bytes_ > 0 ? mean_bytes_ : inner + footprint.last_hop + footprint.rows);
  // A window takes whole groups, and must leave room for the rows of one.
  if (admitted > 0 && admitted % plan.group == 0 &&
      (expected_ + expected > plan.bytes / 4 * 3 ||
       held_ + (2 * plan.group * plan.batch_bytes) > plan.bytes))
    return false;
  permits_.push_back(context_.sink.Acquire(cost));
  held_ += cost;
  expected_ += expected;
  return true;
}

void TypedSource::Fill(std::span<Batch> window) {
  const WindowPlan& plan = context_.plan;
  std::vector<uint64_t> rows(window.size());
  uint64_t total = 0;
  held_ = 0;
  for (size_t i = 0; i < window.size(); ++i) {
    permits_[i].Release(permits_[i].units() - std::min(permits_[i].units(), window[i].Charge()));
    held_ += permits_[i].units();
    rows[i] = TypedRowsCharge(context_.graph, window[i].typed);
    total += permits_[i].units() + rows[i];
  }
  mean_bytes_ = total / window.size();

  for (size_t first = 0; first < window.size();) {
    size_t end = first;
    for (uint64_t bytes = held_; end < window.size() && (bytes += rows[end]) <= plan.bytes;) ++end;
    if (end < window.size()) end = std::max<size_t>(RoundDown(end, plan.group), first + plan.group);
    end = std::min(end, window.size());
    for (size_t i = first; i < end; ++i) {
      held_ -= permits_[i].units();
      permits_[i].Merge(context_.sink.Acquire(rows[i]));
    }
    PassOn(window.subspan(first, end - first), std::span(permits_).subspan(first, end - first));
    first = end;
  }
}

void TypedSource::PassOn(std::span<Batch> batches, std::span<Permit> permits) {
  Scanner& scanner = context_.scanner;
  Profile& profile = context_.sink.profile;
  const ScanStats before = scanner.stats();
  const ScanTimer timer(scanner);
  ReadTypedRows(scanner, context_.graph, batches);
  timer.AddTo(profile, kGatherStage);

  const uint64_t bytes = scanner.stats().bytes_read - before.bytes_read;
  const uint64_t reads = scanner.stats().reads - before.reads;
  ++profile.windows;
  if (reads == 0) {
    ++profile.cached_windows;
  } else {
    ++(bytes / reads >= kChunkBytes / 8 ? profile.sequential_windows : profile.scattered_windows);
  }
  profile.largest_window = std::max<uint64_t>(profile.largest_window, batches.size());
  for (size_t i = 0; i < batches.size(); ++i)
    context_.sink.queue.Push(std::move(permits[i]), std::move(batches[i]));
}

}  // namespace sluice
