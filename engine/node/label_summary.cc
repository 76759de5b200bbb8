#include "engine/node/label_summary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "engine/nn/objective.h"
#include "sluice/train.h"
#include "storage/dataset/schema.h"
#include "storage/format/block_stream.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

constexpr uint64_t kLabelBatchBytes = KiB(512);
constexpr size_t kLongestListedName = 200;

// The number of training nodes whose labels are read at once.
uint64_t LabelBatchRows(const DatasetInfo& info) {
  return std::min(info.train, CeilDiv(kLabelBatchBytes, LabelBytes(info) + sizeof(NodeId)));
}

void AddReal(float value, LabelSummary::Column& column) {
  if (std::isnan(value)) return;
  const double distance = value - column.mean;  // Welford's update.
  column.mean += distance / static_cast<double>(++column.nodes);
  column.squares += distance * (value - column.mean);
}

void AddLabels(const Labels& labels, const BlockFile& file, LabelSummary& summary) {
  const std::span<LabelSummary::Column> columns = summary.columns.span();
  for (size_t row = 0; row < labels.rows(); ++row) {
    if (summary.kind == LabelKind::kReal) {
      for (size_t i = 0; i < columns.size(); ++i) AddReal(labels.RealsOf(row)[i], columns[i]);
    } else if (summary.kind == LabelKind::kMultiLabel) {
      for (size_t i = 0; i < columns.size(); ++i) columns[i].nodes += labels.Has(row, i) ? 1 : 0;
    } else {
      if (labels.ClassOf(row) == kUnlabelled) continue;
      if (static_cast<uint32_t>(labels.ClassOf(row)) >= columns.size()) FailOutOfRange(file);
      ++columns[labels.ClassOf(row)].nodes;
    }
    ++summary.nodes;
  }
}

void ScanTrainingLabels(const Resources& resources, const Graph& dataset, LabelSummary& summary) {
  const DatasetInfo& info = dataset.info();
  const uint64_t row_bytes = LabelBytes(info);
  const uint64_t step = LabelBatchRows(info);
  const auto buffer = resources.memory.AllocateArray<NodeId>(step, "labels");
  const Buffer rows = resources.memory.Allocate(step * row_bytes, "labels");
  Scanner scanner(resources, ScanShape::Smallest(dataset.largest_column_bytes(), resources.io),
                  Caching::kNever);
  const BlockFile& train = dataset.split(Split::kTrain).file();
  const BlockFile& file = dataset.labels().file();
  const auto stream = StreamOf(resources.memory, train, kLeastStreamBuffer);
  for (std::span<NodeId> nodes;
       !(nodes = ReadIds(*stream, dataset.id_bytes(), buffer.span())).empty();) {
    if (!std::ranges::is_sorted(nodes) || nodes.back() >= info.nodes) FailOutOfRange(train);
    GatherRows(scanner, file, row_bytes, row_bytes, std::array{RowList{nodes, rows.data()}});
    AddLabels({info.label_kind, info.classes, rows.span().first(nodes.size() * row_bytes)}, file,
              summary);
  }
}

// Shortens a long name, cutting it between two characters of UTF-8.
std::string Abridged(const std::string& name) {
  if (name.size() <= kLongestListedName) return name;
  size_t size = kLongestListedName;
  while (size > 0 && (static_cast<unsigned char>(name[size]) & 0xC0) == 0x80) --size;
  return name.substr(0, size) + "...";
}

}  // namespace

uint64_t LabelSummary::Footprint(uint32_t classes) { return ChargeFor<Column>(classes); }

uint64_t LabelSummary::PassingFootprint(const Graph& dataset) {
  const uint64_t rows = LabelBatchRows(dataset.info());
  return std::max(ChargeFor<NodeId>(rows) +
                      BufferManager::Charge(rows * LabelBytes(dataset.info())) +
                      ByteStream::Footprint(kLeastStreamBuffer),
                  SchemaFootprint(dataset));
}

LabelSummary::LabelSummary(const Resources& resources, const Graph& dataset)
    : kind(dataset.info().label_kind),
      columns(resources.memory.AllocateArray<Column>(dataset.info().classes, "labels")) {
  std::ranges::fill(columns, Column{});
  ScanTrainingLabels(resources, dataset, *this);
  std::vector<uint32_t> order(columns.size());
  std::iota(order.begin(), order.end(), 0);
  if (kind != LabelKind::kReal)
    std::ranges::stable_sort(order, std::greater(), [&](uint32_t i) { return columns[i].nodes; });
  order.resize(std::min(order.size(), Breakdown::kMostLabels));
  const HeldSchema held = ReadSchema(resources, dataset);
  const std::vector<std::string>& names = held.schema.labels;
  for (const uint32_t index : order)
    listed.push_back(
        {index, index < names.size() ? Abridged(names[index]) : std::to_string(index)});
}

}  // namespace sluice
