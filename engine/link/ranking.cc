#include "engine/link/ranking.h"

#include <algorithm>

#include "engine/link/rank_sums.h"
#include "engine/link/recall_sums.h"
#include "storage/base/fail.h"
#include "storage/format/block_stream.h"
#include "storage/sort/external_sorter.h"
#include "storage/sort/float_order.h"

namespace sluice {
namespace {

WideKey GroupOf(const Edge& link) { return (WideKey{link.src} << 32) | link.value; }

void RankQueries(const RankingJob& job, std::span<const Query> queries,
                 std::span<const NodeId> answers, RankSums& sums) {
  job.scorer.Ask(queries);
  const LinkSource known = job.splits.Known(job.resources.memory, job.dataset);
  const std::vector<bool> missed = job.scorer.FindMisses(answers);
  const std::vector<portable::Rivals> rivals = job.scorer.CountRivals(known, answers);
  for (size_t i = 0; i < rivals.size(); ++i)
    missed[i] ? sums.AddMiss() : sums.Add(rivals[i].above, rivals[i].level);
}

// Links and negatives are sorted together: by group, from the best score down, negatives first.
std::map<std::string, double> RankAmongPairs(const RankingJob& job, const BlockFile& negatives) {
  constexpr int kGroupShift = 33;
  ExternalSorter<WideKey> sorter(job.resources, MiB(8), UINT32_MAX);
  for (const bool held_out : {false, true}) {
    ScoreLinks(
        held_out ? job.links.Scored() : LinksIn(job.resources.memory, job.dataset, &negatives),
        job.shape, /*backwards=*/false, job.scorer,
        [&](std::span<const Edge> links, std::span<const float> scores) {
          for (size_t i = 0; i < links.size(); ++i) {
            const WideKey group = job.options.shared_negatives ? 0 : GroupOf(links[i]);
            sorter.Add((group << kGroupShift) | (WideKey{~OrderedBits(scores[i] + 0.0F)} << 1) |
                       (held_out ? 1 : 0));
          }
        });
  }
  RankSums sums(job.options.hits, /*ties_miss=*/job.options.shared_negatives &&
                                      job.options.split_by == SplitBy::kIds);
  WideKey last = 0;
  uint64_t above = 0;
  uint64_t level = 0;
  sorter.Finish([&](std::span<const WideKey> keys) {
    for (const WideKey key : keys) {
      if (key >> 1 != last >> 1) above += std::exchange(level, 0);
      if (key >> kGroupShift != last >> kGroupShift) above = 0;
      last = key;
      if (key % 2 == 0) {
        ++level;
      } else {
        sums.Add(above, level);
      }
    }
  });
  return sums.Means();
}

// Each link is scored just before the rivals in its row.
std::map<std::string, double> RankAmongRows(const RankingJob& job, const Negatives& negatives) {
  const auto rivals = StreamOf(job.resources.memory, *negatives.file, kLeastStreamBuffer);
  RankSums sums(job.options.hits);
  uint64_t scored = 0;
  float own = 0;
  uint64_t above = 0;
  uint64_t level = 0;
  const auto count = [&](std::span<const Edge>, std::span<const float> scores) {
    for (const float score : scores) {
      const uint64_t column = scored++ % (negatives.in_row + 1);
      if (column == 0) own = score;
      above += score > own ? 1 : 0;
      level += column > 0 && score == own ? 1 : 0;
      if (column == negatives.in_row) sums.Add(std::exchange(above, 0), std::exchange(level, 0));
    }
  };
  for (bool backwards = false; rivals->position() < negatives.file->bytes(); backwards = true) {
    const auto pairs = [&](const TopologyJob::Sink& sink) {
      job.links.Scan([&](Edge link, bool counts) {
        if (backwards) std::swap(link.src, link.dst);
        for (uint64_t column = 0; column <= negatives.in_row; ++column) {
          if (column > 0) rivals->ReadValue(link.dst);
          if (counts) sink({&link, 1});
        }
      });
    };
    ScoreLinks(pairs, job.shape, backwards, job.scorer, count);
  }
  return sums.Means();
}

}  // namespace

void ScoreLinks(const LinkSource& links, const LinkShape& shape, bool backwards, LinkScorer& scorer,
                const std::function<void(std::span<const Edge>, std::span<const float>)>& visit) {
  std::vector<Edge> waiting;
  const auto score = [&] {
    std::vector<Query> queries;
    std::vector<NodeId> answers;
    for (const Edge& link : waiting) {
      queries.push_back({link.src, shape.RelationRow(link.value, backwards)});
      answers.push_back(link.dst);
    }
    scorer.Ask(queries);
    visit(waiting, scorer.Score(answers));
    waiting.clear();
  };
  links([&](std::span<const Edge> some) {
    for (const Edge& link : some) {
      waiting.push_back(link);
      if (waiting.size() == scorer.most_queries()) score();
    }
  });
  if (!waiting.empty()) score();
}

std::map<std::string, double> RankAmongAll(const RankingJob& job, Channel& ranks) {
  const EvenSample sample(job.links.scored(), job.options.eval_links);
  RankSums sums(job.options.hits);
  std::vector<Query> queries;
  std::vector<NodeId> answers;
  uint64_t seen = 0;
  uint64_t taken = 0;
  const auto rank = [&] {
    RankQueries(job, queries, answers, sums);
    job.resources.monitor.Report({StageOf(job), "links", taken, sample.size()});
    queries.clear();
    answers.clear();
  };
  const auto ask = [&](NodeId anchor, uint32_t relation, bool backwards, NodeId answer) {
    const Sides* const sides = job.splits.sides();
    queries.push_back({anchor, job.shape.RelationRow(relation, backwards),
                       sides == nullptr ? Side::kDst : sides->SideOf(answer)});
    answers.push_back(answer);
  };
  job.links.Scan([&](const Edge& link, bool scored) {
    if (!scored || !sample.Has(seen++) ||
        std::cmp_not_equal(taken++ % ranks.size(), ranks.rank())) {
      return;
    }
    if (job.only_dst) {
      FromEachSource(job, link, [&](NodeId src, NodeId dst) {
        ask(src, link.value, /*backwards=*/false, dst);
      });
    } else {
      ask(link.src, link.value, /*backwards=*/false, link.dst);
      ask(link.dst, link.value, /*backwards=*/true, link.src);
    }
    if (queries.size() + 2 > job.scorer.most_queries()) rank();
  });
  if (!queries.empty()) rank();
  ranks.Sum(sums.sums());
  return sums.Means();
}

std::map<std::string, double> RankAmongGiven(const RankingJob& job, const Negatives& negatives) {
  return negatives.in_row > 0 ? RankAmongRows(job, negatives)
                              : RankAmongPairs(job, *negatives.file);
}

void RequireRivals(const Resources& resources, const Graph& dataset, const HeldOut& links,
                   const Negatives& negatives, bool shared, const Path& file) {
  if (negatives.in_row > 0) {
    const uint64_t rows = negatives.file->bytes() / sizeof(NodeId) / negatives.in_row;
    if (shared) {
      Fail(ErrorKind::kUsage, "{}: has a row of negatives for each link; drop --shared-negatives",
           file.string());
    }
    if (rows == links.size() || rows == 2 * links.size()) return;
    Fail(ErrorKind::kInput,
         "{}: has {} rows of {} negatives, for {} held-out links; give each link a row of rival "
         "destinations, and after those, if you wish, a row of rival sources",
         file.string(), rows, negatives.in_row, links.size());
  }
  if (shared) return;
  ExternalSorter<WideKey> sorter(resources, MiB(8), UINT32_MAX);
  for (const bool held_out : {false, true}) {
    const LinkSource listed =
        held_out ? links.Scored() : LinksIn(resources.memory, dataset, negatives.file.get());
    listed([&](std::span<const Edge> some) {
      for (const Edge& link : some) sorter.Add((GroupOf(link) << 1) | (held_out ? 1 : 0));
    });
  }
  WideKey opposed = 0;
  uint64_t alone = 0;
  sorter.Finish([&](std::span<const WideKey> keys) {
    for (const WideKey key : keys) {
      if (key % 2 == 0) opposed = key + 1;
      alone += key % 2 == 1 && key != opposed ? 1 : 0;
    }
  });
  if (alone == 0) return;
  Fail(ErrorKind::kInput,
       "{}: has no negative with the src{} of {} held-out links; give each some, or pass "
       "--shared-negatives",
       file.string(), dataset.info().relations > 0 ? " and relation" : "", alone);
}

}  // namespace sluice
