#pragma once

#include <optional>
#include <string>
#include <vector>

#include "storage/import/plan.h"
#include "storage/input/table.h"

namespace sluice {

struct EdgeColumns {
  std::vector<size_t> used() const;
  std::string Describe(const TableInfo& table) const;

  size_t src = 0;
  size_t dst = 1;
  std::optional<size_t> weight;
  std::optional<size_t> relation;
  std::optional<size_t> direction;  // Gephi's "Type" column, which holds Directed or Undirected.
};

TableRequest EdgeRequest(const ImportPlan& plan);

// Chooses the columns by the user's options, then by header, and with no header by the `first`
// rows. A table with headers may be given no rows, to learn which columns to select.
EdgeColumns ChooseEdgeColumns(const ImportPlan& plan, const TableInfo& table,
                              const CellBatch& first);

// True for "Undirected" and false for "Directed", in any letter case.
std::optional<bool> SaysUndirected(const Cell& cell);

}  // namespace sluice
