#include "storage/parquet/layout.h"

#include <arrow/util/key_value_metadata.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

namespace sluice {
namespace {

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

size_t StructMembers(const parquet::ColumnDescriptor& column) {
  const parquet::schema::Node* const group = column.schema_node()->parent();
  if (group->parent() == nullptr) return 0;
  return static_cast<const parquet::schema::GroupNode*>(group)->field_count();
}

}  // namespace

TableLayout LayoutOfParquet(const parquet::FileMetaData& metadata) {
  const parquet::SchemaDescriptor& schema = *metadata.schema();
  std::vector<LeafColumn> leaves;
  leaves.reserve(schema.num_columns());
  for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
    const parquet::ColumnDescriptor& column = *schema.Column(leaf);
    leaves.push_back({NameOf(column), TypeOf(column), StructMembers(column)});
  }
  const auto& pairs = metadata.key_value_metadata();
  const int pandas = pairs ? pairs->FindKey("pandas") : -1;
  return LayoutOf(leaves, pandas < 0 ? "" : pairs->value(pandas), metadata.num_rows());
}

}  // namespace sluice
