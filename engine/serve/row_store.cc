#include "engine/serve/row_store.h"

#include <algorithm>
#include <cstring>

namespace sluice {

RowStore::RowStore(const Graph& dataset, const ShardMap& map, uint32_t shard, uint64_t kept_rows,
                   ScannerPool& scanners)
    : table_(dataset.features()),
      nodes_(dataset.info().nodes),
      whole_(dataset.info().portion == Portion::kWhole),
      map_(map),
      shard_(shard),
      rows_(map.RowsOf(shard)),
      kept_rows_(kept_rows) {
  if (table_.width > 0 && table_.file().bytes() != (whole_ ? nodes_ : rows_) * table_.row_bytes())
    FailOutOfRange(table_.file());
  if (kept_rows > 0) scanners.With({}, [&](Scanner& scanner) { Keep(scanner); });
}

// In a whole data set, the shard's runs are fetched together with the gaps skipped.
void RowStore::Keep(Scanner& scanner) {
  const Resources& resources = scanner.resources();
  const uint64_t row_bytes = table_.row_bytes();
  kept_ = resources.memory.Allocate(kept_rows_ * row_bytes, "the features");
  if (!whole_ || map_.shards() == 1) {
    ScanBytes(scanner, table_.file(), {0, kept_.size()},
              [&, done = uint64_t{0}](std::span<const std::byte> bytes) mutable {
                std::memcpy(kept_.data() + done, bytes.data(), bytes.size());
                resources.monitor.Report({"loading", "bytes", done += bytes.size(), kept_.size()});
              });
    return;
  }
  const auto run_at = [&](size_t i) { return map_.At(shard_ + (i * map_.shards())); };
  size_t runs = 0;
  while (shard_ + (runs * map_.shards()) < map_.runs() && run_at(runs).first_row < kept_rows_)
    ++runs;
  GatherExtents(scanner, table_.file(), runs, [&](size_t i) {
    const ShardMap::Run run = run_at(i);
    const uint64_t rows = std::min(run.nodes.size(), kept_rows_ - run.first_row);
    return Extent{run.nodes.begin * row_bytes,
                  kept_.span().subspan(run.first_row * row_bytes, rows * row_bytes)};
  });
}

}  // namespace sluice
