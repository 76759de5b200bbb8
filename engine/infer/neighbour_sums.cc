#include "engine/infer/neighbour_sums.h"

#include <algorithm>
#include <cmath>

#include "engine/kernels/portable/attend.h"
#include "storage/base/stopwatch.h"
#include "storage/format/float_codec.h"
#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

uint32_t HeadsOf(const Aggregation& aggregation) {
  return aggregation.rule == Aggregation::Rule::kAttention ? aggregation.heads : 0;
}
uint32_t GroupsOf(const Aggregation& aggregation) {
  return aggregation.has_norms() ? 1 : HeadsOf(aggregation);
}
uint32_t MarksOf(const Aggregation& aggregation) {
  return GroupsOf(aggregation) + HeadsOf(aggregation);
}

}  // namespace

SumsCapacity::Cost NeighbourSums::CostOf(uint32_t dim, const Aggregation& aggregation) {
  return [dim, aggregation](uint64_t nodes, uint64_t edges) {
    const auto floats = ChargeFor<float>;
    const auto words = ChargeFor<uint64_t>;
    return words(nodes + 1) + floats(nodes) + floats(nodes * dim) +
           floats(nodes * MarksOf(aggregation)) + (2 * floats(nodes * HeadsOf(aggregation))) +
           words(edges) + floats(edges * GroupsOf(aggregation)) +
           (aggregation.weights ? words(nodes) + floats(edges) : 0);
  };
}

NeighbourSums::NeighbourSums(const Graph& dataset, Scanner& scanner, const Column& table,
                             const Aggregation& aggregation, const BlockFile* marks,
                             const SumsCapacity& capacity)
    : dataset_(dataset),
      scanner_(scanner),
      table_(table),
      aggregation_(aggregation),
      marks_file_(marks),
      groups_(GroupsOf(aggregation)),
      edge_keys_(dataset.info().nodes),
      step_(capacity.step) {
  BufferManager& memory = scanner.resources().memory;
  const auto floats = [&](uint64_t count) {
    return memory.AllocateArray<float>(count, "neighbour sums");
  };
  const auto words = [&](uint64_t count) {
    return memory.AllocateArray<uint64_t>(count, "neighbour lists");
  };
  offsets_ = words(capacity.nodes + 1);
  normalisers_ = floats(capacity.nodes);
  sums_ = floats(capacity.nodes * table.width);
  marks_ = floats(capacity.nodes * MarksOf(aggregation));
  largest_ = floats(capacity.nodes * HeadsOf(aggregation));
  totals_ = floats(largest_.size());
  keys_ = words(capacity.edges);
  edge_weights_ = floats(capacity.edges * groups_);
  if (!aggregation.weights) return;
  next_weight_ = words(capacity.nodes);
  weights_ = floats(capacity.edges);
}

Range NeighbourSums::ChooseNodes(NodeId first) {
  const BlockFile& file = dataset_.adjacency().offsets.file();
  auto offsets =
      offsets_.span().first(std::min(normalisers_.size(), dataset_.info().nodes - first) + 1);
  scanner_.Read(file, first * sizeof(uint64_t), std::as_writable_bytes(offsets));
  if (!std::ranges::is_sorted(offsets) || offsets.back() > dataset_.info().edges) {
    FailOutOfRange(file);
  }
  const auto fitting = std::ranges::upper_bound(offsets, offsets.front() + keys_.size());
  size_t nodes = offsets.size() - 1;
  if (fitting != offsets.end())
    nodes = std::min(nodes, std::max(RoundDown(fitting - offsets.begin() - 1, step_), step_));
  if (const size_t marks = MarksOf(aggregation_); marks > 0) {
    scanner_.Read(*marks_file_, first * marks * sizeof(float),
                  std::as_writable_bytes(marks_.span().first(nodes * marks)));
  }
  for (size_t i = 0; i < nodes; ++i) {
    const uint64_t degree = offsets[i + 1] - offsets[i];
    normalisers_[i] =
        aggregation_.Normaliser(degree, degree, aggregation_.has_norms() ? marks_[i] : 1);
  }
  // Each share has its own destinations, so threads sort and add them independently.
  shares_.assign(std::min<size_t>(nodes, 8 * scanner_.resources().pool.threads()), {});
  for (size_t i = 0; i < shares_.size(); ++i)
    shares_[i].destinations = ShareOf(nodes, shares_.size(), i);
  return {first, first + nodes};
}

// Loads `edges`, and sets each one's weights to the first `groups_` of its source's marks.
void NeighbourSums::ReadEdges(Range edges) {
  uint64_t* next = keys_.data();
  ScanIds(scanner_, dataset_.adjacency().neighbours.file(), dataset_.id_bytes(), edges,
          [&](NodeId source) { *next++ = source; });
  scanner_.resources().pool.ParallelFor(shares_.size(),
                                        [&](size_t i, int) { MakeKeys(shares_[i], edges); });
  if (groups_ == 0) return;
  std::vector<RowList> row_lists;
  row_lists.reserve(shares_.size());
  for (const Share& share : shares_)
    row_lists.push_back({share.keys, share.edge_weights, edge_keys_.shift()});
  GatherRows(scanner_, *marks_file_, MarksOf(aggregation_) * sizeof(float), groups_ * sizeof(float),
             row_lists);
}

