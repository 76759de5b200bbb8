#include "engine/sample/device_sampler.h"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/device/meta_device.h"
#include "engine/sample/place_list.h"
#include "engine/sample/seeds.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

using Lookahead = DeviceSampler::Lookahead;
using Tally = std::array<uint32_t, 1 + kCountedBatches>;

// Two rows for each inner hop, one for the last hop's destinations, and one for the damage flag.
size_t CountRows(size_t hops) { return 2 * hops; }

[[noreturn]] void FailDamagedLists(const Graph& graph) {
  Fail(ErrorKind::kDamaged,
       "{}: is damaged: its lists of neighbours have a value that is out of range; import it again",
       graph.folder().string());
}

Lookahead AllocateLookahead(Device& device, std::span<const HopBound> hops, size_t batches,
                            size_t hidden, size_t listed) {
  const ListQueue queue(device, batches, {});
  return {.size = batches,
          .counts = queue.Allocate<uint32_t>(CountRows(hops.size())),
          .keys = queue.Allocate<RandomKey>(hops.size()),
          .hidden = queue.Allocate<portable::HiddenEdge>(hidden),
          .listed = queue.Allocate<Range>(listed),
          .frontier = queue.Allocate<uint64_t>(hops.front().destinations)};
}

// For the batches from `first` on, whose frontier is that of the hop.
HopRequest RequestOf(const Lookahead& ahead, size_t hop, size_t first) {
  return {ahead.Counts(Lookahead::DestinationsRow(hop)) + first, ahead.frontier.From(first),
          ahead.keys.data + (hop * ahead.size) + first, ahead.hidden.From(first),
          ahead.listed.From(first)};
}

void QueueInnerHops(Device& device, const Graph& graph, const DeviceHops::Slabs& slabs,
                    std::span<const HopBound> hops, Lookahead& ahead) {
  const ListQueue queue(device, ahead.size, {ahead.Counts(CountRows(hops.size()) - 1)});
  const DeviceHops sampler(queue, graph, slabs);
  for (size_t hop = 0; hop + 1 < hops.size(); ++hop) {
    const HopRequest request = RequestOf(ahead, hop, 0);
    uint32_t* const edge_counts = ahead.Counts(Lookahead::EdgesRow(hop));
    DeviceEdges edges = sampler.Sample(hops[hop], request, edge_counts);
    auto sources = queue.Allocate<uint64_t>(hops[hop + 1].destinations);
    ahead.blocks.push_back(sampler.MakeBlock(hops[hop], request, std::move(edges), edge_counts,
                                             sources,
                                             ahead.Counts(Lookahead::DestinationsRow(hop + 1))));
    ahead.frontier = std::move(sources);
  }
}

// Counts the distinct rows of as many of the first batches as `row_counts` has room for.
DeviceEdges QueueLastHop(const ListQueue& queue, const Graph& graph, const DeviceHops::Slabs& slabs,
                         const HopBound& hop, const HopRequest& request,
                         std::span<uint32_t> row_counts) {
  const auto edge_counts = queue.Allocate<uint32_t>(1);
  DeviceEdges edges = DeviceHops(queue, graph, slabs).Sample(hop, request, edge_counts.data);
  const DeviceHops one({queue.device(), 1, queue.damage()}, graph, slabs);
  for (size_t i = 0; i < std::min(row_counts.size(), queue.batches()); ++i)
    one.CountSources(edges.key_counts[i], edges.keys.From(i), &row_counts[i]);
  return edges;
}

}  // namespace

DeviceSampler::Footprint DeviceSampler::InnerFootprint(const Device& device, const Graph& graph,
                                                       std::span<const HopBound> hops,
                                                       size_t batches, size_t hidden,
                                                       size_t listed) {
  MetaDevice meta(device);
  const DeviceBuffer tally = meta.Allocate(sizeof(Tally), "");
  Lookahead ahead = AllocateLookahead(meta, hops, batches, hidden, listed);
  QueueInnerHops(meta, graph, DeviceHops::SkipSlabs, hops, ahead);
  return {meta.used(), meta.peak()};
}

DeviceSampler::Footprint DeviceSampler::LastHopFootprint(const Device& device, const Graph& graph,
                                                         const HopBound& hop, size_t batches) {
  MetaDevice meta(device);
  std::array<uint32_t, 1> row_counts{};
  const DeviceEdges edges =
      QueueLastHop({meta, batches, {}}, graph, DeviceHops::SkipSlabs, hop, {}, row_counts);
  return {meta.used(), meta.peak()};
}

