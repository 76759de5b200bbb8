// Statistics of the training nodes' labels. They decide a run's default metric, the scale of its
// real labels and its trivial answer, so no held-out node has a say in those.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/run/examples.h"

namespace sluice {

struct LabelSummary {
  // A class, label or column of real values.
  struct Column {
    uint64_t nodes = 0;  // Training nodes that have the label, or a value in the column.
    double mean = 0;     // The mean of the column's real values.
    double squares = 0;  // The sum of those values' squared distances from the mean.
  };

  // A column that the report names.
  struct Listed {
    uint32_t index = 0;
    std::string name;
  };

  // The bytes that a summary holds; and those that its constructor takes for a while, not counting
  // a smallest scanner.
  static uint64_t Footprint(uint32_t classes);
  static uint64_t PassingFootprint(const Examples& examples);

  LabelSummary(const Resources& resources, const Examples& examples);

  bool two_classes() const { return kind == LabelKind::kClass && columns.size() == 2; }
  // Of two classes, the one with fewer nodes, or the second if they tie.
  const Listed& rarer() const { return listed.back(); }
  // Whether there are two classes, and one has under a third of the labelled nodes.
  bool has_rare_class() const { return two_classes() && 3 * columns[rarer().index].nodes < nodes; }

  LabelKind kind;
  uint64_t nodes = 0;  // Training nodes, less any that have no class.
  Array<Column> columns;
  // At most kMostLabels columns: the commonest first, or real columns in their order.
  std::vector<Listed> listed;
};

}  // namespace sluice
