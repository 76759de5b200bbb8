#include "engine/train/table_slices.h"

#include <algorithm>
#include <array>

#include "engine/pipeline/shelf_loop.h"

namespace sluice {
namespace {

ScanShape HaloScan(const TrainingJob& job) {
  return ScanShape::Smallest(job.dataset.nodes().parts.halo.bytes(), job.resources.io);
}

}  // namespace

uint64_t TableSlices::Footprint(const TrainingJob& job) { return HaloScan(job).Footprint(); }

TableSlices::TableSlices(const TrainingJob& job, const StoredParts& parts, const BatchSpec& spec)
    : job_(job),
      parts_(parts),
      shares_(spec.shares),
      stays_(spec.order->StaysOf(ColumnsOf(spec, 0, 1), /*gap=*/1)) {}

bool TableSlices::List(const Batch& batch, uint64_t room, const WantedRowSink& add) const {
  const uint64_t step = batch.index / shares_;
  uint64_t rows = 0;
  for (const auto& [part, steps] : stays_) {
    if (steps.begin <= step && step < steps.end)
      rows += parts_.nodes(part).size() + parts_.halo_size(part);
  }
  if (job_.model().relates() || rows + (rows / 2) > room) return false;

  Scanner scanner(job_.resources, HaloScan(job_), Caching::kNever);
  std::array<NodeId, 1024> waiting;
  size_t count = 0;
  bool full = false;
  const auto flush = [&] {
    full = full || !add(std::span(waiting).first(std::exchange(count, 0)));
  };
  const auto take = [&](NodeId node) {
    if (full) return;
    if (node >= job_.dataset.info().nodes) FailOutOfRange(job_.dataset.nodes().parts.halo.file());
    waiting[count++] = node;
    if (count == waiting.size()) flush();
  };
  for (const auto& [part, steps] : stays_) {
    if (full) break;
    if (steps.end <= step) continue;
    for (NodeId node = parts_.nodes(part).begin; node < parts_.nodes(part).end; ++node) take(node);
    parts_.ScanHalo(scanner, part, take);
  }
  flush();
  return true;
}

}  // namespace sluice
