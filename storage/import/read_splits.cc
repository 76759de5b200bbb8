#include <algorithm>
#include <array>

#include "storage/base/fail.h"
#include "storage/import/keyed_table.h"
#include "storage/import/list_headers.h"
#include "storage/import/row_buffer.h"
#include "storage/import/split_rules.h"
#include "storage/input/npy_array.h"
#include "storage/output/text_results.h"

namespace sluice {
namespace {

uint8_t SplitOf(const TableInfo& table, uint64_t line, const Cell& cell) {
  if (const auto split = SplitNamedBy(cell)) return *split;
  Fail(ErrorKind::kInput,
       "{}: the split {} is not train, valid or test; correct it, or check --split-column",
       table.Where(line), Quote(cell));
}

// Spools the rows of one shard, each with the split that `split_of` finds in it.
template <typename SplitOfRow>
void ReadShard(Reading& reading, Shards& shards, const Table& table, CellBatch batch,
               const KeyedColumns& columns, RowIds& ids, const SplitOfRow& split_of) {
  if (batch.rows() == 0) return;
  ids.StartShard(table.info(), batch, columns.id);
  RowBuffer rows(reading.job.resources.memory, reading.spool, table.info());
  for (; batch.rows() > 0; batch = shards.NextBatch()) {
    for (size_t i = 0; i < batch.rows(); ++i) {
      if (!ids.Next(batch.row(i), batch.lines[i], *rows.ids())) continue;
      // Our own CSV, which guards formulas, is a usual source of lists.
      if (Cell& id = *rows.ids();
          columns.values.empty() && table.info().has_lines() && id.kind == Cell::Kind::kText) {
        id = Cell::Text(WithoutFormulaGuard(id.text()));
      }
      *rows.values<uint8_t>() = split_of(batch.row(i), batch.lines[i]);
      rows.Keep(batch.lines[i]);
    }
    rows.Flush();
  }
  ids.EndShard(shards);
}

void ReadTable(Reading& reading) {
  const ImportJob& job = reading.job;
  const ImportOptions& options = job.options();
  const bool borrowed = job.plan.split.empty();
  KeyedChoices choices = SplitChoices(options.columns);
  if (borrowed) {
    choices.id = reading.splits.id;
    choices.values = reading.splits.columns;
  }
  DataCheck again(options.remedies);  // A node table's ragged rows have been counted once already.
  Shards shards(job.resources, borrowed ? reading.splits.sources : job.plan.split,
                {borrowed ? InputRole::kFeatures : InputRole::kSplit,
                 borrowed ? options.read_features : options.read_splits,
                 NamedColumns({{choices.id, options.columns.id}, choices.values})},
                borrowed ? again : job.check, "splits");
  RowIds ids(reading);
  while (Table* table = shards.NextTable()) {
    const TableInfo& info = table->info();
    const KeyedColumns columns = ChooseKeyedColumns(info, choices, reading.id_header);
    if (columns.values.size() > 1) {
      Fail(ErrorKind::kInput,
           "{}: has {} columns that may be the split; choose with --split-column", info.name,
           columns.values.size());
    }
    shards.Announce(columns.Describe(info, "splits"));
    table->Select(columns.used());
    ReadShard(reading, shards, *table, shards.NextBatch(), columns, ids,
              [&](std::span<const Cell> row, uint64_t line) {
                return SplitOf(info, line, row[columns.values[0]]);
              });
  }
  ids.Finish();
}

[[noreturn]] void FailWhichMask(const TableInfo& table) {
  Fail(ErrorKind::kInput,
       "{0}: holds {1} masks or lists; choose one with --split-column, from 1 to {1}", table.name,
       table.columns);
}

// A list may be a mask instead: a 0 or a 1 for each node in turn, or beside each id.
KeyedColumns ListOrMask(Table& table, const CellBatch& first, size_t column, bool chosen,
                        Split split) {
  const TableInfo& info = table.info();
  const auto is_binary = [&](size_t which) {
    for (size_t row = 0; row < first.rows(); ++row) {
      const auto value = NumberOf(first.row(row)[which], info.decimal);
      if (value != 0 && value != 1) return false;
    }
    return true;
  };
  const bool bools = table.array() != nullptr && table.array()->header().kind == 'b';
  if (bools || (first.rows() > 2 && is_binary(column))) {
    if (info.headers.empty() && info.columns > 1 && !chosen) FailWhichMask(info);
    if (info.headers.empty() || info.columns == 1 || chosen) return {.values = {column}};
  }
  // Beside a mask named for this split, the first column holds the ids, or else another mask.
  const bool has_ids = first.rows() <= 2 || !is_binary(column);
  for (const std::string_view word : {Name(split).substr(0, 3), std::string_view("mask")}) {
    for (size_t other = 0; other < info.headers.size(); ++other) {
      const std::string header = Lower(info.headers[other]);
      const bool named = header.starts_with(word) || header.starts_with(fmt::format("is_{}", word));
      if (!named || !is_binary(other) || (has_ids && other == column)) continue;
      return {has_ids ? std::optional(column) : std::nullopt, {other}};
    }
  }
  if (!has_ids) FailWhichMask(info);
  return {.id = column};
}

void ReadList(Reading& reading, uint8_t split) {
  const ImportJob& job = reading.job;
  const ColumnChoices& choices = job.options().columns;
  const std::string& chosen = choices.split_id;
  const bool one_of_many = !choices.split.empty() && choices.split != "none";
  Shards shards(job.resources, job.plan.lists[split],
                {InputRole::kNodeList, job.options().read_splits,
                 NamedColumns({{chosen, job.options().columns.id}})},
                job.check, "splits");
  RowIds ids(reading);
  while (Table* table = shards.NextTable()) {
    const TableInfo& info = table->info();
    size_t column = 0;
    if (one_of_many) {
      column = ResolveColumn(info, choices.split, "--split-column");
    } else if (!chosen.empty()) {
      column = ResolveColumn(info, chosen, "--split-id-column");
    } else if (info.format == FileFormat::kNpy && info.columns > 1) {
      FailWhichMask(info);
    } else {
      column = ListColumn(info);
    }
    const CellBatch first = shards.NextBatch();
    KeyedColumns columns = ListOrMask(*table, first, column, one_of_many || !chosen.empty(),
                                      static_cast<Split>(split));
    const std::string_view name = Name(static_cast<Split>(split));
    if (one_of_many && !info.headers.empty() && !columns.id && FindColumn(info, Meaning::kNode)) {
      columns.id = FindColumn(info, Meaning::kNode);
    }
    shards.Announce(columns.values.empty()
                        ? fmt::format("{} lists the {} nodes", info.ColumnName(column), name)
                        : columns.Describe(info, fmt::format("a mask of the {} nodes", name)));
    ReadShard(reading, shards, *table, first, columns, ids,
              [&](std::span<const Cell> row, uint64_t line) {
                if (columns.values.empty()) return split;
                const Cell& cell = row[columns.values[0]];
                const auto value = NumberOf(cell, info.decimal);
                if (value == 0 || value == 1) return value == 1 ? split : kNoSplit;
                Fail(ErrorKind::kInput,
                     "{}: holds {} in what began as a mask of 0 and 1; list each id once",
                     info.Where(line), Quote(cell));
              });
  }
  ids.Finish();
}

}  // namespace

void ReadSplits(Reading& reading) {
  reading.spool.Begin(1, sizeof(uint8_t), /*declares=*/false);
  ReadTable(reading);
  for (uint8_t split = 0; split < kNoSplit; ++split) ReadList(reading, split);
  reading.job.state.splits = reading.spool.section();
}

}  // namespace sluice
