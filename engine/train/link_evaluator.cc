#include "engine/train/link_evaluator.h"

#include "engine/link/ranking.h"
#include "engine/run/agreement.h"
#include "storage/base/fail.h"
#include "storage/format/block_stream.h"

namespace sluice {

LinkEvaluator::LinkEvaluator(const TrainingJob& job, const Graph& graph, const LinkSplits& splits)
    : job_(job),
      options_(job.options().link),
      graph_(graph),
      splits_(splits),
      valid_(Prepare(Split::kValid, options_.valid_negatives)),
      test_(Prepare(Split::kTest, options_.test_negatives)),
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
  return HexDigest(hash);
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
  if (options_.eval_links > 0 && most > options_.eval_links) {
    monitor.Notice(
        fmt::format("scores are over a sample of {} links; --eval-links 0 takes them all",
                    options_.eval_links));
  }
}

Scores LinkEvaluator::Rank(Split split, const BlockFile& vectors, const Parameters& weights) const {
  return RankBy(split, {.vectors = vectors,
                        .shape = job_.model().link(),
                        .relations = RelationsOf(job_.model(), weights),
                        .sides = splits_.sides()});
}

Scores LinkEvaluator::RankByPopularity(Split split) const {
  return RankBy(split, {.vectors = *splits_.popularity(),
                        .shape = {Decoder::kDot, 2, job_.config.relations, job_.config.undirected},
                        .sides = splits_.sides(),
                        .popularity = true});
}

Scores LinkEvaluator::RankBy(Split split, const LinkModel& model) const {
  const Scored& held = SplitOf(split);
  if (held.links.scored() == 0) return {};
  const auto scorer = LinkScorer::Open(job_.resources, job_.devices.first(), model,
                                       {LinkScorer::MostQueries(job_.model().link())});
  const RankingJob ranking{job_.resources, graph_, splits_,    options_,
                           model.shape,    split,  held.links, *scorer};
  return held.negatives.file ? RankAmongGiven(ranking, held.negatives)
                             : RankAmongAll(ranking, job_.ranks.all());
}

}  // namespace sluice
