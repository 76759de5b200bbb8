#include "storage/input/table_layout.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <sstream>

namespace sluice {
namespace {

constexpr std::array<std::string_view, 4> kSparkVectorMembers = {".type", ".size", ".indices",
                                                                 ".values"};
constexpr std::string_view kUnnamedIndex = "__index_level_0__";

// If `leaves` start with the members of a Spark ML vector, its name.
std::optional<std::string> SparkVectorAt(std::span<const LeafColumn> leaves) {
  constexpr size_t kMembers = kSparkVectorMembers.size();
  if (leaves.size() < kMembers || leaves[0].struct_members != kMembers) return std::nullopt;
  std::string name = leaves[0].name.substr(0, leaves[0].name.rfind('.'));
  for (size_t i = 0; i < kMembers; ++i) {
    const bool is_list = i >= 2;
    if (leaves[i].name != name + std::string(kSparkVectorMembers.at(i)) ||
        leaves[i].type != (is_list ? ColumnType::kList : ColumnType::kOther)) {
      return std::nullopt;
    }
  }
  return name;
}

// One entry for each level: a column's name, or a range. The rest of pandas' JSON is not parsed,
// since it grows with the columns and may hold the NaN that Python allows.
nlohmann::json PandasIndexLevels(const std::string& pandas) {
  constexpr std::string_view kKey = "\"index_columns\":";
  nlohmann::json levels = nlohmann::json::array();
  if (const size_t key = pandas.find(kKey); key != std::string::npos)
    std::istringstream(pandas.substr(key + kKey.size())) >> levels;
  return levels;
}

// The metadata outlives changes to the rows, so a range counts only if it has their number, as it
// does for pandas.
std::optional<TableField> RangeIndexOf(const nlohmann::json& level, int64_t rows,
                                       const std::vector<TableField>& others) {
  TableField field{.kind = TableField::Kind::kRangeIndex,
                   .name = std::string(kUnnamedIndex),
                   .start = level.at("start"),
                   .step = level.at("step")};
  const __int128_t span = __int128_t{level.at("stop").get<int64_t>()} - field.start;
  if (field.step == 0) return std::nullopt;
  const __int128_t length = (span + field.step - (field.step > 0 ? 1 : -1)) / field.step;
  const nlohmann::json& name = level.at("name");
  if (std::max<__int128_t>(length, 0) != rows ||
      (name.is_null() && field.start == 0 && field.step == 1)) {
    return std::nullopt;
  }
  if (name.is_string() &&
      std::ranges::count(others, name.get<std::string>(), &TableField::name) == 0) {
    field.name = name;
  }
  return field;
}

}  // namespace

TableLayout LayoutOf(std::span<const LeafColumn> leaves, const std::string& pandas, int64_t rows) {
  TableLayout layout;
  std::vector<TableField>& fields = layout.fields;
  for (int leaf = 0; leaf < std::ssize(leaves); leaf = fields.back().leaves.back() + 1) {
    if (auto vector = SparkVectorAt(leaves.subspan(leaf))) {
      fields.push_back({TableField::Kind::kSparkVector,
                        std::move(*vector),
                        ColumnType::kList,
                        {leaf, leaf + 1, leaf + 2, leaf + 3}});
    } else {
      fields.push_back({TableField::Kind::kLeaf, leaves[leaf].name, leaves[leaf].type, {leaf}});
    }
  }

  const nlohmann::json levels = PandasIndexLevels(pandas);
  if (levels.size() != 1) return layout;
  if (levels.at(0).is_string()) {
    const auto stored =
        std::ranges::find(fields, levels.at(0).get<std::string>(), &TableField::name);
    if (stored != fields.end()) layout.index = stored - fields.begin();
  } else if (auto range = RangeIndexOf(levels.at(0), rows, fields)) {
    layout.index = fields.size();
    fields.push_back(std::move(*range));
  }
  return layout;
}

}  // namespace sluice
