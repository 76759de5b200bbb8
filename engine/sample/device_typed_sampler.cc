#include "engine/sample/device_typed_sampler.h"

#include <algorithm>
#include <utility>

#include "engine/device/meta_device.h"
#include "engine/sample/device_edge_draw.h"
#include "engine/sample/device_inputs.h"
#include "engine/sample/device_source_rows.h"
#include "engine/sample/place_list.h"
#include "engine/sample/typed_sampler.h"
#include "engine/sample/typed_seeds.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

// The rows of a lookahead's counts: one for the seeds, and those of the inner hops.
size_t LookaheadRows(const Graph& graph, const TypedSampling& sampling) {
  return 1 + ((sampling.hops() - 1) * TypedHopContext::CountRows(graph));
}

DeviceTypedHop QueueTypedHop(const TypedHopContext& context) {
  const TypedDeviceJob& job = context.job;
  DeviceTypedHop hop;
  for (EdgeSetId set = 0; set < job.graph.edge_sets().size(); ++set) {
    if (job.bounds.blocks[context.request.hop][set].edges > 0)
      hop.blocks.push_back(DrawOnDevice(context, set));
  }
  for (NodeSetId set = 0; set < job.graph.node_sets().size(); ++set)
    hop.sources.push_back(NumberOnDevice(context, set, hop.blocks));
  for (NodeSetId set = 0; context.last() && set < hop.sources.size(); ++set)
    ReadInputsOnDevice(context, set, hop.sources[set]);
  return hop;
}

// Points `hop` at the arrays of batch `b`.
void PlaceTypedHop(const Graph& graph, const DeviceTypedHop& lists, const CountTable& counts,
                   size_t b, TypedHop& hop) {
  for (NodeSetId set = 0; set < lists.sources.size(); ++set) {
    const DeviceSources& sources = lists.sources[set];
    PlaceList(hop.frontiers[set].own_rows, sources.own_rows, b,
              counts.At(sources.destination_counts, b));
  }
  for (const DeviceTypedBlock& drawn : lists.blocks) {
    const size_t destinations = counts.At(drawn.destination_counts, b);
    const size_t edges = counts.At(drawn.edge_counts, b);
    if (edges == 0) continue;
    TypedBlock& block = hop.blocks.emplace_back();
    block.set = drawn.set;
    PlaceList(block.destinations, drawn.destinations, b, destinations);
    PlaceList(block.indptr, drawn.indptr, b, destinations + 1);
    PlaceList(block.degrees, drawn.degrees, b, destinations);
    PlaceList(block.indices, drawn.indices, b, edges);
    PlaceList(block.ages, drawn.ages, b, edges);
    PlaceList(block.weights, drawn.weights, b, edges);
    PlaceList(block.cells, drawn.cells, b, edges * CellsOf(graph.edges(drawn.set).fields));
  }
}

void PlaceTypedInputs(const Graph& graph, const DeviceTypedHop& lists, const CountTable& counts,
                      size_t b, std::span<TypedInput> inputs) {
  for (NodeSetId set = 0; set < inputs.size(); ++set) {
    const DeviceSources& sources = lists.sources[set];
    const size_t rows = counts.At(sources.counts, b);
    PlaceList(inputs[set].nodes, sources.nodes, b, rows);
    PlaceList(inputs[set].cells, sources.cells, b, rows * CellsOf(graph.nodes(set).fields));
    PlaceList(inputs[set].ages, sources.ages, b, counts.At(sources.destination_counts, b));
  }
}

std::span<const TimedNode> DistinctSeedsOf(const Batch& batch) {
  return batch.typed.hops.front().frontiers[batch.seeds.set].nodes.span();
}

}  // namespace

struct DeviceTypedSampler::Lookahead {
  struct Nodes {
    uint32_t* counts = nullptr;
    DeviceLists<uint64_t> words;
  };

  // Allocates what the host writes, for batches that have up to that many unknown seeds.
  Lookahead(const TypedDeviceJob& job, size_t size, size_t most_unknown)
      : bounds(job.bounds),
        packing(IndexBits(job.graph)),
        counts(job.device, LookaheadRows(job.graph, job.sampling), size),
        frontiers(job.graph.node_sets().size()) {
    const ListQueue queue(job.device, size, {});
    const size_t seeds = bounds.rows.front()[job.sampling.seeds];
    times = queue.Allocate<Time>(bounds.times);
    unknown = queue.Allocate<uint64_t>(most_unknown);
    keys = queue.Allocate<RandomKey>(job.sampling.hops());
    frontiers[job.sampling.seeds] = {counts.NewRow(), queue.Allocate<uint64_t>(seeds)};
  }

