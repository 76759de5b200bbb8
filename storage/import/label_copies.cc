// Finds the columns of node tables that repeat the labels under another name: a copy, the same in
// other codes, or the dummy of one class. Such a column has one value within each class, though not
// the same in all. Nearly every other column shows in a few rows that it has more, so the search
// ends early.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "storage/format/checksum.h"
#include "storage/import/writing.h"

namespace sluice {
namespace {

// Nodes from all over the graph. As many again are taken by class.
constexpr size_t kSampledNodes = 32'768;
constexpr uint8_t kNodesOfEachClass = 32;
constexpr size_t kComparedValues = 65'536;  // The most values in one row for each compared class.
// The fewest classes to compare, whatever kComparedValues allows.
constexpr size_t kLeastClasses = 16;
constexpr size_t kMostClasses = 1024;
constexpr uint64_t kRowsPerSlice = 65'536;
// A column is a copy once this many nodes repeat another value than its commonest.
constexpr uint64_t kLeastRepeats = 8;

struct LabelledNode {
  NodeId node;
  uint32_t label;  // A class, a hash of a set of labels, or the bits of a real value.
};

std::optional<uint32_t> KeyOf(LabelKind kind, std::span<const std::byte> label) {
  if (kind == LabelKind::kMultiLabel) {
    const bool any =
        std::ranges::any_of(label, [](std::byte bits) { return bits != std::byte{0}; });
    return any ? std::optional(static_cast<uint32_t>(Hash(label))) : std::nullopt;
  }
  uint32_t bits = 0;
  std::memcpy(&bits, label.data(), sizeof bits);
  const bool none =
      kind == LabelKind::kReal ? std::isnan(std::bit_cast<float>(bits)) : bits == UINT32_MAX;
  return none ? std::nullopt : std::optional(bits);
}

// Labelled nodes, ascending. The first half of `room` takes them at a stride that doubles whenever
// it is full, and the second takes the first few of each class, so that a rare one is not missed.
std::span<LabelledNode> SampleLabels(const ImportJob& job, std::span<LabelledNode> room) {
  BufferManager& memory = job.resources.memory;
  const DatasetInfo& info = job.info();
  const auto file = OpenColumn(job.resources, job.folder, job.state.manifest, column::kLabels);
  const auto labels = StreamOf(memory, *file, kLeastStreamBuffer);
  const Buffer spare = memory.Allocate(LabelBytes(info), "a label");
  // The nodes taken of each class, by the low bits of its label.
  std::vector<uint8_t> taken(UINT16_MAX + 1);
  const std::span<LabelledNode> firsts = room.subspan(kSampledNodes);
  size_t first_count = 0;
  size_t size = 0;
  uint64_t seen = 0;
  uint64_t stride = 1;
  for (NodeId node = 0; node < info.nodes; ++node) {
    const auto label = KeyOf(info.label_kind, labels->Take(spare.span()));
    if (!label) continue;
    if (uint8_t& count = taken[*label % taken.size()];
        count < kNodesOfEachClass && first_count < firsts.size()) {
      ++count;
      firsts[first_count++] = {node, *label};
    } else if (seen++ % stride == 0) {
      if (size == kSampledNodes) {
        size /= 2;
        stride *= 2;
        for (size_t i = 0; i < size; ++i) room[i] = room[2 * i];
      }
      room[size++] = {node, *label};
    }
  }
  for (size_t i = 0; i < first_count; ++i) room[size++] = firsts[i];
  std::ranges::sort(room.first(size), {}, &LabelledNode::node);
  return room.first(size);
}

// Missing values count neither for a copy nor against it.
class CopyFinder {
 public:
  CopyFinder(const ImportJob& job, const NodeTable& table)
      : real_(job.info().label_kind == LabelKind::kReal),
        width_(table.columns.size()),
        classes_(
            std::clamp(kComparedValues / std::max<size_t>(width_, 1), kLeastClasses, kMostClasses)),
        seen_(job.resources.memory.AllocateArray<Seen>(classes_ * width_, "rows")) {
    std::ranges::fill(seen_, Seen{});
    for (size_t i = 0; i < width_; ++i) {
      const RawColumn& column = table.columns[i];
      if (column.scalar && !column.asked && !column.withheld) suspects_.push_back(i);
    }
  }

  bool done() const { return suspects_.empty(); }

  void Add(uint32_t label, const float* row) {
    // Real values seldom repeat, so a column must equal them, and they take the classes by turns.
    if (!real_ && !places_.contains(label) && places_.size() == classes_) return;
    const size_t place =
        real_ ? label % (classes_ - 1) : places_.emplace(label, places_.size()).first->second;
    std::erase_if(suspects_, [&](size_t column) {
      const float value = row[column];
      if (std::isnan(value)) return false;
      Seen& seen = seen_[(place * width_) + column];
      if (seen.count++ == 0) seen.value = value;
      return value != (real_ ? std::bit_cast<float>(label) : seen.value);
    });
  }

  std::vector<size_t> copies() const {
    std::vector<size_t> found = suspects_;
    std::erase_if(found, [&](size_t column) {
      std::map<float, uint64_t> repeats;
      uint64_t all = 0;
      uint64_t commonest = 0;
      for (size_t place = 0; place < classes_; ++place) {
        const Seen& seen = seen_[(place * width_) + column];
        if (seen.count == 0) continue;
        const uint64_t count = seen.count - (real_ ? 0 : 1);
        all += count;
        commonest = std::max(commonest, repeats[seen.value] += count);
      }
      return all - commonest < kLeastRepeats;
    });
    return found;
  }

 private:
  struct Seen {
    float value = 0;  // The first value that a column had in a class.
    uint32_t count = 0;
  };

  bool real_;
  size_t width_;
  size_t classes_;
  Array<Seen> seen_;                   // A row for each class.
  std::map<uint32_t, size_t> places_;  // The row of each label.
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
  const bool several_reals = info.label_kind == LabelKind::kReal && info.classes > 1;
  if (info.label_kind == LabelKind::kNone || several_reals || job.state.node_tables.empty()) return;
  const auto room =
      job.resources.memory.AllocateArray<LabelledNode>(2 * kSampledNodes, "some labels");
  const std::span<const LabelledNode> sample = SampleLabels(job, room.span());
  for (NodeTable& table : job.state.node_tables) {
    for (const size_t index : FindCopies(job, spool, table, sample)) {
      RawColumn& column = table.columns[index];
      column.withheld = true;
      job.resources.monitor.Notice(
          fmt::format("{} follows from the labels, so it is left out unless in --feature-columns",
                      column.name.empty() ? fmt::format("feature {}", index + 1)
                                          : "column " + Quote(column.name)));
    }
  }
}

}  // namespace sluice
