#include "engine/serve/sample_service.h"

#include <algorithm>
#include <bit>

#include "engine/batch/bounds.h"
#include "engine/batch/codec.h"
#include "engine/batch/typed_codec.h"
#include "engine/pipeline/window_loop.h"
#include "engine/rows/last_hop.h"
#include "engine/sample/norms.h"
#include "engine/sample/reverses.h"
#include "engine/sample/sampler.h"
#include "engine/serve/typed_call.h"
#include "net/rpc/packing.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"

namespace sluice {
namespace {

using Rule = Aggregation::Rule;

// Finding where the parts lie takes at most this much memory.
constexpr uint64_t kLayoutBytes = MiB(4);

void Expect(bool sound) {
  if (!sound) Unpacker::FailMalformed();
}

// The call's hops. It accepts only those that some model would ask for.
std::vector<HopSpec> HopsOf(const SampleCall& call, const DatasetInfo& info) {
  Expect(!call.hops.empty());
  const HopChoice& first = call.hops.front();
  Expect(first.rule >= 0 && first.rule <= static_cast<int>(Rule::kAttention));
  Aggregation aggregation{static_cast<Rule>(first.rule), first.roots, first.weights};
  if (first.relations) {
    Expect(call.links && info.relations > 0 && aggregation.rule == Rule::kMean);
    aggregation.relations = MessageRelations(info.relations, info.undirected);
  }
  Expect(aggregation.own_edge() || aggregation.roots);
  Expect(!aggregation.weights || (aggregation.has_edge_weights() && info.weighted));
  std::vector<int> fanout;
  for (const HopChoice& hop : call.hops) {
    Expect(hop.fanout >= kAllNeighbours);
    fanout.push_back(hop.fanout);
  }
  if (call.takes_rows || first.relations || aggregation.rule == Rule::kAttention) fanout.pop_back();
  std::vector<HopSpec> hops = HopsFor(aggregation, fanout, call.takes_rows);
  Expect(!fanout.empty() && fanout.size() <= kMaxLayers && hops.size() == call.hops.size());
  for (size_t i = 0; i < hops.size(); ++i)
    Expect(call.hops[i].rule == static_cast<decltype(call.hops[i].rule)>(hops[i].aggregation.rule));
  return hops;
}

// A trainer asks for its rows in a later call, once it has seen which of them it lacks. So this
// source only puts the last hop in the order that the trainer will want them in.
class EdgesOnlySource final : public RowSource {
 public:
  EdgesOnlySource(const Graph& graph, Scanner& scanner, const HopSpec& last_hop, bool by_source,
                  std::vector<Batch>& out)
      : graph_(graph), scanner_(scanner), last_hop_(last_hop), by_source_(by_source), out_(out) {}

  uint64_t Lookahead(size_t /*admitted*/, uint64_t left) override { return left; }

  void Fill(std::span<Batch> window) override {
    (by_source_ ? SortBySource : ApplyNorms)(scanner_, graph_, last_hop_, window);
    std::ranges::move(window, std::back_inserter(out_));
  }

