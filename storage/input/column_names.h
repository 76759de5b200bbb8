// What people call their columns, and finding the column that they mean.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/input/table.h"

namespace sluice {

enum class Meaning { kSource, kDestination, kRelation, kWeight, kNode, kLabel, kSplit, kPart };

// Whether `header` is a usual name for a column of that meaning, in any letter case and with any
// punctuation: "src", "Source ID", "FromNodeId".
bool Means(std::string_view header, Meaning meaning);
bool MeansAnything(std::string_view header);

// The column with that header, in any letter case. An empty name finds none.
std::optional<size_t> ColumnCalled(const TableInfo& table, const std::string& name);

// The column whose header is the most usual name for `meaning`, if there is one.
std::optional<size_t> FindColumn(const TableInfo& table, Meaning meaning);

// Throws if several columns have usual names for `meaning`, and asks for `flag`.
void RefuseTwoUsualColumns(const TableInfo& table, Meaning meaning, std::string_view flag);

// The column that the user gave to `flag`: a name, or a position from 1, or from -1 for the last.
size_t ResolveColumn(const TableInfo& table, const std::string& choice, std::string_view flag);

// The words of a header in lower case, with digits apart: "fromUser_ID2" gives from, user, id
// and 2.
std::vector<std::string> WordsOf(std::string_view header);

// A header's key, which is equal for headers that differ only in letter case and punctuation.
std::string PlainName(std::string_view header);

// Whether `header` is like "train_mask" or "is_test".
bool NamesSplitMask(std::string_view header);

// Whether `header` is like "user_id", "Order ID" or "itemId".
bool EndsInId(std::string_view header);

// Whether `header` is what pandas and R call the column of row numbers that they add.
bool IsIndexHeader(std::string_view header);

}  // namespace sluice
