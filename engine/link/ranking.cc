#include "engine/link/ranking.h"

#include <algorithm>

#include "storage/base/fail.h"
#include "storage/sort/external_sorter.h"
#include "storage/sort/float_order.h"

namespace sluice {
namespace {

class RankSums {
 public:
  explicit RankSums(uint32_t hits) : limits_{1, 3, 10, hits} {}

  void Add(uint64_t above, uint64_t level, uint64_t links = 1) {
    const double rank = 1 + static_cast<double>(above) + (static_cast<double>(level) / 2);
    const auto weight = static_cast<double>(links);
    sums_[0] += weight;
    sums_[1] += weight / rank;
    for (size_t i = 0; i < limits_.size(); ++i) sums_[2 + i] += rank <= limits_[i] ? weight : 0;
  }

  std::span<double> sums() { return sums_; }

  std::map<std::string, double> Means() const {
    std::map<std::string, double> scores = {{std::string(Name(Metric::kMrr)), sums_[1] / sums_[0]}};
    for (size_t i = 0; i < limits_.size(); ++i)
      scores[fmt::format("hits@{}", limits_[i])] = sums_[2 + i] / sums_[0];
    return scores;
  }

 private:
  std::array<uint32_t, 4> limits_;
  std::array<double, 6> sums_{};
};

WideKey GroupOf(const Edge& link) { return (WideKey{link.src} << 32) | link.value; }

void RankQueries(const RankingJob& job, std::span<const Query> queries,
                 std::span<const NodeId> answers, RankSums& sums) {
  const auto known = [&](const TopologyJob::Sink& sink) {
    for (const Split split : {Split::kTrain, Split::kValid, Split::kTest}) {
      if (const BlockFile* links = job.splits.file(split))
        ScanLinks(job.resources.memory, job.dataset, *links, sink);
    }
  };
  job.scorer.Ask(queries);
  const std::span<const float> own = job.scorer.Score(answers);
  std::vector<std::pair<uint64_t, uint64_t>> counts(queries.size());
  ThreadPool& pool = job.resources.pool;
  job.scorer.ScoreAll(known, [&](Range nodes, ConstRows scores) {
    pool.ParallelFor(pool.threads(), [&](size_t task, int) {
      const Range mine = PartOf(queries.size(), pool.threads(), task);
      for (size_t i = mine.begin; i < mine.end; ++i) {
        uint32_t above = 0;
        uint32_t level = 0;
        const float target = own[i];
        for (const float score : std::span(scores[i], nodes.size())) {
          above += score > target ? 1 : 0;
          level += score == target ? 1 : 0;
        }
        counts[i].first += above;
        counts[i].second += level;
      }
    });
  });
  for (const auto& [above, level] : counts) sums.Add(above, level);
}

}  // namespace

void ScoreLinks(BufferManager& memory, const StoredDataset& dataset, const BlockFile& links,
                const LinkShape& shape, LinkScorer& scorer,
                const std::function<void(std::span<const Edge>, std::span<const float>)>& visit) {
  std::vector<Edge> waiting;
  const auto score = [&] {
    std::vector<Query> queries;
    std::vector<NodeId> answers;
    for (const Edge& link : waiting) {
      queries.push_back({link.src, shape.RelationRow(link.value, /*backwards=*/false)});
      answers.push_back(link.dst);
    }
    scorer.Ask(queries);
    visit(waiting, scorer.Score(answers));
    waiting.clear();
  };
  ScanLinks(memory, dataset, links, [&](std::span<const Edge> some) {
    for (const Edge& link : some) {
      waiting.push_back(link);
      if (waiting.size() == LinkScorer::MostQueries(shape)) score();
    }
  });
  if (!waiting.empty()) score();
}

std::map<std::string, double> RankAmongAll(const RankingJob& job, Channel& ranks) {
  const uint64_t all = job.splits.size(job.split);
  const uint64_t wanted = job.options.eval_links == 0 ? all : std::min(all, job.options.eval_links);
  const RandomPermutation order(all, RandomKey(0));
  const std::string_view stage = job.split == Split::kValid ? "validating" : "testing";
  RankSums sums(job.options.hits);
  std::vector<Query> queries;
  std::vector<NodeId> answers;
  uint64_t seen = 0;
  uint64_t taken = 0;
  const auto rank = [&] {
    RankQueries(job, queries, answers, sums);
    job.resources.monitor.Report({stage, "links", taken, wanted});
    queries.clear();
    answers.clear();
  };
  ScanLinks(
      job.resources.memory, job.dataset, *job.splits.file(job.split),
      [&](std::span<const Edge> links) {
        for (const Edge& link : links) {
          if (order(seen++) >= wanted || std::cmp_not_equal(taken++ % ranks.size(), ranks.rank()))
            continue;
          queries.push_back({link.src, job.shape.RelationRow(link.value, /*backwards=*/false)});
          queries.push_back({link.dst, job.shape.RelationRow(link.value, /*backwards=*/true)});
          answers.insert(answers.end(), {link.dst, link.src});
          if (queries.size() + 2 > LinkScorer::MostQueries(job.shape)) rank();
        }
      });
  if (!queries.empty()) rank();
  ranks.Sum(sums.sums());
  return sums.Means();
}

// Links and negatives are sorted together: by group, from the best score down, negatives first.
std::map<std::string, double> RankAmongGiven(const RankingJob& job, const BlockFile& negatives) {
  constexpr int kGroupShift = 33;
  ExternalSorter<WideKey> sorter(job.resources, MiB(8), UINT32_MAX);
  for (const BlockFile* file : {&negatives, job.splits.file(job.split)}) {
    ScoreLinks(job.resources.memory, job.dataset, *file, job.shape, job.scorer,
               [&](std::span<const Edge> links, std::span<const float> scores) {
                 for (size_t i = 0; i < links.size(); ++i) {
                   const WideKey group = job.options.shared_negatives ? 0 : GroupOf(links[i]);
                   sorter.Add((group << kGroupShift) |
                              (WideKey{~OrderedBits(scores[i] + 0.0F)} << 1) |
                              (file == &negatives ? 0 : 1));
                 }
               });
  }
  RankSums sums(job.options.hits);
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

void RequireRivals(const Resources& resources, const StoredDataset& dataset, const BlockFile& links,
                   const BlockFile& negatives, const Path& file) {
  ExternalSorter<WideKey> sorter(resources, MiB(8), UINT32_MAX);
  for (const BlockFile* listed : {&negatives, &links}) {
    ScanLinks(resources.memory, dataset, *listed, [&](std::span<const Edge> some) {
      for (const Edge& link : some) sorter.Add((GroupOf(link) << 1) | (listed == &links ? 1 : 0));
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
