#include "storage/output/result_file.h"

#include <algorithm>

#include "storage/input/cell.h"

namespace sluice {

std::string_view TypedResultColumn::WordAt(const ResultSpec& spec, const ResultRows& rows,
                                           size_t i) const {
  if (role == Role::kClass) return spec.labels[rows.classes[i]];
  return role == Role::kId ? rows.ids[i] : rows.second_ids[i];
}

std::vector<TypedResultColumn> TypedColumnsOf(const ResultSpec& spec) {
  using Role = TypedResultColumn::Role;
  std::vector<TypedResultColumn> columns = {{spec.id_column(), Role::kId, spec.integer_ids}};
  if (spec.labelled_pairs) columns.push_back({"dst", Role::kSecondId, spec.integer_ids});
  if (spec.times) columns.push_back({"time", Role::kTime});
  std::vector<std::string> values = spec.column_names;
  if (!spec.vectors()) {
    if (spec.has_class())
      columns.push_back({spec.class_column(), Role::kClass, !IntegerLabels(spec).empty()});
    if (spec.pairs) columns.push_back({"dst", Role::kSecondId, spec.integer_ids});
    if (!spec.assignment) values.emplace_back("score");
    if (!spec.second_score.empty()) values.push_back(spec.second_score);
  } else if (values.empty()) {
    columns.push_back({"embedding", Role::kVector});
  }
  for (size_t i = 0; i < values.size(); ++i)
    columns.push_back({.name = values[i], .role = Role::kValue, .value = i});
  return columns;
}

size_t ResultFile::BatchRows(const ResultSpec& spec) {
  const uint64_t most =
      std::clamp<uint64_t>(MiB(2) / (std::max(spec.dim, 1U) * sizeof(float)), 1, 32'768);
  return std::clamp<uint64_t>(spec.rows, 1, most);
}

std::vector<int64_t> IntegerLabels(const ResultSpec& spec) {
  std::vector<int64_t> values;
  for (const std::string& label : spec.labels) {
    const auto value = IntegerOf(label);
    if (!value) return {};
    values.push_back(*value);
  }
  return values;
}

}  // namespace sluice
