#include "engine/rows/row_pool.h"

#include <algorithm>

namespace sluice {

uint64_t RowPool::Footprint(const Graph& graph, uint64_t slots) {
  return BufferManager::Charge(slots * graph.features().row_bytes()) +
         BufferManager::Charge(slots * graph.labels().row_bytes());
}

RowPool::RowPool(BufferManager& memory, const Graph& graph, uint64_t slots)
    : graph_(graph),
      feature_bytes_(graph.features().row_bytes()),
      label_bytes_(graph.labels().row_bytes()),
      features_(memory.Allocate(slots * feature_bytes_, "the features")),
      labels_(memory.Allocate(slots * label_bytes_, "the labels")) {}

void RowPool::ReadAll(Scanner& scanner) {
  const auto read = [&](const Column& column, const Buffer& out) {
    if (column.width == 0) return;
    ScanBytes(scanner, column.file(), {0, out.size()},
              [next = out.data()](std::span<const std::byte> bytes) mutable {
                next = std::ranges::copy(bytes, next).out;
              });
  };
  read(graph_.features(), features_);
  read(graph_.labels(), labels_);
}

void RowPool::Read(Scanner& scanner, std::span<const uint64_t> keys, int shift) {
  const auto read = [&](const Column& column, const Buffer& out) {
    if (column.width > 0)
      ScatterRows(scanner, column.file(), column.row_bytes(), {keys, out.data(), shift});
  };
  read(graph_.features(), features_);
  read(graph_.labels(), labels_);
}

}  // namespace sluice
