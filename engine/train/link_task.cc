#include "engine/train/link_task.h"

#include <algorithm>
#include <array>

#include "engine/link/popularity.h"
#include "engine/link/ranking.h"
#include "engine/link/recall.h"
#include "engine/nn/link_loss.h"
#include "engine/run/agreement.h"
#include "engine/run/given_vectors.h"
#include "engine/run/trained_nodes.h"
#include "engine/sample/reverses.h"
#include "engine/sample/sampler.h"
#include "engine/train/input_table.h"
#include "engine/train/link_evaluator.h"
#include "engine/train/training_strategy.h"
#include "engine/train/warm_weights.h"
#include "storage/base/fail.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

static_assert(kCollectLinksBytes <= kVectorsBytes, "A job that learns plans for that much");
static_assert(kUnseenLinksBytes <= LinkSplits::kFootprint, "A job on links plans for that much");
static_assert(kReversesBytes <= LinkSplits::kFootprint, "A job on links plans for that much");

class LinkTask final : public TrainingTask {
 public:
  explicit LinkTask(const TrainingJob& job)
      : job_(job),
        options_(job.options().link),
        inherited_nodes_(job.resources, job.dataset),
        best_(job, kOutputVectors, job.model().link().dim) {}

  uint64_t Footprint() const override {
    const IoBackend io = job_.resources.io;
    return RankingJob::kFootprint + Sides::Footprint(job_.dataset) + kVectorsBytes +
           (job_.config.has_link_view() ? Candidates::Footprint(job_.dataset) : 0) +
           LinkEvaluator::Footprint(job_) + NegativeWeightsFootprint(options_, job_.config.nodes) +
           std::max({LinkScorer::HostFootprint(job_.model().link(), job_.config.nodes, io),
                     LinkSplits::kFootprint, LeastNodeListMemory(job_.dataset, io)});
  }

  // The draw takes less than the fingerprints, which come after it.
  uint64_t ScratchBytes() const override {
    const uint64_t links = LinkSplits::MostTraining(job_.dataset.info());
    const uint64_t spare = SpareMemory(job_.resources.memory);
    return LinkSplits::ScratchBytes(job_.dataset, Choice()) +
           (job_.model().sends_both_ways() ? ReversesBound(job_.dataset).scratch_bytes : 0) +
           std::max(Fingerprints::ScratchBytes(job_.dataset, links, spare),
                    LinkSplits::PopularityScratchBytes(links, spare)) +
           (job_.config.nodes * (job_.model().link().dim + 2) * sizeof(float));
  }

  TaskBounds Bounds(uint32_t batch_size) const override {
    const Device& device = job_.devices.first();
    const LinkShape shape = job_.model().link();
    const uint64_t training = LinkSplits::MostTraining(job_.dataset.info());
    const uint64_t links = std::min<uint64_t>(batch_size, training);
    const uint64_t seeds = (2 * links) + negatives();
    const bool whole = PropagatesOverGraph(job_.options().model);
    const LinkBatchSize size{links, negatives(), whole ? job_.config.nodes : seeds};
    return {.examples = training,
            .training_seeds = seeds,
            .seeds = seeds,
            .loss_bytes = LinkLossFootprint(device, shape, size, Objective()),
            .scoring_bytes = LinkScorer::DeviceFootprint(device, shape, RecallListLength(options_)),
            .learner_bytes =
                LinkLossHostFootprint(shape, size) + ChargeFor<float>(size.rows * shape.dim),
            .sampling_bytes = LinkSamplingBytes(links),
            .seed_file_bytes = training * 3 * job_.dataset.id_bytes(),
            .hidden_edges = 2 * links};
  }

  bool samples_stored_graph() const override { return false; }

  void Start(RunConfig& config, bool resumes) override {
    const Resources& resources = job_.resources;
    given_ = GivenVectors::NodesOf(job_.dataset, job_.options());
    if (!resumes) config.frozen = FrozenNodes(resources, job_.dataset, job_.options());
    std::array listed = {ReadLinks(options_.valid), ReadLinks(options_.test)};
    splits_ = std::make_unique<LinkSplits>(resources, job_.dataset, Choice(), std::move(listed),
                                           SpareMemory(resources.memory));
    evaluator_ = std::make_unique<LinkEvaluator>(job_, graph(), *splits_);
    config.links_digest = evaluator_->digest();
    if (config.has_link_view()) config.link_ends = LearnedIdsOf(resources, job_.dataset);
    if (examples(Split::kTrain) == 0) {
      Fail(ErrorKind::kInput, "{}: has no link left to train on; hold fewer out",
           job_.dataset.folder().string());
    }
    splits_->CountPopularity(resources, graph(), SpareMemory(resources.memory));
    if (job_.is_root()) trained_links_ = FindTrainedLinks(resumes);
    if (config.warm()) evaluator_->LeaveOutWhatWasTrainedOn(trained_links_);
    evaluator_->LeaveTestLinksOutOfValidation();
    evaluator_->CountUnseen();
    negative_weights_ =
        NegativeWeights(resources.memory, *splits_, options_, evaluator_->candidates());
    if (job_.mixes) FindParts();
    if (job_.is_root()) evaluator_->CheckAndAnnounce();
  }