  // The next hop of the batches from `first` on.
  TypedHopRequest Request(size_t first) const {
    TypedHopRequest request{.hop = hops.size(),
                            .unknown = unknown.From(first),
                            .keys = keys.data + (hops.size() * counts.batches()) + first};
    for (const Nodes& nodes : frontiers) {
      request.frontiers.push_back({nodes.counts == nullptr ? nullptr : nodes.counts + first,
                                   nodes.words.From(first), packing, times.From(first)});
    }
    return request;
  }

  void QueueInnerHops(const TypedDeviceJob& job) {
    while (hops.size() + 1 < job.sampling.hops()) {
      DeviceTypedHop hop = QueueTypedHop({job, Request(0), counts});
      for (size_t set = 0; set < frontiers.size(); ++set)
        frontiers[set] = {hop.sources[set].counts, std::exchange(hop.sources[set].nodes, {})};
      hops.push_back(std::move(hop));
    }
  }

  TypedBounds bounds;  // Once the lookahead is finished, they are those of its real frontiers.
  IndexedRows packing;
  CountTable counts;
  std::vector<Nodes> frontiers;  // The destinations of the hop after `hops`, in each node set.
  DeviceLists<Time> times;
  DeviceLists<uint64_t> unknown;
  DeviceLists<RandomKey> keys;  // A row for each hop, of a key for each batch.
  std::vector<DeviceTypedHop> hops;
  std::vector<Batch> batches;  // Each is here until a window takes it.
};

DeviceTypedSampler::Footprint DeviceTypedSampler::LookaheadFootprint(const TypedDeviceJob& job,
                                                                     size_t batches) {
  MetaDevice meta(job.device);
  const TypedDeviceJob dry{meta, job.graph, job.sampling, job.bounds, job.slabs};
  Lookahead ahead(dry, batches, job.bounds.rows.front()[job.sampling.seeds]);
  ahead.QueueInnerHops(dry);
  return {meta.used(), meta.peak()};
}

DeviceTypedSampler::Footprint DeviceTypedSampler::WindowFootprint(const TypedDeviceJob& job,
                                                                  size_t batches) {
  MetaDevice meta(job.device);
  const TypedDeviceJob dry{meta, job.graph, job.sampling, job.bounds, job.slabs};
  TypedHopRequest request{.hop = job.sampling.hops() - 1};
  request.frontiers.resize(job.graph.node_sets().size());
  CountTable counts(meta, TypedHopContext::CountRows(job.graph), batches);
  const DeviceTypedHop hop = QueueTypedHop({dry, request, counts});
  return {meta.used(), meta.peak()};
}

uint64_t DeviceTypedSampler::HostFootprint(const TypedDeviceJob& job, size_t batches) {
  return (2 * ChargeFor<uint64_t>(job.bounds.rows.front()[job.sampling.seeds])) +
         LateRead::Footprint(CountTable::Bytes(LookaheadRows(job.graph, job.sampling), batches)) +
         LateRead::Footprint(CountTable::Bytes(TypedHopContext::CountRows(job.graph), batches));
}

DeviceTypedSampler::DeviceTypedSampler(Device& device, const Graph& graph, Scanner& scanner,
                                       DeviceHops::Slabs slabs, const BatchSpec& spec,
                                       size_t most_batches)
    : device_(device),
      graph_(graph),
      scanner_(scanner),
      slabs_(std::move(slabs)),
      spec_(spec),
      lookahead_counts_(scanner.resources().memory, device,
                        CountTable::Bytes(LookaheadRows(graph, *spec.typed), most_batches)),
      window_counts_(scanner.resources().memory, device,
                     CountTable::Bytes(TypedHopContext::CountRows(graph), most_batches)) {
  CheckTypedSampling(graph, spec);
}

TypedDeviceJob DeviceTypedSampler::JobWithin(const TypedBounds& bounds) const {
  return {device_, graph_, *spec_.typed, bounds, slabs_};
}

void DeviceTypedSampler::StartLookahead(std::span<const uint64_t> indices) {
  std::vector<Batch> batches = StartTypedBatches(scanner_, graph_, spec_, nullptr, indices);
  size_t seeds = 0;
  size_t unknown = 0;
  bool timed = false;
  for (const Batch& batch : batches) {
    seeds = std::max(seeds, DistinctSeedsOf(batch).size());
    unknown = std::max(unknown, batch.typed.unknown_seeds.size());
    timed = timed || HasSeveralTimes(batch.seeds);
  }
  const TypedBounds bounds(graph_, *spec_.typed, seeds, timed);
  started_ = std::make_shared<Lookahead>(JobWithin(bounds), batches.size(), unknown);
  started_->batches = std::move(batches);
  WriteSeeds(*started_);

  std::vector<RandomKey> keys;
  for (size_t hop = 0; hop < spec_.typed->hops(); ++hop) {
    for (const uint64_t index : indices) keys.push_back(TypedHopKey(spec_, index, hop));
  }
  device_.Write(started_->keys.data, std::as_bytes(std::span(keys)));
  started_->QueueInnerHops(JobWithin(bounds));
  started_->counts.StartRead(lookahead_counts_);
}