// Turns the sources in keys_, which are those of `edges`, into sorted keys.
void NeighbourSums::MakeKeys(Share& share, Range edges) {
  const auto key_at = [&](uint64_t destination) {
    return std::clamp(offsets_[destination], edges.begin, edges.end) - edges.begin;
  };
  const auto [begin, end] = share.destinations;
  for (uint64_t destination = begin; destination < end; ++destination) {
    for (uint64_t i = key_at(destination), last = key_at(destination + 1); i < last; ++i) {
      if (keys_[i] >= dataset_.info().nodes) FailOutOfRange(dataset_.adjacency().neighbours.file());
      const bool first = !aggregation_.own_edge() && edges.begin + i == offsets_[destination];
      keys_[i] = edge_keys_.Pack(keys_[i], Target::Neighbour(destination, first));
    }
  }
  share.keys = {keys_.data() + key_at(begin), keys_.data() + key_at(end)};
  share.edge_weights = edge_weights_.data() + (key_at(begin) * groups_);
  SortKeys(share.keys);
}

template <typename Visit>
void NeighbourSums::ForEachEdge(const Visit& visit) {
  scanner_.resources().pool.ParallelFor(shares_.size(), [&](size_t i, int) {
    float* edge_weights = shares_[i].edge_weights;
    for (const uint64_t key : shares_[i].keys) {
      visit(edge_keys_.TargetOf(key).destination(),
            std::exchange(edge_weights, edge_weights + groups_));
    }
  });
}

float NeighbourSums::Logit(size_t destination, size_t head, float as_source) const {
  return portable::LeakyRelu(as_source + marks_[(((2 * destination) + 1) * groups_) + head]);
}

// Fills `largest_`, and leaves the last pass's edges in memory.
void NeighbourSums::FindLargestLogits(size_t nodes, std::span<const Range> passes) {
  for (size_t node = 0; node < nodes; ++node) {
    for (size_t head = 0; head < groups_; ++head) {
      largest_[(node * groups_) + head] = Logit(node, head, marks_[(2 * node * groups_) + head]);
    }
  }
  for (const Range edges : passes) {
    ReadEdges(edges);
    ForEachEdge([&](size_t destination, const float* logits) {
      float* const largest = &largest_[destination * groups_];
      for (size_t head = 0; head < groups_; ++head) {
        largest[head] = std::max(largest[head], Logit(destination, head, logits[head]));
      }
    });
  }
}

void NeighbourSums::StartWithOwnRows(Range nodes) {
  float* next = sums_.data();
  ScanBytes(
      scanner_, table_.file(), {nodes.begin * table_.row_bytes(), nodes.end * table_.row_bytes()},
      [&](std::span<const std::byte> bytes) {
        const size_t count = bytes.size() / ElementBytes(table_.float_type());
        DecodeFloats(bytes.data(), table_.float_type(), {std::exchange(next, next + count), count});
      });
  if (groups_ == 0) return;
  const size_t width = table_.width / groups_;
  scanner_.resources().pool.ParallelFor(shares_.size(), [&](size_t i, int) {
    for (size_t node = shares_[i].destinations.begin; node < shares_[i].destinations.end; ++node) {
      for (size_t head = 0, at = node * groups_; head < groups_; ++head, ++at) {
        const float weight =
            aggregation_.has_norms()
                ? marks_[node]
                : totals_[at] =
                      std::exp(Logit(node, head, marks_[at + (node * groups_)]) - largest_[at]);
        for (float& value : sums_.span().subspan(at * width, width)) value *= weight;
      }
    }
  });
}

void NeighbourSums::Weigh(Range edges, size_t nodes) {
  if (aggregation_.weights) {
    // Each destination meets its edges in the order that it has them.
    scanner_.Read(dataset_.weights().file(), edges.begin * sizeof(float),
                  std::as_writable_bytes(weights_.span().first(edges.size())));
    for (size_t i = 0; i < nodes; ++i)
      next_weight_[i] = std::max(offsets_[i], edges.begin) - edges.begin;
    ForEachEdge([&](size_t destination, float* weight) {
      *weight *= weights_[next_weight_[destination]++];
    });
  } else if (HeadsOf(aggregation_) > 0) {
    ForEachEdge([&](size_t destination, float* edge_weights) {
      for (size_t head = 0, at = destination * groups_; head < groups_; ++head, ++at) {
        totals_[at] += edge_weights[head] =
            std::exp(Logit(destination, head, edge_weights[head]) - largest_[at]);
      }
    });
  }
}

Range NeighbourSums::Load(NodeId first, Profile& profile) {
  Stopwatch watch;
  const Range nodes = ChooseNodes(first);
  std::vector<Range> passes;
  for (uint64_t begin = offsets_[0]; begin < offsets_[nodes.size()]; begin += keys_.size()) {
    passes.push_back({begin, std::min(begin + keys_.size(), offsets_[nodes.size()])});
  }
  const bool attends = HeadsOf(aggregation_) > 0;
  if (attends) FindLargestLogits(nodes.size(), passes);
  if (aggregation_.own_edge()) StartWithOwnRows(nodes);
  const Accumulators into{reinterpret_cast<std::byte*>(sums_.data()), nodes.size(), table_.width};
  for (const Range edges : passes) {
    if (!attends || passes.size() > 1) ReadEdges(edges);
    Weigh(edges, nodes.size());
    std::vector<RowRequest> requests;
    requests.reserve(shares_.size());
    for (const Share& share : shares_)
      requests.push_back({share.keys, into, share.edge_weights, groups_});
    profile.sampling_seconds += watch.Seconds();
    AggregateRows(scanner_, table_, edge_keys_, requests, profile);
    watch = {};
  }
  for (size_t at = 0; attends && at < nodes.size() * groups_; ++at) {
    const size_t width = table_.width / groups_;
    for (float& value : sums_.span().subspan(at * width, width)) value /= totals_[at];
  }
  return nodes;
}

Columns NeighbourSums::Sums(uint64_t skip) const {
  Columns sums = Columns::Of(&sums_[skip * table_.width], table_.width);
  sums.normalisers = &normalisers_[skip];
  return sums;
}

}  // namespace sluice
