#include "storage/relational/withhold_copies.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "storage/import/copy_finder.h"
#include "storage/relational/example_rows.h"

namespace sluice {
namespace {

bool IsScalar(const Field& field) {
  return field.encoding != ColumnEncoding::kVector && field.encoding != ColumnEncoding::kText;
}

// Two values for each field. The first is its value, or NaN if it is missing; a code keeps the bits
// that a float holds. The second says whether it is missing, since a column that is filled in for
// only one class gives that class away.
void ToValues(std::span<const Field> fields, const std::byte* cells, float* values) {
  for (const Field& field : fields) {
    const auto cell = LoadValue<uint32_t>(cells);
    if (field.encoding == ColumnEncoding::kCategory || field.encoding == ColumnEncoding::kHash ||
        field.encoding == ColumnEncoding::kText) {
      values[0] =
          cell == 0 ? std::numeric_limits<float>::quiet_NaN() : static_cast<float>(cell >> 8);
    } else {
      values[0] = std::bit_cast<float>(cell);
    }
    values[1] = std::isnan(values[0]) ? 1 : 0;
    values += 2;
    cells += size_t{field.width} * kCellBytes;
  }
}

std::vector<size_t> CopiesOf(const TablesJob& job, size_t table, uint32_t task) {
  const std::vector<Field>& fields = job.plan.tables[table].fields;
  std::vector<size_t> suspects;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (IsScalar(fields[i])) suspects.push_back(2 * i);
    suspects.push_back((2 * i) + 1);
  }
  if (suspects.empty()) return {};
  const LabelKind kind = job.sets().tasks[task].info.label_kind;
  LabelSample labels(job.memory(), kind);
  ExampleRows(job, task).ForEach(
      [&](const ExampleRow& row) { labels.Add(row.at.node, row.label); });
  const std::span<const LabelledNode> sample = labels.Finish();

  CopyFinder finder(job.memory(), kind, 2 * fields.size(), std::move(suspects));
  const SpooledTable& spooled = job.spooled(table);
  const uint64_t buffer_bytes = BufferBytesForEach(job.memory(), 8);
  NodeCursor nodes(job.spool, spooled.keys[0], buffer_bytes);
  ValueCursor rows(job.memory(), job.spool.file(spooled.cells), CellBytesOf(fields), buffer_bytes);
  const auto values = job.memory().AllocateArray<float>(2 * fields.size(), "a row");
  for (uint64_t row = 0; row < spooled.rows && !finder.done(); ++row) {
    const std::byte* const cells = rows.Next().data();
    for (const LabelledNode& one :
         std::ranges::equal_range(sample, nodes.Next(), {}, &LabelledNode::node)) {
      ToValues(fields, cells, values.data());
      finder.Add(one.label, values.data());
    }
  }
  return finder.copies();
}

}  // namespace

std::vector<bool> FindCopiesOfLabels(const TablesJob& job, size_t table) {
  const PlannedTable& plan = job.plan.tables[table];
  std::vector<bool> copies(plan.fields.size());
  if (job.plan.parent != nullptr || plan.fields_were_named) return copies;
  for (uint32_t task = 0; task < job.sets().tasks.size(); ++task) {
    const TaskInfo& info = job.sets().tasks[task].info;
    const bool several_reals = info.label_kind == LabelKind::kReal && info.classes > 1;
    if (info.links || info.type != plan.name || info.classes == 0 || several_reals) continue;
    for (const size_t value : CopiesOf(job, table, task)) {
      const size_t field = value / 2;
      if (copies[field]) continue;
      copies[field] = true;
      // The edges have the column too, and would carry it to the model.
      if (!info.pairs_of.empty()) {
        job.faults.push_back(fmt::format(
            "{}: column {} follows from the labels of {}; `exclude` it and do not make it the "
            "`weight`, or if it is known beforehand, list the edges' `features`",
            info.pairs_of, Quote(plan.fields[field].name), info.name));
        continue;
      }
      job.resources.monitor.Notice(fmt::format(
          "{}: column {} follows from the labels of {}, so it is left out unless it is among the "
          "`features`",
          plan.name, Quote(plan.fields[field].name), info.name));
    }
  }
  return copies;
}

}  // namespace sluice