uint64_t DeviceSampler::HostFootprint(const Graph& graph, std::span<const HopBound> hops,
                                      size_t batches) {
  const uint64_t each = InnerHopsFootprint(hops.first(1), LabelBytes(graph.info())).peak +
                        ChargeFor<uint64_t>(hops.front().destinations) +
                        Batch::BookkeepingBytes(hops.size());
  return (2 * batches * each) +
         LateRead::Footprint(CountRows(hops.size()) * batches * sizeof(uint32_t));
}

DeviceSampler::DeviceSampler(Device& device, const Graph& graph, Scanner& scanner,
                             DeviceHops::Slabs slabs, const BatchSpec& spec, size_t most_batches)
    : device_(device),
      graph_(graph),
      scanner_(scanner),
      slabs_(std::move(slabs)),
      spec_(spec),
      counts_(scanner.resources().memory, device,
              CountRows(spec.hops.size()) * most_batches * sizeof(uint32_t)),
      tally_(device.Allocate(sizeof(Tally), "sampling")) {
  const Tally zeros{};
  device.Write(tally_.data, std::as_bytes(std::span(zeros)));
}

void DeviceSampler::Start(std::span<const uint64_t> indices) {
  std::vector<Batch> batches = StartBatches(scanner_, graph_, spec_, indices);
  size_t seeds = 0;
  size_t hidden = 0;
  size_t listed = 0;
  for (const Batch& batch : batches) {
    seeds = std::max(seeds, batch.frontier.size());
    hidden = std::max(hidden, 2 * LinkCount(spec_, batch));
    listed = std::max(listed, spec_.ListedIn(batch.index).size());
  }
  const std::vector<HopBound> hops = BoundHops(graph_.edges().degrees, seeds, spec_.hops);
  started_ = AllocateLookahead(device_, hops, batches.size(), hidden, listed);
  started_.batches = std::move(batches);

  std::vector<uint32_t> counts(CountRows(hops.size()) * started_.size);
  std::vector<RandomKey> keys;
  for (size_t i = 0; i < started_.size; ++i) {
    const BatchArray<NodeId> nodes = std::move(started_.batches[i].frontier);
    device_.Write(started_.frontier[i], std::as_bytes(nodes.span()));
    counts[i] = nodes.size();
  }
  for (size_t hop = 0; hop < hops.size(); ++hop) {
    for (const uint64_t index : indices) keys.push_back(HopKey(spec_, index, hop));
  }
  device_.Write(started_.counts.data, std::as_bytes(std::span(counts)));
  device_.Write(started_.keys.data, std::as_bytes(std::span(keys)));
  if (hidden > 0) WriteHidden(started_);
  if (listed > 0) WriteListed(started_);
  QueueInnerHops(device_, graph_, slabs_, hops, started_);
  counts_.Start(started_.counts.data, counts.size() * sizeof(uint32_t));
}

void DeviceSampler::WriteHidden(const Lookahead& ahead) const {
  const auto edges = scanner_.resources().memory.AllocateArray<portable::HiddenEdge>(
      ahead.hidden.stride, "sampling");
  for (size_t b = 0; b < ahead.size; ++b) {
    const BatchArray<NodeId>& ends = ahead.batches[b].seeds.nodes;
    const size_t links = LinkCount(spec_, ahead.batches[b]);
    std::ranges::fill(edges, portable::HiddenEdge{UINT64_MAX, UINT64_MAX});
    for (size_t i = 0; i < links; ++i) {
      edges[i] = {ends[i], ends[links + i]};
      edges[links + i] = {ends[links + i], ends[i]};
    }
    std::sort(edges.begin(), edges.end());
    device_.Write(ahead.hidden[b], std::as_bytes(edges.span()));
  }
}

void DeviceSampler::WriteListed(const Lookahead& ahead) const {
  for (size_t b = 0; b < ahead.size; ++b) {
    std::vector<Range> ranges = spec_.ListedIn(ahead.batches[b].index);
    ranges.resize(ahead.listed.stride, {UINT64_MAX, UINT64_MAX});
    device_.Write(ahead.listed[b], std::as_bytes(std::span(ranges)));
  }
}

