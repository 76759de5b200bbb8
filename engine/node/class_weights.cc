#include "engine/node/class_weights.h"

#include <algorithm>
#include <string>

#include "storage/base/fail.h"
#include "storage/dataset/schema.h"
#include "storage/input/cell.h"

namespace sluice {

std::vector<float> NamedClassWeights(const Resources& resources, const Examples& examples,
                                     const ClassWeights& wanted) {
  if (examples.label_kind() == LabelKind::kReal && (wanted.balanced || !wanted.by_label.empty())) {
    Fail(ErrorKind::kUsage, "--class-weights needs classes, and {} has real labels",
         examples.graph().folder().string());
  }
  if (wanted.by_label.empty()) return {};
  const HeldSchema held = examples.ReadNames(resources);
  const std::vector<std::string> names = NamesOrNumbers(held.schema.labels, examples.classes());
  std::vector<float> weights(examples.classes(), 1);
  for (const auto& [label, weight] : wanted.by_label) {
    const auto found = std::ranges::find(names, label);
    if (found == names.end()) {
      Fail(ErrorKind::kUsage,
           "--class-weights names {}, which is not among the {} labels; write LABEL=WEIGHT with a "
           "label such as {}",
           Quote(label), names.size(), Quote(names.front()));
    }
    weights[found - names.begin()] = static_cast<float>(weight);
  }
  return weights;
}

std::vector<float> BalancedClassWeights(const LabelSummary& summary) {
  const bool single = summary.kind == LabelKind::kClass;
  const auto present = static_cast<double>(
      std::ranges::count_if(summary.columns, [](const auto& column) { return column.nodes > 0; }));
  std::vector<float> weights(summary.columns.size(), 1);
  for (size_t i = 0; i < weights.size(); ++i) {
    const uint64_t count = summary.columns[i].nodes;
    if (count == 0 || (!single && count == summary.nodes)) continue;
    const double even = single ? static_cast<double>(summary.nodes) / present
                               : static_cast<double>(summary.nodes - count);
    weights[i] = static_cast<float>(even / static_cast<double>(count));
  }
  return weights;
}

}  // namespace sluice