 private:
  const Graph& graph_;
  Scanner& scanner_;
  HopSpec last_hop_;
  bool by_source_;
  std::vector<Batch>& out_;
};

}  // namespace

std::shared_ptr<SampleService::View> SampleService::ViewOf(const SampleCall& call,
                                                           const std::stop_token& stop) {
  constexpr size_t kMostLinkViews = 32;
  if (!call.links) return whole_;
  const double valid = call.links->valid_share;
  const double test = call.links->test_share;
  const DatasetInfo& info = dataset_.info();
  Expect(valid >= 0 && test >= 0 && valid + test < 1 && !call.part &&
         (valid + test == 0 || info.valid_triples + info.test_triples == 0));
  const auto find = [&] {
    const auto found = std::ranges::find(link_views_, call.links, &View::choice);
    return found == link_views_.end() ? nullptr : *found;
  };
  {
    const std::scoped_lock lock(views_mutex_);
    if (auto view = find()) return view;
  }
  const auto room = semaphore_.Acquire(LinkSplits::kFootprint, stop);
  const std::scoped_lock lock(views_mutex_);
  if (auto view = find()) return view;
  auto view = std::make_shared<View>();
  view->choice = call.links;
  view->links.emplace(resources_, dataset_.WithoutNodeColumn(column::kLabels), *call.links);
  if (link_views_.size() == kMostLinkViews) link_views_.pop_front();
  return link_views_.emplace_back(std::move(view));
}

BatchSpec SampleService::SpecOf(const SampleCall& call, const View& view) const {
  const DatasetInfo& info = dataset_.info();
  Expect(call.split >= 0 && call.split <= static_cast<int>(Split::kTest));
  const auto split = static_cast<Split>(call.split);
  Expect(call.shares > 0 && call.shares <= call.batch_size && !call.batches.empty());
  BatchSpec spec{.seed_bytes = dataset_.id_bytes(),
                 .chosen = {0, info.nodes},
                 .batch_size = call.batch_size,
                 .shares = call.shares,
                 .shuffle = split == Split::kTrain,
                 .hops = HopsOf(call, info),
                 .part_rows = false,
                 .key = std::bit_cast<RandomKey>(call.key),
                 .batch_indices = call.batches,
                 .draws_by_step = call.mix.has_value()};
  if (view.links && !call.all_nodes) {
    Expect(split == Split::kTrain && call.negatives > 0 && call.negatives <= kMaxLinkNegatives);
    spec.seeds = view.links->file(split);
    spec.chosen = {0, view.links->size(split)};
    spec.negatives = call.negatives;
    spec.sides = view.links->sides();
  } else if (!call.all_nodes) {
    Expect(SplitSize(info, split) > 0 && info.label_kind != LabelKind::kNone);
    spec.seeds = &dataset_.split(split).file();
    spec.chosen = {0, SplitSize(info, split)};
    spec.labels = true;
  }
  if (call.mix.value_or(0) > 0)
    Expect(info.parts > 0 && split == Split::kTrain && !call.all_nodes && !call.part);
  if (call.part) {
    if (parts_ == nullptr) Fail(ErrorKind::kUsage, "that call needs --hold parts");
    Expect(spec.labels && split == Split::kTrain && call.part->part < info.parts);
    spec.chosen = parts_->stored().training(call.part->part);
  }
  for (const uint64_t index : call.batches)
    Expect(index / spec.shares < spec.steps() && spec.SeedsOf(index).size() > 0);
  return spec;
}

const PartLayout& SampleService::LayoutOf(const BatchSpec& spec, View& view,
                                          const std::stop_token& stop) {
  {
    const std::scoped_lock lock(views_mutex_);
    if (view.layout) return *view.layout;
  }
  const auto room = semaphore_.Acquire(std::min(kLayoutBytes, semaphore_.capacity()), stop);
  const std::scoped_lock lock(views_mutex_);
  if (view.layout) return *view.layout;
  BufferManager& memory = resources_.memory;
  view.layout_claim = memory.Reserve(PartLayout::Footprint(dataset_.info().parts), "the parts");
  const StoredParts parts(memory, dataset_);
  return view.links ? view.layout.emplace(memory, parts, *spec.seeds, spec.seed_bytes)
                    : view.layout.emplace(parts);
}

uint64_t SampleService::BatchBytes(const BatchSpec& spec, const Graph& dataset) const {
  const uint64_t size = std::min(CeilDiv(spec.batch_size, spec.shares), spec.chosen.size());
  const bool reverses = spec.hops.front().aggregation.relations > 0;
  const std::vector<HopBound> hops =
      BoundHops(reverses ? ReversesBound(dataset).degrees : dataset.edges().degrees,
                spec.negatives == 0 ? size : (2 * size) + spec.negatives, spec.hops);
  const HopBound& last = hops.back();
  const uint64_t sorting = ChargeFor<uint64_t>(last.keys()) + (2 * ChargeFor<float>(last.keys()));
  return InnerHopsFootprint(hops, LabelBytes(dataset.info())).peak + HopFootprint(last) +
         (spec.negatives == 0 ? 0 : LinkSamplingBytes(size)) +
         (last.aggregation.has_edge_weights() ? sorting : 0);
}

const Graph& SampleService::GraphFor(const Aggregation& aggregation, View& view,
                                     const std::stop_token& stop) {
  if (aggregation.relations > 0) {
    {
      const std::scoped_lock lock(views_mutex_);
      if (view.with_reverses) return *view.with_reverses;
    }
    const auto room = semaphore_.Acquire(kReversesBytes, stop);
    const std::scoped_lock lock(views_mutex_);
    std::optional<Graph>& graph = view.with_reverses;
    return graph ? *graph : graph.emplace(WithReverses(resources_, DatasetOf(view)));
  }
  if (!aggregation.has_norms()) return DatasetOf(view);
  const std::scoped_lock lock(views_mutex_);
  std::optional<Graph>& graph = view.with_norms.at(aggregation.weights ? 1 : 0);
  return graph ? *graph : graph.emplace(WithNorms(resources_, DatasetOf(view), aggregation));
}

uint64_t SampleService::BatchesAtOnce(const SampleCall& call, uint64_t each) const {
  if (each > semaphore_.capacity()) {
    Fail(ErrorKind::kBudget,
         "one batch needs {}, but its --memory leaves {} to sample in; raise it to {}MiB or lower "
         "--batch-size or --fanout",
         FormatBytes(each), FormatBytes(semaphore_.capacity()), advice_(each) / MiB(1));
  }
  // Half, so that one call is sampled while another is sent.
  return std::clamp<uint64_t>(semaphore_.capacity() / 2 / each, 1, call.batches.size());
}

void SampleService::AnswerTyped(const SampleCall& call, Caller& caller) {
  const TypedCall typed(dataset_, call);
  const uint64_t each = typed.BatchBytes();
  const uint64_t count = BatchesAtOnce(call, each);
  Permit room;
  std::vector<Batch> batches;
  caller.KeepWaiting([&](const std::stop_token& stop) {
    room = semaphore_.Acquire(count * each, stop);
    scanners_.With(stop, [&](Scanner& scanner) { batches = typed.Sample(scanner, count); });
  });
  caller.HurryIf([this] { return semaphore_.has_waiters(); });
  caller.Write(std::as_bytes(std::span(&count, 1)));
  for (const Batch& batch : batches) WriteTypedBatch(batch, caller);
  batches_sent_ += count;
}

void SampleService::Answer(const SampleCall& call, Caller& caller) {
  if (dataset_.typed()) return AnswerTyped(call, caller);
  std::shared_ptr<View> view = whole_;
  if (call.links)
    caller.KeepWaiting([&](const std::stop_token& stop) { view = ViewOf(call, stop); });
  const Graph& dataset = DatasetOf(*view);
  BatchSpec spec = SpecOf(call, *view);
  const uint64_t each = BatchBytes(spec, dataset);
  const uint64_t count = BatchesAtOnce(call, each);
  Permit room;
  std::vector<Batch> batches;
  caller.KeepWaiting([&](const std::stop_token& stop) {
    const Graph& graph = GraphFor(spec.hops.front().aggregation, *view, stop);
    const auto part = call.part ? parts_->Get(*call.part, stop) : nullptr;
    spec.part = part ? &part->index : nullptr;
    std::optional<PartOrder> order;
    if (const uint32_t mix = call.mix.value_or(0); mix > 0)
      spec.order =
          &order.emplace(LayoutOf(spec, *view, stop), spec.batch_size, mix, PartOrderKey(spec.key));
    room = semaphore_.Acquire(count * each, stop);
    scanners_.With(stop, [&](Scanner& scanner) {
      Sampler sampler(graph, scanner, spec);
      EdgesOnlySource rows(graph, scanner, spec.hops.back(), call.by_source, batches);
      Profile unused;
      WindowLoop(sampler, {0, count}, rows, scanner, unused).Run();
    });
    spec.order = nullptr;
  });
  caller.HurryIf([this] { return semaphore_.has_waiters(); });
  const BatchCodec codec(
      dataset, spec,
      call.by_source ? BatchCodec::Form::kBySource : BatchCodec::Form::kByDestination);
  caller.Write(std::as_bytes(std::span(&count, 1)));
  for (const Batch& batch : batches) codec.Write(batch, caller);
  batches_sent_ += count;
}

}  // namespace sluice
