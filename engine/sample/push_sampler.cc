#include "engine/sample/push_sampler.h"

#include <algorithm>
#include <utility>

#include "engine/sample/rank_adjacency.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

class InMemory final : public Attachment {
 public:
  explicit InMemory(std::span<std::byte> bytes) : rest_(bytes) {}

  void Write(std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, Take(bytes.size()).begin());
  }
  void Read(std::span<std::byte> bytes) override {
    std::ranges::copy(Take(bytes.size()), bytes.begin());
  }

 private:
  std::span<std::byte> Take(size_t bytes) {
    if (bytes > rest_.size()) Fail(ErrorKind::kNetwork, "a rank sent a batch that ends early");
    return std::exchange(rest_, rest_.subspan(bytes)).first(bytes);
  }

  std::span<std::byte> rest_;
};

}  // namespace

// Sampling has ended before the batches are exchanged.
uint64_t PushSampler::ExtraBytes(std::span<const HopBound> hops, uint64_t label_bytes) {
  const InnerHopsFootprint inner(hops, label_bytes);
  uint64_t most = 3 * (inner.kept + HopFootprint(hops.back()));
  for (const HopBound& hop : hops) most = std::max(most, RankAdjacency::Footprint(hop));
  return most + inner.peak - std::min(inner.peak, inner.kept);
}

std::vector<Batch> PushSampler::SampleInnerHops(Range positions) {
  std::vector<Batch> batches(positions.size());
  for (size_t i = 0; i < batches.size(); ++i) batches[i].index = positions.begin + i;
  return batches;
}

void PushSampler::SampleLastHop(std::span<Batch> batches) {
  const size_t ranks = channel_.size();
  const size_t self = channel_.rank();
  // A rank's batches are every `ranks`-th from this one.
  const auto first_of = [&, start = batches.front().index % ranks](size_t rank) {
    return (rank + ranks - start) % ranks;
  };
  std::vector<uint64_t> indices;
  for (size_t i = first_of(self); i < batches.size(); i += ranks)
    indices.push_back(batches[i].index);
  std::vector<Batch> own = own_.SampleInnerHopsOf(indices);
  own_.SampleLastHop(own);

  BufferManager& memory = resources_.memory;
  std::vector<Payload> pushed(ranks);
  if (ranks > 1) {
    uint64_t bytes = 0;
    for (const Batch& batch : own) bytes += codec_.Bytes(batch);
    const Payload mine = Payload::Allocate(memory, bytes);
    InMemory out(mine.bytes);
    for (const Batch& batch : own) codec_.Write(batch, out);
    pushed = channel_.Exchange(memory, std::vector(ranks, mine));
  }
  resources_.pool.ParallelFor(ranks, [&](size_t rank, int) {
    InMemory in(pushed[rank].bytes);
    for (size_t i = first_of(rank); i < batches.size(); i += ranks)
      batches[i] = rank == self ? std::move(own[i / ranks]) : codec_.Read(in, memory, most_bytes_);
  });
}

}  // namespace sluice
