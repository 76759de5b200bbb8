#include "engine/train/link_part.h"

#include "engine/link/ranking.h"
#include "engine/run/agreement.h"
#include "storage/base/fail.h"
#include "storage/format/block_stream.h"

namespace sluice {

static_assert(TrainedLinks::kFootprint <= kVectorsBytes, "A job that learns plans for that much");

std::span<const float> RelationsOf(const Model& model, const Parameters& weights) {
  if (model.relations() == TensorList::kNone) return {};
  const Range floats = weights.tensors()[model.relations()].floats;
  return weights.values().subspan(floats.begin, floats.size());
}

void SaveTrainedLinks(const TrainingJob& job, const LinkPart* links, const Path& folder) {
  const TrainOptions& options = job.options();
  if (links != nullptr) {
    links->trained().Save(job.resources, folder);
  } else if (TrainsOnEdges(options) || !options.init_from.empty()) {
    const LinkSource own = TrainsOnEdges(options) ? LinksOf(job.resources, job.dataset) : nullptr;
    TrainedLinks::Collect(job.resources, job.dataset, own, options.init_from)
        .Save(job.resources, folder);
  }
}

uint64_t LinkPart::Footprint(const TrainingJob& job) {
  return RankingJob::kFootprint + Sides::Footprint(job.dataset) +
         std::max({LinkScorer::HostFootprint(job.model.link(), job.config.nodes, job.resources.io),
                   LinkSplits::kFootprint, LeastNodeListMemory(job.dataset, job.resources.io)});
}

// The draw takes less than the fingerprints, which come after it.
uint64_t LinkPart::ScratchBytes(const TrainingJob& job) {
  const Graph& dataset = job.dataset;
  const uint64_t links = LinkSplits::MostTraining(dataset.info());
  const uint64_t spare = SpareMemory(job.resources.memory);
  return LinkSplits::ScratchBytes(dataset, LinkChoiceOf(job.options()).value_or(LinkChoice())) +
         std::max(Fingerprints::ScratchBytes(dataset, links, spare),
                  LinkSplits::PopularityScratchBytes(links, spare)) +
         (job.config.nodes * (job.model.link().dim + 2) * sizeof(float));
}

LinkPart::LinkPart(TrainingJob& job, const Graph& dataset, bool resumes)
    : job_(job),
      options_(job.options().link),
      splits_(job.resources, dataset, LinkChoiceOf(job.options()).value_or(LinkChoice()),
              {Read(options_.valid), Read(options_.test)}, SpareMemory(job.resources.memory)),
      valid_(Prepare(Split::kValid, options_.valid_negatives)),
      test_(Prepare(Split::kTest, options_.test_negatives)),
      digest_(Digest()) {
  const Resources& resources = job.resources;
  const TrainOptions& options = job.options();
  job.links = &splits_;
  if (FromRankZero(job.ranks.all(), digest_) != digest_)
    Fail(ErrorKind::kInput, "its files of links differ from those of rank 0; copy them again");
  if (splits_.size(Split::kTrain) == 0) {
    Fail(ErrorKind::kInput, "{}: has no link left to train on; hold fewer out",
         dataset.folder().string());
  }
  splits_.CountPopularity(resources, dataset, SpareMemory(resources.memory));
  const bool warm = !options.init_from.empty();
  if (job.ranks.rank() == 0 && resumes && warm) {
    trained_ = TrainedLinks::Read(resources, options.out).value_or(TrainedLinks());
  } else if (job.ranks.rank() == 0 && !resumes && (warm || !options.out.empty())) {
    trained_ = TrainedLinks::Collect(
        resources, dataset, LinksIn(resources.memory, dataset, splits_.file(Split::kTrain)),
        options.init_from);
  }
  if (warm) LeaveOutWhatWasTrainedOn();
  if (options_.split_ratio.empty() && options_.split_by == SplitBy::kIds)
    LeaveTestLinksOutOfValidation();
  if (job.ranks.rank() == 0) Check();
}

std::unique_ptr<BlockFile> LinkPart::Read(const Path& file) const {
  return file.empty() ? nullptr
                      : ReadLinkList(job_.resources, job_.dataset, file, options_.read,
                                     {.relation = job_.config.relations > 0, .truth = true});
}

LinkPart::Scored LinkPart::Prepare(Split split, const Path& negatives) const {
  return {split, negatives,
          negatives.empty() ? Negatives()
                            : ReadNegatives(job_.resources, job_.dataset, negatives, options_.read),
          HeldOut(job_.resources.memory, job_.dataset, splits_.file(split), splits_.size(split))};
}

std::string LinkPart::Digest() const {
  BufferManager& memory = job_.resources.memory;
  uint64_t hash = 0;
  const auto add = [&](std::span<const Edge> links) {
    for (const Edge& link : links)
      hash = RandomKey(hash).With(link.src).With(link.value).With(link.dst).bits();
  };
  for (const Scored* part : {&valid_, &test_}) {
    hash = Mix64(hash + 1);
    part->links.all()(add);
  }
  for (const Negatives* negatives : {&valid_.negatives, &test_.negatives}) {
    hash = Mix64(hash + 1);
    if (negatives->in_row == 0) {
      LinksIn(memory, job_.dataset, negatives->file.get())(add);
      continue;
    }
    const auto nodes = StreamOf(memory, *negatives->file, kLeastStreamBuffer);
    for (NodeId node = 0; nodes->ReadValue(node);) hash = RandomKey(hash).With(node).bits();
  }
  return HexDigest(hash);
}

// The set has this run's own training links too, so that a resume, which has only that set, leaves
// out the same links.
void LinkPart::LeaveOutWhatWasTrainedOn() {
  const Resources& resources = job_.resources;
  const std::string parent = job_.options().init_from.string();
  if (valid_.links.size() + test_.links.size() == 0) return;
  if (!trained_.unknown.empty()) {
    Fail(ErrorKind::kInput,
         "{}: may have trained on links that are now held out, and that cannot be checked: {} kept "
         "no list of its links, and it or its data set is gone. Put them back, or {}",
         parent, trained_.unknown.string(), WayToHoldNothingOut());
  }
  std::optional<Fingerprints> fingerprints;
  if (trained_.set) fingerprints.emplace(resources, job_.dataset, SpareMemory(resources.memory));
  if (!trained_.set && job_.ranks.rank() == 0) {
    resources.monitor.Notice(
        "this run was begun by a release that scored links that --init-from had trained on, and "
        "goes on as it began; start a new run for scores that leave those out");
  }
  for (Scored* part : {&valid_, &test_}) {
    auto places = fingerprints ? fingerprints->PlacesIn(*trained_.set, part->links.all())
                               : BlockFileWriter(resources, kLeastStreamBuffer).FinishAndOpen();
    ShareVectors(resources, job_.ranks.all(), places);
    part->trained_on = part->links.LeaveOut(std::move(places));
    if (part->trained_on == 0 || part->links.scored() > 0) continue;
    Fail(ErrorKind::kInput,
         "{}: has trained on all {} {} links that are held out, so their scores would be inflated. "
         "Start from a run that never had those links, hold out newer ones, or {}",
         parent, part->trained_on, Name(part->split), WayToHoldNothingOut());
  }
}

std::string LinkPart::WayToHoldNothingOut() const {
  const DatasetInfo& info = job_.dataset.info();
  if (info.valid_triples + info.test_triples > 0) return "train without --init-from";
  return fmt::format("train with no scores: pass --edge-split 1,0,0{}",
                     options_.split_ratio.empty() ? " in place of the files of links" : "");
}

// A link that chooses the best epoch cannot also test it. The test links stay as they were given.
void LinkPart::LeaveTestLinksOutOfValidation() {
  if (valid_.links.scored() == 0 || test_.links.scored() == 0) return;
  const Resources& resources = job_.resources;
  const Fingerprints fingerprints(resources, job_.dataset, SpareMemory(resources.memory));
  const uint64_t shared = valid_.links.LeaveOut(
      fingerprints.PlacesIn(*fingerprints.SetOf(test_.links.all()), valid_.links.all()));
  if (valid_.links.scored() == 0) {
    Fail(ErrorKind::kInput,
         "all {} valid links are test links too, so the best epoch would be chosen by the test; "
         "give other valid links, or none",
         shared);
  }
  if (shared > 0 && job_.ranks.rank() == 0) {
    resources.monitor.Notice(
        fmt::format("{} valid links are test links too, and are scored only in the test", shared));
  }
}

LinkCounts LinkPart::counts() const {
  LinkCounts counts = splits_.counts();
  counts.valid = valid_.links.scored();
  counts.test = test_.links.scored();
  return counts;
}

void LinkPart::Check() const {
  uint64_t most = 0;  // Links of one split that are ranked among all nodes.
  for (const Scored* part : {&valid_, &test_}) {
    if (!part->negatives.file) {
      most = std::max(most, part->links.scored());
    } else if (part->links.size() > 0) {
      RequireRivals(job_.resources, job_.dataset, part->links, part->negatives,
                    options_.shared_negatives, part->negatives_file);
    }
  }
  Monitor& monitor = job_.resources.monitor;
  const LinkCounts all = counts();
  monitor.Notice(
      fmt::format("{} links to train on, {} to validate and {} to test; {} edges between the ends "
                  "of held-out links carry no messages",
                  all.train, all.valid, all.test, all.hidden_edges));
  if (valid_.trained_on + test_.trained_on > 0) {
    monitor.Notice(
        fmt::format("{} more valid and {} more test links are not scored: {} trained on them",
                    valid_.trained_on, test_.trained_on, job_.options().init_from.string()));
  }
  if (options_.eval_links > 0 && most > options_.eval_links) {
    monitor.Notice(
        fmt::format("scores are over a sample of {} links; --eval-links 0 takes them all",
                    options_.eval_links));
  }
}

Scores LinkPart::Rank(Split split, const BlockFile& vectors, const Parameters& weights) const {
  return RankBy(split, {.vectors = vectors,
                        .shape = job_.model.link(),
                        .relations = RelationsOf(job_.model, weights),
                        .sides = splits_.sides()});
}

Scores LinkPart::RankByPopularity(Split split) const {
  return RankBy(split, {.vectors = *splits_.popularity(),
                        .shape = {Decoder::kDot, 2, job_.config.relations, job_.config.undirected},
                        .sides = splits_.sides(),
                        .popularity = true});
}

Scores LinkPart::RankBy(Split split, const LinkModel& model) const {
  const Scored& part = PartFor(split);
  if (part.links.scored() == 0) return {};
  LinkScorer scorer(job_.resources, job_.devices.first(), model,
                    LinkScorer::MostQueries(job_.model.link()));
  const RankingJob ranking{job_.resources, job_.dataset, splits_,    options_,
                           model.shape,    split,        part.links, scorer};
  return part.negatives.file ? RankAmongGiven(ranking, part.negatives)
                             : RankAmongAll(ranking, job_.ranks.all());
}

}  // namespace sluice
