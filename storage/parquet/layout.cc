#include "storage/parquet/layout.h"

#include <arrow/util/key_value_metadata.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <sstream>

namespace sluice {
namespace {

constexpr std::array<std::string_view, 4> kSparkVectorMembers = {"type", "size", "indices",
                                                                 "values"};
constexpr std::string_view kUnnamedIndex = "__index_level_0__";

// A column's name without the levels that only spell "list": "embedding" for
// "embedding.list.element".
std::string NameOf(const parquet::ColumnDescriptor& column) {
  std::string name = column.path()->ToDotString();
  for (const std::string_view suffix :
       {".list.element", ".list.item", ".bag.array_element", ".bag.array", ".array"}) {
    if (column.max_repetition_level() > 0 && name.ends_with(suffix))
      return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

ColumnType TypeOf(const parquet::ColumnDescriptor& column) {
  const bool list = column.max_repetition_level() > 0;
  const bool map = list && column.path()->ToDotString().find(".key_value.") != std::string::npos;
  if (map || column.max_repetition_level() > 1) return ColumnType::kNested;
  const parquet::LogicalType& type = *column.logical_type();
  if (type.is_date() || type.is_time() || type.is_timestamp() ||
      column.physical_type() == parquet::Type::INT96) {
    return ColumnType::kTime;
  }
  if (type.is_string()) return ColumnType::kText;
  return list ? ColumnType::kList : ColumnType::kOther;
}

// If the leaves from `first` are the members of a Spark ML vector, its name.
std::optional<std::string> SparkVectorAt(const parquet::SchemaDescriptor& schema, int first) {
  if (first + std::ssize(kSparkVectorMembers) > schema.num_columns()) return std::nullopt;
  const parquet::schema::Node* const group = schema.Column(first)->schema_node()->parent();
  const auto members = static_cast<const parquet::schema::GroupNode*>(group)->field_count();
  if (group->parent() == nullptr || members != std::ssize(kSparkVectorMembers)) return std::nullopt;
  std::string name = group->path()->ToDotString();
  for (int i = 0; i < members; ++i) {
    const parquet::ColumnDescriptor& leaf = *schema.Column(first + i);
    const bool is_list = i >= 2;
    if (NameOf(leaf) != name + "." + std::string(kSparkVectorMembers.at(i)) ||
        TypeOf(leaf) != (is_list ? ColumnType::kList : ColumnType::kOther)) {
      return std::nullopt;
    }
  }
  return name;
}

// One entry for each level: a column's name, or a range. The rest of pandas' JSON is not parsed,
// since it grows with the columns and may hold the NaN that Python allows.
nlohmann::json PandasIndexLevels(const parquet::FileMetaData& metadata) {
  constexpr std::string_view kKey = "\"index_columns\":";
  nlohmann::json levels = nlohmann::json::array();
  const auto& pairs = metadata.key_value_metadata();
  const int found = pairs ? pairs->FindKey("pandas") : -1;
  if (found < 0) return levels;
  const std::string& text = pairs->value(found);
  if (const size_t key = text.find(kKey); key != std::string::npos)
    std::istringstream(text.substr(key + kKey.size())) >> levels;
  return levels;
}

// The footer outlives changes to the rows, so a range counts only if it has their number, as it
// does for pandas.
std::optional<ParquetField> RangeIndexOf(const nlohmann::json& level, int64_t rows,
                                         const std::vector<ParquetField>& others) {
  ParquetField field{.kind = ParquetField::Kind::kRangeIndex,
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
      std::ranges::count(others, name.get<std::string>(), &ParquetField::name) == 0) {
    field.name = name;
  }
  return field;
}

}  // namespace

ParquetLayout LayoutOf(const parquet::FileMetaData& metadata) {
  const parquet::SchemaDescriptor& schema = *metadata.schema();
  ParquetLayout layout;
  std::vector<ParquetField>& fields = layout.fields;
  for (int leaf = 0; leaf < schema.num_columns(); leaf = fields.back().leaves.back() + 1) {
    if (auto vector = SparkVectorAt(schema, leaf)) {
      fields.push_back({ParquetField::Kind::kSparkVector,
                        std::move(*vector),
                        ColumnType::kList,
                        {leaf, leaf + 1, leaf + 2, leaf + 3}});
    } else {
      const parquet::ColumnDescriptor& column = *schema.Column(leaf);
      fields.push_back({ParquetField::Kind::kLeaf, NameOf(column), TypeOf(column), {leaf}});
    }
  }

  const nlohmann::json levels = PandasIndexLevels(metadata);
  if (levels.size() != 1) return layout;
  if (levels.at(0).is_string()) {
    const auto stored =
        std::ranges::find(fields, levels.at(0).get<std::string>(), &ParquetField::name);
    if (stored != fields.end()) layout.index = stored - fields.begin();
  } else if (auto range = RangeIndexOf(levels.at(0), metadata.num_rows(), fields)) {
    layout.index = fields.size();
    fields.push_back(std::move(*range));
  }
  return layout;
}

}  // namespace sluice
