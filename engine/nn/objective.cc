#include "engine/nn/objective.h"

#include <cmath>

#include "storage/dataset/graph.h"

namespace sluice {

Labels::Labels(LabelKind kind, uint32_t classes, std::span<const std::byte> bytes)
    : data_(bytes.data()),
      row_bytes_(LabelBytes({.label_kind = kind, .classes = classes})),
      rows_(bytes.size() / row_bytes_) {}

double Objective::Weight(const Labels& labels) const {
  if (kind == LabelKind::kMultiLabel) return static_cast<double>(labels.rows() * classes);
  double weight = 0;
  for (size_t row = 0; row < labels.rows(); ++row) {
    if (kind == LabelKind::kReal) {
      for (const float value : std::span(labels.RealsOf(row), classes))
        weight += std::isnan(value) ? 0 : 1;
    } else if (labels.ClassOf(row) != kUnlabelled) {
      weight += class_weights.empty() ? 1 : class_weights[labels.ClassOf(row)];
    }
  }
  return weight;
}

}  // namespace sluice
