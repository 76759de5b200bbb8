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
  size_t width = 1;     // In floats: a list's length.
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
  std::vector<size_t> left_out;  // Text and times that nobody asked for.
  std::vector<size_t> withheld;  // Named like labels or splits, and not used as those.
};

TableRequest FeatureRequest(const ImportPlan& plan);

// Decides by the options, the headers and the `first` rows. With several node tables, a column that
// the user named may be in another: `strict` is false, and `found` gathers the names that are here.
NodeColumns ChooseNodeColumns(const ImportPlan& plan, const TableInfo& table,
                              const CellBatch& first, bool strict, std::vector<std::string>& found);

// The columns of one choice, which may be a range "a..b".
std::vector<size_t> ResolveRange(const TableInfo& table, const std::string& choice,
                                 std::string_view flag);

// Appends the items of a list of numbers.
void AppendNumberItems(const Cell& cell, char decimal, std::vector<Cell>& items);

}  // namespace sluice
