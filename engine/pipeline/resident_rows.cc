#include "engine/pipeline/resident_rows.h"

#include <algorithm>
#include <cstring>

#include "engine/kernels/aggregate.h"
#include "engine/kernels/pull.h"

namespace sluice {
namespace {

FeatureType KeptType(const RowTable& table, Accumulators::Roots roots) {
  return RoundsRows(table.type, roots) ? FeatureType::kBf16 : table.type;
}

uint64_t KeptBytes(const RowTable& table, Accumulators::Roots roots) {
  return table.file->bytes() / ElementBytes(table.type) * ElementBytes(KeptType(table, roots));
}

}  // namespace

uint64_t ResidentRows::Footprint(const RowTable& table, Accumulators::Roots roots) {
  return BufferManager::Charge(KeptBytes(table, roots));
}

ResidentRows::ResidentRows(Scanner& scanner, const RowTable& table, Accumulators::Roots roots)
    : pool_(scanner.resources().pool),
      type_(KeptType(table, roots)),
      rows_(scanner.resources().memory.Allocate(KeptBytes(table, roots), "the features")) {
  const uint64_t size = table.file->bytes();
  const auto keep = [&](std::span<const Piece> pieces) {
    pool_.ParallelFor(pieces.size(), [&](size_t i, int) {
      const Piece& piece = pieces[i];
      const uint64_t bytes = std::min(piece.end(), size) - piece.offset;
      if (type_ == table.type) {
        std::memcpy(rows_.data() + piece.offset, piece.bytes.data(), bytes);
      } else {
        RoundValues({reinterpret_cast<const float*>(piece.bytes.data()), bytes / sizeof(float)},
                    rows_.data() + (piece.offset / 2));
      }
    });
  };
  scanner.Scan(*table.file, BlockSet({0, size}), keep, Caching::kNever);
}

void ResidentRows::Aggregate(EdgeKeys edge_keys, std::span<const uint64_t> keys,
                             const Accumulators& into) const {
  const auto destination_of = [&](uint64_t key) { return edge_keys.TargetOf(key).destination(); };
  const auto neighbours = keys.first(keys.size() - into.rows);
  const auto roots = keys.last(into.rows);
  const size_t tasks = std::min<size_t>(CeilDiv(keys.size(), 1024), 4 * pool_.threads());
  pool_.ParallelFor(tasks, [&](size_t task, int) {
    const Range part = PartOf(into.rows, tasks, task);
    const auto first_of = [&](uint64_t destination) {
      return std::ranges::lower_bound(neighbours, destination, {}, destination_of);
    };
    PullRows({.table = rows_.data(),
              .type = type_,
              .edge_keys = edge_keys,
              .neighbours = {first_of(part.begin), first_of(part.end)},
              .roots = roots.subspan(part.begin, part.size()),
              .into = into});
  });
}

}  // namespace sluice
