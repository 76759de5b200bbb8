#include "storage/segments/task_writer.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <optional>
#include <tuple>
#include <vector>

#include "storage/dataset/edge_cursor.h"

namespace sluice {
namespace {

constexpr int kSplitBits = 2;

size_t PaddedLabelBytes(const TaskTable& task) { return task.example_bytes() - sizeof(TimedNode); }

bool ComesBefore(const TimedNode& a, const TimedNode& b) {
  return std::tie(a.time, a.node) < std::tie(b.time, b.node);
}

// Merges new examples into one split. It writes nothing until the split first changes.
class SplitMerger {
 public:
  static uint64_t Footprint(const TaskTable& task) {
    return (2 * ByteStream::Footprint(kLeastStreamBuffer)) +
           BlockFileWriter::Footprint(kLeastStreamBuffer) +
           BufferManager::Charge(task.example_bytes());
  }

  SplitMerger(Draft& draft, const TaskTable& task, Column stored)
      : draft_(draft),
        stored_(std::move(stored)),
        stream_(StreamOfColumn(draft.resources().memory, stored_, kLeastStreamBuffer)),
        next_(draft.resources().memory.Allocate(task.example_bytes(), "an example")) {
    // Labels that an append adds make examples wider, and are absent from the stored ones.
    std::ranges::fill(next_.span(), std::byte{0});
    if (stream_ && stored_.row_bytes() != next_.size()) StartWriting();
    ReadNext();
  }

  // Keeps the stored examples that come before `example`, or with `inclusive` at it too.
  void KeepUntil(const TimedNode& example, bool inclusive) {
    while (has_next_ && (ComesBefore(key_, example) || (inclusive && key_ == example))) Keep();
  }
  // Whether the next stored example is at `example`, and whether it also has this label.
  bool IsAt(const TimedNode& example) const { return has_next_ && key_ == example; }
  bool HasLabel(std::span<const std::byte> label) const {
    return std::ranges::equal(next_.span().subspan(sizeof(TimedNode)), label);
  }

  void Drop() {
    StartWriting();
    ReadNext();
  }

  void Insert(const TimedNode& example, std::span<const std::byte> label) {
    ColumnWriter& out = StartWriting();
    out.AppendValue(example);
    out.Append(label);
    Count(example.time);
  }

  void Finish(Column& examples, TimeSpan& span) {
    if (!out_ && stream_) return;
    while (has_next_) Keep();
    examples = out_ ? out_->Close() : Column{ElementType::kByte, 0, width()};
    span = span_;
  }

 private:
  uint32_t width() const { return static_cast<uint32_t>(next_.size()); }

  void ReadNext() {
    has_next_ = stream_ && stream_->Read(next_.span().first(stored_.row_bytes())) > 0;
    std::memcpy(static_cast<void*>(&key_), next_.data(), sizeof key_);
  }

  void Keep() {
    if (out_) out_->Append(next_.span());
    Count(key_.time);
    ReadNext();
  }

  void Count(Time time) {
    span_ = {std::min(span_.first, time), time};
    ++rows_;
  }

  ColumnWriter& StartWriting() {
    if (out_) return *out_;
    out_.emplace(draft_, ElementType::kByte, width(), kLeastStreamBuffer);
    if (rows_ > 0) {
      const auto kept = StreamOf(draft_.resources().memory, stored_.file(), kLeastStreamBuffer);
      CopyBytes(*kept, rows_ * width(), *out_);
    }
    return *out_;
  }

  Draft& draft_;
  Column stored_;
  std::unique_ptr<ByteStream> stream_;
  Buffer next_;  // The next stored example, if `has_next_`. `key_` is its node and time.
  TimedNode key_;
  bool has_next_ = false;
  std::optional<ColumnWriter> out_;
  uint64_t rows_ = 0;  // The examples that have been kept or inserted.
  TimeSpan span_;
};

uint64_t MergersBytes(const TaskTable& task) { return 3 * SplitMerger::Footprint(task); }

void Place(std::deque<SplitMerger>& splits, bool links, bool keep_splits, const TimedNode& example,
           Split split, std::span<const std::byte> label) {
  for (SplitMerger& one : splits) one.KeepUntil(example, /*inclusive=*/links);
  const auto stored =
      std::ranges::find_if(splits, [&](const SplitMerger& one) { return one.IsAt(example); });
  SplitMerger& home =
      keep_splits && stored != splits.end() ? *stored : splits.at(static_cast<size_t>(split));
  if (home.IsAt(example) && home.HasLabel(label)) return;
  for (SplitMerger& one : splits) {
    if (one.IsAt(example)) one.Drop();
  }
  home.Insert(example, label);
}

}  // namespace

uint64_t TaskWriter::LeastMemory(const TaskTable& task) {
  return RecordSorter::LeastMemory(PaddedLabelBytes(task)) + MergersBytes(task);
}

TaskWriter::TaskWriter(Draft& draft, uint32_t task, uint64_t memory, uint64_t most_examples)
    : draft_(draft),
      task_(draft.sets().tasks.at(task)),
      sorter_(draft.resources(), memory - MergersBytes(task_), PaddedLabelBytes(task_),
              most_examples) {}

// Links go by their destinations rather than their tags, so that the order of a file is not kept.
void TaskWriter::Add(const TimedNode& example, Split split, std::span<const std::byte> label,
                     uint64_t tag) {
  if (task_.info.links) std::memcpy(&tag, label.data(), sizeof tag);
  const std::span<std::byte> payload =
      sorter_.Add({OrderedInteger(example.time), example.node,
                   (tag << kSplitBits) | static_cast<uint64_t>(split)});
  std::fill(std::ranges::copy(label, payload.begin()).out, payload.end(), std::byte{0});
}

void TaskWriter::Finish(const Rules& rules) {
  std::deque<SplitMerger> splits;
  for (const Column& stored : task_.splits) splits.emplace_back(draft_, task_, stored);
  uint64_t place = 0;
  RecordKey kept{};
  std::vector<std::byte> kept_label;
  sorter_.Finish([&](const RecordKey& key, std::span<const std::byte> label) {
    const TimedNode example{key[1], IntegerOfOrdered(key[0])};
    const auto split_of = [](const RecordKey& of) {
      return static_cast<Split>(of[2] % (1 << kSplitBits));
    };
    if (place++ > 0 && !task_.info.links && key[0] == kept[0] && key[1] == kept[1]) {
      if (rules.repeated) {
        rules.repeated(key[2] >> kSplitBits, kept[2] >> kSplitBits,
                       split_of(key) != split_of(kept) || !std::ranges::equal(label, kept_label));
      }
      return;
    }
    kept = key;
    kept_label.assign(label.begin(), label.end());
    Place(splits, task_.info.links, rules.keep_splits, example, split_of(key), label);
  });
  const std::array counts = {&task_.info.train, &task_.info.valid, &task_.info.test};
  for (size_t i = 0; i < splits.size(); ++i) {
    splits[i].Finish(task_.splits.at(i), task_.spans.at(i));
    *counts.at(i) = task_.splits.at(i).rows;
  }
}

}  // namespace sluice
