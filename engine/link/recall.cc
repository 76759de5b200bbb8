#include "engine/link/recall.h"

#include <algorithm>
#include <utility>

namespace sluice {

using portable::Candidate;

// A list that is being scored takes as much as three heaps.
uint64_t RecallFootprint(const LinkShape& shape, const LinkOptions& options) {
  const uint64_t heap = RecallListLength(options) * sizeof(Candidate);
  return BufferManager::Charge(
             std::min(LinkScorer::kHeapsBytes, LinkScorer::MostQueries(shape) * heap)) +
         (3 * heap);
}

std::map<std::string, double> RecallBySource(const RankingJob& job, const LinkSource& before,
                                             Channel& ranks) {
  BufferManager& memory = job.resources.memory;
  const WantedLinks wanted(job.resources, 2 * job.links.scored(), [&](const WantedLinks::Add& add) {
    job.links.Scan([&](const Edge& link, bool scored) {
      if (scored) FromEachSource(job, link, [&](NodeId src, NodeId dst) { add(src, dst, true); });
    });
  });
  const EvenSample sample(wanted.sources, job.options.eval_links);
  WantedCursor asking(memory, wanted);
  WantedCursor scoring(memory, wanted);
  RecallSums sums(job.options);
  std::vector<Query> queries;
  uint64_t taken = 0;
  const auto list = [&] {
    job.scorer.Ask(queries);
    job.scorer.FindBest(before, [&](size_t i, std::span<const Candidate> best) {
      sums.Add(queries[i].anchor, best, scoring);
    });
    job.resources.monitor.Report({StageOf(job), "sources", taken, sample.size()});
    queries.clear();
  };
  for (uint64_t i = 0; i < wanted.sources; ++i) {
    const NodeId source = asking.PassOne();
    if (!sample.Has(i) || std::cmp_not_equal(taken++ % ranks.size(), ranks.rank())) continue;
    queries.push_back({source, job.shape.RelationRow(0, /*backwards=*/false)});
    if (queries.size() == job.scorer.most_queries()) list();
  }
  if (!queries.empty()) list();
  ranks.Sum(sums.sums());
  return sums.Means();
}

}  // namespace sluice
