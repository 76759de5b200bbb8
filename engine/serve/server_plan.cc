#include "engine/serve/server_plan.h"

#include <algorithm>
#include <bit>

#include "engine/serve/sample_service.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

constexpr uint64_t kLeastSamplingBytes = MiB(16);
constexpr uint64_t kMostRequestBytes = MiB(32);
constexpr uint64_t kMostSliceBytes = MiB(256);
constexpr size_t kMostScanners = 8;

}  // namespace

// If everything fits with an eighth to spare for the calls, it is all kept. Otherwise the calls get
// half, since each pass over the disk then serves more; and the lists are kept before the rows.
ServerPlan::ServerPlan(const Resources& resources, const Graph& dataset,
                       const ServeOptions& options, uint64_t rows, uint64_t part_bytes)
    : connection_bytes((options.max_connections + kMostUnauthenticated) * kConnectionFootprint),
      scan(ScanShape::Smallest(dataset.largest_column_bytes(), resources.io)) {
  const BufferManager& memory = resources.memory;
  const bool samples = options.role == Role::kBatches;
  const uint64_t least = connection_bytes + (options.max_connections * calls.Footprint()) +
                         scan.Footprint() + part_bytes +
                         (samples ? SampleService::kFootprint + kLeastSamplingBytes : 0);
  memory.Require(least, part_bytes > 0 ? "serving the largest part" : "serving",
                 fmt::format(" or lower --max-connections (now {})", options.max_connections));
  minimum_memory = memory.BudgetFor(least);
  const uint64_t spare = memory.available() - least;

  const uint64_t row_bytes = dataset.features().row_bytes();
  const uint64_t lists = samples ? dataset.TopologyCost(BufferManager::Charge) : 0;
  // The cache of chunks keeps clear of an eighth of the rest.
  const uint64_t features = part_bytes > 0 ? (dataset.info().parts - 1) * part_bytes
                                           : BufferManager::Charge(rows * row_bytes);
  const uint64_t margin = samples ? (least + features) / 8 : 0;
  const bool fits = features + lists + margin <= spare - (spare / 8);
  const uint64_t kept = fits ? features + lists + margin : spare / 2;
  const uint64_t for_rows = fits ? features : kept - std::min(kept, lists + (lists / 8));
  if (part_bytes > 0) {
    parts = 1 + (for_rows / part_bytes);
  } else {
    kept_rows =
        fits || rows == 0 ? rows : std::min(rows, LargestBufferWithin(for_rows) / row_bytes);
  }
  if (samples) caching = fits && part_bytes == 0 ? Caching::kAll : Caching::kDense;

  uint64_t work = spare - kept;
  const ScanShape smallest = scan;
  const size_t wanted = std::clamp<size_t>(resources.pool.threads(), 2, kMostScanners);
  scanners = std::min<uint64_t>(wanted, 1 + (work / 8 / smallest.Footprint()));
  scan = smallest.Grown(work / scanners, dataset.info().bytes);
  work -= (scanners * scan.Footprint()) - smallest.Footprint();
  const RowService::Shape least_calls = calls;
  const uint64_t for_call = (samples ? work / 2 : work) / options.max_connections;
  const auto grow = [&](uint64_t RowService::Shape::* size, uint64_t most, uint64_t within) {
    for (RowService::Shape larger = calls;
         (larger.*size *= 2) <= most && larger.Footprint() - least_calls.Footprint() <= within;) {
      calls = larger;
    }
  };
  grow(&RowService::Shape::slice_bytes, RowService::Shape::kHotSliceBytes, for_call);
  const bool reads_rows = kept_rows < rows;
  grow(&RowService::Shape::request_bytes, kMostRequestBytes, reads_rows ? for_call / 4 : for_call);
  if (reads_rows) grow(&RowService::Shape::slice_bytes, kMostSliceBytes, for_call);
  work -= options.max_connections * (calls.Footprint() - least_calls.Footprint());
  if (samples) sampling_bytes = kLeastSamplingBytes + work;
}

}  // namespace sluice
