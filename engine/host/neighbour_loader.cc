// The loader for a host's own model: a WindowLoop from a SubgraphSampler to a PooledSource, whose
// batches a SubgraphWriter copies out. The next batch is prepared while the host works on one.
#include <algorithm>
#include <future>

#include "engine/budget.h"
#include "engine/host/subgraph_writer.h"
#include "engine/pipeline/window_loop.h"
#include "engine/run/options.h"
#include "sluice/loader.h"
#include "storage/base/fail.h"
#include "storage/base/machine.h"
#include "storage/dataset/schema.h"
#include "storage/ids/id_lookup.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr uint64_t kSampledWhenCached = 16;
constexpr size_t kIdsAtOnce = 4096;
// The pool fills the budget, so stacks and small objects need room of their own.
constexpr uint64_t kUncountedBytes = MiB(3);

EngineOptions WithLoaderMemory(EngineOptions options) {
  if (options.memory == 0) options.memory = RoundDown(FreeMemory() / 4, MiB(1));
  return options;
}

Graph OpenForLoader(const Resources& resources, const Path& folder) {
  Graph dataset(resources, folder);
  RefuseTyped(dataset, "NeighbourLoader");
  return dataset;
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
        dataset_(OpenForLoader(own_.resources, folder)),
        info_(dataset_.info()),
        labels_(LabelsOf(own_.resources, dataset_)),
        relations_(RelationNames(own_.resources, dataset_)),
        seeds_(CheckLoader(options, dataset_)),
        bounds_(dataset_, options.fanout, std::min<uint64_t>(options.batch_size, seeds_),
                own_.pool.threads()) {
    const ScanShape smallest =
        ScanShape::Smallest(dataset_.largest_column_bytes(), own_.resources.io);
    const uint64_t sampling = bounds_.Footprint(1);
    const uint64_t ids = IdLookup::Footprint(dataset_, own_.resources.io, kIdsAtOnce);
    const uint64_t outputs = SubgraphWriter::Footprint(info_, bounds_);
    const uint64_t fixed = smallest.Footprint() + ids + (2 * outputs) + sampling;
    const uint64_t whole = RowPool::Footprint(dataset_, info_.nodes);
    const uint64_t some =
        CircularScan::Footprint(dataset_, bounds_, {.slots = bounds_.most_nodes()});
    const uint64_t set_aside = kUncountedBytes + (options.nodes ? seeds_ * sizeof(int64_t) : 0);
    memory_.Require(fixed + std::min(whole, some) + set_aside, "one batch",
                    " or lower the batch size or the fan-out");
    set_aside_ = memory_.Reserve(set_aside, "seeds");
    const uint64_t room = memory_.available() - fixed;
    ids_.emplace(own_.resources, dataset_, kIdsAtOnce);
    PoolPlan plan{.keeps_all = whole <= some || whole + (4 * sampling) <= room,
                  .batches = batches()};
    uint64_t spare = room - (plan.keeps_all ? whole : some);
    const size_t depth = outputs <= spare / 8 ? 3 : 2;
    spare -= (depth - 2) * outputs;
    const bool caches = plan.keeps_all && dataset_.TopologyCost() <= spare / 2;
    const ScanShape shape = smallest.Grown(spare, info_.bytes);
    spare -= shape.Footprint() - smallest.Footprint();
    plan.most_sampling_bytes = sampling + spare;
    plan.sampling_bytes = sampling + (plan.keeps_all ? spare / 2 : spare / 5);
    if (caches)
      plan.sampling_bytes = std::min(sampling + (spare / 4), bounds_.Footprint(kSampledWhenCached));
    scanner_ =
        std::make_unique<Scanner>(own_.resources, shape, caches ? Caching::kAll : Caching::kNever);
    rows_ = std::make_unique<PooledSource>(dataset_, *scanner_, bounds_, plan);
    writer_ = std::make_unique<SubgraphWriter>(own_.resources, info_, bounds_, depth);
    Start(0);
    own_.monitor.Detach();
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { Stop(); }

  const OwnResources& own() const { return own_; }
  const DatasetInfo& info() const { return info_; }
  const std::vector<std::string>& labels() const { return labels_; }
  const std::vector<std::string>& relations() const { return relations_; }
  uint64_t batches() const {
    return options_.drop_last ? seeds_ / options_.batch_size : CeilDiv(seeds_, options_.batch_size);
  }

  void Start(uint64_t epoch) {
    Stop();
    sampler_ = std::make_unique<SubgraphSampler>(dataset_, *scanner_, SpecOf(epoch));
    loop_ =
        std::make_unique<WindowLoop>(*sampler_, Range{0, batches()}, *rows_, *scanner_, profile_);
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
      Stop();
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
  BatchSpec SpecOf(uint64_t epoch) const {
    BatchSpec spec{.seeds = options_.split ? &dataset_.split(*options_.split).file() : nullptr,
                   .seed_bytes = dataset_.id_bytes(),
                   .chosen = {0, seeds_},
                   .batch_size = options_.batch_size,
                   .shuffle = options_.shuffle,
                   .hops = HopsFor({}, options_.fanout),
                   .key = RandomKey(options_.seed).With(epoch)};
    if (options_.nodes)
      spec.listed = {reinterpret_cast<const NodeId*>(options_.nodes->data()), seeds_};
    return spec;
  }

  // Ends the epoch.
  void Stop() {
    stop_.request_stop();
    ahead_ = {};
    stop_ = {};
    loop_.reset();
    rows_->Restart();
  }

  // Runs while the host works. The next batch is written too, if there are arrays for it.
  std::optional<Subgraph> WorkAhead() {
    if (writer_->depth() > 2) return Make();
    Prepare();
    return std::nullopt;
  }

  std::optional<Subgraph> Make() {
    Prepare();
    if (rows_->waiting().empty()) return std::nullopt;
    Subgraph batch = writer_->Write(*rows_);
    rows_->Pop();
    return batch;
  }

  // Samples the next batch, if there is one, and gets its rows. Called again, it reads nothing.
  void Prepare() {
    scanner_->StopOn(stop_.get_token());
    for (bool loaded = !loop_; !loaded; loaded = rows_->Load()) {
      if (rows_->WantsBatches() && loop_->Step()) writer_->Reserve(*rows_);
    }
  }

  OwnResources own_;
  BufferManager& memory_;
  LoaderOptions options_;
  Graph dataset_;
  const DatasetInfo& info_;
  std::vector<std::string> labels_;
  std::vector<std::string> relations_;
  uint64_t seeds_;  // The seeds in an epoch.
  SubgraphBounds bounds_;
  Reservation set_aside_;
  std::optional<IdLookup> ids_;
  std::unique_ptr<Scanner> scanner_;
  std::unique_ptr<PooledSource> rows_;
  std::unique_ptr<SubgraphWriter> writer_;
  Profile profile_;

  std::unique_ptr<SubgraphSampler> sampler_;
  std::unique_ptr<WindowLoop> loop_;  // Null once an error has ended the epoch.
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