  const Graph& graph() const override { return splits_->graph(); }
  const PartLayout* layout() const override { return layout_.get(); }

  BatchSpec Seeds(Split split) const override {
    return {.seeds = splits_->file(split),
            .seed_bytes = job_.dataset.id_bytes(),
            .chosen = {0, splits_->size(split)},
            .negatives = negatives(),
            .sides = splits_->sides(),
            .corrupts_dst = options_.corrupt == Corrupt::kDst,
            .negative_weights = negative_weights_.span()};
  }

  // A link has a term for each of its ends that is corrupted.
  double LossWeight(const Batch& batch) const override {
    return static_cast<double>(TermsOfLinks(LinksOf(batch), Objective()));
  }

  void Backpropagate(const Scope& scope, const Value& out, const Batch& batch, double divisor,
                     LossLog& log) const override {
    BackpropagateLinks(scope.tape().device(), job_.resources.memory, job_.model(), scope, out,
                       LinksOf(batch), Objective(), divisor, log);
  }

  // Links have no labels to leak, so a gap in the lineage's nodes only leaves them unrecorded.
  void InheritFromParent(Checkpoint& state) override {
    WarmWeights(job_, /*scale=*/{}, state.weights);
    records_nodes_ =
        !inherited_nodes_.AddLineage(job_.options().init_from) && !inherited_nodes_.empty();
  }

  void RecordExamples(const Path& folder, RunProgress& progress) override {
    if (records_nodes_) progress.trained_nodes = inherited_nodes_.Save(folder);
    trained_links_.Save(job_.resources, folder);
  }

  // Zeroes the rows of the nodes that no training link touches. Such a node is only ever a
  // negative, which would move its random vector and teach it nothing.
  void InitialiseTable(LearnedTable& table) const override {
    if (options_.split_by != SplitBy::kIds) return;  // See UntrainedRows::kRandom.
    BufferManager& memory = job_.resources.memory;
    Lease lease(memory, table, MiB(2) / table.shape().row_bytes());
    size_t waiting = 0;
    const auto clear = [&] {
      lease.Borrow(waiting);
      while (waiting > 0) std::fill_n(lease[--waiting], table.shape().dim, 0.0F);
      lease.Return();
    };
    const auto counts = StreamOf(memory, *splits_->popularity(), kLeastStreamBuffer);
    NodeId node = 0;
    for (std::array<float, 2> links{}; counts->ReadValue(links); ++node) {
      if (!IsZero(links)) continue;
      lease.id_space()[waiting++] = node;
      if (waiting == lease.id_space().size()) clear();
    }
    if (waiting > 0) clear();
  }

  Evaluation Validate(TrainingStrategy& strategy, Checkpoint& state) override {
    latest_.reset();
    latest_ = ScratchVectors(job_.resources, [&](BlockFileWriter& writer) {
      SeenVectorsWriter seen(job_.resources.memory, *splits_, job_.model().link().dim, given_,
                             writer);
      strategy.Encode(state.weights, [&](std::span<const float> values) {
        job_.CheckFinite(values);
        job_.config.has_link_view() ? seen.Append(values) : writer.AppendValues(values);
        job_.resources.monitor.Report({"encoding", "nodes",
                                       writer.bytes() / sizeof(float) / job_.model().link().dim,
                                       job_.config.nodes});
      });
    });
    return Evaluate(Split::kValid, *latest_, state.weights, state.progress);
  }

  void KeepBest(const Evaluation& /*valid*/, Checkpoint& state) override {
    if (job_.is_root()) {
      RunVectors kept;
      best_.Replace(std::move(latest_), state.progress, kept);
      // The test needs only the outputs. A saved model needs its inputs too, unless they are those.
      if (job_.table != nullptr && !job_.config.bare() && !job_.options().out.empty())
        job_.table->KeepBest(state.progress, kept);
      state.progress.vectors = std::move(kept);
    }
    state.best.CopyFrom(state.weights);
  }

  Evaluation Test(TrainingStrategy& /*strategy*/, Checkpoint& state) override {
    latest_.reset();
    return Evaluate(Split::kTest, best_.Share(state.progress), state.best, state.progress);
  }

