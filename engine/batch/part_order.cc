#include "engine/batch/part_order.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <tuple>

#include "storage/format/block_stream.h"

namespace sluice {
namespace {

// Parts that are numbered alike lie close in the graph, and have many rows in common. So they stay
// together in short runs, as long as a slot has enough runs for its classes to keep changing.
constexpr uint32_t kLongestRun = 4;
constexpr uint32_t kLeastRunsInSlot = 16;

uint32_t SlotsFor(const PartLayout& parts, uint32_t batch_size, uint32_t mix) {
  uint32_t used = 0;
  for (uint32_t part = 0; part < parts.size() && used < mix; ++part)
    used += parts.examples(part).size() > 0 ? 1 : 0;
  return std::min(used, batch_size);
}

}  // namespace

PartLayout::PartLayout(const StoredParts& parts) : first_node{0}, first_example{0} {
  for (uint32_t part = 0; part < parts.size(); ++part) {
    first_node.push_back(parts.nodes(part).end);
    first_example.push_back(parts.training(part).end);
  }
}

PartLayout::PartLayout(BufferManager& memory, const StoredParts& parts, const BlockFile& links,
                       uint32_t id_bytes)
    : PartLayout(parts) {
  std::ranges::fill(first_example, 0);
  const auto stream = StreamOf(memory, links, kLeastStreamBuffer);
  std::array<NodeId, size_t{3} * 512> buffer;
  uint32_t part = 0;
  for (std::span<NodeId> ids; !(ids = ReadIds(*stream, id_bytes, buffer)).empty();) {
    for (size_t i = 2; i < ids.size(); i += 3) {
      if (ids[i] < first_node[part] || ids[i] >= first_node.back()) FailOutOfRange(links);
      while (ids[i] >= first_node[part + 1]) ++part;
      ++first_example[part + 1];
    }
  }
  std::partial_sum(first_example.begin(), first_example.end(), first_example.begin());
}

PartChances::PartChances(const PartLayout& parts, uint32_t batch_size, uint32_t mix,
                         uint32_t shares)
    : parts_(parts) {
  const uint64_t examples = parts.first_example.back();
  least_ = 1 / static_cast<double>(CeilDiv(examples, batch_size) * shares);
  each_ = std::max<uint64_t>(SlotsFor(parts, batch_size, mix), shares) /
          static_cast<double>(examples * shares);
}

PartOrder::PartOrder(const PartLayout& parts, uint32_t batch_size, uint32_t mix, RandomKey key)
    : parts_(parts), batch_size_(batch_size), mix_(mix), key_(key), first_places_{0} {
  const uint32_t run =
      std::bit_floor(std::clamp(parts.size() / mix / kLeastRunsInSlot, 1U, kLongestRun));
  const uint64_t runs = CeilDiv(parts.size(), run);
  const RandomPermutation shuffle(runs, key.With(parts.size()));
  for (uint64_t i = 0; i < runs * run; ++i) {
    const auto part = static_cast<uint32_t>((shuffle(i / run) * run) + (i % run));
    if (part >= parts.size() || parts.examples(part).size() == 0) continue;
    turns_.push_back(part);
    first_places_.push_back(first_places_.back() + parts.examples(part).size());
  }
  // The last step may be short, and then has only the first columns.
  const uint64_t examples = first_places_.back();
  const auto place_of = [&](uint64_t column) {
    return (column * (examples / batch_size)) + std::min(column, examples % batch_size);
  };
  const uint64_t count = SlotsFor(parts, batch_size, mix);
  for (uint64_t slot = 0; slot < count; ++slot) {
    const Range columns = ShareOf(batch_size, count, slot);
    const Range line{place_of(columns.begin), place_of(columns.end)};
    const uint64_t start = examples / turns_.size() * slot / count;
    slots_.push_back({columns, line, line.size() == 0 ? 0 : start % line.size()});
  }
}

uint64_t PartOrder::PlaceOf(uint64_t position) const {
  const uint64_t column = position % batch_size_;
  const Slot& slot = *std::ranges::partition_point(
      slots_, [&](const Slot& one) { return one.columns.end <= column; });
  const uint64_t taken =
      (position / batch_size_ * slot.columns.size()) + (column - slot.columns.begin);
  return slot.line.begin + ((slot.start + taken) % slot.line.size());
}

size_t PartOrder::TurnAt(uint64_t place) const {
  return std::ranges::upper_bound(first_places_, place) - first_places_.begin() - 1;
}

uint64_t PartOrder::ExampleAt(uint64_t position) const {
  const uint64_t place = PlaceOf(position);
  const size_t turn = TurnAt(place);
  const Range examples = parts_.examples(turns_[turn]);
  const RandomPermutation shuffle(examples.size(), key_.With(turns_[turn]));
  return examples.begin + shuffle(place - first_places_[turn]);
}

std::vector<Range> PartOrder::NodesOf(Range positions) const {
  std::vector<uint32_t> parts;
  Range known;  // The places of the part that was found last.
  for (uint64_t position = positions.begin; position < positions.end; ++position) {
    const uint64_t place = PlaceOf(position);
    if (place - known.begin < known.size()) continue;
    const size_t turn = TurnAt(place);
    known = {first_places_[turn], first_places_[turn + 1]};
    parts.push_back(turns_[turn]);
  }
  std::ranges::sort(parts);
  parts.erase(std::ranges::unique(parts).begin(), parts.end());
  std::vector<Range> nodes(parts.size());
  std::ranges::transform(parts, nodes.begin(), [&](uint32_t part) { return parts_.nodes(part); });
  return nodes;
}

std::vector<Stay> PartOrder::StaysOf(Range columns, uint64_t gap) const {
  std::vector<Stay> stays;
  for (const Slot& slot : slots_) {
    if (slot.columns.end <= columns.begin || slot.columns.begin >= columns.end) continue;
    const uint64_t width = slot.columns.size();
    for (uint64_t taken = 0; taken < slot.line.size();) {
      const uint64_t place = slot.line.begin + ((slot.start + taken) % slot.line.size());
      const size_t turn = TurnAt(place);
      const uint64_t count = std::min(std::min(first_places_[turn + 1], slot.line.end) - place,
                                      slot.line.size() - taken);
      stays.push_back({turns_[turn], {taken / width, CeilDiv(taken + count, width)}});
      taken += count;
    }
  }
  std::ranges::sort(stays, {}, [](const Stay& one) { return std::tie(one.part, one.steps.begin); });
  size_t kept = 0;
  for (const Stay stay : stays) {
    Stay* const last = kept == 0 ? nullptr : &stays[kept - 1];
    if (last != nullptr && last->part == stay.part && stay.steps.begin < last->steps.end + gap) {
      last->steps.end = std::max(last->steps.end, stay.steps.end);
    } else {
      stays[kept++] = stay;
    }
  }
  stays.resize(kept);
  std::ranges::sort(stays, {}, [](const Stay& one) { return std::tie(one.steps.begin, one.part); });
  return stays;
}

}  // namespace sluice
