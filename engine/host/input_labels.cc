#include "engine/host/input_labels.h"

#include <algorithm>
#include <cstring>

#include "engine/sample/column_reads.h"
#include "storage/dataset/edge_cursor.h"

namespace sluice {
namespace {

constexpr uint64_t kExampleStreamBytes = KiB(128);

bool LooksUpLabels(const InputList& list) {
  return list.task != nullptr && !list.links() && list.file == nullptr;
}

}  // namespace

uint64_t InputLabels::Footprint(const InputList& list) {
  if (!LooksUpLabels(list)) return 0;
  return BufferManager::Charge(list.count * list.task->label_bytes()) +
         ChargeFor<uint8_t>(list.count) + ChargeFor<TimedNode>(list.listed() ? list.count : 0) +
         ByteStream::Footprint(kExampleStreamBytes) +
         BufferManager::Charge(list.task->example_bytes());
}

InputLabels::InputLabels(const Resources& resources, const InputList& list)
    : list_(list), task_(list.links() ? nullptr : list.task) {
  if (!LooksUpLabels(list)) return;
  if (task_->info.timed && !list.timed) {
    resources.monitor.Notice(fmt::format(
        "the task {} has times and the loader's inputs have none, so they see the rows that came "
        "after their labels; give them times, or take a split",
        task_->info.name));
  }
  BufferManager& memory = resources.memory;
  labels_ = memory.Allocate(list.count * task_->label_bytes(), "the labels");
  examples_ = memory.AllocateArray<uint8_t>(list.count, "the labels");
  std::ranges::fill(examples_, 0);
  const auto& nodes = list.options.nodes;
  const auto sorted = memory.AllocateArray<TimedNode>(nodes ? list.count : 0, "the labels");
  for (size_t i = 0; nodes && i < list.count; ++i)  // Each has its index in place of a time.
    sorted[i] = {static_cast<NodeId>((*nodes)[i]), static_cast<Time>(i)};
  std::ranges::sort(sorted);
  const Buffer row = memory.Allocate(task_->example_bytes(), "the labels");
  for (const Column& split : task_->splits) {
    resources.monitor.CheckStop();
    const auto stream = StreamOfColumn(memory, split, kExampleStreamBytes);
    for (uint64_t i = 0; i < split.rows; ++i) {
      stream->Read(row.span());
      TimedNode example;
      std::memcpy(&example, row.data(), sizeof(example));
      if (!nodes && example.node >= list.count) FailOutOfRange(split);
      Match(sorted.span(), example, row.span().subspan(sizeof(example), task_->label_bytes()));
    }
  }
}

void InputLabels::Match(std::span<const TimedNode> sorted, TimedNode example,
                        std::span<const std::byte> label) const {
  const std::vector<int64_t>& times = list_.options.times;
  const auto match = [&](uint64_t input) {
    if (task_->info.timed && !times.empty() && times[input] != example.time) return;
    examples_[input] = examples_[input] == 0 ? 1 : 2;
    std::ranges::copy(label, labels_.data() + (input * label.size()));
  };
  if (!list_.listed()) match(example.node);
  for (const TimedNode& one : std::ranges::equal_range(sorted, example.node, {}, &TimedNode::node))
    match(one.time);
}

std::span<const std::byte> InputLabels::Of(const InputSeeds& seeds, size_t i) const {
  const uint64_t bytes = task_->label_bytes();
  const uint64_t input = seeds.inputs[i];
  if (list_.file == nullptr && examples_[input] != 1) return {};
  const std::span<const std::byte> label =
      list_.file == nullptr
          ? labels_.span().subspan(input * bytes, bytes)
          : seeds.examples.span().subspan((i * task_->example_bytes()) + sizeof(TimedNode), bytes);
  if (task_->info.label_kind == LabelKind::kClass &&
      *reinterpret_cast<const uint32_t*>(label.data()) >= task_->info.classes)
    FailOutOfRange(list_.file == nullptr ? task_->split(Split::kTrain) : *list_.file);
  return label;
}

}  // namespace sluice
