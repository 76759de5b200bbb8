// The loader for a typed data set. It samples a window of batches, reads their cells in one pass
// over each column, and hands them out one by one.
//
// The budget must hold one batch at its bound, but disjoint batches are mostly far smaller. So a
// window is sized by the batches before it, and one that turns out not to fit is halved and sampled
// again. A batch depends only on its index, so that changes none.
#include <algorithm>

#include "engine/host/graph_types.h"
#include "engine/host/open_loader.h"
#include "engine/host/typed_subgraph_writer.h"
#include "engine/pipeline/memory_shares.h"
#include "engine/rows/typed_rows.h"
#include "engine/rows/window_plan.h"
#include "engine/sample/typed_sampler.h"
#include "sluice/loader.h"
#include "storage/dataset/schema.h"

namespace sluice {

class OpenTypedLoader final : public OpenLoader<TypedSubgraph> {
 public:
  OpenTypedLoader(const Path& folder, const LoaderOptions& options, const EngineOptions& resources,
                  const Hooks& hooks)
      : OpenLoader(folder, /*typed=*/true, options, resources, hooks),
        types_(TypesOf(graph_)),
        bounds_(graph_, list_) {
    CheckEdgeSets(graph_);
    Plan();
    if (const TaskTable* task = input_labels_->task()) {
      labels_ = NamesOrNumbers(task->labels, task->info.classes);
      label_kind_ = task->info.label_kind;
    }
    Start(0, {});
    own_.monitor.Detach();
  }
  ~OpenTypedLoader() override { Stop(); }

  const GraphTypes& types() const { return types_; }
  const std::vector<std::string>& labels() const { return labels_; }
  LabelKind label_kind() const { return label_kind_; }

  std::vector<std::string> IdsOf(uint32_t type, std::span<const int64_t> nodes) {
    if (type >= types_.nodes.size())
      Fail(ErrorKind::kUsage, "{}: has no node type {}", graph_.folder().string(), type);
    // The lookup has memory to itself, since a window may be taking all that the loader has free.
    BufferManager memory(IdsFootprint());
    const Resources& own = own_.resources;
    IdLookup lookup({own.fs, memory, own.pool, own.scratch, own.monitor, own.io},
                    graph_.nodes(type), kIdsAtOnce);
    return IdsIn(lookup, type, nodes);
  }

 private:
  uint64_t IdsFootprint() const {
    uint64_t bytes = 0;
    for (const NodeSet& set : graph_.node_sets())
      bytes = std::max(bytes, IdLookup::Footprint(set, own_.resources.io, kIdsAtOnce));
    return bytes;
  }

  void Plan() {
    BufferManager& memory = own_.memory;
    const ScanShape smallest =
        ScanShape::Smallest(graph_.largest_column_bytes(), own_.resources.io);
    const uint64_t outputs = TypedSubgraphWriter::Footprint(types_, list_, bounds_);
    const uint64_t set_aside = UncountedBytes() + IdsFootprint();
    const uint64_t least = set_aside + smallest.Footprint() + (2 * outputs) + bounds_.footprint;
    memory.Require(least + InputLabels::Footprint(list_) + LinkEdges::Footprint(graph_, list_),
                   "one batch", " or lower the batch size or the fan-out");
    input_labels_ = std::make_unique<InputLabels>(own_.resources, list_);
    link_edges_ = std::make_unique<LinkEdges>(own_.resources, graph_, list_);
    uint64_t spare = memory.available() - least;
    set_aside_ = memory.Reserve(set_aside, "seeds");
    const size_t depth = outputs <= spare / 8 ? 3 : 2;
    spare -= (depth - 2) * outputs;
    const bool caches = graph_.TopologyCost(CacheCharge) <= spare / 2;
    scanner_ = std::make_unique<Scanner>(own_.resources, smallest.Grown(spare, graph_.info().bytes),
                                         caches ? Caching::kAll : Caching::kNever);
    writer_ = std::make_unique<TypedSubgraphWriter>(own_.resources, types_, list_, bounds_,
                                                    *input_labels_, depth);
    sampler_ =
        std::make_unique<TypedSubgraphSampler>(graph_, *scanner_, list_, bounds_, *link_edges_);
    room_ = caches ? bounds_.footprint + (spare / 4) : memory.available();
    most_batches_ = caches ? 2 * own_.pool.threads() : kMaxWindowBatches;
  }

