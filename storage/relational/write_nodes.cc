// The second stage: a type's ids become nodes, and its rows are stored in the order of the nodes.
#include <algorithm>

#include "storage/relational/node_order.h"
#include "storage/relational/number_nodes.h"
#include "storage/relational/withhold_copies.h"
#include "storage/schema/cells.h"
#include "storage/segments/node_writer.h"

namespace sluice {
namespace {

// Takes the copies of labels out of the set's fields. Returns the bytes of a spooled row that stay.
std::vector<Range> KeepFields(const TablesJob& job, size_t table, NodeSet& set) {
  const std::vector<bool> copies = FindCopiesOfLabels(job, table);
  std::vector<Range> kept;
  uint64_t at = 0;
  for (size_t i = 0; Field& field : std::exchange(set.fields, {})) {
    const uint64_t begin = std::exchange(at, at + (uint64_t{field.width} * kCellBytes));
    if (copies[i++]) continue;
    set.fields.push_back(std::move(field));
    if (kept.empty() || kept.back().end != begin) kept.push_back({begin, begin});
    kept.back().end = at;
  }
  return kept;
}

// The cells of a node that has no row.
Array<uint32_t> MissingCells(BufferManager& memory, std::span<const Field> fields) {
  auto cells = memory.AllocateArray<uint32_t>(CellsOf(fields), "a row");
  uint32_t* out = cells.data();
  for (const Field& field : fields) {
    EncodeCell(field, {}, '.', {}, out);
    out += field.width;
  }
  return cells;
}

}  // namespace

void WriteNodes(const TablesJob& job, NodeSetId id) {
  NodeSet& set = job.sets().nodes[id];
  const uint64_t buffer_bytes = BufferBytesForEach(job.memory(), 8);
  NodeSegmentWriter writer(job.draft, id, buffer_bytes);
  const Range fresh{set.count, set.count + NumberNodes(job, id, writer.ids())};
  const std::optional<size_t> table = job.plan.TableOf(id);
  const std::vector<Range> kept = table ? KeepFields(job, *table, set) : std::vector<Range>();
  const Array<uint32_t> missing = MissingCells(job.memory(), set.fields);
  const size_t cell_bytes = CellBytesOf(set.fields);
  const auto add = [&](const std::byte* row) {
    if (row == nullptr) return writer.AddRow(kAlways, std::as_bytes(missing.span()));
    writer.AddRow(LoadValue<Time>(row), {row + sizeof(Time), cell_bytes});
  };
  if (!table || (cell_bytes == 0 && set.time_column.empty())) {
    for (uint64_t i = 0; i < fresh.size(); ++i) add(nullptr);
  } else {
    const SpooledTable& spooled = job.spooled(*table);
    ValueCursor times(job.memory(), job.spool.file(spooled.times), sizeof(Time), buffer_bytes);
    ValueCursor cells(job.memory(), job.spool.file(spooled.cells),
                      CellBytesOf(job.plan.tables[*table].fields), buffer_bytes);
    const auto fill = [&](std::byte* out) {
      StoreValue(out, times.NextOr(kAlways));
      out += sizeof(Time);
      const std::byte* const row = cells.Next().data();
      for (const Range bytes : kept) out = std::copy_n(row + bytes.begin, bytes.size(), out);
    };
    ForEachFreshNode(job, spooled, fresh, sizeof(Time) + cell_bytes,
                     2 * BlockFileWriter::Footprint(buffer_bytes), fill, add);
  }
  writer.Finish();
}

}  // namespace sluice
