#include "engine/partition/pager.h"

namespace sluice::partition {
namespace {

// No step has more bytes for each node in the arrays that it visits at random, but for weights.
constexpr uint64_t kMostRandomBytes = 16;
// This keeps a Selection below 2^32 nodes.
constexpr uint64_t kMostStretch = 1024;

uint64_t RoomFor(const Job& job, const Sizes& sizes, uint64_t footprint) {
  // The job's plan has these once, for whichever step is running.
  const uint64_t shared = BlockFileWriter::Footprint(Job::kWriteBufferBytes) +
                          BlockSet::Footprint((8 * sizes.links) + kChunkBytes);
  const uint64_t free = job.resources.memory.available();
  return std::min(free - std::min(free, footprint + shared), sizes.grain.most_room);
}

}  // namespace

uint64_t Pager::Footprint(const Sizes& sizes, const std::vector<uint32_t>& bits) {
  uint64_t bytes = PickFootprint(sizes);
  for (const uint32_t each : bits) bytes += PagedArray::Footprint(sizes.WindowNodes(1), each);
  return bytes;
}

uint64_t Pager::PickFootprint(const Sizes& sizes, uint64_t stretch) {
  if (sizes.nodes <= sizes.batch_nodes()) return 0;
  const uint64_t nodes = sizes.WindowNodes(stretch);
  const uint64_t outer =
      Selection::Footprint(nodes) + PagedArray::PickedFootprint(nodes, sizes.weight_bits()) +
      PagedArray::PickedFootprint(nodes, kBitsOf<Part>) + PagedArray::PickedFootprint(nodes, 1);
  const uint64_t inner =
      Selection::Footprint(2 * nodes) + PagedArray::PickedFootprint(2 * nodes, kBitsOf<Node>);
  return outer + inner + PagedArray::kTransferBytes;
}

Pager::Pager(const Job& job, const Sizes& sizes, uint64_t footprint)
    : job_(job), sizes_(sizes), room_(RoomFor(job, sizes, footprint)) {}

std::optional<Reservation> Pager::Admit(uint64_t nodes, uint64_t bytes, Visits visits) {
  if (!pages_ || nodes <= sizes_.batch_nodes()) return Reservation();
  const uint64_t for_others = visits == Visits::kInOrder ? kMostRandomBytes * nodes : 0;
  if (bytes + for_others > room()) return std::nullopt;
  return room_.Reserve(bytes, "partitioning");
}

uint64_t Pager::Stretch(const std::function<uint64_t(uint64_t)>& bytes) const {
  return MostWithin(kMostStretch, bytes(1) + room(), bytes);
}

void Pager::Sweep(uint64_t nodes, const Uses& uses, const std::function<void(Range)>& visit) const {
  const auto bytes = [&](uint64_t stretch) {
    uint64_t sum = PickFootprint(sizes_, stretch);
    for (const Use use : uses) {
      if (use.array->resident()) continue;
      sum += PagedArray::Footprint(sizes_.WindowNodes(stretch), use.array->bits());
    }
    return sum;
  };
  const uint64_t step = sizes_.batch_nodes() * (nodes <= sizes_.batch_nodes() ? 1 : Stretch(bytes));
  for (uint64_t begin = 0; begin < nodes; begin += step) {
    const Range range{begin, std::min(begin + step, nodes)};
    for (const Use use : uses) use.array->Hold(range);
    visit(range);
    for (const Use use : uses) use.array->Release(use.changes_held);
  }
}

void Pager::Pick(const Uses& uses, uint64_t most, const std::function<void(Selection&)>& list,
                 const std::function<void()>& body) const {
  if (AreResident(uses)) return body();
  Selection selection(job_, most);
  list(selection);
  selection.Seal();
  for (const Use use : uses) use.array->Pick(selection);
  body();
  for (const Use use : uses) use.array->PutBack(use.changes_picked);
}

}  // namespace sluice::partition
