// What each column of a node table is for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "storage/import/plan.h"
#include "storage/input/table.h"

namespace sluice {

struct FeatureField {
  enum class Kind { kNumber, kList, kCategory };

  size_t column = 0;
  Kind kind = Kind::kNumber;
  size_t width = 1;     // The floats that the field takes: a list's length.
  bool scalar = false;  // Whether it is a table's column of numbers, and not part of a vector.
  bool asked = false;   // Whether the user named it, and not a range that has it.
};

struct NodeColumns {
  size_t width() const;
  std::string Describe(const TableInfo& table) const;

  std::optional<size_t> id;
  std::vector<FeatureField> fields;
  std::vector<size_t> labels;
  std::optional<size_t> split;
  std::vector<size_t> left_out;  // Columns of text and times that nobody asked for.
  // Columns that are named like labels or splits, and not used as those.
  std::vector<size_t> withheld;
};

TableRequest FeatureRequest(const ImportPlan& plan);

// Gives each column its use, by the options, the headers and the `first` rows. With several node
// tables, a column that the user named may be in another: `strict` is false, and `found` collects
// the names that are here.
NodeColumns ChooseNodeColumns(const ImportPlan& plan, const TableInfo& table,
                              const CellBatch& first, bool strict, std::vector<std::string>& found);

// The columns of one choice, which may be a range "a..b".
std::vector<size_t> ResolveRange(const TableInfo& table, const std::string& choice,
                                 std::string_view flag);

// Appends the items of a list of numbers.
void AppendNumberItems(const Cell& cell, char decimal, std::vector<Cell>& items);

}  // namespace sluice
