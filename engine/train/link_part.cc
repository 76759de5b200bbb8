#include "engine/train/link_part.h"

#include "engine/link/ranking.h"
#include "engine/train/agreement.h"
#include "storage/base/fail.h"
#include "storage/import/node_list.h"

namespace sluice {

std::span<const float> RelationsOf(const Model& model, const Parameters& weights) {
  if (model.relations() == TensorList::kNone) return {};
  const Range floats = weights.tensors()[model.relations()].floats;
  return weights.values().subspan(floats.begin, floats.size());
}

uint64_t LinkPart::Footprint(const TrainingJob& job) {
  return RankingJob::kFootprint +
         std::max({LinkScorer::HostFootprint(job.model.link(), job.config.nodes, job.resources.io),
                   LinkSplits::kFootprint, LeastNodeListMemory(job.dataset, job.resources.io)});
}

LinkPart::LinkPart(TrainingJob& job, StoredDataset& dataset)
    : job_(job),
      options_(job.options().link),
      negatives_{Read(options_.valid_negatives), Read(options_.test_negatives)},
      splits_(job.resources, dataset, LinkChoiceOf(job.options()).value_or(LinkChoice()),
              {Read(options_.valid), Read(options_.test)}) {
  job.links = &splits_;
  uint64_t hash = 0;
  const std::array<const BlockFile*, 4> files = {splits_.file(Split::kValid),
                                                 splits_.file(Split::kTest), negatives_[0].get(),
                                                 negatives_[1].get()};
  for (const BlockFile* file : files) {
    hash = Mix64(hash + 1);
    if (file == nullptr) continue;
    ScanLinks(job.resources.memory, dataset, *file, [&](std::span<const Edge> links) {
      for (const Edge& link : links)
        hash = RandomKey(hash).With(link.src).With(link.value).With(link.dst).bits();
    });
  }
  digest_ = HexDigest(hash);
  if (FromRankZero(job.ranks.all(), digest_) != digest_)
    Fail(ErrorKind::kInput, "its files of links differ from those of rank 0; copy them again");
  Check();
}

std::unique_ptr<BlockFile> LinkPart::Read(const Path& file) const {
  return file.empty() ? nullptr
                      : ReadLinkList(job_.resources, job_.dataset, file, options_.read,
                                     {.relation = job_.config.relations > 0});
}

void LinkPart::Check() const {
  const LinkCounts counts = splits_.counts();
  if (counts.train == 0) {
    Fail(ErrorKind::kInput, "{}: has no link left to train on; hold fewer out",
         job_.dataset.folder().string());
  }
  if (job_.ranks.rank() != 0) return;
  for (const Split split : {Split::kValid, Split::kTest}) {
    const bool valid = split == Split::kValid;
    const std::unique_ptr<BlockFile>& negatives = negatives_.at(valid ? 0 : 1);
    if (!negatives || options_.shared_negatives || splits_.size(split) == 0) continue;
    RequireRivals(job_.resources, job_.dataset, *splits_.file(split), *negatives,
                  valid ? options_.valid_negatives : options_.test_negatives);
  }
  Monitor& monitor = job_.resources.monitor;
  if (!job_.options().init_from.empty() && counts.valid + counts.test > 0) {
    monitor.Notice(
        "scores will be too good if the run of --init-from trained on links that are now held out");
  }
  monitor.Notice(
      fmt::format("{} links to train on, {} to validate and {} to test; {} edges between the ends "
                  "of held-out links carry no messages",
                  counts.train, counts.valid, counts.test, counts.hidden_edges));
  const uint64_t most = std::max(negatives_[0] ? 0 : counts.valid, negatives_[1] ? 0 : counts.test);
  if (options_.eval_links > 0 && most > options_.eval_links) {
    monitor.Notice(
        fmt::format("scores are over a sample of {} links; --eval-links 0 takes them all",
                    options_.eval_links));
  }
}

Scores LinkPart::Rank(Split split, const BlockFile& vectors, const Parameters& weights) const {
  if (splits_.size(split) == 0) return {};
  const LinkShape shape = job_.model.link();
  LinkScorer scorer(job_.resources, job_.devices.first(),
                    {vectors, shape, RelationsOf(job_.model, weights)});
  const RankingJob ranking{job_.resources, job_.dataset, splits_, options_, shape, split, scorer};
  const std::unique_ptr<BlockFile>& negatives = negatives_.at(split == Split::kValid ? 0 : 1);
  return negatives ? RankAmongGiven(ranking, *negatives) : RankAmongAll(ranking, job_.ranks.all());
}

}  // namespace sluice
