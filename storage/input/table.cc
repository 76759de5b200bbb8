#include "storage/input/table.h"

#include <algorithm>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/input/column_names.h"

namespace sluice {
namespace {

// Small enough that a batch stays in the cache between its reader and its user.
constexpr size_t kBatchCells = 16'384;
constexpr size_t kMaxBatchRows = 8192;

size_t RowsInBatch(size_t columns) {
  return std::clamp<size_t>(kBatchCells / std::max<size_t>(columns, 1), 1, kMaxBatchRows);
}

}  // namespace

std::string TableInfo::Where(uint64_t line) const {
  return fmt::format("{}:{}{}", name, has_lines() ? "" : " row ", line);
}

std::string TableInfo::ColumnName(size_t column) const {
  const bool named = column < headers.size() && !headers[column].empty();
  return "column " + (named ? Quote(headers[column]) : std::to_string(column + 1));
}

bool TableInfo::IsIndex(size_t column) const {
  return column == index_column || (column < headers.size() && IsIndexHeader(headers[column]));
}

uint64_t BatchBuffer::Footprint(size_t columns) {
  return ChargeFor<uint64_t>(RowsInBatch(columns)) +
         ChargeFor<Cell>(RowsInBatch(columns) * columns);
}

BatchBuffer::BatchBuffer(BufferManager& memory, size_t columns)
    : columns_(columns),
      lines_(memory.AllocateArray<uint64_t>(RowsInBatch(columns), "a batch of rows")),
      cells_(memory.AllocateArray<Cell>(lines_.size() * columns, "a batch of rows")) {
  std::ranges::fill(cells_, Cell{});
}

void CheckGraphSize(const std::string& where, uint64_t nodes, uint64_t edges) {
  if (nodes >= kMaxNodes || edges > kMaxEdges) {
    Fail(ErrorKind::kInput, "{}: claims {} nodes and {} edges, and the limits are 2^40 and 2^48",
         where, nodes, edges);
  }
}

void CheckColumnCount(const std::string& name, uint64_t columns) {
  if (columns > kMaxFeatureColumns + 3) {
    Fail(ErrorKind::kInput, "{}: has {} columns, and the limit is {} feature columns", name,
         columns, kMaxFeatureColumns);
  }
}

}  // namespace sluice
