// The rows of a node table, in the order of their nodes rather than that of the user's files.
#pragma once

#include <cstddef>
#include <cstdint>

#include "storage/relational/tables_job.h"
#include "storage/sort/scatter.h"

namespace sluice {

// Whether the rows that have nodes in `fresh` are in the order of those nodes.
inline bool AreInNodeOrder(const TablesJob& job, const SpooledTable& table, Range fresh) {
  if (table.keys[0].mapping == SpooledKeys::Mapping::kCounted) return true;
  NodeCursor nodes(job.spool, table.keys[0], BufferBytesForEach(job.memory(), 1));
  NodeId least = fresh.begin;
  for (uint64_t row = 0; row < table.rows; ++row) {
    const NodeId node = nodes.Next();
    if (node < fresh.begin || node == kNoNode) continue;
    if (std::exchange(least, node) > node) return false;
  }
  return true;
}

// Calls fill(out) for each row of `table` in turn, which writes `bytes` bytes. Calls visit(value)
// for each of the `fresh` nodes in turn, with what its row wrote, or with null if it has no row.
// `visit` may allocate `spare` bytes.
template <typename Fill, typename Visit>
void ForEachFreshNode(const TablesJob& job, const SpooledTable& table, Range fresh, size_t bytes,
                      uint64_t spare, const Fill& fill, const Visit& visit) {
  if (fresh.size() == 0) return;
  const bool in_order = AreInNodeOrder(job, table, fresh);
  NodeCursor nodes(job.spool, table.keys[0], BufferBytesForEach(job.memory(), 4));
  const Buffer value = job.memory().Allocate(bytes, "a row");
  const auto for_each_row = [&](const auto& take) {
    job.ForEachRow(table.rows, "placing rows", [&](uint64_t) {
      const NodeId node = nodes.Next();
      fill(value.data());
      if (node >= fresh.begin && node != kNoNode) take(node - fresh.begin);
    });
  };
  if (in_order) {
    uint64_t next = 0;
    for_each_row([&](uint64_t place) {
      while (next++ < place) visit(nullptr);
      visit(value.data());
    });
    while (next++ < fresh.size()) visit(nullptr);
    return;
  }
  // The last byte of a cell says whether its node has a row.
  Scatter(
      job.resources, job.SortMemory() - spare,
      {.cells = fresh.size(),
       .cell_bytes = bytes + 1,
       .payload_bytes = bytes,
       .produce =
           [&](const ScatterJob::Sink& sink) {
             for_each_row([&](uint64_t place) { sink({place, 0, value.data()}); });
           },
       .apply = [&](const ScatterRecord& record,
                    std::byte* cell) { *std::copy_n(record.payload, bytes, cell) = std::byte{1}; },
       .emit =
           [&](uint64_t, std::span<std::byte> cells) {
             for (size_t at = 0; at < cells.size(); at += bytes + 1) {
               visit(cells[at + bytes] == std::byte{0} ? nullptr : &cells[at]);
             }
           }});
}

}  // namespace sluice
