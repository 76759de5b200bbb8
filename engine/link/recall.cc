#include "engine/link/recall.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/run/link_options.h"
#include "storage/format/block_stream.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

using portable::Candidate;

constexpr uint32_t kUsualListLength = 20;

std::vector<uint32_t> CutoffsOf(const LinkOptions& options) {
  if (options.hits == kUsualListLength || options.hits > kMaxTop) return {kUsualListLength};
  return {kUsualListLength, options.hits};
}

// The distinct held-out links in a scratch file, by source and then by destination.
struct WantedLinks {
  explicit WantedLinks(const RankingJob& job) {
    ExternalSorter<WideKey> sorter(job.resources, MiB(8), (2 * job.links.scored()) + 1);
    job.links.Scan([&](const Edge& link, bool scored) {
      if (!scored) return;
      FromEachSource(job, link,
                     [&](NodeId src, NodeId dst) { sorter.Add((WideKey{src} << 64) | dst); });
    });
    BlockFileWriter writer(job.resources, kLeastStreamBuffer);
    WideKey last = ~WideKey{0};
    sorter.Finish([&](std::span<const WideKey> keys) {
      for (const WideKey key : keys) {
        sources += key >> 64 == last >> 64 ? 0 : 1;
        if (std::exchange(last, key) != key) writer.AppendValue(key);
      }
    });
    file = writer.FinishAndOpen();
  }

  std::unique_ptr<BlockFile> file;
  uint64_t sources = 0;
};

// Walks the wanted links of one source after another.
class WantedCursor {
 public:
  WantedCursor(BufferManager& memory, const WantedLinks& wanted)
      : stream_(StreamOf(memory, *wanted.file, kLeastStreamBuffer)),
        more_(stream_->ReadValue(next_)) {}

  // The first source that has not been passed. There must be one.
  NodeId source() const { return static_cast<NodeId>(next_ >> 64); }

  // Passes all the sources up to `last`, and calls visit(dst) for that one's links.
  template <typename Visit>
  void Pass(NodeId last, const Visit& visit) {
    for (; more_ && source() <= last; more_ = stream_->ReadValue(next_)) {
      if (source() == last) visit(static_cast<NodeId>(next_));
    }
  }

 private:
  std::unique_ptr<ByteStream> stream_;
  WideKey next_ = 0;
  bool more_;
};

class RecallSums {
 public:
  explicit RecallSums(const LinkOptions& options)
      : cutoffs_(CutoffsOf(options)), sums_(1 + (2 * cutoffs_.size())) {}

  void Add(NodeId source, std::span<const Candidate> list, WantedCursor& wanted) {
    by_node_.clear();
    for (const Candidate& listed : list) by_node_.emplace_back(listed.node, by_node_.size());
    std::ranges::sort(by_node_);
    hits_.clear();
    uint64_t links = 0;
    wanted.Pass(source, [&](NodeId dst) {
      ++links;
      const auto found = std::ranges::lower_bound(by_node_, std::pair(dst, size_t{0}));
      if (found != by_node_.end() && found->first == dst) hits_.push_back(found->second);
    });
    sums_[0] += 1;
    for (size_t i = 0; i < cutoffs_.size(); ++i) {
      double hits = 0;
      double gain = 0;
      double best = 0;
      for (const size_t place : hits_) {
        if (place >= cutoffs_[i]) continue;
        hits += 1;
        gain += GainAt(place);
      }
      for (size_t place = 0; place < std::min<uint64_t>(links, cutoffs_[i]); ++place)
        best += GainAt(place);
      sums_[1 + (2 * i)] += hits / static_cast<double>(links);
      sums_[2 + (2 * i)] += gain / best;
    }
  }

  std::span<double> sums() { return sums_; }

  std::map<std::string, double> Means() const {
    std::map<std::string, double> scores;
    for (size_t i = 0; i < cutoffs_.size(); ++i) {
      scores[fmt::format("recall@{}", cutoffs_[i])] = sums_[1 + (2 * i)] / sums_[0];
      scores[fmt::format("ndcg@{}", cutoffs_[i])] = sums_[2 + (2 * i)] / sums_[0];
    }
    return scores;
  }

 private:
  static double GainAt(size_t place) { return 1 / std::log2(static_cast<double>(place + 2)); }

  std::vector<uint32_t> cutoffs_;
  std::vector<double> sums_;  // The sources, and then the recall and the NDCG at each cut-off.
  std::vector<std::pair<NodeId, size_t>> by_node_;  // One list's nodes, with their places.
  std::vector<size_t> hits_;                        // The places of that list's hits.
};

}  // namespace

size_t RecallListLength(const LinkOptions& options) { return std::ranges::max(CutoffsOf(options)); }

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
  const WantedLinks wanted(job);
  const uint64_t most = job.options.eval_links;
  const uint64_t sampled = most == 0 ? wanted.sources : std::min(wanted.sources, most);
  const RandomPermutation order(wanted.sources, RandomKey(0));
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
    job.resources.monitor.Report({StageOf(job), "sources", taken, sampled});
    queries.clear();
  };
  for (uint64_t i = 0; i < wanted.sources; ++i) {
    const NodeId source = asking.source();
    asking.Pass(source, [](NodeId) {});
    if (order(i) >= sampled || std::cmp_not_equal(taken++ % ranks.size(), ranks.rank())) continue;
    queries.push_back({source, job.shape.RelationRow(0, /*backwards=*/false)});
    if (queries.size() == job.scorer.most_queries()) list();
  }
  if (!queries.empty()) list();
  ranks.Sum(sums.sums());
  return sums.Means();
}

}  // namespace sluice
