#include "engine/link/recall_sums.h"

#include <fmt/format.h>

#include <cmath>

#include "engine/run/link_options.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

constexpr uint32_t kUsualListLength = 20;

std::vector<uint32_t> CutoffsOf(const LinkOptions& options) {
  if (options.hits == kUsualListLength || options.hits > kMaxTop) return {kUsualListLength};
  return {kUsualListLength, options.hits};
}

double GainAt(size_t place) { return 1 / std::log2(static_cast<double>(place + 2)); }

}  // namespace

size_t RecallListLength(const LinkOptions& options) { return std::ranges::max(CutoffsOf(options)); }

// A pair's known links sort before its held-out ones, so its first key decides.
WantedLinks::WantedLinks(const Resources& resources, uint64_t most,
                         const std::function<void(const Add&)>& produce) {
  ExternalSorter<WideKey> sorter(resources, kSortBytes, most + 1);
  produce([&](NodeId src, NodeId dst, bool held_out) {
    sorter.Add((((WideKey{src} << 64) | dst) << 1) | (held_out ? 1 : 0));
  });
  BlockFileWriter writer(resources, kLeastStreamBuffer);
  WideKey pair = ~WideKey{0};
  NodeId source = UINT64_MAX;
  sorter.Finish([&](std::span<const WideKey> keys) {
    for (const WideKey key : keys) {
      if (std::exchange(pair, key >> 1) == key >> 1 || key % 2 == 0) continue;
      sources += std::exchange(source, static_cast<NodeId>(pair >> 64)) == pair >> 64 ? 0 : 1;
      writer.AppendValue(pair);
    }
  });
  file = writer.FinishAndOpen();
}

RecallSums::RecallSums(const LinkOptions& options)
    : cutoffs_(CutoffsOf(options)), sums_(1 + (2 * cutoffs_.size())) {}

void RecallSums::Add(NodeId source, std::span<const portable::Candidate> list,
                     WantedCursor& wanted) {
  by_node_.clear();
  for (const portable::Candidate& listed : list)
    by_node_.emplace_back(listed.node, by_node_.size());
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

std::map<std::string, double> RecallSums::Means() const {
  std::map<std::string, double> scores;
  for (size_t i = 0; i < cutoffs_.size(); ++i) {
    scores[fmt::format("recall@{}", cutoffs_[i])] = sums_[1 + (2 * i)] / sums_[0];
    scores[fmt::format("ndcg@{}", cutoffs_[i])] = sums_[2 + (2 * i)] / sums_[0];
  }
  return scores;
}

}  // namespace sluice
