// Finds the ids and foreign keys of some tables.
//
// A foreign key's values are among its table's ids. That alone proves little: any small count is
// among ids that run from 1. So a column must also be named for the table, or have values that
// could hardly be among those ids by chance.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/schema/table_profile.h"

namespace sluice {

struct FoundReference {
  static constexpr size_t kNoTable = SIZE_MAX;

  size_t column = 0;
  size_t table = kNoTable;   // The table whose ids the column holds.
  std::string doubt;         // Why it may be wrong. Empty if it is sure.
  std::string implied_type;  // With no table: a name for the type that only keys tell of.
};

struct TableKeys {
  std::optional<size_t> id;          // The column that holds the table's ids.
  std::optional<size_t> row_number;  // In a table of edges, a column that only names each row.
  std::vector<FoundReference> references;
  std::vector<std::string> doubts;  // About its id, and about columns that look like keys.
};

// Whether a header names a column of labels, such as "label" or "is_fraud".
bool NamesLabel(const std::string& column);

// The keys of each table. It reads the columns that may be ids once more.
std::vector<TableKeys> FindKeys(const Resources& resources, std::span<const TableProfile> tables);

}  // namespace sluice
