#include "storage/import/keyed_table.h"

#include <algorithm>
#include <array>

#include "storage/base/fail.h"
#include "storage/import/node_columns.h"
#include "storage/open/open_table.h"

namespace sluice {

std::vector<size_t> KeyedColumns::used() const {
  std::vector<size_t> columns = values;
  if (id) columns.push_back(*id);
  return columns;
}

std::string KeyedColumns::Describe(const TableInfo& table, std::string_view what) const {
  return fmt::format(
      "{}, {} in {}", id ? "ids in " + table.ColumnName(*id) : "row i is node i", what,
      values.size() == 1 ? table.ColumnName(values[0]) : fmt::format("{} columns", values.size()));
}

KeyedChoices LabelChoices(const ColumnChoices& columns) {
  return {Meaning::kLabel, columns.label_id, columns.labels, "--label-id-column", "--label-column"};
}

KeyedChoices SplitChoices(const ColumnChoices& columns) {
  return {Meaning::kSplit, columns.split_id, NamedColumns({{columns.split}}), "--split-id-column",
          "--split-column"};
}

KeyedColumns ChooseKeyedColumns(const TableInfo& table, const KeyedChoices& choices,
                                const std::string& node_id) {
  KeyedColumns columns;
  for (const std::string& choice : choices.values) {
    std::ranges::copy(ResolveRange(table, choice, choices.value_flag),
                      std::back_inserter(columns.values));
  }
  const bool linqs = table.format == FileFormat::kLinqs;
  if (const auto usual = linqs ? table.columns - 1 : FindColumn(table, choices.meaning);
      usual && columns.values.empty()) {
    if (!linqs) RefuseTwoUsualColumns(table, choices.meaning, choices.value_flag);
    columns.values = {*usual};
  }
  const auto is_value = [&](size_t column) {
    return std::ranges::count(columns.values, column) > 0;
  };
  const auto is_index = [&](size_t column) { return table.IsIndex(column); };

  if (!choices.id.empty()) {
    if (choices.id != "none") columns.id = ResolveColumn(table, choices.id, choices.id_flag);
  } else if (!node_id.empty() && std::ranges::count(table.headers, node_id) > 0) {
    columns.id = ResolveColumn(table, node_id, choices.id_flag);
  } else if (table.format != FileFormat::kNpy && table.columns > 1) {
    columns.id = FindColumn(table, Meaning::kNode);
    // An index with no name holds the ids only if no other column can.
    const std::optional<size_t> index = table.index_column;
    if (!columns.id && index && (table.columns == 2 || !IsIndexHeader(table.headers[*index]))) {
      columns.id = index;
    }
    for (size_t column = 0; !columns.id && column < table.headers.size(); ++column) {
      if (!is_value(column) && EndsInId(table.headers[column]) && !columns.values.empty())
        columns.id = column;
    }
    for (size_t column = table.columns > 2 && is_index(0) ? 1 : 0;
         !columns.id && column < table.columns; ++column) {
      if (!is_value(column)) columns.id = column;
    }
  }
  if (columns.values.empty()) {
    for (size_t column = 0; column < table.columns; ++column) {
      if (column != columns.id && !is_index(column)) columns.values.push_back(column);
    }
  }
  if (columns.values.empty() || (columns.id && is_value(*columns.id))) {
    Fail(ErrorKind::kUsage, "{}: needs a column of values beside its ids; check {} and {}",
         table.name, choices.value_flag, choices.id_flag);
  }
  return columns;
}

void RowIds::StartShard(const TableInfo& table, const CellBatch& first,
                        std::optional<size_t> column, const std::optional<Source>& list) {
  const ImportJob& job = reading_.job;
  name_ = table.name;
  column_ = column;
  cells_.reset();
  if (list) {
    list_ = std::make_unique<ColumnCursor>(job.resources, *list, job.check);
    cells_.emplace(list_->info(), CellBatch(), std::array<size_t, 1>{}, false, job.check);
  } else if (column) {
    reading_.CheckSided(table, first, *column);
    cells_.emplace(table, first, std::array{*column}, job.options().text_ids, job.check);
  } else if (!reading_.node_table.empty()) {
    Fail(
        ErrorKind::kInput,
        "{}: has no ids, so its rows cannot be matched to the nodes of {}; give it a column of ids",
        name_, reading_.node_table);
  }
}

bool RowIds::Next(std::span<const Cell> row, uint64_t line, Cell& id) {
  if (!cells_) {
    id = Cell::Unsigned(reading_.first_id + positions_++);
    return true;
  }
  if (!list_) return cells_->Take(row[column_.value_or(0)], line, id);
  const Cell* const listed = list_->Next();
  if (listed == nullptr) FailUnequal();
  if (!cells_->Take(*listed, list_->line(), id)) return false;
  if (id.kind == Cell::Kind::kText) {
    Fail(ErrorKind::kInput, "{}: should hold integers", list_->info().name);
  }
  return true;
}

void RowIds::EndShard(Shards& shards) {
  if (list_ && list_->Next() != nullptr) FailUnequal();
  cells_ ? reading_.EndIds(*cells_) : reading_.EndPositions(shards);
  cells_.reset();
  list_.reset();
}

void RowIds::Finish() {
  if (positions_ > 0) reading_.CountNodes(positions_, name_);
}

void RowIds::FailUnequal() const {
  Fail(ErrorKind::kInput, "{}: should have one row for each of {}", name_, list_->info().name);
}

}  // namespace sluice
