// For each wish, a request has its key, a count, and that many nodes. The answer has their degrees
// and then their samples. All are varints, and ids are given by how far each is past the last.
#include "engine/sample/rank_adjacency.h"

#include <bit>

#include "net/rpc/packing.h"

namespace sluice {
namespace {

constexpr uint64_t kMostEdgeBytes = kMostIdVarintBytes + sizeof(float);

}  // namespace

struct RankAdjacency::Errand {
  int from = 0;
  RandomKey key{0};
  Array<NodeId> nodes;
  Array<uint64_t> bounds;
  Array<uint64_t> sources;
  Array<float> weights;
};

// A request and an answer, each coming and going, and an errand. Each is rounded up to pages.
uint64_t RankAdjacency::Footprint(const HopBound& hop) {
  const uint64_t request = hop.destinations * kMostIdVarintBytes;
  const uint64_t answer = (hop.destinations * kMostVarintBytes) + (hop.drawn * kMostEdgeBytes);
  const uint64_t errand =
      (3 * hop.destinations * sizeof(uint64_t)) + (hop.drawn * (sizeof(uint64_t) + sizeof(float)));
  return (3 * ((2 * (request + answer)) + errand)) + KiB(64);
}

int RankAdjacency::HomeOf(NodeId node) const {
  const uint32_t bucket = hashed_.BucketOf(node);
  return hashed_.Holds(bucket) ? channel_.rank() : static_cast<int>(bucket);
}

void RankAdjacency::Draw(std::span<SampleRequest> wishes, const HopSpec& hop,
                         const MakeRoom& make_room) {
  std::vector<Payload> answers = Answer(channel_.Exchange(resources_.memory, Ask(wishes)), hop);
  ReadAnswers(channel_.Exchange(resources_.memory, std::move(answers)), wishes, hop, make_room);
}

std::vector<Payload> RankAdjacency::Ask(std::span<const SampleRequest> wishes) const {
  const size_t ranks = channel_.size();
  std::vector counts(wishes.size(), std::vector<uint64_t>(ranks));
  std::vector<uint64_t> bytes(ranks, 2 * kMostVarintBytes * wishes.size());
  for (size_t i = 0; i < wishes.size(); ++i) {
    for (const NodeId node : wishes[i].nodes) ++counts[i][HomeOf(node)];
    for (size_t home = 0; home < ranks; ++home) bytes[home] += counts[i][home] * kMostIdVarintBytes;
  }
  std::vector<Payload> requests;
  std::vector<Packer> packers;
  packers.reserve(ranks);
  for (const uint64_t most : bytes)
    packers.emplace_back(requests.emplace_back(Payload::Allocate(resources_.memory, most)).bytes);
  for (size_t i = 0; i < wishes.size(); ++i) {
    for (size_t home = 0; home < ranks; ++home) {
      packers[home].Varint(wishes[i].key.bits());
      packers[home].Varint(counts[i][home]);
    }
    std::vector<NodeId> last(ranks);
    for (const NodeId node : wishes[i].nodes) {
      const int home = HomeOf(node);
      packers[home].Varint(node - std::exchange(last[home], node));
    }
  }
  for (size_t home = 0; home < ranks; ++home) requests[home].bytes = packers[home].packed();
  return requests;
}

std::vector<RankAdjacency::Errand> RankAdjacency::ReadRequests(
    std::span<const Payload> requests) const {
  std::vector<Errand> errands;
  for (int from = 0; from < channel_.size(); ++from) {
    for (Unpacker request(requests[from].bytes); !request.empty();) {
      Errand& errand = errands.emplace_back(from, std::bit_cast<RandomKey>(request.Varint()));
      errand.nodes = resources_.memory.AllocateArray<NodeId>(request.Varint(), "sampling");
      errand.bounds =
          resources_.memory.AllocateArray<uint64_t>(2 * errand.nodes.size(), "sampling");
      NodeId last = 0;
      for (NodeId& node : errand.nodes) node = last = request.After(last, nodes_);
    }
  }
  return errands;
}

std::vector<Payload> RankAdjacency::Answer(std::span<const Payload> requests, const HopSpec& hop) {
  BufferManager& memory = resources_.memory;
  std::vector<Errand> errands = ReadRequests(requests);
  std::vector<SampleRequest> wishes;
  wishes.reserve(errands.size());
  for (const Errand& errand : errands)
    wishes.push_back({errand.key, errand.nodes.span(), errand.bounds.span()});
  held_.Draw(wishes, hop, [&](size_t i) {
    const uint64_t drawn = wishes[i].SampleSizes(hop.fanout);
    errands[i].sources = memory.AllocateArray<uint64_t>(drawn, "sampling");
    errands[i].weights =
        memory.AllocateArray<float>(hop.aggregation.weights ? drawn : 0, "sampling");
    wishes[i].sources = errands[i].sources.span();
    wishes[i].weights = errands[i].weights.data();
  });

  std::vector<Payload> answers(channel_.size());
  resources_.pool.ParallelFor(answers.size(), [&](size_t to, int) {
    const auto theirs = std::ranges::equal_range(errands, static_cast<int>(to), {}, &Errand::from);
    const auto some = std::span(wishes).subspan(theirs.begin() - errands.begin(), theirs.size());
    uint64_t bytes = 0;
    for (const SampleRequest& wish : some)
      bytes += (wish.nodes.size() * kMostVarintBytes) + (wish.sources.size() * kMostEdgeBytes);
    answers[to] = Payload::Allocate(memory, bytes);
    Packer answer(answers[to].bytes);
    for (const SampleRequest& wish : some) {
      for (size_t node = 0; node < wish.nodes.size(); ++node) answer.Varint(wish.Degree(node));
      for (size_t node = 0, edge = 0; node < wish.nodes.size(); ++node) {
        NodeId last = 0;
        for (const size_t end = edge + wish.SampleSize(node, hop.fanout); edge < end; ++edge) {
          answer.Varint(wish.sources[edge] - std::exchange(last, wish.sources[edge]));
          if (hop.aggregation.weights) answer.Float(wish.weights[edge]);
        }
      }
    }
    answers[to].bytes = answer.packed();
  });
  return answers;
}

void RankAdjacency::ReadAnswers(std::span<const Payload> answers, std::span<SampleRequest> wishes,
                                const HopSpec& hop, const MakeRoom& make_room) const {
  std::vector<Unpacker> from;
  from.reserve(answers.size());
  for (const Payload& answer : answers) from.emplace_back(answer.bytes);
  for (size_t i = 0; i < wishes.size(); ++i) {
    const SampleRequest& wish = wishes[i];
    for (size_t node = 0; node < wish.nodes.size(); ++node) {
      wish.bounds[2 * node] = 0;
      wish.bounds[(2 * node) + 1] = from[HomeOf(wish.nodes[node])].Varint();
    }
    make_room(i);
    for (size_t node = 0, edge = 0; node < wish.nodes.size(); ++node) {
      Unpacker& answer = from[HomeOf(wish.nodes[node])];
      NodeId last = 0;
      for (const size_t end = edge + wish.SampleSize(node, hop.fanout); edge < end; ++edge) {
        wish.sources[edge] = last = answer.After(last, nodes_);
        if (hop.aggregation.weights) wish.weights[edge] = answer.Float();
      }
    }
  }
}

}  // namespace sluice