DeviceSampler::Lookahead DeviceSampler::Finish() {
  const std::span<const std::byte> bytes = counts_.Finish();
  const std::span counts(reinterpret_cast<const uint32_t*>(bytes.data()),
                         bytes.size() / sizeof(uint32_t));
  if (counts[counts.size() - started_.size] != 0) FailDamagedLists(graph_);
  Place(started_, counts);
  return std::exchange(started_, {});
}

void DeviceSampler::Place(Lookahead& ahead, std::span<const uint32_t> counts) const {
  for (size_t b = 0; b < ahead.size; ++b) {
    Batch& batch = ahead.batches[b];
    const auto count = [&](size_t row) { return size_t{counts[(row * ahead.size) + b]}; };
    for (size_t hop = 0; hop < ahead.blocks.size(); ++hop) {
      const DeviceBlock& lists = ahead.blocks[hop];
      const size_t destinations = count(Lookahead::DestinationsRow(hop));
      const size_t edges = count(Lookahead::EdgesRow(hop));
      const size_t keys = edges + (spec_.hops[hop].aggregation.roots ? destinations : 0);
      Block& block = batch.hops.emplace_back().emplace_back();
      PlaceList(block.indptr, lists.edges.indptr, b, destinations + 1);
      PlaceList(block.indices, lists.indices, b, edges);
      PlaceList(block.edge_weights, lists.edges.weights, b, edges);
      PlaceList(block.edge_relations, lists.edges.relations, b, edges);
      PlaceList(block.edge_positions, lists.edges.positions, b, edges);
      PlaceList(block.normalisers, lists.edges.normalisers, b, destinations);
      PlaceList(block.own_rows, lists.own_rows, b, destinations);
      PlaceList(block.offsets, lists.offsets, b, count(Lookahead::DestinationsRow(hop + 1)) + 1);
      PlaceList(block.targets, lists.targets, b, keys);
      PlaceList(block.places, lists.places, b, keys);
      PlaceList(block.relation_offsets, lists.relation_offsets, b, lists.relation_offsets.stride);
      PlaceList(block.relation_edges, lists.relation_edges, b, edges);
    }
    PlaceList(batch.frontier, ahead.frontier, b,
              count(Lookahead::DestinationsRow(ahead.blocks.size())));
  }
}

HopBound DeviceSampler::LastHopOf(const Lookahead& ahead) const {
  size_t most = 0;
  for (const Batch& batch : ahead.batches) most = std::max(most, batch.frontier.size());
  return {graph_.edges().degrees, most, spec_.hops.back()};
}

DeviceEdges DeviceSampler::SampleLastHop(Lookahead& ahead, Range some) {
  const std::span tally(reinterpret_cast<uint32_t*>(tally_.data), std::tuple_size_v<Tally>);
  DeviceEdges edges =
      QueueLastHop({device_, some.size(), {tally.data()}}, graph_, slabs_, LastHopOf(ahead),
                   RequestOf(ahead, ahead.blocks.size(), some.begin), tally.subspan(1 + counted_));
  counted_ = std::min(counted_ + some.size(), kCountedBatches);
  for (size_t i = 0; i < some.size(); ++i) {
    Batch& batch = ahead.batches[some.begin + i];
    BatchInput& input = batch.input();
    PlaceList(input.keys, edges.keys, i, edges.keys.stride);
    PlaceList(input.edge_weights, edges.weights, i, edges.weights.stride);
    PlaceList(input.indptr, edges.indptr, i, batch.frontier.size() + 1);
    PlaceList(input.normalisers, edges.normalisers, i, batch.frontier.size());
  }
  return edges;
}

std::vector<uint64_t> DeviceSampler::Settle() {
  Tally tally{};
  device_.Read(std::as_writable_bytes(std::span(tally)), tally_.data);
  if (tally.front() != 0) FailDamagedLists(graph_);
  return {tally.begin() + 1, tally.begin() + 1 + static_cast<ptrdiff_t>(counted_)};
}

std::function<void()> DeviceSampler::DamageCheck() const {
  return [&device = device_, &graph = graph_, tally = tally_] {
    uint32_t flag = 0;
    device.Read(std::as_writable_bytes(std::span(&flag, 1)), tally.data);
    if (flag != 0) FailDamagedLists(graph);
  };
}

}  // namespace sluice
