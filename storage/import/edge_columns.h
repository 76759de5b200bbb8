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
};

TableRequest EdgeRequest(const ImportPlan& plan);

// By the user's choice, then by header, then by position. Triples with no header are taken to have
// their relation at `usual_relation`.
EdgeColumns ChooseEdgeColumns(const ImportPlan& plan, const TableInfo& table,
                              size_t usual_relation);

// Which column of triples with no header is the relation, judging by the `first` rows. Throws if it
// seems not to be the middle one, but that is not certain.
size_t GuessRelationColumn(const TableInfo& table, const CellBatch& first);

}  // namespace sluice
