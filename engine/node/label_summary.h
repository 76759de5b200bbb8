// What the labels of the training nodes are like. It settles a run's default metric, the scale of
// its real labels and its trivial answer, so no held-out node has a say in those.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "storage/dataset/graph.h"

namespace sluice {

struct LabelSummary {
  // A class, label or column of real values.
  struct Column {
    uint64_t nodes = 0;  // Training nodes that have the label, or a value in the column.
    double mean = 0;     // Of real values.
    double squares = 0;  // The sum of their squared distances from the mean.
  };

  // One that the report names.
  struct Listed {
    uint32_t index = 0;
    std::string name;
  };

  // The memory that a summary holds, and what making one takes for a while beside a smallest
  // scanner.
  static uint64_t Footprint(uint32_t classes);
  static uint64_t PassingFootprint(const Graph& dataset);

  LabelSummary(const Resources& resources, const Graph& dataset);

  bool two_classes() const { return kind == LabelKind::kClass && columns.size() == 2; }
  // Of two classes, the one with fewer nodes, or the second if they tie.
  const Listed& rarer() const { return listed.back(); }
  // Whether there are two classes, and one has under a third of the labelled nodes.
  bool has_rare_class() const { return two_classes() && 3 * columns[rarer().index].nodes < nodes; }

  LabelKind kind;
  uint64_t nodes = 0;  // Training nodes, less any that have no class.
  Array<Column> columns;
  std::vector<Listed> listed;  // Commonest first, or real columns in order. At most kMostLabels.
};

}  // namespace sluice