  void Record(TrainReport& report) const override { report.links = evaluator_->counts(); }

 private:
  LinkChoice Choice() const { return LinkChoiceOf(job_.options()).value_or(LinkChoice()); }

  // The draws of negatives in a batch, and the negatives of them all.
  uint32_t draws() const {
    const uint64_t links = std::min<uint64_t>(job_.options().batch_size,
                                              LinkSplits::MostTraining(job_.dataset.info()));
    return options_.links_per_draw == 0 ? 1 : CeilDiv(links, options_.links_per_draw);
  }
  uint32_t negatives() const { return draws() * options_.negatives; }

  void FindParts() {
    BufferManager& memory = job_.resources.memory;
    layout_ = std::make_unique<PartLayout>(memory, StoredParts(memory, job_.dataset),
                                           *splits_->file(Split::kTrain), job_.dataset.id_bytes());
    const BatchSpec spec = job_.Shared({.batch_size = job_.options().batch_size});
    chances_ = std::make_unique<PartChances>(*layout_, spec.batch_size, MixFor(job_.options()),
                                             spec.shares);
  }

  LinkObjective Objective() const {
    const bool light = job_.model().propagates();
    return {.loss = options_.loss,
            .corrupt = options_.corrupt,
            .temperature = options_.temperature,
            .draws = draws(),
            .n3 = light ? 0 : options_.regularise,
            .l2 = light ? options_.regularise : 0,
            .negative_weights = negative_weights_.span(),
            .parts = chances_.get(),
            .reads_neighbours = job_.options().model.kind != ModelKind::kNone};
  }

  // Null if no file is given.
  std::unique_ptr<BlockFile> ReadLinks(const Path& file) const {
    return file.empty() ? nullptr
                        : ReadLinkList(job_.resources, job_.dataset, file, options_.read,
                                       {.relation = job_.config.relations > 0, .truth = true});
  }

  // None, unless a warm start must leave them out or a new run must record them.
  TrainedLinks FindTrainedLinks(bool resumes) const {
    const Resources& resources = job_.resources;
    const TrainOptions& options = job_.options();
    if (!job_.config.warm() && (resumes || options.out.empty())) return {};
    if (resumes) return TrainedLinks::Read(resources, options.out).value_or(TrainedLinks());
    return CollectTrainedLinks(resources, graph(),
                               LinksIn(resources.memory, graph(), splits_->file(Split::kTrain)),
                               options.init_from);
  }

  BatchLinks LinksOf(const Batch& batch) const {
    const BatchSeeds& seeds = batch.seeds;
    return {seeds.rows.span(),
            {reinterpret_cast<const uint32_t*>(seeds.labels.data()),
             seeds.labels.size() / sizeof(uint32_t)},
            splits_->sides(),
            seeds.nodes.span()};
  }

  Evaluation Evaluate(Split split, const BlockFile& vectors, const Parameters& weights,
                      RunProgress& progress) const {
    const auto wanted = split == Split::kTest ? LinkScores::kAll : LinkScores::kMetric;
    Evaluation result{.scores = evaluator_->Rank(split, vectors, weights, wanted)};
    progress.trivial.name = "the most popular node";
    progress.left_out = {evaluator_->left_out(Split::kValid), evaluator_->left_out(Split::kTest)};
    // Popularity does not change from one epoch to the next.
    if (split == Split::kTest || !progress.trivial.valid)
      result.trivial = evaluator_->RankByPopularity(split, wanted);
    AgreeOnEvaluation(job_.ranks.all(), result);
    return result;
  }

  const TrainingJob& job_;
  const LinkOptions& options_;
  // These two are null before Start.
  std::unique_ptr<LinkSplits> splits_;
  std::unique_ptr<LinkEvaluator> evaluator_;
  TrainedLinks trained_links_;         // The links of this run and those behind it, on rank 0.
  TrainedNodes inherited_nodes_;       // The nodes that runs behind this one trained on.
  bool records_nodes_ = false;         // There are such nodes, and all of them are known.
  std::unique_ptr<BlockFile> latest_;  // The vectors that Validate last scored.
  BestVectors best_;
  Range given_;                       // The nodes whose vectors come from their table.
  Array<uint64_t> negative_weights_;  // See BatchSpec.
  // These two are null unless the job mixes parts.
  std::unique_ptr<PartLayout> layout_;
  std::unique_ptr<PartChances> chances_;
};

}  // namespace

std::unique_ptr<TrainingTask> MakeLinkTask(const TrainingJob& job) {
  return std::make_unique<LinkTask>(job);
}

}  // namespace sluice
