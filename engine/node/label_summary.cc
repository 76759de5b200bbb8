#include "engine/node/label_summary.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sluice/train.h"

namespace sluice {
namespace {

constexpr size_t kLongestListedName = 200;

void AddReal(float value, LabelSummary::Column& column) {
  if (std::isnan(value)) return;
  const double distance = value - column.mean;  // Welford's update.
  column.mean += distance / static_cast<double>(++column.nodes);
  column.squares += distance * (value - column.mean);
}

void AddLabels(const Labels& labels, LabelSummary& summary) {
  const std::span<LabelSummary::Column> columns = summary.columns.span();
  for (size_t row = 0; row < labels.rows(); ++row) {
    if (summary.kind == LabelKind::kReal) {
      for (size_t i = 0; i < columns.size(); ++i) AddReal(labels.RealsOf(row)[i], columns[i]);
    } else if (summary.kind == LabelKind::kMultiLabel) {
      for (size_t i = 0; i < columns.size(); ++i) columns[i].nodes += labels.Has(row, i) ? 1 : 0;
    } else {
      if (labels.ClassOf(row) == kUnlabelled) continue;
      ++columns[labels.ClassOf(row)].nodes;
    }
    ++summary.nodes;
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

uint64_t LabelSummary::PassingFootprint(const Examples& examples) {
  return std::max(examples.LabelsFootprint(), examples.NamesFootprint());
}

LabelSummary::LabelSummary(const Resources& resources, const Examples& examples)
    : kind(examples.label_kind()),
      columns(resources.memory.AllocateArray<Column>(examples.classes(), "labels")) {
  std::ranges::fill(columns, Column{});
  examples.VisitTrainingLabels(resources, [&](const Labels& labels) { AddLabels(labels, *this); });
  std::vector<uint32_t> order(columns.size());
  std::iota(order.begin(), order.end(), 0);
  if (kind != LabelKind::kReal)
    std::ranges::stable_sort(order, std::greater(), [&](uint32_t i) { return columns[i].nodes; });
  order.resize(std::min(order.size(), Breakdown::kMostLabels));
  const HeldSchema held = examples.ReadNames(resources);
  const std::vector<std::string>& names = held.schema.labels;
  for (const uint32_t index : order)
    listed.push_back(
        {index, index < names.size() ? Abridged(names[index]) : std::to_string(index)});
}

}  // namespace sluice
