// Batches are sampled many at a time, and each is copied out of a pool of rows. The pool has every
// row if the budget allows, and else a CircularScan fills it.
#include <algorithm>
#include <bit>
#include <future>

#include "engine/budget.h"
#include "engine/host/buffer_ring.h"
#include "engine/nn/objective.h"
#include "engine/rows/circular_scan.h"
#include "engine/run/options.h"
#include "sluice/loader.h"
#include "storage/base/fail.h"
#include "storage/base/machine.h"
#include "storage/dataset/manifest.h"
#include "storage/dataset/schema.h"
#include "storage/format/float_codec.h"
#include "storage/ids/id_lookup.h"
#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr uint64_t kMostSampled = 1024;
constexpr uint64_t kSampledWhenCached = 16;
constexpr size_t kTaskNodes = 4096;
constexpr size_t kNodesAhead = 8;
constexpr size_t kIdsAtOnce = 4096;
// The pool fills the budget, so stacks and small objects need room of their own.
constexpr uint64_t kUncountedBytes = MiB(3);

EngineOptions WithLoaderMemory(EngineOptions options) {
  if (options.memory == 0) options.memory = RoundDown(FreeMemory() / 4, MiB(1));
  return options;
}

std::vector<std::string> LabelsOf(const Resources& resources, const Graph& dataset) {
  return NamesOrNumbers(ReadSchema(resources, dataset).schema.labels, dataset.info().classes);
}

std::vector<std::string> RelationNames(const Resources& resources, const Graph& dataset) {
  return NamesOrNumbers(ReadSchema(resources, dataset).schema.relations, dataset.info().relations);
}

// Returns the seeds' count.
uint64_t CheckLoader(const LoaderOptions& options, const Graph& dataset) {
  const DatasetInfo& info = dataset.info();
  CheckFanout(options.fanout);
  CheckBatchSize(options.batch_size);
  RefuseIf(options.split && options.nodes, "give a loader a split or nodes, not both");
  if (options.split && SplitSize(info, *options.split) == 0)
    Fail(ErrorKind::kInput, "{}: has no {} nodes; list the nodes", dataset.folder().string(),
         Name(*options.split));
  if (options.split) return SplitSize(info, *options.split);
  if (!options.nodes) return info.nodes;
  std::vector<uint64_t> sorted(options.nodes->begin(), options.nodes->end());
  RefuseIf(sorted.empty(), "a loader's list of nodes is empty");
  SortKeys(sorted);
  if (sorted.back() >= info.nodes) {
    Fail(ErrorKind::kInput, "{}: has no node {}; its nodes are numbered from 0 to {}",
         dataset.folder().string(), static_cast<int64_t>(sorted.back()), info.nodes - 1);
  }
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end())
    Fail(ErrorKind::kInput, "node {} is among a loader's nodes twice; list each once", *twice);
  return sorted.size();
}

}  // namespace

