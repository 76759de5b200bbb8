// Finds the columns of node tables that repeat the labels under another name. Such a column has one
// value for each class, and another for every other class. Nearly every column shows in a few rows
// that it is no copy, so the search ends early.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "storage/import/writing.h"

namespace sluice {
namespace {

constexpr size_t kSampledNodes = 32'768;
constexpr size_t kComparedClasses = 16;
constexpr uint64_t kRowsPerSlice = 65'536;
// A column is a copy once this many nodes of other classes than the commonest repeat it.
constexpr uint64_t kLeastRepeats = 8;

struct LabelledNode {
  NodeId node;
  uint32_t label;  // A class, or the bits of a real value.
};

// Labelled nodes from all over the graph, ascending: when the room is full, every other one goes.
std::span<LabelledNode> SampleLabels(const ImportJob& job, std::span<LabelledNode> room) {
  const auto file = BlockFile::Open(job.resources, job.folder / kLabelsFile,
                                    job.state.manifest.files.at(std::string(kLabelsFile)));
  const auto labels = StreamOf(job.resources.memory, *file, kLeastStreamBuffer);
  const bool real = job.info().label_kind == LabelKind::kReal;
  size_t size = 0;
  uint64_t seen = 0;
  uint64_t stride = 1;
  uint32_t label = 0;
  for (NodeId node = 0; labels->ReadValue(label); ++node) {
    const bool none = real ? std::isnan(std::bit_cast<float>(label)) : label == UINT32_MAX;
    if (none || seen++ % stride != 0) continue;
    if (size == room.size()) {
      size /= 2;
      stride *= 2;
      for (size_t i = 0; i < size; ++i) room[i] = room[2 * i];
    }
    room[size++] = {node, label};
  }
  return room.first(size);
}

class CopyFinder {
 public:
  CopyFinder(const ImportJob& job, const NodeTable& table)
      : real_(job.info().label_kind == LabelKind::kReal),
        width_(table.columns.size()),
        values_(job.resources.memory.AllocateArray<float>(kComparedClasses * width_, "rows")) {
    for (size_t i = 0; i < width_; ++i) {
      if (table.columns[i].scalar && !table.columns[i].asked) suspects_.push_back(i);
    }
  }

  bool done() const { return suspects_.empty(); }

  void Add(uint32_t label, const float* row) {
    if (real_) {
      std::erase_if(suspects_, [&](size_t i) { return row[i] != std::bit_cast<float>(label); });
      if (label != previous_) ++changes_;
      previous_ = label;
      return;
    }
    const size_t place = std::ranges::find(classes_, label) - classes_.begin();
    if (place == kComparedClasses) return;
    float* const values = &values_[place * width_];
    if (place < classes_.size()) {
      ++repeats_[place];
      std::erase_if(suspects_, [&](size_t i) { return row[i] != values[i]; });
      return;
    }
    for (size_t other = 0; other < place; ++other) {
      std::erase_if(suspects_, [&](size_t i) { return row[i] == values_[(other * width_) + i]; });
    }
    std::copy_n(row, width_, values);
    classes_.push_back(label);
    repeats_.push_back(0);
  }

  std::vector<size_t> copies() const {
    uint64_t evidence = changes_;
    for (const uint64_t count : repeats_) evidence += count;
    if (!repeats_.empty()) evidence -= std::ranges::max(repeats_);
    return evidence >= kLeastRepeats ? suspects_ : std::vector<size_t>();
  }

 private:
  bool real_;
  size_t width_;
  Array<float> values_;  // The first row of each of `classes_`.
  std::vector<uint32_t> classes_;
  std::vector<uint64_t> repeats_;  // The later rows of each.
  uint32_t previous_ = 0;          // Of real labels: the last one,
  uint64_t changes_ = 0;           // and how many differed from the one before.
  std::vector<size_t> suspects_;
};

std::vector<size_t> FindCopies(const ImportJob& job, const SpoolReader& spool,
                               const NodeTable& table, std::span<const LabelledNode> sample) {
  CopyFinder finder(job, table);
  const Section& whole = table.section;
  for (uint64_t start = 0; start < whole.rows && !finder.done(); start += kRowsPerSlice) {
    spool.Replay(whole.Slice(start, kRowsPerSlice), "", [&](const SpoolReader::Rows& rows) {
      for (size_t i = 0; i < rows.count && !finder.done(); ++i) {
        const NodeId node =
            whole.ids_per_row > 0 ? rows.nodes[i] : rows.first + i - whole.first_row;
        const auto found = std::ranges::lower_bound(sample, node, {}, &LabelledNode::node);
        if (found == sample.end() || found->node != node) continue;
        finder.Add(found->label,
                   reinterpret_cast<const float*>(rows.values + (i * whole.value_bytes)));
      }
    });
  }
  return finder.copies();
}

}  // namespace

void WithholdCopiesOfLabels(const ImportJob& job, const SpoolReader& spool) {
  const DatasetInfo& info = job.info();
  const bool one_value = info.label_kind == LabelKind::kClass ||
                         (info.label_kind == LabelKind::kReal && info.classes == 1);
  if (!one_value || job.state.node_tables.empty()) return;
  const auto room = job.resources.memory.AllocateArray<LabelledNode>(kSampledNodes, "some labels");
  const std::span<const LabelledNode> sample = SampleLabels(job, room.span());
  for (NodeTable& table : job.state.node_tables) {
    for (const size_t index : FindCopies(job, spool, table, sample)) {
      RawColumn& column = table.columns[index];
      column.withheld = true;
      job.resources.monitor.Notice(
          fmt::format("{} is a copy of the labels, so it is left out unless in --feature-columns",
                      column.name.empty() ? fmt::format("feature {}", index + 1)
                                          : "column " + Quote(column.name)));
    }
  }
}

}  // namespace sluice
