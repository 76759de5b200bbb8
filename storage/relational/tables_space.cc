#include "storage/relational/tables_space.h"

#include <algorithm>
#include <cmath>

#include "storage/dataset/typed_manifest.h"
#include "storage/import/space.h"
#include "storage/schema/cells.h"
#include "storage/segments/edge_writer.h"
#include "storage/segments/merge.h"

namespace sluice {
namespace {

constexpr uint64_t kRowsToEstimateFrom = 100'000;
constexpr uint64_t kCellsToEstimateFrom = 4'000'000;
// A column of keys or of examples has a writer or a cursor, and a batch.
constexpr uint64_t kBytesPerKeyColumn = KiB(384);
// A name is in the plan, the draft, an encoder and the JSON of the journal.
constexpr uint64_t kBytesPerName = 256;
constexpr uint64_t kCopiesOfName = 8;
constexpr uint64_t kUsualKeyBytes = 4;

uint64_t BytesOfEdge(const EdgeSet& set) {
  return kUsualKeyBytes + (set.timed ? sizeof(Time) : 0) + (set.weighted ? sizeof(float) : 0) +
         CellBytesOf(set.fields);
}

// Calls visit(set, edges) for each edge set that the `rows` of `table` add to.
template <typename Visit>
void ForEachEdgeSet(const PlannedTable& table, uint64_t rows, const Visit& visit) {
  if (table.kind == PlannedTable::Kind::kEdges) {
    visit(table.edges, table.undirected ? 2 * rows : rows);
    if (table.reverse) visit(*table.reverse, rows);
  }
  for (const PlannedKey& key : table.keys) {
    if (key.role != PlannedKey::Role::kReference) continue;
    if (key.edges) visit(*key.edges, rows);
    if (key.reverse) visit(*key.reverse, rows);
  }
}

uint64_t BytesOfValues(const PlannedTable& table) {
  return CellBytesOf(table.fields) + (table.time.empty() ? 0 : sizeof(Time));
}

uint64_t BytesOfExamples(const PlannedTable& table) {
  return table.examples.size() * (sizeof(TimedNode) + sizeof(NodeId));
}

// Returns about how many rows the table has, and sets `fields` to those that its first rows give.
uint64_t SampleTable(const Resources& resources, const PlannedTable& table,
                     std::vector<Field>& fields) {
  DataCheck uncounted;
  TableReader reader(resources, table.file, uncounted, "a sample");
  RowEncoder encoder(table.fields, reader, table.file);
  std::vector<size_t> columns(encoder.columns().begin(), encoder.columns().end());
  if (!table.keys[0].column.empty()) columns.push_back(reader.Find(table.keys[0].column));
  reader.Select(columns);
  const auto cells = resources.memory.AllocateArray<uint32_t>(encoder.cells(), "a row");
  uint64_t rows = 0;
  for (CellBatch batch = reader.Next(); batch.rows() > 0; batch = reader.Next()) {
    for (size_t row = 0; row < batch.rows(); ++row) encoder.Encode(batch, row, cells.data());
    rows += batch.rows();
  }
  fields = encoder.fields();
  return rows;
}

}  // namespace

uint64_t LeastTablesMemory(const TablesPlan& plan) {
  uint64_t least = LeastImportMemory(0);
  for (const PlannedTable& table : plan.tables) {
    least = std::max(least, LeastImportMemory(CellsOf(table.fields)) +
                                ((table.keys.size() + table.examples.size()) * kBytesPerKeyColumn));
  }
  return plan.parent == nullptr ? least : std::max(least, LeastMergeMemory(plan.sets));
}

uint64_t NameBytesOf(const TypedSets& sets) {
  uint64_t bytes = 0;
  const auto add = [&](const std::string& name) {
    bytes += kBytesPerName + (kCopiesOfName * name.size());
  };
  const auto add_fields = [&](std::span<const Field> fields) {
    for (const Field& field : fields) {
      add(field.name);
      std::ranges::for_each(field.categories, add);
    }
  };
  for (const NodeSet& set : sets.nodes) add_fields(set.fields);
  for (const EdgeSet& set : sets.edges) add_fields(set.fields);
  for (const TaskTable& task : sets.tasks) std::ranges::for_each(task.labels, add);
  return bytes;
}

uint64_t NewBytesOf(const TablesPlan& plan, std::span<const uint64_t> rows) {
  uint64_t bytes = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const PlannedTable& table = plan.tables[i];
    if (table.kind == PlannedTable::Kind::kNodes) bytes += rows[i] * BytesOfValues(table);
    bytes += rows[i] * BytesOfExamples(table);
    ForEachEdgeSet(table, rows[i], [&](EdgeSetId set, uint64_t edges) {
      bytes += edges * BytesOfEdge(plan.sets.edges[set]);
    });
  }
  return bytes;
}

ImportReport EstimateTables(const Resources& resources, const TablesPlan& plan) {
  TypedSets sets = plan.sets;
  std::vector<uint64_t> rows;
  uint64_t spool = 0;
  uint64_t sort = 0;
  for (const PlannedTable& table : plan.tables) {
    std::vector<Field> fields;
    const uint64_t count = rows.emplace_back(SampleTable(resources, table, fields));
    if (table.kind == PlannedTable::Kind::kNodes) {
      sets.nodes[table.keys[0].set].count += count;
      sets.nodes[table.keys[0].set].fields = fields;
    }
    // A key is spooled as its id, and again as its node.
    spool += count * (BytesOfValues(table) + BytesOfExamples(table) +
                      (table.keys.size() * 2 * kUsualKeyBytes));
    ForEachEdgeSet(table, count, [&](EdgeSetId id, uint64_t edges) {
      EdgeSet& set = sets.edges[id];
      set.degrees.edges += edges;
      if (table.kind == PlannedTable::Kind::kEdges) set.fields = fields;
      sort =
          std::max(sort, EdgeSegmentWriter::ScratchBytes(set, edges, resources.memory.available()));
    });
  }
  ImportReport report{.scratch_bytes = spool + sort};
  CountTypes(sets.nodes, sets.edges, sets.tasks, report.info);
  report.info.bytes = NewBytesOf(plan, rows);
  if (plan.parent != nullptr) {
    report.info.bytes += plan.parent->info().bytes;
    report.info.appends = plan.parent->info().appends + 1;
  }
  report.minimum_memory = resources.memory.BudgetFor(LeastTablesMemory(plan) + NameBytesOf(sets));
  return report;
}

}  // namespace sluice