void DeviceTypedSampler::WriteSeeds(Lookahead& ahead) const {
  const Lookahead::Nodes& frontier = ahead.frontiers[spec_.typed->seeds];
  BufferManager& memory = scanner_.resources().memory;
  const auto all_times = memory.AllocateArray<Time>(frontier.words.stride, "sampling");
  const auto words = memory.AllocateArray<uint64_t>(frontier.words.stride, "sampling");
  std::vector<uint32_t> counts;
  for (size_t b = 0; b < ahead.batches.size(); ++b) {
    const std::span<const TimedNode> seeds = DistinctSeedsOf(ahead.batches[b]);
    counts.push_back(seeds.size());
    Time* const end = std::ranges::transform(seeds, all_times.begin(), &TimedNode::time).out;
    std::sort(all_times.begin(), end);
    const std::span<const Time> times(all_times.begin(), std::unique(all_times.begin(), end));
    device_.Write(ahead.times[b], std::as_bytes(times));

    // Words that sort after any node's make up the `size`.
    const auto write = [&](uint64_t* to, std::span<const TimedNode> nodes, size_t size) {
      for (size_t i = 0; i < nodes.size(); ++i) {
        const size_t time = std::ranges::lower_bound(times, nodes[i].time) - times.begin();
        words[i] = ahead.packing.Pack(nodes[i].node, time);
      }
      std::fill(words.begin() + nodes.size(), words.begin() + size, UINT64_MAX);
      device_.Write(to, std::as_bytes(words.span().first(size)));
    };
    write(frontier.words[b], seeds, seeds.size());
    if (ahead.unknown)
      write(ahead.unknown[b], ahead.batches[b].typed.unknown_seeds.span(), ahead.unknown.stride);
  }
  device_.Write(frontier.counts, std::as_bytes(std::span(counts)));
}

void DeviceTypedSampler::ReadCounts(CountTable& counts, LateRead& read) const {
  counts.FinishRead(read);
  if (!counts.damaged()) return;
  Fail(ErrorKind::kDamaged,
       "{}: is damaged: its edges have a value that is out of range or order; import it again",
       graph_.folder().string());
}

void DeviceTypedSampler::FinishLookahead() {
  finished_ = std::move(started_);
  Lookahead& ahead = *finished_;
  ReadCounts(ahead.counts, lookahead_counts_);
  std::vector<uint64_t> most(ahead.frontiers.size());
  for (size_t b = 0; b < ahead.batches.size(); ++b) {
    for (size_t hop = 0; hop < ahead.hops.size(); ++hop)
      PlaceTypedHop(graph_, ahead.hops[hop], ahead.counts, b, ahead.batches[b].typed.hops[hop]);
    for (size_t set = 0; set < most.size(); ++set)
      most[set] = std::max(most[set], ahead.counts.At(ahead.frontiers[set].counts, b));
  }
  ahead.bounds = ahead.bounds.WithLastFrontiers(graph_, *spec_.typed, std::move(most));
}

size_t DeviceTypedSampler::size() const { return finished_->batches.size(); }

uint64_t DeviceTypedSampler::WindowBytes(size_t batches) const {
  const DeviceHops::Slabs unread = DeviceHops::SkipSlabs;
  return WindowFootprint({device_, graph_, *spec_.typed, finished_->bounds, unread}, batches).peak;
}

void DeviceTypedSampler::StartWindow(Range some) {
  Window window{.inner_hops = finished_,
                .counts = CountTable(device_, TypedHopContext::CountRows(graph_), some.size())};
  for (size_t b = some.begin; b < some.end; ++b)
    window.batches.push_back(std::move(finished_->batches[b]));
  window.last_hop =
      QueueTypedHop({JobWithin(finished_->bounds), finished_->Request(some.begin), window.counts});
  window.counts.StartRead(window_counts_);
  window_ = std::make_unique<Window>(std::move(window));
}

DeviceTypedSampler::Window DeviceTypedSampler::FinishWindow() {
  Window window = std::move(*std::exchange(window_, nullptr));
  ReadCounts(window.counts, window_counts_);
  for (size_t b = 0; b < window.batches.size(); ++b) {
    TypedBatch& batch = window.batches[b].typed;
    PlaceTypedHop(graph_, window.last_hop, window.counts, b, batch.hops.back());
    PlaceTypedInputs(graph_, window.last_hop, window.counts, b, batch.inputs);
  }
  return window;
}

}  // namespace sluice
