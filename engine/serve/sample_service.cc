#include "engine/serve/sample_service.h"

#include <algorithm>
#include <bit>

#include "engine/pipeline/last_hop.h"
#include "engine/sample/bounds.h"
#include "engine/sample/codec.h"
#include "engine/sample/norms.h"
#include "net/rpc/packing.h"
#include "storage/base/limits.h"

namespace sluice {
namespace {

using Rule = Gathering::Rule;

void Expect(bool sound) {
  if (!sound) Unpacker::FailMalformed();
}

// Only hops that some model would ask for.
std::vector<HopSpec> HopsOf(const SampleCall& call, const DatasetInfo& info) {
  Expect(!call.hops.empty());
  const HopChoice& first = call.hops.front();
  Expect(first.rule >= 0 && first.rule <= static_cast<int>(Rule::kAttention));
  const Gathering gathering{static_cast<Rule>(first.rule), first.roots, first.weights};
  Expect(gathering.own_edge() || gathering.roots);
  Expect(!gathering.weights || (gathering.has_factors() && info.weighted));
  std::vector<int> fanout;
  for (const HopChoice& hop : call.hops) {
    Expect(hop.fanout >= kAllNeighbours);
    if (hop.rule == first.rule) fanout.push_back(hop.fanout);
  }
  std::vector<HopSpec> hops = HopsFor(gathering, fanout);
  Expect(fanout.size() <= kMaxLayers && hops.size() == call.hops.size());
  return hops;
}

}  // namespace

BatchSpec SampleService::SpecOf(const SampleCall& call) const {
  const DatasetInfo& info = dataset_.info();
  Expect(call.split >= 0 && call.split <= static_cast<int>(Split::kTest));
  const auto split = static_cast<Split>(call.split);
  Expect(SplitSize(info, split) > 0 && info.label_kind != LabelKind::kNone && call.shares > 0 &&
         call.shares <= call.batch_size && !call.batches.empty());
  BatchSpec spec{.seeds = &dataset_.file(Name(split)),
                 .seed_bytes = dataset_.manifest().id_bytes,
                 .chosen = {0, SplitSize(info, split)},
                 .batch_size = call.batch_size,
                 .shares = call.shares,
                 .shuffle = split == Split::kTrain,
                 .labels = true,
                 .hops = HopsOf(call, info),
                 .part_rows = false,
                 .key = std::bit_cast<RandomKey>(call.key)};
  if (call.part) {
    if (parts_ == nullptr) Fail(ErrorKind::kUsage, "that call needs --hold parts");
    Expect(split == Split::kTrain && call.part->part < info.parts);
    spec.chosen = parts_->stored().training(call.part->part);
  }
  for (const uint64_t index : call.batches)
    Expect(index / spec.shares < spec.steps() && spec.SeedsOf(index).size() > 0);
  return spec;
}

uint64_t SampleService::BatchBytes(const BatchSpec& spec) const {
  const uint64_t seeds = std::min(CeilDiv(spec.batch_size, spec.shares), spec.chosen.size());
  const std::vector<HopBound> hops = BoundHops(dataset_.manifest(), seeds, spec.hops);
  const HopBound& last = hops.back();
  const uint64_t sorting = BufferManager::Charge(last.keys() * sizeof(uint64_t)) +
                           (2 * BufferManager::Charge(last.keys() * sizeof(float)));
  return InnerHopsFootprint(hops, LabelBytes(dataset_.info())).peak + HopFootprint(last) +
         (last.gathering.has_factors() ? sorting : 0) + KiB(2);
}

const BlockFile* SampleService::Norms(const Gathering& gathering) {
  if (!gathering.has_norms()) return nullptr;
  const std::scoped_lock lock(norms_mutex_);
  std::unique_ptr<BlockFile>& norms = norms_.at(gathering.weights ? 1 : 0);
  if (!norms) norms = SaveNorms(resources_, dataset_, gathering);
  return norms.get();
}

std::vector<Batch> SampleService::Sample(Scanner& scanner, const BatchSpec& spec,
                                         std::span<const uint64_t> indices, bool by_source) const {
  Sampler sampler(dataset_, scanner, spec);
  std::vector<SampledBatch> samples = sampler.SampleInnerHopsOf(indices);
  sampler.SampleLastHop(samples);
  std::vector<Batch> batches;
  batches.reserve(samples.size());
  for (SampledBatch& sample : samples) batches.push_back({.sample = std::move(sample)});
  const EdgeKeys edge_keys(dataset_.info().nodes);
  if (by_source) {
    std::vector<SortedEdges> sorted = SortLastHop(scanner, batches, spec, edge_keys);
    for (size_t i = 0; i < batches.size(); ++i)
      batches[i].sample.factors = std::move(sorted[i].factors);
  } else {
    CompleteFactors(scanner, batches, spec, edge_keys);
  }
  return batches;
}

void SampleService::Answer(const SampleCall& call, Caller& caller) {
  BatchSpec spec = SpecOf(call);
  const uint64_t each = BatchBytes(spec);
  if (each > gate_.bytes()) {
    Fail(ErrorKind::kBudget,
         "it has {} to sample in, and one batch needs {}; raise its --memory, or lower "
         "--batch-size or --fanout",
         FormatBytes(gate_.bytes()), FormatBytes(each));
  }
  // Half, so that one call is sampled while another is sent.
  const uint64_t count = std::clamp<uint64_t>(gate_.bytes() / 2 / each, 1, call.batches.size());
  std::shared_ptr<void> room;
  std::vector<Batch> batches;
  caller.KeepWaiting([&](const std::stop_token& stop) {
    spec.norms = Norms(spec.hops.front().gathering);
    const auto part = call.part ? parts_->Get(*call.part, stop) : nullptr;
    spec.part = part ? &part->index : nullptr;
    room = gate_.Enter(count * each, stop);
    scanners_.With(stop, [&](Scanner& scanner) {
      batches = Sample(scanner, spec, std::span(call.batches).first(count), call.by_source);
    });
  });
  caller.HurryIf([this] { return gate_.crowded(); });
  const BatchCodec codec(
      dataset_.manifest(), spec.hops,
      call.by_source ? BatchCodec::Form::kBySource : BatchCodec::Form::kByDestination);
  caller.Write(std::as_bytes(std::span(&count, 1)));
  for (const Batch& batch : batches) codec.Write(batch.sample, caller);
  batches_sent_ += count;
}

}  // namespace sluice
