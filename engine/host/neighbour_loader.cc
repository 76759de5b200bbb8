// The loader for a data set of one type: a WindowLoop from a SubgraphSampler to a PooledSource,
// whose batches a SubgraphWriter copies out.
#include <algorithm>

#include "engine/host/host_arrays.h"
#include "engine/host/open_loader.h"
#include "engine/host/subgraph_writer.h"
#include "engine/pipeline/window_loop.h"
#include "sluice/loader.h"
#include "storage/dataset/schema.h"

namespace sluice {
namespace {

constexpr uint64_t kSampledWhenCached = 16;

}  // namespace

class OpenNeighbourLoader final : public OpenLoader<Subgraph> {
 public:
  OpenNeighbourLoader(const Path& folder, const LoaderOptions& options,
                      const EngineOptions& resources, const Hooks& hooks)
      : OpenLoader(folder, /*typed=*/false, options, resources, hooks),
        bounds_(graph_, list_, own_.pool.threads()) {
    {
      HeldSchema held = ReadSchema(own_.resources, graph_);
      labels_ = NamesOrNumbers(std::move(held.schema.labels), graph_.info().classes);
      relations_ = NamesOrNumbers(std::move(held.schema.relations), graph_.info().relations);
    }
    Plan();
    Start(0, {});
    own_.monitor.Detach();
  }
  ~OpenNeighbourLoader() override { Stop(); }

  const std::vector<std::string>& labels() const { return labels_; }
  const std::vector<std::string>& relations() const { return relations_; }
  std::vector<std::string> IdsOf(std::span<const int64_t> nodes) { return IdsIn(*ids_, 0, nodes); }

 private:
  void Plan() {
    BufferManager& memory = own_.memory;
    const DatasetInfo& info = graph_.info();
    const bool negatives = list_.Destinations(1) > 1;
    const ScanShape smallest =
        ScanShape::Smallest(graph_.largest_column_bytes(), own_.resources.io);
    const uint64_t sampling = bounds_.Footprint(1);
    const uint64_t ids = IdLookup::Footprint(graph_, own_.resources.io, kIdsAtOnce);
    const uint64_t outputs = SubgraphWriter::Footprint(info, list_, bounds_);
    const uint64_t fixed = smallest.Footprint() + ids + (2 * outputs) + sampling;
    const uint64_t whole = RowPool::Footprint(graph_, info.nodes);
    const uint64_t some = CircularScan::Footprint(graph_, bounds_, {.slots = bounds_.most_nodes()});
    const uint64_t set_aside = UncountedBytes() + (3 * InputsFootprint(list_));
    memory.Require(
        fixed + std::min(whole, some) + set_aside + (negatives ? Sides::Footprint(graph_) : 0),
        "one batch", " or lower the batch size or the fan-out");
    if (negatives) list_.sides = (sides_ = Sides::Of(own_.resources, graph_)).get();
    set_aside_ = memory.Reserve(set_aside, "seeds");
    const uint64_t room = memory.available() - fixed;
    ids_ = std::make_unique<IdLookup>(own_.resources, graph_, kIdsAtOnce);
    PoolPlan plan{.keeps_all = whole <= some || whole + (4 * sampling) <= room};
    uint64_t spare = room - (plan.keeps_all ? whole : some);
    const size_t depth = outputs <= spare / 8 ? 3 : 2;
    spare -= (depth - 2) * outputs;
    const bool caches = plan.keeps_all && graph_.TopologyCost() <= spare / 2;
    const ScanShape shape = smallest.Grown(spare, info.bytes);
    spare -= shape.Footprint() - smallest.Footprint();
    plan.most_sampling_bytes = sampling + spare;
    plan.sampling_bytes = sampling + (plan.keeps_all ? spare / 2 : spare / 5);
    if (caches)
      plan.sampling_bytes = std::min(sampling + (spare / 4), bounds_.Footprint(kSampledWhenCached));
    scanner_ =
        std::make_unique<Scanner>(own_.resources, shape, caches ? Caching::kAll : Caching::kNever);
    rows_ = std::make_unique<PooledSource>(graph_, *scanner_, bounds_, plan);
    writer_ = std::make_unique<SubgraphWriter>(own_.resources, info, list_, bounds_, depth);
  }

  void Restart() override {
    loop_.reset();
    prepared_ = false;
    rows_->Restart(order().batches());
    sampler_ = std::make_unique<SubgraphSampler>(graph_, *scanner_, list_, order());
    loop_ = std::make_unique<WindowLoop>(*sampler_, Range{0, order().batches()}, *rows_, *scanner_,
                                         profile_);
  }

  bool Prepare(const std::stop_token& stop) override {
    if (prepared_) return true;
    scanner_->StopOn(stop);
    do {
      if (rows_->WantsBatches() && loop_->Step()) writer_->Reserve(*rows_);
    } while (!rows_->Load());
    return prepared_ = !rows_->waiting().empty();
  }

  Subgraph Write() override {
    Subgraph batch = writer_->Write(*rows_, order());
    rows_->Pop();
    prepared_ = false;
    return batch;
  }

  bool WritesAhead() const override { return writer_->depth() > 2; }

  std::vector<std::string> labels_;
  std::vector<std::string> relations_;
  SubgraphBounds bounds_;
  std::unique_ptr<Sides> sides_;
  Reservation set_aside_;
  std::unique_ptr<IdLookup> ids_;
  std::unique_ptr<Scanner> scanner_;
  std::unique_ptr<PooledSource> rows_;
  std::unique_ptr<SubgraphWriter> writer_;
  Profile profile_;
  std::unique_ptr<SubgraphSampler> sampler_;
  std::unique_ptr<WindowLoop> loop_;
  bool prepared_ = false;  // The first waiting batch has its rows, or they are being read.
};

class NeighbourLoader::State : public LoaderPerProcess<OpenNeighbourLoader> {
 public:
  using LoaderPerProcess::LoaderPerProcess;
};

NeighbourLoader::NeighbourLoader(const Path& dataset, const LoaderOptions& options,
                                 const EngineOptions& resources, const Hooks& hooks)
    : state_(std::make_unique<State>(dataset, options, resources, hooks)) {}
NeighbourLoader::NeighbourLoader(NeighbourLoader&&) noexcept = default;
NeighbourLoader& NeighbourLoader::operator=(NeighbourLoader&&) noexcept = default;
NeighbourLoader::~NeighbourLoader() = default;

const std::vector<std::string>& NeighbourLoader::labels() const {
  return state_->loader.first().labels();
}
const std::vector<std::string>& NeighbourLoader::relations() const {
  return state_->loader.first().relations();
}
const DatasetInfo& NeighbourLoader::info() const { return state_->loader.first().graph().info(); }
uint64_t NeighbourLoader::batches(LoaderRank rank) const {
  return state_->loader.first().OrderOf(0, rank).batches();
}
void NeighbourLoader::Start(uint64_t epoch, LoaderRank rank) {
  state_->loader.Get().Start(epoch, rank);
}
std::optional<Subgraph> NeighbourLoader::Next(const std::stop_token& stop) {
  return state_->loader.Get().Next(stop);
}
std::vector<std::string> NeighbourLoader::IdsOf(std::span<const int64_t> nodes) const {
  return state_->loader.Get().IdsOf(nodes);
}

}  // namespace sluice
