#include "engine/train/link_evaluator.h"

#include "engine/link/popularity.h"
#include "engine/link/recall.h"
#include "engine/run/agreement.h"
#include "engine/run/given_vectors.h"
#include "engine/run/link_options.h"
#include "storage/base/fail.h"
#include "storage/format/block_stream.h"

namespace sluice {

uint64_t LinkEvaluator::Footprint(const TrainingJob& job) {
  const LinkOptions& options = job.options().link;
  return (job.config.relations > 0 ? 0 : RecallFootprint(job.model().link(), options)) +
         (options.candidates.empty() ? 0 : Candidates::Footprint(job.dataset));
}

LinkEvaluator::LinkEvaluator(const TrainingJob& job, const Graph& graph, const LinkSplits& splits)
    : job_(job),
      options_(job.options().link),
      graph_(graph),
      splits_(splits),
      valid_(Prepare(Split::kValid, options_.valid_negatives)),
      test_(Prepare(Split::kTest, options_.test_negatives)),
      candidates_(Candidates::Read(job.resources, graph, options_.candidates, options_.read)),
      digest_(Digest()) {
  if (FromRankZero(job.ranks.all(), digest_) != digest_)
    Fail(ErrorKind::kInput, "its files of links differ from those of rank 0; copy them again");
}

LinkEvaluator::Scored LinkEvaluator::Prepare(Split split, const Path& negatives) const {
  return {split, negatives,
          negatives.empty() ? Negatives()
                            : ReadNegatives(job_.resources, graph_, negatives, options_.read),
          HeldOut(job_.resources.memory, graph_, splits_.file(split), splits_.size(split))};
}

std::string LinkEvaluator::Digest() const {
  BufferManager& memory = job_.resources.memory;
  uint64_t hash = 0;
  const auto add = [&](std::span<const Edge> links) {
    for (const Edge& link : links)
      hash = RandomKey(hash).With(link.src).With(link.value).With(link.dst).bits();
  };
  for (const Scored* held : {&valid_, &test_}) {
    hash = Mix64(hash + 1);
    held->links.all()(add);
  }
  for (const Negatives* negatives : {&valid_.negatives, &test_.negatives}) {
    hash = Mix64(hash + 1);
    if (negatives->in_row == 0) {
      LinksIn(memory, graph_, negatives->file.get())(add);
      continue;
    }
    const auto nodes = StreamOf(memory, *negatives->file, kLeastStreamBuffer);
    for (NodeId node = 0; nodes->ReadValue(node);) hash = RandomKey(hash).With(node).bits();
  }
  return HexDigest(hash) + (candidates_ ? "-" + HexDigest(candidates_->Digest()) : "");
}

void LinkEvaluator::CountUnseen() {
  if (!job_.config.has_link_view()) return;
  for (Scored* held : {&valid_, &test_})
    held->unseen = CountUnseenLinks(job_.resources, splits_, held->links.Scored(),
                                    GivenVectors::NodesOf(job_.dataset, job_.options()));
}

// The set has this run's own training links too, so that a resume, which has only that set, leaves
// out the same links.
void LinkEvaluator::LeaveOutWhatWasTrainedOn(const TrainedLinks& trained) {
  const Resources& resources = job_.resources;
  const std::string parent = job_.options().init_from.string();
  if (valid_.links.size() + test_.links.size() == 0) return;
  if (!trained.unknown.empty()) {
    Fail(ErrorKind::kInput,
         "{}: may have trained on links that are now held out, and that cannot be checked: {} kept "
         "no list of its links, and it or its data set is gone. Put them back, or {}",
         parent, trained.unknown.string(), WayToHoldNothingOut());
  }
  std::optional<Fingerprints> fingerprints;
  if (trained.set) fingerprints.emplace(resources, graph_, SpareMemory(resources.memory));
  if (!trained.set && job_.is_root()) {
    resources.monitor.Notice(
        "this run was begun by a release that scored links that --init-from had trained on, and "
        "goes on as it began; start a new run for scores that leave those out");
  }
  for (Scored* held : {&valid_, &test_}) {
    auto places = fingerprints ? fingerprints->PlacesIn(*trained.set, held->links.all())
                               : BlockFileWriter(resources, kLeastStreamBuffer).FinishAndOpen();
    ShareVectors(resources, job_.ranks.all(), places);
    held->trained_on = held->links.LeaveOut(std::move(places));
    if (held->trained_on == 0 || held->links.scored() > 0) continue;
    Fail(ErrorKind::kInput,
         "{}: has trained on all {} {} links that are held out, so their scores would be inflated. "
         "Start from a run that never had those links, hold out newer ones, or {}",
         parent, held->trained_on, Name(held->split), WayToHoldNothingOut());
  }
}

std::string LinkEvaluator::WayToHoldNothingOut() const {
  const DatasetInfo& info = graph_.info();
  if (info.valid_triples + info.test_triples > 0) return "train without --init-from";
  return fmt::format("train with no scores: pass --edge-split 1,0,0{}",
                     options_.split_ratio.empty() ? " in place of the files of links" : "");
}

// A link that chooses the best epoch cannot also test it. The test links stay as they were given.
void LinkEvaluator::LeaveTestLinksOutOfValidation() {
  // Drawn splits share no link, and a run of format 1 keeps its rules.
  const bool drawn = !options_.split_ratio.empty() && !job_.config.has_link_view();
  if (drawn || options_.split_by != SplitBy::kIds) return;
  if (valid_.links.scored() == 0 || test_.links.scored() == 0) return;
  const Resources& resources = job_.resources;
  const Fingerprints fingerprints(resources, graph_, SpareMemory(resources.memory));
  const uint64_t shared = valid_.links.LeaveOut(
      fingerprints.PlacesIn(*fingerprints.SetOf(test_.links.all()), valid_.links.all()));
  if (valid_.links.scored() == 0) {
    Fail(ErrorKind::kInput,
         "all {} valid links are test links too, so the best epoch would be chosen by the test; "
         "give other valid links, or none",
         shared);
  }
  if (shared > 0 && job_.is_root()) {
    resources.monitor.Notice(
        fmt::format("{} valid links are test links too, and are scored only in the test", shared));
  }
}

LinkCounts LinkEvaluator::counts() const {
  LinkCounts counts = splits_.counts();
  counts.valid = valid_.links.scored();
  counts.test = test_.links.scored();
  counts.unseen_valid = valid_.unseen;
  counts.unseen_test = test_.unseen;
  return counts;
}

void LinkEvaluator::CheckAndAnnounce() const {
  uint64_t most = 0;  // Links of one split that are ranked among all nodes.
  for (const Scored* held : {&valid_, &test_}) {
    if (!held->negatives.file) {
      most = std::max(most, held->links.scored());
    } else if (held->links.size() > 0) {
      RequireRivals(job_.resources, graph_, held->links, held->negatives, options_.shared_negatives,
                    held->negatives_file);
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
  if (valid_.unseen + test_.unseen > 0) {
    monitor.Notice(fmt::format(
        "{} valid and {} test links have an end that no training link has, and count as misses",
        valid_.unseen, test_.unseen));
  }
  if (options_.eval_links > 0 && most > options_.eval_links) {
    monitor.Notice(
        fmt::format("scores are over a sample of {} links, or for recall and ndcg of at most as "
                    "many sources; --eval-links 0 takes them all",
                    options_.eval_links));
  }
}

Scores LinkEvaluator::Rank(Split split, const BlockFile& vectors, const Parameters& weights,
                           LinkScores wanted) const {
  return RankBy(split,
                {.vectors = vectors,
                 .shape = job_.model().link(),
                 .relations = RelationsOf(job_.model(), weights),
                 .sides = splits_.sides(),
                 .candidates = candidates(),
                 .zero_misses = job_.config.has_link_view()},
                wanted);
}

Scores LinkEvaluator::RankByPopularity(Split split, LinkScores wanted) const {
  return RankBy(split,
                {.vectors = *splits_.popularity(),
                 .shape = {Decoder::kDot, 2, job_.config.relations, job_.config.undirected},
                 .sides = splits_.sides(),
                 .popularity = true,
                 .candidates = candidates()},
                wanted);
}

// No test link is among those of the valid split, so the test has no say in the choice of an epoch.
LinkSource LinkEvaluator::Before(const Scored& held) const {
  return [this, &held](const TopologyJob::Sink& sink) {
    splits_.NotHeldOut(job_.resources.memory, graph_)(sink);
    if (held.split == Split::kTest) valid_.links.Scored()(sink);
    if (valid_.trained_on > 0) valid_.links.FirstLeftOut()(sink);
    if (held.split == Split::kTest && held.trained_on > 0) held.links.FirstLeftOut()(sink);
  };
}

Scores LinkEvaluator::RankBy(Split split, const LinkModel& model, LinkScores wanted) const {
  const Scored& held = SplitOf(split);
  if (held.links.scored() == 0) return {};
  Device& device = job_.devices.first();
  const LinkShape shape = job_.model().link();
  const bool only_dst = options_.corrupt == Corrupt::kDst || candidates_;
  const auto with_scorer = [&](QueryGroup group, const auto& rank) {
    const auto scorer = LinkScorer::Open(job_.resources, device, model, group);
    return rank(RankingJob{job_.resources, graph_, splits_, options_, model.shape, split,
                           held.links, *scorer, only_dst});
  };
  const bool by_source = GoesBySource(job_.config.metric());
  Scores scores;
  if (wanted == LinkScores::kAll || !by_source) {
    scores = with_scorer({LinkScorer::MostQueries(shape)}, [&](const RankingJob& job) {
      return held.negatives.file ? RankAmongGiven(job, held.negatives)
                                 : RankAmongAll(job, job_.ranks.all());
    });
  }
  if ((wanted == LinkScores::kAll || by_source) && shape.relations == 0 && !held.negatives.file) {
    scores.merge(with_scorer(LinkScorer::GroupForBest(device, shape, RecallListLength(options_)),
                             [&](const RankingJob& job) {
                               return RecallBySource(job, Before(held), job_.ranks.all());
                             }));
  }
  return scores;
}

}  // namespace sluice
