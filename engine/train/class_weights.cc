#include "engine/train/class_weights.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <string>

#include "engine/nn/objective.h"
#include "storage/base/fail.h"
#include "storage/format/block_stream.h"
#include "storage/format/schema.h"
#include "storage/input/cell.h"
#include "storage/scan/gather.h"

namespace sluice {

std::vector<float> NamedClassWeights(const Resources& resources, const StoredDataset& dataset,
                                     const ClassWeights& wanted) {
  const DatasetInfo& info = dataset.info();
  if (info.label_kind == LabelKind::kReal && (wanted.balanced || !wanted.by_label.empty())) {
    Fail(ErrorKind::kUsage, "--class-weights needs classes, and {} has real labels",
         dataset.folder().string());
  }
  if (wanted.by_label.empty()) return {};
  const HeldSchema held = ReadSchema(resources, dataset.folder(), dataset.manifest());
  const std::vector<std::string> names = NamesOrNumbers(held.schema.labels, info.classes);
  std::vector<float> weights(info.classes, 1);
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

std::vector<float> BalancedClassWeights(const Resources& resources, const StoredDataset& dataset) {
  const DatasetInfo& info = dataset.info();
  const uint64_t row_bytes = LabelBytes(info);
  const uint64_t step = CeilDiv(kBalancingBytes / 4, row_bytes + sizeof(NodeId));
  const auto buffer = resources.memory.AllocateArray<NodeId>(step, "labels");
  const Buffer rows = resources.memory.Allocate(step * row_bytes, "labels");
  const auto counts = resources.memory.AllocateArray<uint64_t>(info.classes, "labels");
  std::ranges::fill(counts, 0);
  Scanner scanner(resources, ScanShape::Smallest(dataset.largest_file_bytes(), resources.io),
                  Caching::kNever);
  const BlockFile& train = dataset.file(Name(Split::kTrain));
  const BlockFile& file = dataset.file(kLabelsFile);
  const auto stream = StreamOf(resources.memory, train, kLeastStreamBuffer);
  const bool single = info.label_kind == LabelKind::kClass;
  for (std::span<NodeId> nodes;
       !(nodes = ReadIds(*stream, dataset.manifest().id_bytes, buffer.span())).empty();) {
    if (!std::ranges::is_sorted(nodes)) FailOutOfRange(train);
    GatherRows(scanner, file, row_bytes, row_bytes, std::array{RowList{nodes, rows.data()}});
    const Labels labels(info.label_kind, info.classes, rows.span().first(nodes.size() * row_bytes));
    for (size_t row = 0; row < labels.rows(); ++row) {
      for (size_t i = 0; !single && i < info.classes; ++i) counts[i] += labels.Has(row, i) ? 1 : 0;
      if (!single || labels.ClassOf(row) == kUnlabelled) continue;
      if (static_cast<uint32_t>(labels.ClassOf(row)) >= info.classes) FailOutOfRange(file);
      ++counts[labels.ClassOf(row)];
    }
  }
  const auto labelled = static_cast<double>(std::reduce(counts.begin(), counts.end()));
  const auto present = static_cast<double>(info.classes - std::ranges::count(counts, 0));
  std::vector<float> weights(info.classes, 1);
  for (size_t i = 0; i < weights.size(); ++i) {
    if (counts[i] == 0 || (!single && counts[i] == info.train)) continue;
    const double even = single ? labelled / present : static_cast<double>(info.train - counts[i]);
    weights[i] = static_cast<float>(even / static_cast<double>(counts[i]));
  }
  return weights;
}

}  // namespace sluice