class NeighbourLoader::State {
 public:
  State(const Path& folder, const LoaderOptions& options, const EngineOptions& resources,
        const Hooks& hooks)
      : own_(WithLoaderMemory(resources), hooks),
        memory_(own_.memory),
        options_(options),
        dataset_(own_.resources, folder),
        info_(dataset_.info()),
        labels_(LabelsOf(own_.resources, dataset_)),
        relations_(RelationNames(own_.resources, dataset_)),
        seeds_(CheckLoader(options, dataset_)),
        sampler_(dataset_, options.fanout, std::min<uint64_t>(options.batch_size, seeds_),
                 own_.pool.threads()) {
    const ScanShape smallest =
        ScanShape::Smallest(dataset_.largest_column_bytes(), own_.resources.io);
    const uint64_t sampling = sampler_.Footprint(1);
    const uint64_t ids = IdLookup::Footprint(dataset_, own_.resources.io, kIdsAtOnce);
    const uint64_t outputs = OutputBytes(sampler_.most_nodes(), sampler_.most_edges(), 1);
    const uint64_t fixed = smallest.Footprint() + ids + (2 * outputs) + sampling;
    const uint64_t whole = RowPool::Footprint(info_, info_.nodes);
    const uint64_t some =
        CircularScan::Footprint(info_, sampler_, {.slots = sampler_.most_nodes()});
    const uint64_t set_aside = kUncountedBytes + (options.nodes ? seeds_ * sizeof(int64_t) : 0);
    memory_.Require(fixed + std::min(whole, some) + set_aside, "one batch",
                    " or lower the batch size or the fan-out");
    set_aside_ = memory_.Reserve(set_aside, "seeds");
    const uint64_t room = memory_.available() - fixed;
    ids_.emplace(own_.resources, dataset_, kIdsAtOnce);
    keeps_all_ = whole <= some || whole + (4 * sampling) <= room;
    uint64_t spare = room - (keeps_all_ ? whole : some);
    turns_ = outputs <= spare / 8 ? 3 : 2;
    spare -= (turns_ - 2) * outputs;
    const uint64_t lists = info_.bytes - (info_.nodes * FeatureRowBytes(info_));
    const bool caches = keeps_all_ && lists <= spare / 2;
    const ScanShape shape = smallest.Grown(spare, info_.bytes);
    spare -= shape.Footprint() - smallest.Footprint();
    most_sampling_room_ = sampling + spare;
    sampling_room_ = sampling + (keeps_all_ ? spare / 2 : spare / 5);
    if (caches)
      sampling_room_ = std::min(sampling + (spare / 4), sampler_.Footprint(kSampledWhenCached));
    scanner_.emplace(own_.resources, shape, caches ? Caching::kAll : Caching::kNever);
    own_.monitor.Detach();
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { Start(0); }

  const OwnResources& own() const { return own_; }
  const DatasetInfo& info() const { return info_; }
  const std::vector<std::string>& labels() const { return labels_; }
  const std::vector<std::string>& relations() const { return relations_; }
  uint64_t batches() const {
    return options_.drop_last ? seeds_ / options_.batch_size : CeilDiv(seeds_, options_.batch_size);
  }

  void Start(uint64_t epoch) {
    stop_.request_stop();
    ahead_ = {};
    stop_ = {};
    key_ = RandomKey(options_.seed).With(epoch);
    next_ = 0;
    waiting_.clear();
    // A later plan may have had only the last few batches to go by.
    if (!planned_at_start_) scan_.reset();
    if (scan_) scan_->Clear();
  }

  std::optional<Subgraph> Next(const std::stop_token& stop) {
    try {
      const std::stop_callback pass_on(stop, [source = stop_]() mutable { source.request_stop(); });
      std::optional<Subgraph> batch = ahead_.valid() ? ahead_.get() : std::nullopt;
      if (!batch) batch = Make();
      if (stop_.stop_requested()) FailInterrupted();
      if (batch) ahead_ = std::async(std::launch::async, [this] { return WorkAhead(); });
      return batch;
    } catch (...) {
      Start(0);
      next_ = batches();
      throw;
    }
  }

  std::vector<std::string> IdsOf(std::span<const int64_t> nodes) {
    std::vector<std::string> ids;
    for (size_t first = 0; ids_ && first < nodes.size(); first += kIdsAtOnce) {
      const auto part = nodes.subspan(first, std::min(kIdsAtOnce, nodes.size() - first));
      const std::vector<NodeId> some(part.begin(), part.end());
      if (std::ranges::max(some) >= info_.nodes)
        Fail(ErrorKind::kInput, "{}: has no node {}", dataset_.folder().string(),
             static_cast<int64_t>(std::ranges::max(some)));
      ids_->Lookup(some, [&](size_t, std::span<const std::string_view> found) {
        ids.insert(ids.end(), found.begin(), found.end());
      });
    }
    return ids;
  }

 private:
  uint64_t ClassCount(uint64_t nodes) const {
    return info_.label_kind == LabelKind::kClass ? nodes : 0;
  }
  uint64_t TargetCount(uint64_t nodes) const {
    return info_.label_kind == LabelKind::kClass ? 0 : nodes * info_.classes;
  }
  uint64_t WeightCount(uint64_t edges) const { return info_.weighted ? edges : 0; }
  uint64_t RelationCount(uint64_t edges) const { return info_.relations > 0 ? edges : 0; }

  uint64_t OutputBytes(uint64_t nodes, uint64_t edges, size_t turns) const {
    return BufferRing<int64_t>::Footprint(nodes, turns) +
           BufferRing<int64_t>::Footprint(2 * edges, turns) +
           BufferRing<int64_t>::Footprint(ClassCount(nodes), turns) +
           BufferRing<float>::Footprint(nodes * info_.feature_dim, turns) +
           BufferRing<float>::Footprint(TargetCount(nodes), turns) +
           BufferRing<float>::Footprint(WeightCount(edges), turns) +
           BufferRing<int64_t>::Footprint(RelationCount(edges), turns);
  }

  // While the host works. The next batch is filled too, if there is a buffer for it.
  std::optional<Subgraph> WorkAhead() {
    if (turns_ > 2) return Make();
    Prepare();
    return std::nullopt;
  }

  std::optional<Subgraph> Make() {
    Prepare();
    if (waiting_.empty()) return std::nullopt;
    Subgraph batch = Fill(waiting_.front());
    waiting_.pop_front();
    if (scan_) scan_->Advance();
    return batch;
  }

  // Samples the next batch, if there is one, and gets its rows. Called again, it reads nothing.
  void Prepare() {
    Scanner& scanner = scanner_.value();  // NOLINT(bugprone-unchecked-optional-access)
    scanner.StopOn(stop_.get_token());
    if (keeps_all_) {
      if (waiting_.empty()) SampleMore(scanner);
      if (all_rows_ || waiting_.empty()) return;
      auto rows = std::make_unique<RowPool>(memory_, dataset_, info_.nodes);
      rows->ReadAll(scanner);
      all_rows_ = std::move(rows);
      return;
    }
    for (;; scan_.reset()) {
      if (!scan_ || (scan_->WillRead() && waiting_.size() < scan_->plan().ahead))
        SampleMore(scanner);
      if (waiting_.empty()) return;
      if (!scan_) PlanCarousel(scanner);
      if (scan_->Load(waiting_)) return;
    }
  }

  uint64_t WaitingBytes() const {
    uint64_t bytes = 0;
    for (const SampledSubgraph& graph : waiting_) bytes += graph.Charge();
    return bytes;
  }

  // The batches in hand show how to divide the budget between rows and sampling.
  void PlanCarousel(Scanner& scanner) {
    const uint64_t scans =
        2 * BlockSet::Footprint(dataset_.largest_column_bytes());  // With IdsOf's.
    const uint64_t held = WaitingBytes();
    const uint64_t room = std::max(memory_.available() + held, scans) - scans;
    const CircularScanPlan plan = CircularScan::Plan(info_, sampler_, waiting_, batches(), room,
                                                     std::max(held, sampler_.Footprint(1)));
    const uint64_t taken = std::min(room, CircularScan::Footprint(info_, sampler_, plan));
    room_beside_carousel_ = std::clamp(room - taken, sampler_.Footprint(1), most_sampling_room_);
    planned_at_start_ = waiting_.size() == next_;
    scan_ = std::make_unique<CircularScan>(scanner, dataset_, sampler_.shift(), plan);
  }

  void SampleMore(Scanner& scanner) {
    const uint64_t room = scan_ ? room_beside_carousel_ : sampling_room_;
    const uint64_t count = sampler_.MostWithin(room - std::min(room, WaitingBytes()),
                                               std::min(batches() - next_, kMostSampled));
    if (count == 0) return;
    std::vector<Array<NodeId>> seeds(count);
    std::vector<std::span<uint64_t>> lists;
    std::vector<SubgraphSampler::Request> requests;
    const RandomPermutation order(seeds_, key_.With(0));
    for (Array<NodeId>& some : seeds) {
      const uint64_t first = next_ * options_.batch_size;
      some = memory_.AllocateArray<NodeId>(std::min<uint64_t>(options_.batch_size, seeds_ - first),
                                           "seeds");
      for (size_t i = 0; i < some.size(); ++i)
        some[i] = options_.shuffle ? order(first + i) : first + i;
      SortKeys(lists.emplace_back(some.span()));
      for (size_t i = 0; options_.nodes && i < some.size(); ++i)
        some[i] = (*options_.nodes)[some[i]];
      requests.push_back({key_.With(1).With(next_++), some.span()});
    }
    if (options_.split)
      GatherInPlace(scanner, dataset_.split(*options_.split).file(), dataset_.id_bytes(),
                    info_.nodes, lists);
    for (SampledSubgraph& graph : sampler_.Sample(scanner, requests))
      waiting_.push_back(std::move(graph));
    ReserveOutputs();
  }

  // By the real sizes, with a margin so that they seldom grow. The rest goes to the pool.
  void ReserveOutputs() {
    uint64_t nodes = 0;
    uint64_t edges = 0;
    for (const SampledSubgraph& graph : waiting_) {
      nodes = std::max(nodes, graph.keys.size());
      edges = std::max(edges, graph.edges());
    }
    if (nodes <= nodes_.count() && 2 * edges <= edges_.count()) return;
    scan_.reset();
    nodes = std::min(nodes + (nodes / 16), sampler_.most_nodes());
    edges = std::min(edges + (edges / 16), sampler_.most_edges());
    nodes_.Reserve(memory_, nodes, turns_);
    edges_.Reserve(memory_, 2 * edges, turns_);
    features_.Reserve(memory_, nodes * info_.feature_dim, turns_);
    classes_.Reserve(memory_, ClassCount(nodes), turns_);
    targets_.Reserve(memory_, TargetCount(nodes), turns_);
    edge_weights_.Reserve(memory_, WeightCount(edges), turns_);
    edge_relations_.Reserve(memory_, RelationCount(edges), turns_);
  }

  Subgraph Fill(const SampledSubgraph& graph) {
    const size_t nodes = graph.keys.size();
    Subgraph batch{nodes_.Take(nodes),
                   edges_.Take(2 * graph.edges()),
                   features_.Take(nodes * info_.feature_dim),
                   classes_.Take(ClassCount(nodes)),
                   targets_.Take(TargetCount(nodes)),
                   graph.nodes_per_hop,
                   {},
                   edge_weights_.Take(WeightCount(graph.edges())),
                   edge_relations_.Take(RelationCount(graph.edges()))};
    const int shift = sampler_.shift();
    const size_t dim = info_.feature_dim;
    const RowPool& pool = scan_ ? scan_->pool() : *all_rows_;
    const auto slot_of = [&](size_t i) {
      return scan_ ? scan_->SlotOf(i) : graph.keys[i] >> shift;
    };
    own_.pool.ParallelFor(1 + CeilDiv(nodes, kTaskNodes), [&](size_t task, int) {
      if (task == 0) {
        FillEdges(graph, batch);
        return;
      }
      for (size_t i = (task - 1) * kTaskNodes; i < std::min(task * kTaskNodes, nodes); ++i) {
        const NodeId node = graph.keys[i] >> shift;
        const size_t place = graph.keys[i] - (node << shift);
        const size_t slot = slot_of(i);
        pool.Prefetch(slot_of(std::min(i + kNodesAhead, nodes - 1)));
        batch.nodes.values[place] = static_cast<int64_t>(node);
        DecodeFloats(pool.features(slot), info_.feature_type,
                     batch.features.values.subspan(place * dim, dim));
        if (info_.label_kind != LabelKind::kNone) FillLabel(pool.labels(slot), place, batch);
      }
    });
    return batch;
  }

  static void FillEdges(const SampledSubgraph& graph, Subgraph& batch) {
    int64_t* sources = batch.edges.values.data();
    int64_t* destinations = sources + (batch.edges.values.size() / 2);
    float* weights = batch.edge_weights.values.data();
    int64_t* relations = batch.edge_relations.values.data();
    for (const SampledSubgraph::Hop& hop : graph.hops) {
      sources = std::ranges::copy(hop.sources, sources).out;
      for (const auto [destination, count] : hop.destinations)
        destinations = std::fill_n(destinations, count, destination);
      if (weights != nullptr) weights = std::ranges::copy(hop.values, weights).out;
      for (size_t i = 0; relations != nullptr && i < hop.values.size(); ++i)
        *relations++ = std::bit_cast<uint32_t>(hop.values[i]);
      batch.edges_per_hop.push_back(std::ssize(hop.sources));
    }
  }

  void FillLabel(std::span<const std::byte> stored, size_t place, const Subgraph& batch) const {
    if (info_.label_kind == LabelKind::kClass) {
      batch.classes.values[place] = *reinterpret_cast<const int32_t*>(stored.data());
      return;
    }
    const Labels labels(info_.label_kind, info_.classes, stored);
    for (size_t c = 0; c < info_.classes; ++c) {
      batch.targets.values[(place * info_.classes) + c] =
          info_.label_kind == LabelKind::kReal ? labels.RealsOf(0)[c]
                                               : static_cast<float>(labels.Has(0, c));
    }
  }

  OwnResources own_;
  BufferManager& memory_;
  LoaderOptions options_;
  Graph dataset_;
  const DatasetInfo& info_;
  std::vector<std::string> labels_;
  std::vector<std::string> relations_;
  uint64_t seeds_;
  SubgraphSampler sampler_;
  Reservation set_aside_;
  std::optional<IdLookup> ids_;
  std::optional<Scanner> scanner_;
  uint64_t sampling_room_ = 0;
  uint64_t most_sampling_room_ = 0;  // It leaves room for the largest batch.
  bool keeps_all_ = false;
  size_t turns_ = 2;

  BufferRing<int64_t> nodes_;
  BufferRing<int64_t> edges_;
  BufferRing<float> features_;
  BufferRing<int64_t> classes_;
  BufferRing<float> targets_;
  BufferRing<float> edge_weights_;
  BufferRing<int64_t> edge_relations_;

  RandomKey key_ = RandomKey(options_.seed).With(0);
  uint64_t next_ = 0;  // The first batch that is not yet sampled.
  Subgraphs waiting_;
  std::unique_ptr<RowPool> all_rows_;
  std::unique_ptr<CircularScan> scan_;
  uint64_t room_beside_carousel_ = 0;  // To sample in.
  bool planned_at_start_ = false;
  std::stop_source stop_;
  std::future<std::optional<Subgraph>> ahead_;
};

NeighbourLoader::NeighbourLoader(const Path& dataset, const LoaderOptions& options,
                                 const EngineOptions& resources, const Hooks& hooks)
    : state_(std::make_unique<State>(dataset, options, resources, hooks)) {}
NeighbourLoader::NeighbourLoader(NeighbourLoader&&) noexcept = default;
NeighbourLoader& NeighbourLoader::operator=(NeighbourLoader&&) noexcept = default;
NeighbourLoader::~NeighbourLoader() {
  if (state_ && state_->own().Forked()) std::ignore = state_.release();
}

const std::vector<std::string>& NeighbourLoader::labels() const { return state_->labels(); }
const std::vector<std::string>& NeighbourLoader::relations() const { return state_->relations(); }
const DatasetInfo& NeighbourLoader::info() const { return state_->info(); }
uint64_t NeighbourLoader::batches() const { return state_->batches(); }
void NeighbourLoader::Start(uint64_t epoch) {
  state_->own().RefuseIfForked();
  state_->Start(epoch);
}
std::optional<Subgraph> NeighbourLoader::Next(const std::stop_token& stop) {
  state_->own().RefuseIfForked();
  return state_->Next(stop);
}
std::vector<std::string> NeighbourLoader::IdsOf(std::span<const int64_t> nodes) const {
  state_->own().RefuseIfForked();
  return state_->IdsOf(nodes);
}

}  // namespace sluice
