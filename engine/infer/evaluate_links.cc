#include "engine/infer/evaluate_links.h"

#include <array>

#include "engine/infer/open_run.h"
#include "engine/infer/predict_events.h"
#include "engine/train/link_evaluator.h"
#include "engine/train/link_task.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

// The links that the run held out, drawn or read again.
LinkSplits SplitsAsTrained(const Resources& resources, const Graph& dataset,
                           const RunConfig& config) {
  const LinkOptions& link = config.options.link;
  const auto read = [&](const Path& file) {
    return file.empty() ? nullptr
                        : ReadLinkList(resources, dataset, file, link.read,
                                       {.relation = config.relations > 0, .truth = true});
  };
  std::array listed = {read(link.valid), read(link.test)};
  LinkSplits splits(resources, dataset, LinkChoiceOf(config.options).value_or(LinkChoice()),
                    std::move(listed), SpareMemory(resources.memory));
  splits.CountPopularity(resources, splits.graph(), SpareMemory(resources.memory));
  return splits;
}

// Ranking takes no more than it did in training.
Plan PlanRanking(const TrainingJob& job, const Model& model) {
  const Resources& resources = job.resources;
  const auto task = MakeLinkTask(job);
  const uint64_t scoring = task->Bounds(job.options().batch_size).scoring_bytes;
  const uint64_t bytes = task->Footprint() + model.tensors().Footprint() +
                         Candidates::Footprint(job.dataset) +
                         (SharesBudget(job.devices.first(), resources) ? scoring : 0);
  resources.memory.Require(bytes, "ranking links");
  const Plan plan{.minimum_memory = resources.memory.BudgetFor(bytes),
                  .scratch_bytes = task->ScratchBytes()};
  resources.scratch.Require(plan.scratch_bytes);
  return plan;
}

}  // namespace

EvaluateReport EvaluateLinks(const Resources& resources, RunConfig config,
                             const EvaluateOptions& options, const Devices& devices) {
  const Path& run = config.options.out;
  const Split split = options.split;
  RefuseIf(split == Split::kTrain,
           "the run has trained on its training links; evaluate --split valid or test");
  RefuseIf(options.batch_size || options.other_nodes,
           "--batch-size and --other-nodes are for a run on the labels of nodes");
  if (config.in_time()) return EvaluateEvents(resources, config, options);
  const LinkOptions& link = config.options.link;
  RefuseIf(!options.candidates.empty() &&
               !(split == Split::kValid ? link.valid_negatives : link.test_negatives).empty(),
           "the run ranks that split among its given negatives, so it takes no --candidates");
  const Graph dataset = OpenLinkDataset(resources, config, options.dataset)
                            .WithoutNodeColumn(column::kLabels)
                            .WithoutNodeColumn(column::kFeatures);
  if (dataset.info().digest != config.dataset_digest) {
    Fail(ErrorKind::kInput,
         "{}: is not the data set whose links the run held out; name that with --dataset, or train "
         "on this one with --init-from",
         dataset.folder().string());
  }
  if (!options.candidates.empty()) config.options.link.candidates = options.candidates;
  const auto alone = Ranks::Alone();
  const Model model = config.MakeModel();
  const TrainingJob job{resources, dataset, config, devices, *alone, nullptr, config.MakeModel()};
  const Plan plan = PlanRanking(job, model);
  const Parameters weights = ReadWeights(resources, config, model);
  const auto vectors = OpenVectors(resources, run, kOutputVectors);

  const LinkSplits splits = SplitsAsTrained(resources, dataset, config);
  LinkEvaluator evaluator(job, splits.graph(), splits);
  // The digest of the candidates follows a dash, and does not count if others replace them.
  const size_t compared =
      options.candidates.empty() ? std::string::npos : evaluator.digest().find('-');
  if (evaluator.digest().substr(0, compared) != config.links_digest.substr(0, compared)) {
    Fail(ErrorKind::kInput,
         "{}: its files of held-out links, negatives or candidates have changed, so it may have "
         "trained on "
         "those links; put the files back as they were",
         run.string());
  }
  if (config.warm())
    evaluator.LeaveOutWhatWasTrainedOn(TrainedLinks::Read(resources, run).value_or(TrainedLinks()));
  evaluator.LeaveTestLinksOutOfValidation();
  evaluator.CountUnseen();
  const uint64_t links =
      split == Split::kValid ? evaluator.counts().valid : evaluator.counts().test;
  if (links == 0) {
    Fail(ErrorKind::kInput, "{}: held no {} links out, so there are none to score", run.string(),
         Name(split));
  }
  evaluator.CheckAndAnnounce();
  return {.metric = config.metric_name(),
          .scores = evaluator.Rank(split, *vectors, weights),
          .trivial = {.name = "the most popular node",
                      .test_scores = evaluator.RankByPopularity(split)},
          .breakdown = {.split = split},
          .examples = links,
          .left_out = evaluator.left_out(split),
          .plan = plan};
}

}  // namespace sluice
