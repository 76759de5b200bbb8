#include "engine/pipeline/push_producer.h"

#include <algorithm>

#include "engine/rows/last_hop.h"
#include "engine/rows/scan_profile.h"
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

// Sampling has ended before the batches are swapped.
uint64_t PushProducer::ExtraBytes(std::span<const HopBound> hops, uint64_t label_bytes) {
  const InnerHopsFootprint inner(hops, label_bytes);
  uint64_t most = 3 * (inner.kept + HopFootprint(hops.back()));
  for (const HopBound& hop : hops) most = std::max(most, RankAdjacency::Footprint(hop));
  return most + inner.peak - std::min(inner.peak, inner.kept);
}

PushProducer::PushProducer(const Graph& columns, Loader& loader, Adjacency* lists, Channel& channel,
                           const BatchSpec& spec, Range steps, uint64_t window)
    : columns_(columns),
      scanner_(loader.scanner()),
      plan_(loader.plan()),
      channel_(channel),
      spec_(spec),
      sampler_(columns, scanner_, spec, lists),
      codec_(columns, spec, BatchCodec::Form::kFirstLayer),
      steps_(steps),
      window_(window) {}

void PushProducer::Run(BatchQueue& queue, const std::stop_token& stop, Profile& profile) {
  channel_.StopOn(stop);
  const uint64_t all = spec_.BatchesOf({0, spec_.shares});
  for (uint64_t step = steps_.begin; step < steps_.end; step += window_) {
    const uint64_t end = std::min(step + window_, steps_.end);
    const Range indices{step * spec_.shares, std::min(end * spec_.shares, all)};
    if (!plan_.overlaps) queue.AwaitIdle(stop);
    queue.Claim(indices.size() * plan_.most_claimed, stop);
    const ScanTimer timer(scanner_);
    std::vector<SampledBatch> own =
        sampler_.SampleInnerHops({spec_.PositionOf(step), spec_.PositionOf(end)});
    sampler_.SampleLastHop(own);
    std::vector<Batch> batches = Swap(std::move(own), indices);
    timer.AddTo(profile, &Profile::sampling_seconds);
    profile.largest_window = std::max<uint64_t>(profile.largest_window, batches.size());
    Gather(batches, profile);
    for (Batch& batch : batches) queue.Push({std::move(batch), plan_.most_claimed});
  }
}

std::vector<Batch> PushProducer::Swap(std::vector<SampledBatch> own, Range indices) {
  BufferManager& memory = scanner_.resources().memory;
  std::vector<Payload> pushed;
  if (channel_.size() > 1) {
    uint64_t bytes = 0;
    for (const SampledBatch& sample : own) bytes += codec_.Bytes(sample);
    const Payload mine = Payload::Allocate(memory, bytes);
    InMemory out(mine.bytes);
    for (const SampledBatch& sample : own) codec_.Write(sample, out);
    pushed = channel_.Exchange(memory, std::vector(channel_.size(), mine));
  }
  std::vector<Batch> batches(indices.size());
  scanner_.resources().pool.ParallelFor(channel_.size(), [&](size_t rank, int) {
    InMemory in(pushed.empty() ? std::span<std::byte>() : pushed[rank].bytes);
    for (size_t i = rank; i < batches.size(); i += spec_.shares) {
      batches[i].sample = std::cmp_equal(rank, channel_.rank())
                              ? std::move(own[i / spec_.shares])
                              : codec_.Read(in, memory, plan_.most_claimed);
    }
  });
  return batches;
}

void PushProducer::Gather(std::span<Batch> batches, Profile& profile) {
  if (!plan_.passes) {
    ++profile.windows;
    ++profile.cached_windows;
    return;
  }
  const EdgeKeys edge_keys(columns_.info().nodes);
  const std::vector<SortedEdges> sorted =
      SortLastHop(scanner_, batches, spec_, edge_keys,
                  plan_.pulls ? std::optional(plan_.first_kept_row) : std::nullopt);
  std::vector<RowRequest> requests;
  for (size_t i = 0; i < batches.size(); ++i) {
    AllocateInput(scanner_.resources().memory, plan_.input, batches[i]);
    requests.push_back(RequestFor(batches[i], sorted[i].keys, sorted[i].edge_weights));
  }
  AggregateRows(scanner_, RowTable::FeaturesOf(columns_), edge_keys, requests, profile);
}

}  // namespace sluice