  void Restart() override {
    window_ = {};
    handed_out_ = 0;
    unsampled_ = {0, order().batches()};
  }

  bool Prepare(const std::stop_token& stop) override {
    scanner_->StopOn(stop);
    while (handed_out_ == window_.samples.size() && unsampled_.size() > 0) SampleWindow();
    return handed_out_ < window_.samples.size();
  }

  // Leaves the window empty if it did not fit.
  void SampleWindow() {
    window_ = {};
    handed_out_ = 0;
    const uint64_t count = std::min(window_batches_, unsampled_.size());
    const uint64_t before = own_.memory.available();
    try {
      TypedWindow window = sampler_->Sample(order(), {unsampled_.begin, unsampled_.begin + count});
      ReadTypedCells(*scanner_, graph_, window.rows);
      window_ = std::move(window);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBudget || count == 1) throw;
      window_batches_ = count / 2;
      most_batches_ = count * 3 / 4;
      return;
    }
    unsampled_.begin += count;
    // A batch takes up to about twice as much while it is sampled as it does afterwards.
    const uint64_t each = 2 * CeilDiv(before - own_.memory.available(), count);
    window_batches_ = std::clamp<uint64_t>(room_ / each, 1, most_batches_);
  }

  TypedSubgraph Write() override {
    const size_t next = handed_out_++;
    return writer_->Write(window_.samples[next], window_.rows[next].typed);
  }

  bool WritesAhead() const override { return writer_->depth() > 2; }

  GraphTypes types_;
  TypedSubgraphBounds bounds_;
  std::vector<std::string> labels_;
  LabelKind label_kind_ = LabelKind::kNone;
  Reservation set_aside_;
  std::unique_ptr<InputLabels> input_labels_;
  std::unique_ptr<LinkEdges> link_edges_;
  std::unique_ptr<Scanner> scanner_;
  std::unique_ptr<TypedSubgraphWriter> writer_;
  std::unique_ptr<TypedSubgraphSampler> sampler_;
  uint64_t room_ = 0;            // The bytes that a window is planned to take.
  uint64_t most_batches_ = 1;    // The most batches in a window.
  uint64_t window_batches_ = 1;  // The batches that the next window will try for.

  Range unsampled_;
  TypedWindow window_;
  size_t handed_out_ = 0;  // The batches of the window that have been written.
};

class TypedLoader::State : public LoaderPerProcess<OpenTypedLoader> {
 public:
  using LoaderPerProcess::LoaderPerProcess;
};

TypedLoader::TypedLoader(const Path& dataset, const LoaderOptions& options,
                         const EngineOptions& resources, const Hooks& hooks)
    : state_(std::make_unique<State>(dataset, options, resources, hooks)) {}
TypedLoader::TypedLoader(TypedLoader&&) noexcept = default;
TypedLoader& TypedLoader::operator=(TypedLoader&&) noexcept = default;
TypedLoader::~TypedLoader() = default;

const GraphTypes& TypedLoader::types() const { return state_->loader.first().types(); }
uint32_t TypedLoader::input_type() const {
  const InputList& list = state_->loader.first().list();
  return list.links() ? list.edges : list.src;
}
bool TypedLoader::timed() const { return state_->loader.first().list().timed; }
const std::vector<std::string>& TypedLoader::labels() const {
  return state_->loader.first().labels();
}
LabelKind TypedLoader::label_kind() const { return state_->loader.first().label_kind(); }
uint64_t TypedLoader::batches(LoaderRank rank) const {
  return state_->loader.first().OrderOf(0, rank).batches();
}
void TypedLoader::Start(uint64_t epoch, LoaderRank rank) {
  state_->loader.Get().Start(epoch, rank);
}
std::optional<TypedSubgraph> TypedLoader::Next(const std::stop_token& stop) {
  return state_->loader.Get().Next(stop);
}
std::vector<std::string> TypedLoader::IdsOf(uint32_t type, std::span<const int64_t> nodes) const {
  return state_->loader.Get().IdsOf(type, nodes);
}

}  // namespace sluice
