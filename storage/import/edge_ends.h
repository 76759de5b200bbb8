// Which two columns of a table are the ends of its edges, and whether they name one kind of thing.
#pragma once

#include <optional>
#include <span>

#include "storage/input/table.h"

namespace sluice {

struct Ends {
  std::optional<size_t> src;
  std::optional<size_t> dst;
};

// The ends that the headers name, as "from_account" and "payee" do, among `columns`.
Ends NamedEnds(const TableInfo& table, std::span<const size_t> columns);

// Completes `given` from `columns`, which are those that have no other use. A table with no header
// is judged by its `first` rows. Throws unless only one reading is possible.
Ends FindEnds(const TableInfo& table, const CellBatch& first, std::span<const size_t> columns,
              Ends given);

// Whether two headers name different things, as "user_id" and "item_id" do, rather than two roles
// of one thing, as "user" and "friend" do.
bool NameTwoKinds(const TableInfo& table, size_t src, size_t dst);

// For two columns that name different things: whether an id that is in both may yet name two
// things. `first` has the first rows.
bool IdsMayCollide(const TableInfo& table, const CellBatch& first, size_t src, size_t dst);

// Which of three `columns` of triples is the relation, judging by the `first` rows. Throws if it
// seems not to be the middle one, but that is not certain.
size_t FindRelationColumn(const TableInfo& table, const CellBatch& first,
                          std::span<const size_t> columns);

}  // namespace sluice
